"""What each column is taken as, what fills an empty cell, and what describes a group."""

import numpy as np
import pandas as pd
import pytest
from helpers import blobs
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

from blindtune.errors import InputError
from blindtune.features.describing import describe
from blindtune.features.encoder import Encoder
from blindtune.features.extract import extract_features
from blindtune.features.opening import open_table
from blindtune.features.repeats import distinct_rows
from blindtune.features.spec import Data
from blindtune.store.packing import pack, unpack

FRAME, CLASSES = blobs(300)


def features(source, **keys):
    return extract_features(open_table(source, Data(**keys)), Data(**keys))


def said(found):
    return " ".join(found.notes)


def test_another_label_is_no_feature():
    found = features(FRAME.assign(label_coarse=np.array(["a", "b", "c"])[CLASSES], labelled=["x", "y"] * 150))
    assert found.roles["left out (named like an id or a class)"] == ["label_coarse"]
    assert found.roles["categories"] == ["labelled"]


def customers(rows=300):
    rng, kind = np.random.default_rng(0), np.arange(rows) % 3
    frame = pd.DataFrame(
        {
            "customer": [f"Person {n}" for n in range(rows)],
            "age": (25 + 20 * kind + rng.normal(0, 3, rows)).round(1),
            "spend": rng.lognormal(5, 0.3, rows).round(2),
            "plan": np.array(["basic", "family", "senior"])[kind],
            "newsletter": rng.random(rows) < 0.5,
            "postcode": rng.choice([1067, 20095, 80331], rows),
            "joined": (pd.Timestamp("2020-01-01") + pd.to_timedelta(400 * kind + rng.integers(99, size=rows), "D")),
        }
    )
    frame.loc[::17, "spend"] = np.nan
    frame.loc[5::23, "plan"] = None
    return frame, kind


def test_empty_rows_do_not_change_the_weights_of_categories():
    frame = customers(45)[0].drop(columns="newsletter")
    spaced = frame.reindex([*range(20), -1, -2, *range(20, 45)]).reset_index(drop=True)
    assert features(spaced).matrix == pytest.approx(features(frame).matrix)


def test_rare_values_of_a_category_are_neither_markers_nor_news():
    frame, kind = customers()
    found = features(frame := frame.assign(postcode=np.random.default_rng(0).integers(10_000, 10_080, 300)))
    assert found.encoder.remarks(found.encoder.open(frame)) == []
    assert not any("postcode" in own.feature for group in describe(found, kind) for own in group.markers)


def test_a_mixed_table_is_used_whole():
    found = features(customers()[0])
    assert found.roles == {
        "measures": ["age", "spend"],
        "categories": ["plan", "postcode"],
        "flags": ["newsletter"],
        "dates": ["joined"],
        "left out (names or free text)": ["customer"],
    }
    assert (found.origin == np.arange(300)).all()
    old = features(customers()[0], numbers_only=True, missing="drop")
    assert old.names == ["age", "spend", "newsletter", "postcode"] and (old.origin < 0).sum() == 18


