"""Counts, instruments' files, and tables in memory."""

import gzip
import sys

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import blobs
from scipy import io, sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from test_features import features, said

import blindtune
from blindtune.api.running import plan
from blindtune.contracts import Given
from blindtune.errors import InputError
from blindtune.features.describing import describe
from blindtune.features.encoder import Encoder
from blindtune.features.extract import extract_features
from blindtune.features.opening import open_table
from blindtune.features.spec import Data
from blindtune.store.packing import pack, unpack
from blindtune.tables.keeping import load_table, save_table

FRAME = blobs(60)[0]
MATRIX = FRAME.to_numpy(np.float32)
TYPES = np.arange(240) % 3
GENES = [f"G{n}" for n in range(300)]


def cells():
    """Three types, each with 20 genes of its own, in cells of very different depths."""
    rng = np.random.default_rng(0)
    rates = rng.gamma(1, 0.5, 300) + 5 * (np.arange(300) // 20 == TYPES[:, None])
    counts = sparse.csr_matrix(rng.poisson(rates * rng.lognormal(0, 0.6, (240, 1))).astype(np.float32))
    names = [pd.DataFrame(index=pd.Index(own, dtype=object)) for own in ([f"c{n}" for n in range(240)], GENES)]
    return anndata.AnnData(counts, *names)


def finds(found, classes):
    return adjusted_rand_score(KMeans(3, n_init=5, random_state=0).fit_predict(found.matrix)[found.origin], classes)


def save_cells(folder, form):
    data = cells()
    if form == "t.npz":
        sparse.save_npz(folder / form, data.X)
    elif form == "10x":
        (folder / form).mkdir()
        with gzip.open(folder / form / "matrix.mtx.gz", "wb") as file:
            io.mmwrite(file, data.X.T.astype(int))
        listed = pd.DataFrame({"id": np.arange(300), "name": GENES, "kind": "Gene Expression"})
        listed.to_csv(folder / form / "features.tsv.gz", sep="\t", header=False, index=False)
        data.obs.to_csv(folder / form / "barcodes.tsv.gz", header=False)
    else:
        data.layers["counts"] = data.X.tocsc()
        data.X = data.X.toarray() if form == "dense.h5ad" else data.X * (form != "layer.h5ad")
        data.obsm["X_umap"] = np.zeros((240, 2))
        data.write_h5ad(folder / form)
    return folder / form


@pytest.mark.parametrize("form", ["t.h5ad", "dense.h5ad", "layer.h5ad", "10x", "t.npz"])
def test_counts_in_each_form(tmp_path, form):
    path = save_cells(tmp_path, form)
    found = features(path, layer="counts" if form == "layer.h5ad" else None)
    assert found.kind == "components" and finds(found, TYPES) == 1
    assert found.matrix.tolist() == features(cells()).matrix.tolist()
    assert found.encoder.encode(found.encoder.open(path)) == pytest.approx(found.matrix, abs=1e-4)


def test_new_cells_are_matched_by_gene_name():
    found = features(cells())
    encoder = unpack(pack(found.encoder), Encoder)
    assert encoder.encode(encoder.open(cells()[:9, ::-1])) == pytest.approx(found.matrix[:9], abs=1e-4)
    with pytest.raises(InputError, match=r"lacks 1\d\d of the study's genes"):
        encoder.encode(encoder.open(cells()[:, :150]))


def test_stored_genes_with_a_step_that_is_unknown_are_refused():
    stored = features(cells()).encoder.model_dump()
    assert Encoder.model_validate(stored).coding.genes
    stored["coding"]["spread"] = np.ones(300)
    with pytest.raises(ValueError, match="spread"):
        Encoder.model_validate(stored)


def test_depth_weighs_less_in_the_components_than_after_scaling_to_10_000():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(0.3, 3, 1000) * rng.lognormal(0, 0.5, (400, 1)))
    totals = counts.sum(axis=1)

    def share_of_depth(values):
        slopes = np.polyfit(np.log(totals), values, 1)[0]
        return (slopes**2).sum() * np.log(totals).var() / values.var(axis=0).sum()

    usual = PCA(20, random_state=0).fit_transform(np.log1p(counts / totals[:, None] * 1e4))
    assert share_of_depth(features(sparse.csr_array(counts)).matrix) < share_of_depth(usual) / 3


