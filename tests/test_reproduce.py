"""reproduce.py, and the pipeline that users take away."""

import runpy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, read_csv, reproduce
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from blindtune.features.extract import extract_features
from blindtune.features.opening import open_table
from blindtune.features.spec import Data
from blindtune.modes.cluster.reproduce import _plain_columns, read_plain

FRAME, CLASSES = blobs(90)
DIRECT = {"reducer": ["none"], "min_cluster_size": [10]}


def imports_blindtune(done):
    return "blindtune" in (done.path / "reproduce.py").read_text()


@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.lists(st.sampled_from([1e-20, 1e-3, 1, 1e7, 1e17]), min_size=2, max_size=4),
    st.booleans(),
    st.booleans(),
)
def test_the_scripts_matrix_is_the_studys(tmp_path_factory, seed, scales, has_flag, as_csv):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("t") / ("t.csv" if as_csv else "t.parquet")
    frame = pd.DataFrame((rng.normal(size=(30, len(scales))) + rng.choice([0, 1e5], len(scales))) * scales).add_prefix(
        "x"
    )
    frame = frame.assign(flag=np.arange(30) % 2 * 5) if has_flag else frame
    frame.to_csv(path, index=False) if as_csv else frame.to_parquet(path)
    data = Data(path=str(path))
    features = extract_features(open_table(path, data), data)
    assert np.array_equal(read_plain(str(path), _plain_columns(features), "row")[1], features.matrix[features.origin])


@pytest.mark.parametrize("preparation", ["asinh+local", "peaks", "log+local"])
def test_a_plain_script_is_short_and_needs_no_blindtune(study, tmp_path, preparation):
    frame = FRAME.abs().assign(name=["=3+0", *(f"{row:03}" for row in range(1, 90))])
    done = study(frame, {"data.id": "name"}, space={"preparation": [preparation], "min_cluster_size": [15]})
    assert len((done.path / "reproduce.py").read_text().splitlines()) < 150 and not imports_blindtune(done)
    assert adjusted_rand_score(reproduce(done, frame, tmp_path), CLASSES) == 1
    assert [row["name"] for row in read_csv(tmp_path / "out.csv")[:2]] == ["'=3+0", "001"]


@pytest.mark.parametrize("form", ["thousands", "tabs", "empty", "workbook"])
def test_a_plain_script_stops_with_a_sentence_on_any_other_file(study, tmp_path, monkeypatch, form):
    done, path = study(FRAME, space=DIRECT), tmp_path / ("t.xlsx" if form == "workbook" else "t.csv")
    frame = FRAME.assign(x1={"thousands": "1,635.76", "empty": np.nan}.get(form, FRAME.x1))
    frame.to_excel(path) if form == "workbook" else frame.to_csv(path, sep="\t" if form == "tabs" else ",")
    monkeypatch.setattr(sys, "argv", ["reproduce.py", str(path), str(tmp_path / "out.csv")])
    with pytest.raises(SystemExit, match="is not a clean CSV or Parquet table"):
        runpy.run_path(done.path / "reproduce.py", run_name="__main__")
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.xlsx"])
def test_any_other_study_reads_its_table_through_blindtune(study, tmp_path, name):
    frame, path = (FRAME * 1000).map("{:,.2f}".format), tmp_path / name
    frame.to_excel(path, index=False) if "xlsx" in name else frame.to_csv(
        path, index=False, sep="\t" if "tsv" in name else ","
    )
    done = study(path, space=DIRECT)
    subprocess.run([sys.executable, done.path / "reproduce.py", path, tmp_path / "out.csv"], check=True)
    assert imports_blindtune(done) and adjusted_rand_score(pd.read_csv(tmp_path / "out.csv").cluster, CLASSES) == 1


@pytest.mark.parametrize("clusterer", ["leiden", "mixture", "ward"])
def test_any_clusterer_can_win_and_be_taken_away(study, tmp_path, clusterer):
    size = {"resolution": [0.1]} if clusterer == "leiden" else {"n_clusters": [2, 3, 4]}
    done = study(FRAME, space={"clusterer": [clusterer]} | size)
    for found in (
        done.labels()["cluster"],
        reproduce(done, FRAME, tmp_path),
        done.pipeline(FRAME.columns).fit_predict(FRAME),
    ):
        assert adjusted_rand_score(found, CLASSES) == 1
    assert f'clusterer = "{clusterer}"' in (done.path / "best_overrides.toml").read_text()
