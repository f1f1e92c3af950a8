"""The re-score and racing, on programs whose truth is known."""

import numpy as np
import pytest
import simulated
from helpers import cli, pipeline, read_csv, read_json
from pipelines import noisy_study, raced_study
from scipy import stats
from simulated import noise

import blindtune
from blindtune.api.running import plan
from blindtune.config.schema import Folds
from blindtune.errors import FitFailed
from blindtune.modes.pipeline.datasets import TableData
from blindtune.modes.pipeline.folds import plan_removals
from blindtune.modes.pipeline.lead import estimate_lead
from blindtune.objective import Objective
from blindtune.tables.table import Form

REPEATS = {"mode": "repeats", "n_splits": 3}
COMMAND = ["sh", "job.sh", "{param.x}", "{seed}", "{out_dir}"]


def shell_study(folder, metric, **options):
    """`metric` is an awk expression in x, the run's folder `at`, and u, which is uniform noise."""
    script = f'BEGIN {{ srand((seed + x * 1e6) % 1e9); u = rand(); print "{{\\"m\\": " ({metric}) "}}" }}'
    (folder / "job.sh").write_text(f"awk -v x=$1 -v seed=$2 -v at=$3 '{script}'")
    return pipeline(folder, "", pipeline={"command": COMMAND}, folds=REPEATS, **{"sampler": "random"} | options)


@pytest.fixture
def simulate(tmp_path):
    def run(program, mode="repeats", **settings):
        return simulated.study(program, tmp_path / mode, {"x": 0.2}, folds__mode=mode, **settings)

    return run


@pytest.mark.parametrize(("design", "level"), [("seeds", 0.95), ("blocks", 1 - 0.05 / 19)])
def test_the_interval_is_students_and_on_blocks_holds_for_all_rivals(design, level):
    differences = noise(1, size=8) + 1
    lead, expected = estimate_lead(differences, design, 19), stats.ttest_1samp(differences, 0)
    assert (lead.low, lead.high) == pytest.approx(expected.confidence_interval(level))


@pytest.mark.parametrize(("mode", "kind"), [("repeats", "both"), ("time_blocks", "both"), ("subsets", "rows")])
def test_noise_is_seldom_called_better_and_a_gain_mostly_is(tmp_path, mode, kind):
    def called_better(gain):
        return sum(noisy_study(tmp_path, mode, kind, gain, seed)[0].verdict == "better" for seed in range(20))

    assert called_better(0) <= 2 and called_better(10) >= 17


@pytest.mark.parametrize("mode", ["repeats", "time_blocks", "none"])
def test_a_program_that_ignores_seed_and_data_is_never_certified(simulate, mode):
    found = simulate(lambda params, *_: params["x"], mode).rescore
    assert (found.verdict, found.lead) == ("unclear", None) and (
        "no folds" if mode == "none" else "tests nothing"
    ) in found.doubt


def test_noise_that_both_sides_share_cancels(simulate):
    done = simulate(lambda params, rows, seed: -params["x"] + 100 * noise(seed), objective__maximize=False)
    assert done.rescore.verdict == "better"
    assert done.rescore.lead.low == pytest.approx(done.winner.params["x"] - 0.2)


def test_the_luck_of_the_full_run_is_not_carried_over(simulate):
    def program(params, rows, seed):
        return {"m": noise(params, seed) / 100, "n": noise(params, seed, 1)}

    found = [simulate(program, objective__weights={"m": 1.0, "full_n": 1.0}, optimize__seed=n) for n in range(10)]
    assert sum(done.rescore.verdict == "better" for done in found) <= 1


