"""The methods paragraph, and what to cite."""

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


def methods(record: Record, story: Story) -> list[Block]:
    optimize, count = record.section(Optimize), record.n_searched
    sampler, uses_tpe = _sampler(record, count)
    versions = ", ".join(f"{name} {number}" for name, number in record.versions.items())
    swept = len(record.trials) - count
    stages = story.baseline_name + f", then {sampler}" * (count > 1) + f", then a sweep of {swept} more" * (swept > 0)
    paragraph = (
        f"Settings were chosen with blindtune from {counted(len(record.trials), 'trial')} (seed {optimize.seed}): "
        f"{stages}. {story.method()} {_objective(record)} {_pruning(record, story)}Software: {versions}."
    )
    citations = [*story.citations, *([OPTUNA, TPE] if uses_tpe else [])]
    cited: list[Block] = ["To cite:", Bullets(citations)] if citations else []
    return [Heading("Methods"), paragraph, *cited]


def _sampler(record: Record, count: int) -> tuple[str, bool]:
    name, opening = record.section(Optimize).sampler, record.section(Search).sobol_trials
    if name.startswith("optuna") and count > opening + 1:
        kind = "multi-objective" if name == "optuna_pareto" else "multivariate"
        return f"{opening} Sobol points and Optuna's {kind} TPE sampler", True
    plain = {"random": "random points", "grid": "a grid", "walk": "a local walk"}
    return plain.get(name, "Sobol points"), False


def _objective(record: Record) -> str:
    objective = record.objective
    terms = ", ".join(f"{name} ({weight:g})" for name, weight in objective.weights.items() if weight)
    combined = "weighted sum" if objective.combine == "sum" else "weighted geometric mean"
    bounds = ", ".join(f"{key} = {bound:g}" for key, bound in objective.constraints.items())
    return (
        f"The score, which was {'maximised' if objective.maximize else 'minimised'}, is the {combined} of {terms}"
        + f", plus {objective.score_offset:g}" * bool(objective.score_offset)
        + f", subject to {bounds}" * bool(bounds)
        + "."
    )


def _pruning(record: Record, story: Story) -> str:
    pruned = sum(trial.status == "pruned" for trial in record.trials)
    return f"{pruned} trials were stopped {story.pruning}. " if pruned else ""
