"""The keys of `[pipeline]`, and the entries of the pipeline and workflow modes."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from blindtune.config.mode import Mode
from blindtune.model import Section
from blindtune.tables.spec import Reading


class Columns(Section):
    """What a QC table calls its columns. The defaults are PQC's."""

    time: str | None = None
    backend: str | None = None
    id: str | None = None
    residual: str | None = None
    sigma: str | None = None
    scale: float = Field(1.0, gt=0)
    bad: list[str] = []
    event_ids: list[str] = []
    event_flags: list[str] = []


class Pipeline(Reading):
    command: list[str] | None = Field(None, min_length=1)
    data: str | None = None
    timeout_s: float | None = Field(None, gt=0, le=1e7)
    probe: bool = True
    flags: dict[str, str | dict[Literal["true", "false"], str]] = {}
    columns: Columns = Columns()


PIPELINE = Mode(
    target="blindtune.modes.pipeline.target:PipelineTarget",
    story="blindtune.modes.pipeline.report:PipelineStory",
    sections=(Pipeline,),
    n_trials=20,
    fold_modes=("none", "time_blocks", "backend_holdout", "subsets", "repeats"),
    defaults=lambda stated: {"optimize.sampler": "random", "optimize.seed": 12345, "optimize.jobs": 1},
    implied_by=("optimize.base_config_path", "pipeline"),
    paths=("pipeline.data",),
    columns=("run_dir",),
    starter=("pipeline",),
)
WORKFLOW = replace(PIPELINE, implied_by=(), starter=("pipeline", "workflow"))
