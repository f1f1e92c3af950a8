"""The settings of UMAP and HDBSCAN that can be searched, and a space checked against them."""

from dataclasses import dataclass
from typing import Any, get_args

from blindtune.errors import InputError, suggest
from blindtune.features.batches import METHODS
from blindtune.features.spec import Metric
from blindtune.maps.preparations import PREPARATIONS
from blindtune.model import Params
from blindtune.space import LARGEST_BOUND, Parameter, Space, identity


@dataclass(frozen=True)
class Setting:
    default: Any
    valid: Parameter


def number(default: float, low: float, high: float = LARGEST_BOUND) -> Setting:
    return Setting(default, Parameter(type="int" if isinstance(default, int) else "float", low=low, high=high))


def choice(*choices: Any) -> Setting:
    return Setting(choices[0], Parameter(type="categorical", choices=list(choices)))


UMAP_SETTINGS = {
    "n_neighbors": number(15, 2),
    "min_dist": number(0.1, 0),
    "n_components": number(2, 1, 100),
    "spread": number(1.0, 0.001),
    "metric": choice(*get_args(Metric)),
    "init": choice("auto", "recursive", "spectral", "tswspectral", "pca", "random"),
    "n_epochs": number(200, 11, 100_000),
    "learning_rate": number(1.0, 0),
    "set_op_mix_ratio": number(1.0, 0, 1),
    "local_connectivity": number(1.0, 0),
    "repulsion_strength": number(1.0, 0),
    "negative_sample_rate": number(5, 1, 1000),
    "compatibility_layout": choice(False, True),
    "densmap": choice(False, True),
    "dens_lambda": number(2.0, 0),
    "dens_frac": number(0.3, 0, 1),
    "dens_var_shift": number(0.1, 0),
}
PREPARATION = {"preparation": choice(*PREPARATIONS)}
CORRECTION = {"correction": choice(*METHODS)}
OF_THE_FEATURES = (*PREPARATION, *CORRECTION)
"""The settings that no clusterer takes."""
HDBSCAN_SETTINGS = {
    "min_cluster_size": number(5, 2),
    "min_samples": number(5, 1),
    "cluster_selection_method": choice("eom", "leaf"),
    "cluster_selection_epsilon": number(0.0, 0),
    "max_cluster_size": number(0, 0),
    "allow_single_cluster": choice(False, True),
}


def pick(params: Params, settings: dict[str, Setting]) -> Params:
    """The params that belong to one library, each as the type that it expects."""
    return {name: own.valid.nearest(params[name]) for name, own in settings.items() if name in params}


def check_space(space: Space, known: dict[str, Setting]) -> None:
    gates = {own.depends_on for own in space.parameters.values()}
    for name, own in space.parameters.items():
        if name not in known and name in gates:
            continue  # a switch of the user's own
        if name == "alpha":
            raise InputError(f"{space.source}: alpha: hdbscan ignores it on maps and on few columns. Remove it.")
        if name not in known:
            raise InputError(f"{space.source}: {name}: no such setting in this mode. {suggest(name, known)}")
        valid = known[name].valid
        if own.type == "float" and valid.type == "int" and not own.share_of:
            remedy = 'Use type = "int", or share_of to make it a share of another setting.'
            raise InputError(f"{space.source}: {name} takes whole numbers. {remedy}")
        for value in () if own.share_of else own.bounds if own.is_range else own.options:
            if identity(valid.nearest(value)) != identity(value):
                raise InputError(f"{space.source}: {name} cannot be {identity(value)}. It takes {_rule(valid)}.")


def _rule(valid: Parameter) -> str:
    if not valid.is_range:
        return " or ".join(map(identity, valid.options))
    upper = "" if valid.high == LARGEST_BOUND else f" to {valid.high:g}"
    return f"{'whole ' * (valid.type == 'int')}numbers from {valid.low:g}{upper}"


def narrow(space: Space, rows: int) -> tuple[Space, list[str]]:
    """The space with its ranges cut to what a fit on `rows` rows allows, and a note for each cut."""
    parameters, notes = dict(space.parameters), []
    for name, limit in (("n_neighbors", rows - 1), ("n_components", rows - 3)):
        own = parameters.get(name)
        if own is None or own.share_of or largest(own) <= limit:
            continue
        if own.is_range:
            change: dict[str, Any] = {"low": min(own.bounds[0], limit), "high": limit}
        else:
            cut = [min(option, limit) for option in own.options]
            change = {"choices": cut} if own.choices else {"value": cut[0]}
        parameters[name] = own.model_copy(update=change)
        notes.append(f"Narrowed {name} to at most {limit}, as a fit has only {rows} rows.")
    return Space(parameters, space.source), notes


def largest(parameter: Parameter) -> float:
    return parameter.bounds[1] if parameter.is_range else max(parameter.options)


def smallest(parameter: Parameter) -> float:
    return parameter.bounds[0] if parameter.is_range else min(parameter.options)


def default_point(space: Space, known: dict[str, Setting], own_defaults: Params) -> Params:
    """The libraries' defaults, each moved to the nearest value that the space allows."""
    defaults = {name: own.default for name, own in known.items()} | own_defaults
    # Unless told otherwise, hdbscan takes min_cluster_size for min_samples.
    size = space.nearest(defaults).get("min_cluster_size", defaults.get("min_cluster_size"))
    return space.nearest(space.locate(defaults | {"min_cluster_size": size, "min_samples": size}))