def test_a_third_value_beside_two_categories_counts_as_empty():
    frame, classes = blobs(90)
    encoder = features(frame.assign(side=np.where(classes == 0, "right", "left"))).encoder
    rows = frame[classes == 0][:5]
    encoded = [encoder.encode(encoder.open(rows.assign(side=side))).tolist() for side in ("middle", "right", "left")]
    assert encoded[0] == encoded[1] != encoded[2]


def test_normalised_values_are_not_normalised_again():
    data = cells()
    totals = data.X.toarray().sum(axis=1, keepdims=True)
    data.X = np.log1p(data.X.toarray() / totals * np.ceil(np.median(totals) / 5))
    assert features(data).matrix[:, :2] == pytest.approx(features(cells()).matrix[:, :2], abs=0.01)


def test_stored_components_are_used_as_they_are_and_genes_name_the_groups(tmp_path):
    import h5py

    data = cells()
    data.obsm = {"X_pca": blobs(240)[0].to_numpy(np.float32), "X_umap": np.zeros((240, 2))}
    data.obs["odd"], data.obs["type"] = 1, pd.Categorical([None, *map(str, TYPES[1:])])
    data.write_h5ad(tmp_path / "t.h5ad")
    with h5py.File(tmp_path / "t.h5ad", "a") as file:
        file["obs/odd"].attrs["encoding-type"] = "of-the-future"
    found = features(tmp_path / "t.h5ad", label="type")
    assert found.kind == "components" and found.matrix.tolist() == data.obsm["X_pca"].tolist()
    assert found.encoder.encode(found.encoder.open(tmp_path / "t.h5ad")).tolist() == found.matrix.tolist()
    assert found.classes[:2] == ["", "1"] and found.ids[0].as_py() == "c0"
    for number, group in enumerate(describe(found, TYPES)):
        assert {GENES.index(marker.feature) // 20 for marker in group.markers[:10]} == {number}
        share = (data[number == TYPES, group.markers[0].feature].X.toarray() > 0).mean()
        assert group.markers[0].text.startswith(f"in {share:.0%} of cells")
    with pytest.raises(InputError, match="of-the-future"):
        features(tmp_path / "t.h5ad", label="odd")


def test_insulin_marks_the_beta_cells(shared):
    found = features(shared / "tables/counts/baron_mouse_pancreas.h5ad", label="label")
    codes, names = pd.factorize(np.array(found.classes))
    assert {own.feature for own in describe(found, codes)[list(names).index("beta")].markers[:2]} == {"Ins1", "Ins2"}


def test_a_missing_extra_names_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "flowio", None)
    with pytest.raises(InputError, match=r"pip install '\.\[cytometry\]'"):
        features(tmp_path / "t.fcs")


@pytest.mark.parametrize("name", ["t.fits", "t.fits.gz", "t.ecsv", "t.vot"])
def test_catalogues_keep_their_masks_and_ids(tmp_path, name):
    from astropy.table import MaskedColumn, Table

    ids = np.arange(60) * 1001 + 4_000_000_000_000_000_001
    epochs = MaskedColumn(np.arange(60) % 7, mask=np.arange(60) == 3)
    columns = {
        "source_id": ids,
        "pm": MATRIX[:, :2],
        "ra": MATRIX[:, 2],
        "epochs": epochs,
        "kind": ["dwarf", "giant"] * 30,
    }
    Table(columns).write(tmp_path / name, format="votable" if name == "t.vot" else None)
    found = features(tmp_path / name, id="source_id", missing="drop")
    assert found.ids.to_pylist() == ids.tolist() and np.flatnonzero(found.origin < 0).tolist() == [3]
    assert found.names == ["ra", "pm_1", "pm_2", "kind = giant", "epochs"]
    assert found.matrix[:, 1:3].tolist() == np.delete(MATRIX[:, :2], 3, axis=0).tolist()
    again = found.encoder.encode(found.encoder.open(tmp_path / name))
    assert np.delete(again, 3, axis=0).tolist() == found.matrix.tolist()


