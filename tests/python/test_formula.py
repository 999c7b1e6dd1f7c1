"""hone.formula and hone.einsum, against NumPy."""

from pathlib import Path

import hone
import numpy as np
import pytest

RANDOM = np.random.default_rng(0)

STENCIL = """
    size N = 512
    size K = 3
    input x f32[N + K - 1]
    input w f32[K]
    input pairs f32[2 * N]
    output y[i < N] = sum[k < K](w[k] * x[i + k]) + pairs[2 * i]
"""


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize(("n", "k"), [(7, 4), (1, 1)])
def test_sizes_come_from_the_arrays(n, k):
    x, w, pairs = floats(n + k - 1), floats(k), floats(2 * n)
    y = hone.formula(STENCIL, threads=1)(x, pairs=pairs, w=list(w))["y"]
    np.testing.assert_allclose(y, np.correlate(x, w) + pairs[::2], atol=1e-5)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": 9, "w": 4, "pairs": 14}, r"pairs is \[14\], but is declared as .*N=6 K=4"),
        ({"x": 10, "w": 4, "pairs": 15}, "disagree"),
        ({"x": (2, 5), "w": 4, "pairs": 14}, r"x is \[2,5\], but is declared as"),
        ({"x": 10, "v": 4}, 'no input "v"; the inputs are: x w pairs'),
        ({"x": 3, "w": 4, "pairs": 0}, "this extent is 0"),
    ],
)
def test_arrays_that_disagree_are_refused(arrays, message):
    with pytest.raises(hone.Error, match=message):
        hone.formula(STENCIL)(**{name: np.ones(size, np.float32) for name, size in arrays.items()})


def test_text_may_come_from_any_editor():
    Path("s.FORMULA").write_bytes(("\ufeff" + STENCIL.replace("\n", "\r\n")).encode())
    forms = [Path("s.FORMULA"), "s.FORMULA", Path("s.FORMULA").read_bytes().decode()]
    assert [hone.tasks(hone.formula(form)) for form in forms] == [hone.tasks("s.FORMULA")] * 3
    with pytest.raises(hone.InputError, match=r"^text\.formula:2:"):
        hone.formula("size N = 1\noutput y = z")


def test_a_message_names_the_formulas_file():
    Path("my blur.formula").write_text("size N = 1\noutput y = z")
    with pytest.raises(hone.InputError, match=r"^my blur\.formula:2:"):
        hone.formula("my blur.formula")


def test_a_formula_is_tuned_at_its_arrays_and_then_uses_the_records():
    total = hone.formula("size N = 9; input x f32[N]; output y = sum[i < N](x[i])", threads=1)
    strict = hone.formula(total.text, threads=1, strict=True)
    x = floats(300)
    with pytest.raises(hone.Error, match="strict"):
        strict(x)
    total(x)
    hone.tune(total.at(x), trials=2)
    assert hone._models.kept.cache_info().currsize == 0
    assert "N=300" in hone.best(total.at(x=x))[0]["workload"]
    assert strict(x)["y"] == pytest.approx(x.sum(), abs=1e-4)


def test_a_known_shape_needs_no_call_of_the_library(monkeypatch):
    x, w = floats(3, 4), floats(4)
    hone.einsum("ij,j", x, w)
    monkeypatch.setattr(hone._library, "call", None)
    np.testing.assert_allclose(hone.einsum("ij,j", 2 * x, w), 2 * x @ w, atol=1e-5)


@pytest.mark.parametrize(
    ("subscripts", "operands"),
    [
        ("...ij, ...jk", [floats(2, 1, 3, 4), floats(5, 4, 2)]),
        ("b...a,aB", [floats(2, 3, 1), floats(6, 4).T.astype(">f8")]),
        ("iji,->j", [RANDOM.integers(-9, 9, (3, 2, 3), np.int8), np.array(100, np.uint8)]),
        ("i,i", [[True, False], [True, True]]),
        ("ij,jk->ik", [floats(2, 0), floats(0, 3)]),
    ],
)
def test_einsum_follows_numpy(subscripts, operands):
    common = np.result_type(*(np.asarray(operand).dtype for operand in operands))
    expected = np.einsum(subscripts, *(np.asarray(operand, common) for operand in operands))
    result = hone.einsum(subscripts, *operands, threads=1)
    assert type(result) is type(expected)
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(result, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("subscripts", "shapes", "message"),
    [
        ("ij,jk", [(2, 3), (4, 5)], "axis 0 of x1 is 4, but 'j' is 3"),
        ("ii", [(1, 3)], "disagree"),
        ("...,...", [(2,), (3,)], r"'\.\.\.' is 2"),
        ("ij", [(2,)], "x0 has 1 axes"),
        ("i,j", [(2,)], "for 2 inputs, not 1"),
        ("...i->i", [(2, 3)], "output needs"),
        ("i->j", [(2,)], "in none of the inputs"),
        ("i..j", [(2, 3)], "not subscripts"),
    ],
)
def test_einsum_refuses_what_numpy_does(subscripts, shapes, message):
    operands = [floats(*shape) for shape in shapes]
    with pytest.raises(ValueError):
        np.einsum(subscripts, *operands)
    with pytest.raises(hone.InputError, match=message):
        hone.einsum(subscripts, *operands)


def test_einsum_says_what_it_cannot_do():
    with pytest.raises(hone.UnsupportedError, match="complex"):
        hone.einsum("i", np.ones(2, complex))
    with pytest.raises(hone.UnsupportedError, match="more than 8 axes"):
        hone.einsum("...", np.ones([1] * 9))


def test_an_einsum_shares_the_records_of_its_workload_line():
    workload = hone.einsum_workload("...k,kn", floats(2, 3), floats(3, 4), dtype=float)
    assert hone.tasks(workload) == hone.tasks("einsum Ak,kn->An A=2 k=3 n=4 dtype=f64")
