"""Groups of cells, described by their genes."""

import re

import numpy as np

from blindtune.features.counts import logged, usual_depth
from blindtune.features.describing.contrasts import Contrast
from blindtune.features.describing.sampling import Sample
from blindtune.features.describing.values import Marker
from blindtune.features.describing.variables import Variables, number
from blindtune.tables.table import Counts

RIBOSOMAL = r"M?RP[LS](\d+[A-Z]?\d?|P\d|A)(L\d*)?(P\d+)?([-.].*)?|FAU|UBA52"
MITOCHONDRIAL = r"MT[-:._].+|MTRNR2L\d+"
TECHNICAL = re.compile(f"{RIBOSOMAL}|{MITOCHONDRIAL}", re.IGNORECASE)
"""These follow a cell's size and health more than its type. They can be markers, but name no group."""
EVERYWHERE = 0.9
SPREAD_FLOOR = 0.5
"""Keeps a gene that hardly any cell has from leading by its tiny spread."""


class GeneVariables(Variables):
    family = "genes"
    least_effect = 0.1

    def __init__(self, counts: Counts, sample: Sample) -> None:
        cells = counts.matrix[sample.rows]
        self.names, self.values = counts.genes, logged(cells, usual_depth(cells))
        self.has_shares = not Counts(cells, counts.genes).is_scaled

    def effects(self, contrast: Contrast) -> np.ndarray:
        """Cohen's d of the log counts."""
        return contrast.shift.clip(0) / (contrast.pooled_spread + SPREAD_FLOOR)

    def marker(self, variable: int, effect: float, contrast: Contrast, others: str) -> Marker:
        gene, shift, other_share = self.names[variable], contrast.shift[variable], contrast.other_share[variable]
        if self.has_shares:
            text = f"in {contrast.share[variable]:.0%} of cells ({others} {other_share:.0%})"
            if other_share > 0.5:  # the shares then do not show what sets the group apart
                text += f", and {number(shift)} higher in log counts"
        else:
            text = f"{number(shift)} higher than {others}, in scaled values"
        return Marker(feature=gene, effect=effect, text=text, variable=gene)

    def word(self, variable: int, contrast: Contrast) -> str | None:
        """Not a technical gene, nor one that nearly all cells have, unless the group has far more of it."""
        is_everywhere = self.has_shares and contrast.other_share[variable] > EVERYWHERE
        is_housekeeping = is_everywhere and contrast.shift[variable] < 1
        return None if is_housekeeping or TECHNICAL.fullmatch(self.names[variable]) else self.names[variable]
