"""What the peers' searches share: a measured table, and the count of their trials on it."""

import csv
import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

Point = tuple[int | str, ...]
Places = tuple[int, ...]  # of a point's values, in their knobs' sorted lists


@dataclass
class Run:
    shares: list[float]  # of the optimum's speed, after each trial
    seconds: float  # that the search itself took


@dataclass
class Table:
    knobs: list[str]
    times: dict[Point, float]  # infinite for a failure

    @staticmethod
    def read(path: Path) -> "Table":
        with path.open(newline="", encoding="utf-8-sig") as file:
            heading, *rows = (row for row in csv.reader(file) if row)
        times = {
            tuple(int(c) if c.lstrip("-").isdigit() else c for c in row[:-1]): float(
                row[-1] or "inf"
            )
            for row in rows
        }
        return Table(heading[:-1], times)

    def values(self) -> dict[str, list[int | str]]:
        return {knob: sorted({p[i] for p in self.times}) for i, knob in enumerate(self.knobs)}

    def score(self, costs: list[float], seconds: float) -> Run:
        speeds = min(self.times.values()) / np.array(costs)
        return Run(np.maximum.accumulate(speeds).tolist(), seconds)


class Trials:
    """One run's view of a table. A repeated or invalid point costs no trial."""

    def __init__(self, table: Table, budget: int) -> None:
        values = list(table.values().values())
        self.knobs, self.sizes = table.knobs, [len(listed) for listed in values]
        self.times = {tuple(map(list.index, values, p)): cost for p, cost in table.times.items()}
        self.rows = {point: row for row, point in enumerate(self.times)}
        self.points = np.array(list(self.times))
        self.untried = np.ones(len(self.points), bool)
        self.budget = min(budget, len(self.points))
        self.costs: list[float] = []

    def spent(self) -> bool:
        return len(self.costs) >= self.budget

    def is_new(self, point: Places) -> bool:
        return point in self.rows and bool(self.untried[self.rows[point]])

    def measure(self, point: Places) -> float:
        if self.is_new(point):
            self.untried[self.rows[point]] = False
            self.costs.append(self.times[point])
        return self.times.get(point, math.inf)

    def replace(self, point: Places) -> Places:
        """An untried point: any for a repeat, and the nearest for one that is invalid."""
        points = self.points[self.untried]
        if point in self.rows:
            return tuple(random.choice(points).tolist())
        distances = (abs(points - point) / np.maximum(1, np.array(self.sizes) - 1)).sum(axis=1)
        return tuple(points[(distances + 1e-9 * np.random.random(len(points))).argmin()].tolist())


def seed_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)


def run_peer(
    search: Callable[[Trials, int], None], path: Path, seeds: range, budget: int
) -> list[Run]:
    table = Table.read(path)
    runs = []
    for seed in seeds:
        trials = Trials(table, budget)
        seed_generators(seed)
        start = time.process_time()
        search(trials, seed)
        runs.append(table.score(trials.costs[:budget], time.process_time() - start))
    return runs
