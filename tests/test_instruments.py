"""Catalogues and cytometers' files, written as their specifications allow."""

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits, votable
from astropy.table import MaskedColumn, QTable, Table
from astropy.time import Time
from astropy.utils.masked import Masked
from helpers import blobs
from test_features import features, said

from blindtune.errors import InputError
from blindtune.features.encoder import Encoder
from blindtune.features.opening import open_table
from blindtune.features.spec import Data

MATRIX = blobs(60)[0].to_numpy(np.float32)
STARS = Table(MATRIX, names=list("abcd"))
HOLES = np.arange(60) % 10 == 3
COUNTS = np.arange(60) * 37 % 50


def cells(source, name):
    return open_table(source, Data()).columns[name].to_pylist()


def with_holes(values):
    return np.ma.array(values, mask=HOLES).tolist()


@pytest.mark.parametrize(
    ("kind", "null", "scale", "zero"),
    [("I", -32768, 0.5, 10), ("I", 32767, 1, 32768), ("I", -32768, 1, 32768), ("J", -1, 1, 2**31), ("B", 255, 1, -128)],
)
def test_a_fits_null_is_the_stored_integer(tmp_path, kind, null, scale, zero):
    column = fits.Column("n", kind, array=np.where(HOLES, null, COUNTS))
    fits.BinTableHDU.from_columns([column]).writeto(tmp_path / "t.fits")
    for key, value in {"TNULL1": null, "TSCAL1": scale, "TZERO1": zero}.items():
        fits.setval(tmp_path / "t.fits", key, value=value, ext=1)
    assert cells(tmp_path / "t.fits", "n") == with_holes(COUNTS * scale + zero)


def test_an_unsigned_null_as_astropy_writes_it(tmp_path):
    Table({"n": MaskedColumn(COUNTS.astype(np.uint16), mask=HOLES, fill_value=65535)}).write(tmp_path / "t.fits")
    assert cells(tmp_path / "t.fits", "n") == with_holes(COUNTS)


def save_tables(path, tables):
    if path.suffix == ".fits":
        extensions = [fits.BinTableHDU(table, name=name) for name, table in tables.items()]
        fits.HDUList([fits.PrimaryHDU(), fits.ImageHDU(np.eye(3)), *extensions]).writeto(path)
    else:
        file = votable.tree.VOTableFile()
        file.resources.append(votable.tree.Resource())
        for name, table in tables.items():
            file.resources[0].tables.append(votable.tree.TableElement.from_table(file, table))
            file.resources[0].tables[-1].name = name
        file.to_xml(str(path))
    return path


@pytest.mark.parametrize("ending", [".fits", ".vot"])
def test_one_of_several_tables_is_chosen_or_asked_for(tmp_path, ending):
    found = features(save_tables(tmp_path / f"one{ending}", {"META": STARS[:1], "STARS": STARS}))
    assert found.matrix.tolist() == MATRIX.tolist() and "(META, 1 row)" in said(found)
    path = save_tables(tmp_path / f"two{ending}", {"NORTH": STARS[:25], "SOUTH": STARS[25:]})
    with pytest.raises(InputError, match=r"data\.sheet .* \(NORTH, 25 rows\), \d \(SOUTH, 35 rows\)"):
        features(path)
    for sheet in ("south", 3 if ending == ".fits" else 2):
        assert features(path, sheet=sheet).matrix.tolist() == MATRIX[25:].tolist()


def test_an_astropy_table_in_memory_keeps_its_masks():
    words = np.array(["dwarf", "giant"] * 30)
    columns = {"n": COUNTS, "x": MATRIX[:, 0], "kind": words, "bytes": words.astype("S"), "pm": MATRIX[:, 1:3]}
    table = QTable(
        {name: MaskedColumn(values, mask=np.resize(HOLES, values.shape[::-1]).T) for name, values in columns.items()}
    )
    table["speed"] = Masked(MATRIX[:, 3] * u.km / u.s, mask=HOLES)
    expected = {
        "n": COUNTS,
        "x": MATRIX[:, 0],
        "kind": words,
        "bytes": words,
        "pm_2": MATRIX[:, 2],
        "speed": MATRIX[:, 3],
    }
    for name, values in expected.items():
        assert cells(table, name) == with_holes(values)
    assert cells(table.as_array()[["n", "x"]], "n") == with_holes(COUNTS)
    assert cells(list(np.ma.array(MATRIX, mask=np.c_[HOLES, np.zeros((60, 3))])), "column_1") == with_holes(
        MATRIX[:, 0]
    )


@pytest.mark.parametrize("name", ["t.ecsv", "t.fits", None])
def test_times_and_coordinates_are_read(tmp_path, name):
    source = QTable({"seen": Time(59_000.25 + COUNTS, format="mjd"), "at": SkyCoord(*MATRIX.T[:2], unit="deg")})
    if name:
        source.write(source := tmp_path / name)
    found = features(source)
    columns = dict(zip(found.names, found.matrix.T, strict=True))
    assert columns.keys() == {"seen", "at.ra", "at.dec"}
    assert columns["at.ra"] == pytest.approx(MATRIX[:, 0], abs=1e-4)  # across 0, where the file holds 359
    assert np.corrcoef(columns["seen"], COUNTS)[0, 1] == pytest.approx(1)


def test_lists_of_several_lengths_are_left_out(tmp_path):
    lists = np.array([np.arange(1 + (n % 20 == 0), dtype=np.float32) + n for n in range(60)], object)
    columns = fits.BinTableHDU(STARS).columns + fits.Column("flares", "PE()", array=lists)
    fits.BinTableHDU.from_columns(columns).writeto(tmp_path / "t.fits")
    found = features(tmp_path / "t.fits")
    assert found.matrix.tolist() == MATRIX.tolist() and "(lists of several lengths): flares" in said(found)
    assert cells(tmp_path / "t.fits", "flares")[:2] == [[0, 1], [1]]


