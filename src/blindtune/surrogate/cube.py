"""The search space as a unit cube, in which a model can measure distances."""

import math
from typing import Any

import numpy as np

from blindtune.model import Params
from blindtune.space import Parameter, Space, identity, is_number

INACTIVE = 0.5
"""Where a number that is switched off stands, so that its value cannot tell two points apart."""
NO_CATEGORY = -1.0


class Cube:
    """One axis for each setting that can vary. A position on it is what `Parameter.at` takes."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._axes = {name: _in_order(parameter) for name, parameter in space.parameters.items() if parameter.count > 1}
        self.names = list(self._axes)
        self.is_category = np.array([not _is_ordered(axis) for axis in self._axes.values()], bool)
        self._when_off = np.where(self.is_category, NO_CATEGORY, INACTIVE)

    def position(self, point: Params) -> np.ndarray:
        """A base config's number may lie outside the cube, and a value that the space lacks counts as switched off."""
        found = [_position(axis, point.get(name)) for name, axis in self._axes.items()]
        return np.where(np.isnan(found), self._when_off, found)

    def point(self, position: np.ndarray) -> Params:
        values = {name: axis.at(float(unit)) for (name, axis), unit in zip(self._axes.items(), position, strict=True)}
        return self._space.build(lambda name, parameter: values[name] if name in values else parameter.at(0))

    def snap(self, positions: np.ndarray) -> np.ndarray:
        """`position(point(row))` for many rows at once: steps are rounded, and inactive settings are set aside."""
        snapped, active = positions.copy(), dict[str, np.ndarray]()
        for name, parameter in self._space.parameters.items():
            active[name] = np.ones(len(positions), bool)
            if gate := parameter.depends_on:
                units = snapped[:, self.names.index(gate)] if gate in self._axes else np.zeros(len(positions))
                axis = self._axes.get(gate, self._space.parameters[gate])
                distinct, rows = np.unique(units.clip(0), return_inverse=True)
                opens = [self._space.is_active(name, {gate: axis.at(float(unit))}) for unit in distinct]
                active[name] = active[gate] & np.array(opens)[rows]
            if name in self._axes:
                column = self.names.index(name)
                rounded = _rounded(self._axes[name], positions[:, column])
                snapped[:, column] = np.where(active[name], rounded, self._when_off[column])
        return snapped


def _is_ordered(parameter: Parameter) -> bool:
    return parameter.is_range or all(map(is_number, parameter.options))


def _in_order(parameter: Parameter) -> Parameter:
    if parameter.is_range or not _is_ordered(parameter):
        return parameter
    return parameter.model_copy(update={"choices": sorted(parameter.options)})


def _position(parameter: Parameter, value: Any) -> float:
    if not parameter.is_range:
        options = list(map(identity, parameter.options))
        return (options.index(identity(value)) + 0.5) / len(options) if identity(value) in options else math.nan
    low, high = parameter.bounds
    if not is_number(value) or (parameter.log and value <= 0):
        return math.nan
    if parameter.log:
        return math.log(value / low) / math.log(high / low)
    if parameter.stride:
        return ((value - low) / parameter.stride + 0.5) / parameter.count
    return (value - low) / (high - low)


def _rounded(parameter: Parameter, units: np.ndarray) -> np.ndarray:
    if parameter.count == math.inf:
        return units
    if parameter.is_range and parameter.log:
        low, high = parameter.bounds
        return np.log(np.round(low * (high / low) ** units) / low) / math.log(high / low)
    return (np.minimum(np.floor(units * parameter.count), parameter.count - 1) + 0.5) / parameter.count
