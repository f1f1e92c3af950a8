"""The report of an embedding study."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from blindtune.errors import counted
from blindtune.features.spec import Data
from blindtune.maps.correction_report import (
    correction_citations,
    correction_evidence,
    correction_line,
    correction_method,
)
from blindtune.maps.corrections import Comparison
from blindtune.maps.stored import Map
from blindtune.model import Trial
from blindtune.modes.embedding.findings import Drawn, Findings
from blindtune.modes.embedding.spec import Embedding
from blindtune.reporting.document import Block, Code, Grid, Heading, Picture, settings_text
from blindtune.reporting.drawing import flat, panels, scatter_groups
from blindtune.reporting.methods import UMAP
from blindtune.reporting.results import front
from blindtune.reporting.story import Story

MOST_PANELS = 9
VENNA = (
    "Venna and Kaski (2001). Neighborhood Preservation in Nonlinear Projection Methods: An Experimental Study. ICANN."
)


class EmbeddingStory(Story):
    citations = (UMAP, VENNA)

    @property
    def _classes(self) -> np.ndarray | None:
        return (self.drawn(Drawn) or Drawn()).classes

    @property
    def _corrections(self) -> Comparison | None:
        return Findings.model_validate(self.record.findings).corrections if self.complete else None

    def answer(self) -> Iterator[str]:
        yield self.winner_line()
        if corrections := self._corrections:  # scores under different corrections are of different tables
            yield correction_line(corrections)
        else:
            yield self.gain_line()
            yield from self.runner_up_line()
        if "stability" in self.best.metrics:
            yield f"Between seeds, a row keeps {self.best.metrics['stability']:.0%} of its neighbours on the map."
        if self.best.extra.get("cluster_source") == "labels":
            yield "Your labels took part in the score (embedding.use_labels), so this map is no evidence for them."
        others = len(front(self.record)) - 1
        trade = f" For {counted(others, 'other trial')} with another balance of the objectives, see blindtune pareto."
        yield "Next: the map is embedding.csv; explore it in map.html." + trade * (others > 0)

    def evidence(self) -> Iterator[Block]:
        before = self.baseline.metrics if self.baseline else {}
        yield Heading("The maps")
        coloured = " Colours show the label column." if self._classes is not None else ""
        yield Picture("maps", f"The best maps on the Pareto front.{coloured}", self._draw_maps)
        yield Grid(
            ["metric", "defaults", "winner"],
            [[n, before.get(n), value] for n, value in self.best.metrics.items()],
        )
        yield from correction_evidence(self._corrections) if self._corrections else ()
        yield Heading("Repeat the winner's fit")
        yield Code("python", Findings.model_validate(self.record.findings).script)

    def _draw_maps(self, figure: Any) -> None:
        sign = self.record.objective.sign
        members = sorted(front(self.record), key=lambda trial: -sign * (trial.score or 0))[:MOST_PANELS]
        classes = self._classes
        for axes, trial in zip(panels(figure, len(members), height=3.1), members, strict=True):
            if fit := self.folder.fits.get(trial.extra["_map"], Map):
                points = flat(fit.map)
                scatter_groups(axes, points, np.zeros(len(points), int) if classes is None else classes)
            axes.set_title(self._title(trial), fontsize=8)

    def _title(self, trial: Trial) -> str:
        heading = f"trial {trial.trial_id}{' (winner)' * (trial is self.best)}: score {trial.score:.3f}"
        settings = settings_text(trial.params).split(", ")
        return "\n".join([heading, *(", ".join(settings[n : n + 2]) for n in range(0, len(settings), 2))])

    def further_citations(self) -> list[str]:
        return correction_citations(self.best)

    def method(self) -> str:
        own, repeats = self.record.section(Embedding), self.best.extra["stability_repeats"]
        source = {"labels": "the given labels", "kmeans": "k-means with 2 to 8 groups"}.get(
            self.best.extra.get("cluster_source", "")
        )
        return (
            f"Each setting was fitted with umap-learn under {counted(repeats, 'seed')}, and judged on "
            f"neighbourhoods of up to {own.neighborhood_size} rows "
            f"({self.record.section(Data).metric or 'euclidean'} distance)."
            + (f" Cluster structure is the silhouette of {source}." if source else "")
            + (f" {correction_method(self._corrections)}" if self._corrections else "")
        )