def fcs(channels, keywords=None, version="3.1", shift=(0, 0), followed=False):
    """One data set. `channels` are pairs of a name and its values, and `shift` misstates where the data lie."""
    data = np.rec.fromarrays([values for _, values in channels]).tobytes()
    start, end = 2048 + shift[0], 2047 + len(data) + shift[1]
    order = "4,3,2,1" if channels[0][1].dtype.byteorder == ">" else "1,2,3,4"
    text = {"BYTEORD": order, "DATATYPE": "F", "PAR": len(channels), "TOT": len(channels[0][1])}
    text |= {"BEGINDATA": start, "ENDDATA": end, "NEXTDATA": (2048 + len(data)) * followed}
    for n, (name, values) in enumerate(channels, 1):
        text |= {f"P{n}N": name, f"P{n}B": 8 * values.itemsize, f"P{n}E": "0,0", f"P{n}R": 1024}
    text |= ({} if version == "3.2" else {"MODE": "L"}) | (keywords or {})
    segment = "|" + "".join(f"${key}|{value}|" for key, value in text.items())
    header = f"FCS{version}    " + "".join(f"{offset:8}" for offset in (58, 57 + len(segment), start, end, 0, 0))
    return (header + segment).encode().ljust(2048) + data


CHANNELS = list(zip(["FSC-A", "FL1-A", "FL2-A", "FL3-A"], MATRIX.T, strict=True))


def read_fcs(folder, content, **keys):
    (folder / "t.fcs").write_bytes(content)
    return features(folder / "t.fcs", **keys)


def test_bookkeeping_channels_are_left_out_and_markers_kept(tmp_path):
    names = ["SampleID", "Event_length", "Center", "Offset", "Width", "Residual", "Time", "File Number"]
    extra = [(name, MATRIX[::-1, 0] + n) for n, name in enumerate(names)]
    found = read_fcs(tmp_path, fcs(CHANNELS + extra, {"P2S": "TIMER", "P3S": "Timeless", "P4S": "FSC-Width"}))
    assert found.names == ["FSC-A", "TIMER", "Timeless", "FSC-Width"] and ", ".join(names) in said(found)


@pytest.mark.parametrize("key", ["SPILLOVER", "SPILL"])
def test_spillover_is_compensated(tmp_path, key):
    measured = MATRIX.copy()
    measured[:, 1], measured[:, 3] = MATRIX[:, 1] + 0.3 * MATRIX[:, 3], MATRIX[:, 3] + 0.1 * MATRIX[:, 1]
    channels = [(name, values) for (name, _), values in zip(CHANNELS, measured.T, strict=True)]
    content = fcs(channels, {key: "2,FL3-A,FL1-A,1,0.3,0.1,1", "P2S": "CD3"})
    found = read_fcs(tmp_path, content)
    assert found.matrix == pytest.approx(MATRIX, abs=1e-5) and "Compensated 2 channels" in said(found)
    assert read_fcs(tmp_path, content, compensate=False).matrix.tolist() == measured.tolist()
    of_format_2 = Encoder.model_validate(found.encoder.model_dump(exclude={"study_format"}))
    assert of_format_2.encode(of_format_2.open(tmp_path / "t.fcs")).tolist() == measured.tolist()
    with pytest.raises(InputError, match=r"singular\. Set data\.compensate"):
        read_fcs(tmp_path, fcs(channels, {key: "2,FL3-A,FL1-A,1,1,1,1"}))


def test_version_3_2_gives_each_channel_its_type(tmp_path):
    channels = [*CHANNELS[:2], ("n", COUNTS.astype("<u4")), ("fine", MATRIX[:, 2].astype("<f8")), ("T", MATRIX[:, 3])]
    found = read_fcs(tmp_path, fcs(channels, {"P3DATATYPE": "I", "P4DATATYPE": "D", "P5TYPE": "Time"}, "3.2"))
    assert found.matrix.tolist() == np.c_[MATRIX[:, :2], COUNTS, MATRIX[:, 2]].tolist()


def test_integers_are_masked_and_amplified(tmp_path):
    channels = [("a", (COUNTS + 4096).astype(">u2")), ("b", (20 * COUNTS).astype(">u4"))]
    found = read_fcs(tmp_path, fcs(channels, {"DATATYPE": "I", "P2E": "4,1"}, "2.0"))
    assert found.matrix[found.origin] == pytest.approx(np.c_[COUNTS, 10 ** (4 * 20 * COUNTS / 1024)])


@pytest.mark.parametrize("shift", [(0, 1), (0, -1), (1, 0)])
def test_a_data_offset_that_is_off_by_one_is_read(tmp_path, shift):
    found = read_fcs(tmp_path, fcs(CHANNELS, shift=shift))
    assert found.matrix.tolist() == MATRIX.tolist() and "misstates where its data lie" in said(found)


def test_an_fcs_file_that_is_cut_short_is_refused(tmp_path):
    with pytest.raises(InputError, match="does not hold the 70 events"):
        read_fcs(tmp_path, fcs(CHANNELS, {"TOT": 70}))


def test_two_data_sets_and_repeated_names_are_read_with_a_note(tmp_path):
    content = fcs(CHANNELS, followed=True) + fcs([("FL", values[:30]) for _, values in CHANNELS])
    first, second = read_fcs(tmp_path, content), read_fcs(tmp_path, content, sheet=2)
    assert first.matrix.tolist() == MATRIX.tolist() and "Not used: 2 (30 rows)" in said(first)
    assert second.matrix.tolist() == MATRIX[:30].tolist() and "numbered: FL-1, FL-2, FL-3" in said(second)
