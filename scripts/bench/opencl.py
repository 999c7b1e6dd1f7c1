"""Races what hone tunes for an OpenCL device: dense layers against CLBlast, and the example kernel
against Kernel Tuner's winner.

All run on one queue and the same buffers, in turn, timed by the clock until the queue is empty.
"""

import argparse
import contextlib
import ctypes
import importlib
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import kernel_tuner
import numpy as np
import pyopencl as cl
from common import Hone, Tensor, make_parser, save, warn_if_busy
from numpy.typing import NDArray

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "matmul.cl"
SHAPES = [(128, 768, 768), (1024, 1024, 1024), (35, 700, 2048), (1, 1000, 2048)]
TURN_SECONDS, TOLERANCE = 0.05, 1e-4
ROW_MAJOR, AS_IT_IS, TRANSPOSED = 101, 111, 112

# The example's pragmas, as Kernel Tuner takes them.
N = 512
SPACE = {
    "BLOCK_X": [1, 2, 4, 8, 16, 32],
    "BLOCK_Y": [1, 2, 4, 8, 16, 32],
    "ROWS": [1, 2, 4, 8],
    "VECTORS": [1, 2, 4],
    "WIDTH": [2, 4, 8, 16],
    "STAGED": [0, 8, 32],
}
RESTRICTIONS = [f"{N} % (BLOCK_X * VECTORS * WIDTH) == 0", f"{N} % (BLOCK_Y * ROWS) == 0"]

Call = Callable[[], object]
Row = dict[str, Any]


