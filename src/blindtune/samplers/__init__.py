"""Ways to propose settings. To add one, copy `grid.py`, and name it here and in the config schema."""

from blindtune.config.schema import RunFile
from blindtune.contracts import Sampler, Target
from blindtune.samplers.gaussian import GaussianProcess, ParetoGaussianProcess
from blindtune.samplers.grid import Grid
from blindtune.samplers.scatter import Random, Sobol
from blindtune.samplers.tpe import TPE, ParetoTPE
from blindtune.samplers.walk import Walk

SAMPLERS: dict[str, type[Sampler]] = {
    "gp": GaussianProcess,
    "gp_pareto": ParetoGaussianProcess,
    "optuna_tpe": TPE,
    "optuna_pareto": ParetoTPE,
    "sobol": Sobol,
    "random": Random,
    "grid": Grid,
    "walk": Walk,
}


def new_sampler(target: Target, run: RunFile) -> Sampler:
    return SAMPLERS[run.optimize.sampler](target, run)
