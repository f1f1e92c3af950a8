"""A finished study whose files were damaged or edited afterwards."""

import io
import json
import os
from pathlib import Path

import pytest
from helpers import blobs, cli, pipeline
from pyarrow import parquet
from test_stored_studies import released, results  # noqa: F401

import blindtune
from blindtune.errors import InputError
from blindtune.reporting.drawing import Rendered

DAMAGE = {
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "cut": lambda path: os.truncate(path, path.stat().st_size // 2),
    "missing": Path.unlink,
}
each_damage = pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)


@pytest.fixture
def finished(tmp_path, inline, no_figures):
    return blindtune.run(pipeline(tmp_path / "new", "open('calls', 'a').write('.'); report(m=x)", n_trials=2)).path


@each_damage
def test_every_file_is_written_again_without_a_run(finished, damage):
    whole, calls = results(finished), (finished.parent / "calls").read_text()
    for name in (name for name, content in whole.items() if content):
        for mend in (blindtune.resume, lambda out: blindtune.open_study(out).write_report(print)):
            damage(finished / name)
            mend(finished)
            assert results(finished) == whole
    assert (finished.parent / "calls").read_text() == calls


@each_damage
def test_two_studies_that_are_damaged_alike_do_not_compare_the_same(finished, damage):
    damage(finished / "trials.csv")
    assert all("trials.csv is missing or damaged" in blindtune.compare(finished, finished, t) for t in (None, 0.1))


@pytest.mark.parametrize("n_trials", [None, 3])
def test_an_edit_is_kept_and_said_so(finished, n_trials):
    edited = (finished / "report.md").read_text() + "My note.\n"
    (finished / "report.md").write_text(edited)
    said = []
    progress = type("Heard", (blindtune.Progress,), {"say": staticmethod(said.append)})()
    blindtune.resume(finished, n_trials=n_trials, progress=progress)
    assert (finished / "_state/changed/report.1.md").read_text() == edited and "report.1.md" in " ".join(said)
    assert "My note" not in (finished / "report.md").read_text()


@pytest.mark.parametrize("content", ["[]", "{}", '{"format": 2}', '{"format": 2, "mode": "pipeline"}'])
def test_a_record_of_another_shape_gives_way_to_its_copy(finished, content):
    (finished / "_state/study.json").write_text(content)
    assert blindtune.open_study(finished).summary["status"] == "complete"


def test_cut_labels_are_named_by_readers_and_written_again_by_resume(study):
    done = study(blobs(60)[0])
    whole = results(done.path)
    DAMAGE["cut"](done.path / "labels.parquet")
    for read in (done.labels, done.write_report):
        with pytest.raises(InputError, match=r"labels\.parquet.*blindtune resume"):
            read()
    assert len(blindtune.resume(done.path).labels()) == 60 and results(done.path) == whole


def test_the_export_takes_any_name(finished):
    import optuna

    database = finished.parent / "50% done?" / "a%20b?x=1#.db"
    database.parent.mkdir()
    address = cli("report", finished, "--optuna", database).stderr.split("optuna-dashboard ")[1].split()[0]
    assert len(optuna.load_study(study_name="run", storage=address).trials) == 2
    assert list(database.parent.iterdir()) == [database]


def test_a_revisable_key_concludes_again_and_keeps_the_search(tmp_path, inline, no_figures, monkeypatch):
    import toy_mode

    from blindtune.registry import MODES

    class Toy(toy_mode.Toy):
        digits: int = 1

    monkeypatch.setitem(MODES, "toy", "toy_mode:TOY")
    revised = vars(toy_mode.TOY) | {"sections": (Toy,), "revisable": ("toy.digits",)}
    monkeypatch.setattr(toy_mode, "TOY", type(toy_mode.TOY)(**revised))
    Path("toy.toml").write_text('[optimize]\nexecution_mode = "toy"\nn_trials = 3')
    first = blindtune.run("toy.toml")
    stored = {path: path.stat().st_ino for path in first.path.glob("_state/fits/*")}
    second = blindtune.run("toy.toml", settings={"toy.digits": 2})
    assert second.trials == first.trials and stored == {path: path.stat().st_ino for path in stored}
    assert second.record.settings["toy"]["digits"] == blindtune.resume(first.path).record.settings["toy"]["digits"] == 2


@pytest.mark.parametrize("mode", ["cluster", "embedding", "pipeline"])
class TestAStudyOfAnEarlierFormat:
    def test_report_writes_only_what_is_damaged(self, mode, monkeypatch):
        monkeypatch.setattr("blindtune.reporting.painting.render", lambda picture: Rendered(b"drawn", b""))
        whole, record = results(mode), Path(mode, "_state/study.json").read_bytes()
        blindtune.open_study(mode).write_report()
        assert results(mode) == whole and Path(mode, "_state/study.json").read_bytes() == record
        DAMAGE["zeroed"](Path(mode, "figure_progress.png"))
        for _ in range(2):
            blindtune.open_study(mode).write_report(print)
            assert results(mode) == whole | {"figure_progress.png": b"drawn"}

    @each_damage
    def test_it_stays_finished(self, mode, damage, inline):
        def content(name, files):
            """A Parquet file names the version of the library that wrote it."""
            return parquet.read_table(io.BytesIO(files[name])) if name.endswith(".parquet") else files[name]

        whole = results(mode)
        for name in {"trials.csv", "summary.json", "labels.csv", "labels.parquet", "embedding.csv"} & whole.keys():
            damage(Path(mode, name))
            assert blindtune.resume(mode).summary == json.loads(whole["summary.json"])
            # One that today's method can replay gets today's pages and pictures.
            is_replayed = mode == "embedding" and Path(mode, "figure_progress.svg").exists()
            kept = [name for name in whole if not (is_replayed and name.startswith(("report", "figure", "map.html")))]
            mended = results(mode)
            assert [name for name in kept if content(name, mended) != content(name, whole)] == []
        assert not Path(f"{mode}.old1").exists() and not Path("calls").exists()
