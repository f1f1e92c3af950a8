import sqlite3

import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import blobs, cli, read_csv
from scipy import sparse

import blindtune
from blindtune.errors import InputError

TABLE, CLASSES = blobs(600)


@pytest.fixture
def done(study):
    """Only half of its rows are searched and vote."""
    return study(TABLE, {"cluster.sample_rows": 300})


def test_own_rows_keep_their_groups_and_new_ones_fade_with_distance(done):
    labels, (placed, drift) = done.labels(), done.apply_with_drift(TABLE)
    assert placed.iloc[:, :-1].equals(labels.drop(columns="fit_cluster"))
    assert not drift.drifted

    fresh = done.apply(blobs(1_500, seed=1)[0])
    assert 0.01 < (fresh["cluster"] == -1).mean() < 0.08
    assert ((fresh["novelty"] >= 0.96) == (fresh["cluster"] == -1)).all()
    away = done.apply(pd.DataFrame([[12, 0, 0, step] for step in (0, 2.5, 6, 60)], columns=TABLE.columns))
    assert away["novelty"].is_monotonic_increasing
    assert away["confidence"].is_monotonic_decreasing
    assert away["confidence"][0] > 0.9 > away["confidence"][1] > away["confidence"][3] == 0
    assert away.iloc[-1].filter(regex="^(cluster|level_.)$").eq(-1).all()

    (done.path / "_state/baseline.npz").write_bytes(b"")
    with pytest.raises(InputError, match="resume"):
        done.apply(TABLE)


def test_strict_writes_its_result_and_exits_1_for_a_new_kind(done, tmp_path):
    blobs(300, seed=1)[0].to_csv(tmp_path / "same.csv", index=False)
    assert "No drift" in cli("apply", done.path, tmp_path / "same.csv", "--strict").stderr
    blobs(400, groups=4, seed=1)[0].to_csv(tmp_path / "more.csv", index=False)
    said = cli("apply", done.path, tmp_path / "more.csv", "--strict", "--out", tmp_path / "out.csv", expect=1).stderr
    assert "may be a new group" in said
    assert "x3: mean" in said
    assert {row["cluster"] for row in read_csv(tmp_path / "out.csv")[3::4]} == {"-1"}
    assert "has drifted" in cli("apply", done.path, tmp_path / "more.csv").stderr


def test_rules_follow_a_revision(done):
    database = sqlite3.connect(":memory:")
    TABLE.to_sql("t", database, index=False)
    done.revise(merge=[0, 1])
    revised = blindtune.open_study(done.path)
    sql = (revised.path / "rules.sql").read_text()
    assert (np.ravel(database.execute(f"SELECT {sql} FROM t").fetchall()) == revised.labels()["cluster"]).mean() > 0.99
    groups = revised.groups().query(f"level == {revised.summary['level']}")
    assert groups["group"].tolist() == list(revised.apply_with_drift(TABLE)[1].groups) == [0, 2]
    counts = [database.execute(f"SELECT count(*) FROM t WHERE {rule}").fetchone()[0] for rule in groups["rule"]]
    assert counts == [400, 200]
    assert "## Rules" in (revised.path / "report.md").read_text()


def test_absent_genes_are_named_and_count_as_drift(study):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(1, 3, (3, 400))[np.arange(240) % 3]).astype(np.float32)
    cells, said = anndata.AnnData(sparse.csr_matrix(counts)), []
    cells.var_names = [f"gene{number}" for number in range(400)]
    done = study(cells)
    drift = done.apply_with_drift(cells[:, 80:].copy(), say=said.append)[1]
    assert drift.drifted
    assert drift.absent_genes == pytest.approx(0.2, abs=0.02)
    assert "gene0" in said[-1]
    assert not (done.path / "rules.sql").exists()
