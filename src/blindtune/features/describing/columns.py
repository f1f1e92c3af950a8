"""Groups of an ordinary table's rows, described by its columns in the user's units."""

import numpy as np

from blindtune.features.columns import Column, Columns
from blindtune.features.describing.contrasts import Contrast
from blindtune.features.describing.sampling import Sample
from blindtune.features.describing.values import Marker
from blindtune.features.describing.variables import Variables, number
from blindtune.features.extract import Features
from blindtune.tables.numbers import Numbers

RARE = 0.1


def columns_by_variable(features: Features) -> dict[str, Column]:
    """For each column of the matrix, the table's column that it came from. Empty for genes and texts."""
    coding = features.encoder.coding
    if not isinstance(coding, Columns):
        return {}
    return {name: coding.columns[block] for name, block in zip(features.names, coding.blocks, strict=True)}


def input_values(features: Features, column: Column) -> np.ndarray:
    """The numbers of one column in the user's units, for each input row, with NaN and nothing filled in for a gap."""
    encoded = column.but(fill=[]).encode(column.cells_in(Numbers(features.table)))
    return encoded.astype(float) * column.unit + column.offset


class ColumnVariables(Variables):
    family = "columns"
    has_shares = False
    words_in_name = 2
    least_effect = 0.5

    def __init__(self, features: Features, sample: Sample) -> None:
        self.names, self.values = features.names, features.matrix[features.origin[sample.rows]].astype(float)
        self._by_column = np.ascontiguousarray(self.values.T)
        self._columns, self._sample = list(columns_by_variable(features).values()), sample
        self._is_one_of_many = np.array([len(column.levels) > 2 for column in self._columns])
        self._overall_spread = self.values.std(axis=0)

    def effects(self, contrast: Contrast) -> np.ndarray:
        # Where a column is constant within batches, what is left of its spread is rounding.
        varies = contrast.spread > 1e-3 * self._overall_spread
        spread = np.where(varies, contrast.spread, self._overall_spread)
        effects = np.divide(contrast.shift, spread, out=np.zeros_like(spread), where=spread > 0)
        # That a group lacks one of many categories says little, and so does one that hardly any of its rows have.
        return np.where(self._is_one_of_many & ((effects < 0) | (contrast.share < RARE)), 0, effects)

    def marker(self, variable: int, effect: float, contrast: Contrast, others: str) -> Marker:
        column, name = self._columns[variable], self.names[variable]
        if column.kind not in ("category", "flag"):
            inside, outside = (self._median(variable, rows) for rows in contrast.fair_rows)
            return Marker(feature=name, effect=effect, text=f"median {inside} ({others} {outside})", variable=name)
        word, share, other_share = self._level(variable, contrast)
        text = f"{share:.0%} of rows ({others} {other_share:.0%})"
        if column.kind == "flag":
            return Marker(feature=name, effect=effect, text=f"{word} in {text}", variable=name)
        return Marker(feature=word, effect=abs(effect), text=text, variable=name)

    def word(self, variable: int, contrast: Contrast) -> str | None:
        kind, is_high = self._columns[variable].kind, contrast.shift[variable] > 0
        if kind in ("category", "flag"):
            word, share, _ = self._level(variable, contrast)
            return word if share > 0.5 else None
        low, high = ("early", "late") if kind == "date" else ("low", "high")
        return f"{high if is_high else low} {self.names[variable]}"

    def word_beside_sibling(self, variable: int, contrast: Contrast) -> str | None:
        if self._columns[variable].kind in ("category", "flag"):
            return None
        if abs(self.effects(contrast)[variable]) < self.least_effect:
            return f"medium {self.names[variable]}"
        return f"fairly {self.word(variable, contrast)}"

    def _level(self, variable: int, contrast: Contrast) -> tuple[str, float, float]:
        """The value of a category or a flag that the group has more often, with its share in and outside the group."""
        column, name, is_high = self._columns[variable], self.names[variable], contrast.shift[variable] > 0
        if column.kind == "category":
            opposite = f"{column.name} = {column.levels[0]}" if len(column.levels) == 2 else f"not {name}"
            word = name if is_high else opposite
        else:
            value = number(column.offset + self.values[:, variable].max() * column.unit * is_high)
            word = name if is_high and value == "1" else f"no {name}" if value == "0" else f"{name} = {value}"
        share, other_share = contrast.share[variable], contrast.other_share[variable]
        return (word, share, other_share) if is_high else (word, max(1 - share, 0), max(1 - other_share, 0))

    def _median(self, variable: int, rows: np.ndarray) -> str:
        column, values = self._columns[variable], np.sort(self._by_column[variable][rows])
        median = (values[(len(values) - 1) // 2] + values[len(values) // 2]) / 2 * column.unit + column.offset
        return str(np.datetime64(int(median + 1e-3), "D")) if column.kind == "date" else number(median)
