"""The default search of pipeline mode beside Optuna's TPE, on noisy functions whose truth is known."""

import argparse
import json
import tempfile
import time
from pathlib import Path

import functions
import numpy as np
import pipelines
import simulated
from measuring import print_header, print_row

from blindtune.config.schema import RunFile
from blindtune.metrics.front import pareto_front
from blindtune.optuna_terms import quiet_optuna
from blindtune.samplers import new_sampler
from blindtune.seeds import derive_seed


def ours(problem, seed, sampler="gp", runs=100, folds=None):
    """As `blindtune.tune` sets it up, with 100 runs in all. Trial 0 is a random setting, so that it gives no help."""
    start = problem.space.at(np.random.default_rng(seed).random(len(problem.parameters)))

    def program(params, rows, run_seed):
        losses = problem.run(params, run_seed)
        return {f"m{n}": float(loss) for n, loss in enumerate(np.atleast_1d(losses))}

    with tempfile.TemporaryDirectory() as folder:
        return simulated.study(
            program,
            folder,
            start,
            pipeline={"command": ["true", "{flags}"], "defaults": start, "probe": False},
            parameters=problem.parameters,
            objective={"maximize": False, "weights": {f"m{n}": 1.0 for n in range(problem.typical[0].size)}},
            optimize={"sampler": sampler, "max_runs": runs, "seed": seed},
            folds=folds or {"mode": "repeats"},
        )


def optunas(problem, seed, runs):
    """TPE at its defaults, with a new seed for each run. The settings of its best trial, or of its front."""
    import optuna

    def objective(trial):
        def suggest(name, parameter):
            if not parameter.is_range:
                return trial.suggest_categorical(name, parameter.options)
            if parameter.type == "int":
                return trial.suggest_int(name, int(parameter.low), int(parameter.high), log=parameter.log)
            return trial.suggest_float(name, parameter.low, parameter.high, log=parameter.log)

        return np.atleast_1d(problem.run(problem.space.build(suggest), derive_seed(seed, trial.number))).tolist()

    with quiet_optuna():
        directions = ["minimize"] * problem.typical[0].size
        study = optuna.create_study(directions=directions, sampler=optuna.samplers.TPESampler(seed=seed))
        study.optimize(objective, runs)
    return [trial.params for trial in study.best_trials]


def remembered(store, problem, seed, runs):
    """Optuna's results do not change with our code, so a file may keep them."""
    known = json.loads(store.read_text()) if store and store.exists() else {}
    if (key := f"{problem.loss.__name__} {seed} {runs}") not in known:
        known[key] = optunas(problem, seed, runs)
        if store:
            store.write_text(json.dumps(known))
    return known[key]


def with_error(values):
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1) / len(values) ** 0.5:.3f}"


def regret(seeds, store):
    print_header("function", "settings", "ours after 100 runs", "Optuna after 200")
    for name, problems in (("development", functions.DEVELOPMENT), ("written later", functions.WRITTEN_LATER)):
        rows = []
        for problem in problems:
            rows.append(
                [
                    [problem.regret(ours(problem, seed).winner.params) for seed in range(seeds)],
                    [problem.regret(remembered(store, problem, seed, 200)[0]) for seed in range(seeds)],
                ]
            )
            print_row(problem.loss.__name__, len(problem.parameters), *map(with_error, rows[-1]))
        print_row(f"mean, {name}", "", *map(with_error, np.mean(rows, axis=0)))


def hypervolume(problem, settings):
    """The area that the true losses dominate, in a box from the best to the worst of many random settings' losses."""
    best, worst = problem.typical.min(axis=0), problem.typical.max(axis=0)
    points = sorted(((problem.loss(**params) - best) / (worst - best)).clip(max=1).tolist() for params in settings)
    first, second = np.array(points).T
    return np.diff([*first, 1]) @ (1 - np.minimum.accumulate(second))


def front(seeds, store):
    print_header("function", "settings", "our hypervolume after 100 runs", "Optuna's after 100")
    for problem in functions.FRONTS:
        fronts = (pareto_front(ours(problem, seed, "gp_pareto").trials, {"m0": -1, "m1": -1}) for seed in range(seeds))
        found = [hypervolume(problem, [trial.params for trial in members]) for members in fronts]
        theirs = [hypervolume(problem, remembered(store, problem, seed, 100)) for seed in range(seeds)]
        print_row(problem.loss.__name__, len(problem.parameters), with_error(found), with_error(theirs))


def luck(seeds, store):
    """Programs with no true gain, under the adaptive search."""
    print_header("folds", "noise", "better", "unclear", "no_better", "intervals", "that cover 0")
    for mode, kind, test_on in (("repeats", "seed", "seeds"), ("time_blocks", "smooth", "blocks")):
        settings = {"optimize__sampler": "gp", "optimize__max_runs": 60, "pipeline__test_on": test_on}
        found = [pipelines.noisy_study(None, mode, kind, 0, seed, **settings) for seed in range(10 * seeds)]
        print_row(mode, kind, *pipelines.verdict_shares(found))


def speed(seeds, store):
    """The processor time of a proposal after 500 trials, with a kernel that has to be fitted first."""
    print_header("function", "sampler", "seconds")
    for problem, sampler in ((functions.DEVELOPMENT[3], "gp"), (functions.FRONTS[1], "gp_pareto")):
        done = ours(problem, 0, "sobol", 500, {"mode": "none"})
        run = RunFile.model_validate({"optimize": {"sampler": sampler}})
        for _ in range(2):  # the first time imports scikit-learn
            proposer, started = new_sampler(done.target, run), time.process_time()
            for trial in done.trials[1:]:
                proposer.recall(trial.point, ())
            proposer.propose(len(done.trials), done.trials)
        print_row(problem.loss.__name__, sampler, f"{time.process_time() - started:.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (regret, front, luck, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--store", type=Path, help="a JSON file that keeps Optuna's results")
    arguments = parser.parse_args()
    parts[arguments.part](arguments.seeds, arguments.store)
