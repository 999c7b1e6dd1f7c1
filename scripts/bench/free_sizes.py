"""Time one build with a free size, compiled with no flag, in turn with a build for each size."""

import re
import runpy
import shutil
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
from common import Hone, make_parser, numbers, save, warn_if_busy


@dataclass
class Layer:
    shape: str  # of x, where n is free
    nodes: str
    weights: dict[str, tuple[int, ...]]


def dense(k: int, n: int) -> Layer:
    return Layer(f"n,{k}", "y = MatMul(x, w)", {"w": (k, n)})


def conv(shape: str, filters: int, size: int) -> Layer:
    """Channels last, as inside a network."""
    pads = [size // 2] * 4
    nodes = f"t = Transpose<perm=[0,3,1,2]>(x) c = Conv<pads={pads}>(t, w)"
    weights = (filters, int(shape.split(",")[-1]), size, size)
    return Layer(shape, nodes + " y = Transpose<perm=[0,2,3,1]>(c)", {"w": weights})


LAYERS = {
    "dense 768x3072": dense(768, 3072),
    "dense 3072x768": dense(3072, 768),
    "dense 384x384": dense(384, 384),
    "dense 2048x10": dense(2048, 10),
    "mlp": Layer(
        "n,784",
        "a = MatMul(x, u) b = Relu(a) c = MatMul(b, v) d = Relu(c) e = MatMul(d, w) y = Softmax(e)",
        {"u": (784, 512), "v": (512, 256), "w": (256, 10)},
    ),
    "tokens": Layer(
        "1,n,512",
        "a = LayerNormalization(x, s) b = MatMul(a, u) c = Gelu(b) y = MatMul(c, w)",
        {"s": (512,), "u": (512, 2048), "w": (2048, 512)},
    ),
    "attention": Layer(
        "1,8,n,64",
        "t = Transpose<perm=[0,1,3,2]>(x) s = MatMul(x, t) p = Softmax(s) y = MatMul(p, x)",
        {},
    ),
    "conv 3x3 on 7x7": conv("n,7,7,256", 256, 3),
    "conv 3x3 on 28x28": conv("n,28,28,32", 32, 3),
    "conv 1x1 on 7x7": conv("n,7,7,512", 256, 1),
    "conv 3x3, free sides": conv("1,n,n,16", 32, 3),
}
RANDOM = np.random.default_rng(0)


def write(layer: Layer, path: Path) -> None:
    header = '<ir_version: 10, opset_import: ["": 21]>'
    model = onnx.parser.parse_model(
        f"{header} g (float[{layer.shape}] x) => (y) {{ {layer.nodes} }}"
    )
    for name, shape in layer.weights.items():
        weights = RANDOM.standard_normal(shape, np.float32) / 32
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    onnx.save(model, path)


def open_build(hone: Hone, source: list[str], threads: int) -> Any:
    """Each has a folder of its own, since a process keeps the library that it first loaded."""
    folder = hone.compile(source, f"free-{time.time_ns()}", threads, tuned=False).folder
    model = runpy.run_path(str(folder / "model.py"))["Model"]()
    shutil.rmtree(folder)
    return model


def turn(model: Callable[..., Any], x: Any) -> float:
    """The quickest call in 2 ms, after one that is not timed."""
    model(x)
    times: list[float] = []
    while sum(times) < 2e-3:
        start = time.perf_counter()
        model(x)
        times.append(time.perf_counter() - start)
    return min(times)


def race(free: Any, fixed: Any, x: Any, seconds: float) -> float:
    np.testing.assert_allclose(free(x)["y"], fixed(x)["y"], rtol=1e-3, atol=1e-3)
    ratios: list[float] = []
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or len(ratios) < 5:
        ratios.append(turn(fixed, x) / turn(free, x))
    return statistics.median(ratios)


def measure(
    hone: Hone, layer: Layer, sizes: list[int], threads: int, seconds: float
) -> list[float]:
    path = hone.work / "free.onnx"
    write(layer, path)
    free, ratios = open_build(hone, [str(path)], threads), []
    for size in sizes:
        shape = layer.shape.replace("n", str(size))
        fixed = open_build(hone, [str(path), f"--shape=x={shape}"], threads)
        x = RANDOM.standard_normal(numbers(shape), np.float32) / 4
        ratios.append(race(free, fixed, x, seconds))
    return ratios


def main() -> None:
    parser = make_parser(__doc__, tune=0, seconds=0.3)
    parser.add_argument("--lengths", type=numbers, default="1,2,3,5,8,13,24,50,100,256,1024")
    arguments = parser.parse_args()
    hone, rows = Hone(arguments), []
    for threads in arguments.threads:
        warn_if_busy()
        print(f"{f'threads={threads}':22}", *(f"{size:5}" for size in arguments.lengths))
        for name, layer in LAYERS.items():
            if re.search(arguments.only, name):
                ratios = measure(hone, layer, arguments.lengths, threads, arguments.time)
                print(f"{name:22}", *(f"{ratio:5.2f}" for ratio in ratios), flush=True)
                rows.append({"layer": name, "threads": threads, "ratios": ratios})
    save(arguments.json, rows)


if __name__ == "__main__":
    main()
