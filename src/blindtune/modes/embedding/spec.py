"""The keys of `[embedding]`, and the mode's entry."""

from typing import Literal

from pydantic import Field

from blindtune.config.mode import Mode
from blindtune.features.spec import Data
from blindtune.limits import MAX_ROWS
from blindtune.model import Section


class Embedding(Section):
    criterion: Literal[
        "multi_objective", "neighborhood_preservation", "stability", "cluster_structure", "trustworthiness",
        "continuity",
    ] = "multi_objective"  # fmt: skip
    neighborhood_size: int = Field(15, ge=1, le=1000)
    use_labels: bool = False
    cluster_during_search: bool = False
    min_cluster_size: int = Field(15, ge=2)
    epochs: int = Field(200, ge=11)
    sample_rows: int = Field(10_000, ge=200, le=MAX_ROWS)
    metric_rows: int = Field(3_000, ge=100)


EMBEDDING = Mode(
    target="blindtune.modes.embedding.target:EmbeddingTarget",
    story="blindtune.modes.embedding.report:EmbeddingStory",
    sections=(Data, Embedding),
    n_trials=48,
    fold_modes=("repeats", "none"),
    defaults=lambda stated: {"optimize.sampler": "grid"},
    paths=("data.path",),
    has_default_objective=True,
    starter=("embedding",),
    method=3,
)
