"""The Pareto front as a table for people, and as JSON for scripts."""

from blindtune.api.study import Study
from blindtune.cli.terminal import say, show_table
from blindtune.errors import InputError, counted, suggest
from blindtune.metrics.front import ERROR, best_guess, uncertainty
from blindtune.model import Json, Trial
from blindtune.reporting.document import settings_text, shown


def show_front(study: Study, metrics: list[str] | None, sort: str | None) -> None:
    names = list(study.directions(metrics))
    members = _sorted(study, metrics, sort or names[0])
    rows = [
        [
            str(trial.trial_id) + "*" * (trial.trial_id == study.record.best_trial_id),
            shown(trial.score),
            *(_cell(trial, name) for name in names),
            settings_text(trial.params),
        ]
        for trial in members
    ]
    show_table([["trial", "score", *names, "settings"], *rows])
    if any(row[0].endswith("*") for row in rows):
        say("* is the winner.")
    if any(_is_estimated(trial, name) for trial in members for name in names):
        say("A value with ± is the model's estimate, which draws on similar trials, and its standard error.")
    elif any(uncertainty(trial, name) for trial in members for name in names):
        say("± is the standard deviation over a trial's folds.")
    if pruned := sum(trial.status == "pruned" for trial in study.trials):
        say(f"Not shown: {counted(pruned, 'trial')} stopped early. Sampler gp_pareto searches for the whole front.")


def as_json(study: Study, metrics: list[str] | None, sort: str | None) -> list[Json]:
    """In the order of the trials, unless `sort` names a metric."""
    names, found = study.directions(metrics), []
    for trial in _sorted(study, metrics, sort) if sort else study.front(metrics):
        estimates = {
            name: {"value": best_guess(trial, name), "standard_error": uncertainty(trial, name)}
            for name in names
            if _is_estimated(trial, name)
        }
        facts = {key: getattr(trial, key) for key in ("trial_id", "score", "params", "metrics")}
        found.append(facts | ({"estimates": estimates} if estimates else {}))
    return found


def _sorted(study: Study, metrics: list[str] | None, by: str) -> list[Trial]:
    directions = study.directions(metrics)
    if by not in directions:
        raise InputError(f"--sort: {by} is not one of the front's metrics. {suggest(by, directions)}")
    return sorted(study.front(metrics), key=lambda trial: -directions[by] * best_guess(trial, by))


def _is_estimated(trial: Trial, metric: str) -> bool:
    return ERROR.format(metric) in trial.extra


def _cell(trial: Trial, metric: str) -> str:
    error = uncertainty(trial, metric)
    return shown(best_guess(trial, metric)) + (f" ± {error:.2g}" if error else "")
