"""Counts of cells by genes: depth normalisation, log, variable genes and principal components, in sparse blocks."""

import math
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from pydantic import ConfigDict

from blindtune.errors import InputError, counted, listing
from blindtune.features.coding import Encoded
from blindtune.features.count_columns import count_columns, counts_of
from blindtune.features.spec import Data
from blindtune.model import Value
from blindtune.tables.table import Counts, Table

VARIABLE_GENES = 2_000
FITTED_CELLS = 10_000
FEWEST_COMPONENTS = 20
MOST_COMPONENTS = 50
PSEUDO_COUNT = 5
"""Among a typical cell's counts, as transformGamPoi has it for the noise of UMIs. The smaller it is, the more a
cell's depth shows in its logs: the usual scaling to 10,000 counts splits cell types into deep and shallow cells."""
BLOCK_CELLS = 2_000
DROPLETS = ((5, 2 / 3), (50, 1 / 4))
"""A matrix is unfiltered if rows that are this many times shallower than a cell make up this share of it."""
MOST_IN_DROPLET = 200


def are_raw(matrix: Any) -> bool:
    """Estimated counts and counts per million are not whole, but they are far larger than any logarithm."""
    some = matrix.data[:: 1 + matrix.nnz // 1_000_000]
    return bool(some.any() and not (some < 0).any() and (not (some % 1 > 0).any() or (some > 30).any()))


def usual_depth(matrix: Any) -> int:
    """What each cell is to be scaled to, if these are raw counts; 0 if they are normalised already."""
    if not are_raw(matrix):
        return 0
    totals = matrix @ np.ones(matrix.shape[1], np.float32)
    totals = totals[np.isfinite(totals) & (totals > 0)]
    return math.ceil(np.median(totals) / PSEUDO_COUNT) if len(totals) else 0


def in_blocks(matrix: Any) -> Iterator[Any]:
    return (matrix[start : start + BLOCK_CELLS] for start in range(0, matrix.shape[0], BLOCK_CELLS))


def logged(block: Any, depth: float) -> Any:
    """Each cell scaled to `depth`, then log(1 + x); as it is where `depth` is 0."""
    block = block.astype(float)
    if depth:
        block.data = np.log1p(block.data * np.repeat(depth / block.sum(axis=1).clip(1e-30), np.diff(block.indptr)))
    return block


def by_name(block: Any, present: list[str], wanted: list[str]) -> Any:
    """The columns of the wanted genes; zeros for one that is absent."""
    from scipy import sparse

    places = {gene: place for place, gene in enumerate(present)}
    pairs = np.array([(places[gene], place) for place, gene in enumerate(wanted) if gene in places]).T
    return block @ sparse.csr_array((np.ones(pairs.shape[1]), tuple(pairs)), (len(present), len(wanted)))


def fitted_cells(matrix: Any, depth: float) -> Any:
    """Cells from the whole range of totals, the same whatever their order."""
    keys = np.c_[np.arange(matrix.shape[1]), np.ones(matrix.shape[1])]
    ties, totals = np.concatenate([block @ keys for block in in_blocks(matrix)]).T
    order = np.lexsort((ties, totals))
    order = order[np.isfinite(totals[order]) & (totals[order] != 0)]
    return logged(matrix[order[:: -(-len(order) // FITTED_CELLS) or 1]], depth)


def fit_components(cells: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The genes' centres, the components' loadings, and their variances.

    Genes are not standardised, which would make the noise of rare ones as loud as the markers.
    """
    from sklearn.decomposition import PCA

    count = min(MOST_COMPONENTS, min(cells.shape) - 1)
    model = PCA(count, svd_solver="randomized", iterated_power=7, random_state=0).fit(cells.toarray())
    return model.mean_, model.components_.T, model.explained_variance_


def project(matrix: Any, present: list[str], genes: list[str], depth: float, *fitted: np.ndarray) -> np.ndarray:
    """NaN for a cell that has no counts."""
    centre, loadings = fitted
    parts = []
    for block in in_blocks(matrix):
        scores = by_name(logged(block, depth), present, genes) @ loadings - centre @ loadings
        parts.append(np.where((abs(block).sum(axis=1) > 0)[:, None], scores, np.nan).astype(np.float32))
    return np.concatenate(parts)


class Genes(Value):
    model_config = ConfigDict(extra="forbid")  # to skip a stored step would place new cells wrongly

    family: Literal["genes"] = "genes"
    genes: list[str]
    depth: float
    centre: np.ndarray
    loadings: np.ndarray
    min_counts: int = 0
    columns: list[str] = []
    """All the columns that held counts, if the study's table was an ordinary one."""
    scaled_cells: np.ndarray | None = None
    """If the study's values were scaled, the features of a few of its cells, by which its own file is known."""

    @property
    def expected(self) -> list[str]:
        return []

    @property
    def names(self) -> list[str]:
        return [f"PC{number}" for number in range(1, self.loadings.shape[1] + 1)]

    def encode(self, table: Table) -> np.ndarray:
        counts = table.scaled or table.counts or self._among_columns(table)
        absent = sorted({*self.genes} - {*(counts.genes if counts else ())})
        if counts is None or len(absent) > len(self.genes) / 4:
            raise InputError(f"{table.source}: it lacks {len(absent):,} of the study's genes: {listing(absent)}.")
        if are_raw(counts.matrix) != bool(self.depth):
            was = "raw counts" if self.depth else "normalised values"
            raise InputError(f"{table.source}: the study had {was}, and this has not. Name another data.layer.")
        scores = project(counts.matrix, counts.genes, self.genes, self.depth, self.centre, self.loadings)
        if self.scaled_cells is not None and _is_centred(counts.matrix) and not _holds(scores, self.scaled_cells):
            raise InputError(
                f"{table.source}: its genes were scaled by its own cells' means, and the study's by others. "
                'Scale both together, or run the study on unscaled values, such as data.layer = "raw".'
            )
        if self.min_counts:
            scores[counts.matrix.sum(axis=1) < self.min_counts] = np.nan
        return scores

    def _among_columns(self, table: Table) -> Counts | None:
        if table.columns.keys().isdisjoint(self.genes):
            return None
        names = self.columns or count_columns(table, Data(), {*table.annotations}, whole=False)
        return counts_of(table, [name for name in names if name in table.columns])


def _is_centred(matrix: Any) -> bool:
    """Whether most genes have a mean much nearer to 0 than chance would leave it."""
    sums, lengths = matrix.sum(axis=0), np.sqrt((matrix**2).sum(axis=0))
    return bool(np.mean(np.abs(sums[lengths > 0]) < 0.05 * lengths[lengths > 0]) > 0.5)


def _holds(scores: np.ndarray, cells: np.ndarray) -> bool:
    return any(np.isclose(scores, cell, 1e-3, 1e-3).all(axis=1).any() for cell in cells)


def encode_counts(table: Table, counts: Counts, data: Data) -> Encoded[Genes]:
    kept = _without_droplets(table, counts.matrix, data.min_counts)
    depth = usual_depth(kept)
    cells = fitted_cells(kept, depth)
    places = variable_genes(cells, _allowed(table, counts, data)) if cells.shape[0] else np.empty(0, int)
    if min(cells.shape[0], len(places)) < 3:
        raise InputError(f"{table.source}: {cells.shape[0]} cells have counts and {len(places)} genes vary; too few.")
    centre, loadings, variances = fit_components(cells[:, places])
    # Components of noise alone have nearly equal variances.
    count = min(len(variances), max(FEWEST_COMPONENTS, int((variances > 1.5 * variances[-1]).sum())))
    genes = [counts.genes[place] for place in places]
    coding = Genes(
        genes=genes,
        depth=depth,
        centre=centre,
        loadings=loadings[:, :count].copy(),
        min_counts=data.min_counts or 0,
        columns=counts.genes if table.columns.keys() >= {*counts.genes} else [],
    )
    matrix = coding.encode(table)
    if counts.is_scaled:
        coding = coding.model_copy(update={"scaled_cells": matrix[:: 1 + len(matrix) // 5].copy()})
    notes = [
        f"Scaled each cell to {depth:,} counts, and took log(1 + x)."
        if depth
        else "Took the values as normalised already."
    ]
    if empty := np.isnan(matrix[:, 0]).sum():
        reason = f"fewer than {data.min_counts:,} counts" if data.min_counts else "no counts"
        notes.append(f"Left out {counted(empty, 'cell')} with {reason}, or with a missing value.")
    used = f"{count} principal components of the {len(genes):,} most variable of {len(counts.genes):,} genes"
    return Encoded(coding, matrix, "components", coding.names, count, {"variable genes": genes}, used, notes)


def _without_droplets(table: Table, matrix: Any, min_counts: int | None) -> Any:
    """The cells with enough counts. Where no limit is stated, stops at what looks like an unfiltered matrix.

    Empty droplets hold a little of every cell's RNA, and fall into many false groups. Where the cells begin is for
    their owner to say.
    """
    totals = matrix.sum(axis=1)
    if min_counts is not None:
        if min_counts and not are_raw(matrix):
            raise InputError(f"{table.source}: data.min_counts needs raw counts. Remove it, or name a data.layer.")
        return matrix[totals >= min_counts] if min_counts else matrix
    totals = np.sort(totals[totals > 0]).astype(float)
    if not len(totals) or not are_raw(matrix):
        return matrix
    # Droplets are many but hold few of the counts, so this is a cell however many there are.
    cell = totals[np.searchsorted(np.cumsum(totals), 0.75 * totals.sum())]
    for ratio, share in DROPLETS:
        shallow = totals[totals < cell / ratio]
        if len(shallow) > share * len(totals) and np.median(shallow) < MOST_IN_DROPLET:
            limit = max(math.sqrt(np.quantile(shallow, 0.9) * cell), cell / 10)
            raise InputError(
                f"{table.source}: {len(shallow):,} of {len(totals):,} rows look like empty droplets: they have about "
                f"{np.median(shallow):,.0f} counts, and the cells {cell:,.0f}. Use Cell Ranger's filtered matrix, or "
                f"leave them out with data.min_counts = {float(f'{limit:.2g}'):.0f}. 0 keeps every row."
            )
    return matrix


def _allowed(table: Table, counts: Counts, data: Data) -> np.ndarray:
    if unknown := sorted({*data.columns, *data.exclude} - {*counts.genes, *table.columns}):
        raise InputError(f"{table.source}: there is no gene {listing(unknown)}. Correct data.columns or data.exclude.")
    return np.isin(counts.genes, data.columns or counts.genes) & ~np.isin(counts.genes, data.exclude)


def variable_genes(cells: Any, allowed: np.ndarray) -> np.ndarray:
    """Those whose variance is highest beside that of genes with a like mean."""
    from scipy.ndimage import median_filter

    mean = cells.mean(axis=0)
    variance = (cells**2).mean(axis=0) - mean**2
    seen = np.bincount(cells.indices[cells.data != 0], minlength=len(mean)) >= 3
    order = np.flatnonzero(allowed & seen & (variance > 1e-12))
    order = order[np.argsort(mean[order], kind="stable")]
    excess = variance[order] - median_filter(variance[order], 1 + len(order) // 50, mode="nearest")
    return np.sort(order[np.argsort(-excess, kind="stable")[:VARIABLE_GENES]])