@pytest.mark.parametrize("fault", ["winner", "base", "metric", "constraint"])
def test_a_fault_in_the_fresh_runs_gives_no_verdict(simulate, fault):
    seeds = []

    def program(params, rows, seed):
        seeds.extend({seed} - {*seeds})
        is_fresh, is_base = seeds.index(seed) > 3, params["x"] == 0.2
        if is_fresh and fault == ("base" if is_base else "winner"):
            raise FitFailed("exit code 1")
        metrics = {"m": 99 * params["x"] + noise(params, seed), "cost": 9.0 * (is_fresh and fault == "constraint")}
        return {"m": metrics["m"]} if is_fresh and fault == "metric" else metrics

    found = simulate(program, objective__constraints={"max_cost": 1}, pipeline__test_on="seeds").rescore
    assert found.verdict == "unclear" and ("constraint" if fault == "constraint" else "failed") in found.doubt


@pytest.mark.parametrize(("gain", "verdict"), [(3, "unclear"), (300, "better")])
def test_few_backends_are_few_blocks_so_the_lead_must_clear_more(tmp_path, gain, verdict):
    def program(params, rows, seed):
        return gain * params["x"] + noise(params, rows.tolist())

    done = simulated.study(program, tmp_path, {"x": 0.0}, folds={"mode": "backend_holdout"}, search__prune=False)
    assert (done.rescore.verdict, done.rescore.lead.n_folds, done.rescore.lead.design) == (verdict, 4, "blocks")


@pytest.mark.parametrize("mode", ["time_blocks", "subsets", "repeats", "backend_holdout"])
def test_blocks_part_the_rows_and_keep_times_and_backends_together(tmp_path, mode):
    days, backends = np.arange(120) * 7 % 120, np.arange(120) % 11
    (tmp_path / "d.csv").write_text("mjd,sys\n" + "".join(map("{},{}\n".format, days, backends)))
    _, removals = plan_removals(TableData(tmp_path / "d.csv", Form()), Folds(mode=mode), 0, "folds")
    blocks = np.array([~removed for name, removed in removals.items() if name.startswith("block")])
    assert len({removed.tobytes() for removed in removals.values()}) == len(removals)
    assert len(blocks) == 8 and (blocks.sum(axis=0) == 1).all()
    assert all(np.ptp(days[rows]) == 14 for rows in blocks) == (mode == "time_blocks")
    assert (sum(len(set(backends[rows])) for rows in blocks) == 11) == (mode == "backend_holdout")


def test_a_gain_that_needs_many_rows_is_not_thrown_away(simulate):
    def program(params, rows, seed):
        return params["x"] * (99 if len(rows) > 100 else -1) + noise(params, seed) / 9

    done = simulate(program, "subsets")
    assert done.rescore.verdict == "unclear" and done.winner.params["x"] > 0.8
    assert simulate(program, "subsets", pipeline__test_on="seeds").rescore.verdict == "better"


def test_data_that_cannot_be_cut_is_tested_on_seeds_and_says_so(tmp_path, inline, no_figures):
    run = shell_study(tmp_path, "9 * x + u")
    (tmp_path / "images").mkdir()
    study = blindtune.run(
        run, settings={"pipeline.data": str(tmp_path / "images"), "pipeline.command": [*COMMAND, "{data}"]}
    )
    assert study.summary["verdict"] == "better" and "for this data alone" in " ".join(study.record.notes)


def test_a_lead_that_does_not_hold_leaves_the_users_settings_the_winner(tmp_path, inline, no_figures):
    study = blindtune.run(shell_study(tmp_path, "(at ~ /fresh_/ ? -x : x) + u / 100"))
    assert study.answer()[0].startswith("Keep your settings") and study.summary["verdict"] == "no_better"
    assert (study.path / "best_overrides.toml").read_text() == "x = 0.5\n"
    low, high = study.summary["lead_interval"]
    assert low < study.summary["lead"] < high < 0 and f"{low:+.3g} to {high:+.3g}" in " ".join(study.answer())


