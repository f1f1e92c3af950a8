"""Patterns in `data.exclude`."""

import pytest
from helpers import blobs
from test_features import features, said
from test_inputs import cells

from blindtune.errors import InputError

FRAME = blobs(60, columns=6)[0].set_axis(["a", "b", "qc_1", "QC_2", "size [cm]", "size c"], axis=1)


@pytest.mark.parametrize(
    ("entries", "gone"),
    [
        (["qc_*"], ["qc_1"]),
        (["Qc_?"], ["qc_1", "QC_2"]),
        (["size [cm]"], ["size [cm]"]),
        (["[ab]", "qc_1"], ["a", "b", "qc_1"]),
    ],
)
def test_patterns_leave_out_columns_and_an_exact_name_wins(entries, gone):
    assert features(FRAME, exclude=entries).names == [name for name in FRAME if name not in gone]


def test_patterns_leave_out_genes_and_say_which():
    found = features(cells(), exclude=["G1?", "G5"])
    kept = {*features(cells()).roles["variable genes"]} - {"G5", *(f"G{number}" for number in range(10, 20))}
    assert {*found.roles["variable genes"]} == kept and "'G1?' matches G10, G11" in said(found)


@pytest.mark.parametrize("table", [FRAME, cells()], ids=["columns", "genes"])
def test_a_pattern_that_matches_nothing_is_an_error(table):
    with pytest.raises(InputError, match=r"data.exclude: no column .*matches 'MT-\*'"):
        features(table, exclude=["MT-*"])
