"""The search space: parameters, the conditions between them, and points in it."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, JsonValue, model_validator

from blindtune.errors import InputError, suggest
from blindtune.model import Json, Params

LARGEST_BOUND = 1e15
KEYS_BY_TYPE = {
    "float": {"low", "high", "step", "log", "share_of"},
    "int": {"low", "high", "step", "log"},
    "bool": set(),
    "categorical": {"choices"},
    "fixed": {"value"},
}


def identity(value: object) -> str:
    """A key under which equal settings meet. Python's own `==` would take `true` for 1."""
    return (
        _scalar_identity(value) if isinstance(value, str | int | float) else json.dumps(_whole(value), sort_keys=True)
    )


@lru_cache(maxsize=4096, typed=True)
def _scalar_identity(value: str | float) -> str:
    return json.dumps(_whole(value))


def _whole(value: object) -> object:
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    return int(value) if isinstance(value, float) and value.is_integer() else value


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


class Parameter(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    type: Literal["float", "int", "bool", "categorical", "fixed"] = Field(validation_alias=AliasChoices("type", "kind"))
    low: float | None = Field(None, ge=-LARGEST_BOUND, le=LARGEST_BOUND)
    high: float | None = Field(None, ge=-LARGEST_BOUND, le=LARGEST_BOUND)
    step: float | None = Field(None, ge=1 / LARGEST_BOUND)
    log: bool = False
    choices: list[JsonValue] | None = Field(None, min_length=1)
    value: JsonValue = None
    depends_on: str | None = None
    enabled_values: list[JsonValue] | None = Field(None, min_length=1)
    share_of: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        allowed = KEYS_BY_TYPE[self.type]
        for key in ("low", "high", "step", "choices", "value", "share_of"):
            given = getattr(self, key) is not None
            if given and key not in allowed:
                raise ValueError(f"{key} does not apply to type {self.type!r}. Remove it")
            if not given and key in allowed - {"step", "share_of"}:
                raise ValueError(f"type {self.type!r} needs {key}")
        if self.enabled_values and not self.depends_on:
            raise ValueError("enabled_values needs depends_on")
        if self.is_range:
            self._check_range()
        return self

    def _check_range(self) -> None:
        low, high = self.bounds
        if low > high:
            raise ValueError(f"low ({low:g}) is above high ({high:g})")
        if self.log and low < 1 / LARGEST_BOUND**2:
            raise ValueError(f"log = true needs low above 0, not {low:g}")
        if self.log and self.step and (self.type, self.step) != ("int", 1):
            raise ValueError("log and step cannot be combined. Remove one")
        if self.type == "int" and any(number % 1 for number in (low, high, self.step or 1)):
            raise ValueError('an int needs whole numbers for low, high and step. Or use type = "float"')

    @property
    def is_range(self) -> bool:
        return self.type in ("float", "int")

    @property
    def bounds(self) -> tuple[float, float]:
        assert self.low is not None and self.high is not None
        return self.low, self.high

    @property
    def options(self) -> list[Any]:
        """The values of a parameter that is not a range."""
        if self.choices:
            return list({identity(choice): choice for choice in self.choices}.values())
        return [False, True] if self.type == "bool" else [self.value]

    @property
    def stride(self) -> float | None:
        return self.step or (1 if self.type == "int" else None)

    @property
    def count(self) -> float:
        """How many values it can take; infinite for a float without a step."""
        if not self.is_range:
            return len(self.options)
        low, high = self.bounds
        if not self.stride:
            return 1 if low == high else math.inf
        return int((Decimal(str(high)) - Decimal(str(low))) / Decimal(str(self.stride))) + 1

    def nth(self, index: int) -> Any:
        if not self.is_range:
            return self.options[index]
        # Decimal, so that three steps of 0.1 are 0.3.
        value = Decimal(str(self.low)) + index * Decimal(str(self.stride or 0))
        return int(value) if self.type == "int" else float(value)

    def at(self, unit: float) -> Any:
        """The value at a position from 0 to 1."""
        if not self.is_range or (self.stride and not self.log):
            return self.nth(min(int(unit * self.count), int(self.count) - 1))
        low, high = self.bounds
        value = low * (high / low) ** unit if self.log else low + unit * (high - low)
        return self.nearest(float(f"{value:.6g}"))

    def nearest(self, value: Any) -> Any:
        """The allowed value that is closest to `value`."""
        if not self.is_range:
            same = [option for option in self.options if identity(option) == identity(value)]
            if not same and is_number(value) and all(map(is_number, self.options)):
                return min(self.options, key=lambda option: abs(option - value))
            return (same or self.options)[0]
        if not is_number(value):
            return self.at(0.5)
        low, high = self.bounds
        value = min(max(value, low), high)
        if self.stride:
            return self.nth(min(round((value - low) / self.stride), int(self.count) - 1))
        return float(value)

    def summary(self) -> str:
        if self.is_range:
            text = "{:g} to {:g}".format(*self.bounds) + ", log" * self.log
            text += f", step {self.step:g}" if self.step else ""
        else:
            text = " or ".join(map(identity, self.options))
        text += f", as a share of {self.share_of}" if self.share_of else ""
        return text + (f", depending on {self.depends_on}" if self.depends_on else "")

    def grid(self, points: int) -> Sequence[Any]:
        """Every value, or `points` of them along a range that is continuous or logarithmic."""
        if self.is_range and (self.log or self.count == math.inf):
            return list(dict.fromkeys(self.at(index / (points - 1)) for index in range(points)))
        return [self.nth(index) for index in range(int(self.count))]


class Space:
    """Named parameters, ordered so that each follows those that it depends on."""

    def __init__(self, parameters: Mapping[str, Parameter], source: str = "the search space") -> None:
        self.source = source
        parents = {name: self._parents(name, parameters) for name in parameters}
        try:
            order = list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            cycle = " -> ".join(error.args[1])
            raise InputError(f"{source}: depends_on forms a cycle: {cycle}. Remove one link.") from None
        self.parameters = {name: parameters[name] for name in order}

    def _parents(self, name: str, parameters: Mapping[str, Parameter]) -> list[str]:
        own, where = parameters[name], f"{self.source}: parameters.{name}"
        parents = [parent for parent in (own.depends_on, own.share_of) if parent is not None]
        for parent in parents:
            if parent not in parameters:
                raise InputError(f"{where}: there is no parameter {parent!r}. {suggest(parent, parameters)}")
        if own.share_of is not None:
            whole = parameters[own.share_of]
            if whole.depends_on or not (whole.is_range or all(map(is_number, whole.options))):
                raise InputError(f"{where}: share_of must name a number that is always active.")
        if own.depends_on is not None and (gate := parameters[own.depends_on]).type != "fixed":
            for value in own.enabled_values or []:
                if identity(gate.nearest(value)) != identity(value):
                    raise InputError(f"{where}: enabled_values: {own.depends_on} is never {identity(value)}.")
        return parents

    def pinned(self, values: Params) -> "Space":
        """This space with the given settings held fixed."""
        fixed = {name: Parameter(type="fixed", value=value) for name, value in values.items()}
        return Space(self.parameters | fixed, self.source)

    def is_active(self, name: str, point: Params) -> bool:
        own = self.parameters[name]
        if own.depends_on is None:
            return True
        if own.depends_on not in point:
            return False
        gate = point[own.depends_on]
        return identity(gate) in map(identity, own.enabled_values) if own.enabled_values else bool(gate)

    def build(self, choose: Callable[[str, Parameter], Any]) -> Params:
        """A point, asking `choose` for the active parameters only."""
        point: Params = {}
        for name, parameter in self.parameters.items():
            if self.is_active(name, point):
                point[name] = choose(name, parameter)
        return point

    def at(self, units: Sequence[float]) -> Params:
        position = dict(zip(self.parameters, units, strict=True))
        return self.build(lambda name, parameter: parameter.at(float(position[name])))

    def nearest(self, values: Params) -> Params:
        return self.build(lambda name, parameter: parameter.nearest(values.get(name)))

    def resolve(self, point: Params) -> Params:
        """The settings at a point: each share becomes a count."""
        params = dict(point)
        for name, parameter in self.parameters.items():
            if parameter.share_of and name in point and parameter.share_of in params:
                params[name] = max(1, round(point[name] * params[parameter.share_of]))
        return params

    def locate(self, params: Params) -> Params:
        """The inverse of `resolve`: each count becomes a share again."""
        point = dict(params)
        for name, parameter in self.parameters.items():
            if parameter.share_of and is_number(point.get(name)) and params.get(parameter.share_of):
                point[name] = params[name] / params[parameter.share_of]
        return point

    def points(self, values: Mapping[str, Sequence[Any]]) -> Iterator[Params]:
        """Every point that the given values form, with inactive parameters left out."""
        names = list(self.parameters)
        stack: list[tuple[int, Params]] = [(0, {})]
        while stack:
            depth, point = stack.pop()
            if depth == len(names):
                yield point
            elif self.is_active(name := names[depth], point):
                stack += [(depth + 1, point | {name: value}) for value in reversed(values[name])]
            else:
                stack.append((depth + 1, point))

    def describe(self) -> Json:
        return {name: own.model_dump(exclude_defaults=True) for name, own in self.parameters.items()}
