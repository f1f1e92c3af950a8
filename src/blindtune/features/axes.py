"""Placing new rows in a study of components. Two PCAs share no axes, even where their columns have the same names."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from blindtune.errors import InputError
from blindtune.features.counts import Genes, by_name, fitted_cells, logged, usual_depth, variable_genes
from blindtune.limits import MIN_ROWS
from blindtune.model import Value
from blindtune.tables.numbers import Numbers
from blindtune.tables.table import Counts, Table

SAMPLE_ROWS = 3_000
NEIGHBOURS = 10
SAME = 1e-6
FAITHFUL = 0.8
"""The share of the variance between neighbourhoods that the genes must explain, in cells held out from the fit."""


class GeneMap(Value):
    """A linear map from a cell's log counts to the study's axes."""

    genes: Genes
    origin: np.ndarray
    errors: np.ndarray
    """How far it missed, on each axis, the cells that were held out from its fit."""

    def place(self, table: Table) -> np.ndarray:
        return self.genes.encode(table) + self.origin

    def confirms(self, table: Table, stored: np.ndarray) -> bool:
        """Whether the genes give these components about as well as they gave the study's.

        An axis that is flipped or turned is missed by far more. The upper quantile finds a minority of such cells.
        """
        errors = np.abs(_complete(self.place(table) - stored))
        if not len(errors):
            return not np.isnan(stored).all()
        found, usual = (np.quantile(rows, [0.5, 0.9], axis=0) for rows in (errors, self.errors))
        chance = 3 * np.sqrt(1 / len(errors) + 1 / len(self.errors))
        return bool((found <= (1.5 + chance) * usual).all())


class Axes(Value):
    """The columns that hold a study's components, and what tells whether new rows are in the same axes."""

    names: list[str]
    landmarks: np.ndarray
    """Rows of the study."""
    from_obsm: bool
    gene_map: GeneMap | None = None

    def aligned(self, table: Table) -> tuple[Table, list[str]]:
        """The table with its components in the study's axes, and what the user should know about them.

        Its stored components are kept where they can be trusted. Otherwise its genes give them, or it is refused.
        """
        if not all(map(table.find, self.names)):
            return self._by_genes(table, "its own components are not used") if self.from_obsm else (table, [])
        stored = _values(table, self.names)
        rows = _complete(stored)
        if len(rows) and self._distances(_thinned(rows), self.landmarks).max() < SAME:
            return table, []
        if len(rows) >= MIN_ROWS and _is_fitted_here(rows) and not self._shares_rows(rows):
            return self._by_genes(table, "its components were fitted on its own rows, and two PCAs share no axes")
        if self.gene_map:
            with suppress(InputError):  # it has other genes, or none
                if self.gene_map.confirms(table, stored):
                    return table, []
                return self._by_genes(table, "its components do not follow its genes as the study's do")
        if not self.from_obsm or not len(rows) or self._shares_rows(rows):
            return table, []
        if len(rows) >= MIN_ROWS and self._lie_apart(rows):
            return self._by_genes(table, "many of its rows lie apart from the study's, as they would in other axes")
        return table, ["Took the components to be in the study's axes, which no genes confirm. Two PCAs share no axes."]

    def _by_genes(self, table: Table, reason: str) -> tuple[Table, list[str]]:
        try:
            if self.gene_map is None:
                raise InputError("The study holds no faithful map from genes to its axes.")
            placed = self.gene_map.place(table)
        except InputError as error:
            raise InputError(
                f"{table.source}: {reason}. Nor can genes place its rows. {error} "
                "Run one study on both tables together, or on the genes (data.layer)."
            ) from None
        columns = {name: pa.chunked_array([values]) for name, values in zip(self.names, placed.T, strict=True)}
        return replace(table, columns=table.columns | columns), [f"Placed the table by its genes, since {reason}."]

    def _distances(self, points: np.ndarray, among: np.ndarray) -> np.ndarray:
        """To the nearest, as a share of the study's spread."""
        return _nearest(points, among, 1)[0] / np.linalg.norm(self.landmarks.std(axis=0))

    def _shares_rows(self, rows: np.ndarray) -> bool:
        """Whether one of the study's rows is among them exactly, or nearly all are after rounding."""
        distances = self._distances(self.landmarks, rows)
        return bool(distances.min() < SAME or (rows.shape[1] > 2 and np.quantile(distances, 0.9) < 0.01))

    def _lie_apart(self, rows: np.ndarray) -> bool:
        """The leading components are also compared alone, since the noise in the others can hide a mismatch."""
        for width in (2, 5, None):
            known = self.landmarks[:, :width]
            usual = np.quantile(_nearest(known, known, 2)[0][:, 1], 0.99)
            if np.mean(_nearest(_thinned(rows)[:, :width], known, 1)[0] > usual) > 0.25:
                return True
        return False


