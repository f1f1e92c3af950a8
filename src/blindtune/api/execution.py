"""Carrying out a plan: take the folder, run the engine, and leave results however it ends."""

import errno
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass

from blindtune.api.continuing import failure, is_extended, taken_up, why_no_more, without_loss
from blindtune.api.fingerprint import check_same_libraries, check_same_study, is_replayable, is_revised
from blindtune.api.mending import mend
from blindtune.api.plan import HeadStart, Plan
from blindtune.api.study import Study
from blindtune.config.mode import mode_named
from blindtune.contracts import Progress, Workers
from blindtune.engine.study import Engine
from blindtune.engine.thread import run_interruptibly
from blindtune.errors import InputError, StudyFailed, TryAgain
from blindtune.reporting.painting import alone, helped_by
from blindtune.reporting.publishing import (
    SLOW_IMPORTS,
    keep_edits,
    publish_final,
    publish_partial,
    publish_start,
)
from blindtune.store.folder import StudyFolder
from blindtune.store.record import Record
from blindtune.workers.local import LocalWorkers
from blindtune.workers.template import Supplies, Template

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
log = logging.getLogger("blindtune")


@dataclass(frozen=True)
class Controls:
    """How a run goes; none of it changes a result."""

    progress: Progress
    deadline: float | None
    scheduler: str | None
    fresh: bool
    exact_trials: bool
    """Whether the number of trials was asked for outright, and so may be below the stored one."""
    retry_failed: bool = False


def execute(planning: Callable[[HeadStart | None], Plan], controls: Controls) -> Study:
    with closing(Template()) as template:
        plan = planning(None if controls.scheduler else template.start)
        folder = plan.folder
        with _explaining(folder), folder.locked():
            if controls.fresh and (aside := folder.move_aside()):
                controls.progress.say(f"Moved the earlier study to {aside}.")
            stored = folder.load()
            record = _continue(plan, controls, stored, template) if stored else _run(plan, controls, None, template)
    if problem := failure(record):
        raise StudyFailed(f"{problem} See {folder.path / 'trials.csv'}.")
    return Study(folder.path, record)


@contextmanager
def _explaining(folder: StudyFolder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM:
            raise TryAgain(f"{folder.path}: {error.strerror}. Free some disk space, then resume.") from None
        raise InputError(f"{error.filename or folder.path}: {error.strerror or error}.") from None


def _continue(plan: Plan, controls: Controls, stored: Record, template: Template) -> Record:
    folder, say, finished = plan.folder, controls.progress.say, stored.status == "complete"
    check_same_study(stored, plan.record, plan.target, folder)
    plan = without_loss(plan, stored, controls.exact_trials, say)
    if finished and not _has_more_to_do(plan, controls, stored):
        stored = mend(folder, stored, say)
        if not folder.flawed(stored):
            say("This study is already finished.")
            return stored
    check_same_libraries(stored, plan.record, folder)
    if not is_replayable(stored):
        say(
            f"blindtune {stored.versions['blindtune']} began this study, by a method that has since been "
            f"replaced. It runs anew by today's method; the earlier results are in {folder.move_aside()}."
        )
        return _run(plan, controls, None, template)
    record = _run(plan, controls, stored, template)
    if finished and plan.n_trials > stored.n_trials and record.n_searched == stored.n_searched:
        say(why_no_more(record))
    return record


def _has_more_to_do(plan: Plan, controls: Controls, stored: Record) -> bool:
    if controls.retry_failed and not is_replayable(stored):
        raise InputError(
            f"--retry-failed: blindtune {stored.versions['blindtune']} finished this study, by a method that has "
            "since been replaced. Start anew with `blindtune run --fresh`."
        )
    changed = is_extended(stored, plan.record) or is_revised(stored, plan.record)
    return changed or controls.retry_failed or failure(stored) is not None


def _run(plan: Plan, controls: Controls, stored: Record | None, template: Template) -> Record:
    folder = plan.folder
    for note in plan.record.notes:
        controls.progress.say(note)
    with closing(_workers(plan, controls.scheduler, template)) as workers:
        start = taken_up(plan.record, stored, controls.retry_failed) if stored else plan.record
        engine = Engine(plan.target, plan.new_sampler, start, folder.fits, workers, controls.progress)
        _furnish(plan)
        publish_start(folder, engine.snapshot("running"), stored, controls.progress.say)

        def leave_partial(reason: str) -> None:
            workers.close()
            with suppress(OSError, TryAgain):
                publish_partial(folder, engine.snapshot(reason), wait=True)

        seconds = None if controls.deadline is None else controls.deadline - time.monotonic()
        try:
            with _logging_to(folder):
                log.info("Running %s with %d workers", plan.record.study_name, workers.capacity)
                work = engine.run(lambda record: publish_partial(folder, record, wait=False), SLOW_IMPORTS)
                record, outcome = run_interruptibly(work, seconds)
                engine.begin("writing results")
                if start.revisions.edits and outcome and not outcome.revisions.edits:
                    keep_edits(folder, start, controls.progress.say)
                # Another machine may have other fonts.
                can_draw = workers.capacity > 1 and not controls.scheduler
                with helped_by(workers) if can_draw else nullcontext(alone) as painter:
                    return publish_final(folder, record, outcome, painter)
        except TimeoutError:
            leave_partial("max_time")
            raise TryAgain(f"The time ran out. Continue with: blindtune resume {folder.path}") from None
        except BaseException as error:
            leave_partial("error" if isinstance(error, Exception) else "interrupted")
            if isinstance(error, InputError) and not stored and not any(t.usable for t in engine.snapshot("").trials):
                folder.discard()  # or it would stand in the way of the mended config
            raise


def _furnish(plan: Plan) -> None:
    folder = plan.folder
    folder.claim_fits(plan.record.fingerprint)
    plan.target.keep_inputs(folder)


def _workers(plan: Plan, scheduler: str | None, template: Template) -> Workers:
    supplies = Supplies(plan.target.context, plan.target.environment)
    if not scheduler:
        return LocalWorkers(template, supplies, plan.jobs, plan.folder.log)
    try:
        from blindtune.workers.dask import DaskWorkers
    except ImportError:
        raise InputError("--scheduler needs the extra: pip install '.[dask]'") from None
    return DaskWorkers(scheduler, mode_named(plan.record.mode).target, supplies, plan.record.versions)


@contextmanager
def _logging_to(folder: StudyFolder) -> Iterator[None]:
    handler = logging.FileHandler(folder.log, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(name)s: %(message)s"))
    log.setLevel(logging.INFO)
    logging.getLogger().addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
        with suppress(OSError):
            handler.close()
