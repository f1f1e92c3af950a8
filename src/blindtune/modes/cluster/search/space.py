"""The settings of cluster mode, its two default spaces, and all that one fit depends on."""

from blindtune.constants import (
    DIMENSIONS,
    EPSILONS,
    MIN_SAMPLES,
    NEGATIVE_SAMPLES,
    NEIGHBORS,
    SMALLEST_GROUP,
)
from blindtune.errors import InputError
from blindtune.maps.settings import HDBSCAN_SETTINGS, UMAP_SETTINGS, choice, largest
from blindtune.model import Params, Value
from blindtune.models.hdbscan import scaled_sizes
from blindtune.space import Parameter, Space

OWN_SETTINGS = {"reducer": choice("umap", "none"), "noise": choice("place", "keep", "field")}
SWEPT = (
    "n_neighbors",
    "min_cluster_size",
    "min_samples",
    "cluster_selection_method",
    "cluster_selection_epsilon",
    "noise",
)
"""Those that the grid leaves at their defaults, since `sweep.weed` tries them."""
MAPPED = {"depends_on": "reducer", "enabled_values": ["umap"]}


class Recipe(Value):
    """Also what `fitting.fit_groups` takes, as a dict."""

    preparation: str
    n_measures: int
    metric: str
    umap: Params
    """Empty where HDBSCAN cuts the prepared rows themselves."""
    hdbscan: Params
    table_rows: int
    """The distinct rows of the whole table, for which HDBSCAN's sizes are stated."""
    noise: str
    graph_neighbors: int

    def hdbscan_on(self, share: float) -> Params:
        return scaled_sizes(self.hdbscan, share)

    def overrides(self) -> Params:
        first = {"preparation": self.preparation, "reducer": "umap" if self.umap else "none", "metric": self.metric}
        return first | self.umap | self.hdbscan | {"noise": self.noise}


def _choices(*choices: object, **condition: object) -> Parameter:
    return Parameter.model_validate({"type": "categorical", "choices": list(choices)} | condition)


def size_range(rows: int) -> tuple[float, float]:
    """Of `min_cluster_size`. A map's dense cores hold far fewer rows than the groups around them."""
    return SMALLEST_GROUP, max(rows / 6, 2 * SMALLEST_GROUP)


def default_space(rows: int, share: float, preparations: list[str], direct: bool, fixed: Params, refine: bool) -> Space:
    """Sizes follow the sample, and are stated for the whole table. `fixed` settings rule out what ignores them."""
    reducers = ["umap", "none"] if direct and not fixed.keys() & UMAP_SETTINGS.keys() else ["umap"]
    low, high = (round(size / share) for size in size_range(rows))
    parameters = {
        "preparation": _choices(*preparations),
        "reducer": _choices(*reducers),
        "n_neighbors": _choices(NEIGHBORS[0], max(NEIGHBORS[1], round(rows**0.5)), **MAPPED),
        "min_dist": _choices(0.0, **MAPPED),
        "n_components": _choices(DIMENSIONS, **MAPPED),
        "negative_sample_rate": _choices(NEGATIVE_SAMPLES, **MAPPED),
        "min_cluster_size": Parameter(type="int", low=low, high=high, log=True),
        "min_samples": _choices(*(round(count / share) for count in MIN_SAMPLES)),
        "cluster_selection_method": _choices(*["eom", "leaf"][: 1 if fixed.get("max_cluster_size") else 2]),
        "noise": _choices("place", "field") if refine else _choices("keep"),
    }
    return Space(parameters, "the default space")


def with_islands(default: Space) -> Space:
    """For principal components, as of cells, whose types differ a hundredfold in size.

    Other tables gain nothing by it, and would lose hdbscan's `approximate_predict`, which goes wrong under an epsilon.
    """
    epsilons = _choices(0.0, *EPSILONS, **MAPPED)
    return Space(default.parameters | {"cluster_selection_epsilon": epsilons}, default.source)


def starfold_space(rows: int, share: float) -> Space:
    low, high = (round(size / share) for size in (5, min(max(50, rows // 20), 1023)))
    parameters = {
        "n_neighbors": Parameter(type="int", low=5, high=100, log=True),
        "min_dist": Parameter(type="float", low=0, high=0.5),
        "n_components": Parameter(type="int", low=2, high=10),
        "min_cluster_size": Parameter(type="int", low=low, high=high, log=True),
        "min_samples": Parameter(type="float", low=0.05, high=1, log=True, share_of="min_cluster_size"),
        "cluster_selection_method": _choices("eom", "leaf"),
    }
    return Space(parameters, "Starfold's space")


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
    if may_be("reducer", "none") and metric != "euclidean":
        raise InputError(f'{space.source}: reducer: "none" takes euclidean distances, not {metric}. Remove one.')


SETTINGS = UMAP_SETTINGS | HDBSCAN_SETTINGS | OWN_SETTINGS
