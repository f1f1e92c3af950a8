"""The methods paragraph, and what to cite."""

from collections.abc import Iterator

from blindtune.config.schema import Optimize, Search
from blindtune.errors import counted
from blindtune.reporting.document import Block, Bullets, Heading
from blindtune.reporting.story import Story
from blindtune.store.record import Record

UMAP = (
    "McInnes, Healy and Melville (2018). "
    "UMAP: Uniform Manifold Approximation and Projection for Dimension Reduction. arXiv:1802.03426."
)
OPTUNA = (
    "Akiba, Sano, Yanase, Ohta and Koyama (2019). Optuna: A Next-generation Hyperparameter Optimization Framework. KDD."
)
TPE = "Bergstra, Bardenet, Bengio and Kégl (2011). Algorithms for Hyper-Parameter Optimization. NeurIPS 24."
GAUSSIAN_PROCESS = "Rasmussen and Williams (2006). Gaussian Processes for Machine Learning. MIT Press."
SCIKIT_LEARN = "Pedregosa and others (2011). Scikit-learn: Machine Learning in Python. JMLR 12."
LEARNERS = {
    "gp": ("Bayesian optimisation with a Gaussian process", [GAUSSIAN_PROCESS, SCIKIT_LEARN]),
    "gp_pareto": ("multi-objective Bayesian optimisation with Gaussian processes", [GAUSSIAN_PROCESS, SCIKIT_LEARN]),
    "optuna_tpe": ("Optuna's multivariate tree-structured Parzen estimator", [OPTUNA, TPE]),
    "optuna_pareto": ("Optuna's multi-objective tree-structured Parzen estimator", [OPTUNA, TPE]),
}
BLIND = {"random": "random search", "grid": "a grid search", "walk": "a local search"}


def methods(record: Record, story: Story) -> list[Block]:
    """One paragraph of whole sentences, to be pasted into a paper."""
    sampler, sources = _sampler(record)
    libraries = [f"{name} {number}" for name, number in record.versions.items() if name != "blindtune"]
    release, seed = record.versions["blindtune"], record.section(Optimize).seed
    sentences = [
        f"Settings were chosen with blindtune {release} (random seed {seed}).",
        _search(record, story, sampler),
        *_losses(record, story),
        _objective(record),
        story.method(),
        *([f"The computation used {_in_words(libraries)}."] if libraries else []),
    ]
    citations = list(dict.fromkeys([*story.citations, *story.further_citations(), *sources]))
    cited: list[Block] = ["To cite:", Bullets(citations)] if citations else []
    return [Heading("Methods"), " ".join(sentences), *cited]


def _sampler(record: Record) -> tuple[str, list[str]]:
    optimize = record.section(Optimize)
    has_learnt = optimize.models_noise or record.n_searched > record.section(Search).sobol_trials + 1
    if optimize.sampler in LEARNERS and has_learnt:
        name, sources = LEARNERS[optimize.sampler]
        return f"a Sobol sequence and then {name}", sources
    return BLIND.get(optimize.sampler, "a Sobol sequence"), []


def _search(record: Record, story: Story, sampler: str) -> str:
    proposed, swept = record.n_searched - 1, len(record.trials) - record.n_searched
    kinds = [story.baseline_name]
    kinds += [f"{proposed:,} proposed by {sampler}"] * (proposed > 0)
    kinds += [f"{swept:,} that varied the settings of the best fits"] * (swept > 0)
    return f"It evaluated {counted(len(record.trials), 'combination')} of settings (trials): {_in_words(kinds)}."


def _objective(record: Record) -> str:
    objective = record.objective
    weights = {name: weight for name, weight in objective.weights.items() if weight}
    terms = _in_words([f"{name} (weight {weight:g})" for name, weight in weights.items()])
    combined = f"the weighted {'sum' if objective.combine == 'sum' else 'geometric mean'} of {terms}"
    known = {name for trial in record.trials for name in trial.metrics}
    bounds = [f"{name} {'≤' if side > 0 else '≥'} {bound:g}" for name, side, bound in objective.bounds(known)]
    return (
        f"The score to be {'maximised' if objective.maximize else 'minimised'} was "
        + (next(iter(weights)) if list(weights.values()) == [1] else combined)
        + f", plus {objective.score_offset:g}" * bool(objective.score_offset)
        + (f", subject to {_in_words(bounds)}." if bounds else ".")
    )


def _losses(record: Record, story: Story) -> Iterator[str]:
    for status, fate in (("pruned", f"stopped {story.pruning}"), ("failed", "left out after failing")):
        if count := sum(trial.status == status for trial in record.trials):
            yield f"Of these, {count} {'was' if count == 1 else 'were'} {fate}."


def _in_words(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
