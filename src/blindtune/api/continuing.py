"""What a run makes of the study that its folder already holds."""

from dataclasses import replace

from blindtune.api.fingerprint import is_replayable
from blindtune.api.plan import Plan
from blindtune.config.schema import Search
from blindtune.reporting.publishing import Say
from blindtune.reporting.report import STOP_REASONS
from blindtune.store.record import Record


def without_loss(plan: Plan, stored: Record, exact_trials: bool, say: Say) -> Plan:
    """A total below the stored one can cut an unfinished study short, but never drops a trial."""
    cut_short = exact_trials and stored.status != "complete"
    if cut_short and not is_replayable(stored):  # its trials are set aside
        return plan
    if not is_replayable(stored) and stored.status == "complete" and plan.config.run.optimize.n_trials is None:
        return plan.with_limits(stored.n_trials, stored.max_runs)  # today's default space may ask for more
    reached = max((trial.trial_id + 1 for trial in stored.searched), default=0)
    if exact_trials and plan.n_trials < reached:
        say(f"--trials is the study's total, and it has {reached} already. All are kept.")
    n_trials = max(reached if cut_short else stored.n_trials, plan.n_trials)
    asked, had = plan.record.max_runs, stored.max_runs
    if asked is None or asked == had or (stored.status != "complete" and not stored.closing_runs):
        return plan.with_limits(n_trials, asked or had)
    least = (had or len(list(plan.folder.fits.folder.glob("*.npz")))) + stored.closing_runs + 1
    if asked < least:
        say(f"The study keeps its limits. More trials need a new final test, and so --max-runs {least} or more.")
        return plan.with_limits(stored.n_trials, had)
    return plan.with_limits(n_trials, asked)


def is_extended(stored: Record, new: Record) -> bool:
    return (new.n_trials, new.max_runs) != (stored.n_trials, stored.max_runs)


def taken_up(new: Record, stored: Record, retry_failed: bool) -> Record:
    """The new record with what the earlier runs found. A study that failed as a whole is always tried again."""
    retry = retry_failed or (stored.status == "complete" and failure(stored) is not None)
    kept = [trial for trial in stored.searched if trial.status != "failed"] if retry else stored.kept
    # A search that goes on will end in other closing runs.
    goes_on = new.max_runs != stored.max_runs or (is_extended(stored, new) and stored.stop_reason != "max_runs")
    return replace(
        new,
        trials=stored.searched,
        open_points=stored.open_points,
        retries=stored.retries + retry,
        kept=kept,
        spent_runs=stored.spent_runs + (stored.closing_runs if goes_on and new.max_runs else 0),
        closing_runs=0 if goes_on else stored.closing_runs,
    )


def why_no_more(record: Record) -> str:
    stalled = record.stop_reason == "no_improvement" and record.section(Search).stop_early
    remedy = " A new study with --set search.stop_early=false goes on." * stalled
    remedy += " Raise --max-runs." * (record.stop_reason == "max_runs")
    return f"No trials were added: the search stopped because {STOP_REASONS[record.stop_reason]}.{remedy}"


def failure(record: Record) -> str | None:
    """Why a study that has ended has no result."""
    failed = [trial for trial in record.trials if trial.status == "failed"]
    if record.stop_reason == "fail_fast":
        return f"Trial {failed[-1].trial_id} failed and fail_fast is set: {failed[-1].error}."
    if record.best_trial_id is not None:
        return None
    if len(failed) == len(record.trials):
        return f"No usable trial: all {len(failed)} failed, the last with: {failed[-1].error}."
    return "No usable trial: none met the constraints."
