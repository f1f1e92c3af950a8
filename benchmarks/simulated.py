"""Pipeline studies with the real search and target, whose program is a function in this process."""

import asyncio
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from blindtune.config.loader import Request, load
from blindtune.engine.search import Search
from blindtune.modes.pipeline.findings import Run
from blindtune.modes.pipeline.target import PipelineTarget
from blindtune.samplers import new_sampler

ROWS = 200
UNIT = {"type": "float", "low": 0, "high": 1}


def noise(*keys, size=None):
    """Standard normal, and the same for the same keys."""
    return np.random.default_rng(zlib.crc32(repr(keys).encode())).normal(size=size)


@dataclass
class Result:
    trials: list
    winner: object
    rescore: object
    runs: int


class Session:
    def __init__(self, program, folder):
        self.fits, self._program, self._folder, self.runs = self, program, folder, {}
        self._rows = cache(lambda data: np.loadtxt(folder / data / "data.csv", int, skiprows=1, delimiter=",")[:, 0])

    def begin(self, phase):
        pass

    async def fit(self, task, run_dir, params, data, seed):
        if run_dir not in self.runs:
            metrics = self._program(params, self._rows(data) if data else np.arange(ROWS), seed)
            self.runs[run_dir] = Run(metrics=metrics if isinstance(metrics, dict) else {"m": metrics})
        return self.runs[run_dir]


def study(program, folder, defaults, **settings):
    """`program(params, rows, seed)` gives the metric m. Settings run from 0 to 1. In `settings`, __ is a dot."""
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    (folder / "data.csv").write_text("mjd,sys\n" + "".join(f"{row},{row % 4}\n" for row in range(ROWS)))
    given = {
        "pipeline": {"command": ["true", "{data}", "{flags}"], "data": "data.csv", "defaults": defaults},
        "parameters": dict.fromkeys(defaults, UNIT),
        "objective": {"weights": {"m": 1.0}},
    }
    config = load(Request(None, given | {key.replace("__", "."): own for key, own in settings.items()}, base=folder))
    target, session = PipelineTarget(config, folder, None), Session(program, folder)
    search = Search(new_sampler(target, config.run), target, session)

    async def work():
        await search.run(config.run.optimize.n_trials or 20, lambda: 4)
        return await target.conclude(session, search)

    outcome = asyncio.run(work())
    return Result(search.trials, search.trials[outcome.best_trial_id], outcome.findings.rescore, len(session.runs))
