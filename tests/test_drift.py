import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

from blindtune.features.extract import extract_features
from blindtune.features.opening import open_table
from blindtune.features.spec import Data
from blindtune.new_rows.drift import ALPHA, compare_columns, largest_novel_group, novel_rows_drifted, shares_drifted
from blindtune.new_rows.profiles import profile_columns
from blindtune.new_rows.values import single_columns


def customers(rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "income": rng.lognormal(10.5, 0.5, rows).round(),
            "spending": np.where(rng.random(rows) < 0.05, np.nan, rng.lognormal(6, 1.2, rows)),
            "price": rng.choice([4.99, 9.99, 19.99], rows),
            "plan": rng.choice(["basic", "plus", "pro"], rows),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1_000, rows), "D"),
        }
    )


@pytest.fixture(scope="module")
def drifted():
    features = extract_features(open_table(customers(1_500, 0), Data()), Data())
    columns = single_columns(features.encoder)
    then = profile_columns(columns, features.table)

    def texts_by_column(new):
        now = profile_columns(columns, features.encoder.open(new))
        return {change.column: change.text for change in compare_columns(columns, then, now) if change.drifted}

    return texts_by_column


@pytest.mark.parametrize("rows", [1, 10, 100, 1_000, 50_000])
def test_fresh_samples_do_not_drift(drifted, rows):
    assert not any(drifted(customers(rows, seed)) for seed in range(1, 6))


def test_a_trifle_is_no_drift_however_large_the_table(drifted):
    new = customers(50_000, 1)
    assert not drifted(new.assign(income=new.income * 1.03, price=new.price + 0.01))


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("income", lambda cells: cells / 1_000, ", now 38.7 (80% from"),
        ("spending", lambda cells: cells * 0.4, ", now 3"),
        ("spending", lambda cells: cells.mask(cells.index % 2 == 0), "empty in 5% of rows, now 5"),
        ("plan", lambda cells: cells.replace("pro", "max"), "other values (such as max) in 0% of rows, now 3"),
        ("joined", lambda cells: cells + pd.Timedelta(days=730), ", now 2023-"),
    ],
)
def test_the_column_that_moved_is_named_in_its_units(drifted, column, change, words):
    new = customers(400, 1)
    found = drifted(new.assign(**{column: change(new[column])}))
    assert list(found) == [column]
    assert words in found[column]


@pytest.mark.parametrize("novel", range(4, 14))
def test_novel_rows_are_tested_as_fisher_did(novel):
    expected = fisher_exact([[novel, 40 - novel], [8, 192]], alternative="greater").pvalue < ALPHA
    assert novel_rows_drifted(np.arange(200) < 8, np.arange(40) < novel) == expected


def test_shares_must_move_beyond_chance_and_far_enough():
    assert shares_drifted(np.array([500, 500, 0]), np.array([700, 300, 0]))
    assert not shares_drifted(np.array([500, 500]), np.array([7, 3]))
    assert not shares_drifted(np.array([500_000, 500_000]), np.array([530_000, 470_000]))


def test_only_novel_rows_that_lie_together_make_a_new_group():
    points, is_novel = np.random.default_rng(0).normal(size=(500, 4)), np.arange(500) < 100
    assert largest_novel_group(points, is_novel) == 0
    assert largest_novel_group(points + 10 * is_novel[:, None], is_novel) == 0.2
