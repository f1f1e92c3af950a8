"""blindtune's own time per run of a program, and its gain from more workers."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import measuring
import tomli_w
from measuring import print_header, print_row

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
        "pipeline": {"command": command, "data": "data.csv"},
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
    run = write_study(scratch / "jobs", COMPUTE, n_trials=60)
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


if __name__ == "__main__":
    parts = {part.__name__: part for part in (overhead, jobs, cluster)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    with tempfile.TemporaryDirectory() as scratch:
        parts[parser.parse_args().part](Path(scratch))
