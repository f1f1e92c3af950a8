"""How much each setting mattered to the score."""

import numpy as np

from blindtune.metrics.front import ESTIMATE
from blindtune.space import Space
from blindtune.store.record import Record
from blindtune.surrogate.cube import Cube

FEWEST_TRIALS = 12
TREES, LEAF = 64, 2


def importances(record: Record) -> dict[str, float]:
    """Each setting's share of the variance in score that a random forest explains (Breiman 2001), largest first.

    Measures that ask where the best trials lie, such as PED-ANOVA, mistake the places where a search lingered for
    importance. A sweep varies only some settings, and only on the best trials' fits, so a study with one has no
    importances. Nor has one with a single setting or with few trials.
    """
    cube, trials = Cube(Space(record.space)), [trial for trial in record.trials if trial.status == "ok"]
    # Where there is an estimate, it is free of the fold that a trial happened to run on.
    scores = np.array([trial.extra.get(ESTIMATE.format("score"), trial.score) for trial in trials], float)
    is_swept = record.n_searched < len(record.trials)
    if is_swept or len(cube.names) < 2 or len(trials) < FEWEST_TRIALS or len(set(scores)) < 2:
        return {}
    from sklearn.ensemble import RandomForestRegressor

    positions, scaled = [cube.position(trial.point) for trial in trials], (scores - np.min(scores)) / np.ptp(scores)
    forest = RandomForestRegressor(TREES, min_samples_leaf=LEAF, random_state=0).fit(positions, scaled)
    shares = zip(cube.names, forest.feature_importances_.round(6).tolist(), strict=True)
    return dict(sorted(shares, key=lambda share: -share[1]))
