"""Choose settings where there are no labels to tune against. docs/api.md describes what is exported here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from blindtune.api.comparing import compare
    from blindtune.api.running import resume, run
    from blindtune.api.study import Study, open_study
    from blindtune.api.tuning import tune
    from blindtune.contracts import Progress
    from blindtune.errors import BlindtuneError
    from blindtune.estimator import ClusterSearch
    from blindtune.model import Trial
    from blindtune.modes.cluster.external import score_labels
    from blindtune.modes.embedding.external import embedding_stability, score_embeddings

__all__ = [
    "BlindtuneError",
    "ClusterSearch",
    "Progress",
    "Study",
    "Trial",
    "compare",
    "embedding_stability",
    "open_study",
    "resume",
    "run",
    "score_embeddings",
    "score_labels",
    "tune",
]
_HOMES = (
    "errors",
    "model",
    "contracts",
    "api.study",
    "api.comparing",
    "api.running",
    "api.tuning",
    "estimator",
    "modes.embedding.external",
    "modes.cluster.external",
)


def __getattr__(name: str) -> Any:
    """Import on first use, so that `blindtune --help` loads no numeric library."""
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"{__name__}.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
