"""A study's hints and its wanted number of groups: checking them, and reviewing the hints afterwards."""

import numpy as np

from blindtune.config.loader import Config
from blindtune.errors import counted
from blindtune.features.extract import Features
from blindtune.features.spec import Data
from blindtune.modes.cluster import hints as steering
from blindtune.modes.cluster.answer import Dataset
from blindtune.modes.cluster.findings import HintReview
from blindtune.modes.cluster.search.candidates import Candidates


def hinted_input_rows(features: Features, sampled: np.ndarray) -> np.ndarray:
    rows = np.array(list(features.hints or ()), int)
    return rows[np.isin(features.origin[rows], sampled)]


def hints_among(features: Features, sampled: np.ndarray) -> steering.Hints | None:
    if features.hints is None:
        return None
    rows = hinted_input_rows(features, sampled)
    names, classes = np.unique([features.hints[row] for row in rows], return_inverse=True)
    return steering.Hints(np.searchsorted(sampled, features.origin[rows]), classes, names.tolist())


def check_steering(config: Config, data: Dataset, on_subsets: bool) -> None:
    wanted, hints = data.settings.group_range, data.hints
    key = "cluster.groups" if not hints else "data.hints" if config.section(Data).hints else "data.hints_path"
    if hints and len(hints.names) < 2:
        found = f"only the class {hints.names[0]!r}" if hints.names else "no class"
        raise config.error(key, f"the usable rows have {found}. Give a few rows each of two classes or more.")
    if wanted and 2 * wanted[0] > len(data.sampled):
        rows = counted(len(data.sampled), "distinct row")
        raise config.error("cluster.groups", f"{rows} cannot make {wanted[0]} groups of two or more. Ask for fewer.")
    if (wanted or hints) and on_subsets:
        raise config.error(key, "steering needs the default score. Remove it, or the other protocol or objective.")


def review_hints(data: Dataset, candidates: Candidates, cluster: np.ndarray) -> HintReview:
    """`cluster` is the group of each distinct row."""
    hints, answer = data.hints, cluster[data.sampled]
    assert hints
    to_ask = steering.rows_to_ask(candidates.labels, candidates.scores, hints, answer)
    return HintReview(
        n_hints=len(hints.rows),
        n_classes=len(hints.names),
        agreement=steering.cross_validated(candidates.labels, candidates.scores, hints),
        doubtful=hinted_input_rows(data.features, data.sampled)[steering.doubtful(answer, hints)].tolist(),
        to_ask=data.features.first_rows[data.sampled[to_ask]].tolist(),
    )
