"""A command's script as another tuner would drive it: builds are shared, and each run is timed."""

import itertools
import os
import re
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

Setting = dict[str, int | str]


def read_values(text: str) -> list[int | str]:
    """In the order listed, for the forms that the examples use."""
    values: list[int | str] = []
    for item in re.findall(r'"[^"]*"|[^", ][^,]*', text):
        if match := re.fullmatch(r"(pow2 )?(\d+)\.\.(\d+)(?: step (\d+))?", item):
            numbers = range(int(match[2]), int(match[3]) + 1, int(match[4] or 1))
            values += [n for n in numbers if not match[1] or n & (n - 1) == 0]
        else:
            values.append(int(item) if item.isdigit() else item.strip('"'))
    return list(dict.fromkeys(values))


@dataclass
class Result:
    setting: Setting
    seconds: float
    excess: float  # over the limit, as a share of it; 0 or less is within


@dataclass
class Job:
    script: Path
    work: Path
    results: list[Result] = field(default_factory=list)

    def __post_init__(self) -> None:
        text = self.script.read_text()

        def pragmas(pattern: str) -> list[tuple[str, str]]:
            return re.findall(f"^#pragma hone {pattern}$", text, re.MULTILINE)

        listed = {name: read_values(values) for name, values in pragmas(r"knob (\w+) = (.*)")}
        self.default: Setting = {name: values[0] for name, values in listed.items()}
        self.knobs = {name: sorted(values) for name, values in listed.items()}
        self.sizes = dict(pragmas(r"size (\w+) = (\d+)"))
        self.built_in = pragmas(r"(build) ?(.*)")[0][1].split()
        self.limits = {name: float(bound) for name, bound in pragmas(r"limit (\w+) <= (.*)")}
        self.builds: dict[tuple[int | str, ...], Path] = {}
        self.expected: bytes | None = None
        self.numbers = itertools.count()

    def is_ordered(self, knob: str) -> bool:
        return isinstance(self.default[knob], int)

    def call(self, step: str, setting: Setting, folder: Path) -> bytes:
        variables = self.sizes | setting | {"HONE_WORK": folder, "HONE_METRICS": folder / "metrics"}
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        command = [str(self.script.resolve()), step]
        return subprocess.check_output(command, cwd=self.script.parent, env=environment)

    def build(self, setting: Setting) -> Path:
        key = tuple(setting[knob] for knob in self.built_in)
        if key not in self.builds:
            self.builds[key] = self.work / str(next(self.numbers))
            self.builds[key].mkdir(parents=True)
            self.call("build", setting, self.builds[key])
        return self.builds[key]

    def measure(self, setting: Setting) -> Result:
        folder = self.build(setting)
        (folder / "metrics").write_text("")
        start = time.perf_counter()
        printed = self.call("run", setting, folder)
        seconds = time.perf_counter() - start
        self.expected = self.expected or printed
        if printed != self.expected:
            raise RuntimeError(f"{setting} prints something else than the first setting did")
        metrics = dict(line.split("=") for line in (folder / "metrics").read_text().split())
        excesses = [float(metrics[name]) / bound - 1 for name, bound in self.limits.items()]
        self.results.append(Result(setting, seconds, max(excesses, default=0)))
        return self.results[-1]

    def winner(self) -> Setting:
        return min((r for r in self.results if r.excess <= 0), key=lambda r: r.seconds).setting
