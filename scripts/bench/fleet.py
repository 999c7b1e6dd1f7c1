"""One library for AVX2 and AVX-512 at each thread count: its speed beside dedicated builds, its
answers on other processors and thread counts, and its work when processes share cores."""

import argparse
import json
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import Hone, make_parser, save
from models import TOLERANCE, Once, Row, fixed_shapes, image, sentence, started
from runtimes import Arrays, Setup, load_hone, load_onnxruntime, physical_cores, race

CASES = {"resnet18.dynamo": image(), "mobilenetv2.dynamo": image(), "minilm": sentence(16)}
ISAS = {"x86-64-v3": "avx2", "x86-64-v4": "avx512"}
REPEATS = 5  # with new processes, since where a process's memory lies is worth a few percent
SHARERS, SHARED_CORES, OPENING_SECONDS = 3, 2, 3


def runnable_targets(hone: Hone) -> Iterator[str]:
    for target, isa in ISAS.items():
        variables = os.environ | {"HONE_ISA": isa}
        if subprocess.run([hone.command, "target"], env=variables, capture_output=True).returncode:
            print(f"  {target}: this machine cannot run it")
        else:
            yield target


def compile_fleet(hone: Hone, source: list[str], counts: list[int]) -> Path:
    folder = hone.work / "fleet"
    options = [f"--target={','.join(ISAS)}", f"--threads={','.join(map(str, counts))}"]
    command = [hone.command, "compile", *source, *options, f"--db={hone.db}", f"--output={folder}"]
    subprocess.run(command, check=True, capture_output=True)
    return folder


def relative_speed(setups: dict[str, Setup], inputs: Arrays, seconds: float) -> float:
    """A process has as many cores as its setup has threads, and the fleet's handle follows that."""
    ratios = []
    for _ in range(REPEATS):
        with started(setups) as workers:
            results = race(workers, Once(inputs), seconds / REPEATS, reference="dedicated")
        if results["fleet"]["error"] > TOLERANCE:
            sys.exit("The two builds disagree.")
        ratios.append(results["dedicated"]["seconds"] / results["fleet"]["seconds"])
    return statistics.median(ratios)


def worst_error(command: list[str], *options: str) -> float:
    said = subprocess.run([*command, *options, "--json"], check=True, capture_output=True).stdout
    return float(max(output["error"] for output in json.loads(said)["outputs"]))


def check_answers(hone: Hone, folder: Path, model: Path, inputs: Arrays) -> Row:
    wanted = load_onnxruntime(Setup("onnxruntime", model, 1))()(inputs)
    np.savez(hone.work / "in.npz", allow_pickle=False, **inputs)
    np.savez(hone.work / "out.npz", allow_pickle=False, **wanted)
    check = [hone.command, "check", str(folder)]
    check += [f"--inputs={hone.work / 'in.npz'}", f"--expected={hone.work / 'out.npz'}"]
    row = {
        "haswell_error": worst_error(["qemu-x86_64", "-cpu", "Haswell", *check]),
        "threads_error": max(worst_error(check, f"--threads={n}") for n in range(1, 65)),
    }
    print(
        "  error under Haswell {haswell_error:.1e}, on 1 to 64 threads {threads_error:.1e}".format(
            **row
        )
    )
    return row


def count_runs(folder: Path, inputs: Arrays, start: float, seconds: float) -> int:
    os.sched_setaffinity(0, physical_cores()[:SHARED_CORES])
    run, runs = load_hone(Setup("hone", folder, 0))(), 0
    run(inputs)
    time.sleep(start - time.monotonic())
    while run(inputs) and time.monotonic() < start + seconds:
        runs += 1
    return runs


def shared_work(folder: Path, inputs: Arrays, seconds: float) -> int:
    with multiprocessing.get_context("spawn").Pool(SHARERS) as processes:
        job = (folder, inputs, time.monotonic() + OPENING_SECONDS, seconds)
        return sum(processes.starmap(count_runs, [job] * SHARERS, chunksize=1))


def check_sharing(hone: Hone, source: list[str], inputs: Arrays, seconds: float) -> Row:
    one, two = (hone.compile(source, f"sharer-{n}", n, tuned=True).folder for n in (1, 2))
    ratios = [
        shared_work(two, inputs, seconds / 3) / shared_work(one, inputs, seconds / 3)
        for _ in range(3)
    ]
    print(f"  {SHARERS} processes on {SHARED_CORES} cores, 2 threads each against 1:", end="")
    print(f" {statistics.median(ratios):.2f} of the work", flush=True)
    return {"shared_work": statistics.median(ratios)}


def measure(hone: Hone, arguments: argparse.Namespace, name: str) -> Row:
    inputs, model = CASES[name], arguments.models / f"{name}.onnx"
    source = [str(model), *fixed_shapes(inputs)]
    print(name, flush=True)
    for threads in arguments.threads:
        hone.tune(source, threads, arguments.tune)
    fleet = compile_fleet(hone, source, arguments.threads)
    row: Row = {"case": name}
    for target in runnable_targets(hone):
        for threads in arguments.threads:
            own = hone.compile([*source, f"--target={target}"], "dedicated", threads, tuned=True)
            setups = {"fleet": fleet, "dedicated": own.folder}
            with patch.dict(os.environ, HONE_ISA=ISAS[target]):
                speed = row[f"{target}, threads={threads}"] = relative_speed(
                    {who: Setup("hone", folder, threads) for who, folder in setups.items()},
                    inputs,
                    arguments.time,
                )
            print(f"  {target}, threads={threads}: {speed:.3f} of a dedicated build's speed")
    row |= check_answers(hone, fleet, model, inputs)
    return row | check_sharing(hone, source, inputs, arguments.time)


def main() -> None:
    parser = make_parser(__doc__, tune=0, seconds=10)
    parser.add_argument("models", type=Path)
    arguments = parser.parse_args()
    hone = Hone(arguments)
    names = [name for name in CASES if re.search(arguments.only, name)]
    save(arguments.json, [measure(hone, arguments, name) for name in names])


if __name__ == "__main__":
    main()
