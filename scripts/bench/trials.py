"""How many trials a search needs to come within 5% of the best known schedule of a formula."""

import argparse
import re
import sqlite3
import subprocess
import sys
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from typing import Any

from common import Hone, make_parser, save

CLOSE = 0.95
METHODS = ("random", "cold", "records")

Schedule = tuple[str, str]  # the template and its knobs


@dataclass
class Job:
    """Speed-ups over the default schedule. A failed trial has 0."""

    trials: list[tuple[Schedule, float]]
    winner: tuple[Schedule, float]


def tune(hone: str, formula: Path, db: Path, *options: str) -> None:
    command = [hone, "tune", str(formula), f"--db={db}", *options]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(result.stderr)


def last_job(db: Path) -> Job:
    def rows(view: str, order: str = "") -> list[tuple[Schedule, float]]:
        query = (
            f"SELECT template, knobs, speedup FROM {view} WHERE job = (SELECT max(id) FROM jobs)"
        )
        with closing(sqlite3.connect(db)) as records:
            found = records.execute(query + order)
            return [((template, knobs), speedup or 0) for template, knobs, speedup in found]

    return Job(rows("trials", " ORDER BY id"), rows("winners")[0])


def run_job(arguments: argparse.Namespace, formula: Path, method: str, seed: int) -> Job:
    options = [f"--threads={arguments.threads[0]}", f"--trials={arguments.cap}", f"--seed={seed}"]
    with TemporaryDirectory() as folder:
        db = Path(folder) / "hone.db"
        if method == "records":
            with closing(sqlite3.connect(arguments.db)) as old, closing(sqlite3.connect(db)) as new:
                old.backup(new)
        tune(arguments.hone, formula, db, *options, *["--search=random"] * (method == "random"))
        return last_job(db)


def medians(measurements: list[tuple[Schedule, float]]) -> dict[Schedule, float]:
    seen = defaultdict(list)
    for schedule, speedup in measurements:
        seen[schedule].append(speedup)
    return {schedule: median(speedups) for schedule, speedups in seen.items()}


def score(name: str, jobs: dict[str, list[Job]], cap: int) -> dict[str, Any]:
    """The best of many trials is mostly the luckiest, so only races say what the best known is.
    A schedule counts by the median of its races, or if it won none, of its trials in all jobs."""
    every = [job for each in jobs.values() for job in each]
    raced = medians([job.winner for job in every])
    speeds = medians([trial for job in every for trial in job.trials]) | raced
    best = max(raced.values())

    def needed(job: Job) -> int | None:
        close = (speeds[schedule] >= CLOSE * best for schedule, _ in job.trials)
        return next((count for count, is_close in enumerate(close, 1) if is_close), None)

    counts = {method: [needed(job) for job in jobs[method]] for method in METHODS}
    typical = {method: median(n or cap for n in counts[method]) for method in METHODS}
    return {"name": name, "best_speedup": best, "trials": counts, "median": typical}


def print_row(row: dict[str, Any], cap: int) -> None:
    cells = [row["name"], f"{row['best_speedup']:.2f}"]
    for method in METHODS:
        seeds = ", ".join(str(n or f"{cap}*") for n in row["trials"][method])
        cells.append(f"{row['median'][method]:g} ({seeds})")
    print(f"| {' | '.join(cells)} |", flush=True)


def record_others(arguments: argparse.Namespace) -> None:
    for file in arguments.work.glob(f"{arguments.db.name}*"):
        file.unlink()
    options = [f"--threads={arguments.threads[0]}", f"--trials={arguments.cap}"]
    for formula in arguments.others:
        print(f"Recording {arguments.cap} trials of {formula.stem}", file=sys.stderr)
        tune(arguments.hone, formula, arguments.db, *options)


def main() -> None:
    parser = make_parser(__doc__, tune=0, seconds=0)
    parser.add_argument("formulas", type=Path, nargs="+")
    parser.add_argument("--others", type=Path, nargs="+", required=True, help="for the records")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cap", type=int, default=200, help="the trials of each job")
    arguments = parser.parse_args()
    formulas = [file for file in arguments.formulas if re.search(arguments.only, file.stem)]
    if not formulas or {*map(Path.resolve, formulas)} & {*map(Path.resolve, arguments.others)}:
        sys.exit("There must be formulas to search, and none of them among the others.")
    arguments.db = Hone(arguments).work / "other-formulas.db"
    record_others(arguments)
    print(f"Trials to come within {1 - CLOSE:.0%} of the best known: the median, and each seed's\n")
    print("| Formula | Best over default | Random | Cold | With records |\n" + "| --- " * 5 + "|")
    rows, seeds = [], range(arguments.seeds)
    for formula in formulas:
        jobs = {m: [run_job(arguments, formula, m, seed) for seed in seeds] for m in METHODS}
        rows.append(score(formula.stem, jobs, arguments.cap))
        print_row(rows[-1], arguments.cap)
        save(arguments.json, rows)
    print("\n* never got there, and counts as the cap, which flatters it.")
    for method, baseline in (("cold", "random"), ("records", "cold")):
        mean = geometric_mean(row["median"][method] / row["median"][baseline] for row in rows)
        print(f"{method.capitalize()} over {baseline}, geometric mean: {mean:.2f}")


if __name__ == "__main__":
    main()
