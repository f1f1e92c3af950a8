"""Changing a finished study's answer by hand. The study is concluded again from its stored fits."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from blindtune.api.continuing import taken_up
from blindtune.api.fingerprint import check_same_libraries, check_same_study, is_replayable, is_revised
from blindtune.api.origin import restore_request
from blindtune.api.plan import make_plan
from blindtune.config.parsing import read_toml
from blindtune.contracts import Given, Progress
from blindtune.engine.study import Engine
from blindtune.engine.thread import run_interruptibly
from blindtune.errors import InputError
from blindtune.model import Json
from blindtune.reporting.publishing import keep_edits, publish_over
from blindtune.store.folder import GIVEN_TABLE, StudyFolder
from blindtune.store.record import Record, Revisions
from blindtune.tables.keeping import load_table
from blindtune.workers.inline import InlineWorkers


def new_edits(
    level: int | None, trial: int | None, merge: Sequence[Any] | None, split: int | None, name: Mapping[int, str] | None
) -> list[Json]:
    """In the order in which they are made. A name is given last, so that it can be that of a merged group."""
    merges = [] if merge is None else merge if any(isinstance(part, Sequence) for part in merge) else [merge]
    edits: list[Json] = [
        {"trial": trial},
        {"level": level},
        *({"merge": list(groups)} for groups in merges),
        {"split": split},
    ]
    edits.append({"name": None if name is None else {str(group): text for group, text in name.items()}})
    asked = [edit for edit in edits if None not in edit.values()]
    return json.loads(json.dumps(asked, default=int))  # NumPy's integers become plain ones


def revise(path: Path, edits: list[Json], undo: bool, from_file: Path | None, progress: Progress) -> Record:
    """Nothing is written until all is computed, so an error or a kill leaves the study as it was."""
    if bool(edits) + undo + bool(from_file) != 1:
        raise InputError("revise needs a change, such as --merge 2,5; or else --undo alone, or --from FILE alone.")
    folder = StudyFolder(path.resolve())
    with folder.locked():
        stored = folder.require()
        if not is_replayable(stored):
            raise InputError(f"{path} is from an earlier method, and cannot be revised. Run it again with --fresh.")
        earlier = stored.revisions.edits
        if undo and not earlier:
            raise InputError(f"{path} has no revision to undo.")
        wanted = _read_edits(from_file) if from_file else earlier[:-1] if undo else earlier + edits
        if wanted and not (earlier or stored.summary["n_groups"] or "trial" in wanted[0]):
            raise InputError(f"{path} found no groups. To cut its rows anyway, use --trial N, or run it with --groups.")

        request = restore_request(stored.origin, folder.path)
        request.settings.update({"optimize.n_trials": stored.n_trials, "optimize.study_name": stored.study_name})
        data = load_table(folder.path / GIVEN_TABLE) if stored.origin.given else None
        plan = make_plan(request, folder.path, Given(data=data, progress=progress, revisions=Revisions(wanted)))
        check_same_study(stored, plan.record, plan.target, folder)
        check_same_libraries(stored, plan.record, folder)
        if is_revised(stored, plan.record):
            raise InputError(
                f"The hints or settings of {path} have changed. Bring it up to date with `blindtune resume`."
            )
        start = replace(taken_up(plan.record, stored, False), origin=stored.origin, settings=stored.settings)
        engine = Engine(plan.target, plan.new_sampler, start, folder.fits, InlineWorkers(plan.target.context), progress)
        record, outcome = run_interruptibly(engine.run(lambda _: None), None)
        if from_file and wanted[: len(earlier)] != earlier:
            keep_edits(folder, stored, progress.say)
        return publish_over(folder, stored, record, outcome, progress.say)


def _read_edits(path: Path) -> list[Json]:
    content = read_toml(path)
    edits = content.pop("edit", [])
    if content or not isinstance(edits, list) or not all(isinstance(edit, dict) for edit in edits):
        raise InputError(f"{path}: it must hold nothing but [[edit]] tables, such as [[edit]] and then merge = [2, 5].")
    return edits
