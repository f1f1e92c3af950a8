"""What one run of the program gave: its metrics, and the rows of its QC tables."""

import json
import re
from contextlib import suppress
from pathlib import Path

from blindtune.config.parsing import read_json
from blindtune.errors import FitFailed, InputError
from blindtune.limits import MAX_CONFIG_BYTES
from blindtune.model import Json
from blindtune.modes.pipeline.findings import Run
from blindtune.modes.pipeline.program import Launch, Program
from blindtune.modes.pipeline.spec import Pipeline

LARGEST = 1e300
"""Sums of larger numbers would overflow."""


def read_outputs(program: Program, launch: Launch) -> Run:
    file = launch.out_dir / "metrics.json"
    tables = sorted(path for path in launch.out_dir.rglob("*") if path.name.endswith(("_qc.csv", "_qc.csv.gz")))
    _require_pulsars(program, tables)
    try:
        run = _read_tables(program, tables) if tables else Run(metrics={})
        if file.exists():
            return with_reported(run, read_json(file), program)
    except InputError as error:
        problem = str(error).replace(f"{launch.out_dir}/", "").rstrip(".")
        raise FitFailed(f"unreadable output: {problem}") from None
    printed = _printed(launch.stdout) if program.reports_own_metrics else {}
    if not tables and not printed:
        raise FitFailed("missing output: no metrics.json, no *_qc.csv table, and no JSON object as last line of stdout")
    return with_reported(run, {name: value for name, value in printed.items() if name not in run.metrics}, program)


def last_lines(log: Path, most_bytes: int) -> list[str]:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - most_bytes))
        return [line.decode(errors="replace") for line in file.read().rstrip().splitlines()]


def _printed(stdout: Path) -> Json:
    with suppress(IndexError, ValueError, RecursionError):
        if isinstance(content := json.loads(last_lines(stdout, MAX_CONFIG_BYTES)[-1]), dict):
            return content
    return {}


def _require_pulsars(program: Program, tables: list[Path]) -> None:
    names = " ".join(table.name for table in tables)
    # The table of J1824-2452A is not that of J1824-2452.
    missing = [pulsar for pulsar in program.pulsars if not re.search(rf"{re.escape(pulsar)}(?![A-Z\d])", names)]
    # Tables named after no pulsar at all may each hold several.
    if missing and (len(missing) < len(program.pulsars) or not program.reports_own_metrics):
        raise FitFailed(f"missing output: no QC table for pulsar {missing[0]}")


def _read_tables(program: Program, tables: list[Path]) -> Run:
    from blindtune.modes.pipeline.pulsar.qc_table import read_run

    config = program.config
    backend = (program.base_settings | config.fixed).get("pqc_backend_col", config.folds.backend_col)
    return read_run(tables, config.section(Pipeline).columns, config.folds.time_col, str(backend))


def with_reported(run: Run, reported: Json, program: Program) -> Run:
    """What is not a finite number is kept as text, and fails the run only if the objective uses it."""
    numbers = {name: float(v) for name, v in reported.items() if isinstance(v, int | float) and abs(v) < LARGEST}
    texts = {name: v if isinstance(v, str) else json.dumps(v) for name, v in reported.items() if name not in numbers}
    assert program.config.objective is not None
    used = program.config.objective.needs([*reported, *run.metrics])
    for name in texts:
        if name in used or f"full_{name}" in used:
            raise FitFailed(f"metric {name} is {json.dumps(reported[name]):.60}, not a finite number")
    texts = {name: text.encode(errors="replace").decode() for name, text in texts.items()}  # JSON allows half a pair
    return run.model_copy(update={"metrics": run.metrics | numbers, "texts": texts})
