"""What the benchmarks share: running a command under watch, and printing a table."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn.metrics import adjusted_rand_score

BLINDTUNE = [sys.executable, "-m", "blindtune"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    largest_gb: float
    """The peak resident memory of the largest process."""
    total_gb: float
    """The peak of the sum over all processes."""


def watched(*command):
    """Run a command to its end, from process start to last file."""
    started, largest, total = time.perf_counter(), 0, 0
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=output)
        while True:
            with suppress(psutil.Error):
                sizes = [member.memory_info().rss for member in (process, *process.children(recursive=True))]
                largest, total = max(largest, *sizes), max(total, sum(sizes))
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                status = process.wait(0.2)
                break
        if status:
            output.seek(0)
            raise RuntimeError(f"{command} ended with {status}:\n{output.read().decode()}")
    return Cost(time.perf_counter() - started, largest / 1e9, total / 1e9)


def run_study(source, out, *options):
    """The cost of `blindtune run`. A folder that holds the study already keeps the cost of its first run."""
    cost, note = watched(*BLINDTUNE, "run", source, "--out", out, *options), Path(out) / "cost.json"
    if not note.exists():
        note.write_text(json.dumps(vars(cost)))
    return Cost(**json.loads(note.read_text()))


def summary(out):
    return json.loads((Path(out) / "summary.json").read_text())


def labels(out):
    return pd.read_parquet(Path(out) / "labels.parquet")["cluster"].to_numpy()


def recovery(found, classes):
    """By scikit-learn, so that the product does not mark its own work."""
    assigned = found >= 0
    return max(0, adjusted_rand_score(classes[assigned], found[assigned])) * assigned.mean() if assigned.any() else 0.0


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
