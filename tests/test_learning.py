"""The default search of pipeline mode: its budget, its model, and its choice."""

import functions
import numpy as np
import pytest
import regret
import simulated
from helpers import cli, pipeline
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from simulated import UNIT, noise

import blindtune
from blindtune.api.running import plan
from blindtune.config.loader import parse_space
from blindtune.errors import FitFailed, InputError
from blindtune.metrics.front import pareto_front
from blindtune.surrogate.cube import Cube
from blindtune.surrogate.kernel import RunKernel

GP = {"optimize__sampler": "gp", "optimize__max_runs": 60, "folds__mode": "repeats", "pipeline__test_on": "seeds"}
START = {"x": 0.1, "y": 0.1}


@settings(max_examples=40)
@given(
    max_runs=st.integers(10, 45),
    sampler=st.sampled_from(["gp", "random", "grid"]),
    mode=st.sampled_from(["none", "repeats", "time_blocks", "backend_holdout"]),
    weights=st.sampled_from([{"m": 1.0}, {"m": 1.0, "full_m": 1.0}]),
    failing=st.sampled_from([-9, -1]),
)
def test_no_study_passes_its_budget(tmp_path_factory, max_runs, sampler, mode, weights, failing):
    def program(params, rows, seed):
        if params != START and noise(params, seed, len(rows)) < failing:
            raise FitFailed("exit code 1")
        return 3 * params["x"] + noise(params["x"], seed)

    optimize = {"sampler": sampler, "max_runs": max_runs}
    folder = tmp_path_factory.mktemp("study")
    done = simulated.study(program, folder, START, optimize=optimize, folds__mode=mode, objective__weights=weights)
    assert done.runs <= max_runs and len(done.trials) > 1


def test_the_plan_counts_runs_and_refuses_a_budget_that_means_nothing(tmp_path):
    run = pipeline(tmp_path, "", folds={"mode": "repeats"})
    assert "up to 20, the final test" in cli("run", run, "--max-runs", 20, "--dry-run").stdout
    with pytest.raises(InputError, match="two trials take 8 runs, but it is 7"):
        plan(run, settings={"optimize.max_runs": 7})
    with pytest.raises(InputError, match="embedding mode runs no program"):
        plan(noise(0, size=(99, 3)), settings={"optimize.max_runs": 7, "optimize.execution_mode": "embedding"})


def test_the_kernels_gradient_is_its_slope():
    rows = np.column_stack([noise(1, size=(9, 2)) / 3, np.arange(9) % 2, np.arange(9) % 3])
    is_category, logs = np.array([False, False, True]), noise(2, size=8) / 2
    matrix, gradient = RunKernel(is_category, logs)(rows, eval_gradient=True)
    slopes = approx_fprime(logs, lambda moved: RunKernel(is_category, moved)(rows).ravel())
    assert gradient.reshape(81, 8) == pytest.approx(slopes, abs=1e-5) and np.linalg.eigvalsh(matrix).min() > 0


def test_snapping_many_positions_agrees_with_making_each_a_point():
    more = {
        "scaled": {"type": "bool"},
        "trees": functions.whole(5, 500, log=True),
        "size": functions.choice(64, 8, 16) | {"depends_on": "scaled"},
        "share": UNIT | {"step": 0.3, "depends_on": "size", "enabled_values": [8]},
        "held": {"type": "fixed", "value": 1},
        "child": UNIT | {"depends_on": "held"},
    }
    cube = Cube(parse_space({"parameters": functions.TRAINING | more}, "space"))
    positions = np.random.default_rng(0).random((200, len(cube.names)))
    assert cube.snap(positions) == pytest.approx(
        np.array([cube.position(cube.point(row)) for row in positions]), abs=2e-3
    )


def test_most_trials_run_once_and_the_winner_is_truly_better_than_the_luckiest():
    problem, gains = functions.DEVELOPMENT[0], []
    for seed in range(3):
        done = regret.ours(problem, seed)
        luckiest = min((trial for trial in done.trials if len(trial.fold_summaries) == 1), key=lambda t: t.score)
        gains.append(problem.regret(luckiest.params) - problem.regret(done.winner.params))
        assert len(done.trials) > 70 and len(done.winner.fold_summaries) >= 3
    assert np.mean(gains) > 0


def test_what_a_seed_adds_to_every_setting_does_not_mislead(tmp_path):
    def program(params, rows, seed):
        return 5 * noise(seed) - (params["x"] - 0.7) ** 2 - (params["y"] - 0.4) ** 2

    assert simulated.study(program, tmp_path, START, **GP).winner.params == pytest.approx({"x": 0.7, "y": 0.4}, abs=0.1)


@pytest.mark.parametrize("hurdle", ["failure", "constraint"])
def test_the_search_stays_where_runs_are_usable(tmp_path, hurdle):
    def program(params, rows, seed):
        if hurdle == "failure" and params["x"] > 0.6:
            raise FitFailed("exit code 1")
        return {"m": params["x"] + params["y"] + noise(params, seed) / 50, "cost": params["x"]}

    constraints = {"max_cost": 0.6} if hurdle == "constraint" else {}
    done = simulated.study(program, tmp_path, START, objective__constraints=constraints, **GP)
    assert 0.5 < done.winner.params["x"] <= 0.6 and done.winner.params["y"] > 0.9
    assert np.mean([trial.params["x"] > 0.7 for trial in done.trials[11:]]) < 0.2


def test_a_best_setting_at_the_edge_of_a_cliff_is_found(tmp_path):
    def program(params, rows, seed):
        return (params["x"] + params["y"] if params["x"] + params["y"] < 1.2 else -2) + noise(params, seed) / 50

    assert 1.15 < sum(simulated.study(program, tmp_path, START, **GP).winner.params.values()) < 1.2


def test_a_small_space_spends_its_runs_on_the_close_rivals(tmp_path):
    def program(params, rows, seed):
        return {0: 0, 1: 5, 2: 5.01, 3: 0}[params["x"]] + noise(params, seed) / 2

    done = simulated.study(program, tmp_path, {"x": 0}, parameters={"x": functions.whole(0, 3)}, **GP)
    runs = {trial.params["x"]: len(trial.fold_summaries) for trial in done.trials}
    assert min(runs[1], runs[2]) > 3 and runs[3] == 1


def test_racing_for_a_front_keeps_its_points(tmp_path):
    def front(sampler, prune):
        def program(params, rows, seed):
            return {"m": params["x"] - params["y"], "n": 1 - params["x"]}

        options = {"objective__weights": {"m": 1.0, "n": 0.1}, "folds__mode": "repeats", "search__prune": prune}
        trials = simulated.study(
            program, tmp_path, START, optimize={"sampler": sampler, "n_trials": 17}, **options
        ).trials
        return [trial.trial_id for trial in pareto_front(trials, {"m": 1, "n": 1})], {t.status for t in trials}

    assert front("optuna_pareto", True) == (front("optuna_pareto", False)[0], {"ok", "pruned"})
    assert front("sobol", True)[0] != front("sobol", False)[0]


def test_a_limit_below_what_a_finished_study_has_spent_costs_it_nothing(tmp_path, inline, no_figures):
    run = pipeline(tmp_path, "report(m=x + len(data.read_text()) / 1e3)", folds={"mode": "subsets"}, n_trials=3)
    study = blindtune.run(run)
    assert study.summary["lead"] and blindtune.resume(study.path, max_runs=9).summary == study.summary
