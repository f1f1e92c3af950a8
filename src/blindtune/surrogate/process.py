"""One quantity, such as the score, as a Gaussian process over the cube."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import cho_solve
from scipy.optimize import minimize
from scipy.special import log_ndtr
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor

from blindtune.surrogate.kernel import NO_PART, RunKernel

JITTER = 1e-8
STEPS = 25
OPENING = 20
"""The first runs are spread over the whole space, so they show what is typical. Later ones crowd around the best."""


@dataclass(frozen=True)
class Scale:
    """Standardises values, of which higher is better. Poor ones are compressed, lest a few awful runs blur the rest."""

    knee: float
    """The compression (asinh) sets in below this."""
    width: float
    mean: float = 0.0
    deviation: float = 1.0

    @classmethod
    def of(cls, values: np.ndarray) -> "Scale":
        low, high = np.quantile(values[:OPENING], [0.25, 0.75])
        bare = cls(high, high - low or np.ptp(values) or abs(high) or 1.0)
        compressed = bare.forward(values)
        return cls(bare.knee, bare.width, compressed[:OPENING].mean(), compressed.std() or 1.0)

    def forward(self, values: Any) -> np.ndarray:
        above = (values - self.knee) / self.width
        return (np.where(above > 0, above, np.arcsinh(above)) - self.mean) / self.deviation

    def backward(self, standard: np.ndarray) -> np.ndarray:
        above = standard * self.deviation + self.mean
        return self.knee + self.width * np.where(above > 0, above, np.sinh(above.clip(-700, 0)))


def fit_kernel(is_category: np.ndarray, rows: np.ndarray, standard: np.ndarray) -> RunKernel:
    """The most probable length scales and variances, given their priors."""
    centre, deviation = RunKernel.prior(len(is_category))

    def most_probable(cost: Callable[[np.ndarray], Any], start: np.ndarray, bounds: np.ndarray) -> Any:
        def with_prior(logs: np.ndarray) -> tuple[float, np.ndarray]:
            (value, gradient), off = cost(logs), (logs - centre) / deviation
            return value + off @ off / 2, gradient + off / deviation

        found = minimize(with_prior, start, jac=True, bounds=bounds, options={"maxiter": STEPS, "ftol": 1e-4})
        return found.x, found.fun

    regressor = GaussianProcessRegressor(RunKernel(is_category, centre), alpha=JITTER, optimizer=most_probable)
    return regressor.fit(rows, standard).kernel_


class Process:
    """What is believed of each position's true value, on the standard scale."""

    def __init__(self, kernel: RunKernel, scale: Scale, rows: np.ndarray, standard: np.ndarray) -> None:
        self.kernel, self.scale, self._rows, self._standard = kernel, scale, rows, standard
        self._regressor = GaussianProcessRegressor(kernel, alpha=JITTER, optimizer=None).fit(rows, standard)

    def predict(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means and the standard deviations."""
        return self._regressor.predict(_on_no_part(positions), return_std=True)

    def differences(self, positions: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same for each position's lead over the reference. Near neighbours err together, which cancels."""
        rows = _on_no_part(np.vstack([reference, positions]))
        mean, covariance = self._regressor.predict(rows, return_cov=True)
        covariance += self.kernel(rows, rows) - self.kernel(rows)  # without the luck of a run
        variance = covariance.diagonal()[1:] + covariance[0, 0] - 2 * covariance[0, 1:]
        return mean[1:] - mean[0], np.sqrt(variance.clip(JITTER))

    def foresight(self, least: float) -> float:
        """How well each value above `least` is foreseen from all other runs: the sum of their log densities.

        The densities are conditional on passing `least`, so a process gains nothing by having seen only such values.
        Leaving one out has a closed form (Rasmussen and Williams 2006, section 5.4.2).
        """
        precision = cho_solve((self._regressor.L_, True), np.eye(len(self._rows))).diagonal()
        mean, deviation = self._standard - self._regressor.alpha_ / precision, precision**-0.5
        floor = self.scale.forward(least)
        densities = norm.logpdf(self._standard, mean, deviation) - log_ndtr((mean - floor) / deviation)
        return densities[self._standard > floor].sum()

    def expecting(self, positions: np.ndarray) -> "Process":
        """As if runs at these positions had given what is expected of them, so that others look elsewhere."""
        if not len(positions):
            return self
        rows = _on_no_part(positions)
        standard = np.concatenate([self._standard, self._regressor.predict(rows)])
        return Process(self.kernel, self.scale, np.vstack([self._rows, rows]), standard)


def _on_no_part(positions: np.ndarray) -> np.ndarray:
    return np.column_stack([positions, np.full(len(positions), NO_PART)])
