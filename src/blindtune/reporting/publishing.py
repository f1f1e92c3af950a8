"""Writing a study's files, under the lock that keeps a run and `report` out of each other's way."""

import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from filelock import Timeout

from blindtune.contracts import Outcome
from blindtune.files import write_atomic
from blindtune.reporting import document, report
from blindtune.reporting.painting import Painter, alone, keeping_search_figures
from blindtune.reporting.results import edits_text, result_files
from blindtune.store.folder import FIGURE_DATA, RECORDS, StudyFolder
from blindtune.store.record import Record
from blindtune.store.written import Written
from blindtune.tables.writing import write_table

BEST_FILES = ("best_trial.json", "best_overrides.toml")
SLOW_IMPORTS = (
    "matplotlib.figure",
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_svg",
    "markdown_it",
    "sklearn.tree",
)
"""What the final report needs, for whoever has time to import it earlier."""
T = TypeVar("T")
Files = Mapping[str, str | bytes]
Say = Callable[[str], None]


def publish_start(folder: StudyFolder, record: Record, stored: Record | None, say: Say) -> None:
    """Mark the study as under way. A finished one's final files go, lest they pass for the new result."""
    with folder.publishing():
        for name, written in folder.written(stored).items() if stored else ():
            folder.withdraw(name, written, say)
        _write_partial(folder, record)


def publish_partial(folder: StudyFolder, record: Record, *, wait: bool) -> None:
    """Quick, so without figures. Unless told to wait, it skips its turn while a report is being written."""
    with suppress(Timeout), folder.publishing(wait=wait):
        _write_partial(folder, record)


def publish_final(folder: StudyFolder, record: Record, outcome: Outcome | None, painter: Painter) -> Record:
    with folder.publishing():
        tables, arrays, texts = (outcome.tables, outcome.values, outcome.texts) if outcome else ({}, {}, {})
        if FIGURE_DATA in arrays:  # the report reads it
            folder.save_value(FIGURE_DATA, _made(arrays[FIGURE_DATA]))
        finish_report = _begin_report(folder, record, painter)
        for name, table in tables.items():
            write_table(folder.path / name, _made(table))
        for name in arrays.keys() - {FIGURE_DATA}:
            folder.save_value(name, _made(arrays[name]))
        files = {name: _made(text) for name, text in texts.items()} | result_files(record) | finish_report()
        _write_all(folder, files)
        # The record goes last: once it says "complete", every file is there.
        record = replace(record, files={name: Written.of(folder.path / name) for name in (*tables, *arrays, *files)})
        folder.save(record)
    return record


def _made(content: T | Callable[[], T]) -> T:
    return content() if callable(content) else content


def publish_over(folder: StudyFolder, stored: Record, record: Record, outcome: Outcome | None, say: Say) -> Record:
    """Replace a finished study's results. All files are written aside, and then only renamed."""
    staged = StudyFolder(folder.state / "staged")
    shutil.rmtree(staged.path, ignore_errors=True)
    staged.fits.folder.mkdir(parents=True)
    flawed = folder.flawed(stored)
    is_same_search = record.best_trial_id == stored.best_trial_id and not any(map(_is_report, flawed))
    record = publish_final(staged, record, outcome, keeping_search_figures(folder.path) if is_same_search else alone)
    with folder.publishing():
        for name in flawed:
            folder.withdraw(name, stored.files[name], say)
        # Until the record is renamed, `resume` brings back the old state, and from then on the new.
        for name in (*record.files, *(f"_state/{name}" for name in reversed(RECORDS))):
            (staged.path / name).replace(folder.path / name)
        for name in folder.written(stored).keys() - record.files.keys():
            (folder.path / name).unlink(missing_ok=True)
    shutil.rmtree(staged.path)
    return record


def keep_edits(folder: StudyFolder, record: Record, say: Say) -> None:
    """Before a study's revisions are dropped."""
    write_atomic(place := folder.place_for_changed("edits.toml"), edits_text(record.revisions.edits))
    say(f"The earlier revisions were of another answer, and no longer apply. They are kept in {place}.")


def publish_again(folder: StudyFolder, tables: Mapping[str, Any], say: Say) -> Record:
    """Write an unfinished study's report, or those files of a finished one that are no longer as they were written.

    The others stay, as another release may have worded them. `tables` are what the record cannot give.
    """
    with folder.publishing():
        record = folder.require()
        if record.status != "complete":
            _write_all(folder, _report_files(folder, record) | result_files(record))
            return record
        flawed = folder.flawed(record)
        files = _replacements(folder, record, flawed)
        gone = [name for name in flawed if name in files or name in tables or _is_report(name)]
        for name in gone:
            folder.withdraw(name, record.files[name], say)
            if name in tables:
                write_table(folder.path / name, tables[name])
        _write(folder, files)
        if new := {name: Written.of(folder.path / name) for name in (*gone, *files) if name in {*files, *tables}}:
            say(f"Wrote again what was missing, damaged or changed: {', '.join(new)}.")
        if gone:
            record = replace(record, files={n: own for n, own in record.files.items() if n not in gone} | new)
            folder.save(record)
        return record


def _is_report(name: str) -> bool:
    return name.startswith(("report.", "figure_"))


def _replacements(folder: StudyFolder, record: Record, flawed: list[str]) -> Files:
    files = (_report_files(folder, record) if any(map(_is_report, flawed)) else {}) | result_files(record)
    # An earlier release's report may have had other figures than the one that takes its place.
    lacking = [name for name in files if _is_report(name) and name not in record.files and "report.md" in flawed]
    return {name: content for name, content in files.items() if name in (*flawed, *lacking)}


def _begin_report(folder: StudyFolder, record: Record, painter: Painter) -> Callable[[], dict[str, str | bytes]]:
    blocks = report.blocks(record, folder)
    pictures = [block for block in blocks if isinstance(block, document.Picture)]
    finish_pictures = painter(pictures)

    def finish() -> dict[str, str | bytes]:
        drawn = list(zip(pictures, finish_pictures(), strict=True))
        return {
            **{picture.file: image.png for picture, image in drawn},
            **{picture.vector_file: image.svg for picture, image in drawn},
            "report.md": document.markdown(blocks, {picture.file: picture.file for picture in pictures}),
            "report.html": document.page(
                record.study_name, blocks, {picture.file: image.svg for picture, image in drawn}
            ),
        }

    return finish


def _report_files(folder: StudyFolder, record: Record) -> dict[str, str | bytes]:
    return _begin_report(folder, record, alone)()


def _write_partial(folder: StudyFolder, record: Record) -> None:
    folder.save(record)
    _write_all(folder, result_files(record) | {"report.md": document.markdown(report.blocks(record, folder), {})})


def _write_all(folder: StudyFolder, files: Files) -> None:
    for name in set(BEST_FILES) - files.keys():
        (folder.path / name).unlink(missing_ok=True)
    _write(folder, files)


def _write(folder: StudyFolder, files: Files) -> None:
    # summary.json goes last, since scripts wait for its status.
    for name in sorted(files, key=lambda name: name == "summary.json"):
        write_atomic(folder.path / name, files[name])
