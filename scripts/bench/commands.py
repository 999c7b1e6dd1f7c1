"""Gives hone and other tuners the same time on each example command, and races their winners."""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from command_job import Job, Setting
from command_peers import run_opentuner, run_optuna
from common import warn_if_busy

PEERS: dict[str, Callable[[Job, float, int], None]] = {
    "Optuna TPE": partial(run_optuna, "TPESampler"),
    "Optuna GP": partial(run_optuna, "GPSampler"),
    "OpenTuner": run_opentuner,
}
ROUNDS = 40
EMPTY_SCRIPT = "#!/bin/sh\n#pragma hone command empty\n" + "".join(
    f"#pragma hone knob K{i} = 1..20\n" for i in range(8)
)


def tune(hone: str, script: Path, db: Path, *options: str) -> Any:
    command = [hone, "tune", str(script), f"--db={db}", "--json", *options]
    return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))


def race(job: Job, settings: dict[str, Setting]) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in settings}
    for turn in range(ROUNDS):
        for name in list(settings)[:: -1 if turn % 2 else 1]:
            result = job.measure(settings[name])
            if result.excess > 0:
                raise RuntimeError(f"the winner of {name} breaks the limit")
            times[name].append(result.seconds)
    return times


def compare(hone: str, script: Path, seconds: float, seed: int, work: Path) -> None:
    summary = tune(hone, script, work / "hone.db", f"--time={seconds}s", f"--seed={seed}")
    referee = Job(script, work / "race")
    winners = {"default": referee.default, "hone": summary["tasks"][0]["knobs"]}
    trials = {"hone": summary["trials"]}
    for name, peer in PEERS.items():
        job = Job(script, work / name)
        peer(job, seconds, seed)
        winners[name], trials[name] = job.winner(), len(job.results)
    times = race(referee, winners)
    print(f"\n{script.name}, seed {seed}\n{'':12}{'trials':>7}{'ms':>8}{'over hone':>11}  setting")
    for name, setting in winners.items():
        ratio = statistics.median(a / b for a, b in zip(times[name], times["hone"], strict=True))
        milliseconds = 1e3 * statistics.median(times[name])
        values = " ".join(str(value) for value in setting.values() if value != "")
        print(f"{name:12}{trials.get(name, ''):>7}{milliseconds:8.1f}{ratio:11.3f}  {values}")


def cost_of_a_trial(hone: str, work: Path) -> None:
    script = work / "empty.sh"
    script.write_text(EMPTY_SCRIPT)
    script.chmod(0o755)
    summary = tune(hone, script, work / "empty.db", "--trials=500")
    whole, search = (
        1e3 * summary[key] / summary["trials"] for key in ("seconds", "search_seconds")
    )
    print(f"A trial of an empty script takes {whole:.1f} ms in all, {search:.1f} of it the search")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hone", default="build/hone", help="the command under test")
    parser.add_argument("--seconds", type=float, default=120, help="for each tuner")
    parser.add_argument("--seeds", type=int, default=1, help="how many times to repeat it all")
    parser.add_argument("--only", default="", help="keep what matches this regular expression")
    arguments = parser.parse_args()
    warn_if_busy()
    with tempfile.TemporaryDirectory() as work:
        cost_of_a_trial(arguments.hone, Path(work))
    for seed in range(arguments.seeds):
        for script in sorted(Path("examples/commands").glob("*.sh")):
            if re.search(arguments.only, script.name):
                with tempfile.TemporaryDirectory() as work:
                    compare(arguments.hone, script, arguments.seconds, seed, Path(work))


if __name__ == "__main__":
    main()
