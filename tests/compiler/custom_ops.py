"""Gives models' operators definitions with --op, and compares the compiled models with NumPy.

Usage: custom_ops.py GROUP, in an empty folder, with $HONE set.
"""

import itertools
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper

RANDOM = np.random.default_rng(0)
FOLDERS = (f"out{i}" for i in itertools.count())
TORCH = Path(__file__).parent / "torch/custom"

FILES = {
    "min_plus.formula": """size M = 64; size N = 64; size K = 64
input a f32[M][K]
input b f32[K][N]
output y[i < M][j < N] = min[k < K](a[i][k] + b[k][j])""",
    "windows.formula": """size R = 8; size N = 64; size WIDTH = 9
size OUT = N - WIDTH + 1
input x f32[R][N]
input scale f32
output sums[r < R][i < OUT] = scale * sum[k < WIDTH](x[r][i + k])
output places[r < R][i < OUT] = argmax[k < WIDTH](x[r][i + k])""",
    # Its sizes stand where the built-in operators keep their own, and have the same values.
    "pairs.formula": """size N = 1; size C = 1; size H = 1; size W = 1
input x f32[N][C][H][2 * W]
output y[n < N][c < C][h < H][w < W] = x[n][c][h][2 * w] - x[n][c][h][2 * w + 1]""",
    "halo.formula": """size N = 64; size R = 2
input x f32[N + 2 * R]
output y[i < N] = x[i] - x[i + 2 * R]""",
    "trace.formula": """size N = 64; size SHIFT = 0
input x f32[N * N]
input w f64[2]
output y = w[0] + w[1] * sum[i < N - SHIFT](x[i * N + i + SHIFT])""",
    "axpy.c": """#pragma hone kernel axpy
#pragma hone size R = 8
#pragma hone size C = 8
#pragma hone size COUNT = R * C
#pragma hone inout y f32[R][C]
#pragma hone input x f32[R][C]
#pragma hone scalar alpha f32 = 0.5
#pragma hone knob STEP = 1, 2
#pragma hone require R != 7
float helper(float alpha, float x) { return alpha * x; }
void axpy(float *y, const float *x, float alpha) {
    for (int first = 0; first < STEP; first++)
        for (int i = first; i < COUNT; i += STEP)
            y[i] += helper(alpha, x[i]);
}""",
    "team.c": """#pragma hone kernel team
#pragma hone size N = 8
#pragma hone output threads i32[1]
#pragma hone input x f32[N][N]
#pragma hone output y f32[N][N]
#include "offset.h"
#include <omp.h>
float helper(float x) { return FACTOR * x + OFFSET; }
void team(int *threads, const float *x, float *y) {
#pragma omp parallel for
    for (int i = 0; i < N * N; i++) {
        y[i] = helper(x[i]);
        if (i == 0)
            *threads = omp_get_num_threads();
    }
}""",
    "headers/offset.h": "#define OFFSET 1\n",
}
MIN_PLUS = "--op=acme.MinPlus=min_plus.formula"
WINDOWS = "--op=acme.Windows=windows.formula"
AXPY = "--op=acme.Axpy=axpy.c"


def rand(*shape):
    return RANDOM.standard_normal(shape).astype("f4")


def min_plus(a, b):
    return (a[:, :, None] + b).min(1)


def conv(x, w):
    return np.einsum("nchwrs,fcrs->nfhw", sliding_window_view(x, w.shape[2:], (2, 3)), w)


def node(name, inputs, outputs, **attributes):
    domain, _, kind = name.rpartition(".")
    return helper.make_node(
        kind, inputs.split(), outputs.split(), outputs.split()[0], domain=domain, **attributes
    )


def port(name, shape=None, dtype=onnx.TensorProto.FLOAT):
    if shape is None:
        return helper.make_empty_tensor_value_info(name)
    return helper.make_tensor_value_info(name, dtype, shape)


def graph(nodes, inputs, outputs, **constants):
    """Inputs map names to shapes. Outputs are names, or ports."""
    return helper.make_graph(
        nodes,
        "g",
        [port(*item) for item in inputs.items()],
        [port(name) for name in outputs.split()] if isinstance(outputs, str) else outputs,
        [numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()],
    )


