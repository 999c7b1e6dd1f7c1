"""Races programs for one formula, each in a process that is frozen between its turns."""

import ctypes
import json
import math
import mmap
import multiprocessing
import os
import signal
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from common import Tensor, warn_if_busy
from formula import TYPES, Apply, Formula, Inexpressible, is_real, walk
from numpy.typing import NDArray
from runtimes import LEAST_ROUNDS, PR_SET_PDEATHSIG, Arrays, Worker, physical_cores, relative_error

# A contestant's ways of filling the outputs among the arrays. Only its fastest is raced.
Ways = dict[str, Callable[[], object]]
Opener = Callable[[Formula, Arrays], Ways]

TURN_SECONDS, LONG_CALL_SECONDS, HEAT_ROUNDS = 0.02, 0.25, 5
HOPELESS, HOPELESS_ROUNDS = 5, 2  # a peer this much slower than another gets so many rounds
HUGE_PAGE = 2 << 20
THREAD_VARIABLES = ("OMP", "OPENBLAS", "TBLIS", "BLIS", "HL", "TVM")
# hone keeps its temporaries, on huge pages. This has malloc do the same for the peers, which would
# otherwise fault theirs in on every call.
MALLOC_SETTINGS = ("hugetlb=1", "mmap_max=0", f"trim_threshold={1 << 36}", f"top_pad={1 << 26}")


@dataclass
class Result:
    way: str = ""
    error: float = 0
    turns: list[float] = field(default_factory=list)
    failure: str = ""

    @property
    def seconds(self) -> float:
        return statistics.median(self.turns) if self.turns else math.inf


