"""`--batch`: the corrections, the choice among them, and all that must follow it."""

import runpy
import shlex
import sys
import tomllib

import numpy as np
import pandas as pd
import pytest
from helpers import SMALL
from sklearn.metrics import adjusted_rand_score

import blindtune
from blindtune.errors import InputError
from blindtune.features.extract import extract_features
from blindtune.features.followed import followed_columns
from blindtune.features.opening import open_table
from blindtune.features.spec import Data
from blindtune.maps.corrections import Assessment, mildest_of_the_best
from blindtune.metrics.batches import mixing, mixing_by_group, neighbor_mixing, neighbors_kept
from blindtune.modes.cluster.findings import Split
from blindtune.modes.cluster.validation.observations import observe
from blindtune.modes.cluster.validation.separation import within_batches

STANDARD = {"optimize.fixed_overrides": {"preparation": "standard"}, "optimize.n_trials": 8}


def in_batches(kinds, shift=2.5, rows=40, seed=0):
    """`kinds` lists the classes of each batch. Classes and shifts are the same for every seed."""
    fixed = np.random.default_rng(0)
    centres, shifts = 3 * fixed.normal(size=(4, 10)), shift * fixed.normal(size=(4, 10))
    batches, classes = np.repeat([(n, kind) for n, some in enumerate(kinds) for kind in some], rows, axis=0).T
    matrix = centres[classes] + shifts[batches] + np.random.default_rng(seed + 1).normal(size=(len(classes), 10))
    return pd.DataFrame(matrix.round(4)).add_prefix("x").assign(site=[f"s{n}" for n in batches]), classes


def features_of(table, **keys):
    return extract_features(open_table(table, Data(**keys)), Data(**keys))


class TestMeasures:
    batches = np.arange(600) % 2

    def test_mixing_runs_from_groups_that_are_the_batches_to_groups_that_ignore_them(self):
        assert mixing(self.batches, self.batches) == pytest.approx(0)
        assert mixing(np.random.default_rng(0).integers(100, size=600), self.batches) > 0.9

    def test_a_group_mixes_fully_when_it_has_the_tables_proportions(self):
        groups, batches = np.repeat([0, 0, 1, 1], [90, 10, 9, 1]), np.repeat([0, 1, 0, 1], [90, 10, 9, 1])
        assert mixing_by_group(groups, batches) == pytest.approx([1, 1])
        assert mixing_by_group(batches, batches) == pytest.approx([0, 0])

    def test_neighbours_show_a_shift_and_a_shuffle(self):
        rng = np.random.default_rng(0)
        points = rng.normal(size=(600, 3))
        shifted = points + 20 * self.batches[:, None]
        assert neighbor_mixing(points, self.batches) > 0.95
        assert neighbor_mixing(shifted, self.batches) == 0
        assert neighbors_kept(points, shifted, self.batches) == 1
        assert neighbors_kept(points, rng.permutation(points), self.batches) < 0.1

    @pytest.mark.parametrize(
        ("measures", "chosen"),
        [
            ([(0.1, 1, 1), (0.5, 1, 1), (0.9, 0.9, 1)], "harmony"),
            ([(0.1, 1, 1), (0.9, 1, 1), (0.98, 0.95, 1)], "center"),
            ([(0.7, 1, 1), (1, 1, 0.7), (1, 0.6, 1)], "none"),
        ],
    )
    def test_the_mildest_correction_that_mixes_without_erasing_is_chosen(self, measures, chosen):
        assessments = [
            Assessment(correction=name, trial_id=0, mixing=mixed, kept=kept, clarity=clarity)
            for name, (mixed, kept, clarity) in zip(("none", "center", "harmony"), measures, strict=True)
        ]
        assert mildest_of_the_best(assessments, 1000) == chosen


