"""How far halving or doubling each number in `blindtune.constants` moves the mean recovery.

The studies run inside two processes, and a task runs again only if the changed constant can reach it.
"""

import argparse
import asyncio
import os
import sys
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow.parquet
from blindtune.models.witnesses import leiden, mixtures
from measuring import print_header, print_row, recovery
from threadpoolctl import threadpool_limits

from blindtune import constants
from blindtune.api.running import plan
from blindtune.contracts import Given, Progress
from blindtune.engine.study import Engine
from blindtune.maps import intake
from blindtune.models.hdbscan import cut_map, hdbscan_labels
from blindtune.models.neighbors import neighbors_within
from blindtune.models.umap import embed
from blindtune.modes.cluster import outputs
from blindtune.modes.cluster.search.scoring import WITNESSED
from blindtune.store.fits import digest, task_key
from blindtune.workers.local import ONE_THREAD

SHARES = {
    "RIVAL_SCORE",
    "CRAMPED",
    "CLOUD_AGREEMENT",
    "DISTINCT",
    "LEVEL_SCORE",
    "UNANIMOUS",
    "TUBE",
    "REFIT_SHARE",
    "ALL_SKEWED",
    "SPARSE",
}
"""Twice these would pass 1, so their odds are halved and doubled."""
UNUSED = {
    "SWEPT_MAPS",
    "SECOND_LOOK",
    "LOOKED_INTO",
    "RARE_ROWS",
    "ERROR_DRAWS",
    "MOST_REPEATS",
    "MOST_LEVELS",
    "EDGES",
    "PHRASE_WORDS",
    "SHUFFLES",
    "SHUFFLED_TEXTS",
    "SHUFFLED_WORDS",
}
"""No default study of a small table of measures reads these, or they are no sizes."""
READERS = {
    "search.tasks": {"testify"},
    "placing": {"cut_subset", "refit"},
    "tree.separation": {"split_groups"},
    "tree.splits": {"split_groups"},
    "tree.tasks": {"refit"},
}
"""The tasks that run each module's code. Any other constant reaches a task through its arguments."""
ALSO = {"SMALLEST_GROUP": {"testify"}, "REFIT_SHARE": {"map_subset", "cut_subset"}}
STEPS = {"COMPONENTS": "components", "LOCAL": "local", "SKEWED": "asinh"}
"""A constant whose name starts so reaches every task on a preparation with this step."""
DEAR = (embed, cut_map, hdbscan_labels, neighbors_within, leiden, mixtures)
"""These read no constant, so they run again only on other arguments."""


def scaled(name, value, factor):
    if isinstance(value, tuple):
        return tuple(dict.fromkeys(scaled(name, own, factor) for own in value))
    if name in SHARES:
        return factor * value / (1 - value + factor * value)
    return max(round(value * factor), 1) if isinstance(value, int) else value * factor


class Remembering:
    """Stands in for the workers, and for a store that holds nothing."""

    capacity = 1

    def __init__(self, context, known, changed, step):
        self.context, self.known, self.changed, self.step = context, known, changed, step

    def submit(self, task, *arguments):
        reached = task.__name__ in self.changed or (self.step and self.step in repr(arguments))
        future, known = Future(), {} if reached else self.known
        if (key := task_key(task, arguments)) not in known:
            known[key] = task(self.context, *arguments)
        future.set_result(known[key])
        return future

    def get(self, *_):
        return None

    def put(self, _, result):
        return result


def remembered(function, known, keep):
    def call(*arguments):
        if (key := digest(function.__name__, arguments)) in known:
            return known[key]
        result = list(function(*arguments)) if function is cut_map else function(*arguments)
        return known.setdefault(key, result) if keep else result

    return call


def holders(name, value):
    """The modules that have imported it. Other modes have constants of the same names."""
    ours = {key: own for key, own in sys.modules.items() if key.startswith("blindtune.")}
    return {key: own for key, own in ours.items() if name in vars(own) and getattr(own, name) is value}


@cache
def opened(path, count):
    frame = pd.read_parquet(path).drop(columns="label_coarse", errors="ignore")[:count]
    return frame.drop(columns="label"), frame["label"].to_numpy(), {}


def recovered(path, count, name, value):
    frame, classes, known = opened(path, count)
    modules = holders(name, getattr(constants, name, None))
    changed = ALSO.get(name, set()).union(
        *(own for key, own in READERS.items() if f"{outputs.__package__}.{key}" in modules)
    )
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        stack.enter_context(mock.patch.multiple(outputs, map_page=mock.DEFAULT, reproduce_script=mock.DEFAULT))
        for module in modules.values():
            stack.enter_context(mock.patch.object(module, name, value))
        for function in DEAR:
            for module in holders(function.__name__, function).values():
                stack.enter_context(
                    mock.patch.object(module, function.__name__, remembered(function, known, not modules))
                )
        stack.enter_context(mock.patch.dict(WITNESSED.weights, modularity=constants.MODULARITY_WEIGHT))
        if "features" in known:
            stack.enter_context(mock.patch.object(intake, "extract_features", return_value=known["features"]))
        planned = plan(frame, "unwritten", {}, given=Given())
        known["features"] = planned.target.features
        workers = Remembering(planned.target.context, known, changed, STEPS.get(name.split("_")[0]))
        engine = Engine(planned.target, planned.new_sampler, planned.record, workers, workers, Progress())
        _, outcome = asyncio.run(engine.run(lambda _: None))
    return recovery(outcome.tables["labels.csv"]["cluster"].fill_null(-1).to_numpy(), classes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Parquet tables; those with a `label` column are used")
    parser.add_argument("--skip", nargs="+", default=[], help="not these, by file stem")
    parser.add_argument("--rows", type=int, default=1500, help="the first rows of each table")
    parser.add_argument("--names", nargs="+", default=[own for own in vars(constants) if own.isupper()])
    arguments = parser.parse_args()
    paths = [path for path in sorted(arguments.folder.glob("*.parquet")) if path.stem not in arguments.skip]
    paths = [path for path in paths if "label" in pyarrow.parquet.read_schema(path).names]
    os.environ.update(ONE_THREAD)
    with ProcessPoolExecutor(1) as first, ProcessPoolExecutor(1) as second:

        def recoveries(name="NOTHING", value=None):
            work = [
                (first, second)[n % 2].submit(recovered, path, arguments.rows, name, value)
                for n, path in enumerate(paths)
            ]
            return np.array([own.result() for own in work])

        print(f"Unchanged: {(usual := recoveries()).mean():.3f}")
        print_header("constant", "halved", "most on", "doubled", "most on")
        for name in (own for own in arguments.names if own not in UNUSED):
            cells = []
            for factor in (0.5, 2):
                moved = recoveries(name, scaled(name, getattr(constants, name), factor)) - usual
                cells += [moved.mean(), f"{paths[(most := np.abs(moved).argmax())].stem} {moved[most]:+.2f}"]
            print_row(name, *cells)
