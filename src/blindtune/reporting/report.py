"""The report: the answer first, then the evidence, then the methods."""

from collections import Counter
from collections.abc import Iterator
from pkgutil import resolve_name

from blindtune.config.mode import mode_named
from blindtune.errors import counted
from blindtune.metrics.front import best_guess
from blindtune.model import Trial
from blindtune.reporting import results
from blindtune.reporting.document import Block, Bullets, Code, Grid, Heading, Lead, shown
from blindtune.reporting.methods import methods
from blindtune.reporting.search_figures import front_picture, search_pictures
from blindtune.reporting.story import Story
from blindtune.space import identity, is_number
from blindtune.store.folder import StudyFolder
from blindtune.store.record import Record

STOP_REASONS = {
    "n_trials": "it reached the number of trials asked for",
    "max_runs": "it had used its share of the runs",
    "space_exhausted": "its sampler had no new point to try",
    "no_improvement": "the best score had stopped improving",
    "max_rounds": "the walk reached its last round",
    "first_trials_failed": "the first trials all failed",
    "fail_fast": "a trial failed and fail_fast is set",
    "running": "it is still running, or was killed",
    "interrupted": "it was interrupted",
    "max_time": "its time ran out",
    "error": "of an error",
}
LISTED = 15


def _story(record: Record, folder: StudyFolder) -> Story | None:
    return resolve_name(mode_named(record.mode).story)(record, record.best, folder) if record.best else None


def answer(record: Record, folder: StudyFolder) -> list[str]:
    """The lines with which both the report and the terminal give the result."""
    story, count = _story(record, folder), record.n_searched
    if record.status == "partial":
        return [
            f"Partial result after {count} trials: the study is unfinished because {STOP_REASONS[record.stop_reason]}.",
            *([story.winner_line(), story.gain_line()] if story else []),
            "Next: finish it with blindtune resume.",
        ]
    if story is None:
        return [
            f"No usable trial among {count}: each failed or broke a constraint.",
            "Next: read trials.csv.",
        ]
    lead, *rest = story.answer()
    failed = [trial for trial in record.trials if trial.status == "failed"]
    if not failed:
        return [lead, *rest]
    reason = f"the first with: {failed[0].error}."
    if len(failed) == count - 1 and story.best.trial_id == 0:
        return [
            f"Nothing was tuned: every trial but {story.baseline_name} failed, {reason}",
            story.winner_line(),
            "Next: mend the cause, which is often a name in the search space, and run again with --fresh.",
        ]
    return [lead, f"{len(failed)} of {count} trials failed, {reason}", *rest]


def blocks(record: Record, folder: StudyFolder) -> list[Block]:
    story = _story(record, folder)
    lead, *rest = answer(record, folder)
    parts: list[Block] = [Heading(record.study_name, 1), Lead(lead), Bullets(rest)]
    if story and story.complete:
        parts += story.evidence()
    if story:
        parts += [Heading("Best settings"), Code("toml", results.overrides(story.best) or "# none changed")]
    if record.notes:
        parts += [Heading("Data"), Bullets(record.notes)]
    parts += [*(methods(record, story) if story else []), *_search(record)]
    return parts + list(_front(record) if story and len(record.front_metrics) > 1 else ())


def _search(record: Record) -> Iterator[Block]:
    searched = [trial for trial in record.trials if trial.stage == "search"]
    counts = Counter(t.status if t.status != "ok" or t.feasible else "broke a constraint" for t in searched)
    swept = len(record.trials) - len(searched)
    ended = ", ".join(f"{count} {kind}" for kind, count in counts.items()) or "none"
    yield Heading("The search")
    yield (
        f"{counted(len(searched), 'trial')} ({ended})"
        + f", and a sweep of {swept} quick ones that mostly varied the clusterer and its settings" * (swept > 0)
        + f". The search {'stopped' if record.status == 'complete' else 'is unfinished'} "
        f"because {STOP_REASONS[record.stop_reason]}."
    )
    yield Grid(
        ["setting", "range", "values tried"],
        [[name, own.summary(), _tried(record, name)] for name, own in record.space.items()],
    )
    yield from search_pictures(record)
    if failed := [[trial.trial_id, trial.error] for trial in searched if trial.status == "failed"]:
        yield Grid(["failed trial", "reason"], failed[:LISTED])


def _tried(record: Record, name: str) -> str:
    values = list({identity(t.params[name]): t.params[name] for t in record.trials if name in t.params}.values())
    if len(values) > 1 and all(map(is_number, values)):
        return f"{len(values)}, from {shown(min(values))} to {shown(max(values))}"
    return str(len(values))


def _front(record: Record) -> Iterator[Block]:
    sign = record.objective.sign
    members = sorted(
        results.front(record), key=lambda own: (-sign * (own.score or 0), own.trial_id != record.best_trial_id)
    )
    different: dict[tuple[float, ...], Trial] = {}
    for trial in members:
        different.setdefault(tuple(trial.metrics[name] for name in record.front_metrics), trial)
    listed = list(different.values())[:LISTED]
    yield Heading("The Pareto front")
    yield (
        f"{len(members)} trial{' is' if len(members) == 1 else 's are'} on the front: "
        "no other matches one on every objective and beats it on one."
        + " The table has the best, and leaves out ties." * (len(members) > len(listed))
        + " blindtune pareto lists their settings."
    )
    rows = [[t.trial_id, t.score, *(best_guess(t, name) for name in record.front_metrics)] for t in listed]
    yield Grid(["trial", "score", *record.front_metrics], rows)
    yield front_picture(record)
