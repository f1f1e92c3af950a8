"""Cells by genes: the parts of an AnnData, counts in any format, and new cells in a study's axes."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from test_features import features, said

from blindtune.errors import InputError
from blindtune.features.encoder import Encoder
from blindtune.features.opening import open_table
from blindtune.features.spec import Data
from blindtune.store.packing import pack, unpack
from blindtune.tables.keeping import load_table, save_table

GENES = [f"G{n}" for n in range(300)]
BACKGROUND = np.random.default_rng(0).gamma(1, 0.5, 300)


def sample(seed=0, shares=(1, 1, 1), rows=240):
    """Three types, each with 20 genes of its own. `obs["type"]` is the truth."""
    rng = np.random.default_rng(seed)
    types = rng.choice(3, rows, p=np.divide(shares, sum(shares)))
    rates = BACKGROUND + 5 * (np.arange(300) // 20 == types[:, None])
    counts = sparse.csr_matrix(rng.poisson(rates * rng.lognormal(0, 0.4, (rows, 1))).astype(np.float32))
    obs = pd.DataFrame({"type": types}, pd.Index([f"s{seed}c{n}" for n in range(rows)], dtype=object))
    return anndata.AnnData(counts, obs, pd.DataFrame(index=pd.Index(GENES, dtype=object)))


def log_counts(cells):
    counts = cells.X.toarray().astype(float)
    return np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))


def with_pca(cells):
    cells.obsm["X_pca"] = PCA(30, random_state=0).fit_transform(scale(log_counts(cells))).astype(np.float32)
    return cells


def without_genes(cells):
    return anndata.AnnData(obs=cells.obs, obsm=dict(cells.obsm))


def placed(study, new, settings=None, format_2=False):
    """The encoded cells, the share whose nearest cells in the study have their type, and the remarks."""
    found = features(study)
    stored = found.encoder.model_dump(exclude={"axes", "study_format"} if format_2 else set())
    encoder = unpack(pack(Encoder.model_validate(stored)), Encoder)
    matrix = encoder.encode(table := encoder.open(new, settings))
    right = KNeighborsClassifier(5).fit(found.matrix, study.obs["type"]).score(matrix, new.obs["type"])
    return matrix, right, " ".join(encoder.remarks(table))


def other_axes(kind):
    second = with_pca(sample(1, (1, 3, 6)))
    if kind == "a part":
        return second[:90].copy()
    if kind == "three cells":
        second.obsm["X_pca"] *= -1
        return second[:3].copy()
    if kind == "joined with the study's":
        return anndata.concat([with_pca(sample()), second])
    if kind == "fewer":
        second.obsm["X_pca"] = second.obsm["X_pca"][:, :10]
    return sample(1) if kind == "none" else second


@pytest.mark.parametrize("kind", ["whole", "a part", "three cells", "joined with the study's", "fewer", "none"])
def test_cells_with_other_components_are_placed_by_their_genes(kind):
    _, right, remarks = placed(with_pca(sample()), other_axes(kind))
    assert right > 0.98 and "by its genes" in remarks


def test_a_layer_that_is_named_for_new_cells_is_used():
    study = with_pca(sample())
    matrix, right, remarks = placed(study, study, {"data.layer": "X"})
    assert right == 1 and "by its genes" in remarks and not np.allclose(matrix, study.obsm["X_pca"])


@pytest.mark.parametrize("format_2", [False, True])
@pytest.mark.parametrize("keep", [lambda cells: cells, without_genes])
def test_cells_in_the_same_axes_keep_their_components(keep, format_2):
    whole = keep(with_pca(sample(rows=400)))
    for study, new in [(whole, whole), (whole, whole[:7]), (whole[:250], whole[250:]), (whole[:250], whole)]:
        assert placed(study.copy(), new.copy(), format_2=format_2)[0].tolist() == new.obsm["X_pca"].tolist()


@pytest.mark.parametrize("kind", ["whole", "a part"])
def test_other_components_are_refused_where_no_genes_can_place_them(kind):
    study, new = with_pca(sample()), other_axes(kind)
    unrelated = study.copy()
    unrelated.X = sample(5).X
    for arguments in [(without_genes(study), new), (unrelated, new), (study, without_genes(new))]:
        with pytest.raises(InputError, match="Nor can genes place its rows"):
            placed(*arguments)
    with pytest.raises(InputError, match="no faithful map"):
        placed(study, new, format_2=True)


def test_a_table_of_its_own_principal_components_is_refused():
    first, second = (pd.DataFrame(with_pca(sample(seed)).obsm["X_pca"]).add_prefix("PC") for seed in (0, 1))
    encoder = features(first).encoder
    assert encoder.encode(encoder.open(first.round(2))) == pytest.approx(first.to_numpy(), abs=0.01)
    with pytest.raises(InputError, match="two PCAs share no axes"):
        encoder.open(second)


def test_genes_that_were_scaled_apart_from_the_studys_are_refused():
    def scaled(cells):
        return anndata.AnnData(scale(log_counts(cells)).clip(None, 10), cells.obs, cells.var)

    study = scaled(sample(rows=300))
    assert placed(study, study)[1] == placed(study[:200].copy(), study[200:].copy())[1] == 1
    with pytest.raises(InputError, match="scaled by its own cells' means"):
        placed(study, scaled(sample(1, (1, 0, 0))))


def test_a_row_of_totals_is_no_cell():
    counts = two_depths(4)
    found = features(np.vstack([counts, counts.sum(axis=0)]))
    assert found.origin[-1] == -1 and found.matrix.tolist() == features(counts).matrix.tolist()


def test_groups_with_numbered_members_are_read_as_anndata_0_14_may_write_them(tmp_path):
    cells = with_pca(sample())
    cells.write_h5ad(tmp_path / "t.h5ad")
    with h5py.File(tmp_path / "t.h5ad", "a") as file:
        obs, obsm = file["obs"], file["obsm"]
        for group, old, new in [(obs, "_index", "column_0"), (obs, "type", "column_1"), (obsm, "X_pca", "item_0")]:
            group.move(old, new)
        anndata.io.write_elem(obs, "columns", np.array(["", "type/kind"], object))
        anndata.io.write_elem(obsm, "keys", np.array(["X_pca"], object))
        del obs.attrs["_index"], obs.attrs["column-order"]
        obs.attrs.update({"encoding-version": "0.3.0", "df:index": 0})
        obsm.attrs["encoding-version"] = "0.2.0"
    found = features(tmp_path / "t.h5ad", label="type/kind")
    assert found.matrix.tolist() == cells.obsm["X_pca"].tolist() and found.ids.to_pylist() == list(cells.obs_names)


def test_a_corrected_entry_is_preferred_and_the_others_are_named():
    cells = with_pca(sample())
    cells.obsm.update(X_pca_harmony=cells.obsm["X_pca"] + 1, X_umap_harmony=np.ones((240, 2)))
    found = features(cells)
    assert found.matrix.tolist() == cells.obsm["X_pca_harmony"].tolist() and found.counts.genes == GENES
    assert "names one: X_pca, X_umap_harmony" in said(found)
    cells.obsm["X_scVI"] = cells.obsm["X_pca"]
    with pytest.raises(InputError, match=r"X_pca_harmony, X_scVI\). Set data.obsm"):
        features(cells)


def with_antibodies():
    antibodies = np.random.default_rng(0).poisson(2000 * (np.arange(240) % 2)[:, None] + 5, (240, 10))
    names = pd.Index([*GENES, *(f"CD{n}" for n in range(10))], dtype=object)
    var = pd.DataFrame({"feature_types": ["Gene Expression"] * 300 + ["Antibody Capture"] * 10}, names)
    return anndata.AnnData(sparse.hstack([sample().X, antibodies], "csr", np.float32), sample().obs, var)


def save_h5(cells, path, version):
    with h5py.File(path, "w") as file:
        group = file.create_group("matrix" if version == 3 else "GRCh38")
        group.update(data=cells.X.data.astype(np.int32), indices=cells.X.indices, indptr=cells.X.indptr)
        group.update(shape=cells.shape[::-1], barcodes=np.array(cells.obs_names, "S"))
        group["features/name" if version == 3 else "gene_names"] = np.array(cells.var_names, "S")
        if version == 3:
            group["features/feature_type"] = np.array(cells.var["feature_types"], "S")
    return path


def test_antibodies_are_no_genes_in_any_format(tmp_path):
    cells, expected = with_antibodies(), features(sample()).matrix.tolist()
    cells.write_h5ad(tmp_path / "t.h5ad")
    for source in (cells, tmp_path / "t.h5ad", save_h5(cells, tmp_path / "t.h5", 3)):
        found = features(source)
        assert found.matrix.tolist() == expected and "Antibody Capture (10)" in said(found)
    found = features(save_h5(sample(), tmp_path / "old.h5", 2))
    assert found.matrix.tolist() == expected and found.ids.to_pylist() == list(cells.obs_names)


def test_a_study_of_format_2_still_counts_its_antibodies():
    cells, unmarked = with_antibodies(), with_antibodies()
    del unmarked.var["feature_types"]
    found = features(unmarked)
    encoder = Encoder.model_validate(found.encoder.model_dump(exclude={"study_format"}))
    assert encoder.encode(encoder.open(cells)).tolist() == found.matrix.tolist()


@pytest.mark.parametrize("kept_in", ["raw", "layers"])
@pytest.mark.parametrize("prepare", [lambda cells: cells, with_pca])
def test_the_expression_behind_a_scaled_matrix_is_found(tmp_path, prepare, kept_in):
    cells = prepare(sample())
    counts, scaled = cells.X.copy(), scale(log_counts(cells))
    alone = features(anndata.AnnData(scaled, cells.obs, cells.var, obsm=dict(cells.obsm)))
    setattr(cells, kept_in, cells.copy() if kept_in == "raw" else {"counts": counts})
    cells.X = scaled
    cells.write_h5ad(tmp_path / "t.h5ad")
    save_table(open_table(cells, Data()), tmp_path / "kept.parquet")
    for source in (cells, tmp_path / "t.h5ad", load_table(tmp_path / "kept.parquet")):
        found = features(source)
        assert (found.counts.matrix != counts).nnz == 0 and found.matrix.tolist() == alone.matrix.tolist()
    assert alone.counts.is_scaled and not found.counts.is_scaled


@pytest.mark.parametrize("cells", [sample(), with_pca(sample()), sample()[:, :30].copy()], ids=["X", "obsm", "narrow"])
def test_the_columns_of_obs_are_in_the_table_and_are_no_features(tmp_path, cells):
    expected = features(cells).matrix.tolist()
    cells.obs = cells.obs.assign(depth=np.arange(240.0) ** 0.5, donor=pd.Categorical(["a", "b"] * 120))
    cells.write_h5ad(tmp_path / "t.h5ad")
    save_table(open_table(cells, Data()), tmp_path / "kept.parquet")
    for source in (cells, tmp_path / "t.h5ad", load_table(tmp_path / "kept.parquet")):
        found = features(source)
        assert found.table.texts("donor") == ["a", "b"] * 120 and found.matrix.tolist() == expected


@pytest.mark.parametrize(("droplets", "depth"), [(2400, 3), (2400, 40), (240, 5), (20_000, 1)])
def test_empty_droplets_stop_the_run_with_a_limit_that_leaves_them_out(tmp_path, droplets, depth):
    cells, rng = sample(), np.random.default_rng(0)
    ambient = np.asarray(cells.X.sum(axis=0)) / cells.X.sum()
    empty = sparse.csr_array(rng.poisson(ambient * depth * rng.lognormal(0, 0.3, (droplets, 1))))
    io.mmwrite(tmp_path / "matrix.mtx", sparse.vstack([cells.X, empty]).T.astype(int))
    pd.Series(GENES).to_csv(tmp_path / "genes.tsv", sep="\t", header=False)
    pd.Series(range(240 + droplets)).to_csv(tmp_path / "barcodes.tsv", index=False, header=False)
    with pytest.raises(InputError, match="look like empty droplets") as error:
        features(tmp_path)
    found = features(tmp_path, min_counts=int(str(error.value).split("min_counts = ")[1].split(".")[0]))
    assert (found.origin[240:] < 0).all() and (found.origin[:240] >= 0).mean() > 0.95


def two_depths(ratio):
    rng = np.random.default_rng(0)
    return rng.poisson(BACKGROUND * np.where(np.arange(240) % 2, ratio, 1)[:, None])


@pytest.mark.parametrize("ratio", [1, 4, 10])
def test_counts_are_counts_in_any_format(tmp_path, ratio):
    counts = two_depths(ratio)
    expected = features(sparse.csr_array(counts)).matrix.tolist()
    frame = pd.DataFrame(counts, columns=GENES).assign(
        cell=[f"c{n}" for n in range(240)], n=range(240), total_counts=counts.sum(axis=1), pct=counts[:, 0] / 7
    )
    frame.to_csv(tmp_path / "t.csv")
    frame.to_parquet(tmp_path / "t.parquet")
    for source in (counts, frame, tmp_path / "t.csv", tmp_path / "t.parquet"):
        found = features(source)
        assert found.matrix.tolist() == expected and len(found.counts.genes) == 300
    assert "beside the counts): cell, n, total_counts, pct" in said(found)
    new = found.encoder.open(frame.iloc[:5, ::-1])
    assert found.encoder.encode(new) == pytest.approx(found.matrix[:5], abs=1e-4)
    assert features(counts, counts=False).kind == "measures"


@pytest.mark.parametrize("rates", [np.full(300, 2.0), np.linspace(20, 60, 300), BACKGROUND / 3, 200 * BACKGROUND])
def test_counts_are_known_at_any_depth(rates):
    counts = np.random.default_rng(0).poisson(rates * np.where(np.arange(240) % 2, 3, 1)[:, None])
    assert features(counts).counts is not None


def test_a_study_of_an_anndata_places_a_table_of_counts():
    cells = sample()
    found = features(cells)
    assert found.encoder.encode(found.encoder.open(cells.to_df())).tolist() == found.matrix.tolist()


def test_genes_as_rows_are_refused():
    barcodes = ["".join(letters) + "-1" for letters in np.random.default_rng(0).choice(list("ACGT"), (240, 16))]
    with pytest.raises(InputError, match="Transpose it"):
        features(pd.DataFrame(two_depths(4).T, GENES, barcodes))


def test_other_whole_numbers_are_no_counts():
    rng, digits = np.random.default_rng(0), load_digits().data[:300]
    pixels, ratings, readings = np.hstack([digits, digits[::-1]]), rng.integers(5, size=(99, 150)), rng.normal(500, 9)
    for values in (pixels, 15 * pixels, ratings, ratings % 2, (readings + 30 * rng.normal(size=(99, 150))).round()):
        assert features(values).counts is None


@pytest.mark.parametrize("metric", ["jaccard", "hamming", "braycurtis"])
def test_a_sparse_matrix_is_not_reduced_under_a_metric_of_columns(metric):
    present = (sample().X.toarray() > 1).astype(np.float32)
    dense, found = features(present, metric=metric), features(sparse.csr_array(present), metric=metric)
    assert found.matrix.tolist() == dense.matrix.tolist() and found.kind == dense.kind == "measures"
    assert found.encoder.encode(found.encoder.open(sparse.csr_array(present))).tolist() == dense.matrix.tolist()
