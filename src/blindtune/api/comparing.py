"""Whether two study folders hold the same result."""

import csv
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from blindtune.api.study import Study, open_study
from blindtune.store.folder import StudyFolder

COMPARED = (
    "trials.csv",
    "summary.json",
    "best_trial.json",
    "best_overrides.toml",
    "labels.csv",
    "embedding.csv",
    "report.md",
)


def compare(
    first: str | os.PathLike[str], second: str | os.PathLike[str], tolerance: float | None = None
) -> str | None:
    """The first difference, or None.

    Without a tolerance the result files must have the same bytes. With one, the verdicts must match, the
    best scores may differ by that much, and the labels' ARI may be that far under 1.
    """
    studies = open_study(first), open_study(second)
    if tolerance is not None:
        return next(_damage(studies), None) or _loose_difference(*studies, tolerance)
    differences = (_file_difference(name, Path(first), Path(second)) for name in COMPARED)
    return next(filter(None, itertools.chain(_damage(studies), differences)), None)


def _damage(studies: Iterable[Study]) -> Iterator[str]:
    """Two files that are lost alike are not the same result. An edited file is compared as it is."""
    for study in studies:
        for name, written in StudyFolder(study.path).written(study.record).items():
            if name in (*COMPARED, "labels.parquet") and written.is_damaged(study.path / name):
                yield f"{study.path / name} is missing or damaged. `blindtune resume` writes it again."


def _file_difference(name: str, first: Path, second: Path) -> str | None:
    holders = [folder for folder in (first, second) if (folder / name).exists()]
    if len(holders) < 2:
        return f"{name} is only in {holders[0]}" if holders else None
    with (first / name).open("rb") as ours, (second / name).open("rb") as theirs:
        for number, pair in enumerate(itertools.zip_longest(ours, theirs, fillvalue=b"(no line)"), 1):
            if pair[0] != pair[1]:
                lines = [line.decode(errors="replace").strip() for line in pair]
                place = f"{name}, line {number}"
                if name.endswith(".csv"):
                    cells = zip(_rows(first / name)[0], *csv.reader(lines), strict=False)
                    column, *lines = next((cell for cell in cells if cell[1] != cell[2]), ("", *lines))
                    place += f", column {column}" if column else ""
                return f"{place}:\n  {first}: {lines[0]:.300}\n  {second}: {lines[1]:.300}"
    return None


def _rows(path: Path) -> list[list[str]]:
    with path.open(newline="", encoding="utf-8", errors="replace") as file:
        return list(csv.reader(file)) or [[]]


def _loose_difference(first: Study, second: Study, tolerance: float) -> str | None:
    ours, theirs = first.summary, second.summary
    for key in ("mode", "status", "verdict"):
        if ours.get(key) != theirs.get(key):
            return f"{key}: {ours.get(key)} against {theirs.get(key)}"
    scores = ours["best_score"], theirs["best_score"]
    if scores[0] != scores[1] and (None in scores or not abs(scores[0] - scores[1]) <= tolerance):
        return f"best_score: {scores[0]} against {scores[1]}"
    paths = first.path / "labels.csv", second.path / "labels.csv"
    if not all(map(Path.exists, paths)):
        return _file_difference("labels.csv", first.path, second.path)
    return _label_difference(*map(_rows, paths), tolerance=tolerance)


def _label_difference(*tables: list[list[str]], tolerance: float) -> str | None:
    import numpy as np

    from blindtune.metrics.groups import adjusted_rand

    if any("cluster" not in rows[0] or any(len(row) != len(rows[0]) for row in rows) for rows in tables):
        return "labels.csv is damaged"
    if [row[0] for row in tables[0]] != [row[0] for row in tables[1]]:
        return "labels.csv: the rows differ"
    labels = ([row[rows[0].index("cluster")] for row in rows[1:]] for rows in tables)
    agreement = adjusted_rand(*(np.unique(column, return_inverse=True)[1] for column in labels))
    return f"labels.csv: the ARI is {agreement:.4f}, under {1 - tolerance:g}" if agreement < 1 - tolerance else None
