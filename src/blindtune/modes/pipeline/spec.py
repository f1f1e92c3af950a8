"""The keys of `[pipeline]`, and the entries of the pipeline and workflow modes."""

from dataclasses import replace
from typing import Literal

from pydantic import Field, JsonValue

from blindtune.config.mode import Mode
from blindtune.model import Json, Section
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
    function: str | None = None
    data: str | None = None
    defaults: dict[str, JsonValue] = {}
    inputs: list[str] = []
    timeout_s: float | None = Field(None, gt=0, le=1e7)
    probe: bool = True
    rescore: bool = True
    test_on: Literal["blocks", "seeds"] = "blocks"
    flags: dict[str, str | dict[Literal["true", "false"], str]] = {}
    columns: Columns = Columns()


def _defaults(stated: Json) -> Json:
    mode, n_splits = stated.get("folds.mode", "none"), stated.get("folds.n_splits", 3)
    enough_folds = mode == "backend_holdout" or (mode != "none" and n_splits not in (1, 2))
    # These want every score: to fill a table, to find a front, or to climb from a start that is not the best.
    thorough = stated.get("optimize.sampler") in ("grid", "optuna_pareto", "gp_pareto") or any(
        "walk.start." in key for key in stated
    )
    is_pleb = not stated.keys() & {"pipeline.command", "pipeline.function"}
    as_pleb = {"optimize.seed": 12345, "optimize.jobs": 1, "search.prune_from": 1}
    return as_pleb | {
        "optimize.sampler": "random" if is_pleb else "gp",
        "search.prune": enough_folds and not thorough and not is_pleb,
    }


PIPELINE = Mode(
    target="blindtune.modes.pipeline.target:PipelineTarget",
    story="blindtune.modes.pipeline.report:PipelineStory",
    sections=(Pipeline,),
    n_trials=20,
    fold_modes=("none", "time_blocks", "backend_holdout", "subsets", "repeats"),
    defaults=_defaults,
    implied_by=("optimize.base_config_path", "pipeline"),
    paths=("pipeline.data",),
    revisable=("pipeline.test_on",),
    prunes=True,
    preview_column="expected_score",
    columns=("run_dir",),
    starter=("pipeline",),
)
WORKFLOW = replace(PIPELINE, implied_by=(), starter=("pipeline", "workflow"))
