"""Flags, categories and years count as far as other columns bear them out."""

import numpy as np
import pandas as pd
import pytest
import synthetic
from sklearn.metrics import adjusted_rand_score

from blindtune.features.extract import extract_features
from blindtune.features.influence import influences
from blindtune.features.opening import open_table
from blindtune.features.spec import Data
from blindtune.maps.preparations import suited_preparations


def features_of(table):
    return extract_features(open_table(table, Data()), Data())


def spreads(table):
    features = features_of(table)
    return pd.Series(features.matrix.std(axis=0), features.names)[features.n_measures :]


@pytest.mark.parametrize("seed", range(8))
def test_columns_that_go_with_nothing_get_next_to_no_weight(seed):
    table, _ = synthetic.with_side_columns(seed)
    assert {name.split(" = ")[0] for name in spreads(table).index} == {name for name in table if name[0] != "x"}
    assert spreads(table).max() < 0.15


def test_categories_that_go_together_count_beside_few_measures():
    weights = spreads(synthetic.groups_in_categories(0, measures=1, categories=10, faithful=0.6)[0])
    assert weights.filter(like="question").min() > 5 * weights.filter(like="sex").max()


def test_a_number_with_few_values_stays_a_measure_where_others_go_with_it():
    table, classes = synthetic.with_side_columns(0)
    assert "legs" not in spreads(table.assign(legs=2 * classes + np.arange(len(table)) % 2))


def test_the_measures_alone_are_among_the_candidates():
    features = features_of(synthetic.groups_in_categories(0)[0])
    assert {"standard", "standard+measures+local"} <= {*suited_preparations(features, Data(), features.matrix)}


def test_idle_side_columns_leave_the_measures_all_their_preparations():
    table, _ = synthetic.with_side_columns(3)
    mixed, plain = (features_of(columns) for columns in (table, table.filter(regex=r"^x\d")))
    names = [name.replace("+measures", "") for name in suited_preparations(mixed, Data(), mixed.matrix)]
    assert names == suited_preparations(plain, Data(), plain.matrix)


def test_the_influence_of_a_column_is_its_share_of_the_variance_between_groups():
    rng, classes = np.random.default_rng(0), np.arange(400) % 2
    table = pd.DataFrame(rng.normal(size=(400, 3)) + np.outer(classes, [2, 0, 8]), columns=["near", "idle", "far"])
    found = influences(features_of(table), classes, np.arange(400), "none")
    between = table.groupby(classes).mean().var()
    assert [one.column for one in found] == ["far", "near", "idle"]
    assert {one.column: one.share for one in found} == pytest.approx(dict(between / between.sum()), abs=1e-3)
    assert found[0].weight == pytest.approx(table.far.std() / table.std().median(), abs=0.01)


def test_four_side_columns_cut_no_group_and_the_answer_says_what_counted(study):
    table, classes = synthetic.with_side_columns(3)
    done = study(table)
    assert adjusted_rand_score(classes, done.labels().cluster) > 0.9
    (line,) = (line for line in done.answer() if line.startswith("The differences between the groups owe most to x"))
    assert all(name in line.partition("next to no weight")[2] for name in table if name[0] != "x")
    assert (done.path / "report.md").read_text().count("The differences between the groups") == 2
