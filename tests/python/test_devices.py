"""Formulas and contractions on an OpenCL device, against NumPy."""

import os

import hone
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def device():
    if len(hone.target(list=True)) == 1 and os.environ.get("HONE_TEST_OPENCL") != "required":
        pytest.skip("no OpenCL device")


def test_a_factored_contraction_is_done_again_as_written_beside_an_infinity():
    a, b, c = np.ones((40, 50), "f"), np.ones((50, 60), "f"), np.ones((60, 30), "f")
    b[::2, :], b[:, ::2] = 2, 2
    b[0, 0] = -1
    run = hone.formula(
        "size I = 40; size L = 30; input a f32[I][50]; input b f32[50][60]; input c f32[60][L];"
        "output y[i < I][l < L] = sum[j < 50][k < 60](a[i][j] * b[j][k] * c[k][l])",
        target="opencl",
    )
    np.testing.assert_allclose(run(a=a, b=b, c=c)["y"], a @ b @ c, rtol=1e-6)
    a[3, 0] = c[0, 5] = np.inf
    with np.errstate(invalid="ignore"):
        wanted = (a[:, :, None, None] * b[:, :, None] * c).sum((1, 2), dtype="d")
    np.testing.assert_allclose(run(a=a, b=b, c=c)["y"], wanted, rtol=1e-6)


def test_a_long_sum_does_not_drift():
    x = np.full((300, 40_000), 0.1, "f")
    got = hone.einsum("ij->i", x, target="opencl")
    np.testing.assert_allclose(got, x.sum(1, dtype="d"), rtol=1e-5)


def test_a_product_is_rounded_before_it_is_compared():
    a = np.float32(1 + 2**-12) * np.ones(37, "f")
    text = "size N = 37; input a f32[N]; input b f32[N]; output y[i < N] = a[i] * a[i] - b[i] == 0"
    assert hone.formula(text, target="opencl")(a=a, b=a * a)["y"].all()