class TestCorrections:
    def test_centring_is_what_pandas_gives(self):
        table, _ = in_batches([(0, 1), (0, 1, 2)])
        numbers = table.drop(columns="site")
        expected = numbers - numbers.groupby(table.site).transform("mean") + numbers.mean()
        assert features_of(table, batch="site").corrected("center").matrix == pytest.approx(expected, abs=1e-4)

    @pytest.mark.parametrize("method", ["center", "harmony"])
    def test_the_encoder_moves_own_rows_known_batches_and_new_ones(self, method):
        table, classes = in_batches([(0, 1, 2)] * 2, shift=0.8)
        features = features_of(table, batch="site").corrected(method)
        encoder = features.encoder
        assert np.array_equal(features.matrix, features_of(table, batch="site").corrected(method).matrix)
        assert np.array_equal(encoder.encode(encoder.open(table[::-7])), features.matrix[::-7])

        new, new_classes = in_batches([(0, 1, 2)] * 3, shift=0.8, seed=1)
        moved = pd.DataFrame(encoder.encode(encoder.open(new))).groupby([new.site, new_classes]).mean()
        misses = moved.sub(pd.DataFrame(features.matrix).groupby(classes).mean(), level=1)
        assert np.linalg.norm(misses, axis=1).max() < 1.2  # uncorrected, the new batch is over 2 away
        assert "s2 (120 rows)" in encoder.remarks(encoder.open(new))[-1]
        assert "without a correction" in encoder.remarks(encoder.open(new[-5:]))[-1]
        assert "no column 'site'" in encoder.remarks(encoder.open(new.drop(columns="site")))[-1]

    @pytest.mark.parametrize(("column", "message"), [("x0", "like an id or a measure"), ("sight", "no column 'sight'")])
    def test_a_column_that_holds_no_batches_is_refused(self, column, message):
        with pytest.raises(InputError, match=message):
            features_of(in_batches([(0,), (0,)])[0], batch=column)

    def test_steps_that_a_correction_blurs_still_guard_the_test(self):
        rng = np.random.default_rng(0)
        ratings = rng.integers(1, 6, (200, 3)).astype(np.float32)
        moved = ratings + 0.01 * (np.arange(200) % 4)[:, None]
        steps = observe(moved, np.ones(200, int), "none", 3, "euclidean", rng, ratings).steps
        assert steps.sum(axis=0) == pytest.approx([1, 1, 1])

    def test_a_valley_between_batches_is_no_evidence(self):
        split = Split(level=1, group=0, other=1, rows=9, statistic=1, p_raw=0, closeness=0, histograms=[])
        groups = np.arange(100) % 2
        assert within_batches([split], groups[None], groups)[0].p_raw == 1
        assert within_batches([split], groups[None], np.arange(100) // 50)[0].p_raw == 0


class TestStudies:
    def test_everything_follows_the_chosen_correction(self, study, tmp_path, monkeypatch):
        table, classes = in_batches([(0, 1, 2)] * 2)
        table.to_csv(path := tmp_path / "table.csv", index=False)
        done = study(path, STANDARD, batch="site")
        assert adjusted_rand_score(classes, done.labels().cluster) == 1
        assert {*pd.read_csv(done.path / "trials.csv")["param.correction"]} == {"none", "center", "harmony"}
        assert tomllib.loads((done.path / "best_overrides.toml").read_text())["correction"] == "center"
        assert pd.read_csv(done.path / "groups.csv").batch_mixing.min() > 0.9
        assert "were each centred" in (done.path / "report.md").read_text()

        new, new_classes = in_batches([(0, 1, 2)] * 3, seed=1)
        assert not done.apply_with_drift(new, say=lambda _: None)[1].columns
        placed = done.apply(pd.concat([table, new], ignore_index=True), say=lambda _: None).cluster
        assert placed[: len(table)].tolist() == done.labels().cluster.tolist()
        assert adjusted_rand_score([*classes, *new_classes], placed) > 0.95

        monkeypatch.setattr(sys, "argv", [str(done.path / "reproduce.py"), str(path), str(tmp_path / "again.csv")])
        runpy.run_path(sys.argv[0], run_name="__main__")
        assert adjusted_rand_score(classes, pd.read_csv(tmp_path / "again.csv").cluster) > 0.95

        uncorrected = done.record.findings["corrections"]["assessments"][0]["trial_id"]
        done.revise(trial=uncorrected)
        assert adjusted_rand_score(table.site + classes.astype(str), done.labels().cluster) > 0.95
        assert "cannot be told apart" in done.answer()[1]

    def test_a_random_batch_changes_nothing(self, study):
        table = in_batches([(0, 1, 2, 3)])[0].drop(columns="site")
        done = study(table, STANDARD, batch=np.random.default_rng(0).integers(3, size=len(table)))
        assert done.winner.params["correction"] == "none"
        assert done.labels().cluster.tolist() == study(table, STANDARD).labels().cluster.tolist()

    @pytest.mark.parametrize("correction", ["none", "center"])
    def test_batches_that_are_the_classes_give_no_groups_and_a_warning(self, study, correction):
        fixed = {"optimize.fixed_overrides": {"preparation": "standard", "correction": correction}}
        done = study(in_batches([(0,), (1,)], rows=80)[0], fixed, batch="site")
        assert done.summary["verdict"] != "groups"
        assert "batch and groups cannot be told apart" in done.answer()[1]

    def test_without_harmony_the_other_two_are_searched(self, study, monkeypatch):
        monkeypatch.setattr("blindtune.maps.corrections.has_harmony", lambda: False)
        table = in_batches([(0, 1)] * 2)[0]
        done = study(table, STANDARD | {"optimize.n_trials": 1}, batch="site")
        assert {trial.params["correction"] for trial in done.record.trials} == {"none", "center"}
        assert any(".[harmony]" in note for note in done.record.notes)
        with pytest.raises(InputError, match="Harmony is not installed"):
            study(table, {"optimize.fixed_overrides": {"correction": "harmony"}}, batch="site")
        with pytest.raises(InputError, match="--batch"):
            study(table, {"optimize.fixed_overrides": {"correction": "center"}})

    def test_a_map_mixes_the_batches(self, inline, no_figures, tmp_path):
        table, _ = in_batches([(0, 1, 2)] * 2)
        options = {"mode": "embedding", "space": {"n_neighbors": [15]}, "settings": {"embedding.epochs": 30}}
        done = blindtune.run(table, tmp_path / "map", batch="site", **options)
        points = pd.read_csv(done.path / "embedding.csv").filter(like="umap").to_numpy()
        assert neighbor_mixing(points, pd.factorize(table.site)[0]) > 0.9
        assert "correction = center" in done.answer()[1]

    def test_the_estimator_takes_batches_beside_an_array(self, inline, no_figures):
        table, classes = in_batches([(0, 1, 2)] * 2)
        matrix = table.drop(columns="site").to_numpy()
        search = blindtune.ClusterSearch(settings=SMALL | STANDARD).fit(matrix, batch=table.site.to_numpy())
        assert adjusted_rand_score(classes, search.labels_) == 1
        assert search.predict(matrix[::9], batch=table.site[::9].to_numpy()).tolist() == search.labels_[::9].tolist()


class TestUnusedColumns:
    def test_the_answer_gives_the_option_to_type(self, study):
        name = "lab's $site"
        table = in_batches([(0, 1)] * 2)[0].rename(columns={"site": name})
        warning = study(table, {"data.exclude": [name]}).answer()[1]
        assert shlex.split(warning[warning.index("--batch") :]) == ["--batch", name]

    def test_a_batch_that_was_taken_as_a_feature_is_named_too(self):
        table, _ = in_batches([(0, 1)] * 2)
        (found,) = followed_columns(features_of(table), pd.factorize(table.site)[0])
        assert (found.column, found.share, found.is_feature) == ("site", 1, True)

    def test_obs_counts_but_labels_ids_and_unrelated_columns_do_not(self):
        import anndata

        table, classes = in_batches([(0, 1)] * 2)
        obs = table[["site"]].assign(kind=classes, barcode=[f"c{n}" for n in table.index], coin=table.index % 2)
        cells = anndata.AnnData(table.drop(columns="site").to_numpy(), obs.rename(index=str))
        groups = pd.factorize(table.site + classes.astype(str))[0]
        assert [found.column for found in followed_columns(features_of(cells, label="kind"), groups)] == ["site"]
