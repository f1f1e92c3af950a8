"""Kill studies of each mode at random moments, and check that each ends in the undisturbed study's bytes."""

import argparse
import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from measuring import BLINDTUNE

import blindtune

MODES = {
    "cluster": ["--trials", "12", "--set", "data.example=iris"],
    "embedding": ["--set", "data.example=wine", "--set", "embedding.epochs=50"],
    "pipeline": ["--trials", "20"],
    "workflow": ["--trials", "12"],
}
STUDIES = [*MODES, "steered", "revised", "function"]
REVISIONS = (["--merge", "0,1"], ["--split", "0"], ["--name", "0=first"], ["--undo"], ["--undo"], ["--undo"])
TUNE = """import random, sys, blindtune
def loss(x, y, seed):
    return (x - 1) ** 2 + y**2 + random.Random(seed).random()
blindtune.tune(loss, {"x": (-3.0, 3.0), "y": (-3.0, 3.0)}, maximize=False, out=sys.argv[1], jobs=int(sys.argv[2]))"""
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
STARTS = 12
"""A study is interrupted about this often on its way."""
WORKER_STRIKES = 2
"""In one start. A third might hit the same fit, which then rightly fails."""


def marked(mark):
    """The living processes that descend from one start, whoever their parent is now."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.status() != psutil.STATUS_ZOMBIE and process.environ().get("SOAK_MARK") == mark:
                found.append(process)
    return found


def wait_until_gone(mark, seconds=30):
    deadline = time.monotonic() + seconds
    while left := marked(mark):
        assert time.monotonic() < deadline, f"left running: {[process.cmdline() for process in left]}"
        time.sleep(0.02)


def stored_fits(out):
    return len(list(out.glob("_state/fits/*.npz")))


def strike_worker(parent, number, rng):
    """A worker, or the process that they are forked from."""
    with suppress(psutil.Error, IndexError):
        below = psutil.Process(parent.pid).children(recursive=True)
        rng.choice([own for own in below if "blindtune.workers.child" in own.cmdline()]).send_signal(number)
        return [f"worker {number.name}"]
    return []


def disturb(command, out, fits, rng):
    """Start a command, and strike its workers and then itself. Gives who was hit and by what.

    The moments follow the work and not the clock, so that strikes fall all along a study of `fits` fits on any
    machine. One start in five is struck blindly instead, as it reads, replays or first writes.
    """
    mark, hits, reached = uuid.uuid4().hex, [], stored_fits(out)
    parent = subprocess.Popen(command, env=os.environ | {"SOAK_MARK": mark}, **QUIET)
    blind = rng.random() < 0.2
    for strike in range(WORKER_STRIKES + 1):
        reached = min(reached + (0 if blind else rng.randint(1, fits // STARTS // 2 + 1)), fits)
        while parent.poll() is None and stored_fits(out) < reached:
            time.sleep(0.005)
        with suppress(subprocess.TimeoutExpired):
            parent.wait(rng.uniform(0, 0.7 if blind or reached == fits else 0.03))
        number = rng.choice([signal.SIGKILL, signal.SIGTERM])
        if strike < WORKER_STRIKES:
            hits += strike_worker(parent, number, rng)
    if parent.poll() is None:
        parent.send_signal(number)
        hits.append(f"parent {number.name}")
    assert parent.wait(120) in (0, -number, 128 + number), f"{out}: exit {parent.returncode} after {hits}"
    wait_until_gone(mark)
    return hits


def soak(mode, kills, seed, folder, options=None):
    """Strike at least `kills` times, over as many studies as that takes. Gives the count of each kind of hit."""
    rng, hits, calm = random.Random(f"{mode} {seed}"), Counter(), folder / "calm"
    if mode == "steered":
        run = [*BLINDTUNE, "run", steered_table(folder), "--hints", "hint", "--batch", "site"]
    elif mode != "function":
        subprocess.run([*BLINDTUNE, "init", mode, folder], check=True, **QUIET)
        run = [*BLINDTUNE, "run", folder / "run.toml", *(options or MODES[mode])]

    def go_on(out, jobs="2"):
        if mode == "function":
            return [sys.executable, "-c", TUNE, out, jobs]
        exists = (out / "_state/study.json").exists()
        return [*([*BLINDTUNE, "resume", out] if exists else [*run, "--out", out]), "--jobs", jobs]

    subprocess.run(go_on(calm, "1"), check=True, **QUIET)
    for out in (folder / f"struck_{number}" for number in itertools.count()):
        for _ in range(2 * STARTS):
            if hits.total() < kills and not is_finished(out):
                hits.update(disturb(go_on(out), out, stored_fits(calm), rng))
        subprocess.run(go_on(out), check=True, **QUIET)
        difference = blindtune.compare(calm, out)
        assert difference is None, difference
        if hits.total() >= kills:
            break
    return hits


def steered_table(folder):
    """Four groups, in two batches that lie a little apart, with hints for a tenth of the rows."""
    rng, classes = np.random.default_rng(0), np.arange(240) % 4
    sites = rng.integers(2, size=len(classes))
    matrix = 6 * np.eye(4, 6)[classes] + sites[:, None] + rng.normal(size=(len(classes), 6))
    frame = pd.DataFrame(matrix).add_prefix("x").assign(site=np.array(["north", "south"])[sites])
    frame["hint"] = pd.Series(classes[:24]).map("class {}".format)
    frame.to_csv(folder / "table.csv", index=False)
    return folder / "table.csv"


def soak_revisions(kills, seed, folder):
    """Kill each revision at random moments until one gets through. After `resume`, the state is the old or the new."""
    rng, hits, old, new, out = random.Random(seed), Counter(), folder / "old", folder / "new", folder / "struck"
    subprocess.run([*BLINDTUNE, "run", steered_table(folder), "--hints", "hint", "--out", new], check=True, **QUIET)
    shutil.copytree(new, out)
    for revision in itertools.cycle(REVISIONS):
        shutil.rmtree(old, ignore_errors=True)
        shutil.copytree(new, old)
        started = time.monotonic()
        subprocess.run([*BLINDTUNE, "revise", new, *revision], check=True, **QUIET)
        seconds = time.monotonic() - started
        while blindtune.compare(new, out):
            process = subprocess.Popen([*BLINDTUNE, "revise", out, *revision], **QUIET)
            try:
                assert process.wait(seconds * rng.uniform(0.5, 1.1)) == 0  # the files are written at the end
            except subprocess.TimeoutExpired:
                process.send_signal(number := rng.choice([signal.SIGKILL, signal.SIGTERM]))
                process.wait(120)
                hits[f"parent {number.name}"] += 1
            subprocess.run([*BLINDTUNE, "resume", out], check=True, **QUIET)
            assert None in (blindtune.compare(old, out), blindtune.compare(new, out)), revision
        if hits.total() >= kills:
            break
    return hits


def is_finished(out):
    return (out / "_state/study.json").exists() and blindtune.open_study(out).summary["status"] == "complete"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100, help="in all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--modes", nargs="+", choices=STUDIES, default=STUDIES)
    arguments = parser.parse_args()
    for mode in arguments.modes:
        with tempfile.TemporaryDirectory() as scratch:
            strike = soak_revisions if mode == "revised" else partial(soak, mode)
            hits = strike(-(-arguments.kills // len(arguments.modes)), arguments.seed, Path(scratch))
        print(f"{mode}: the same bytes after {hits.total()} kills {dict(hits)}", flush=True)