class Product:
    """Two matrices on the device, and room for what must be their product."""

    def __init__(self, queue: Any, shapes: list[tuple[int, int]], transposed: bool) -> None:
        rng = np.random.default_rng(0)
        self.queue = queue
        self.arrays = [rng.uniform(-1, 1, shape).astype(np.float32) for shape in shapes]
        a, b = (array.astype(np.float64) for array in self.arrays)
        self.wanted: NDArray[Any] = a @ (b.T if transposed else b)
        self.arrays.append(np.zeros(self.wanted.shape, np.float32))
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        self.buffers = [cl.Buffer(queue.context, flags, hostbuf=array) for array in self.arrays]

    def is_right(self, call: Call) -> bool:
        got = np.zeros_like(self.arrays[2])
        cl.enqueue_copy(self.queue, self.buffers[2], got)
        call()
        cl.enqueue_copy(self.queue, got, self.buffers[2])
        return bool(np.linalg.norm(got - self.wanted) <= TOLERANCE * np.linalg.norm(self.wanted))

    def take_turn(self, call: Call, calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        self.queue.finish()
        return (time.perf_counter() - start) / calls

    def race(self, calls: dict[str, Call], seconds: float) -> dict[str, float]:
        for name, call in calls.items():
            if not self.is_right(call):
                raise SystemExit(f"{name} gives a wrong product")
        counts = {name: 1 + int(TURN_SECONDS / self.take_turn(calls[name], 1)) for name in calls}
        turns: dict[str, list[float]] = {name: [] for name in calls}
        warn_if_busy()
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            for name, call in calls.items():
                turns[name].append(self.take_turn(call, counts[name]))
        return {name: statistics.median(times) for name, times in turns.items()}


def launcher(folder: Path, product: Product) -> Call:
    library = ctypes.CDLL(str(folder.resolve() / "libmodel.so"))
    library.model_open.restype, library.model_error.restype = ctypes.c_void_p, ctypes.c_char_p
    handle = ctypes.c_void_p(library.model_open(os.fsencode(folder / "model.weights")))
    pairs = zip(product.buffers, product.arrays, strict=True)
    tensors = [Tensor(buffer.int_ptr, 1, 2, array.shape) for buffer, array in pairs]
    inputs, outputs = (Tensor * 2)(*tensors[:2]), (Tensor * 1)(tensors[2])
    queue = ctypes.c_void_p(product.queue.int_ptr)

    def launch() -> None:
        if library.model_launch(handle, inputs, outputs, queue) != 0:
            raise SystemExit(library.model_error(handle).decode())

    return launch


def clblast_ways(product: Product, m: int, n: int, k: int) -> dict[str, Call]:
    """With and without a temporary buffer, and for one row as a matrix times a vector."""
    library = ctypes.CDLL("libclblast.so.1")
    size, one, zero = ctypes.c_size_t, ctypes.c_float(1), ctypes.c_float(0)
    x, w, y = ((ctypes.c_void_p(buffer.int_ptr), size(0)) for buffer in product.buffers)
    queue = ctypes.byref(ctypes.c_void_p(product.queue.int_ptr))
    shape = (ROW_MAJOR, AS_IT_IS, TRANSPOSED, size(m), size(n), size(k))
    gemm = (*shape, one, *x, size(k), *w, size(k), zero, *y, size(n), queue, None)
    room = 4 * 3 * (max(m, n, k) + 256) ** 2
    spare = cl.Buffer(product.queue.context, cl.mem_flags.READ_WRITE, room)
    ways: dict[str, Call] = {
        "gemm": lambda: library.CLBlastSgemm(*gemm),
        "gemm with a buffer": lambda: library.CLBlastSgemmWithTempBuffer(
            *gemm, ctypes.c_void_p(spare.int_ptr)
        ),
    }
    gemv = (size(n), size(k), one, *w, size(k), *x, size(1), zero, *y, size(1), queue, None)
    if m == 1:
        ways["gemv"] = lambda: library.CLBlastSgemv(ROW_MAJOR, AS_IT_IS, *gemv)
    return ways


def race_dense(hone: Hone, queue: Any, shape: tuple[int, int, int], options: Any) -> Row:
    m, n, k = shape
    name, source = f"dense-{m}x{n}x{k}", [f"dense m={m} n={n} k={k}", f"--target={options.target}"]
    hone.use_own_records(f"opencl-{name}", 1, afresh=options.tune > 0)
    hone.tune(source, 1, options.tune)
    product = Product(queue, [(m, k), (n, k)], transposed=True)
    ours = {
        kind: launcher(hone.compile(source, f"{name}-{kind}", 1, kind == "tuned").folder, product)
        for kind in ("default", "tuned")
    }
    times = product.race(ours | clblast_ways(product, m, n, k), options.time)
    way = min((each for each in times if each not in ours), key=times.__getitem__)
    gflops = {name: 2e-9 * m * n * k / times[name] for name in ("default", "tuned", way)}
    row = {"workload": source[0], "way": way, "ratio": times[way] / times["tuned"]} | gflops
    cells = " | ".join(f"{figure:.1f}" for figure in gflops.values())
    print(f"| {source[0]} | {cells} ({way}) | {row['ratio']:.2f} |", flush=True)
    return row


def tune_theirs(strategy: str, product: Product, options: Any) -> tuple[dict[str, int], int]:
    platform = product.queue.device.platform
    source = re.sub(r"^#pragma hone.*", "", EXAMPLE.read_text(), flags=re.MULTILINE)
    random.seed(0)
    importlib.import_module(f"kernel_tuner.strategies.{strategy}")  # not on its clock
    with warnings.catch_warnings(), tempfile.TemporaryDirectory() as folder:
        warnings.simplefilter("ignore")
        with contextlib.chdir(folder):  # where it leaves its files
            results, environment = kernel_tuner.tune_kernel(
                "matmul",
                f"#define N {N}\n{source}",
                (N, N),
                product.arrays,
                SPACE,
                grid_div_x=["BLOCK_X", "VECTORS", "WIDTH"],
                grid_div_y=["BLOCK_Y", "ROWS"],
                block_size_names=["BLOCK_X", "BLOCK_Y"],
                restrictions=RESTRICTIONS,
                answer=[None, None, product.wanted.astype(np.float32)],
                atol=1e-3,
                lang="OpenCL",
                platform=cl.get_platforms().index(platform),
                device=platform.get_devices().index(product.queue.device),
                strategy=strategy,
                strategy_options={"time_limit": options.tune, "max_fevals": 10**6},
                quiet=True,
            )
    knobs = {name: int(environment["best_config"][name]) for name in SPACE}
    return knobs, len({tuple(result[name] for name in SPACE) for result in results})


def build_example(knobs: dict[str, int], product: Product) -> Call:
    macros = [f"-D{name}={value}" for name, value in (knobs | {"N": N}).items()]
    kernel = cl.Program(product.queue.context, EXAMPLE.read_text()).build(macros).matmul
    kernel.set_args(*product.buffers)
    items = (N // (knobs["VECTORS"] * knobs["WIDTH"]), N // knobs["ROWS"])
    block = (knobs["BLOCK_X"], knobs["BLOCK_Y"])
    return lambda: cl.enqueue_nd_range_kernel(product.queue, kernel, items, block)


def race_example(hone: Hone, queue: Any, options: Any) -> list[Row]:
    source = [str(EXAMPLE), f"--target={options.target}"]
    hone.use_own_records("opencl-matmul", 1, afresh=True)
    hone.tune(source, 1, options.tune)
    asking = [hone.command, "best", *source, f"--db={hone.db}", "--json"]
    best = json.loads(subprocess.check_output(asking))[0]
    product = Product(queue, [(N, N), (N, N)], transposed=False)
    entrants = {"hone": (best["knobs"], best["trials"])}
    for strategy in ("genetic_algorithm", "bayes_opt"):
        entrants[f"Kernel Tuner {strategy}"] = tune_theirs(strategy, product, options)
    calls = {name: build_example(knobs, product) for name, (knobs, _) in entrants.items()}
    rows = []
    print("\n| matmul.cl tuned by | Trials | GFLOP/s | Knobs |\n| --- | --- | --- | --- |")
    for name, seconds in product.race(calls, options.time).items():
        knobs, trials = entrants[name]
        rows.append({"tuner": name, "trials": trials, "gflops": 2e-9 * N**3 / seconds} | knobs)
        setting = " ".join(f"{knob}={value}" for knob, value in knobs.items())
        print(f"| {name} | {trials} | {rows[-1]['gflops']:.1f} | {setting} |")
    return rows


def open_queue(target: str) -> Any:
    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    return cl.CommandQueue(cl.Context([devices[int(target.partition(":")[2] or 0)]]))


def run(options: argparse.Namespace) -> list[Row]:
    hone, queue = Hone(options), open_queue(options.target)
    shapes = [s for s in SHAPES if re.search(options.only, "dense m={} n={} k={}".format(*s))]
    print(f"On {queue.device.name}, in GFLOP/s:\n")
    print("| Workload | Default | Tuned | CLBlast | Tuned over CLBlast |\n" + "| --- " * 5 + "|")
    rows = [race_dense(hone, queue, shape, options) for shape in shapes]
    if rows:
        print(f"\nGeometric mean: {statistics.geometric_mean(row['ratio'] for row in rows):.2f}")
    if re.search(options.only, EXAMPLE.name) and options.tune > 0:
        rows += race_example(hone, queue, options)
    return rows


def main() -> None:
    parser = make_parser(__doc__, tune=120, seconds=10)
    parser.add_argument("--target", default="opencl", help="the device, as opencl:N")
    options = parser.parse_args()
    # No tuner finds an earlier run's builds, and PoCL's threads keep their cores for all of them.
    with tempfile.TemporaryDirectory() as caches:
        os.environ |= {"HONE_CACHE": f"{caches}/hone", "XDG_CACHE_HOME": caches}
        os.environ |= {"PYOPENCL_NO_CACHE": "1", "POCL_AFFINITY": "1"}
        save(options.json, run(options))


if __name__ == "__main__":
    main()
