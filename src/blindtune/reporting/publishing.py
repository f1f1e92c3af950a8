"""Writing a study's files, under the lock that keeps a run and `report` out of each other's way."""

from contextlib import suppress
from dataclasses import replace

from filelock import Timeout

from blindtune.contracts import Outcome
from blindtune.files import write_atomic
from blindtune.reporting import document, report
from blindtune.reporting.drawing import render
from blindtune.reporting.results import result_files
from blindtune.store.folder import StudyFolder
from blindtune.store.record import Record, Written
from blindtune.tables.writing import write_table

BEST_FILES = ("best_trial.json", "best_overrides.toml")


def publish_partial(folder: StudyFolder, record: Record, *, wait: bool) -> None:
    """Quick, so without figures. Unless told to wait, it skips its turn while a report is being written."""
    with suppress(Timeout), folder.publishing().acquire(blocking=wait):
        folder.save(record)
        text = document.markdown(report.blocks(record, folder), {})
        _write(folder, result_files(record) | {"report.md": text})


def publish_final(folder: StudyFolder, record: Record, outcome: Outcome | None) -> Record:
    with folder.publishing():
        tables, arrays = (outcome.tables, outcome.values) if outcome else ({}, {})
        for name, table in tables.items():
            write_table(folder.path / name, table)
        for name, values in arrays.items():
            folder.save_value(name, values)
        files = _report_files(folder, record) | result_files(record)
        _write(folder, files)
        # The record goes last: once it says "complete", every file is there.
        record = replace(
            record, files={name: Written((folder.path / name).stat().st_size) for name in (*tables, *arrays, *files)}
        )
        folder.save(record)
    return record


def publish_report(folder: StudyFolder) -> None:
    with folder.publishing():
        record = folder.require()
        _write(folder, _report_files(folder, record) | result_files(record))


def withdraw(folder: StudyFolder, record: Record) -> None:
    """Remove a finished study's final files when it is taken up again, lest they pass for the new result."""
    inside = [path for name in record.files if (path := folder.path / name).resolve().is_relative_to(folder.path)]
    with folder.publishing():
        for path in inside:
            path.unlink(missing_ok=True)


def _report_files(folder: StudyFolder, record: Record) -> dict[str, str | bytes]:
    blocks = report.blocks(record, folder)
    pictures = {block.file: render(block) for block in blocks if isinstance(block, document.Picture)}
    return {
        **pictures,
        "report.md": document.markdown(blocks, {name: name for name in pictures}),
        "report.html": document.page(record.study_name, blocks, pictures),
    }


def _write(folder: StudyFolder, files: dict[str, str] | dict[str, str | bytes]) -> None:
    for name in set(BEST_FILES) - files.keys():
        (folder.path / name).unlink(missing_ok=True)
    # summary.json goes last, since scripts wait for its status.
    for name in sorted(files, key=lambda name: name == "summary.json"):
        write_atomic(folder.path / name, files[name])
