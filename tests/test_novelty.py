import numpy as np
import pytest
from scipy.stats import kstest
from sklearn.neighbors import NearestNeighbors

from blindtune.new_rows.novelty import NOVEL, NoveltyScale


def two_groups(rows, seed):
    """A tight one and a wide one, which differ in the first two of six columns."""
    rng, is_wide = np.random.default_rng(seed), np.arange(rows)[:, None] % 2
    return (rng.normal(size=(rows, 6)) * (1 + 2 * is_wide) + is_wide * [20, 20, 0, 0, 0, 0]).astype(np.float32)


def novelty(study, new, unseen_categories=0, voting_columns=6):
    search = NearestNeighbors(n_neighbors=10).fit(study[:, :voting_columns])
    scale = NoveltyScale(study, search.kneighbors()[::-1], np.ones(len(study), bool), study.shape[1])
    return scale.novelty(new, search.kneighbors(new[:, :voting_columns])[::-1], np.full(len(new), unseen_categories))


def test_the_novelty_of_fresh_rows_is_uniform():
    assert kstest(novelty(two_groups(2_000, 0), two_groups(2_000, 1)), "uniform").statistic < 0.05


@pytest.mark.parametrize("rows", [30, 100])
def test_small_studies_refuse_no_more_than_large_ones(rows):
    refused = [novelty(two_groups(rows, seed), two_groups(100, 1_000 + seed)) >= NOVEL for seed in range(40)]
    assert 0.02 < np.mean(refused) < 0.055


def test_a_row_is_novel_in_a_column_that_the_vote_ignores():
    new = two_groups(200, 1) + np.float32([0, 0, 0, 0, 0, 25])
    assert (novelty(two_groups(1_000, 0), new, voting_columns=2) >= NOVEL).mean() > 0.95


def test_the_studys_own_rows_are_not_novel_and_an_unseen_category_counts():
    study, new = two_groups(500, 0), two_groups(200, 1)
    assert not novelty(study, study).any()
    assert novelty(study, new).mean() + 0.15 < novelty(study, new, 1).mean() < novelty(study, new, 2).mean()
