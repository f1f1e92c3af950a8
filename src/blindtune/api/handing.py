"""A study's results in the user's own objects: under a DataFrame's index, and in an AnnData."""

import re
from typing import Any

import numpy as np
import pandas as pd

from blindtune.errors import InputError, listing

GROUPS = r"cluster|level_\d"


def indexed(results: pd.DataFrame, index: pd.Index | None, has_id: bool) -> pd.DataFrame:
    """The first column names the rows. Unless it is the user's `data.id`, it would only repeat the index."""
    if index is None or (index.names == [None] and index.equals(pd.RangeIndex(len(index)))):
        return results
    return results.iloc[:, 0 if has_id else 1 :].set_axis(index)


def matched(results: pd.DataFrame, names: pd.Index) -> pd.DataFrame:
    """The results of these cells, in their order. A cell that the study has not seen has none."""
    results = results.set_axis(results.index.map(str))
    if results.index.equals(names):
        return results
    if not results.index.is_unique or not names.is_unique:
        raise InputError("Names of cells repeat, so they cannot be matched. Give the study's cells, in its order.")
    if not names.isin(results.index).any():
        raise InputError(
            f"No name in obs_names ({listing(names[:3])}) is one of the study's ({listing(results.index[:3])}). "
            "`apply` places new cells."
        )
    return results.reindex(names)


def annotate(adata: Any, results: pd.DataFrame, key: str) -> None:
    """`results` has a row for each cell. Only what an earlier call wrote under this key is replaced."""
    for name in [name for name in adata.obs if re.fullmatch(rf"{re.escape(key)}_({GROUPS})", str(name))]:
        del adata.obs[name]
        adata.uns.pop(f"{name}_colors", None)
    for name, values in results.items():
        if re.fullmatch(GROUPS, name):
            adata.obs[f"{key}_{name}"] = _categories(values)
    if "cluster_name" in results:
        adata.uns.pop(f"{key}_cluster_name_colors", None)
        adata.obs[f"{key}_cluster_name"] = pd.Categorical(results["cluster_name"].astype(object))
    if "confidence" in results:
        adata.obs[f"{key}_confidence"] = results["confidence"].to_numpy()
    points, drawn = results[["map_x", "map_y"]].to_numpy(np.float32), adata.obsm.get("X_umap")
    if drawn is None or np.array_equal(drawn, adata.obsm.get(f"X_{key}", ()), equal_nan=True):
        adata.obsm["X_umap"] = points.copy()
    adata.obsm[f"X_{key}"] = points


def _categories(groups: pd.Series) -> pd.Categorical:
    """Scanpy would draw numbers on a colour scale."""
    codes, numbers = pd.factorize(groups, sort=True)
    return pd.Categorical.from_codes(codes, [str(int(number)) for number in numbers])
