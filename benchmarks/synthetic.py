"""Tables whose answer is known: some without groups, and some with planted ones."""

import itertools

import numpy as np

KINDS = ("round", "correlated", "uniform", "skewed", "heavy_tailed", "ratings", "binary", "curved_band")
SHAPES = ((200, 10), (500, 2), (800, 5), (300, 100), (3000, 3), (1500, 20))


def structureless(kind, rows, columns, seed):
    rng = np.random.default_rng(seed)
    normal = rng.normal(size=(rows, columns))
    shared = rng.normal(size=(rows, 2)) @ rng.normal(size=(2, columns))
    if kind == "round":
        return normal
    if kind == "correlated":
        return shared + 0.5 * normal
    if kind == "uniform":
        return rng.uniform(size=(rows, columns))
    if kind == "skewed":
        return np.exp(0.7 * normal + 0.3 * shared)
    if kind == "heavy_tailed":
        return normal / np.sqrt(rng.chisquare(3, (rows, 1)) / 3)
    if kind == "ratings":
        return np.clip(np.round(3 + normal + 0.4 * shared), 1, 5)
    if kind == "binary":
        return (normal + 0.3 * shared + rng.normal(0, 0.4, columns) > 0).astype(float)
    angle = rng.uniform(0, np.pi, rows)
    band = 0.1 * normal
    band[:, :2] += np.column_stack([np.cos(angle), np.sin(angle)])
    return band @ np.linalg.qr(rng.normal(size=(columns, columns)))[0]


def structureless_suite(seed=0):
    """Each kind in each shape. Discrete kinds get enough columns to have distinct rows."""
    for index, (kind, (rows, columns)) in enumerate(itertools.product(KINDS, SHAPES)):
        columns = max(columns, {"binary": 8, "ratings": 3}.get(kind, 2))
        yield f"{kind}_{rows}x{columns}", structureless(kind, rows, columns, 1000 * seed + index)


def two_blobs(rows, columns, seed):
    """Seven deviations apart, in one column only."""
    rng = np.random.default_rng(seed)
    matrix, classes = rng.normal(size=(rows, columns)), rng.integers(2, size=rows)
    matrix[:, 0] += 7 * classes
    return matrix, classes


def planted(rows, columns=50, seed=0):
    """Eight round groups, of which the last holds 1% of the rows."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(0, 1.5, (8, columns)).astype(np.float32)
    classes = rng.choice(8, rows, p=[0.25, 0.2, 0.15, 0.14, 0.1, 0.1, 0.05, 0.01])
    return centres[classes] + rng.standard_normal((rows, columns), np.float32), classes
