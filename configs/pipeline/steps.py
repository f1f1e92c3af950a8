"""Runs a workflow file with qc.py, as `pleb workflow` would with PLEB: steps.py WORKFLOW DATA OUT."""

import sys
import tomllib
from pathlib import Path

import qc

STEPS = {"check": qc.check}

if __name__ == "__main__":
    file, data, out = map(Path, sys.argv[1:])
    workflow = tomllib.loads(file.read_text(encoding="utf-8"))
    settings = tomllib.loads((file.parent / workflow["config"]).read_text(encoding="utf-8"))
    for assignment in workflow["set"]:
        for section, changed in tomllib.loads(assignment).items():
            settings[section] |= changed
    for step in workflow["steps"]:
        STEPS[step](settings, data, out)
