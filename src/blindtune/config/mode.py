"""What a mode tells the rest of the program about itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name

from blindtune.errors import InputError, suggest
from blindtune.model import Json, Section
from blindtune.registry import MODES


@dataclass(frozen=True)
class Mode:
    """Classes are named as `module:Name`, so that a study imports only the libraries of its own mode."""

    target: str
    """A `contracts.Target`, built from the config, the study folder and the table, if one was handed over."""
    story: str
    """A `reporting.story.Story`."""
    sections: tuple[type[Section], ...]
    """Its own tables of the run file."""
    n_trials: int
    fold_modes: tuple[str, ...] = ("none",)
    """The first is the default."""
    defaults: Callable[[Json], Json] = lambda stated: {}
    """From the dotted keys that the user has stated, the defaults that differ from the schema's."""
    implied_by: tuple[str, ...] = ()
    """Keys or tables that choose this mode where none is named."""
    paths: tuple[str, ...] = ()
    """Its keys that name an input file."""
    revisable: tuple[str, ...] = ()
    """Keys that shape only the conclusion. When one changes, a study keeps its search and concludes again."""
    has_default_objective: bool = False
    """Whether an objective may go without weights, and hold only constraints."""
    prunes: bool = False
    preview_column: str = "first_pair_score"
    """What trials.csv calls the rough score on which a trial may be pruned."""
    columns: tuple[str, ...] = ()
    """Keys of `Trial.extra` that are columns of trials.csv and keys of best_trial.json under their own names."""
    predictor: str | None = None
    """A `contracts.Predictor`, if a finished study can place new rows."""
    reader: str | None = None
    """Gives the ids of a table's rows, and the matrix that a finished study's model makes of them."""
    pipeline: str | None = None
    """A `contracts.PipelineMaker`, if the winner can be handed over as public libraries' objects."""
    starter: tuple[str, ...] = ()
    """The folders of `configs` that `init` copies, a later one over an earlier."""
    method: int = 1
    """Raise it when a released study could no longer be replayed. A finished one then stays, and another restarts."""
    migrations: Mapping[int, Callable[[Json], None]] = field(default_factory=dict)
    """For each format, the step that takes this mode's settings and findings to the next."""


def mode_named(name: str, key: str = "optimize.execution_mode") -> Mode:
    if name not in MODES:
        raise InputError(f"{key}: there is no mode {name!r}. {suggest(name, MODES)}")
    return resolve_name(MODES[name])


def all_modes() -> dict[str, Mode]:
    return {name: mode_named(name) for name in MODES}