@pytest.mark.parametrize("written", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%Y-%m-%dT%H:%M:%S"])
def test_the_encoder_repeats_the_features_from_any_file_in_any_order(tmp_path, written):
    frame = customers()[0]
    frame.to_csv(tmp_path / "t.csv", index=False, date_format=written)
    found = features(tmp_path / "t.csv")
    assert found.matrix.tolist() == features(frame).matrix.tolist()
    encoder = unpack(pack(found.encoder), Encoder)
    assert encoder.encode(encoder.open(frame[::-1])).tolist() == found.matrix[::-1].tolist()
    frame[::-1].to_csv(tmp_path / "new.csv", index=False)
    frame[::-1].to_parquet(tmp_path / "new.parquet")
    for name in ("new.csv", "new.parquet"):
        assert encoder.encode(encoder.open(tmp_path / name)).tolist() == found.matrix[::-1].tolist()


def test_spellings_of_one_category_are_one_unless_it_is_a_short_code():
    found = features(
        FRAME.assign(plan=["Gold", "Gold", "gold.", "free", "free", "free"] * 50, gene=["AA", "Aa", "aa"] * 100)
    )
    assert found.names[4:] == ["plan = free", "gene = AA", "gene = Aa", "gene = aa"]


def test_new_rows_are_read_as_the_studys_were(tmp_path):
    FRAME.assign(x0=FRAME.x0.mask(FRAME.index < 9, -1)).to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    encoder = features(tmp_path / "t.csv", decimal=",", missing_values=[-1, "lost"], missing="drop").encoder
    (tmp_path / "new.csv").write_text("x3;x2;x1;x0\n4,000;3,000;2,000;1,250\n4;3;2;-1\n4;lost;2;1\n")
    placed = encoder.encode(encoder.open(tmp_path / "new.csv"))
    assert placed[0].tolist() == [1.25, 2, 3, 4] and np.isnan(placed[1:]).all()
    assert encoder.encode(encoder.open(tmp_path / "new.csv", {"data.decimal": "."}))[0, 0] == 1250
    with pytest.raises(InputError, match="no column 'x1'"):
        encoder.encode(encoder.open(FRAME.drop(columns="x1")))


@pytest.mark.parametrize("share", [0.5, 0.03])
def test_one_flag_does_not_cut_a_cloud_in_two(share):
    rng = np.random.default_rng(0)
    flag = rng.random(1000) < share
    matrix = features(pd.DataFrame(rng.normal(size=(1000, 3))).assign(flag=flag)).matrix
    neighbours = (
        NearestNeighbors(n_neighbors=15).fit(np.c_[scale(matrix[:, :3].astype(float)), matrix[:, 3]]).kneighbors()[1]
    )
    assert (~flag[neighbours[flag]]).mean() > 0.25


def test_categories_that_agree_outweigh_those_that_do_not():
    rng = np.random.default_rng(0)
    agreeing = {name: np.array(list("xyz"))[CLASSES] for name in "abc"}
    found = features(pd.DataFrame(rng.normal(size=(300, 2))).assign(**agreeing, d=rng.choice(list("xyz"), 300)))
    assert found.matrix[:, found.names.index("a = x")].max() > 3 * found.matrix[:, found.names.index("d = x")].max()


@pytest.mark.parametrize("markers", [[-9999], [3.4e38, -3.4e38], [-999.9], [99999, -8888], [1e6], [-99], [np.nan]])
def test_a_marker_of_missing_values_never_makes_a_group(markers):
    holes = np.random.default_rng(1).random(300) < 0.15
    found = features(FRAME.assign(x0=FRAME.x0.mask(holes, np.resize(markers, 300))))
    assert np.abs(found.matrix[:, 0] - 12 * (CLASSES == 0)).max() < 4
    assert f"x0 ({holes.sum()})" in said(found) and ("data.missing_values" in said(found)) != np.isnan(markers[0])


def test_true_extremes_are_kept():
    frame = FRAME.assign(x0=FRAME.x0.mask(FRAME.index < 30, -9999))
    assert features(frame, missing_values=[]).matrix[:, 0].min() == -9999
    spent = np.where(CLASSES == 0, 0, 1000 + FRAME.x0)
    assert features(FRAME.assign(x0=spent, x1=np.exp(FRAME.x1))).matrix[:, :2] == pytest.approx(
        np.c_[spent, np.exp(FRAME.x1)]
    )


def test_error_columns_are_left_out_and_can_be_named():
    names = {"x0": "pmra", "x1": "ra", "x2": "Gmag", "x3": "psfMag_u"}
    errors = {"pmra_error": 0.1, "ra_err": 0.2, "e_Gmag": 0.3, "psfMagErr_u": 0.4}
    frame = FRAME.rename(columns=names).assign(**{name: own + FRAME.x0.abs() for name, own in errors.items()})
    found = features(frame.assign(rase=FRAME.x1.abs(), fit_error=FRAME.x2.abs()))
    assert found.names == [*names.values(), "rase", "fit_error"] and found.errors is None
    assert all(name in said(found) for name in errors) and '"Gmag" = "e_Gmag"' in said(found)
    assert features(frame, errors={"ra": "ra_err"}).errors == pytest.approx(np.outer(frame.ra_err, [0, 1, 0, 0]))
    with pytest.raises(InputError, match="a standard deviation"):
        features(frame, errors={"ra": "pmra"})


@pytest.mark.parametrize(("columns", "jitter"), [(2, 1e-7), (4, 1e-5), (200, 1e-6)])
def test_near_repeats_are_repeats(columns, jitter):
    rows = np.tile(blobs(150, columns=columns)[0], (8, 1))
    found = features(rows + np.random.default_rng(0).normal(0, jitter, rows.shape))
    assert found.origin.tolist() == list(range(150)) * 8


def test_rows_of_far_apart_groups_are_not_repeats():
    assert len(distinct_rows(blobs(300, columns=2, apart=1e4)[0].to_numpy(np.float32))[0]) == 300


@pytest.mark.parametrize(("offset", "unit"), [(1.7e12, 1), (0, 1e40), (0, 1e-40)])
def test_a_column_that_float32_cannot_hold_comes_out_right(offset, unit):
    found = features(FRAME.assign(x0=FRAME.x0 * unit + offset))
    assert scale(found.matrix.astype(float)) == pytest.approx(scale(FRAME), abs=1e-3) and "Rescaled" in said(found)


def test_principal_components_and_vectors_are_told_from_measures():
    wide = blobs(400, 4, 50)[0]
    scores = pd.DataFrame(PCA().fit_transform(wide))
    named = scores.rename(columns=lambda n: f"PC_{n + 1}")[:100]
    assert [features(own).kind for own in (wide, scores, named, named.assign(depth=FRAME.x0 * 1e3))] == [
        "measures",
        *["components"] * 3,
    ]
    assert features(named).matrix == pytest.approx(named.to_numpy())
    vectors = features(pd.DataFrame({"stars": FRAME.x0, "embedding": [None, *wide.to_numpy()[1:300]]}))
    assert vectors.kind == "directions" and vectors.origin[0] == -1
    assert vectors.matrix == pytest.approx(wide.to_numpy()[1:300])


def test_vectors_keep_their_rows_and_ids_across_the_blocks_of_a_large_file(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(9000, 256)).astype(np.float32)
    kept = np.arange(9000) % 7 > 0
    cells = [own if keep else None for own, keep in zip(matrix, kept, strict=True)]
    pd.DataFrame({"embedding": cells}).rename(index=str).rename_axis("key").to_parquet(tmp_path / "t.parquet")
    found = features(tmp_path / "t.parquet")
    assert found.id_name == "key" and np.array_equal(found.origin >= 0, kept)
    assert np.array_equal(found.matrix, matrix[kept])


def test_an_empty_label_is_no_class():
    assert features(FRAME.assign(y=[None, np.nan, "NA", "None"] * 75), label="y").classes[:4] == ["", "", "", "None"]
    assert features(FRAME.assign(y=[1, np.nan] * 150), label="y").classes[1] == ""


def test_groups_are_described_in_the_users_units():
    frame, kind = customers()
    found = describe(features(frame), kind)
    oldest = {marker.feature: marker for marker in found[2].markers}
    assert len({group.name for group in found}) == 3 and "plan = senior" in found[2].name
    assert float(oldest["age"].text.split()[1]) == pytest.approx(frame.age[kind == 2].median(), abs=0.06)
    assert oldest["age"].effect == pytest.approx(
        (frame.age[kind == 2].mean() - frame.age[kind < 2].mean()) / frame.age.std(ddof=0), abs=1e-3
    )
    assert oldest["joined"].text.startswith(f"median {frame.joined[kind == 2].median():%Y-%m-%d}")
    assert describe(features(frame), np.full(300, -1)) == []
    assert len({group.name for group in describe(features(FRAME[["x0", "x1"]]), np.arange(300) % 20)}) == 20
