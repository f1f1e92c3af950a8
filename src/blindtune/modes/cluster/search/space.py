"""The settings of cluster mode, its default space, and all that one fit depends on."""

from typing import Any

from blindtune.errors import InputError
from blindtune.maps.settings import (
    HDBSCAN_SETTINGS,
    OF_THE_FEATURES,
    PREPARATION,
    UMAP_SETTINGS,
    choice,
    largest,
    number,
    pick,
)
from blindtune.model import Params, Value
from blindtune.models.umap import umap_arguments
from blindtune.modes.cluster.spec import MOST_GROUPS
from blindtune.space import Parameter, Space

NEIGHBORS = (12, 35)
"""One map keeps small groups apart. The other holds large ones together, and takes the root of the rows if more."""
MIN_SAMPLES = (5, 15)
"""The same two scales for HDBSCAN's density."""
MAP = {"min_dist": 0.0, "n_components": 5, "negative_sample_rate": 2}
"""Five dimensions have room for groups that two would lay over each other. UMAP's usual five negative samples tear
groups at places that change with the seed."""
EPSILONS = (0.3, 0.45, 0.7, 1.0, 1.5)
"""Distances at which a map is cut into islands. No one size can keep rare cell types and leave common ones whole."""
DIRECT_COLUMNS = 14
"""Up to this many columns, density means enough for HDBSCAN to be tried without a map."""
RESOLUTIONS = (0.05, 0.12, 0.3, 0.7, 1.5, 3.0)
GROUP_COUNTS = (2, 3, 4, 5, 6, 8, 10, 13, 17, 22)

CLUSTERER_SETTINGS = {
    "hdbscan": HDBSCAN_SETTINGS,
    "leiden": {"resolution": number(1.0, 0)},
    "mixture": {"n_clusters": number(8, 2, MOST_GROUPS)},
    "ward": {"n_clusters": number(8, 2, MOST_GROUPS)},
}
SETTINGS = (
    PREPARATION
    | {
        "clusterer": choice(*CLUSTERER_SETTINGS),
        "reducer": choice("umap", "none"),
        "noise": choice("place", "keep", "field"),
    }
    | UMAP_SETTINGS
    | {name: setting for settings in CLUSTERER_SETTINGS.values() for name, setting in settings.items()}
)
GRIDDED = ("preparation", "reducer")
"""In the default space, the grid tries only these. The sweep does the rest, on each trial's map."""


class Recipe(Value):
    preparation: str
    n_measures: int
    metric: str
    umap: Params
    """Empty where the clusterer cuts the prepared rows themselves."""
    clusterer: str
    arguments: Params
    table_rows: int
    """The distinct rows of the whole table, for which HDBSCAN's sizes are stated."""
    noise: str
    graph_neighbors: int

    def overrides(self) -> Params:
        first = {"preparation": self.preparation, "reducer": "umap" if self.umap else "none", "metric": self.metric}
        if self.clusterer == "estimator":
            return {"preparation": self.preparation} | self.arguments["params"]
        return first | self.umap | {"clusterer": self.clusterer} | self.arguments | {"noise": self.noise}

    def settings(self, estimator: Any) -> Params:
        """As the functions in `fitting` take them."""
        arguments = self.arguments | ({"estimator": estimator} if self.clusterer == "estimator" else {})
        return dict(self) | {"umap": self.umap and umap_arguments(self.umap), "arguments": arguments}


def clusterer_arguments(clusterer: str, params: Params) -> Params:
    if clusterer == "estimator":
        return {"params": {name: value for name, value in params.items() if name not in OF_THE_FEATURES}}
    given = pick(params, CLUSTERER_SETTINGS[clusterer])
    if clusterer != "hdbscan":
        return {name: setting.default for name, setting in CLUSTERER_SETTINGS[clusterer].items()} | given
    sizes = {"min_cluster_size": 5, "cluster_selection_method": "eom"} | given
    return sizes | {"min_samples": sizes.get("min_samples", sizes["min_cluster_size"])}


