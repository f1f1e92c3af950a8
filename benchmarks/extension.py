"""The time that it takes to add one trial to a long TPE study, here and in another checkout."""

import argparse
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from measuring import BLINDTUNE

FILES = {
    "run.toml": """
[optimize]
search_space_path = "space.toml"
objective_path = "objective.toml"
sampler = "optuna_tpe"
keep_trial_runs = false
[pipeline]
command = ["sh", "program.sh", "{param.x}", "{param.y}", "{param.k}", "{out_dir}"]
""",
    "space.toml": """
[parameters]
x = { type = "float", low = 0, high = 1 }
y = { type = "float", low = 0, high = 1 }
k = { type = "int", low = 1, high = 20 }
""",
    "objective.toml": "weights.m = 1.0",
    "program.sh": r"""
awk -v x=$1 -v y=$2 -v k=$3 'BEGIN { print "{\"m\": " 0 - (x-.3)^2 - (y-.6)^2 - k/100 "}" }' > "$4/metrics.json"
""",
}


def extend(run, trials, source):
    """Seconds on the clock, and of the processor."""
    environment = os.environ | ({"PYTHONPATH": source} if source else {})
    command = [*BLINDTUNE, "run", run, "--out", run.parent / "out", "--trials"]
    subprocess.run([*command, str(trials)], env=environment, check=True, capture_output=True)
    started, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([*command, str(trials + 1)], env=environment, check=True, capture_output=True)
    return time.perf_counter() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--against", metavar="SRC", help="the src folder of another release")
    arguments = parser.parse_args()
    for source in [None, *filter(None, [arguments.against])]:
        with tempfile.TemporaryDirectory() as scratch:
            for name, text in FILES.items():
                Path(scratch, name).write_text(text)
            clock, processor = extend(Path(scratch, "run.toml"), arguments.trials, source)
        print(f"{source or 'this release'}: {clock:.1f} s, and {processor:.1f} s of the processor")