def allocate(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Aligned, and on huge pages from the size at which hone puts its own outputs on them."""
    size = math.prod(shape) * dtype.itemsize
    block = mmap.mmap(-1, size + 2 * HUGE_PAGE, mmap.MAP_PRIVATE)
    memory, start = np.frombuffer(block, np.uint8), 0
    if size >= HUGE_PAGE // 2:
        block.madvise(mmap.MADV_HUGEPAGE)
        start = -memory.ctypes.data % HUGE_PAGE
    return memory[start : start + size].view(dtype).reshape(shape)


def operands(formula: Formula) -> Arrays:
    """A formula's inputs, which are the same in every process, and room for its outputs."""
    ports = formula.having("input", "output")
    arrays = {port.name: allocate(port.shape, TYPES[port.dtype]) for port in ports}
    nodes = (node for _, body in formula.stages() for node in walk(body))
    functions = {node.function for node in nodes if isinstance(node, Apply)}
    least = 0.1 if functions & {"log", "sqrt", "pow"} else -1
    limit = min([100, *(n for port in ports for n in port.shape if n > 1)])  # fit to be an index
    random = np.random.default_rng(0)
    for port in formula.having("input"):
        if is_real(port.dtype):
            arrays[port.name][...] = random.uniform(least, 1, port.shape)
        else:
            arrays[port.name][...] = random.integers(0, limit, port.shape)
    return arrays


def with_temporaries(formula: Formula, ports: Arrays) -> Arrays:
    lets = formula.having("let")
    return ports | {each.name: allocate(each.shape, TYPES[each.dtype]) for each in lets}


ONNX_TYPES = {"f32": 1, "u8": 2, "i8": 3, "u16": 4, "i16": 5, "i32": 6, "i64": 7, "bool": 9}
ONNX_TYPES |= {"f16": 10, "f64": 11, "u32": 12, "u64": 13}


def open_hone(folder: Path, _: Formula, arrays: Arrays) -> Ways:
    """The outputs among `arrays` become views of the model's own, so nothing is copied."""
    manifest = json.loads((folder / "manifest.json").read_text())
    library = ctypes.CDLL(str(folder.resolve() / manifest["library"]))
    library.model_open.restype, library.model_error.restype = ctypes.c_void_p, ctypes.c_char_p
    handle = ctypes.c_void_p(library.model_open(os.fsencode(folder / manifest["weights"])))
    inputs, outputs = ((Tensor * len(manifest[side]))() for side in ("inputs", "outputs"))
    for i, port in enumerate(manifest["inputs"]):
        array = arrays[port["name"]]
        inputs[i] = Tensor(array.ctypes.data, ONNX_TYPES[port["dtype"]], array.ndim, array.shape)
    if not handle or library.model_run(handle, inputs, outputs) != 0:
        raise RuntimeError(library.model_error(handle).decode())
    for port, tensor in zip(manifest["outputs"], outputs, strict=True):
        dtype, shape = TYPES[port["dtype"]], tuple(port["shape"])
        memory = (ctypes.c_char * (dtype.itemsize * math.prod(shape))).from_address(tensor.data)
        arrays[port["name"]] = np.frombuffer(memoryview(memory), dtype).reshape(shape)
    way = ", ".join(dict.fromkeys(kernel["source"] for kernel in manifest["kernels"]))
    return {way: lambda: library.model_run(handle, inputs, outputs)}


def take_turn(call: Callable[[], object]) -> float:
    """The median time of a call, after one that warms up, unless that is too long to need it."""
    start = time.perf_counter()
    call()
    ticks = [time.perf_counter()]
    if ticks[0] - start > LONG_CALL_SECONDS:
        return ticks[0] - start
    while ticks[-1] - ticks[0] < TURN_SECONDS:
        call()
        ticks.append(time.perf_counter())
    return float(np.median(np.diff(ticks)))


def fastest_way(ways: Ways) -> str:
    best = dict.fromkeys(ways, math.inf)
    for _ in range(HEAT_ROUNDS):
        if len(best) > 1:
            best = {way: min(seconds, take_turn(ways[way])) for way, seconds in best.items()}
            least = min(best.values())
            best = {way: seconds for way, seconds in best.items() if seconds < HOPELESS * least}
    return min(best, key=best.__getitem__)


def separate_threads() -> None:
    """Spinning threads that wake on one core would wait for each other by time slices."""
    first, *others = sorted(os.sched_getaffinity(0))
    for thread in map(int, os.listdir("/proc/self/task")):
        os.sched_setaffinity(thread, [first] if thread == os.getpid() else others or [first])


class Server:
    """The part of a contestant that lives in the child."""

    def open(self, opener: Opener, formula: Formula) -> tuple[str, Arrays] | None:
        arrays, outputs = operands(formula), [each.name for each in formula.having("output")]
        self.arrays = arrays  # a way may hold no more than their addresses
        try:
            ways = opener(formula, arrays)
        except Inexpressible:
            return None
        way = fastest_way(ways)
        self.call = ways[way]
        for name in outputs:  # so that no way passes on another's results
            arrays[name].fill(1)
        self.call()
        separate_threads()  # now that every pool has started
        return way, {name: arrays[name] for name in outputs}

    def turn(self) -> float:
        return take_turn(self.call)


def serve(server: Server, threads: int, pipe: Connection) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for thread in os.listdir("/proc/self/task"):  # importing NumPy has started some
        os.sched_setaffinity(int(thread), physical_cores()[:threads])
    while True:
        method, arguments = pipe.recv()
        pipe.send(getattr(server, method)(*arguments))


class Contestant(Worker):
    def __init__(self, name: str, threads: int, server: type[Server] = Server) -> None:
        settings = {f"{prefix}_NUM_THREADS": str(threads) for prefix in THREAD_VARIABLES}
        settings["GLIBC_TUNABLES"] = ":".join(f"glibc.malloc.{each}" for each in MALLOC_SETTINGS)
        context = multiprocessing.get_context("spawn")
        self.runtime = name
        self.pipe, other_end = context.Pipe()
        self.process = context.Process(target=serve, args=(server(), threads, other_end))
        with patch.dict(os.environ, settings):
            self.process.start()
        other_end.close()


def tolerance(formula: Formula) -> float:
    types = {array.dtype for array in formula.arrays.values()}
    return 1e-2 if "f16" in types else 1e-4 if "f32" in types else 1e-10


def qualify(worker: Contestant, opener: Opener, formula: Formula, wanted: Arrays) -> Result | None:
    """Nothing if it cannot express the formula. Any other mishap is a failure, to be reported."""
    try:
        answer = worker.ask("open", opener, formula)
    except SystemExit:
        return Result(failure="its process ended")
    if answer is None:
        return None
    way, outputs = answer
    exact = all(np.array_equal(outputs[name], array) for name, array in wanted.items())
    error = 0 if exact else relative_error(outputs, wanted)
    wrong = error > tolerance(formula)
    return Result(way, error, failure=f"its relative error is {error:.1e}" if wrong else "")


def run_rounds(
    workers: dict[str, Contestant], results: dict[str, Result], peers: set[str], seconds: float
) -> None:
    names = [name for name, result in results.items() if not result.failure]
    rounds, end = 0, time.perf_counter() + seconds
    while names and (rounds < LEAST_ROUNDS or time.perf_counter() < end):
        for name in names:
            results[name].turns.append(workers[name].ask("turn"))
        rounds += 1
        if rounds == HOPELESS_ROUNDS:
            times = {name: min(results[name].turns) for name in names if name in peers}
            limit = HOPELESS * min(times.values(), default=0)
            names = [name for name in names if times.get(name, 0) <= limit]
            end = time.perf_counter() + seconds


def race(
    formula: Formula,
    ours: dict[str, Opener],
    peers: dict[str, Opener],
    wanted: Arrays,
    threads: int,
    seconds: float,
) -> dict[str, Result]:
    """Checks everyone against `wanted`, and times those who pass in turn."""
    workers, results = {}, {}
    with ExitStack() as stack:
        for name, opener in (ours | peers).items():
            workers[name] = stack.enter_context(Contestant(name, threads))
            if result := qualify(workers[name], opener, formula, wanted):
                results[name] = result
        warn_if_busy()
        run_rounds(workers, results, set(peers), seconds)
    return results
