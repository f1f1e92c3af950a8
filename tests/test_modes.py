"""What every mode's target promises. A new mode adds its run file to `run_file`, and inherits all of it."""

import pickle

import pytest
import tomli_w
from helpers import SMALL, blobs, pipeline, read_csv, read_json

import blindtune
from blindtune.api.running import plan
from blindtune.config.parsing import set_dotted
from blindtune.errors import InputError
from blindtune.registry import MODES
from blindtune.store.fits import task_key, version

pytestmark = pytest.mark.usefixtures("inline", "no_figures")


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    monkeypatch.setitem(MODES, "toy", "toy_mode:TOY")


@pytest.fixture(params=[*MODES, "toy"])
def run_file(request, tmp_path):
    mode = request.param
    if mode in ("pipeline", "workflow"):
        (tmp_path / "flow.toml").write_text('config = "base_config.toml"')
        flow = {"workflow_file": "flow.toml"} if mode == "workflow" else {}
        return pipeline(tmp_path, "report(m=x)", execution_mode=mode, n_trials=3, **flow)
    blobs(45)[0].to_csv(tmp_path / "table.csv", index=False)
    own = {"cluster": SMALL, "embedding": {"embedding.epochs": 20}}.get(mode)
    settings = {"optimize.execution_mode": mode, "optimize.n_trials": 3, "optimize.out_dir": "out"}
    content = {}
    for key, value in (settings | (own | {"data.path": "table.csv"} if own else {"toy.top": 0.3})).items():
        set_dotted(content, key, value)
    (tmp_path / "run.toml").write_text(tomli_w.dumps(content))
    return tmp_path / "run.toml"


class TestEveryTarget:
    def test_planning_writes_nothing_and_gives_what_workers_can_receive(self, run_file):
        before = sorted(run_file.parent.rglob("*"))
        target = plan(run_file).target
        assert sorted(run_file.parent.rglob("*")) == before
        assert type(pickle.loads(pickle.dumps(target.context))) is type(target.context)
        assert target.defaults.keys() <= target.space.parameters.keys() and target.planned_fits(3) >= 3

    def test_opens_with_its_defaults_and_reports_a_usable_winner(self, run_file):
        study, target = blindtune.run(run_file), plan(run_file).target
        assert study.trials[0].point == target.defaults and study.winner.usable
        assert set(target.summary_keys) <= read_json(study.path / "summary.json").keys()
        assert set(target.front_metrics) <= study.winner.metrics.keys() & target.directions.keys()
        assert len(read_csv(study.path / "trials.csv")) == len(study.trials)
        assert blindtune.open_study(study.path).answer() == study.answer()

    def test_an_extended_study_is_the_longer_one(self, run_file):
        out = blindtune.run(run_file, n_trials=2).path
        assert blindtune.resume(out, n_trials=3).summary["n_trials"] == 3
        assert blindtune.compare(out, blindtune.run(run_file, run_file.parent / "whole").path) is None

    def test_another_seed_is_another_study(self, run_file):
        blindtune.run(run_file, n_trials=1)
        with pytest.raises(InputError, match=r"optimize\.seed was"):
            blindtune.run(run_file, seed=9)


def test_a_toy_mode_runs_resumes_and_reports_in_real_workers(tmp_path, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setitem(MODES, "toy", "toy_mode:TOY")
    (tmp_path / "run.toml").write_text('[optimize]\nexecution_mode = "toy"\n[toy]\ntop = 0.3')
    out = blindtune.run(tmp_path / "run.toml", jobs=1).path
    assert blindtune.resume(out, n_trials=17, jobs=1).answer() == ["Missed the top by 0.0."]
    assert "<h2>The parabola</h2>" in (out / "report.html").read_text()


def test_a_new_key_or_a_new_default_leaves_a_study_alone_and_a_changed_key_does_not(tmp_path, monkeypatch):
    import toy_mode

    (tmp_path / "run.toml").write_text('[optimize]\nexecution_mode = "toy"\nn_trials = 2')
    out = blindtune.run(tmp_path / "run.toml").path

    class Toy(toy_mode.Toy):
        top: float = 0.9
        slope: float = 1.0

    monkeypatch.setattr(toy_mode, "TOY", type(toy_mode.TOY)(**vars(toy_mode.TOY) | {"sections": (Toy,)}))
    assert blindtune.resume(out, n_trials=3).trials[0].score == -0.25
    with pytest.raises(InputError, match=r"toy\.slope was 1\.0 and is now 2"):
        blindtune.run(tmp_path / "run.toml", settings={"toy.slope": 2})


def test_a_new_version_of_a_task_finds_no_older_result():
    def task():
        pass

    first = task_key(task, [1])
    assert task_key(version(1)(task), [1]) == first != task_key(version(2)(task), [1])
