"""What the benchmarks share: running a command under watch, and printing a table."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import psutil
from sklearn.metrics import adjusted_rand_score

BLINDTUNE = [sys.executable, "-m", "blindtune"]
RELEASED = "252bb68"
"""The commit of release 0.2.0."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    largest_gb: float
    """The peak memory of the largest process. Pages that processes share are divided among them."""
    total_gb: float
    """The peak of the sum over all processes."""


def watched(*command, env=None):
    """Run a command to its end, from process start to last file."""
    started, largest, total = time.perf_counter(), 0, 0
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=output, env=os.environ | (env or {}))
        while True:
            with suppress(psutil.Error):
                sizes = [member.memory_full_info().pss for member in (process, *process.children(recursive=True))]
                largest, total = max(largest, *sizes), max(total, sum(sizes))
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                status = process.wait(0.25 if time.perf_counter() - started < 2 else 1)  # each look costs time
                break
        if status:
            output.seek(0)
            raise RuntimeError(f"{command} ended with {status}:\n{output.read().decode()}")
    return Cost(time.perf_counter() - started, largest / 1e9, total / 1e9)


def run_study(source, out, *options, env=None):
    """The cost of `blindtune run`. A folder that holds the study already keeps the cost of its first run."""
    if not (note := Path(out) / "cost.json").exists():
        note.write_text(json.dumps(vars(watched(*BLINDTUNE, "run", source, "--out", out, *options, env=env))))
    return Cost(**json.loads(note.read_text()))


def quick_study(source, out, **options):
    """A whole study in this process, less its pictures. That spares each of many small studies the imports."""
    import blindtune
    from blindtune.reporting.drawing import Rendered
    from blindtune.workers.inline import InlineWorkers

    with (
        mock.patch("blindtune.api.execution.LocalWorkers", lambda _, supplies, *__: InlineWorkers(supplies.context)),
        mock.patch("blindtune.api.execution.Template.start"),
        mock.patch("blindtune.reporting.painting.render", return_value=Rendered(b"", b"")),
        mock.patch("blindtune.modes.cluster.outputs.map_page", return_value=""),
    ):
        return blindtune.run(source, out, **options)


def released(work):
    """The environment in which `BLINDTUNE` is release 0.2.0, taken from this repository's history."""
    if not (work / RELEASED).exists():
        (work / RELEASED).mkdir()
        archive = subprocess.check_output(["git", "archive", RELEASED, "src"], cwd=Path(__file__).parents[1])
        subprocess.run(["tar", "-x"], input=archive, cwd=work / RELEASED, check=True)
    return {"PYTHONPATH": str(work / RELEASED / "src")}


def summary(out):
    return json.loads((Path(out) / "summary.json").read_text())


def levels(out):
    """`cluster`, and then each level."""
    table = pd.read_parquet(Path(out) / "labels.parquet").filter(regex=r"^(cluster|level_\d)$")
    return table.fillna(-1).to_numpy(int).T


def recovery(found, classes):
    """By scikit-learn, so that the product does not mark its own work. Background counts as one more class."""
    if np.isin(classes, ["noise", "field"]).any():
        return adjusted_rand_score(classes, found)
    assigned = found >= 0
    return max(0, adjusted_rand_score(classes[assigned], found[assigned])) * assigned.mean() if assigned.any() else 0.0


def overlap(found, members):
    """Of the group that comes closest to these rows (Jaccard)."""
    groups = np.unique(found[members & (found >= 0)])
    return max(((members & (found == g)).sum() / (members | (found == g)).sum() for g in groups), default=0.0)


def labelled_tables(folder, rows):
    """The name and the first rows of each Parquet table that has a `label` column."""
    for path in sorted(folder.glob("*.parquet")):
        if "label" in (frame := pd.read_parquet(path)):
            yield path.stem, frame.drop(columns="label_coarse", errors="ignore")[: rows or None].reset_index(drop=True)


def standardised(frame):
    matrix = frame.drop(columns="label", errors="ignore").to_numpy(np.float64)
    matrix = matrix[:, matrix.std(axis=0) > 0]
    return ((matrix - matrix.mean(axis=0)) / matrix.std(axis=0)).astype(np.float32)


def save(path, matrix, classes=None):
    frame = pd.DataFrame(matrix).add_prefix("x")
    (frame if classes is None else frame.assign(label=classes)).to_parquet(path)
    return path


def print_row(*cells):
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_header(*names):
    print()
    print_row(*names)
    print_row(*["---"] * len(names))
