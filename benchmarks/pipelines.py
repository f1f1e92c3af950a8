"""Pipeline mode: our time per run, the gain from more workers, how often a verdict is right, and the runs saved."""

import argparse
import itertools
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

import measuring
import numpy as np
import simulated
import tomli_w
from measuring import print_header, print_row
from simulated import ROWS, noise

REPORT = 'echo "{\\"m\\": $2}" > "$1/metrics.json"'
COMPUTE = "python3 -c 'import time\nwhile time.process_time() < 1: pass'; "


def write_study(folder, work, **optimize):
    """A shell script that does `work` and then reports its setting as its metric."""
    folder.mkdir()
    (folder / "program.sh").write_text(work + REPORT)
    files = {
        "search_space": {"parameters": {"x": {"type": "float", "low": 0, "high": 1}}},
        "objective": {"weights": {"m": 1.0}},
        "folds": {"folds": optimize.pop("folds", {"mode": "none"})},
    }
    command = ["sh", "program.sh", "{out_dir}", "{param.x}", "{data}"]
    files["run"] = {
        "optimize": {f"{name}_path": f"{name}.toml" for name in files} | optimize,
        "pipeline": {"command": command, "data": "data.csv", "rescore": False},
        "search": {"prune": False},
    }
    (folder / "data.csv").write_text("mjd,y\n" + "".join(f"{day},1\n" for day in range(30)))
    for name, content in files.items():
        (folder / f"{name}.toml").write_text(tomli_w.dumps(content))
    return folder / "run.toml"


def seconds(run, name, *options):
    return measuring.run_study(run, run.parent / name, *options).seconds


def overhead(scratch):
    print_header("sampler", "trials", "our ms per run, start-up and report included")
    for sampler in ("random", "optuna_tpe"):
        run = write_study(scratch / sampler, "", sampler=sampler)
        started = time.perf_counter()
        for _ in range(200):
            subprocess.run(["sh", "program.sh", ".", "1"], cwd=run.parent, check=True)
        bare = (time.perf_counter() - started) / 200
        for trials in (200, 1000):
            print_row(sampler, trials, f"{1000 * (seconds(run, str(trials), '--trials', trials) / trials - bare):.1f}")


def jobs(scratch):
    run = write_study(scratch / "jobs", COMPUTE, n_trials=60, sampler="random")
    one, two = (seconds(run, str(count), "--jobs", count) for count in (1, 2))
    print(f"60 runs that compute for a second: {one:.1f} s with one job, {two:.1f} s with two: {one / two:.2f} times")


