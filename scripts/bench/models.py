"""Tune and compile whole models, and time them in turn with ONNX Runtime and OpenVINO."""

import argparse
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from common import Hone, make_parser, numbers, save
from runtimes import Arrays, Run, Setup, Worker, physical_cores, race

PHOTO = (1, 3, 224, 224)
INPUT_SHAPES = {
    "resnet18": PHOTO,
    "resnet50": PHOTO,
    "mobilenetv2": PHOTO,
    "efficientnet-b0": PHOTO,
    "vit": PHOTO,
    "regnety-400mf": PHOTO,
    "squeezenet": PHOTO,
    "unet3d": (1, 1, 64, 64, 64),
    "whisper-tiny-encoder": (1, 80, 3000),
}
TOKEN_INPUTS = ("input_ids", "attention_mask", "token_type_ids")
TOLERANCE = 1e-4

Row = dict[str, Any]


@dataclass
class Once:
    inputs: Arrays

    def start(self, run: Run) -> None:
        pass

    def __call__(self, run: Run) -> Arrays:
        return run(self.inputs)


@dataclass
class Decode:
    """distilgpt2 fed `tokens` one at a time after a prompt, each step taking the last one's cache.

    The tokens are fixed beforehand, so that every runtime does the same work.
    """

    prompt: int
    tokens: int
    cache: Arrays = field(default_factory=dict)

    @staticmethod
    def inputs(begin: int, end: int, cache: Arrays) -> Arrays:
        positions = np.arange(begin, end)[None]
        empty = np.zeros((1, 12, 0, 64), np.float32)
        names = [f"{layer}.{part}" for layer in range(6) for part in ("key", "value")]
        return {
            "input_ids": (positions + 1) * 7919 % 50000,
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": positions,
        } | {f"past.{name}": cache.get(f"present.{name}", empty) for name in names}

    def start(self, run: Run) -> None:
        self.cache = run(self.inputs(0, self.prompt, {}))

    def __call__(self, run: Run) -> Arrays:
        outputs, logits = self.cache, []
        for position in range(self.prompt, self.prompt + self.tokens):
            outputs = run(self.inputs(position, position + 1, outputs))
            logits.append(outputs["logits"])
        return outputs | {"logits": np.concatenate(logits)}


def noise(shape: tuple[int, ...]) -> Arrays:
    return {"x": np.random.default_rng(0).standard_normal(shape, np.float32)}


def image(batch: int = 1) -> Arrays:
    return noise((batch, *PHOTO[1:]))


def sentence(length: int, batch: int = 1) -> Arrays:
    ids = np.random.default_rng(0).integers(1000, 30000, (batch, length))
    return dict(zip(TOKEN_INPUTS, (ids, np.ones_like(ids), np.zeros_like(ids)), strict=True))


def fixed_shapes(inputs: Arrays) -> list[str]:
    return [f"--shape={name}={'x'.join(map(str, array.shape))}" for name, array in inputs.items()]


@contextmanager
def started(setups: dict[str, Setup]) -> Iterator[dict[str, Worker]]:
    with ExitStack() as stack:
        yield {name: stack.enter_context(Worker(setup)) for name, setup in setups.items()}


@contextmanager
def occupied_core() -> Iterator[None]:
    """Another process spins on one of the contestants' cores."""
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            os.sched_setaffinity(spinner.pid, physical_cores()[:1])
            yield
        finally:
            spinner.kill()


def peers(model: Path, threads: int, fixed: Arrays) -> dict[str, Setup]:
    """Where hone is told the shapes, so are the peers."""
    shapes = {name: array.shape for name, array in fixed.items()}
    dims = dict(zip(("batch_size", "sequence_length"), shapes.get("input_ids", ()), strict=False))
    return {
        "ORT": Setup("onnxruntime", model, threads, shapes, dims),
        "OpenVINO": Setup("openvino", model, threads, shapes, dims),
    }


def fixed_cases(arguments: argparse.Namespace) -> dict[str, Arrays]:
    if arguments.batched:
        cases = {f"resnet50-batch8.{by}": image(8) for by in arguments.exporters}
        return cases | {"minilm": sentence(128, 8)}
    cases = {
        f"{name}.{by}": noise(shape)
        for name, shape in INPUT_SHAPES.items()
        for by in arguments.exporters
    }
    return cases | {"minilm": sentence(128)}


