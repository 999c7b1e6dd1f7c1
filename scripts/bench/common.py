"""What the benchmark drivers share: their options, and calling hone."""

import argparse
import ctypes
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# What holds each contestant to AVX2 on a machine that has more. ONNX Runtime has no such switch.
AVX2_ONLY = {
    "HONE_ISA": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}


def make_parser(description: str | None, tune: float, seconds: float) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--hone", default="build/hone", help="the command under test")
    add("--work", type=Path, default=Path("build/bench"), help="where compiled folders go")
    add("--db", type=Path, help="the records (default: hone.db in the work folder)")
    add("--threads", type=numbers, default=[1, 2], help="thread counts, as in 1,2")
    add("--tune", type=float, default=tune, help="seconds of tuning each; 0 uses the records as is")
    add("--time", type=float, default=seconds, help="seconds of timing each")
    add("--only", default="", help="keep what matches this regular expression")
    add("--isa", choices=["avx2"], help="hold every contestant to this instruction set")
    add("--json", type=Path, help="also save every figure here")
    return parser


def numbers(text: str) -> list[int]:
    return [int(part) for part in text.replace(",", " ").split()]


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.c_int64 * 8),
    )


@dataclass
class Compiled:
    folder: Path
    manifest: dict[str, Any]
    seconds: float
    peak_bytes: int  # of the largest process: hone, or a C compiler that it started


class Hone:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.command: str = arguments.hone
        self.work: Path = arguments.work
        self.db: Path = arguments.db or self.work / "hone.db"
        self.was_given_db = arguments.db is not None
        self.work.mkdir(parents=True, exist_ok=True)
        if arguments.isa:
            os.environ.update(AVX2_ONLY)

    def use_own_records(self, name: str, threads: int, afresh: bool) -> None:
        """Unless --db was given, so that no other tuning counts towards this one."""
        if self.was_given_db:
            return
        self.db = self.work / f"{name}-{threads}.db"
        for ending in ("", "-wal", "-shm", "-journal") if afresh else ():
            Path(f"{self.db}{ending}").unlink(missing_ok=True)

    def tune(self, source: list[str], threads: int, seconds: float) -> None:
        if seconds <= 0:
            return
        print(f"Tuning {source[0]} for {seconds:g} s, threads={threads}", file=sys.stderr)
        options = [f"--threads={threads}", f"--time={seconds}s", f"--db={self.db}"]
        result = subprocess.run(
            [self.command, "tune", *source, *options], capture_output=True, text=True
        )
        if result.returncode != 0:
            sys.exit(result.stderr)

    def compile(
        self, source: list[str], name: str, threads: int, tuned: bool, cold: bool = False
    ) -> Compiled:
        """Without `tuned` there are no records; with `cold` there is no build cache."""
        folder, log = self.work / name, self.work / "compile.log"
        db = self.db if tuned and self.db.exists() else self.no_records()
        options = [f"--threads={threads}", f"--db={db}", f"--output={folder}"]
        environment = dict(os.environ)
        shutil.rmtree(folder, ignore_errors=True)
        if cold:
            environment["HONE_CACHE"] = str(self.work / "cold-cache")
            shutil.rmtree(environment["HONE_CACHE"], ignore_errors=True)
        start = time.perf_counter()
        with log.open("w") as said:
            command = [self.command, "compile", *source, *options]
            with subprocess.Popen(command, stdout=said, stderr=said, env=environment) as process:
                _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status != 0:
            sys.exit(log.read_text())
        manifest = json.loads((folder / "manifest.json").read_text())
        return Compiled(folder, manifest, seconds, usage.ru_maxrss * 1024)

    def no_records(self) -> Path:
        """A path with no file, whatever an earlier run left there."""
        path = self.work / "absent.db"
        path.unlink(missing_ok=True)
        return path


def warn_if_busy() -> None:
    """Pinned threads that must share a core give figures that mean nothing."""

    def busy_seconds() -> float:
        ticks = [int(field) for field in Path("/proc/stat").read_text().split()[1:9]]
        idle = ticks[3] + ticks[4]
        return (sum(ticks) - idle) / os.sysconf("SC_CLK_TCK")

    pause, before = 0.25, busy_seconds()
    time.sleep(pause)
    if (cores := (busy_seconds() - before) / pause) > 0.2:
        print(f"\nWARNING: others are using {cores:.1f} cores, so distrust the next figures.")


def save(path: Path | None, rows: list[dict[str, Any]]) -> None:
    if path:
        path.write_text(json.dumps(rows, indent=1) + "\n")
