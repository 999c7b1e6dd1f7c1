"""The time of one call from Python, through hone and through ONNX Runtime, timed in turn."""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import hone
import numpy as np
import onnx
import onnx.parser
import onnxruntime
from common import numbers, warn_if_busy

RANDOM = np.random.default_rng(0)
BURST_SECONDS = 0.02

# The graph, the shapes of its weights, and the shapes of the feed.
Shapes = dict[str, tuple[int, ...]]
CASES: dict[str, tuple[str, Shapes, Shapes]] = {
    "add 1x4": (
        "(float[1,4] x) => (float[1,4] y) { y = Add(x, b) }",
        {"b": (4,)},
        {"x": (1, 4)},
    ),
    "mlp 16-32-4": (
        "(float[n,16] x) => (float[n,4] y) { h = Gemm(x, v, b) r = Relu(h) y = MatMul(r, w) }",
        {"v": (16, 32), "b": (32,), "w": (32, 4)},
        {"x": (1, 16)},
    ),
    "3 inputs, 3 outputs": (
        """(float[n,8] a, float[n,8] b, float[n,8] c) => (float[n,8] x, float[n,8] y, float[n,8] z)
        { x = Add(a, b) y = Mul(b, c) z = Sub(c, a) }""",
        {},
        dict.fromkeys("abc", (2, 8)),
    ),
    "4 MB out": (
        "(float[1024,1] x) => (float[1024,1024] y) { y = Add(x, b) }",
        {"b": (1024,)},
        {"x": (1024, 1)},
    ),
}


def make_model(graph: str, weights: Shapes) -> Any:
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> g {graph}')
    for name, shape in weights.items():
        array = RANDOM.standard_normal(shape, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def contestants(model: Any, shapes: Shapes, threads: int) -> list[Callable[[], Any]]:
    feed = {name: RANDOM.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    theirs = onnxruntime.InferenceSession(model.SerializeToString(), options)
    ours = hone.InferenceSession(model.SerializeToString(), options)
    compiled = hone.compile(model, threads=threads, quiet=True)
    wanted = theirs.run(None, feed)
    for found in ours.run(None, feed), list(compiled(**feed).values()):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4)
    return [lambda: theirs.run(None, feed), lambda: compiled(**feed), lambda: ours.run(None, feed)]


def burst(call: Callable[[], Any], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def medians(calls: list[Callable[[], Any]], rounds: int) -> list[float]:
    counts = [1 + int(BURST_SECONDS / burst(call, 20)) for call in calls]
    times = [list(map(burst, calls, counts)) for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=numbers, default=[1], help="thread counts, as in 1,2")
    parser.add_argument("--rounds", type=int, default=41, help="turns of each contestant")
    arguments = parser.parse_args()
    warn_if_busy()
    print(f"Microseconds a call, and speed relative to ONNX Runtime {onnxruntime.__version__}\n")
    print("| Model | Threads | ONNX Runtime | `model(x=x)` | `InferenceSession.run` |")
    print("| --- | --- | --- | --- | --- |")
    for threads in arguments.threads:
        for name, (graph, weights, shapes) in CASES.items():
            calls = contestants(make_model(graph, weights), shapes, threads)
            theirs, *ours = medians(calls, arguments.rounds)
            cells = " | ".join(f"{1e6 * each:.2f} ({theirs / each:.2f}x)" for each in ours)
            print(f"| {name} | {threads} | {1e6 * theirs:.2f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