def test_an_fcs_file_goes_by_its_markers_without_its_clock(tmp_path):
    import flowio

    events = np.c_[MATRIX[:, :3], np.arange(60) ** 1.5, np.arange(60) * 7]
    with (tmp_path / "t.fcs").open("wb") as file:
        flowio.create_fcs(
            file, events.ravel(), ["FSC-A", "FL1-A", "FL2-A", "Time", "Event #"], ["", "CD3", "CD4", "", ""]
        )
    found = features(tmp_path / "t.fcs")
    assert found.names == ["FSC-A", "CD3", "CD4"] and "Time, Event #" in said(found)
    assert found.encoder.encode(found.encoder.open(tmp_path / "t.fcs")).tolist() == MATRIX[:, :3].tolist()


IN_MEMORY = {
    "big-endian frame": FRAME.astype(">f8"),
    "nullable frame": FRAME.convert_dtypes(),
    "frame of objects": FRAME.astype(object),
    "sparse frame": FRAME.astype(pd.SparseDtype(float)),
    "two header rows": FRAME.set_axis(pd.MultiIndex.from_product([["a", "b"], ["x", "y"]]), axis=1),
    "polars": pl.DataFrame(FRAME.to_dict("list")).with_columns(kind=pl.lit("a").cast(pl.Categorical), note=pl.lit("b")),
    "records": FRAME.to_records(index=False),
    "lists": FRAME.to_numpy().tolist(),
    "narrow sparse": sparse.coo_matrix(MATRIX),
    "narrow AnnData": anndata.AnnData(MATRIX),
}


@pytest.mark.parametrize("name", IN_MEMORY)
def test_tables_in_memory(name):
    assert features(IN_MEMORY[name]).matrix.tolist() == MATRIX.tolist()


def test_masked_cells_are_missing():
    found = features(np.ma.masked_array(MATRIX, np.eye(60, 4)), missing="drop")
    assert found.matrix.tolist() == MATRIX[4:].tolist()


@pytest.mark.parametrize(
    "index", [pd.Index(FRAME.x0 * 7, name="star"), pd.RangeIndex(5, 65), [f"r{n}" for n in range(60)]]
)
def test_the_index_is_the_id(index):
    found = features(FRAME.set_axis(index))
    assert found.names == list(FRAME) and found.ids.to_pylist() == list(index)


@pytest.mark.parametrize(
    "data", [cells(), cells().X, FRAME.set_axis(FRAME.x0.rename("star"))], ids=lambda own: type(own).__name__
)
def test_what_is_kept_for_resume_gives_the_same_features(tmp_path, data):
    save_table(open_table(data, Data()), tmp_path / "table.parquet")
    first, again = features(data), extract_features(open_table(load_table(tmp_path / "table.parquet"), Data()), Data())
    assert (again.matrix == first.matrix).all()
    assert (again.encoder.data, again.notes, again.ids) == (first.encoder.data, first.notes, first.ids)


def test_a_study_of_cells_in_memory_resumes_and_places_new_ones(study):
    done = study(cells())
    assert adjusted_rand_score(done.labels()["cluster"], TYPES) > 0.95
    placed = blindtune.resume(done.path, n_trials=4).apply(cells()[:30, ::-1])
    assert placed.index[0] == "c0" and adjusted_rand_score(placed["cluster"], TYPES[:30]) == 1


def test_labels_in_memory_may_have_holes():
    given = Given(columns={"label": pd.Series(["a", None, np.nan] * 20)})
    assert plan(MATRIX, settings={"data.label": "label"}, given=given).target.features.classes[:3] == ["a", "", ""]


@pytest.mark.parametrize("data", [None, 7, {"a": 1}, [], [[1, 2], [3]], np.zeros((30, 2, 2))])
def test_what_is_no_table_is_refused(data):
    with pytest.raises(InputError):
        features(data)