def fixed_suite(hone: Hone, arguments: argparse.Namespace, threads: int) -> Iterator[Row]:
    for name, inputs in fixed_cases(arguments).items():
        if not re.search(arguments.only, name):
            continue
        model = arguments.models / f"{name}.onnx"
        source = [str(model), *fixed_shapes(inputs)]
        own = f"{name}-batched" if arguments.batched else name
        hone.use_own_records(own, threads, afresh=arguments.tune > 0)
        hone.tune(source, threads, arguments.tune)
        tuned = hone.compile(source, "model-tuned", threads, tuned=True, cold=arguments.cold)
        default = hone.compile(source, "model-default", threads, tuned=False)
        setups = {
            "tuned": Setup("hone", tuned.folder, threads),
            "default": Setup("hone", default.folder, threads),
        }
        with started(setups | peers(model, threads, inputs)) as workers:
            results = race(workers, Once(inputs), arguments.time)
            if arguments.busy:
                with occupied_core():
                    for who, busy in race(workers, Once(inputs), arguments.time).items():
                        results[who]["slowdown"] = busy["seconds"] / results[who]["seconds"]
        results["tuned"] |= {"compile_seconds": tuned.seconds, "compile_bytes": tuned.peak_bytes}
        sources = [kernel["source"] for kernel in tuned.manifest["kernels"]]
        title = f"{name} ({sources.count('tuned')} of {len(sources)} kernels tuned)"
        yield {"case": title, "results": results}


def free_minilm(hone: Hone, arguments: argparse.Namespace, threads: int) -> Iterator[Row]:
    model = arguments.models / "minilm.onnx"
    sizes = ",".join(map(str, arguments.tuned_lengths))
    source = [str(model), "--dim=batch_size=1", f"--dim=sequence_length={sizes}"]
    hone.tune(source, threads, arguments.tune)
    free = hone.compile(source, "model-free", threads, tuned=True)
    setups = {"tuned": Setup("hone", free.folder, threads)} | peers(model, threads, {})
    with started(setups) as workers:
        for length in arguments.lengths:
            inputs, rivals = sentence(length), {}
            if length in arguments.tuned_lengths:
                fixed = [str(model), *fixed_shapes(inputs)]
                folder = hone.compile(fixed, "model-fixed", threads, tuned=True).folder
                rivals["fixed"] = Setup("hone", folder, threads)
            with started(rivals) as more:
                results = race(workers | more, Once(inputs), arguments.time)
            yield {"case": f"minilm, free, length {length}", "results": results}


def free_distilgpt2(hone: Hone, arguments: argparse.Namespace, threads: int) -> Iterator[Row]:
    prompt, tokens = 32, 16
    model = arguments.models / f"distilgpt2.{arguments.exporters[0]}.onnx"
    source = [str(model), f"--dim=seq=1,{prompt}", f"--dim=past={prompt}"]
    source += [f"--dim=total={prompt + 1}"]
    hone.tune(source, threads, arguments.tune)
    free = hone.compile(source, "model-free", threads, tuned=True)
    jobs: dict[str, Once | Decode] = {
        f"a prompt of {prompt}": Once(Decode.inputs(0, prompt, {})),
        f"{tokens} tokens after {prompt}": Decode(prompt, tokens),
        f"{tokens} tokens after 256": Decode(256, tokens),
    }
    setups = {"tuned": Setup("hone", free.folder, threads)} | peers(model, threads, {})
    with started(setups) as workers:
        for title, job in jobs.items():
            yield {"case": f"distilgpt2, {title}", "results": race(workers, job, arguments.time)}


def free_suite(hone: Hone, arguments: argparse.Namespace, threads: int) -> Iterator[Row]:
    for name, suite in (("minilm", free_minilm), ("distilgpt2", free_distilgpt2)):
        if re.search(arguments.only, name):
            hone.use_own_records(f"{name}-free", threads, afresh=arguments.tune > 0)
            yield from suite(hone, arguments, threads)


