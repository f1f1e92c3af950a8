"""The files that scripts read."""

import json
from typing import Any

import tomli_w

from blindtune.config.mode import mode_named
from blindtune.config.schema import Optimize
from blindtune.metrics.front import pareto_front
from blindtune.model import Json, Trial
from blindtune.store.record import Record
from blindtune.tables.writing import csv_text


def result_files(record: Record) -> dict[str, str]:
    files = {"trials.csv": trials_csv(record), "summary.json": to_json(summary(record))}
    if best := record.best:
        files["best_trial.json"] = to_json(trial_json(best, mode_named(record.mode).columns) | record.winner)
        if record.section(Optimize).write_best_config:
            files["best_overrides.toml"] = overrides(best)
    return files


def to_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def summary(record: Record) -> Json:
    return {
        "study_name": record.study_name,
        "mode": record.mode,
        "status": record.status,
        "stop_reason": record.stop_reason,
        "n_trials": record.n_searched,
        "n_failed": sum(trial.status == "failed" for trial in record.trials),
        "best_trial_id": record.best_trial_id,
        "best_score": record.best.score if record.best else None,
        **record.summary,
    }


def front(record: Record) -> list[Trial]:
    return pareto_front(record.trials, {name: record.directions[name] for name in record.front_metrics})


def trial_json(trial: Trial, columns: tuple[str, ...]) -> Json:
    shown = (
        "trial_id",
        "status",
        "stage",
        "score",
        "feasible",
        "error",
        "params",
        "metrics",
        "fold_summaries",
    )
    extra = _extra(trial, columns)
    own = {name: trial.extra[name] for name in columns}
    return {name: getattr(trial, name) for name in shown} | own | ({"extra_metrics": extra} if extra else {})


def settings_of(trial: Trial) -> Json:
    """Those that were searched, and then those that every such fit holds fixed."""
    return trial.params | trial.extra.get("_held", {})


def overrides(trial: Trial) -> str:
    """One line a setting. A dotted name stays unquoted, so that it nests as it does in the merged config."""
    lines = []
    for name, value in settings_of(trial).items():
        key = ".".join(tomli_w.dumps({part: 0}).removesuffix(" = 0\n") for part in name.split("."))
        lines.append(f"# {key} is None, which TOML lacks\n" if value is None else f"{key} = {_toml_value(value)}\n")
    return "".join(lines)


def edits_text(edits: list[Json]) -> str:
    """As tables, so that more can be added to the text."""
    return "\n".join(f"[[edit]]\n{key} = {_toml_value(value)}\n" for edit in edits for key, value in edit.items())


def _toml_value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_toml_value, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml_value(key)} = {_toml_value(item)}" for key, item in value.items()) + "}"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").strip()


def _extra(trial: Trial, columns: tuple[str, ...]) -> Json:
    return {name: value for name, value in trial.extra.items() if name not in columns and not name.startswith("_")}


def trials_csv(record: Record) -> str:
    on_front = {trial.trial_id for trial in front(record)}
    mode = mode_named(record.mode)
    columns = mode.columns
    rows = [
        {name: getattr(trial, name) for name in ("trial_id", "status", "score", "stage", "feasible", "error")}
        | {"pareto": trial.trial_id in on_front}
        | {name: trial.extra.get(name) for name in columns}
        | {f"param.{name}": value for name, value in trial.params.items()}
        | {f"metric.{name}": value for name, value in trial.metrics.items()}
        | ({} if trial.preview is None else {f"extra.{mode.preview_column}": trial.preview})
        | {f"extra.{name}": value for name, value in _extra(trial, columns).items()}
        for trial in record.trials
    ]
    found = sorted({name for row in rows for name in row})
    header = ["trial_id", "status", "score", "stage", "feasible", "pareto"]
    header += [*columns, "error", *(f"param.{name}" for name in record.space)]
    header += [
        name
        for kind in ("param.", "metric.", "extra.")
        for name in found
        if name.startswith(kind) and name not in header
    ]
    return csv_text([header, *([_cell(row.get(name)) for name in header] for row in rows)])


def _cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, bool | list | dict) else value
