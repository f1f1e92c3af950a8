"""Tables whose answer is known: some without groups, and some with planted ones."""

import itertools

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from sklearn.datasets import make_s_curve, make_swiss_roll

KINDS = (
    "round", "correlated", "uniform", "skewed", "heavy_tailed", "ratings", "binary", "counts", "rounded", "simplex",
    "clipped", "banana", "curved_band", "s_curve", "words", "intensities", "swiss_roll", "ring", "sphere", "pareto",
    "flags_beside_measures", "one_hot", "copied", "years",
)  # fmt: skip
SHAPES = ((60, 4), (200, 10), (500, 2), (300, 50), (1000, 5))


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
    if kind == "counts":  # one population, at uneven depths
        counts = rng.poisson(np.exp(rng.normal(0, 0.6, (rows, 1)) + rng.normal(-0.3, 1.2, max(30, 5 * columns))))
        return np.log1p(1e4 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    if kind == "words":  # short texts on one topic
        usage = 1 / np.arange(1, 50 * columns + 1)
        return rng.poisson(usage / usage.sum() * rng.lognormal(2.5, 0.7, (rows, 1))).astype(float)
    if kind == "intensities":  # one population in a mass cytometer, which spreads each count over the unit below it
        counts = rng.poisson(np.exp(rng.normal(1.5, 1.2, columns) + normal + 0.2 * shared))
        return np.maximum(counts - rng.uniform(size=counts.shape), 0)
    if kind == "rounded":
        return np.column_stack([np.clip(np.round(3 * normal[:, 0]), -9, 9), normal[:, 1:]])
    if kind == "simplex":
        return rng.dirichlet(np.full(columns + 1, 1.5), rows)
    if kind == "clipped":
        return np.maximum(normal + 0.3 * shared, -0.5)
    if kind == "banana":
        return np.column_stack([normal[:, 0] ** 2 + 0.4 * normal[:, 1], normal[:, :1], normal[:, 2:]])
    if kind == "s_curve":
        return make_s_curve(rows, noise=0.05, random_state=seed)[0]
    if kind == "swiss_roll":
        return make_swiss_roll(rows, noise=0.3, random_state=seed)[0]
    if kind == "sphere":
        return normal / np.linalg.norm(normal, axis=1, keepdims=True) + 0.03 * rng.normal(size=normal.shape)
    if kind == "pareto":
        return rng.pareto(2, (rows, columns))
    if kind == "flags_beside_measures":
        return np.column_stack([normal, rng.random((rows, 2)) < [0.5, 0.2]])
    if kind == "one_hot":
        return np.column_stack([normal, np.eye(4)[rng.integers(4, size=rows)]])
    if kind == "copied":  # as after a careless join
        return np.repeat(normal.round(3), rng.integers(1, 9, rows), axis=0)
    if kind == "years":
        return np.column_stack([normal, rng.integers(2019, 2023, rows)])
    angle = rng.uniform(0, np.pi * (1 + (kind == "ring")), rows)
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
    """Eight round groups, of which the last holds 0.1% of the rows. They lie apart in few columns too."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(0, 1.5 if columns >= 10 else 4, (8, columns)).astype(np.float32)
    classes = rng.choice(8, rows, p=[0.25, 0.2, 0.15, 0.14, 0.1, 0.1, 0.059, 0.001])
    return centres[classes] + rng.standard_normal((rows, columns), np.float32), classes


def parted_groups(seed):
    """Two to five single-peaked groups, well apart. With an odd seed they are skewed."""
    rng = np.random.default_rng(seed)
    count, columns, rows = rng.integers(2, 6), rng.choice([2, 5, 20]), rng.choice([200, 600])
    classes, spread = rng.integers(count, size=rows), rng.normal(size=(rows, columns))
    angles = 2 * np.pi * classes / count
    matrix = np.exp(0.5 * spread) * 1.5 if seed % 2 else spread
    matrix[:, :2] += 15 * np.column_stack([np.cos(angles), np.sin(angles)])
    return matrix @ np.linalg.qr(rng.normal(size=(columns, columns)))[0], classes


def clumps_in_a_field(columns, spread, seed):
    """Clumps of 80, 40 and 20 rows among 1,860, whose class is -1."""
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.repeat([-1, 0, 1, 2], [1860, 80, 40, 20]))
    matrix, centres = rng.normal(size=(2000, columns)), rng.normal(size=(3, columns))
    return np.where(classes[:, None] < 0, matrix, centres[classes] + spread * matrix), classes


def scattered_groups(seed):
    """Three to twelve round groups of unequal size, at least ten deviations apart."""
    rng = np.random.default_rng(seed)
    count, columns, rows = rng.integers(3, 13), rng.choice([2, 3, 6, 10, 30]), rng.choice([400, 800])
    while pdist(centres := rng.normal(0, rng.choice([16, 40]) if columns < 4 else 8, (count, columns))).min() < 10:
        pass
    shares = rng.dirichlet(np.full(count, 1.5)) + 0.06
    classes = rng.choice(count, rows, p=shares / shares.sum())
    return centres[classes] + rng.normal(size=(rows, columns)), classes


def with_side_columns(seed):
    """Planted groups in 2 to 8 measures, beside one to four flags, categories and years that go with nothing."""
    rng = np.random.default_rng(seed)
    groups, columns, rows = rng.integers(2, 6), rng.choice([2, 3, 4, 8]), rng.choice([300, 600])
    while pdist(centres := rng.normal(size=(groups, columns)) * 9 / columns**0.5).min() < 7:
        pass
    classes = rng.integers(groups, size=rows)
    table = pd.DataFrame(centres[classes] + rng.normal(size=(rows, columns))).add_prefix("x")
    sides = {
        "sex": ["female", "male"],
        "year": range(2019, 2019 + rng.integers(3, 8)),
        "region": list("NESWC")[: rng.integers(3, 6)],
        "member": [0, 0, 0, 1],
        "children": [0, 0, 1, 2, 3],
    }
    chosen = rng.permutation(list(sides))[: 1 + seed % 4]
    return table.assign(**{name: rng.choice(sides[name], rows) for name in chosen}), classes


def groups_in_categories(seed, measures=2, categories=6, faithful=0.85, shift=0.0):
    """Three groups that show in categories, each of which is right in a `faithful` share of the rows."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(3, size=450)
    table = pd.DataFrame(rng.normal(size=(450, measures)) + shift * rng.normal(size=(3, measures))[classes])
    answers = np.where(rng.random((categories, 450)) < faithful, classes, rng.integers(3, size=(categories, 450)))
    named = {f"question_{number}": np.array(["a", "b", "c"])[codes] for number, codes in enumerate(answers)}
    return table.add_prefix("x").assign(**named, sex=rng.choice(["female", "male"], 450)), classes
