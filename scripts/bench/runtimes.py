"""The contestants of the model benchmarks, each in a process of its own.

A process is frozen except during its turn. So every runtime keeps its own spinning thread pool,
none disturbs another, and the memory of each can be read off its process.
"""

import ctypes
import importlib
import multiprocessing
import os
import re
import signal
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
from common import warn_if_busy
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Run = Callable[[Arrays], Arrays]

TURN_SECONDS = 0.05
LONG_RUN_SECONDS = 0.25  # a run this long needs no warming up after a freeze
LEAST_ROUNDS = 3
PR_SET_PDEATHSIG = 1


@dataclass
class Setup:
    runtime: str  # a key of RUNTIMES
    path: Path  # the model, or hone's compiled folder
    threads: int
    fixed: dict[str, tuple[int, ...]] = field(
        default_factory=dict
    )  # input shapes to specialise for
    dims: dict[str, int] = field(default_factory=dict)  # the same, by the names of dimensions


def load_hone(setup: Setup) -> Callable[[], Run]:
    sys.path.insert(0, str(setup.path))
    sys.dont_write_bytecode = True
    module = importlib.import_module("model")

    def open_model() -> Run:
        model = module.Model()
        return lambda inputs: model(**inputs)

    return open_model


def load_onnxruntime(setup: Setup) -> Callable[[], Run]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    def open_model() -> Run:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = setup.threads
        options.inter_op_num_threads = 1
        options.log_severity_level = 3
        for name, size in setup.dims.items():
            options.add_free_dimension_override_by_name(name, size)
        session = onnxruntime.InferenceSession(setup.path, options, ["CPUExecutionProvider"])
        names = [output.name for output in session.get_outputs()]
        return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))

    return open_model


def load_openvino(setup: Setup) -> Callable[[], Run]:
    # Importing openvino reports usage over the network, unless its telemetry package is missing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    def open_model() -> Run:
        core = openvino.Core()
        model = core.read_model(setup.path)
        if setup.fixed:
            model.reshape({name: list(shape) for name, shape in setup.fixed.items()})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": setup.threads,
        }
        compiled = core.compile_model(model, "CPU", settings)
        request = compiled.create_infer_request()
        ports = [(name, port) for port in compiled.outputs for name in port.get_names()]

        def run(inputs: Arrays) -> Arrays:
            outputs = request.infer(inputs, share_inputs=True)
            return {name: outputs[port] for name, port in ports}

        return run

    return open_model


def load_torchscript(setup: Setup, engine: str | None = None) -> Callable[[], Run]:
    import torch

    def open_model() -> Run:
        if engine:
            torch.backends.quantized.engine = engine
        torch.set_num_threads(setup.threads)
        torch.set_grad_enabled(False)
        with warnings.catch_warnings(action="ignore"):  # that TorchScript is deprecated
            module = torch.jit.freeze(torch.jit.load(setup.path).eval())
        return lambda inputs: {"output": module(*map(torch.from_numpy, inputs.values())).numpy()}

    return open_model


RUNTIMES: dict[str, Callable[[Setup], Callable[[], Run]]] = {
    "hone": load_hone,
    "onnxruntime": load_onnxruntime,
    "openvino": load_openvino,
    "torchscript": load_torchscript,
    "fbgemm": partial(load_torchscript, engine="fbgemm"),
}


class Job(Protocol):
    """Something to time."""

    def start(self, run: Run) -> None:
        """Do whatever is not timed."""

    def __call__(self, run: Run) -> Arrays: ...


@runtime_checkable
class Rewinding(Protocol):
    """A job that moves on as it runs."""

    def rewind(self, run: Run) -> None:
        """Go back to the start, untimed, before each call."""