def fit_axes(table: Table, names: list[str]) -> Axes | None:
    values = _values(table, names)
    complete = np.flatnonzero(~np.isnan(values).any(axis=1))
    rows = np.random.default_rng(0).permutation(complete)[:SAMPLE_ROWS]
    if len(rows) < MIN_ROWS:
        return None
    held_out, fitted = np.split(rows, [len(rows) // 4])
    # Each file is scaled by its own cells' means, so scaled genes place nothing.
    counts = table.counts if table.reduced and table.counts and not table.counts.is_scaled else None
    gene_map = counts and _fit_gene_map(counts, values, fitted, held_out)
    return Axes(names=names, landmarks=values[rows], from_obsm=table.reduced, gene_map=gene_map)


def _fit_gene_map(counts: Counts, values: np.ndarray, fitted: np.ndarray, held_out: np.ndarray) -> GeneMap | None:
    """Ridge regression on the variable genes; None unless it puts held-out cells among their true neighbours.

    The later components are mostly noise, which no regression recovers and which decides no cell's group. So the check
    compares the means of the nearest rows, which are also the rows that vote on a new cell's group.
    """
    from sklearn.linear_model import Ridge

    depth = usual_depth(counts.matrix)
    cells = fitted_cells(counts.matrix[fitted], depth)
    places = variable_genes(cells, np.ones(len(counts.genes), bool)) if cells.shape[0] else np.empty(0, int)
    genes = [counts.genes[place] for place in places]
    if not genes:
        return None
    known, unseen = (
        np.nan_to_num(by_name(logged(counts.matrix[rows], depth), counts.genes, genes).toarray())
        for rows in (fitted, held_out)
    )
    centre, spread, landmarks = known.mean(axis=0), known.std(axis=0), values[fitted]
    origin = landmarks.mean(axis=0)
    ridge = Ridge(alpha=len(genes) / 10, fit_intercept=False).fit((known - centre) / spread, landmarks - origin)
    loadings = (ridge.coef_ / spread).T.astype(np.float32)

    placed = (unseen - centre) @ loadings + origin
    true, found = (_neighbourhoods(rows, landmarks) for rows in (values[held_out], placed))
    if np.mean((found - true) ** 2) >= (1 - FAITHFUL) * true.var(axis=0).mean():
        return None
    coding = Genes(genes=genes, depth=depth, centre=centre, loadings=loadings)
    return GeneMap(genes=coding, origin=origin, errors=np.abs(placed - values[held_out]).astype(np.float32))


def _is_fitted_here(rows: np.ndarray) -> bool:
    """The rows that a PCA was fitted on have a mean of 0, or orthogonal columns, far more exactly than by chance."""
    rows = rows[:, rows.any(axis=0)][:, :10].astype(float)
    if rows.shape[1] < 2:
        return False
    unit = rows / np.linalg.norm(rows, axis=0)
    mean_in_errors = np.abs(unit.sum(axis=0)).max()
    overlap_in_errors = np.abs(unit.T @ unit - np.eye(unit.shape[1])).max() * np.sqrt(len(rows))
    return bool(mean_in_errors < 0.01 or (unit.shape[1] > 2 and overlap_in_errors < 0.01))


def _values(table: Table, names: list[str]) -> np.ndarray:
    numbers = Numbers(table)
    return np.column_stack([numbers.require(table.require(name, "")).astype(np.float32) for name in names])


def _complete(rows: np.ndarray) -> np.ndarray:
    return rows[np.isfinite(rows).all(axis=1)]


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: 1 + len(rows) // SAMPLE_ROWS]


def _nearest(points: np.ndarray, among: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(among.astype(float))
    return search.kneighbors(points.astype(float))


def _neighbourhoods(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """For each point, the mean of its nearest landmarks."""
    return landmarks[_nearest(points, landmarks, NEIGHBOURS)[1]].mean(axis=1)
