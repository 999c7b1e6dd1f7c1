"""Scores the searches of hone, Kernel Tuner, Optuna and OpenTuner on measured spaces."""

import argparse
import json
import re
import subprocess
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import search_opentuner
import search_optuna
from matplotlib.figure import Figure
from numpy.typing import NDArray
from search_kernel_tuner import run_strategy
from search_peer import Run, Table, run_peer

MARKS = (50, 100, 200)
TRIALS = MARKS[-1]
CLOSE = 0.97
OURS = ("xgboost", "gp", "genetic", "descent", "random", "grid")
THEIRS = (
    "hybrid_vndx",
    "adaptive_tabu_greywolf",
    "genetic_algorithm",
    "dual_annealing",
    "simulated_annealing",
    "diff_evo",
    "pso",
    "greedy_ils",
)

Results = dict[str, list[list[Run]]]  # by search, then space, then seed


@dataclass
class Search:
    run: Callable[[Path, range, int], list[Run]]
    most_seeds: int | None = None  # for a slow search, which may also stop early
    trials: int = TRIALS


def run_ours(hone: str, options: list[str], path: Path, seeds: range, trials: int) -> list[Run]:
    runs = []
    for seed in seeds:
        command = [hone, "replay", str(path), f"--trials={trials}", f"--seed={seed}", *options]
        done = subprocess.run(
            [*command, "--timing", "--json"], check=True, capture_output=True, text=True
        )
        seconds = float(re.findall(r"took ([\d.]+) s", done.stderr)[0])
        runs.append(Run(json.loads(done.stdout)["shares"], seconds))
    return runs


def searches(hone: str) -> dict[str, Search]:
    table = {f"hone {name}": Search(partial(run_ours, hone, [f"--search={name}"])) for name in OURS}
    table["hone xgboost, batches of 8"] = Search(partial(run_ours, hone, ["--batch=8"]))
    table["Optuna GP"] = Search(partial(run_peer, search_optuna.gp), 10, 100)
    table["Optuna TPE"] = Search(partial(run_peer, search_optuna.tpe))
    table["OpenTuner"] = Search(partial(run_peer, search_opentuner.bandit), trials=100)
    table["Kernel Tuner bayes_opt"] = Search(partial(run_strategy, "bayes_opt"), 10)
    return table | {f"Kernel Tuner {name}": Search(partial(run_strategy, name)) for name in THEIRS}


def results_path(folder: Path, name: str) -> Path:
    return folder / (re.sub(r"\W+", "-", name) + ".json")


def save_runs(file: Path, paths: list[Path], spaces: list[list[Run]]) -> None:
    by_name = {p.name: list(map(asdict, runs)) for p, runs in zip(paths, spaces, strict=True)}
    file.write_text(json.dumps(by_name))


def load_runs(file: Path, paths: list[Path]) -> list[list[Run]] | None:
    """None unless an earlier run covered all these spaces."""
    by_name = json.loads(file.read_text()) if file.exists() else {}
    if any(path.name not in by_name for path in paths):
        return None
    return [[Run(**run) for run in by_name[path.name]] for path in paths]


def curves(spaces: list[list[Run]], trials: int = TRIALS) -> NDArray[np.float64]:
    """Shares by space, seed and trial. A search that stops early keeps its last share."""
    return np.array(
        [[(r.shares + r.shares[-1:] * trials)[:trials] for r in runs] for runs in spaces]
    )


def search_seconds(spaces: list[list[Run]]) -> float:
    return float(np.mean([run.seconds for runs in spaces for run in runs]))


def print_summary(name: str, trials: int, spaces: list[list[Run]]) -> None:
    by_seed = curves(spaces).mean(axis=0)
    errors = by_seed.std(axis=0) / np.sqrt(max(1, len(by_seed) - 1))
    cells = [
        f"{by_seed[:, n - 1].mean():.3f} ± {errors[n - 1]:.3f}" if n <= trials else ""
        for n in MARKS
    ]
    print(
        f"| {name} | {len(by_seed)} | {' | '.join(cells)} | {search_seconds(spaces):.3f} |",
        flush=True,
    )


def print_spaces(paths: list[Path], spaces: list[list[Run]]) -> None:
    print("\n| Space | 50 | 100 | 200 | Median trials to within 3% | The same for random |")
    print("| --- " * 6 + "|")
    for path, shares in zip(paths, curves(spaces), strict=True):
        times = np.array(list(Table.read(path).times.values()))
        close = np.count_nonzero(times.min() / times >= CLOSE)
        left = len(times) - np.arange(len(times))
        chance_of_none = np.cumprod(np.maximum(0, 1 - close / left))
        median = np.median(np.count_nonzero(shares < CLOSE, axis=1) + 1)
        cells = [f"{shares[:, n - 1].mean():.3f}" for n in MARKS]
        cells.append(f"{median:.0f}" if median <= TRIALS else f"over {TRIALS}")
        cells.append(str(np.count_nonzero(chance_of_none > 0.5) + 1))
        print(f"| {path.stem} | {' | '.join(cells)} |")


def plot(results: Results, table: dict[str, Search], trial_seconds: float, path: Path) -> None:
    figure = Figure(figsize=(13, 5), layout="constrained")
    by_trials, by_seconds = figure.subplots(1, 2, sharey=True)
    for name, spaces in results.items():
        style = "-" if name.startswith("hone") else "--" if name.startswith("Kernel") else ":"
        mean = curves(spaces, table[name].trials).mean(axis=(0, 1))
        trials = np.arange(1, len(mean) + 1)
        by_trials.plot(trials, mean, style, label=name)
        by_seconds.plot(trials * (trial_seconds + search_seconds(spaces) / len(mean)), mean, style)
    by_trials.set(xlabel="trials", ylabel="share of the optimum's speed", ylim=(0.6, 1.005))
    by_seconds.set(xlabel=f"seconds of search, plus {trial_seconds} a trial", xscale="log")
    figure.legend(loc="outside right center", fontsize="small")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spaces", type=Path, help="a folder of CSV files")
    parser.add_argument("--hone", default="build/hone")
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--only", default="", help="a regular expression: the searches to run")
    parser.add_argument("--trial-seconds", type=float, default=0.015, help="for the second plot")
    parser.add_argument("--output", type=Path, default=Path("build/bench/search"))
    options = parser.parse_args()
    paths = sorted(options.spaces.glob("*.csv"))
    if not paths:
        parser.error(f"{options.spaces} holds no .csv files")

    print(f"Share of the optimum's speed: mean of {len(paths)} spaces and the seeds\n")
    print("| Search | Seeds | 50 trials | 100 | 200 | Seconds of search |\n" + "| --- " * 6 + "|")
    options.output.mkdir(parents=True, exist_ok=True)
    table = searches(options.hone)
    results: Results = {}
    for name, search in table.items():
        file = results_path(options.output, name)
        if re.search(options.only, name):
            seeds = range(options.seeds)[: search.most_seeds]
            save_runs(file, paths, [search.run(path, seeds, search.trials) for path in paths])
        if spaces := load_runs(file, paths):
            results[name] = spaces
            print_summary(name, search.trials, spaces)
    if "hone xgboost" in results:
        print_spaces(paths, results["hone xgboost"])
    plot(results, table, options.trial_seconds, options.output / "curves.svg")
    print(f"\nCurves: {options.output / 'curves.svg'}")


if __name__ == "__main__":
    main()
