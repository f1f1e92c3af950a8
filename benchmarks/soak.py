"""Kill studies of each mode at random moments, and check that each ends in the undisturbed study's bytes."""

import argparse
import itertools
import os
import random
import signal
import subprocess
import tempfile
import time
import uuid
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from measuring import BLINDTUNE

import blindtune
from blindtune.models.compiled import import_umap, is_compiled

MODES = {
    "cluster": [
        "--trials",
        "20",
        "--set",
        "data.example=iris",
        "--set",
        "cluster.search_epochs=20",
        "--set",
        "cluster.sweep_maps=1",
    ],
    "embedding": ["--set", "data.example=wine", "--set", "embedding.epochs=50"],
    "pipeline": ["--trials", "20"],
    "workflow": ["--trials", "12"],
}
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def marked(mark):
    """The living processes that descend from one start, whoever their parent is now."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.status() != psutil.STATUS_ZOMBIE and process.environ().get("SOAK_MARK") == mark:
                found.append(process)
    return found


def wait_until_gone(mark, seconds=10):
    deadline = time.monotonic() + seconds
    while left := marked(mark):
        assert time.monotonic() < deadline, f"left running: {[process.cmdline() for process in left]}"
        time.sleep(0.05)


def disturb(command, out, delay, rng):
    """Start a command and strike once. Gives who was hit and by what, or None if it had ended."""
    mark = uuid.uuid4().hex
    parent = subprocess.Popen(command, env=os.environ | {"SOAK_MARK": mark}, **QUIET)
    with suppress(subprocess.TimeoutExpired):
        parent.wait(delay)
    number, hit = rng.choice([signal.SIGKILL, signal.SIGTERM]), []
    with suppress(psutil.Error):
        workers = [
            own for own in psutil.Process(parent.pid).children(True) if "blindtune.workers.child" in own.cmdline()
        ]
        if workers and rng.random() < 0.5:
            rng.choice(workers).send_signal(number)
            hit.append(f"worker {number.name}")
            with suppress(subprocess.TimeoutExpired):
                parent.wait(rng.uniform(0, delay))
    if parent.poll() is None:
        parent.send_signal(number)
        hit.append(f"parent {number.name}")
    assert parent.wait(30) in (0, -number, 128 + number), f"{out}: exit {parent.returncode} after {hit}"
    wait_until_gone(mark)
    return hit


def soak(mode, kills, seed, folder, options=None):
    """Strike at least `kills` times, over as many studies as that takes. Gives the count of each kind of hit."""
    rng, hits = random.Random(f"{mode} {seed}"), Counter()
    subprocess.run([*BLINDTUNE, "init", mode, folder], check=True, **QUIET)
    run = [*BLINDTUNE, "run", folder / "run.toml", *(options or MODES[mode])]
    if mode in ("cluster", "embedding") and not is_compiled():
        import_umap()  # or the calm study would be timed with the compiling, and every strike would come too late
    started = time.monotonic()
    subprocess.run([*run, "--out", folder / "calm", "--jobs", "1"], check=True, **QUIET)
    length = time.monotonic() - started
    numbers = itertools.count()
    while hits.total() < kills:
        out = folder / f"struck_{next(numbers)}"

        def go_on(out=out):
            exists = (out / "_state/study.json").exists()
            return [*([*BLINDTUNE, "resume", out] if exists else [*run, "--out", out]), "--jobs", "2"]

        for _ in range(4):
            if hits.total() < kills:
                hits.update(disturb(go_on(), out, rng.uniform(0.05, 0.65) * length, rng))
        subprocess.run(go_on(), check=True, **QUIET)
        difference = blindtune.compare(folder / "calm", out)
        assert difference is None, difference
    return hits


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100, help="in all")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for mode in MODES:
        with tempfile.TemporaryDirectory() as scratch:
            hits = soak(mode, -(-arguments.kills // len(MODES)), arguments.seed, Path(scratch))
        print(f"{mode}: the same bytes after {hits.total()} kills {dict(hits)}", flush=True)
