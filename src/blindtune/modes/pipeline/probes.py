"""Finding the tuned settings that make no difference to the program's output."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence

from blindtune.errors import FitFailed
from blindtune.model import Params, Trial
from blindtune.space import Space, identity

FEWEST_TRIALS = 3
Probe = Callable[[str, Params, Trial], Awaitable[bool]]
"""Runs the given settings under a folder name, and tells whether any output differs from the trial's."""


async def inert_settings(space: Space, trials: Sequence[Trial], probe: Probe | None) -> list[str]:
    """`trials` are in order, best first."""
    if sum(trial.status == "ok" for trial in trials) < FEWEST_TRIALS:
        return []
    names = [name for name, own in space.parameters.items() if own.count > 1]
    verdicts = await asyncio.gather(*(_is_inert(space, name, trials, probe) for name in names))
    return [name for name, inert in zip(names, verdicts, strict=True) if inert]


def matter_elsewhere(inert: Sequence[str], trials: Sequence[Trial]) -> bool:
    """Probes stay near the winner. Do two trials that differ only in these settings give different outputs?"""
    outputs = defaultdict(set)
    for trial in trials:
        if trial.status == "ok":
            outputs[identity(trial.params | dict.fromkeys(inert))].add(tuple(trial.extra["_outputs"]))
    return any(len(own) > 1 for own in outputs.values())


async def _is_inert(space: Space, name: str, trials: Sequence[Trial], probe: Probe | None) -> bool:
    active = [trial for trial in trials if name in trial.params and trial.status == "ok"]
    if len({identity(trial.params[name]) for trial in active}) < 2:
        return False
    # A trial that failed or was stopped gave another output, which may have been this setting's doing.
    if len({tuple(trial.extra.get("_outputs", ())) for trial in trials if name in trial.params}) == 1:
        return True
    twins = defaultdict(list)
    for trial in active:
        twins[identity(trial.params | {name: None})].append(tuple(trial.extra["_outputs"]))
    compared = [outputs for outputs in twins.values() if len(outputs) > 1]
    if any(len(set(outputs)) > 1 for outputs in compared):
        return False
    if probe is None or space.parameters[name].count <= max(map(len, twins.values())):
        return bool(compared)
    # Sampled trials differ in many settings at once, so move this one alone, to both ends of its range.
    best, own, index = active[0], space.parameters[name], list(space.parameters).index(name)
    for number, value in enumerate([own.at(0), own.at(1)] if own.is_range else own.options):
        moved = space.build(lambda key, other: (best.point | {name: value}).get(key, other.nearest(None)))  # noqa: B023
        try:
            if moved != best.point and await probe(f"probe_{index}_{number}", moved, best):
                return False
        except FitFailed:
            return False
    return True
