"""What genes, words and columns must offer in order to describe groups."""

from abc import ABC, abstractmethod
from typing import Any, Literal

import numpy as np

from blindtune.features.describing.contrasts import Contrast
from blindtune.features.describing.values import Marker

Family = Literal["genes", "words", "columns"]


class Variables(ABC):
    family: Family
    names: list[str]
    values: Any
    """A row for each row of the sample, and a column for each name. Dense or sparse."""
    has_shares = True
    """Whether a value above 0 means that the row has it."""
    words_in_name = 3
    least_effect: float
    """Below this, a variable gives no group its name."""

    @abstractmethod
    def effects(self, contrast: Contrast) -> np.ndarray:
        """For each variable; 0 for one that is no marker of the group."""

    @abstractmethod
    def marker(self, variable: int, effect: float, contrast: Contrast, others: str) -> Marker:
        """`others` is what the text calls the rows that the group was compared with."""

    @abstractmethod
    def word(self, variable: int, contrast: Contrast) -> str | None:
        """What a marker adds to the group's name; None if it should add nothing."""

    def word_beside_sibling(self, variable: int, contrast: Contrast) -> str | None:
        """For a variable that parts the group from its sibling, though not in that way from the rest."""
        return self.word(variable, contrast)


def number(value: float) -> str:
    """Three significant digits, and every digit before the point."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"
