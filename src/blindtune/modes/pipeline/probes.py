"""Finding the tuned settings that make no difference to the program's output."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence

from blindtune.contracts import Fits
from blindtune.errors import FitFailed
from blindtune.model import Params, Trial
from blindtune.modes.pipeline.scoring import Scorer, outputs
from blindtune.space import Space, identity
from blindtune.store.fits import digest

FEWEST_TRIALS = 3


class Prober:
    """`trials` are in order, best first. `runs` is the most that it may spend, or None for as many as it takes."""

    def __init__(self, scorer: Scorer, fits: Fits, space: Space, trials: Sequence[Trial], runs: int | None) -> None:
        self._scorer, self._fits, self._space, self._trials, self._runs = scorer, fits, space, trials, runs

    async def inert_settings(self, names: Sequence[str]) -> list[str]:
        """Under a budget the first names come first, and a setting that it does not reach counts as mattering."""
        if sum(trial.status == "ok" for trial in self._trials) < FEWEST_TRIALS:
            return []
        if self._runs is None:
            verdicts = await asyncio.gather(*map(self._is_inert, names))
        else:
            verdicts = [await self._is_inert(name) for name in names]
        inert = {name for name, verdict in zip(names, verdicts, strict=True) if verdict}
        return [name for name in self._space.parameters if name in inert]

    async def _is_inert(self, name: str) -> bool:
        having = [trial for trial in self._trials if name in trial.params]
        active, parameter = [trial for trial in having if trial.status == "ok"], self._space.parameters[name]
        if len({identity(trial.params[name]) for trial in active}) < 2:
            return False
        # A trial that failed or was stopped gave another output, which may have been this setting's doing.
        everywhere = _comparable(active, self._space.parameters)
        if len(active) == len(having) and everywhere and not _differ(everywhere):
            return True
        if _differ(alike := _comparable(active, [name])):
            return False
        if self._runs == 0 or any(len(found) >= parameter.count for found in alike):
            return bool(alike)
        # Sampled trials differ in many settings at once, so move this one alone, to both ends of its range.
        best, index = active[0], list(self._space.parameters).index(name)
        for number, value in enumerate([parameter.at(0), parameter.at(1)] if parameter.is_range else parameter.options):
            moved = self._with(best.point | {name: value})
            if moved != best.point and not await self._gives_the_same(f"probe_{index}_{number}", moved, best):
                return False
        return True

    def _with(self, values: Params) -> Params:
        return self._space.build(lambda name, parameter: values.get(name, parameter.nearest(None)))

    async def _gives_the_same(self, folder: str, point: Params, trial: Trial) -> bool:
        """In each of the trial's runs or, under a budget, in its first."""
        for number, output in list(outputs(trial).items())[: None if self._runs is None else 1]:
            if self._runs == 0:
                return False
            self._runs = self._runs and self._runs - 1
            try:
                run = await self._scorer.run(self._fits, folder, self._space.resolve(point), self._scorer.parts[number])
            except FitFailed:
                return False
            if digest(run) != output:
                return False
        return True


def matter_elsewhere(inert: Sequence[str], trials: Sequence[Trial]) -> bool:
    """Probes stay near the winner. Do two trials that differ only in these settings give different outputs?"""
    return _differ(_comparable([trial for trial in trials if trial.status == "ok"], inert))


def _comparable(trials: Sequence[Trial], ignored: Iterable[str]) -> list[list[str]]:
    """The outputs of runs that differ in nothing but the ignored settings, for each such set of two or more."""
    alike, blank = defaultdict(list), dict.fromkeys(ignored)
    for trial in trials:
        for part, output in outputs(trial).items():
            alike[identity(trial.params | blank), part].append(output)
    return [found for found in alike.values() if len(found) > 1]


def _differ(sets: Sequence[Sequence[str]]) -> bool:
    return any(len(set(found)) > 1 for found in sets)