def choices(*options: object, when: tuple[str, list[str]] | None = None) -> Parameter:
    return _parameter({"type": "categorical", "choices": list(options)}, when)


def _parameter(keys: Params, when: tuple[str, list[str]] | None) -> Parameter:
    return Parameter.model_validate(keys | ({"depends_on": when[0], "enabled_values": when[1]} if when else {}))


def size_range(rows: int) -> tuple[float, float]:
    """Of `min_cluster_size`, from hdbscan's default. A map's dense cores hold far fewer rows than their groups."""
    return 5, max(rows / 6, 10)


def default_space(
    rows: int, share: float, preparations: list[str], *, direct: bool, components: bool, fixed: Params, refine: bool
) -> Space:
    """Sizes follow the sample, and are stated for the whole table. `fixed` settings rule out what ignores them."""
    reducers = ["umap", "none"] if direct and not fixed.keys() & UMAP_SETTINGS.keys() else ["umap"]
    noises = ["keep"] if not refine else ["place", "field"] if "none" in reducers else ["place"]
    low, high = (round(size / share) for size in size_range(rows))
    mapped, dense = ("reducer", ["umap"]), ("clusterer", ["hdbscan"])
    parameters = {
        "preparation": choices(*preparations),
        "clusterer": choices(*CLUSTERER_SETTINGS),
        "reducer": choices(*reducers, when=dense),
        "n_neighbors": choices(NEIGHBORS[0], max(NEIGHBORS[1], round(rows**0.5)), when=mapped),
        **{name: choices(value, when=mapped) for name, value in MAP.items()},
        "min_cluster_size": _parameter({"type": "int", "low": low, "high": high, "log": True}, dense),
        "min_samples": choices(*(round(count / share) for count in MIN_SAMPLES), when=dense),
        "cluster_selection_method": choices(*["eom", "leaf"][: 1 if fixed.get("max_cluster_size") else 2], when=dense),
        "noise": choices(*noises, when=dense),
        "resolution": choices(*RESOLUTIONS, when=("clusterer", ["leiden"])),
        "n_clusters": _parameter({"type": "int", "low": 2, "high": MOST_GROUPS}, ("clusterer", ["mixture", "ward"])),
    }
    if components:  # other tables gain nothing, and hdbscan's `approximate_predict` goes wrong under an epsilon
        parameters["cluster_selection_epsilon"] = choices(0.0, *EPSILONS, when=mapped)
    return Space(parameters, "the default space")


def refuse_idle_settings(space: Space, metric: str) -> None:
    """A setting that the libraries would ignore must not seem to have been searched."""
    parameters = space.parameters

    def may_be(name: str, value: str) -> bool:
        return name in parameters and value in parameters[name].options

    limit = parameters.get("max_cluster_size")
    only_eom = limit and (limit.depends_on, limit.enabled_values) == ("cluster_selection_method", ["eom"])
    if limit and largest(limit) and may_be("cluster_selection_method", "leaf") and not only_eom:
        raise InputError(
            f"{space.source}: max_cluster_size: hdbscan ignores it under leaf. Leave leaf out, or add "
            'depends_on = "cluster_selection_method" and enabled_values = ["eom"].'
        )
    clusterers = parameters["clusterer"].options if "clusterer" in parameters else ["hdbscan"]
    if may_be("reducer", "none") and metric != "euclidean" and "hdbscan" in clusterers:
        raise InputError(f'{space.source}: reducer: "none" takes euclidean distances, not {metric}. Remove one.')
    for name in ("resolution", "n_clusters"):
        takers = [clusterer for clusterer, settings in CLUSTERER_SETTINGS.items() if name in settings]
        if name in parameters and not parameters[name].depends_on and not {*takers} & {*clusterers}:
            raise InputError(f"{space.source}: {name}: only {' and '.join(takers)} take it. Name one as the clusterer.")
