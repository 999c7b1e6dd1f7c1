"""Compiles graphs that the passes fuse, and runs them on NaN, infinities and huge values. NumPy,
following each graph as it is written, says what must come out.

Usage: outliers.py GROUP, in an empty folder, with $HONE set.
"""

import importlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.numpy_helper
import onnx.parser
from numpy.lib.stride_tricks import sliding_window_view

RANDOM = np.random.default_rng(0)
OUTLIERS = [np.nan, np.inf, -np.inf, -9999, 1e6, 1e20]
LOWEST = np.finfo("f4").min


def rand(*shape):
    return RANDOM.standard_normal(shape).astype("f4")


def shapes_of(inputs):
    return {name: list(x.shape) for name, x in inputs.items()}


def compile_graph(body, shapes, outputs, constants):
    declared = ", ".join(f"float{shape} {name}" for name, shape in shapes.items())
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 16]> g ({declared}) => () {{ {body} }}'
    )
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, outputs))
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    onnx.save(model, "m.onnx")
    hone = os.environ["HONE"]
    subprocess.run([hone, "compile", "m.onnx", "--threads", "2", "-o", "out"], check=True)
    sys.path.insert(0, "out")
    return importlib.import_module("model").Model()


def count_in_manifest(part, field, start):
    """A sweep shows nothing of a kernel that the model does not use."""
    entries = json.loads(Path("out/manifest.json").read_text())[part]
    return sum(entry[field].startswith(start) for entry in entries)


def compare(model, inputs, reference, what):
    found = model(**inputs)
    with np.errstate(all="ignore"):
        wanted = reference(**{name: x.astype("f8") for name, x in inputs.items()})
    for name, want in wanted.items():
        np.testing.assert_allclose(found[name], want, 2e-4, 2e-4, err_msg=f"{name}, {what}")


def sweep(model, inputs, reference, rounds):
    compare(model, inputs, reference, "with no outlier")
    for name, clean in inputs.items():
        for outlier in OUTLIERS * rounds:
            spoiled, at = clean.copy(), RANDOM.integers(clean.size)
            spoiled.flat[at] = outlier
            compare(model, inputs | {name: spoiled}, reference, f"{name}[{at}] = {outlier}")


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def product(a, b):
    """BLAS may skip a factor of 0, and with it a NaN."""
    return (a[..., None] * b[..., None, :, :]).sum(-2)


def attention(queries, keys=11, rounds=12):
    size = 8
    shown = RANDOM.random((queries, keys)) < 0.6
    if keys > 11:  # so many that the kernel skips the last, or takes them in parts
        shown &= np.arange(keys) < np.arange(queries)[:, None] + 40
    shown[:, -1], shown[1:2] = False, False  # a key that no query sees, and a query that sees none
    added = np.where(shown, 0, -np.inf).astype("f4")
    masks = {
        "plain": ("z = Identity(s)", lambda s, bias: s),
        "added": ("z = Add(s, added)", lambda s, bias: s + added),
        "hidden": ("z = Where(shown, s, never)", lambda s, bias: np.where(shown, s, -np.inf)),
        "filled": ("z = Where(shown, s, fill)", lambda s, bias: np.where(shown, s, -1e4)),
        "both": (
            "h = Where(shown, s, never) z = Add(h, bias)",
            lambda s, bias: np.where(shown, s, -np.inf) + bias,
        ),
        "limited": (
            "h = Add(s, added) z = Max(h, lowest)",
            lambda s, bias: np.maximum(s + added, LOWEST),
        ),
    }
    endings = {
        "": ("w = Identity(p)", lambda z, p: p),
        "_nan": ("c = IsNaN(p) w = Where(c, zero, p)", lambda z, p: np.where(np.isnan(p), 0, p)),
        "_safe": (
            "r = ReduceMax<axes=[3]>(z) c = Equal(r, never) w = Where(c, zero, p)",
            lambda z, p: np.where(z.max(-1, keepdims=True) == -np.inf, 0, p),
        ),
    }
    forms = {m + e: (masks[m], endings[e]) for m in masks for e in endings}
    # Each form has queries of its own, or their products would be merged.
    factors = {name: np.float32(0.3 + i / 100) for i, name in enumerate(forms)}
    body = "t = Transpose<perm=[0,1,3,2]>(k)"
    for name, ((mask, _), (ending, _)) in forms.items():
        text = f"u = Mul(q, f) s = MatMul(u, t) {mask} p = Softmax(z) {ending} y = MatMul(w, v)"
        body += " " + re.sub(r"\b[ufshzpcrwy]\b", rf"\g<0>_{name}", text)

    def reference(q, k, v, bias):
        results = {}
        for name, ((_, mask), (_, ending)) in forms.items():
            z = mask(product(q * factors[name], k.swapaxes(-1, -2)), bias)
            results[f"y_{name}"] = product(ending(z, softmax(z)), v)
        return results

    inputs = {"q": rand(1, 2, queries, size), "bias": rand(1, 1, queries, keys)}
    inputs |= {"k": rand(1, 2, keys, size), "v": rand(1, 2, keys, size)}
    numbers = {"never": -np.inf, "fill": -1e4, "lowest": LOWEST, "zero": 0}
    numbers |= {f"f_{name}": factor for name, factor in factors.items()}
    constants = {name: np.float32(number) for name, number in numbers.items()}
    constants |= {"shown": shown, "added": added}
    model = compile_graph(body, shapes_of(inputs), [f"y_{name}" for name in forms], constants)
    assert count_in_manifest("steps", "what", "attention") == len(forms)
    sweep(model, inputs, reference, rounds)


