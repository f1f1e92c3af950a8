"""Our parameters and points in Optuna's terms."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from blindtune.model import Params
from blindtune.space import Parameter, Space, identity

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution


@contextmanager
def quiet_optuna() -> Iterator[None]:
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def distribution(parameter: Parameter) -> Any:
    from optuna import distributions

    if not parameter.is_range:
        return distributions.CategoricalDistribution(list(map(_choice, parameter.options)))
    low, high = parameter.bounds[0], parameter.nearest(parameter.high)
    if parameter.type == "int":
        return distributions.IntDistribution(int(low), high, parameter.log, int(parameter.step or 1))
    return distributions.FloatDistribution(low, high, parameter.log, parameter.step)


def _choice(value: Any) -> str:
    """Choices go to Optuna as JSON text, as it takes no lists and would confuse `true` with 1."""
    return identity(value)


def to_optuna(space: Space, point: Params) -> tuple[Params, dict[str, "BaseDistribution"]]:
    """Parameters and distributions. A value outside the space, as a base config's may be, is moved in."""
    known = {name: own for name, own in space.parameters.items() if name in point}
    values = {name: own.nearest(point[name]) for name, own in known.items()}
    params = {name: value if known[name].is_range else _choice(value) for name, value in values.items()}
    return params, {name: distribution(own) for name, own in known.items()}


def from_optuna(parameter: Parameter, value: Any) -> Any:
    if parameter.is_range:
        return parameter.nearest(value if parameter.stride else float(f"{value:.6g}"))
    return next(option for option in parameter.options if _choice(option) == value)
