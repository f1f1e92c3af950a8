"""Planted groups as each kind of input. Each function writes a file, and gives it with the options that it needs."""

from functools import partial

import measuring
import numpy as np
import pandas as pd
import synthetic
from scipy import sparse

TOPICS = (
    "card payment refund invoice", "flight hotel luggage visa", "password login account email",
    "recipe oven flour dinner", "engine tyre petrol garage", "fever doctor tablet cough",
)  # fmt: skip
FILLERS = "my the a about help with please need today again where is new old broken late why how when wrong lost"


def numbers(columns, folder, rows):
    return [measuring.save(folder / "table.parquet", synthetic.planted(rows, columns)[0])]


def mixed(folder, rows):
    """Ten measures with 2% empty cells, a category, a flag and a date."""
    (matrix, classes), rng = synthetic.planted(rows, 10), np.random.default_rng(0)
    frame = pd.DataFrame(np.where(rng.random(matrix.shape) < 0.02, np.nan, matrix)).add_prefix("x")
    frame["plan"] = np.array(list("ABCD"))[(classes + (rng.random(rows) < 0.2)) % 4]
    frame["member"] = rng.choice(["yes", "no"], rows)
    frame["joined"] = np.datetime64("2020-01-01") + rng.integers(2000, size=rows)
    frame.to_csv(folder / "table.csv", index=False)
    return [folder / "table.csv"]


def vectors(columns, folder, rows):
    pd.DataFrame({"vector": list(synthetic.planted(rows, columns)[0])}).to_parquet(folder / "table.parquet")
    return [folder / "table.parquet"]


def counts(genes, folder, rows):
    """Eight kinds of cell, with about 5% of the entries filled."""
    import anndata

    rng = np.random.default_rng(0)
    rates = 0.02 * np.exp(rng.normal(0, 1.4, genes) + 2 * (rng.random((8, genes)) < 0.03))
    blocks = np.array_split(rng.integers(8, size=rows), -(-rows // 1000))
    matrix = sparse.vstack([sparse.csr_matrix(rng.poisson(rates[own]).astype(np.float32)) for own in blocks])
    anndata.AnnData(matrix).write_h5ad(folder / "cells.h5ad")
    return [folder / "cells.h5ad"]


def texts(folder, rows):
    rng, fillers = np.random.default_rng(0), FILLERS.split()
    words = ([*rng.choice(fillers, 6), *rng.choice(topic.split(), 3)] for topic in rng.choice(TOPICS, rows))
    pd.DataFrame({"text": [" ".join(rng.permutation(own)) for own in words]}).to_csv(folder / "texts.csv", index=False)
    return [folder / "texts.csv", "--text", "text"]


def fits(folder, rows):
    from astropy.table import Table

    Table(synthetic.planted(rows, 12)[0]).write(folder / "table.fits")
    return [folder / "table.fits"]


def fcs(folder, rows):
    import flowio

    with (folder / "table.fcs").open("wb") as file:
        flowio.create_fcs(file, np.exp(synthetic.planted(rows, 12)[0]).ravel(), [f"CD{n}" for n in range(12)])
    return [folder / "table.fcs"]


KINDS = {
    "narrow": partial(numbers, 6),
    "wide": partial(numbers, 300),
    "mixed": mixed,
    "vectors": partial(vectors, 384),
    "counts": partial(counts, 2_000),
    "atlas": partial(counts, 20_000),
    "texts": texts,
    "fits": fits,
    "fcs": fcs,
}
