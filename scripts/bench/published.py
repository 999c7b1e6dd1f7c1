"""Time models as people publish them, in turn with ONNX Runtime and OpenVINO on the same files."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import numpy as np
from common import Hone, make_parser, save
from models import Row, peers
from published_cases import CASES, Case, Race
from runtimes import Arrays, Setup, Worker, physical_cores, relative_error, time_in_turn

PEERS = ("ORT", "OpenVINO")


def run_pinned(command: list[str], threads: int) -> str:
    return subprocess.run(
        command,
        env=os.environ | {"OMP_NUM_THREADS": str(threads)},
        preexec_fn=partial(os.sched_setaffinity, 0, physical_cores()[:threads]),
        capture_output=True,
        text=True,
        check=True,
    ).stdout


@cache
def memory_bandwidth(work: Path, threads: int) -> float:
    source, program = Path(__file__).with_name("stream.c"), work / "stream"
    subprocess.run(["cc", "-O2", "-march=native", "-fopenmp", source, "-o", program], check=True)
    return float(run_pinned([str(program.resolve())], threads))


@cache
def llama_seconds(program: Path, gguf: Path, threads: int, options: tuple[str, ...]) -> float:
    command = [str(program), "-m", str(gguf), "-t", str(threads), "-r", "3", "-o", "json", *options]
    samples: list[int] = json.loads(run_pinned(command, threads))[0]["samples_ns"]
    return statistics.median(samples) * 1e-9


def file_bytes(model: Path) -> int:
    return sum(file.stat().st_size for file in model.parent.glob(f"{model.name}*"))


def compare(outputs: Arrays, reference: Arrays) -> Row:
    values = {name: array for name, array in reference.items() if name != "tokens"}
    result: Row = {"error": relative_error(outputs, values)}
    if "tokens" in reference:
        same = np.cumprod(outputs["tokens"] == reference["tokens"])
        result |= {"same_tokens": int(same.sum()), "tokens": same.size}
    return result


def run_race(workers: dict[str, Worker], race: Race, seconds: float) -> dict[str, Row]:
    """A contestant that fails is dropped from `workers`."""
    outputs = {}
    for name, worker in list(workers.items()):
        try:
            outputs[name] = worker.ask("take", race.job)
        except SystemExit:
            del workers[name]
    return {
        name: {"seconds": each / race.steps}
        | (compare(outputs[name], outputs["ORT"]) if name != "ORT" and "ORT" in outputs else {})
        for name, each in time_in_turn(workers, seconds).items()
    }


def build(hone: Hone, arguments: argparse.Namespace, model: Path, case: Case, threads: int) -> Row:
    source = [str(model), *([] if arguments.no_flags else case.flags)]
    facts: Row = {}
    try:
        if arguments.cold and threads == arguments.threads[0]:
            plain = hone.compile([str(model)], "published-plain", threads, tuned=False, cold=True)
            facts["cold_compile_seconds"] = plain.seconds
        hone.tune(source, threads, arguments.tune)
        built = hone.compile(source, "published", threads, tuned=True)
    except SystemExit as refusal:
        return facts | {"refusal": str(refusal).strip()}
    sources = [kernel["source"] for kernel in built.manifest["kernels"]]
    return facts | {
        "folder": str(built.folder),
        "weights_bytes": (built.folder / built.manifest["weights"]).stat().st_size,
        "kernels": len(sources),
        "tuned_kernels": sources.count("tuned"),
    }


def measure(hone: Hone, arguments: argparse.Namespace, name: str, threads: int) -> Iterator[Row]:
    model, case = arguments.models / f"{name}.onnx", CASES[name](arguments.models)
    facts = build(hone, arguments, model, case, threads) if arguments.with_hone else {}
    facts |= {"file": name, "file_bytes": file_bytes(model), "threads": threads}
    setups = {"hone": Setup("hone", Path(facts["folder"]), threads)} if "folder" in facts else {}
    setups |= peers(model, threads, case.fixed)
    with ExitStack() as stack:
        workers = {}
        for who, setup in setups.items():
            try:
                workers[who] = stack.enter_context(Worker(setup))
            except SystemExit:
                continue
        for race in case.races:
            results = run_race(workers, race, arguments.time)
            read = dict.fromkeys(PEERS, facts["file_bytes"]) | {"hone": facts.get("weights_bytes")}
            if arguments.llama and race.llama_options:
                gguf = arguments.models / case.gguf
                seconds = llama_seconds(arguments.llama, gguf, threads, tuple(race.llama_options))
                results["llama.cpp"] = {"seconds": seconds / race.steps}
                read["llama.cpp"] = gguf.stat().st_size
            row = facts | {"work": race.title, "goal": race.goal, "tolerance": case.tolerance}
            if race.streams_weights:
                row["bandwidth"] = memory_bandwidth(hone.work, threads)
                for who, result in results.items():
                    result["bandwidth_share"] = read[who] / result["seconds"] / row["bandwidth"]
            times = [results[who]["seconds"] for who in PEERS if who in results]
            if times and "hone" in results:
                row["ratio"] = min(times) / results["hone"]["seconds"]
            yield row | {
                "results": results,
                "failed": [who for who in setups if who not in results],
            }


def print_facts(row: Row) -> None:
    print(f"\n{row['file']}, threads={row['threads']}")
    if "cold_compile_seconds" in row:
        print(f"  compiles with no flags and no cache in {row['cold_compile_seconds']:.1f} s")
    if "refusal" in row:
        print(f"  {row['refusal']}")
    if "weights_bytes" in row:
        size = row["weights_bytes"]
        print(f"  {row['tuned_kernels']} of {row['kernels']} kernels tuned;", end=" ")
        print(f"{size / 1e6:.0f} MB of weights, {size / row['file_bytes']:.2f} of the file")


def print_results(row: Row) -> None:
    print(f"  {row['work']}" + (f": {row['ratio']:.2f}x the faster peer" if "ratio" in row else ""))
    for who, result in row["results"].items():
        cells = [f"{result['seconds'] * 1e3:9.2f} ms"]
        if "bandwidth_share" in result:
            cells.append(f"{result['bandwidth_share']:4.0%} of {row['bandwidth'] / 1e9:.1f} GB/s")
        if "error" in result:
            cells.append(f"error {result['error']:.1e}")
        if "tokens" in result:
            cells.append(f"the same first {result['same_tokens']} of {result['tokens']} tokens")
        print(f"    {who:<10}", "   ".join(cells))
    for who in row["failed"]:
        print(f"    {who:<10} cannot run it")
    sys.stdout.flush()


def fault(row: Row) -> str:
    """Where ONNX Runtime itself rounds, tokens may part without either being wrong."""
    ours = row["results"].get("hone")
    if not ours:
        return "failed"
    if "error" not in ours:
        return "unchecked"
    if row["tolerance"] is not None and ours["error"] > row["tolerance"]:
        return "wrong"
    exact = row["tolerance"] is not None and row["tolerance"] <= 1e-4
    return "other tokens" if exact and ours.get("same_tokens") != ours.get("tokens") else ""


def print_summary(rows: list[Row]) -> None:
    print(f"\n{'':44}{'threads':>8}{'ratio':>7}{'goal':>6}")
    for row in rows:
        ratio = row.get("ratio", float("nan"))
        verdict = fault(row) or ("met" if ratio >= row["goal"] else "missed")
        title = f"{row['file']}, {row['work']}"
        print(f"{title:44}{row['threads']:8}{ratio:7.2f}{row['goal']:6.1f}  {verdict}")


def main() -> None:
    parser = make_parser(__doc__, tune=180, seconds=3)
    add = parser.add_argument
    add("models", type=Path, help="the folder that export_published.py filled")
    add("--cold", action="store_true", help="also time a compile with no flags and no build cache")
    add("--no-flags", action="store_true", help="tell hone no sizes")
    add("--llama", type=Path, help="llama.cpp's llama-bench")
    add("--peers-only", dest="with_hone", action="store_false", help="leave hone out")
    arguments = parser.parse_args()
    names = [name for name in CASES if re.search(arguments.only, name)]
    if not names:
        sys.exit(f"No model matches '{arguments.only}'.")
    hone = Hone(arguments)
    rows: list[Row] = []
    for name in names:
        for threads in arguments.threads:
            for index, row in enumerate(measure(hone, arguments, name, threads)):
                if index == 0:
                    print_facts(row)
                print_results(row)
                rows.append(row)
                save(arguments.json, rows)
    if arguments.with_hone:
        print_summary(rows)
        if any(map(fault, rows)):
            sys.exit("Not every file was shown to run and be right.")


if __name__ == "__main__":
    main()