def print_row(row: Row) -> None:
    results = row["results"]
    print(f"\n{row['case']}, threads={row['threads']}")
    headings = ("ms", "vs ORT", "error", "peak MB", "now MB", "open ms")
    print(" " * 10, *(f"{heading:>9}" for heading in headings))
    for name, result in results.items():
        cells = (
            f"{result['seconds'] * 1e3:.2f}",
            f"{results['ORT']['seconds'] / result['seconds']:.2f}x",
            f"{result['error']:.1e}" if name != "ORT" else "-",
            f"{result['peak_bytes'] / 1e6:.0f}",
            f"{result['resident_bytes'] / 1e6:.0f}",
            f"{result['open_seconds'] * 1e3:.1f}",
        )
        busy = f"  {result['slowdown']:.2f}x as long when busy" if "slowdown" in result else ""
        print(f"  {name:<8}", *(f"{cell:>9}" for cell in cells), busy, flush=True)
    if "compile_seconds" in (tuned := results["tuned"]):
        print(f"  compiled in {tuned['compile_seconds']:.1f} s", end=" ")
        print(f"and {tuned['compile_bytes'] / 1e6:.0f} MB", flush=True)


def ratios(row: Row) -> dict[str, float]:
    """Speeds against the faster peer. Only models with fixed shapes have an untuned build."""
    seconds = {name: result["seconds"] for name, result in row["results"].items()}
    peer = min(seconds["ORT"], seconds["OpenVINO"])
    found = {"tuned": peer / seconds["tuned"]}
    if "default" in seconds:
        found["untuned"] = peer / seconds["default"]
        found["tuned/untuned"] = seconds["default"] / seconds["tuned"]
    return found


def print_summary(rows: list[Row], threads: int) -> None:
    lines = {row["case"].split(" (")[0]: ratios(row) for row in rows if row["threads"] == threads}
    columns = {key: [line[key] for line in lines.values()] for key in next(iter(lines.values()))}
    for title, combine in (("geometric mean", statistics.geometric_mean), ("least", min)):
        lines[title] = {key: combine(column) for key, column in columns.items()}
    print(f"\n{f'Against the faster peer, threads={threads}':<38}", *(f"{k:>13}" for k in columns))
    for title, line in lines.items():
        print(f"  {title:<36}", *(f"{ratio:12.3f}x" for ratio in line.values()))


def main() -> None:
    parser = make_parser(__doc__, tune=300, seconds=5)
    add = parser.add_argument
    add("models", type=Path, help="the folder that export_models.py filled")
    add("--free", action="store_true", help="the models with free dimensions")
    add("--exporters", type=lambda text: text.split(","), default=["dynamo"], help="dynamo,script")
    add("--batched", action="store_true", help="ResNet-50 and MiniLM at batch 8")
    add("--busy", action="store_true", help="race again while another process takes a core")
    add("--warm", dest="cold", action="store_false", help="let compiles use the build cache")
    add("--lengths", type=numbers, default=[1, 7, 16, 33, 64, 100, 256, 383, 512])
    add("--tuned-lengths", type=numbers, default=[16, 64, 256])
    arguments = parser.parse_args()
    hone = Hone(arguments)
    rows: list[Row] = []
    for threads in arguments.threads:
        for row in (free_suite if arguments.free else fixed_suite)(hone, arguments, threads):
            rows.append(row | {"threads": threads})
            print_row(rows[-1])
            save(arguments.json, rows)
    if not rows:
        sys.exit(f"No model matches '{arguments.only}'.")
    ours = ("tuned", "default", "fixed")
    worst = max(r["error"] for row in rows for name, r in row["results"].items() if name in ours)
    slowest = min(r["results"]["ORT"]["seconds"] / r["results"]["tuned"]["seconds"] for r in rows)
    print(f"\nAgainst ONNX Runtime: least speed {slowest:.2f}x, greatest error {worst:.1e}")
    for threads in arguments.threads:
        print_summary(rows, threads)
    if worst > TOLERANCE:
        sys.exit(f"That error is above the tolerance of {TOLERANCE}.")


if __name__ == "__main__":
    main()
