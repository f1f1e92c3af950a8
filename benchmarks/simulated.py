"""Pipeline studies with the real search and target, whose program is a function in this process."""

import asyncio
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from blindtune.config.loader import Request, load
from blindtune.contracts import Given
from blindtune.engine.search import Search
from blindtune.errors import FitFailed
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
    target: object


class Session:
    def __init__(self, program, folder, run_budget):
        self.fits, self._program, self._folder, self.runs = self, program, folder, {}
        self.run_budget, self.spent_runs = run_budget, 0
        self._rows = cache(lambda data: np.loadtxt(folder / data / "data.csv", int, skiprows=1, delimiter=",")[:, 0])

    @property
    def runs_done(self):
        return len(self.runs)

    def begin(self, phase):
        pass

    async def fit(self, task, run_dir, params, data, seed):
        if run_dir not in self.runs:
            try:
                metrics = self._program(params, self._rows(data) if data else np.arange(ROWS), seed)
                self.runs[run_dir] = Run(metrics=metrics if isinstance(metrics, dict) else {"m": metrics})
            except FitFailed as failure:
                self.runs[run_dir] = failure
        if isinstance(self.runs[run_dir], FitFailed):
            raise self.runs[run_dir]
        return self.runs[run_dir]


def study(program, folder, defaults, **settings):
    """`program(params, rows, seed)` gives the metric m. Unless stated, settings run from 0 to 1.

    In `settings`, __ is a dot."""
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    (folder / "data.csv").write_text("mjd,sys\n" + "".join(f"{row},{row % 4}\n" for row in range(ROWS)))
    given = {
        "pipeline": {"command": ["true", "{data}", "{flags}"], "data": "data.csv", "defaults": defaults},
        "parameters": dict.fromkeys(defaults, UNIT),
        "optimize": {"sampler": "random"},
        "objective": {"weights": {"m": 1.0}},
    }
    config = load(Request(None, given | {key.replace("__", "."): own for key, own in settings.items()}, base=folder))
    optimize = config.run.optimize
    target, session = PipelineTarget(config, folder, Given()), Session(program, folder, optimize.max_runs)
    search = Search(new_sampler(target, config.run), target, session)
    search.run_budget = optimize.max_runs

    async def work():
        await search.run(optimize.n_trials or optimize.max_runs or 20, lambda: 4)
        return await target.conclude(session, search)

    outcome = asyncio.run(work())
    return Result(
        search.trials, search.trials[outcome.best_trial_id], outcome.findings.rescore, len(session.runs), target
    )