def cluster(scratch):
    """The workers are processes on this machine, which is fair only because the program sleeps."""
    from distributed import LocalCluster

    folds = {"mode": "time_blocks", "n_splits": 3}
    run = write_study(
        scratch / "dask", "sleep 2; ", n_trials=200, sampler="optuna_tpe", trials_in_flight=16, folds=folds
    )
    times = {}
    for count in (16, 1):
        with LocalCluster(n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as workers:
            times[count] = seconds(run, str(count), "--scheduler", workers.scheduler_address)
    one, many = times[1], times[16]
    print(f"800 runs that sleep two seconds: {one:.0f} s on one worker, {many:.1f} s on 16: {one / many:.1f} times")


@cache
def _waves(seed):
    return noise(seed, size=(ROWS, 9))


NOISES = {
    "seed": lambda key, rows, seed: noise(key, seed),
    "run": lambda key, rows, seed: noise(key, rows.tolist()),  # it ignores the seed, and any change of data moves it
    "rows": lambda key, rows, seed: noise(key, size=ROWS)[rows].mean() * ROWS**0.5,
    "both": lambda *run: (NOISES["seed"](*run) + NOISES["rows"](*run)) / 2**0.5,
    # Neighbouring settings share their luck in the rows, which a search that learns can follow.
    "smooth": lambda key, rows, seed: (
        _waves(key[0])[rows].mean(axis=0) @ np.cos(np.arange(9) * np.pi * key[1]["x"]) * (ROWS / 4.5) ** 0.5
    ),
    "fixed": lambda key, rows, seed: noise(key),
}
"""Each has a standard deviation of 1 in a run on all rows."""
CASES = [
    *itertools.product(("time_blocks", "subsets", "repeats", "backend_holdout"), ("seed", "rows", "both")),
    ("time_blocks", "run"),
    ("repeats", "fixed"),
    ("none", "both"),
]


def noisy_study(scratch, mode, kind, gain, seed, **settings):
    """Trial 0 has x = 0.2, and x above 0.6 gains. Gives the re-score, and the true lead of the trial that it tested."""

    def program(params, rows, run_seed):
        return gain * (params["x"] > 0.6) + NOISES[kind]((seed, params), rows, run_seed)

    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        done = simulated.study(program, folder, {"x": 0.2}, folds__mode=mode, optimize__seed=seed, **settings)
    return done.rescore, gain * (done.trials[done.rescore.challenger].params["x"] > 0.6)


def verdicts(scratch):
    """Under random search with 20 trials and three folds."""
    print_header("folds", "noise", "gain", "better", "unclear", "no_better", "intervals", "that cover the true lead")
    for mode, kind in CASES:
        for gain, seeds in ((0, 200), (3, 50)):
            found = [noisy_study(scratch, mode, kind, gain, seed) for seed in range(seeds)]
            print_row(mode, kind, gain, *verdict_shares(found))


def verdict_shares(found):
    shares = (np.mean([test.verdict == name for test, _ in found]) for name in ("better", "unclear", "no_better"))
    covered = [test.lead.low <= truth <= test.lead.high for test, truth in found if test.lead]
    return *(f"{share:.1%}" for share in shares), len(covered), f"{np.mean(covered):.1%}" if covered else "-"


def bowl(params):
    return -10 * ((params["x"] - 0.3) ** 2 + (params["y"] - 0.7) ** 2 + (params["z"] - 0.5) ** 2)


def ridges(params):
    return np.sin(9 * params["x"]) * np.cos(7 * params["y"]) + params["x"]  # z changes nothing


def detector(params, rows, seed):
    """The F1 score of a threshold on the distance from a smoothed series."""
    planted = noise(seed, "where", size=ROWS) > 1.2
    values = (3 * np.sin(np.arange(ROWS) / 9) + noise(seed, "scatter", size=ROWS) + 4 * planted)[rows]
    window = np.hanning(3 + 2 * round(30 * params["y"]))
    flagged = values - params["z"] * np.convolve(values, window / window.sum(), "same") > 6 * params["x"]
    return 2 * (flagged & planted[rows]).sum() / (flagged.sum() + planted[rows].sum())


PROGRAMS = {
    "bowl": ("repeats", lambda p, rows, run, seed: bowl(p) + 0.3 * noise(p, run), lambda p, seed: bowl(p)),
    "ridges": (
        "subsets",
        lambda p, rows, run, seed: ridges(p) + 0.2 * noise(p["x"], p["y"], rows.tolist()) + rows.mean() / 5,
        lambda p, seed: ridges(p),
    ),
    "detector": (
        "time_blocks",
        lambda p, rows, run, seed: detector(p, rows, seed),
        lambda p, seed: detector(p, np.arange(ROWS), seed),
    ),
}
"""The folds, one run's metric, and the true worth of a setting."""


def raced_study(scratch, name, sampler, seed, **settings):
    mode, program, worth = PROGRAMS[name]
    settings |= {"folds": {"mode": mode, "n_splits": 5}, "optimize": {"sampler": sampler, "seed": seed, "n_trials": 60}}
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        done = simulated.study(lambda *run: program(*run, seed), folder, dict.fromkeys("xyz", 0.9), **settings)
    return done.runs, worth(done.winner.params, seed)


def racing(scratch):
    """Without racing and re-score, every trial runs on every fold."""
    print_header("program", "sampler", "runs before", "now", "share", "most", "winner before", "now", "difference")
    before = {"search__prune": False, "pipeline__rescore": False}
    for name in PROGRAMS:
        for sampler in ("random", "optuna_tpe"):
            old, new = (
                np.array([raced_study(scratch, name, sampler, seed, **own) for seed in range(20)]).T
                for own in (before, {})
            )
            gain, shares = new[1] - old[1], (new[0].sum() / old[0].sum(), (new[0] / old[0]).max())
            runs = (f"{old[0].mean():.0f}", f"{new[0].mean():.0f}", *(f"{share:.0%}" for share in shares))
            change = f"{gain.mean():+.3f} ± {gain.std(ddof=1) / len(gain) ** 0.5:.3f}"
            print_row(name, sampler, *runs, f"{old[1].mean():.3f}", f"{new[1].mean():.3f}", change)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (overhead, jobs, cluster, verdicts, racing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    with tempfile.TemporaryDirectory() as scratch:
        parts[parser.parse_args().part](Path(scratch))
