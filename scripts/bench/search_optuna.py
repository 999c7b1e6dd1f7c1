"""Optuna's samplers on a measured table."""

import math
from typing import Any

import numpy as np
import optuna
from numpy.typing import NDArray
from optuna.distributions import CategoricalDistribution, IntDistribution
from search_peer import Trials

optuna.logging.set_verbosity(optuna.logging.ERROR)


class ListedGPSampler(optuna.samplers.GPSampler):
    """Takes the most promising of the valid settings not yet tried, through Optuna's hook."""

    def __init__(self, trials: Trials, seed: int) -> None:
        super().__init__(seed=seed)
        self.trials = trials

    def _optimize_acqf(self, acqf: Any, best_params: Any) -> NDArray[np.float64]:
        # Optuna sorts its parameters by name, and scales integers to the middles of equal cells.
        points = (self.trials.points[self.trials.untried] + 0.5) / self.trials.sizes
        points = points[:, np.argsort(self.trials.knobs)]
        parts = np.array_split(points, math.ceil(len(points) / 1024))
        return np.asarray(points[np.concatenate(list(map(acqf.eval_acqf_no_grad, parts))).argmax()])


def run_study(sampler: Any, distributions: list[Any], trials: Trials) -> None:
    study = optuna.create_study(sampler=sampler, direction="maximize")
    knobs = dict(zip(trials.knobs, distributions, strict=True))
    while not trials.spent():
        trial = study.ask(knobs)
        point = tuple(trial.params[knob] for knob in knobs)
        if trials.is_new(point):
            # Samplers learn nothing from a trial that is told to have failed, so its speed is 0.
            study.tell(trial, 1 / trials.measure(point))
        else:
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            study.enqueue_trial(dict(zip(knobs, trials.replace(point), strict=True)))


def tpe(trials: Trials, seed: int) -> None:
    """With ordered knobs it stays near its first good setting, and does no better than chance."""
    knobs = [CategoricalDistribution(range(size)) for size in trials.sizes]
    run_study(optuna.samplers.TPESampler(seed=seed), knobs, trials)


def gp(trials: Trials, seed: int) -> None:
    knobs = [IntDistribution(0, size - 1) for size in trials.sizes]
    run_study(ListedGPSampler(trials, seed), knobs, trials)
