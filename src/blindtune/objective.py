"""From metrics to one score, and the constraints beside it."""

import math
from collections.abc import Collection, Iterable
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from blindtune.errors import InputError, suggest
from blindtune.model import Metrics, Trial


class Objective(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    weights: dict[str, float] = Field(min_length=1)
    maximize: bool = True
    combine: Literal["sum", "geometric"] = "sum"
    score_offset: float = 0.0
    constraints: dict[str, float] = {}
    constraint_penalty: float = 1e12  # PLEB's key. It has no effect, as a trial that breaks one never wins.

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if not any(self.weights.values()):
            raise ValueError("every weight is 0. Give at least one metric a weight")
        if self.combine == "geometric" and min(self.weights.values()) < 0:
            raise ValueError('a geometric mean takes no negative weight. Use combine = "sum"')
        return self

    @property
    def sign(self) -> int:
        return 1 if self.maximize else -1

    @property
    def directions(self) -> dict[str, int]:
        """+1 for each weighted metric that should rise, -1 for each that should fall."""
        return {name: self.sign * (1 if w > 0 else -1) for name, w in self.weights.items() if w}

    def score(self, metrics: Metrics) -> float:
        terms = [(metrics[name], weight) for name, weight in self.weights.items() if weight]
        if self.combine == "sum":
            return self.score_offset + math.fsum(value * weight for value, weight in terms)
        total = math.fsum(weight for _, weight in terms)
        return self.score_offset + math.prod(max(value, 0.0) ** (weight / total) for value, weight in terms)

    def violation(self, metrics: Metrics) -> float:
        """How far the metrics lie outside the constraints; 0 when all are met."""
        total = 0.0
        for key, bound in self.constraints.items():
            name, side = _constrained(key, metrics)
            total += math.inf if math.isnan(metrics[name]) else max(0.0, side * (metrics[name] - bound))
        return total

    def bounds(self, known: Collection[str]) -> list[tuple[str, int, float]]:
        """Each constraint's metric, +1 for an upper bound or -1 for a lower one, and the bound."""
        return [(*_constrained(key, known), bound) for key, bound in self.constraints.items()]

    def needs(self, known: Collection[str]) -> list[str]:
        """The metrics that a trial must have to be scored and checked."""
        return [*self.directions, *(_constrained(key, known)[0] for key in self.constraints)]

    def check_metrics(self, known: Collection[str], source: str) -> None:
        named = [(f"weights.{name}", name) for name in self.weights]
        named += [(f"constraints.{key}", _constrained(key, known)[0]) for key in self.constraints]
        for key, name in named:
            if name not in known:
                raise InputError(f"{source}: {key}: there is no metric {name!r}. {suggest(name, known)}")

    def ranked(self, trials: Iterable[Trial]) -> list[Trial]:
        """The usable trials, best first; the earlier trial wins a tie."""
        usable = (trial for trial in trials if trial.usable)
        return sorted(usable, key=lambda trial: (-self.sign * (trial.score or 0.0), trial.trial_id))


def _constrained(key: str, known: Collection[str]) -> tuple[str, int]:
    """The metric that a constraint's key bounds, with +1 for an upper bound and -1 for a lower one."""
    if key not in known and key.startswith(("max_", "min_")):
        return key[4:], 1 if key.startswith("max_") else -1
    return key, 1
