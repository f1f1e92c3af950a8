"""Carrying out a plan: take the folder, run the engine, and leave results however it ends."""

import errno
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace

from blindtune.api.fingerprint import check_same_study, is_replayable, is_revised
from blindtune.api.plan import HeadStart, Plan
from blindtune.api.study import Study
from blindtune.config.mode import mode_named
from blindtune.config.schema import Search
from blindtune.contracts import Progress, Workers
from blindtune.engine.study import Engine
from blindtune.engine.thread import run_interruptibly
from blindtune.errors import InputError, StudyFailed, TryAgain
from blindtune.reporting.publishing import publish_final, publish_partial, withdraw
from blindtune.reporting.report import STOP_REASONS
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
        return _execute(planning(None if controls.scheduler else template.start), controls, template)


def _execute(plan: Plan, controls: Controls, template: Template) -> Study:
    folder = plan.folder
    try:
        with folder.locked():
            if controls.fresh and (aside := folder.move_aside()):
                controls.progress.say(f"Moved the earlier study to {aside}.")
            stored = folder.load()
            if stored:
                check_same_study(stored, plan.record, plan.target, folder)
                total = stored.n_trials
                plan = _without_loss(plan, stored, controls)
                same = plan.n_trials == total and not is_revised(stored, plan.record)
                same = same and not (controls.retry_failed and any(t.status == "failed" for t in stored.trials))
                if same and folder.is_whole(stored) and not _failure(stored):
                    controls.progress.say("This study is already finished.")
                    return Study(folder.path, stored)
                if not is_replayable(stored):
                    controls.progress.say(
                        f"blindtune {stored.versions['blindtune']} began this study, by a method that has since been "
                        f"replaced. It runs anew by today's method; the earlier results are in {folder.move_aside()}."
                    )
                    stored = None
            record = _run(plan, controls, stored, template)
            if (
                stored
                and stored.status == "complete"
                and plan.n_trials > total
                and record.n_searched == stored.n_searched
            ):
                controls.progress.say(_why_no_more(record))
    except OSError as error:
        if error.errno in NO_ROOM:
            raise TryAgain(f"{folder.path}: {error.strerror}. Free some disk space, then resume.") from None
        raise InputError(f"{error.filename or folder.path}: {error.strerror or error}.") from None
    if problem := _failure(record):
        raise StudyFailed(f"{problem} See {folder.path / 'trials.csv'}.")
    return Study(folder.path, record)


def _without_loss(plan: Plan, stored: Record, controls: Controls) -> Plan:
    """A total below the stored one can cut an unfinished study short, but never drops a trial."""
    cut_short = controls.exact_trials and stored.status != "complete"
    if cut_short and not is_replayable(stored):  # its trials are set aside
        return plan
    least = stored.n_searched if cut_short else stored.n_trials
    if controls.exact_trials and plan.n_trials < stored.n_searched:
        controls.progress.say(f"--trials is the study's total, and it has {stored.n_searched} already. All are kept.")
    return plan.with_trials(max(least, plan.n_trials))


def _why_no_more(record: Record) -> str:
    stalled = record.stop_reason == "no_improvement" and record.section(Search).stop_early
    remedy = " A new study with --set search.stop_early=false goes on." * stalled
    return f"No trials were added: the search stopped because {STOP_REASONS[record.stop_reason]}.{remedy}"


def _run(plan: Plan, controls: Controls, stored: Record | None, template: Template) -> Record:
    folder = plan.folder
    for note in plan.record.notes:
        controls.progress.say(note)
    with closing(_workers(plan, controls.scheduler, template)) as workers:
        start = _taken_up(plan, stored, controls.retry_failed) if stored else plan.record
        engine = Engine(plan.target, plan.new_sampler, start, folder.fits, workers, controls.progress)
        _begin(plan, stored, engine.snapshot("running"))

        def leave_partial(reason: str) -> None:
            workers.close()
            with suppress(OSError):
                publish_partial(folder, engine.snapshot(reason), wait=True)

        seconds = None if controls.deadline is None else controls.deadline - time.monotonic()
        try:
            with _logging_to(folder):
                log.info("Running %s with %d workers", plan.record.study_name, workers.capacity)
                work = engine.run(lambda record: publish_partial(folder, record, wait=False))
                record, outcome = run_interruptibly(work, seconds)
                workers.close()
                engine.begin("writing results")
                return publish_final(folder, record, outcome)
        except TimeoutError:
            leave_partial("max_time")
            raise TryAgain(f"The time ran out. Continue with: blindtune resume {folder.path}") from None
        except BaseException as error:
            leave_partial("error" if isinstance(error, Exception) else "interrupted")
            if isinstance(error, InputError) and not stored and not any(t.usable for t in engine.snapshot("").trials):
                folder.discard()  # or it would stand in the way of the mended config
            raise


def _taken_up(plan: Plan, stored: Record, retry_failed: bool) -> Record:
    """The plan's record with what the earlier runs found. A study that failed as a whole is always tried again."""
    retry = retry_failed or (stored.status == "complete" and _failure(stored) is not None)
    return replace(
        plan.record,
        trials=[trial for trial in stored.searched if trial.trial_id < plan.n_trials],
        open_points=stored.points,
        retries=stored.retries + retry,
        kept=[trial for trial in stored.searched if trial.status != "failed"] if retry else stored.kept,
    )


def _begin(plan: Plan, stored: Record | None, start: Record) -> None:
    folder = plan.folder
    folder.claim_fits(start.fingerprint)
    plan.target.keep_inputs(folder)
    if stored:
        withdraw(folder, stored)
    publish_partial(folder, start, wait=True)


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


def _failure(record: Record) -> str | None:
    failed = [trial for trial in record.trials if trial.status == "failed"]
    if record.stop_reason == "fail_fast":
        return f"Trial {failed[-1].trial_id} failed and fail_fast is set: {failed[-1].error}."
    if record.best_trial_id is not None:
        return None
    if len(failed) == len(record.trials):
        return f"No usable trial: all {len(failed)} failed, the last with: {failed[-1].error}."
    return "No usable trial: none met the constraints."
