"""Kernel Tuner's strategies on a measured table, in its simulation mode."""

import json
import math
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import kernel_tuner
from kernel_tuner.strategies import bayes_opt
from scipy.stats.qmc import LatinHypercube
from search_peer import Run, Table, seed_generators

# bayes_opt knows a failure only by the cost 1e20. Told of one as the others are, it gets the
# greatest float, which turns its predictions to NaN; it then takes the settings in order.
FAILURES: dict[str, dict[str, Any]] = {"bayes_opt": {"time": 1e20}}
# Its default method refits only every 18th trial when trials take no time, as here.
OPTIONS = {"bayes_opt": {"method": "multi-advanced"}}


def write_cache(table: Table, strategy: str, path: Path) -> None:
    failure = FAILURES.get(strategy, {"__error__": "RuntimeFailedConfig"})
    entries = {}
    for point, cost in table.times.items():
        outcome = {"time": cost} if math.isfinite(cost) else failure
        entries[",".join(map(str, point))] = dict(zip(table.knobs, point, strict=True)) | outcome
    cache = {
        "device_name": "table",
        "kernel_name": "table",
        "tune_params_keys": table.knobs,
        "tune_params": table.values(),
        "objective": "time",
        "cache": entries,
    }
    path.write_text(json.dumps(cache, indent=""))


class Repeater:
    """A strategy that runs one of Kernel Tuner's for each seed, so the table is loaded once."""

    def __init__(self, table: Table, strategy: str, seeds: range, trials: int) -> None:
        self.table, self.strategy, self.seeds, self.trials = table, strategy, seeds, trials
        self.runs: list[Run] = []

    def tune(self, space: Any, runner: Any, options: Any) -> list[Any]:
        for seed in self.seeds:
            seed_generators(seed)
            bayes_opt.LatinHypercube = partial(LatinHypercube, seed=seed)
            runner.visited_results.clear()
            options["budget"] = kernel_tuner.util.TuningBudget(None, min(self.trials, space.size))
            start = time.process_time()
            results = kernel_tuner.interface.strategy_map[self.strategy].tune(
                space, runner, options
            )
            seconds = time.process_time() - start
            # A repeated or invalid point costs no trial.
            points = dict.fromkeys(tuple(r[k] for k in self.table.knobs) for r in results if r)
            costs = [self.table.times[p] for p in points if p in self.table.times]
            self.runs.append(self.table.score(costs, seconds))
        return []


def run_strategy(strategy: str, path: Path, seeds: range, trials: int) -> list[Run]:
    table = Table.read(path)
    repeater = Repeater(table, strategy, seeds, trials)

    def is_listed(setting: dict[str, int | str]) -> bool:
        return tuple(setting[knob] for knob in table.knobs) in table.times

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cache = Path(folder, "cache.json")
        write_cache(table, strategy, cache)
        kernel_tuner.tune_kernel(
            "table",
            "void table(void) {}",
            1,
            [],
            table.values(),
            restrictions=is_listed,
            lang="C",
            quiet=True,
            cache=str(cache),
            simulation_mode=True,
            strategy=repeater,
            strategy_options={"max_fevals": trials, **OPTIONS.get(strategy, {})},
        )
    return repeater.runs
