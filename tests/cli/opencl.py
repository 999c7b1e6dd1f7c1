"""Runs the folders that test_opencl.c has compiled for a device, against NumPy."""

import sys

import numpy as np


def dense():
    """Leaves the arrays for `hone check`."""
    random = np.random.default_rng(0)
    x, w, bias = (random.uniform(-1, 1, s).astype("f") for s in [(33, 21), (19, 21), 19])
    np.savez("in.npz", x=x, w=w, bias=bias)
    np.savez("want.npz", y=np.maximum(x.astype("d") @ w.T + bias, 0).astype("f"))


def scale():
    sys.path.insert(0, "out")
    from model import Model

    model = Model()
    for size in (64, 192, 64):
        x, y = np.arange(size, dtype="f"), np.ones(size, "f")
        got = model(x=x, y=y, factor=np.float32(3))["y"]
        np.testing.assert_array_equal(got, 1 + 3 * x)
        np.testing.assert_array_equal(y, 1)


globals()[sys.argv[1]]()
