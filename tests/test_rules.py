import sqlite3

import numpy as np
import pandas as pd
import pytest
from helpers import blobs
from hypothesis import given, settings
from hypothesis import strategies as st

from blindtune.features.extract import extract_features
from blindtune.features.opening import open_table
from blindtune.features.spec import Data
from blindtune.new_rows.rules import find_rules

GROUPS = np.arange(300) % 2
RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=300)


def rules_of(table, groups, **data):
    features = extract_features(open_table(table, Data(**data)), Data(**data))
    return find_rules(features, groups[np.unique(features.origin, return_index=True)[1]])


def in_sqlite(expression, table):
    """By hand, since pandas quotes names in its own way."""
    database = sqlite3.connect(":memory:")
    table.set_axis(range(table.shape[1]), axis=1).add_prefix("c").to_sql("t", database, index=False)
    for place, name in enumerate(table):
        quoted = name.replace('"', '""')
        database.execute(f'ALTER TABLE t RENAME COLUMN c{place} TO "{quoted}"')
    return np.array([value for (value,) in database.execute(f"SELECT {expression} FROM t")])


def either(first, second):
    return np.where(GROUPS == 0, np.array(first, object), np.array(second, object))


DAYS = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(RNG.uniform(0, 90, 300) + 100 * GROUPS, "D"))
TELLING_COLUMNS = {
    "tiny": 1e-12 * (5 * GROUPS + RNG.random(300)),
    "vast": 1.7e12 + 5 * GROUPS + RNG.random(300),
    "spelt in several ways": either(RNG.choice(["Gold", "gold ", "GOLD."], 300), RNG.choice(["tin", "lead"], 300)),
    "with a quote": either("o'clock'); DROP TABLE t; --", "other"),
    "answer": either("yes", "no"),
    "truth": GROUPS == 1,
    "one or two": GROUPS + 1,
    "postcode": either(10115, RNG.choice([20095, 80331], 300)).astype(int),
    "unanswered": either(RNG.choice(["?", "NA", None], 300), RNG.choice(["red", "green", "blue"], 300)),
    "coded": either(RNG.choice([-9999, np.nan], 300), RNG.random(300)).astype(float),
    "date": DAYS.dt.strftime("%Y-%m-%d"),
    "timestamp": DAYS,
    "signup date": DAYS.dt.strftime("%Y%m%d").astype(int),
    "last date": (DAYS - pd.Timestamp("1899-12-30")).dt.days,
    "ra": (RNG.uniform(-20, 20, 300) + 60 * GROUPS) % 360,
    "longitude": (RNG.uniform(-20, 20, 300) + 60 * GROUPS) % 360 - 180,
}


@pytest.mark.parametrize("name", TELLING_COLUMNS)
def test_a_database_finds_the_groups_by_any_kind_of_column(name):
    table = pd.DataFrame({"noise": NOISE, name: TELLING_COLUMNS[name]})
    rules = rules_of(table, GROUPS, columns=list(table), missing="median")
    assert (in_sqlite(rules.sql, table) == GROUPS).all()
    for group in (0, 1):
        assert ((in_sqlite(rules.short[group].condition, table) == 1) == (group == GROUPS)).mean() > 0.99


def test_true_and_false_in_a_file_match_a_database_that_holds_them_as_digits(tmp_path):
    table = pd.DataFrame({"noise": NOISE, "member": GROUPS == 1})
    table.to_csv(tmp_path / "t.csv", index=False)
    sql = rules_of(tmp_path / "t.csv", GROUPS).sql
    assert (in_sqlite(sql, table) == GROUPS).all()
    assert (in_sqlite(sql, table.astype({"member": str})) == GROUPS).all()


@settings(max_examples=15)
@given(st.text("ab\"'; -\n*/\\`]", min_size=1).map(lambda text: f'a"; DROP TABLE t{text}z'))
def test_a_name_stays_a_name(name):
    table = pd.DataFrame({"noise": NOISE, name: 5.0 * GROUPS + NOISE[::-1] / 10})
    assert (in_sqlite(rules_of(table, GROUPS).sql, table) == GROUPS).all()


def test_precision_and_recall_hold_on_new_rows_and_numbers_keep_their_holes():
    (table, classes), (new, new_classes) = blobs(3_000, apart=3.5), blobs(6_000, apart=3.5, seed=1)
    numbers = np.array([0, 2, 7])
    rules = rules_of(
        table.mask(np.random.default_rng(0).random(table.shape) < 0.02), numbers[classes], missing="median"
    )
    new = new.mask(np.random.default_rng(1).random(new.shape) < 0.02)
    assert list(rules.short) == [0, 2, 7]
    assert (in_sqlite(rules.sql, new) == numbers[new_classes]).mean() == pytest.approx(rules.agreement, abs=0.02)
    for group, rule in rules.short.items():
        met, members = in_sqlite(rule.condition, new) == 1, numbers[new_classes] == group
        assert members[met].mean() == pytest.approx(rule.precision, abs=0.04)
        assert met[members].mean() == pytest.approx(rule.recall, abs=0.04)


def test_a_threshold_is_a_round_number_and_an_unforeseen_empty_cell_gets_no_group():
    table = pd.DataFrame({"noise": NOISE, "income": 30_000 + 40_000 * GROUPS + 1_000 * NOISE[::-1]})
    rules = rules_of(table, GROUPS)
    assert rules.short[0].condition == '"income" < 50000'
    assert in_sqlite(rules.sql, table.assign(income=np.nan)).tolist() == [-1] * 300


def test_no_rule_is_given_where_none_is_faithful():
    rules = rules_of(blobs(300)[0], np.random.default_rng(0).integers(0, 3, 300))
    assert (rules.short, rules.sql) == ({}, None)
    assert rules.agreement < 0.5


def test_components_and_a_study_without_groups_get_no_rules():
    table, classes = blobs(300)
    assert rules_of(table, np.full(300, -1)) is None
    assert rules_of((table * [8, 4, 2, 1]).set_axis(["PC1", "PC2", "PC3", "PC4"], axis=1), classes) is None
