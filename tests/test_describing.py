"""Markers and names, from groups that are known."""

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blindtune.features.describing import Description, describe
from blindtune.features.describing.genes import TECHNICAL
from blindtune.features.extract import extract_features
from blindtune.features.opening import open_table
from blindtune.features.spec import Data


def described(table, groups, parents=None, batches=None, **data):
    features = extract_features(open_table(table, Data(**data)), Data(**data))
    return describe(features, groups[np.unique(features.origin, return_index=True)[1]], parents, batches)


def normal(means, groups, columns="abcd"):
    values = np.array(means, float)[groups]
    return pd.DataFrame(values + np.random.default_rng(0).normal(size=values.shape), columns=[*columns])


def effects(markers):
    return {marker.feature: marker.effect for marker in markers}


def cells(raised, groups):
    """`raised` gives, for some genes, the mean count in each group."""
    names = [*raised, *(f"G{number}" for number in range(150))]
    means = np.c_[np.array(list(raised.values())).T, np.ones((groups.max() + 1, 150))]
    counts = np.random.default_rng(0).poisson(means[groups]).astype(np.float32)
    return anndata.AnnData(counts, pd.DataFrame(index=[f"c{n}" for n in range(len(groups))]), pd.DataFrame(index=names))


def test_siblings_are_named_by_what_parts_them():
    groups = np.arange(600) % 6
    shared = {gene: [30, 30, 0, 0, 0, 0] for gene in ("CST3", "LYZ", "AIF1")}
    first = {gene: [4, 0, 0, 0, 0, 0] for gene in ("S100A8", "S100A9")}
    second = {gene: [0, 4, 0, 0, 0, 0] for gene in ("FCER1A", "CLEC10A")}
    monocytes, dendritic, *_ = described(cells(shared | first | second, groups), groups)
    for group, sibling, genes in ((monocytes, 1, first), (dendritic, 0, second)):
        *opening, closing = group.name.split(", ")
        assert {*opening} == {*genes} == {*effects(group.sibling_markers[:2])} and closing in shared
        assert group.sibling == sibling and f"(group {sibling}: 0%)" in group.sibling_markers[0].text
        assert {*effects(group.markers[:3])} == {*shared}


def test_the_nearest_sibling_has_the_same_parent():
    groups = np.arange(400) % 4
    frame = normal([[0, 0, 0, 0], [4, 0, 0, 0], [30, 0, 0, 0], [40, 0, 0, 0]], groups)
    assert [group.sibling for group in described(frame, groups)] == [1, 0, 3, 2]
    assert [group.sibling for group in described(frame, groups, parents=[0, 1, 0, 2])] == [2, 0, 0, 2]


def test_technical_genes_are_markers_but_no_names():
    groups = np.arange(300) % 2
    technical = {gene: [40, 1] for gene in ("RPL13A", "Rps4x", "MT-CO1", "mt-Nd4", "RPLP0", "MRPL12")}
    first, second = described(cells(technical | {"RPS6KA1": [3, 0], "MT2A": [3, 0]}, groups), groups)
    assert {*first.name.split(", ")} == {"RPS6KA1", "MT2A"} and {*effects(first.markers[:6])} == {*technical}
    assert len(second.markers) == 50


def test_real_cells_get_no_technical_names(shared):
    path = shared / "tables/counts/pbmc_sorted.h5ad"
    groups, kinds = pd.factorize(anndata.read_h5ad(path).obs["label"])
    names = {kind: group.name.split(", ") for kind, group in zip(kinds, described(path, groups), strict=True)}
    assert not any(TECHNICAL.fullmatch(gene) for name in names.values() for gene in name)
    assert "GNLY" in names["nk"] and "CD8B" in names["cytotoxict"] and "LYZ" in names["monocytes"]


def test_scaled_values_give_no_shares_of_cells():
    groups = np.arange(300) % 2
    data = cells({"CD3E": [9, 2]}, groups)
    data.X = (data.X - data.X.mean(axis=0)) / data.X.std(axis=0)
    marker = described(data, groups)[0].markers[0]
    assert marker.feature == "CD3E" and "%" not in marker.text
    assert float(marker.text.split()[0]) == pytest.approx(data.X[::2, 0].mean() - data.X[1::2, 0].mean(), abs=0.01)


def test_a_tiny_effect_names_no_group_and_the_middle_one_is_medium():
    groups = np.arange(3_000) % 3
    frame = normal([[0, 0.2, 0, 0], [8, 0, 0, 0], [16, 0, 0, 0]], groups)
    assert [group.name for group in described(frame, groups)] == ["low a", "medium a", "high a"]
    assert [group.name for group in described(frame, np.arange(3_000) % 2)] == ["group 0", "group 1"]


