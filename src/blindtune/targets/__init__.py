"""What can be tuned. To add a target, subclass `contracts.Target`, and name it here and in the config schema."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from blindtune.config.loader import Config
from blindtune.contracts import Target

TARGETS = {
    "cluster": "blindtune.targets.cluster.target:ClusterTarget",
    "embedding": "blindtune.targets.embedding.target:EmbeddingTarget",
    "pipeline": "blindtune.targets.pipeline.target:PipelineTarget",
    "workflow": "blindtune.targets.pipeline.target:PipelineTarget",
}
"""By name, so that a study imports only its own target's libraries."""


def new_target(config: Config, folder: Path, given: Any = None) -> Target:
    """`given` is an Arrow table that stands in for `data.path`."""
    module, name = TARGETS[config.mode].split(":")
    build: Callable[[Config, Path, Any], Target] = getattr(import_module(module), name)
    return build(config, folder, given)
