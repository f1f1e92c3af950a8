"""Results in the user's own objects and files."""

import subprocess
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import blobs, cli, read_csv
from sklearn.metrics import adjusted_rand_score

import blindtune
from blindtune.errors import InputError

FRAME, CLASSES = blobs(90)
NAMES = [f"{row:03}" for row in range(90)]
DIRECT = {"space": {"reducer": ["none"], "min_cluster_size": [10]}}


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(NAMES[::-1]),
        pd.MultiIndex.from_product([["a", "b"], range(45)], names=["site", None]),
        pd.date_range("2020", periods=90, tz="Europe/Oslo", name="day"),
    ],
    ids=["texts", "levels", "dates"],
)
def test_results_keep_the_index(study, index):
    frame = FRAME.set_axis(index)
    done = blindtune.open_study(study(frame, **DIRECT).path)
    for results in (done.labels(), done.embedding(), done.map(), done.apply(frame)):
        pd.testing.assert_index_equal(results.index, index)
    placed = done.apply(frame[::-2])["cluster"]
    assert placed.equals(done.labels()["cluster"][::-2]) and adjusted_rand_score(placed, CLASSES[::-2]) == 1


def test_another_index_is_another_study(study):
    frame = FRAME.assign(name=NAMES).set_axis(range(5, 95))
    done = study(frame, {"data.id": "name"}, **DIRECT)
    assert done.labels()["name"].equals(frame["name"]) and blindtune.resume(done.path).labels().equals(done.labels())
    with pytest.raises(InputError, match="index of the data changed"):
        study(frame.set_axis(range(6, 96)), {"data.id": "name"}, out=done.path, **DIRECT)


def test_groups_markers_and_the_notebook_view_keep_text_as_text(study):
    done = study(FRAME.rename(columns={"x0": "=<b>x"}), **DIRECT)
    level = f"level == {done.summary['level']}"
    assert done.groups().query(level)["size"].tolist() == [30] * 3
    assert {*done.markers().query(f"rank == 1 and {level}")["feature"]} == {"=<b>x", "x1", "x2"}
    assert "high =&lt;b&gt;x" in done._repr_html_() and "<b>" not in done._repr_html_()


def test_cells_are_matched_by_name_and_an_earlier_map_stays(study, tmp_path):
    cells = anndata.AnnData(FRAME.set_axis(NAMES), pd.DataFrame({"cluster": CLASSES}, NAMES))
    cells.write_h5ad(tmp_path / "cells.h5ad")
    done = study(tmp_path / "cells.h5ad", **DIRECT)
    others = cells[::-2].copy()
    others.obs_names = ["new", *others.obs_names[1:]]
    done.annotate(others)
    found = others.obs["blindtune_cluster"]
    assert found.dtype == "category" and found.isna().tolist() == [True] + [False] * 44
    assert adjusted_rand_score(found[1:], others.obs["cluster"][1:]) == 1
    assert others.obsm["X_umap"][1:] == pytest.approx(
        pd.read_csv(done.path / "map.csv")[["x", "y"]][::-2][1:].to_numpy()
    )

    cells.obsm["X_umap"] = np.ones((90, 2))
    done.annotate(cells)
    assert (cells.obsm["X_umap"] == 1).all() and cells.obsm["X_blindtune"].std() > 0
    with pytest.raises(InputError, match="No name in obs_names"):
        done.annotate(anndata.AnnData(np.ones((90, 2))))

    done.export(tmp_path / "out.h5ad")
    copy = anndata.read_h5ad(tmp_path / "out.h5ad")
    assert (copy.X == cells.X).all() and copy.obs.equals(cells.obs) and "X_umap" in copy.obsm
    done.export(tmp_path / "out.csv")
    assert list(read_csv(tmp_path / "out.csv")[0])[:3] == ["obs_names", "cluster", "blindtune_cluster"]


def test_export_copies_the_input_and_harms_nothing(study, tmp_path):
    table, path = FRAME.assign(name=NAMES, note=["=1+1", "-999", ""] * 30, code=NAMES), tmp_path / "table.csv"
    table.loc[5, list(FRAME)] = np.nan
    table.to_csv(path, index=False, float_format="%.4f")
    settings = {"data.id": "name", "data.exclude": ["note", "code"], "data.missing_values": [-999]}
    done, written = study(path, settings, **DIRECT), path.read_bytes()

    cli("export", done.path, "--to", tmp_path / "out.csv")
    for before, after, labels in zip(
        *map(read_csv, (path, tmp_path / "out.csv", done.path / "labels.csv")), strict=True
    ):
        assert (before | {"note": before["note"].replace("=", "'=")}).items() <= after.items()
        assert after["cluster"] == labels["cluster"] and bool(after["map_x"]) == (before["name"] != "005")
    done.export(tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet")[list(table)], table)
    done.export(tmp_path / "out.h5ad")
    copy = anndata.read_h5ad(tmp_path / "out.h5ad")
    assert copy.to_df().equals(table[list(FRAME)].set_axis(NAMES)) and copy.obs["code"].tolist() == NAMES

    for name, said in [("table.csv", "exists already"), ("out.csv", "exists already"), ("out.xlsx", "must end in")]:
        with pytest.raises(InputError, match=said):
            done.export(tmp_path / name)
    assert path.read_bytes() == written
    table[::-1].to_csv(path, index=False)
    with pytest.raises(InputError, match=r"table\.csv changed"):
        done.export(tmp_path / "late.csv")
    assert not (tmp_path / "late.csv").exists()


def test_texts_are_exported_as_anndata(study, tmp_path):
    texts = [f"{('pear jam', 'gold ring')[row % 2]} w{row // 2} v{row % 7}" for row in range(60)]
    study(texts, {"data.text_model": "tfidf"}, mode="embedding", n_trials=1).export(tmp_path / "out.h5ad")
    copy = anndata.read_h5ad(tmp_path / "out.h5ad")
    assert copy.obs["text"].tolist() == texts and copy.obsm["X_umap"].shape == (60, 2)


def test_export_of_decimal_commas_gives_numbers(study, tmp_path):
    FRAME.to_csv(tmp_path / "table.csv", index=False, sep=";", decimal=",")
    study(tmp_path / "table.csv", mode="embedding", n_trials=1).export(tmp_path / "out.csv")
    copy = pd.read_csv(tmp_path / "out.csv")
    assert copy[list(FRAME)].equals(FRAME) and list(copy)[4:] == ["map_x", "map_y"]


@pytest.mark.parametrize("mode", ["cluster", "embedding"])
def test_a_study_of_format_1_is_exported(mode, tmp_path, monkeypatch):
    subprocess.run(["tar", "-xf", Path(__file__).parent / "studies/format1.tar.xz"], cwd=tmp_path, check=True)
    monkeypatch.chdir(tmp_path)
    old, table = blindtune.open_study(mode), pd.read_csv("table.csv")
    old.export("out.csv")
    copy = pd.read_csv("out.csv")
    assert copy[list(table)].equals(table) and copy["map_x"].notna().any() and old._repr_html_()
    if mode == "cluster":
        assert copy["cluster"].equals(pd.read_csv("cluster/labels.csv")["cluster"])
        assert old.bertopic_models()["hdbscan_model"].min_cluster_size == old.winner.params["min_cluster_size"]
    table[::-1].to_csv("table.csv", index=False)
    with pytest.raises(InputError, match="changed"):
        old.export("late.csv")
