"""New rows get the model's group only if they are like the study's own."""

from dataclasses import dataclass

import numpy as np

from blindtune.features.columns import Columns
from blindtune.features.encoder import Encoder
from blindtune.modes.cluster.fitting.voting import weighted_vote
from blindtune.modes.cluster.model import ClusterModel, Placed
from blindtune.new_rows.baseline import Baseline
from blindtune.new_rows.novelty import NOVEL, NoveltyScale, confidence_factor


class Screened(Placed):
    novelty: np.ndarray


@dataclass(frozen=True)
class Screening:
    model: ClusterModel
    baseline: Baseline
    scale: NoveltyScale

    @classmethod
    def of(cls, model: ClusterModel, encoder: Encoder, baseline: Baseline) -> "Screening":
        voters, nearest = model.voters, model.voters.nearest_others(model.metric)
        grouped = weighted_vote(nearest, voters.labels, voters.reach)[0] >= 0
        n_scaled = encoder.coding.n_scaled if isinstance(encoder.coding, Columns) else 0
        n_scaled *= encoder.data.scaling != "none"
        scale = NoveltyScale(voters.matrix, nearest, grouped, n_scaled if model.metric == "euclidean" else None)
        return cls(model, baseline, scale)

    def place(self, matrix: np.ndarray, errors: np.ndarray | None, seed: int, unseen: np.ndarray) -> Screened:
        """A row that the vote leaves in no group has novelty 1, and any other of the study's own has 0.

        `unseen` counts each row's categories that the study did not have.
        """
        model, features = self.model, matrix[:, self.model.voters.columns]
        voters = model.voters.nearest(matrix, model.metric)
        placed = model.predict_within_errors(matrix, errors, seed, voters)
        novelty = self.scale.novelty(features, voters, unseen)
        novelty[self.baseline.holds(features) & (unseen == 0)] = 0
        novelty[placed.leaves < 0] = 1
        return Screened(
            leaves=np.where(novelty >= NOVEL, -1, placed.leaves),
            confidence=placed.confidence * confidence_factor(novelty).astype(np.float32),
            anchors=placed.anchors,
            novelty=novelty,
        )
