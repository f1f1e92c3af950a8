"""Tim files, folds and QC tables."""

import contextlib
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from helpers import read_json
from hypothesis import given
from hypothesis import strategies as st

from blindtune.config.schema import Folds
from blindtune.errors import InputError
from blindtune.modes.pipeline.datasets import TimData
from blindtune.modes.pipeline.folds import plan_folds
from blindtune.modes.pipeline.pulsar.qc import flag_agreement
from blindtune.modes.pipeline.pulsar.qc_table import read_run
from blindtune.modes.pipeline.pulsar.tim import TimTree
from blindtune.modes.pipeline.spec import Columns


def metrics(path, **columns):
    return read_run([path], Columns(**columns), "mjd", "sys").metrics


def test_real_qc_tables_give_the_expected_metrics(shared):
    tables = read_json(shared / "pulsar/expected_metrics.json")
    assert len(tables) == 6
    for name, own in tables.items():
        found = metrics(shared / "pulsar/qc" / name)
        assert {key: found[key] for key in own["expected"]} == pytest.approx(own["expected"], abs=1e-9), name


def test_a_small_qc_table_by_hand_in_several_forms(tmp_path):
    frame = pd.DataFrame(
        {
            "mjd": [1.5, 2.5, 3.5, 4.5, 5.5],
            "sys": list("aabbb"),
            "resid_us": [1.0, 90.0, 2.0, 4.0, 3.0],
            "sigma_us": 2.0,
            "bad_point": [False, True, False, False, False],
            "bad": True,
            "step_id": [0, -1, 0, 0, -1],
            "obs_id": [7, 7, 8, 8, 9],
        }
    )
    expected = {
        "n_bad": 1, "n_events": 2, "n_event_members": 3, "event_coherence": 2 / 3, "overfragmentation_penalty": 0.5,
        "residual_cleanliness": 1 / 2, "scaled_residual_cleanliness": 1 / 2.25, "backend_inconsistency_penalty": 0,
        "residual_whiteness": 1 / (1 + abs(np.corrcoef([1, 2, 4], [2, 4, 3])[0, 1])),
    }  # fmt: skip
    renamed = frame.rename(columns={"resid_us": "error", "sigma_us": "spread", "bad_point": "rejected"})
    for table, form, columns in (
        (frame, {}, {}),
        (frame[::-1].rename(columns=str.upper), {"sep": ";", "decimal": ",", "encoding": "utf-16"}, {}),
        (renamed, {"sep": "\t"}, {"residual": "error", "sigma": "spread", "bad": ["rejected"]}),
    ):
        table.to_csv(tmp_path / "a_qc.csv", index=False, **form)
        found = metrics(tmp_path / "a_qc.csv", **columns)
        assert {key: found[key] for key in expected} == pytest.approx(expected)


def test_flag_agreement_counts_only_the_rows_that_a_fold_has():
    assert (
        flag_agreement(np.array([3, 1, 2]), np.array([True, True, False]), np.arange(4), np.array([1, 1, 1, 0], bool))
        == 1 / 3
    )


@pytest.mark.parametrize("pulsar", ["J1911+1347", "J1713+0747"])
@pytest.mark.slow
def test_real_tim_trees_are_read_as_tempo2_does_and_each_toa_is_held_out_once(shared, tmp_path, pulsar):
    def toas(folder):
        return TimTree([folder / pulsar / f"{pulsar}_all.tim"]).toas

    def identities(found):
        return Counter((toa.file.name, toa.mjd, str(toa.flags)) for toa in found)

    source, expected = shared / "pulsar/DR2full", read_json(shared / "pulsar/toa_counts.json")[pulsar]
    data, everything = TimData(source, [pulsar]), identities(toas(source))
    assert Counter(toa.file.name for toa in toas(source)) == expected["by_file"]
    assert Counter(data.backends("sys")) == expected["by_sys"]
    for mode, count in (("time_blocks", 4), ("backend_holdout", len(expected["by_sys"]))):
        folds, held_out = plan_folds(data, Folds(mode=mode, n_splits=4), 0, "folds"), Counter()
        for number, fold in enumerate(folds):
            data.write_without(fold.removed, tmp_path / f"{mode}{number}")
            held_out += everything - identities(toas(tmp_path / f"{mode}{number}"))
        assert held_out == everything and len(folds) == count


TOA = "name 1400 {} 1.0 site -sys {}"


def test_what_tempo2_does_not_read_is_no_toa(tmp_path):
    lines = [
        "FORMAT 1",
        "C" + TOA,
        "#INCLUDE gone.tim",
        "c" + TOA,
        "-padd -0.22",
        "TIME +60",
        "SKIP",
        TOA,
        "NOSKIP",
        TOA,
        "end",
        TOA,
    ]
    (tmp_path / "a.tim").write_text("\n".join(line.format(n, "a") for n, line in enumerate(lines)))
    assert [toa.mjd for toa in TimTree([tmp_path / "a.tim"]).toas] == [3, 9]


def test_an_include_goes_when_its_file_has_no_toa_left(tmp_path):
    (tmp_path / "P_all.tim").write_text("FORMAT 1\nINCLUDE a.tim\nINCLUDE b.tim\n")
    for name in "ab":
        (tmp_path / f"{name}.tim").write_text(TOA.format(1, name))
    tree = TimTree([tmp_path / "P_all.tim"])
    assert tree.without(tree.toas[:1])[tmp_path / "P_all.tim"] == b"FORMAT 1\nINCLUDE b.tim\n"
    with pytest.raises(InputError, match="would remove nothing"):
        plan_folds(TimData(tmp_path), Folds(mode="time_blocks", n_splits=3), 0, "folds")
    (tmp_path / "b.tim").write_text("")
    with pytest.raises(InputError, match="would remove everything"):
        plan_folds(TimData(tmp_path), Folds(mode="backend_holdout"), 0, "folds")


@pytest.mark.parametrize(("length", "message"), [(3, "form a cycle"), (40, "deeper than the limit")])
def test_includes_may_not_loop_or_nest_without_end(tmp_path, length, message):
    for number in range(length):
        (tmp_path / f"{number}.tim").write_text(f"INCLUDE {(number + 1) % length}.tim")
    with pytest.raises(InputError, match=message):
        TimTree([tmp_path / "0.tim"])


lines = st.one_of(
    st.builds(TOA.format, st.integers(0, 9), st.sampled_from("ab")),
    st.sampled_from(["INCLUDE b.tim", "INCLUDE", "SKIP", "NOSKIP", "END", "C x", "", "TIME 1"]),
    st.text(max_size=12),
)
files = st.builds(str.join, st.sampled_from(["\n", "\r\n"]), st.lists(lines, max_size=10)).map(str.encode)


@given(files, files | st.binary(), st.randoms())
def test_any_tim_tree_loses_exactly_the_removed_toas_or_gets_our_error(tmp_path, root, included, rng):
    (tmp_path / "a.tim").write_bytes(root)
    (tmp_path / "b.tim").write_bytes(included)
    tree = None
    with contextlib.suppress(InputError):
        tree = TimTree([tmp_path / "a.tim"])
    if tree:
        removed = [toa for toa in tree.toas if rng.random() < 0.5]
        for path, content in tree.without(removed).items():
            path.write_bytes(content)
        left = [(toa.file, toa.mjd, toa.flags) for toa in TimTree([tmp_path / "a.tim"]).toas]
        assert left == [(toa.file, toa.mjd, toa.flags) for toa in tree.toas if toa not in removed]
