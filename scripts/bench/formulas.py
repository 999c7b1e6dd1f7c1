"""Tune formulas and contractions, and time them in turn with gcc, Halide, NumPy and TBLIS."""

import argparse
import math
import os
import re
import sys
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from common import Hone, make_parser, save
from formula import Formula
from formula_cases import Case, build_with_hone, read_cases
from gcc_peer import open_gcc, reference
from halide_peer import open_halide
from numpy_peer import contraction, open_numpy
from racing import Opener, Result, operands, race
from runtimes import Arrays
from tblis_peer import kernel_sets, open_tblis

OURS = ("tuned", "untuned")
PEERS = {
    "formulas": ("gcc", "Adams", "Mullapudi", "NumPy", "TBLIS"),
    "contractions": ("NumPy", "TBLIS"),
}
TUNE_SECONDS = {"formulas": 30, "contractions": 15}


def peers(kind: str, folder: Path, threads: int) -> dict[str, Opener]:
    """The first word of a name is the column in which it competes."""
    entries: dict[str, Opener] = {
        "gcc": partial(open_gcc, folder, threads),
        "Adams": partial(open_halide, folder, "Adams2019", threads),
        "Mullapudi": partial(open_halide, folder, "Mullapudi2016", threads),
        "NumPy": partial(open_numpy, threads),
    }
    entries |= {f"TBLIS {name}": partial(open_tblis, name, threads) for name in kernel_sets()}
    return {name: opener for name, opener in entries.items() if name.split()[0] in PEERS[kind]}


def contraction_reference(formula: Formula) -> Arrays:
    arrays = {name: array.astype(float) for name, array in operands(formula).items()}
    c = contraction(*formula.stages()[0], arrays)
    return {"y": np.einsum(c.subscripts, *c.factors, optimize=True)}


def describe(result: Result) -> dict[str, Any]:
    ms = 1e3 * result.seconds if result.turns else None
    return {"ms": ms, "way": result.way, "error": result.error, "rounds": len(result.turns)}


def measure(hone: Hone, arguments: argparse.Namespace, case: Case, threads: int) -> dict[str, Any]:
    folder = hone.work / "peers"
    folder.mkdir(exist_ok=True)
    seconds = TUNE_SECONDS[case.kind] if arguments.tune is None else arguments.tune
    ours, formula = build_with_hone(hone, case, threads, seconds), case.formula()
    is_formula = case.kind == "formulas"
    wanted = reference(formula, folder) if is_formula else contraction_reference(formula)
    rivals = peers(case.kind, folder, threads)
    results = race(formula, ours, rivals, wanted, threads, arguments.time)
    slowest_first = sorted(results.items(), key=lambda each: each[1].seconds, reverse=True)
    columns = {name.split()[0]: result for name, result in slowest_first}
    best = min((r.seconds for name, r in columns.items() if name not in OURS), default=math.inf)
    timed = [name for name in OURS if columns[name].turns and best < math.inf]
    return {
        "name": case.name,
        "kind": case.kind,
        "threads": threads,
        "contestants": {name: describe(result) for name, result in columns.items()},
        "ratios": {name: best / columns[name].seconds for name in timed},
        "failures": {name: result.failure for name, result in results.items() if result.failure},
    }


def print_cells(cells: list[str], label: str) -> None:
    print(*(f"{cell:>9}" for cell in cells), f" {label}", flush=True)


def print_row(row: dict[str, Any]) -> None:
    def time(name: str) -> str:
        if name not in row["contestants"]:
            return "-"
        ms = row["contestants"][name]["ms"]
        return "failed" if ms is None else f"{ms:.3f}"

    ratios = [f"{row['ratios'][name]:.2f}" if name in row["ratios"] else "-" for name in OURS]
    source = row["contestants"]["tuned"]["way"]
    note = "" if source in ("tuned", "") else f"  (schedule: {source})"
    print_cells([*map(time, (*OURS, *PEERS[row["kind"]])), *ratios], row["name"] + note)
    for name, failure in row["failures"].items():
        print(f"FAILED: {name}: {failure}", flush=True)


def print_summary(rows: list[dict[str, Any]], kind: str) -> None:
    for which in OURS:
        if ratios := [row["ratios"][which] for row in rows if which in row["ratios"]]:
            print(
                f"{which:>9} against the fastest peer:",
                f"geometric mean {geometric_mean(ratios):.3f},",
                f"minimum {min(ratios):.3f}, over {len(ratios)} {kind}",
            )


def main() -> None:
    parser = make_parser(__doc__, tune=0, seconds=2)
    parser.set_defaults(tune=None)
    parser.add_argument("files", type=Path, nargs="+", help="formulas, or lists of einsum lines")
    arguments = parser.parse_args()
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # OpenBLAS chooses its own best
        os.environ.pop(name, None)
    if arguments.isa:
        os.environ["NPY_DISABLE_CPU_FEATURES"] = "X86_V4 AVX512_ICL AVX512_SPR"
    arguments.work /= "formulas"
    hone, figures = Hone(arguments), list[dict[str, Any]]()
    cases = [case for case in read_cases(arguments.files) if re.search(arguments.only, case.name)]
    if not cases:
        sys.exit(f"Nothing matches '{arguments.only}'.")
    for kind in dict.fromkeys(case.kind for case in cases):
        for threads in arguments.threads:
            print(f"\n{kind.capitalize()}, threads={threads}, in ms.", end=" ")
            print("tuned/ and untuned/ are speeds as ratios to the fastest peer's.")
            print_cells([*OURS, *PEERS[kind], "tuned/", "untuned/"], "")
            first = len(figures)
            for case in (case for case in cases if case.kind == kind):
                figures.append(measure(hone, arguments, case, threads))
                print_row(figures[-1])
                save(arguments.json, figures)
            print_summary(figures[first:], kind)
    if any(row["failures"] for row in figures):
        sys.exit("Some contestants failed, and the ratios leave them out.")


if __name__ == "__main__":
    main()
