"""Columns that take more than parsing a number: codes, angles, dates, durations, money and vectors."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import blobs
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import scale
from test_features import features, said

from blindtune.errors import InputError
from blindtune.features.angles import best_cut, unwrapped

FRAME, CLASSES = blobs(120)
RNG = np.random.default_rng(0)
CLOUD = RNG.normal(size=120).round(3)
SECONDS = RNG.integers(30, 200_000, 120)
AMOUNTS = RNG.normal(0, 900, 120).round(2)
DAYS = pd.Timestamp("2023-01-01") + pd.to_timedelta(RNG.integers(700, size=120), "D")


def column(folder, name, cells):
    """As the features hold it, from a CSV."""
    FRAME.assign(**{name: cells}).to_csv(folder / "t.csv", index=False)
    found = features(folder / "t.csv")
    assert found.encoder.encode(found.encoder.open(folder / "t.csv")).tolist() == found.matrix.tolist()
    return found.matrix[:, found.names.index(name)].astype(float)


@pytest.mark.parametrize("dose", [400, 1000, 250.5, 990, 50_000])
def test_a_high_dose_is_no_missing_value(dose):
    doses = np.where(CLASSES == 0, dose, 5 + CLOUD)
    found = features(FRAME.assign(dose=doses))
    assert found.matrix[:, 4] == pytest.approx(doses) and f"{dose} in dose" in said(found)


@pytest.mark.parametrize(
    ("name", "turn", "start"),
    [
        *((name, 360, 0) for name in ("ra", "RAJ2000", "RA_ICRS", "GLON", "wind_direction", "phi (deg)")),
        *((name, 360, -180) for name in ("longitude", "pickup_lng", "Long")),
        ("ra", 24, 0),
        ("azimuth", 2 * np.pi, 0),
        ("theta_rad", 2 * np.pi, -np.pi),
    ],
)
def test_a_cloud_across_the_seam_of_an_angle_stays_one(tmp_path, name, turn, start):
    offsets = CLOUD * turn / 100
    found = column(tmp_path, name, start + offsets % turn)
    assert found - found.mean() == pytest.approx(offsets - offsets.mean(), abs=1e-4)


def test_a_line_of_units_marks_an_angle_and_nothing_else_does(tmp_path):
    text = pd.DataFrame({"l": CLOUD % 360, "size": CLOUD[::-1] % 360}).to_csv(index=False)
    (tmp_path / "t.csv").write_text(text.replace("\n", "\ndeg,mm\n", 1))
    assert np.ptp(features(tmp_path / "t.csv").matrix, axis=0) == pytest.approx([np.ptp(CLOUD), 360], abs=0.2)


@pytest.mark.parametrize("values", [200 + CLOUD, 5 + CLOUD, 60 + 120 * CLASSES + CLOUD, np.linspace(0, 359.5, 120)])
def test_angles_that_no_seam_cuts_keep_their_values(tmp_path, values):
    assert column(tmp_path, "ra", values).tolist() == values.astype(np.float32).tolist()


@given(st.floats(0, 360), st.floats(0.01, 25), st.sampled_from([0, -180]))
def test_a_cloud_keeps_its_width_wherever_it_lies(centre, spread, start):
    values = (centre + spread * CLOUD) % 360 + start
    assert np.ptp(unwrapped(values, best_cut(values, 360), 360)) == pytest.approx(spread * np.ptp(CLOUD))


def test_a_clump_in_a_whole_sky_is_not_cut():
    values = np.r_[np.linspace(0, 359.9, 500), 2 * CLOUD % 360]
    assert np.ptp(unwrapped(values, best_cut(values, 360), 360)[500:]) < 15


@pytest.mark.parametrize(
    "write",
    [
        lambda time: str(time),
        lambda time: str(time.to_pytimedelta()),
        lambda time: time.isoformat(),
        lambda time: "{:.0f}:{:02}:{:02}".format(time.total_seconds() // 3600, *time.components[2:4]),
        lambda time: "{:.0f}:{:02.0f}".format(*divmod(time.total_seconds(), 60)),
        lambda time: "{}d {}h {}m {}s".format(*time.components),
        lambda time: "{:.0f} mins {:.0f} secs".format(*divmod(time.total_seconds(), 60)),
    ],
)
def test_durations_are_seconds(tmp_path, write):
    times = pd.to_timedelta(SECONDS, "s")
    assert column(tmp_path, "duration", times.map(write)).tolist() == SECONDS.tolist()
    assert features(FRAME.assign(stay=times)).matrix[:, 4].tolist() == SECONDS.tolist()


def test_times_of_day_wrap_at_midnight(tmp_path):
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta((60 * CLOUD).round(), "min")
    for cells in (times.strftime("%H:%M"), times.time):
        assert scale(column(tmp_path, "bedtime", cells)) == pytest.approx(scale((60 * CLOUD).round()))


@pytest.mark.parametrize(
    ("positive", "negative"),
    [
        ("${}", "-${}"),
        ("${}", "(${})"),
        ("$ {}", "$ ({})"),
        ("${}", "$-{}"),
        ("CHF {}", "CHF -{}"),
        ("USD{}", "-USD{}"),
        ("{} EUR", "-{} EUR"),
        ("R$ {}", "-R$ {}"),
        ("\u20b9{}", "\u2212\u20b9{}"),
        ("{}\u00a0kr", "({}\u00a0kr)"),
    ],
)
def test_money_is_a_measure(tmp_path, positive, negative):
    cells = [(negative if amount < 0 else positive).format(f"{abs(amount):,.2f}") for amount in AMOUNTS]
    assert column(tmp_path, "balance", cells) == pytest.approx(AMOUNTS)


def test_whole_prices_are_not_negative_and_currencies_do_not_mix(tmp_path):
    assert column(tmp_path, "price", [f"CHF {n % 50}.-" for n in range(120)]).tolist() == [n % 50 for n in range(120)]
    with pytest.raises(InputError, match=r"line 3, column 'price': it mixes USD and JPY"):
        column(tmp_path, "price", [f"{['USD', 'JPY'][n % 2]} {n}.5" for n in range(120)])


def test_ids_and_labels_are_neither_money_nor_durations():
    labels = {"age": ["20s", "30s", "40s"], "screen": ["2D", "3D", "4D"], "length": ["5 m", "10 m", "25 m"]}
    found = features(
        FRAME.assign(snp=[f"rs{n}" for n in SECONDS], **{key: 40 * words for key, words in labels.items()})
    )
    assert found.roles["measures"] == list(FRAME) and found.roles["categories"] == list(labels)


def test_a_row_of_totals_hides_no_angle_and_no_flag():
    frame = FRAME.assign(ra=CLOUD % 360, member=CLASSES % 2)
    found = features(pd.concat([frame, frame.sum().to_frame().T], ignore_index=True))
    assert found.origin[-1] == -1 and found.matrix.tolist() == features(frame).matrix.tolist()


def test_an_amount_of_code_is_no_code(tmp_path):
    assert column(tmp_path, "lines_of_code", SECONDS).tolist() == SECONDS.tolist()
    assert features(FRAME.assign(area_code=200 + CLASSES)).roles["categories"] == ["area_code"]


@pytest.mark.parametrize("write", [json.dumps, lambda row: str(np.array(row)), lambda row: str(tuple(row))])
def test_vectors_as_text_are_vectors(tmp_path, write):
    vectors = blobs(120, columns=16)[0].to_numpy()
    frame = pd.DataFrame({"id": range(120), "embedding": list(map(write, vectors.tolist()))})
    frame.to_csv(tmp_path / "t.csv", index=False)
    found = features(tmp_path / "t.csv")
    assert found.kind == "directions" and found.matrix == pytest.approx(vectors)
    assert found.encoder.encode(found.encoder.open(frame[:3])).tolist() == found.matrix[:3].tolist()


def test_vectors_that_were_printed_in_part_are_refused():
    with pytest.raises(InputError, match="'embedding' holds vectors, but one is mistyped or cut short"):
        features(FRAME.assign(embedding=[str(np.full(2000, value)) for value in CLOUD]))


@pytest.mark.parametrize("cells", [(DAYS - pd.Timestamp("1899-12-30")).days, DAYS.strftime("%Y%m%d").astype(int)])
@pytest.mark.parametrize("name", ["Date", "order_date"])
def test_dates_as_numbers_are_dates(name, cells):
    found, expected = (features(FRAME.assign(**{name: dates})) for dates in (cells, DAYS))
    assert found.roles["dates"] == [name] and found.matrix.tolist() == expected.matrix.tolist()
    assert found.encoder.encode(found.encoder.open(FRAME.assign(**{name: DAYS}))).tolist() == expected.matrix.tolist()


def test_new_dates_in_another_order_are_not_swapped():
    encoder = features(FRAME.assign(joined=DAYS.strftime("%d/%m/%Y"))).encoder
    month_first = FRAME.assign(joined=DAYS.strftime("%m/%d/%Y"))
    for new in (month_first, month_first[DAYS.day > 12][:1], FRAME.assign(joined=DAYS.strftime("%d %b %Y"))):
        with pytest.raises(InputError, match=r"column 'joined': .* not written like the study's dates \(31/01/2024\)"):
            encoder.encode(encoder.open(new))
    assert "joined: no date tells the day" in encoder.remarks(encoder.open(month_first[DAYS.day <= 12]))[0]


@pytest.mark.parametrize("missing", ["nearest", "median"])
@pytest.mark.parametrize("name", ["x1", "plan", "joined"])
def test_a_column_that_new_rows_leave_empty_is_named(name, missing):
    frame = FRAME.assign(plan=np.array(["a", "b", "c"])[CLASSES], joined=DAYS)
    encoder, new = features(frame, missing=missing).encoder, frame.assign(**{name: None})
    with pytest.raises(InputError, match=f"column '{name}' has no value"):
        encoder.encode(encoder.open(new))
    table = encoder.open(new[:2])
    assert np.isfinite(encoder.encode(table)).all() and encoder.remarks(table) == [f"{name}: no row has a value."]
