"""Tune and compile files of workloads, and time them in turn with oneDNN, MKL and OpenBLAS."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from common import Hone, make_parser, save, warn_if_busy

PEERS = ("oneDNN", "MKL", "OpenBLAS")
COLUMNS = ("tuned", "default", *PEERS, "tuned/", "default/", "peak")

# Everyone's arrays come from one heap of huge pages. Small pages fall on L2's sets by chance, so
# the same code on two copies of weights that nearly fill it can differ by a quarter.
HUGE_PAGES = "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.top_pad=268435456"


def read_workloads(paths: list[Path], only: str) -> list[str]:
    text = "\n".join(path.read_text("utf-8-sig") for path in paths)
    lines = (line.partition("#")[0].strip() for line in text.splitlines())
    workloads = [line for line in dict.fromkeys(lines) if line and re.search(only, line)]
    if not workloads:
        sys.exit(f"No workload in {', '.join(map(str, paths))} matches '{only}'.")
    return workloads


def openmp_environment(threads: int, runtime: str) -> dict[str, str]:
    """Everyone shares one pool of pinned threads, which spin for whoever's turn it is."""
    environment = os.environ | {
        "OMP_NUM_THREADS": str(threads),
        "OMP_WAIT_POLICY": "active",
        "OMP_PROC_BIND": "close",
        "OMP_PLACES": "cores",
        "MKL_NUM_THREADS": str(threads),
        "GLIBC_TUNABLES": HUGE_PAGES,
    }
    if runtime == "gnu":
        libgomp = subprocess.check_output(["gcc", "-print-file-name=libgomp.so.1"], text=True)
        environment |= {"LD_PRELOAD": libgomp.strip(), "MKL_THREADING_LAYER": "GNU"}
    return environment


def race(command: list[str], environment: dict[str, str]) -> Iterator[dict[str, Any]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as harness:
        assert harness.stdout
        yield from map(json.loads, harness.stdout)
    if harness.returncode != 0:
        sys.exit(f"The harness ended with status {harness.returncode}.")


def ratio(row: dict[str, Any], which: str) -> float:
    return float(row[which] / max(peer["gflops"] for peer in row["peers"].values()))


def print_row(row: dict[str, Any]) -> None:
    peers, kernel = row["peers"], row["kernel"]
    cells = [f"{row['tuned']:.1f}", f"{row['default']:.1f}"]
    cells += [f"{peers[name]['gflops']:.1f}" if name in peers else "-" for name in PEERS]
    cells += [f"{ratio(row, which):.2f}" if peers else "-" for which in ("tuned", "default")]
    cells += [f"{row['tuned'] / row['peak']:.0%}"]
    note = "" if kernel["source"] == "tuned" else f"  (schedule: {kernel['source']})"
    print(*(f"{cell:>8}" for cell in cells), f" {kernel['workload']}{note}", flush=True)


def print_ratios(rows: list[dict[str, Any]], which: str, kind: str) -> None:
    if ratios := [ratio(row, which) for row in rows if row["peers"]]:
        print(
            f"{which:>8} against the fastest peer: geometric mean {geometric_mean(ratios):.3f},",
            f"minimum {min(ratios):.3f}, over {len(ratios)} {kind}",
        )


def print_summary(rows: list[dict[str, Any]]) -> None:
    for which in ("tuned", "default"):
        print_ratios(rows, which, "workloads")
    # Winograd's method does less arithmetic, so its rows say little about the quality of the code.
    direct = [row for row in rows if row["kernel"]["template"] != "winograd"]
    print_ratios(direct, "tuned", "workloads without Winograd's")
    print(f"    peak of an FMA loop: {geometric_mean(row['peak'] for row in rows):.1f} GFLOP/s")


def main() -> None:
    parser = make_parser(__doc__, tune=10, seconds=1.5)
    parser.add_argument("workloads", type=Path, nargs="+")
    parser.add_argument("--harness", default="build/bench/peers")
    parser.add_argument("--openmp", choices=["llvm", "gnu"], default="llvm", help="for everyone")
    arguments = parser.parse_args()
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # OpenBLAS chooses its own best
        os.environ.pop(name, None)
    hone = Hone(arguments)
    workloads = read_workloads(arguments.workloads, arguments.only)
    chosen = hone.work / "chosen.txt"
    chosen.write_text("\n".join(workloads) + "\n")
    figures: list[dict[str, Any]] = []
    for threads in arguments.threads:
        for workload in workloads:
            hone.tune([workload], threads, arguments.tune)
        tuned = hone.compile([str(chosen)], "layers-tuned", threads, tuned=True)
        default = hone.compile([str(chosen)], "layers-default", threads, tuned=False)
        warn_if_busy()
        print(f"\n{tuned.manifest['target']['name']}, threads={threads}, in GFLOP/s.", end=" ")
        print("tuned/ and default/ are ratios to the fastest peer; peak is tuned over an FMA loop.")
        print(*(f"{column:>8}" for column in COLUMNS), " workload", flush=True)
        command = [arguments.harness, str(arguments.time), str(tuned.folder), str(default.folder)]
        rows = []
        for row in race(command, openmp_environment(threads, arguments.openmp)):
            print_row(row)
            rows.append(row | {"threads": threads})
        print_summary(rows)
        figures += rows
        save(arguments.json, figures)


if __name__ == "__main__":
    main()
