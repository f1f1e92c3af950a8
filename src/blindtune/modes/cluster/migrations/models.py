"""The stored models of formats 1 and 2."""

import numpy as np

from blindtune.features.columns import Column, Columns
from blindtune.features.encoder import Encoder
from blindtune.features.spec import Data
from blindtune.model import Value
from blindtune.modes.cluster.model import MODEL, ClusterModel, Voters
from blindtune.store.folder import StudyFolder
from blindtune.store.record import Record


class StoredModel(Value):
    """The defaults are those of format 1, which had one level and stored its rows prepared."""

    matrix: np.ndarray
    labels: np.ndarray
    confidence: np.ndarray
    reach: np.ndarray
    preparation: str = "none"
    n_measures: int = 0
    n_fitted: int | None = None
    tree: np.ndarray | None = None
    level: int = 1


class StoredScaling(Value):
    """Format 1 kept this with the model, in place of an encoder. A `fill` of NaN leaves the row out."""

    names: list[str]
    fill: np.ndarray
    centre: np.ndarray
    spread: np.ndarray

    def encoder(self, data: Data) -> Encoder:
        columns = [
            Column(
                name=name, kind="number", offset=low, unit=unit, fill=[] if np.isnan(fill) else [(fill - low) / unit]
            )
            for name, fill, low, unit in zip(
                self.names, *np.broadcast_arrays(self.fill, self.centre, self.spread), strict=True
            )
        ]
        return Encoder(data=data, coding=Columns(columns=columns))


def earlier_model(
    folder: StudyFolder, record: Record, encoder: Encoder | None
) -> tuple[ClusterModel | None, Encoder | None]:
    if (stored := folder.load_value(MODEL, StoredModel)) is None:
        return None, encoder
    data, scaling = record.section(Data), folder.load_value(MODEL, StoredScaling)
    voters = Voters.model_validate(dict(stored) | {"n_fitted": stored.n_fitted or len(stored.matrix)})
    tree = (
        np.append(np.arange(len(stored.reach) - 1), -1).astype(np.int32)[None] if stored.tree is None else stored.tree
    )
    model = ClusterModel(voters=voters, metric=data.metric or "euclidean", tree=tree, level=stored.level - 1)
    return model, scaling.encoder(data) if scaling else encoder