def test_racing_and_the_verdict_ignore_the_number_of_jobs_and_interruptions(tmp_path, inline):
    run = shell_study(tmp_path, "3 * x + u", n_trials=16)
    cli("run", run, "--jobs", 3)
    blindtune.run(run, tmp_path / "parts", n_trials=9)
    for stored in sorted((tmp_path / "parts/_state/fits").iterdir())[::3]:
        stored.unlink()
    assert blindtune.compare(tmp_path / "out", blindtune.resume(tmp_path / "parts", n_trials=16).path) is None
    pruned = [row for row in read_csv(tmp_path / "out/trials.csv") if row["status"] == "pruned"]
    assert pruned and read_json(tmp_path / "out/summary.json")["verdict"] == "better"
    for row in pruned:
        runs = list((tmp_path / f"out/runs/trial_{int(row['trial_id']):04}").iterdir())
        assert len(runs) == int(row["extra.folds_run"]) < 3


def test_racing_halves_the_runs_and_keeps_the_winners_worth(tmp_path):
    (runs, worth), (all_runs, best) = (
        np.mean([raced_study(tmp_path, "bowl", "random", seed, **settings) for seed in range(5)], axis=0)
        for settings in ({}, {"search__prune": False, "pipeline__rescore": False})
    )
    assert runs < 180 < 360 <= all_runs and worth > best - 0.1


def test_a_plateau_does_not_stop_a_gain_that_one_fold_alone_shows(simulate):
    def program(params, rows, seed):
        return float(params["x"] > 0.9 and 0 not in rows and 66 not in rows and len(rows) == 133)

    done = simulate(program, "time_blocks", optimize__sampler="sobol")
    assert all(trial.score == pytest.approx(1 / 3) for trial in done.trials if trial.params["x"] > 0.9)
    assert any(trial.params["x"] > 0.9 for trial in done.trials[5:])


def test_a_setting_that_only_failed_trials_moved_is_not_called_inert(tmp_path, inline, no_figures):
    run = shell_study(tmp_path, 'x > 0.9 ? "" : 1', n_trials=9, sampler="grid", search={"grid_points": 5})
    study = blindtune.run(run)
    assert study.trials[-1].status == "failed" and "never changed" not in " ".join(study.answer())


@pytest.mark.parametrize(
    ("settings", "races"),
    [
        ({}, True),
        ({"folds.n_splits": 2}, False),
        ({"folds.mode": "none"}, False),
        ({"optimize.sampler": "grid"}, False),
        ({"optimize.sampler": "grid", "search.prune": True}, True),
        ({"search.prune": False}, False),
    ],
)
def test_racing_is_the_default_from_three_folds_up(tmp_path, settings, races):
    assert plan(pipeline(tmp_path, "", folds=REPEATS), settings=settings).config.run.search.prune is races


def test_an_unknown_value_meets_no_constraint():
    assert Objective(weights={"m": 1.0}, constraints={"max_n": 1.0}).violation({"n": float("nan")}) > 0


def test_an_outage_in_the_fresh_runs_is_mended_by_a_retry(tmp_path, inline, no_figures):
    run = shell_study(tmp_path, "9 * x + u", n_trials=4)
    (tmp_path / "job.sh").write_text(
        "case $3 in */fresh_*) cat up >&2 || exit 1;; esac; " + (tmp_path / "job.sh").read_text()
    )
    study = blindtune.run(run)
    assert study.summary["verdict"] == "unclear" and "a run of the final test failed" in study.answer()[1]
    (tmp_path / "up").touch()
    assert blindtune.resume(study.path, retry_failed=True).summary["verdict"] == "better"


def test_a_base_config_that_breaks_a_constraint_is_never_kept(tmp_path, inline, no_figures):
    objective = {"weights": {"m": 1.0}, "constraints": {"max_m": 5.0}}
    study = blindtune.run(shell_study(tmp_path, "9 * (x == 0.5) + u", n_trials=2, objective=objective))
    assert (study.winner.trial_id, study.summary["verdict"]) == (1, "unclear") and study.summary["lead"] < 0
    assert "because trial 0 broke a constraint" in study.answer()[2]