def memory(field_name: str) -> int:
    found = re.search(rf"{field_name}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024


def physical_cores() -> list[int]:
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    allowed = sorted(os.sched_getaffinity(0), reverse=True)
    return sorted({Path(siblings.format(cpu)).read_text(): cpu for cpu in allowed}.values())


class Server:
    """The part of a worker that lives in the child."""

    def __init__(self, setup: Setup) -> None:
        os.sched_setaffinity(0, physical_cores()[: setup.threads])
        self.baseline = memory("VmRSS")
        open_model = RUNTIMES[setup.runtime](setup)
        start = time.perf_counter()
        self.run = open_model()
        self.open_seconds = time.perf_counter() - start
        self.last_seconds = 0.0

    def take(self, job: Job) -> Arrays:
        self.job = job
        self.rewinding = job if isinstance(job, Rewinding) else None
        job.start(self.run)
        return self.run_job()

    def run_job(self) -> Arrays:
        if self.rewinding:
            self.rewinding.rewind(self.run)
        start = time.perf_counter()
        outputs = self.job(self.run)
        self.last_seconds = time.perf_counter() - start
        return outputs

    def turn(self) -> float:
        if self.last_seconds < LONG_RUN_SECONDS and not self.rewinding:
            self.run_job()
        times: list[float] = []
        end = time.perf_counter() + TURN_SECONDS
        while not times or time.perf_counter() < end:
            self.run_job()
            times.append(self.last_seconds)
        return statistics.median(times)

    def costs(self) -> dict[str, float]:
        """Memory is what the process holds beyond Python and NumPy, mapped weights included."""
        return {
            "open_seconds": self.open_seconds,
            "peak_bytes": memory("VmHWM") - self.baseline,
            "resident_bytes": memory("VmRSS") - self.baseline,
        }


def serve(setup: Setup, pipe: Connection) -> None:
    # A frozen process would never notice that its parent has gone.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    server = Server(setup)
    while True:
        method, arguments = pipe.recv()
        pipe.send(getattr(server, method)(*arguments))


class Worker:
    def __init__(self, setup: Setup) -> None:
        context = multiprocessing.get_context("spawn")
        self.runtime = setup.runtime
        self.pipe, other_end = context.Pipe()
        self.process = context.Process(target=serve, args=(setup, other_end))
        self.process.start()
        other_end.close()
        self.ask("costs")  # waits until the model is open, so that opening is timed alone too

    def ask(self, method: str, *arguments: Any) -> Any:
        assert self.process.pid
        os.kill(self.process.pid, signal.SIGCONT)
        try:
            self.pipe.send((method, arguments))
            answer = self.pipe.recv()
        except (EOFError, ConnectionError):
            sys.exit(f"The process for {self.runtime} failed.")
        os.kill(self.process.pid, signal.SIGSTOP)
        return answer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.join()


def relative_error(outputs: Arrays, reference: Arrays) -> float:
    """The worst relative L2 error of any output. NaN counts as infinite."""
    errors = [
        np.linalg.norm(outputs[name].astype(float) - wanted) / np.linalg.norm(wanted.astype(float))
        if outputs[name].shape == wanted.shape
        else np.inf
        for name, wanted in reference.items()
    ]
    return float(np.nan_to_num(errors, nan=np.inf, posinf=np.inf).max())


def time_in_turn(workers: dict[str, Worker], seconds: float) -> dict[str, float]:
    """Give the median seconds of the job that each worker has taken."""
    warn_if_busy()
    rounds: list[dict[str, float]] = []
    end = time.perf_counter() + seconds
    while workers and (len(rounds) < LEAST_ROUNDS or time.perf_counter() < end):
        rounds.append({name: worker.ask("turn") for name, worker in workers.items()})
    return {name: statistics.median(turns[name] for turns in rounds) for name in workers}


def race(
    workers: dict[str, Worker], job: Job, seconds: float, reference: str = "ORT"
) -> dict[str, dict[str, float]]:
    """Give each worker's median seconds, its error against the reference and its costs."""
    outputs = {name: worker.ask("take", job) for name, worker in workers.items()}
    times = time_in_turn(workers, seconds)
    return {
        name: {
            "seconds": times[name],
            "error": relative_error(outputs[name], outputs[reference]),
            **worker.ask("costs"),
        }
        for name, worker in workers.items()
    }
