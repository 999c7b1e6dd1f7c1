"""Compiles small 3-D networks, and 2-D ones with norms over space. NumPy says what must come out.

Usage: volumes.py GROUP, in an empty folder, with $HONE set.
"""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from outliers import compare, compile_graph, count_in_manifest, rand

Arrays = dict[str, np.ndarray]
ONES = (1, 1, 1)


def windows(
    x: np.ndarray,
    size: Sequence[int],
    pads: Sequence[int],
    strides: Sequence[int] = ONES,
    fill: float = 0,
) -> np.ndarray:
    sides = [(0, 0), (0, 0), *zip(pads[:3], pads[3:], strict=True)]
    cells = sliding_window_view(np.pad(x, sides, constant_values=fill), size, (2, 3, 4))
    return cells[:, :, :: strides[0], :: strides[1], :: strides[2]]


def conv(x: np.ndarray, w: np.ndarray, strides: Sequence[int] = ONES) -> np.ndarray:
    cells = windows(x, w.shape[2:], [size // 2 for size in w.shape[2:]] * 2, strides)
    return np.einsum("ncdhwijk,fcijk->nfdhw", cells, w.astype("f8"), optimize=True)


def norm(x: np.ndarray, groups: int) -> np.ndarray:
    rows = x.reshape(len(x), groups, -1)
    centred = rows - rows.mean(-1, keepdims=True)
    return (centred / np.sqrt((centred**2).mean(-1, keepdims=True) + 1e-5)).reshape(x.shape)


def weights(*shape: int) -> np.ndarray:
    return rand(*shape) / np.float32(np.sqrt(np.prod(shape[1:])))


def transposes() -> int:
    """The Maps of the last graph before nests that read an image with its axes in another order."""
    graph = max(Path("dump").glob("*-duplicates.txt")).read_text()
    return len(
        re.findall(r"(?m)^map .*%\d+\[i?0, (i2, i3, (i4, )?i1|i[34], i1, i2(, i3)?)\]", graph)
    )


def unet() -> None:
    """Every size is free."""
    c = 16
    k = {"w1": weights(c, 1, 3, 3, 3), "w2": weights(c, c, 3, 3, 3), "w3": weights(c, c, 3, 3, 3)}
    k |= {"each": weights(c, 1, 3, 3, 3), "grow": weights(c, c, 2, 2, 2)}
    k |= {"flat": weights(c, 3 * c, 1, 3, 3), "head": weights(3, c, 3, 3, 1)}
    k |= {"scale": rand(c), "shift": rand(c), "mean": rand(c), "variance": rand(c) ** 2 + 1}
    k |= {"slope": rand(c, 1, 1, 1), "ones": np.ones(4, "f4"), "zeros": np.zeros(4, "f4")}
    k |= {"groups": np.array([0, 4, -1]), "twice": np.array([1, 1, 2, 2, 2], "f4")}
    body = """a = Conv<pads=[1,1,1,1,1,1]>(x, w1) b = InstanceNormalization(a, scale, shift)
        e = LeakyRelu(b) f = Conv<pads=[1,1,1,1,1,1]>(e, w2)
        g = BatchNormalization(f, scale, shift, mean, variance) skip = Relu(g)
        i = Conv<pads=[1,1,1,1,1,1], strides=[2,2,2]>(skip, w3)
        j = Reshape(i, groups) l = InstanceNormalization(j, ones, zeros) s = Shape(i)
        m = Reshape(l, s) o = PRelu(m, slope) p = Conv<pads=[1,1,1,1,1,1], group=16>(o, each)
        q = MaxPool<kernel_shape=[2,2,2], strides=[2,2,2]>(skip)
        r = ConvTranspose<strides=[2,2,2]>(p, grow) t = Resize(q, , twice)
        u = Concat<axis=1>(skip, r, t) v = Conv<pads=[0,1,1,0,1,1]>(u, flat)
        y = Conv<pads=[1,1,0,1,1,0]>(v, head)"""
    column = {name: k[name].reshape(-1, 1, 1, 1) for name in ("scale", "shift", "mean", "variance")}

    def reference(x: np.ndarray) -> Arrays:
        b = norm(conv(x, k["w1"]), c) * column["scale"] + column["shift"]
        f = conv(np.where(b < 0, b * 0.01, b), k["w2"])
        g = (f - column["mean"]) / np.sqrt(column["variance"] + 1e-5)
        skip = np.maximum(g * column["scale"] + column["shift"], 0)
        m = norm(conv(skip, k["w3"], (2, 2, 2)), 4)
        p = conv(np.where(m < 0, m * k["slope"], m), k["each"] * np.eye(c).reshape(c, c, 1, 1, 1))
        r = np.einsum("ncdhw,cfijk->nfdihjwk", p, k["grow"]).reshape(skip.shape)
        q = windows(skip, (2, 2, 2), [0] * 6, (2, 2, 2)).max((5, 6, 7))
        u = np.concatenate([skip, r, q.repeat(2, 2).repeat(2, 3).repeat(2, 4)], 1)
        return {"y": conv(conv(u, k["flat"]), k["head"])}

    model = compile_graph(body, {"x": "[n,1,d,h,w]"}, ["y"], k)
    assert transposes() == 1  # the output's
    assert count_in_manifest("steps", "what", "conv3d") == 3
    assert count_in_manifest("steps", "what", "moments") == 2
    assert count_in_manifest("kernels", "template", "winograd_volume") > 0
    for shape in (2, 1, 6, 18, 14), (1, 1, 2, 2, 4):
        compare(model, {"x": rand(*shape)}, reference, f"at {shape}")


def odd_windows() -> None:
    w, deep = weights(8, 8, 2, 3, 3), weights(8, 8, 3, 1, 1)
    body = """uneven = Conv<pads=[0,1,1,3,1,1], strides=[3,1,1]>(x, w)
        dilated = Conv<pads=[2,0,0,2,0,0], dilations=[2,1,1]>(x, deep)
        most = MaxPool<kernel_shape=[2,3,2], strides=[2,2,2], ceil_mode=1>(x)
        planes = MaxPool<kernel_shape=[1,2,2], strides=[1,2,2]>(x)
        inner = AveragePool<kernel_shape=[3,3,2], pads=[1,1,0,1,0,1]>(x)
        whole = AveragePool<kernel_shape=[3,3,2], pads=[1,1,0,1,0,1], count_include_pad=1>(x)"""

    def reference(x: np.ndarray) -> Arrays:
        uneven = windows(x, (2, 3, 3), [0, 1, 1, 3, 1, 1], (3, 1, 1))
        spread = np.zeros((8, 8, 5, 1, 1))
        spread[:, :, ::2] = deep
        cells = (5, 6, 7)
        return {
            "uneven": np.einsum("ncdhwijk,fcijk->nfdhw", uneven, w),
            "dilated": conv(x, spread),
            "most": windows(x, (2, 3, 2), [0, 0, 0, 1, 1, 1], (2, 2, 2), -np.inf).max(cells),
            "planes": windows(x, (1, 2, 2), [0] * 6, (1, 2, 2)).max(cells),
            "inner": np.nanmean(windows(x, (3, 3, 2), [1, 1, 0, 1, 0, 1], fill=np.nan), cells),
            "whole": windows(x, (3, 3, 2), [1, 1, 0, 1, 0, 1]).mean(cells),
        }

    x = rand(2, 8, 5, 18, 17)
    model = compile_graph(body, {"x": list(x.shape)}, reference(x), {"w": w, "deep": deep})
    assert count_in_manifest("steps", "what", "conv3d") == 2
    assert count_in_manifest("steps", "what", "max_pool") == 3
    compare(model, {"x": x}, reference, "windows")


def norms() -> None:
    """The image comes channels last, so the norms see exactly these numbers."""
    c = 24
    k = {"scale": rand(c), "shift": rand(c), "ones": np.ones(3, "f4"), "zeros": np.zeros(3, "f4")}
    k |= {"groups": np.array([0, 3, -1])}
    body = """t = Transpose<perm=[0,3,1,2]>(x) a = InstanceNormalization(t, scale, shift)
        each = Transpose<perm=[0,2,3,1]>(a)
        r = Reshape(t, groups) g = InstanceNormalization(r, ones, zeros) s = Shape(t)
        b = Reshape(g, s) grouped = Transpose<perm=[0,2,3,1]>(b)"""

    def reference(x: np.ndarray) -> Arrays:
        each, grouped = (np.moveaxis(norm(np.moveaxis(x, 3, 1), n), 1, 3) for n in (c, 3))
        return {"each": each * k["scale"] + k["shift"], "grouped": grouped}

    x = rand(2, 70, 71, c)
    model = compile_graph(body, {"x": list(x.shape)}, reference(x), k)
    assert transposes() == 0
    assert count_in_manifest("steps", "what", "moments") > 0
    compare(model, {"x": x + rand(c) * 5}, reference, "channels apart")
    compare(model, {"x": np.full_like(x, 1024)}, reference, "no variance")
    for outlier in np.nan, np.inf, -np.inf, 1e6:
        for at in 0, 100_003, -1:
            spoiled = x.copy()
            spoiled.flat[at] = outlier
            compare(model, {"x": spoiled}, reference, f"x[{at}] = {outlier}")
    # A mean of 10,000 has a last bit of 0.001, and its square one of 8.
    far = x + np.float32(10_000)
    found = model(far)
    for name, want in reference(far.astype("f8")).items():
        np.testing.assert_allclose(found[name], want, 0, 4e-3)


GROUPS = {"unet": unet, "windows": odd_windows, "norms": norms}

if __name__ == "__main__":
    os.environ["HONE_DUMP"] = "dump"
    GROUPS[sys.argv[1]]()
