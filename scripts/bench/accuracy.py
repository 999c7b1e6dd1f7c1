"""Tune models within an error bound, and time them in turn with hone's f32 and the peers' int8."""

import argparse
import re
import statistics
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from common import Hone, make_parser, save
from models import Once, Row, fixed_shapes, peers, started
from runtimes import Arrays, Job, Run, Setup, Worker, relative_error, time_in_turn

PROMPT, STEPS = 32, 16
ALLOWANCE = 1.1  # times the bound, on samples that tuning did not see
EXACT = 1e-4


@dataclass
class Steps:
    """distilgpt2 fed tokens one at a time, each step taking the last one's cache as it is returned.

    Every turn starts again from the prompt. The step that does so is not timed, since a generation
    loop never goes back. The tokens are the prompt's own, so that every build does the same work.
    """

    prompt: Arrays
    after_prompt: Arrays = field(default_factory=dict)
    outputs: Arrays = field(default_factory=dict)

    def step(self, run: Run, last: Arrays) -> Arrays:
        position = last["present.0.key"].shape[2]
        inputs = {
            "input_ids": self.prompt["input_ids"][:, [position % PROMPT]],
            "attention_mask": np.ones((1, position + 1), np.int64),
            "position_ids": np.array([[position]]),
        }
        caches = (name for name in last if name.startswith("present."))
        return run(inputs | {name.replace("present.", "past."): last[name] for name in caches})

    def start(self, run: Run) -> None:
        self.after_prompt = run(self.prompt)

    def rewind(self, run: Run) -> None:
        self.outputs = {}
        self.outputs = self.step(run, self.after_prompt)

    def __call__(self, run: Run) -> Arrays:
        for _ in range(STEPS):
            self.outputs = self.step(run, self.outputs)
        return {}


@dataclass
class Case:
    file: str
    bound: float
    scores: str = ""  # the output whose last axis is chosen from
    decodes: bool = False


CASES = {
    "distilgpt2": Case("distilgpt2.dynamo.onnx", 0.01, scores="logits", decodes=True),
    "resnet50": Case("resnet50.dynamo.onnx", 0.05, scores="logits"),
    "minilm": Case("minilm.onnx", 0.05),
}


def judge(workers: dict[str, Worker], model: Path, case: Case, fresh: list[Arrays]) -> Row:
    """A sample's error is that of its worst floating-point output, against ONNX Runtime's f32."""
    errors: dict[str, list[float]] = {name: [] for name in workers}
    agreed: dict[str, list[bool]] = {name: [] for name in workers}
    with Worker(Setup("onnxruntime", model, 1)) as reference:
        for sample in fresh:
            wanted = reference.ask("take", Once(sample))
            wanted = {key: array for key, array in wanted.items() if array.dtype.kind == "f"}
            for name, worker in workers.items():
                outputs = worker.ask("take", Once(sample))
                errors[name].append(relative_error(outputs, wanted))
                if case.scores:
                    choices = (each[case.scores].argmax(-1) for each in (outputs, wanted))
                    agreed[name] += np.equal(*choices).ravel().tolist()
    return {
        name: {
            "worst_error": max(errors[name]),
            "mean_error": statistics.fmean(errors[name]),
            "top1": statistics.fmean(agreed[name]) if case.scores else None,
        }
        for name in workers
    }


def int8_peers(folder: Path, threads: int, fixed: Arrays) -> dict[str, Setup]:
    """Those for which export_peers_int8.py wrote a file."""
    files = {"ORT": folder / "onnxruntime.onnx", "OpenVINO": folder / "openvino.xml"}
    return {
        f"{who} int8": peers(file, threads, fixed)[who]
        for who, file in files.items()
        if file.exists()
    }


def measure(hone: Hone, arguments: argparse.Namespace, name: str, threads: int) -> Row:
    case, folder = CASES[name], arguments.models / "samples" / name
    model, bound = arguments.models / case.file, f"--max-error={case.bound}"
    fresh = [dict(np.load(file)) for file in sorted(folder.glob("fresh-*.npz"))]
    if not fresh:
        sys.exit(f"{folder} has no samples; export_samples.py writes them.")
    job: Job = Once(fresh[0])
    source = [str(model), *fixed_shapes(fresh[0])]
    if case.decodes:
        job = Steps(next(sample for sample in fresh if sample["input_ids"].size == PROMPT))
        source = [str(model), "--dim=seq=1", f"--dim=past={PROMPT}", f"--dim=total={PROMPT + 1}"]
    samples = [f"--inputs={file}" for file in sorted(folder.glob("tune-*.npz"))]
    hone.use_own_records(f"{name}-accuracy", threads, afresh=arguments.tune > 0)
    hone.tune([*source, bound, *samples], threads, arguments.tune)
    builds = {
        "hone": hone.compile([*source, bound], "accuracy-bounded", threads, tuned=True),
        "hone f32": hone.compile(source, "accuracy-f32", threads, tuned=True),
    }
    setups = {who: Setup("hone", built.folder, threads) for who, built in builds.items()}
    with started(setups | int8_peers(folder, threads, fresh[0])) as workers:
        results = judge(workers, model, case, fresh)
        for worker in workers.values():
            worker.ask("take", job)
        times = time_in_turn(workers, arguments.time)
    for who, seconds in times.items():
        results[who]["seconds"] = seconds / (STEPS if case.decodes else 1)
        results[who]["speed"] = times["hone f32"] / seconds
    results["hone"]["manifest_error"] = builds["hone"].manifest.get("error")
    return {"case": name, "threads": threads, "bound": case.bound, "results": results}


def print_row(row: Row) -> None:
    print(f"\n{row['case']}, --max-error {row['bound']}, threads={row['threads']}")
    headings = ("ms", "vs f32", "worst", "mean", "top-1")
    print(" " * 16, *(f"{heading:>9}" for heading in headings))
    for name, result in row["results"].items():
        cells = (
            f"{result['seconds'] * 1e3:.2f}",
            f"{result['speed']:.2f}x",
            f"{result['worst_error']:.1e}",
            f"{result['mean_error']:.1e}",
            "-" if result["top1"] is None else f"{result['top1']:.1%}",
        )
        print(f"  {name:<14}", *(f"{cell:>9}" for cell in cells))
    error = row["results"]["hone"]["manifest_error"]
    print("  the manifest's error:", "none" if error is None else error, flush=True)


def is_wrong(row: Row) -> bool:
    limits = {"hone": ALLOWANCE * row["bound"], "hone f32": EXACT}
    return any(row["results"][who]["worst_error"] > limit for who, limit in limits.items())


def main() -> None:
    parser = make_parser(__doc__, tune=300, seconds=5)
    parser.add_argument("models", type=Path, help="the folder that export_samples.py added to")
    arguments = parser.parse_args()
    names = [name for name in CASES if re.search(arguments.only, name)]
    if not names:
        sys.exit(f"No model matches '{arguments.only}'.")
    hone = Hone(arguments)
    rows: list[Row] = []
    for threads in arguments.threads:
        for name in names:
            rows.append(measure(hone, arguments, name, threads))
            print_row(rows[-1])
            save(arguments.json, rows)
    if wrong := sorted({row["case"] for row in rows if is_wrong(row)}):
        sys.exit(f"Above {ALLOWANCE} times the bound, or {EXACT} in f32: {', '.join(wrong)}.")


if __name__ == "__main__":
    main()
