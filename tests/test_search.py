"""The rules of the search and every sampler, on a target that costs nothing."""

import asyncio
import random
from statistics import median

import pytest

from blindtune.config.loader import parse_space
from blindtune.config.schema import RunFile
from blindtune.contracts import Target
from blindtune.engine.search import Search
from blindtune.errors import FitFailed, InputError
from blindtune.model import Measurement
from blindtune.objective import Objective
from blindtune.samplers import SAMPLERS, new_sampler
from blindtune.space import identity

UNIT = {"type": "float", "low": 0, "high": 1}


def hill(params):
    return 1 - (params["x"] - 0.3) ** 2 - (params.get("y", 0.6) - 0.6) ** 2


class Cheap(Target):
    def __init__(self, score, rough, space, objective, jitter):
        self.score, self.rough, self.jitter = score, rough or score, random.Random(jitter)
        self.space = parse_space({"parameters": space or {"x": UNIT, "y": UNIT}}, "space")
        self.objective = Objective(**({"weights": {"m": 1.0}} | (objective or {})))
        self.defaults, self.directions = self.space.nearest({"x": 0.9, "y": 0.1}), self.objective.directions

    async def evaluate(self, fits, trial_id, params):
        for _ in range(self.jitter.randrange(30)):  # so that trials overtake each other
            await asyncio.sleep(0)
        metrics = {"m": self.score(params), "x": params["x"]}
        return Measurement(self.objective.score(metrics), metrics)

    async def preview(self, fits, params):
        return self.rough(params)

    async def conclude(self, session, search):
        raise NotImplementedError


def search(
    n_trials,
    sampler="optuna_tpe",
    score=hill,
    rough=None,
    space=None,
    objective=None,
    window=4,
    in_flight=1,
    seed=0,
    **sections,
):
    run = RunFile.model_validate(
        {"optimize": {"sampler": sampler, "trials_in_flight": in_flight, "seed": seed}} | sections
    )
    target = Cheap(score, rough, space, objective, window)
    running = Search(new_sampler(target, run), target, None)
    asyncio.run(running.run(n_trials, lambda: window))
    running.best = next(iter(target.objective.ranked(running.trials)), None)
    return running


@pytest.mark.parametrize("sampler", SAMPLERS)
class TestEverySampler:
    def test_opens_with_the_defaults_and_repeats_no_point(self, sampler):
        trials = search(24, sampler).trials
        assert trials[0].params == {"x": 0.9, "y": 0.1}
        assert len({identity(trial.params) for trial in trials}) == len(trials) > 8
        assert all(0 <= value <= 1 for trial in trials for value in trial.params.values())

    def test_ignores_the_number_of_workers_and_extends_as_a_prefix(self, sampler):
        rules = {"in_flight": 4, "search": {"prune": True, "revive": 0}}
        short, long = search(22, sampler, window=4, **rules), search(28, sampler, window=32, **rules)
        assert short.trials == long.trials[:22]

    def test_samples_a_child_only_when_its_switch_is_on(self, sampler):
        space = {"y": UNIT | {"depends_on": "on", "enabled_values": [True]}, "on": {"type": "bool"}, "x": UNIT}
        trials = search(22, sampler, space=space).trials
        assert {("y" in trial.params, trial.params["on"]) for trial in trials} == {(True, True), (False, False)}

    def test_stops_when_a_small_space_is_used_up(self, sampler):
        space = {"x": UNIT | {"step": 0.5}, "y": {"type": "int", "low": 0, "high": 3}}
        done = search(30, sampler, space=space)
        assert done.stop_reason == ("no_improvement" if sampler == "walk" else "space_exhausted")
        assert sampler == "walk" or len(done.trials) == 12


def test_sixteen_sobol_points_come_before_tpe():
    tpe, sobol = search(40).trials, search(40, "sobol").trials
    assert tpe[:17] == sobol[:17] and tpe[17] != sobol[17]
    assert sorted(int(16 * trial.params["x"]) for trial in tpe[1:17]) == list(range(16))
    assert median(t.score for t in tpe[17:]) > median(t.score for t in sobol[17:])