def save(*parts, functions=(), **constants):
    model = helper.make_model(
        graph(*parts, **constants), opset_imports=[helper.make_opsetid("", 16)]
    )
    model.functions.extend(functions)
    onnx.save(model, "m.onnx")


def hone(*arguments):
    done = subprocess.run([os.environ["HONE"], *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refused(words, *options, command="tasks"):
    done = subprocess.run(
        [os.environ["HONE"], command, "m.onnx", *options], capture_output=True, text=True
    )
    assert done.returncode > 0, (words, done.stdout, done.stderr)
    assert words in done.stderr, (words, done.stderr)


def compiled(*options, path="m.onnx"):
    """The model as a function that gives a list, and its manifest."""
    folder = next(FOLDERS)
    manifest = json.loads(hone("compile", path, "--threads=2", "-o", folder, "--json", *options))
    model = runpy.run_path(f"{folder}/model.py")["Model"]()
    return lambda *inputs: list(model(*inputs).values()), manifest


def check(found, *expected):
    for x, y in zip(found, expected, strict=True):
        assert x.shape == np.shape(y), (x.shape, np.shape(y))
        np.testing.assert_allclose(x, y, rtol=1e-4, atol=1e-4)


def fails(run, words, *inputs):
    try:
        run(*inputs)
    except ValueError as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"the run did not fail with {words}")


def among_layers():
    """What follows a built-in kernel would move into it, and equal nodes merge."""
    x, w, v, scale = rand(1, 3, 9, 10), rand(8, 3, 3, 3), rand(5, 8, 2, 2), rand(8, 1, 1)
    nodes = [
        node("Conv", "x w", "a"),
        node("com.acme.ops.Pairs", "a", "b"),
        node("Mul", "b scale", "c"),
        node("Relu", "c", "d"),
        node("Conv", "d v", "y"),
        node("Flatten", "y", "rows", axis=2),
        node("acme.Windows", "rows", "sums1 places1", width=4, scale=2),
        node("acme.Windows", "rows", "sums2 places2", width=4, scale=2),
        node("Add", "places1 places2", "places"),
        node("Transpose", "rows", "columns"),
        node("acme.MinPlus", "columns weights", "z"),
    ]
    weights = rand(5, 7)
    save(nodes, {"x": x.shape}, "sums2 places z", w=w, v=v, scale=scale, weights=weights)
    run, _ = compiled("--op=com.acme.ops.Pairs=pairs.formula", WINDOWS, MIN_PLUS)
    a = conv(x, w)
    rows = conv(np.maximum((a[..., ::2] - a[..., 1::2]) * scale, 0), v).reshape(5, -1)
    parts = sliding_window_view(rows, 4, 1)
    check(run(x), 2 * parts.sum(2), 2 * parts.argmax(2), min_plus(rows.T, weights))


def workload_of(nodes, inputs, outputs, *options):
    save(nodes, inputs, outputs)
    tasks = json.loads(hone("tasks", "m.onnx", "--json", *options))
    return tasks[0]["workload"].rpartition("} ")[2]


def sizes():
    halo = "--op=Halo=halo.formula"
    nodes = [node("Halo", "x", "y")]
    assert workload_of(nodes, {"x": [20]}, "y", halo) == "N=16 R=2"
    assert workload_of(nodes, {"x": [20]}, "y", halo, "--size=R=3") == "N=14 R=3"
    assert workload_of(nodes, {"x": [20]}, [port("y", [12])], halo) == "N=12 R=4"
    assert workload_of([node("Halo", "x", "y", R=5)], {"x": [20]}, "y", halo) == "N=10 R=5"

    # The user's definition comes before a function's and hone's own.
    inner = node("Trace", "p", "q", w=[0.5, 2.0])
    inner.attribute.add(name="shift", ref_attr_name="by", type=onnx.AttributeProto.INT)
    functions = [
        helper.make_function("local", "Outer", ["p"], ["q"], [inner], [], ["by"]),
        helper.make_function("", "Trace", ["p"], ["q"], [node("Neg", "p", "q")], []),
    ]
    nodes = [node("local.Outer", "x", "y", by=1), node("local.Outer", "x", "z")]
    save([*nodes, node("Abs", "x", "h")], {"x": [25]}, "y z h", functions=functions)
    run, _ = compiled("--op=Trace=trace.formula", "--op=ai.onnx.Abs=halo.formula")
    x = rand(25)
    check(run(x), *(0.5 + 2 * np.trace(x.reshape(5, 5), k) for k in (1, 0)), x[:-4] - x[4:])


def refusals():
    def model(inputs="a b", outputs="y", a=(4, 5), b=(5, 6), declared=None, **attributes):
        nodes = [node("acme.MinPlus", inputs, outputs, **attributes)]
        save(nodes, {"a": a, "b": b}, [declared or port("y")])

    model()
    refused("--op NAME=FILE")
    refused("--op acme.Other=halo.formula: no model uses", MIN_PLUS, "--op=acme.Other=halo.formula")
    refused("write it as NAME=FILE", "--op=min_plus.formula")
    refused("must be a .formula or", "--op=acme.MinPlus=m.onnx")
    refused("absent.formula", "--op=acme.MinPlus=absent.formula")
    refused("contradicts", MIN_PLUS, "--op=acme::MinPlus=halo.formula")
    refused("--size K=9 has no effect", MIN_PLUS, "--size=K=9")
    refused("--define applies only", MIN_PLUS, "-DA=1")
    Path("other.c").write_text(FILES["axpy.c"].replace("+=", "-="))
    refused("rename one function", AXPY, "--op=acme.MinPlus=other.c")
    Path("broken.formula").write_text("size N = 4\noutput y = z")
    refused("broken.formula:2:12: ", "--op=acme.MinPlus=broken.formula")
    declares = "but min_plus.formula:3 declares b as f32[K][N]"
    for words, change in [
        (f"y (MinPlus): input 1 is f32[7,6], {declares}, with M=4 N=6 K=5", {"b": (7, 6)}),
        (f"input 1 is f32[5], {declares}", {"b": (5,)}),
        ("min_plus.formula:3 declares b, but the node has no input", {"inputs": "a"}),
        ("would ignore input 2", {"inputs": "a b a"}),
        ("would ignore the attribute alpha", {"alpha": 2.0}),
        ("would ignore the attribute mode", {"mode": "max"}),
        ("K must be one integer", {"K": 5.0}),
        ("input 0 is f32[4,5], but min_plus.formula:2", {"K": 4}),
        ("the node has 2 outputs", {"outputs": "y z"}),
        ("output 0 is f32[4,7], but min_plus.formula:4", {"declared": port("y", [4, 7])}),
        ("output 0 is i32[4,6]", {"declared": port("y", [4, 6], onnx.TensorProto.INT32)}),
    ]:
        model(**change)
        refused(words, MIN_PLUS)
    save([node("acme.MinPlus", "a b", "y")], {"a": (4, 5)}, "y", b=np.zeros((5, 6)))
    refused(f"input 1 is f64[5,6], {declares}", MIN_PLUS)
    save([node("acme.Axpy", "a a", "y")], {"a": ("rows", 5)}, "y")
    refused("with R=7 C=5 COUNT=35, axpy.c:9", AXPY, "--dim=rows=2,7")


def free_sizes():
    nodes = [node("acme.MinPlus", "a b", "y"), node("acme.Windows", "y s", "z at", width=3)]
    save(nodes, {"a": ("m", "k"), "b": ("l", "n"), "s": [1]}, "z")
    run, _ = compiled(MIN_PLUS, WINDOWS, "--dim=m=2", "--dim=n=8")
    scale = np.float32([3])
    for m, k, n in (2, 128, 8), (19, 3, 3), (1, 1, 70):
        a, b = rand(m, k), rand(k, n)
        check(run(a, b, scale), 3 * sliding_window_view(min_plus(a, b), 3, 1).sum(2))
    fails(run, "y (MinPlus): input", rand(2, 3), rand(4, 8), scale)
    fails(run, "must be at least 1", rand(2, 3), rand(3, 2), scale)

    save([node("acme.Axpy", "y x", "z")], {"y": ("rows", 5), "x": ("rows", 5)}, "z")
    run, _ = compiled(AXPY, "--dim=rows=2,6")
    for rows in 2, 6:
        y, x = rand(rows, 5), rand(rows, 5)
        check(run(y, x), y + 0.5 * x)
    for rows in 0, 3:
        fails(run, f"z (Axpy): the kernel axpy was not compiled for R={rows}", *rand(2, rows, 5))


def kernels():
    """Two kernels with a function of one name, at several sizes and inside bodies."""
    branch = graph([node("acme.Team", "next", "inner then")], {}, "inner then")
    other = graph([node("Identity", "t", "same"), node("Neg", "next", "else")], {}, "same else")
    body = graph(
        [
            node("MatMul", "carried w", "product"),
            node("acme.Axpy", "product x", "next", alpha=-2.0),
            node("If", "go", "count result", then_branch=branch, else_branch=other),
        ],
        {"i": None, "go": None, "carried": None},
        "go result count",
    )
    nodes = [
        node("acme.Axpy", "small small", "doubled", alpha=1),
        node("acme.Team", "x", "t start"),
        node("acme.Axpy", "start x", "first"),
        node("Loop", "trips yes first", "last counts", body=body),
    ]
    x, w, small = rand(6, 6), rand(6, 6), rand(2, 3)
    outputs = "doubled start t last counts"
    save(nodes, {"x": x.shape}, outputs, w=w, small=small, trips=np.int64(2), yes=True)
    run, _ = compiled(AXPY, "--op=acme.Team=team.c", "-DFACTOR=3", "-Iheaders", "-lm")
    last = 3 * x + 1 + 0.5 * x
    for _ in range(2):
        last = 3 * (last @ w - 2 * x) + 1
    for _ in range(2):
        check(run(x), 2 * small, 3 * x + 1, [2], last, [[2], [2]])


def records():
    """A definition has the same records on its own and in any model."""
    a, b = rand(8, 4), rand(4, 8)
    axpy = node("acme.Axpy", "c c", "y", alpha=2.0)
    save([axpy], {"c": (8, 8)}, "y")
    hone("tune", "m.onnx", AXPY, "--threads=2", "--trials=2")
    save([node("acme.MinPlus", "a b", "c"), axpy], {"a": a.shape}, "y", b=b)
    refused("1 of 2 kernels", MIN_PLUS, AXPY, "--threads=2", "--strict", "-ono", command="compile")
    sizes = "--size=M=8", "--size=N=8", "--size=K=4"
    hone("tune", "min_plus.formula", *sizes, "--threads=2", "--trials=2")
    hone("export", "m.onnx", MIN_PLUS, AXPY, "--best", "-o", "best.jsonl")
    for path in "min_plus.formula", "axpy.c":
        refused(path, MIN_PLUS, AXPY, "-o", path, command="export")
    for stale in False, True:
        run, manifest = compiled(MIN_PLUS, AXPY, "--strict", "--schedules=best.jsonl")
        check(run(a), 3 * min_plus(a, b))
        assert [kernel["stale"] for kernel in manifest["kernels"]] == [False, stale]
        Path("axpy.c").write_text(FILES["axpy.c"].replace("alpha * x", "x * alpha"))


def pytorch():
    a, b, *expected = np.load(TORCH / "custom.npz").values()
    options = [
        "--op=acme::min_plus=min_plus.formula",
        "--op=acme.windows=windows.formula",
        "--op=acme.axpy.default=axpy.c",
        "--op=torch.ops.acme.min_plus_into=min_plus.formula",
    ]
    for name in "custom.exported.pt2", "custom.decomposed.pt2", "custom.traced.pt":
        run, _ = compiled(*options, path=TORCH / name)
        check(run(a, b), *expected)
    # The operator's default, which is not saved, need not be the declared value.
    Path("axpy.c").write_text(FILES["axpy.c"] + "\n#pragma hone scalar beta f32 = 2\n")
    Path("m.onnx").write_bytes((TORCH / "custom.exported.pt2").read_bytes())
    refused("give the operator no default", *options)


if __name__ == "__main__":
    Path("headers").mkdir()
    for path, text in FILES.items():
        Path(path).write_text(text + "\n")
    globals()[sys.argv[1]]()
