"""Times what the Python package adds: starting with and without a cached build, and small calls.

PYTHONPATH=python HONE_LIBRARY=build/libhone.so python scripts/bench/python_calls.py MODEL...
"""

import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable

import hone
import numpy as np

START = """
import sys, time, numpy
started = time.perf_counter()
import hone
hone.compile(sys.argv[1], quiet=True)
print(time.perf_counter() - started)
"""


def time_starts(model: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "HONE_CACHE": cache}
        command = [sys.executable, "-c", START, model]
        first, *later = (float(subprocess.check_output(command, env=environment)) for _ in range(6))
    print(f"{model}: first start {first:.2f} s, later {1e3 * min(later):.0f} ms")


def time_calls() -> None:
    x = np.ones((4, 4), np.float32)
    model = hone.compile(hone.einsum_workload("ij,jk", x, x))
    diagonal = hone.formula("size N = 1; input x f32[N][N]; output y[i < N] = x[i][i]")
    calls: dict[str, Callable[[], object]] = {
        "numpy.einsum": lambda: np.einsum("ij,jk", x, x),
        "hone.einsum": lambda: hone.einsum("ij,jk", x, x),
        "its Model": lambda: model(x, x),
        "a formula": lambda: diagonal(x=x),
    }
    for name, call in calls.items():
        print(f"{name} at 4x4: {1e3 * min(timeit.repeat(call, number=1000, repeat=50)):.1f} us")


if __name__ == "__main__":
    for path in sys.argv[1:]:
        time_starts(path)
    time_calls()
