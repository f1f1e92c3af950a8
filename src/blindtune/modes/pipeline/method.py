"""A pipeline study's part of the methods paragraph."""

from collections.abc import Iterator

from blindtune.config.schema import Folds, Optimize
from blindtune.metrics.front import ERROR
from blindtune.model import Trial
from blindtune.modes.pipeline.findings import Lead, Rescore
from blindtune.modes.pipeline.folds import FRESH_MODES, PLAYOFF
from blindtune.modes.pipeline.scoring import outputs
from blindtune.modes.pipeline.spec import Pipeline
from blindtune.reporting.document import settings_text
from blindtune.store.record import Record

FOLDS = {
    "time_blocks": "{n} folds, each of which left out one of {n} consecutive blocks of time with equally many rows",
    "backend_holdout": "{n} folds, each of which left out one value of {backend}",
    "subsets": "{n} random subsets of {fraction:.0%} of the rows",
    "repeats": "{n} random seeds",
}
BLOCKS = {"time_blocks": "disjoint blocks of time", "backend_holdout": "disjoint groups of backends"}


def method(record: Record, best: Trial, test: Rescore | None) -> str:
    ranges = "; ".join(f"{name} ({parameter.summary()})" for name, parameter in record.space.items())
    start = settings_text(record.trials[0].params) if record.trials[0].params else "the program's own defaults"
    sentences = [
        f"The search covered {ranges}, and started from {start}.",
        *_scoring(record, best),
        *(_choice(record, best, test) if test else ()),
    ]
    return " ".join(sentences)


def _scoring(record: Record, best: Trial) -> Iterator[str]:
    folds, done = record.section(Folds), [trial for trial in record.trials if trial.status == "ok"]
    if folds.mode == "none":
        yield "Each trial was one run of the program."
        return
    count = (
        max(len(outputs(trial)) for trial in done) - 1
        if record.section(Optimize).models_noise
        else len(best.fold_summaries)
    )
    reruns = FOLDS[folds.mode].format(n=count, fraction=folds.fraction, backend=folds.backend_col)
    if any(len(trial.fold_summaries) == 1 for trial in done):
        yield f"Each trial was run once, on one of {reruns}."
        yield "The starting settings and the leading trials were run on all of them."
    else:
        yield f"Each trial was run on {reruns}, and its metrics were averaged over these runs."


def _choice(record: Record, best: Trial, test: Rescore) -> Iterator[str]:
    if best.extra.get(ERROR.format("score")):
        yield "Trials were ranked by the posterior mean of the Gaussian process, which allows for noise."
    elif record.section(Optimize).models_noise:
        yield "Trials were ranked by their scores."
    elif record.section(Pipeline).rescore and record.section(Folds).mode in FRESH_MODES:
        yield f"Where several trials beat the starting settings, the best were compared on {len(PLAYOFF)} more folds."
    if test.lead:
        yield from _final_test(record, test.lead)
    elif test.doubt:
        yield f"No confidence interval was computed for the gain, because {test.doubt}."


def _final_test(record: Record, lead: Lead) -> Iterator[str]:
    rivals = sum(trial.status != "failed" for trial in record.trials[1:])
    blocks = BLOCKS.get(record.section(Folds).mode, "disjoint random blocks of rows")
    where = {"blocks": f"{blocks}, each with a new seed", "seeds": "new random seeds", None: "folds"}[lead.design]
    correction = f", with a Bonferroni correction for the {rivals} trials" * (lead.design == "blocks")
    yield (
        f"The chosen and the starting settings were then both run on {lead.n_folds} {where}. "
        "The gain is the mean of the paired differences in score, and its 95% confidence interval is from "
        f"Student's t distribution{correction}."
    )