@pytest.mark.parametrize("in_flight", [1, 4])
def test_pruning_starts_at_17_and_goes_by_the_median_of_earlier_previews(in_flight):
    trials = search(40, "random", in_flight=in_flight, search={"prune": True, "revive": 0}).trials
    expected = [
        n >= 17 and t.preview < median(e.preview for e in trials[: n + 1 - in_flight]) for n, t in enumerate(trials)
    ]
    assert [trial.status == "pruned" for trial in trials] == expected and any(expected)


def test_up_to_three_pruned_trials_that_beat_the_best_are_completed():
    def run(revive, bonus):
        return search(40, "random", rough=lambda p: hill(p) + bonus, search={"prune": True, "revive": revive}).trials

    pruned = sorted((t for t in run(0, 1) if t.status == "pruned"), key=lambda t: -t.preview)
    assert [run(3, 1)[t.trial_id].status for t in pruned[:4]] == ["ok", "ok", "ok", "pruned"]
    assert run(3, 0) == run(0, 0)


def test_the_search_stops_from_33_when_16_trials_gained_under_a_hundredth():
    flat = search(48, score=lambda p: p["x"] / 1000, search={"stop_early": True})
    assert (len(flat.trials), flat.stop_reason) == (33, "no_improvement")
    steps = iter(range(48))
    rising = search(48, "random", score=lambda p: next(steps) / 100, window=1, search={"stop_early": True})
    assert (len(rising.trials), rising.stop_reason) == (48, "n_trials")


def test_tpe_learns_to_avoid_failures():
    def score(params):
        if params["x"] < 0.5:
            raise FitFailed("no")
        return params["y"]

    failed = [trial.status == "failed" for trial in search(70, score=score).trials]
    assert sum(failed[1:17]) == 8 and sum(failed[17:]) < 0.25 * 53


def test_a_trial_that_breaks_a_constraint_never_wins():
    done = search(30, objective={"constraints": {"min_x": 0.6}})
    assert done.best.params["x"] >= 0.6 and max(t.score for t in done.trials) > done.best.score


def test_minimising_keeps_the_true_number():
    done = search(30, objective={"maximize": False})
    assert done.best.score == min(hill(trial.params) for trial in done.trials)


def test_a_walk_scores_its_start_then_corners_and_climbs():
    walk = {"start": {"x": 0.6, "y": 0.3}, "axes": {"x": {"step": 0.1}, "y": {"step": 0.1}}}
    done = search(200, "walk", walk=walk)
    points = [(trial.params["x"], trial.params["y"]) for trial in done.trials]
    assert points[1:6] == [(0.6, 0.3), (0.5, 0.2), (0.5, 0.4), (0.7, 0.2), (0.7, 0.4)]
    assert (done.best.params, done.stop_reason) == ({"x": 0.3, "y": 0.6}, "no_improvement")
    assert search(200, "walk", walk=walk | {"max_rounds": 1}).stop_reason == "max_rounds"
    assert len(search(200, "walk", walk=walk | {"min_improvement": 0.5}).trials) == 6


def test_a_wide_walk_moves_one_axis_at_a_time():
    axes = {name: {"step": 0.01, "resolution": 9} for name in "xy"}
    assert len(search(200, "walk", walk={"axes": axes, "max_rounds": 1}).trials) == 1 + 16


def test_the_pareto_sampler_spreads_along_the_front():
    trials = search(60, "optuna_pareto", objective={"weights": {"m": 1.0, "x": 0.001}}).trials[17:]
    assert sum(t.params["x"] > 0.6 and abs(t.params["y"] - 0.6) < 0.15 for t in trials) > 5


def test_a_huge_grid_is_refused():
    with pytest.raises(InputError, match="limit of 100,000"):
        search(1, "grid", space={name: {"type": "int", "low": 0, "high": 99} for name in "xyz"})