def windows(x, size, pad, fill):
    padded = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)], constant_values=fill)
    return sliding_window_view(padded, (size, size), (2, 3))


def conv(x, w, pad):
    return np.einsum("nchwij,fcij->nfhw", windows(x, w.shape[-1], pad, 0), w.astype("f8"))


def images():
    c = 24
    w3, w5, w1 = rand(c, c, 3, 3) / 15, rand(c, c, 5, 5) / 25, rand(2, c, 1, 1)
    scale, shift = rand(c, 1, 1), rand(c, 1, 1)
    body = """a = Conv<pads=[1,1,1,1]>(x, w3) b = Mul(a, scale) d = Add(b, shift) e = Add(d, skip)
        block = Relu(e) wide = Conv<pads=[2,2,2,2]>(x, w5)
        most = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)
        mean = AveragePool<kernel_shape=[2,2]>(x) top = GlobalMaxPool(x)
        g = Mul(x, gate) gated = Conv(g, w1)
        h = Mul(skip, gate) framed = Conv<pads=[1,1,1,1]>(h, w1)"""

    def reference(x, skip, gate):
        return {
            "block": np.maximum(conv(x, w3, 1) * scale + shift + skip, 0),
            "wide": conv(x, w5, 2),
            "most": windows(x, 3, 1, -np.inf).max((4, 5)),
            "mean": windows(x, 2, 0, 0).mean((4, 5)),
            "top": x.max((2, 3), keepdims=True),
            "gated": conv(x * gate, w1, 0),
            "framed": conv(skip * gate, w1, 1),
        }

    inputs = {"x": rand(1, c, 14, 15), "skip": rand(1, c, 14, 15), "gate": rand(1, c, 1, 1)}
    constants = {"w3": w3, "w5": w5, "w1": w1, "scale": scale, "shift": shift}
    model = compile_graph(body, shapes_of(inputs), reference(**inputs), constants)
    assert count_in_manifest("kernels", "template", "winograd") == 2
    sweep(model, inputs, reference, 4)


def no_data():
    """Regions of a fill value, on backgrounds of several kinds."""
    c = 32
    w = rand(c, c, 3, 3) / 17
    w[:, 0] /= 1e4  # for a channel in other units, which must not hide an outlier in the rest
    model = compile_graph("y = Conv<pads=[1,1,1,1]>(x, w)", {"x": [1, c, 18, 21]}, ["y"], {"w": w})
    assert count_in_manifest("kernels", "template", "winograd") == 1
    regions = [np.s_[5, 6], np.s_[:, 3::5], np.s_[4:13, 2:11], RANDOM.random((18, 21)) < 0.05]
    for unit in (1, 1e-8, 0):
        for region in regions:
            for fill in OUTLIERS:
                x = rand(1, c, 18, 21) * np.float32(unit)
                x[0, 0] *= 1e4
                x[0, 1][region] = fill * (unit or 1)
                with np.errstate(all="ignore"):
                    want, reach = conv(x, w, 1), conv(np.abs(x), np.abs(w), 1)
                found, finite = model(x)["y"], np.isfinite(want)
                np.testing.assert_array_equal(found[~finite], want[~finite])
                error = np.abs(found[finite] - want[finite])
                assert (error <= 1e-4 * reach[finite]).all(), (unit, region, fill, error.max())


def products():
    """Each sum has factors that a schedule takes out of it, and its terms for NumPy."""
    formulas = {
        "chain[i < N][j < 19] = sum[k < 20][l < 21](a[i][k] * b[k][l] * c[l][j])": lambda a, b, c: (
            a[:, :, None, None] * b[:, :, None] * c
        ).sum((1, 2)),
        "capped[i < N] = min(sum[k < 20](a[i][0] * a[i][k] * b[k][0]), 5)": lambda a, b, c: (
            np.minimum((a[:, :1] * a * b[:, 0]).sum(1), 5)
        ),
        "window[i < N][j < 18] = sum[s < 3](f64(a[i][j]) * f64(c[s][j]))": lambda a, b, c: (
            a[:, None, :18].astype("f8") * c[:3, :18]
        ).sum(1),
    }
    inputs = "size N = 17; input a f32[N][20]; input b f32[20][21]; input c f32[21][19]\n"
    Path("f.formula").write_text(inputs + "".join(f"output {text}\n" for text in formulas))
    hone = [os.environ["HONE"], "compile", "f.formula", "--dim=N=17", "--threads=2", "-o", "out"]
    subprocess.run(hone, check=True)
    assert any("written_run" in path.read_text() for path in Path("out").glob("*.c"))
    sys.path.insert(0, "out")
    model = importlib.import_module("model").Model()
    for which in range(3):
        for outlier in np.inf, -np.inf, np.nan:
            for with_nan, shift in (False, 0), (False, 9), (True, 0):
                arrays = [rand(17, 20) + shift, rand(20, 21) + shift, rand(21, 19) + shift]
                arrays[which][2, 0] = outlier
                arrays[0][16, 3] = np.nan if with_nan else 1
                for found, terms in zip(model(*arrays).values(), formulas.values(), strict=True):
                    with np.errstate(all="ignore"):
                        np.testing.assert_allclose(found, terms(*arrays), rtol=1e-4, atol=1e-3)


GROUPS = {
    "attention": lambda: attention(7),
    "decoding": lambda: attention(1),
    "causal": lambda: attention(30, 100, 2),
    "long_decoding": lambda: attention(2, 300, 3),
    "images": images,
    "no_data": no_data,
    "products": products,
}

if __name__ == "__main__":
    GROUPS[sys.argv[1]]()