@settings(max_examples=25)
@given(st.integers(1, 10_000), st.integers(1, 5))
def test_an_effect_is_the_coefficient_of_a_regression_with_batches(seed, n_batches):
    rng = np.random.default_rng(seed)
    batches = rng.integers(n_batches, size=300)
    groups = np.where(rng.random(300) < 0.5, batches % 3, rng.integers(-1, 3, 300))
    frame = normal(rng.normal(size=(4, 4)), groups) + 5 * rng.normal(size=(5, 4))[batches]
    design = np.eye(n_batches)[batches]
    spreads = (frame - frame.groupby(batches).transform("mean")).std(ddof=0)
    for number, group in enumerate(described(frame, groups, batches=batches)):
        wanted = np.linalg.lstsq(np.c_[groups == number, design], frame)[0][0] / spreads
        assert [effects(group.markers).get(name, 0) for name in frame] == pytest.approx(wanted.tolist(), abs=2e-3)


def test_a_batchs_gene_marks_no_group_unless_the_group_is_the_batch():
    groups = np.arange(600) % 2
    batches = np.where(np.arange(600) % 5 == 0, 1 - groups, groups)
    data = cells({"XIST": [30, 0, 30, 0], "CD3E": [2, 2, 0, 0]}, 2 * groups + batches)
    assert "XIST" in described(data, groups)[0].name
    fair = described(data, groups, batches=batches)[0]
    assert fair.name.startswith("CD3E") and effects(fair.markers).get("XIST", 0) < 0.1 and not fair.follows_batch
    assert all(group.follows_batch and group.markers for group in described(data, groups, batches=groups))


def test_numbers_without_rows_and_a_lone_group():
    groups = np.array([0, 3, -1])[np.arange(300) % 3]
    frame = normal(8 * np.eye(4), np.arange(300) % 3)
    first, hole, _, last = described(frame, groups, parents=[None] * 4)
    assert hole == Description(name="", markers=[]) and (first.sibling, last.sibling) == (3, 0)
    (alone,) = described(frame, np.zeros(300, int))
    assert (alone.name, alone.markers, alone.sibling) == ("group 0", [], None)


def test_a_large_table_is_described_from_a_sample_that_keeps_a_rare_group():
    groups = np.r_[np.arange(99_970) % 2, np.full(30, 2)]
    frame = normal([[0, 0, 0, 0], [4, 0, 0, 0], [0, 9, 0, 0]], groups)
    for number, group in enumerate(described(frame, groups)):
        best, inside = group.markers[0], groups == number
        values = frame[best.feature]
        assert best.effect == pytest.approx((values[inside].mean() - values[~inside].mean()) / values.std(), rel=0.03)
        assert float(best.text.split()[1]) == pytest.approx(values[inside].median(), abs=0.05)


TOPICS = {
    "Chinese": ("我们的{}是在这里的{}", ["足球 比赛 教练", "银行 股票 利率", "医生 医院 病人"], "他们 因为 但是"),
    "Thai": ("การ{}ของเราและ{}", ["ฟุตบอล กีฬา ประตู", "ธนาคาร หุ้น ดอกเบี้ย", "แพทย์ ยา อาการ"], "เพราะ แต่ หรือ"),
    "Hindi": ("यह {} और {} है ", ["क्रिकेट खिलाड़ी टीम", "बैंक ब्याज निवेश", "डॉक्टर अस्पताल मरीज़"], "लेकिन नहीं उनके"),
    "German": ("der {} und die {} ", ["fußball tor ball", "börse zins bank", "ärztin klinik fieber"], "aber über für"),
    "English": ("the {} and my {} ", ["war son die", "order bill computer", "fire system room"], "but doesn't their"),
}  # fmt: skip


@pytest.mark.parametrize("language", TOPICS)
def test_texts_are_named_by_whole_words_that_are_no_stop_words(language):
    pattern, topics, stop_words = TOPICS[language]
    rng, groups = np.random.default_rng(0), np.arange(90) % 3
    texts = [
        pattern.format(*rng.choice(topics[group].split(), 2, replace=False))
        + f"{stop_words.split()[group]} {10 + row // 2}"  # each topic has a stop word to itself
        for row, group in enumerate(groups)
    ]
    found = described(pd.DataFrame({"text": texts}), groups, text="text", text_model="tfidf")
    wanted = [{*topic.split()} for topic in topics]
    assert [{*group.name.split(", ")} for group in found] == wanted
    assert not {*stop_words.split()} & {marker.feature for group in found for marker in group.markers}


def test_a_description_that_an_earlier_release_stored_loads():
    stored = {"name": "high a", "markers": [{"feature": "a", "effect": 1.0, "text": "median 2"}], "examples": []}
    assert Description.model_validate(stored).sibling_markers == []
