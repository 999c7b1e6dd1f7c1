"""A formula in NumPy: contractions through BLAS, and anything as operations on whole arrays."""

import math
import string
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from formula import (
    TYPES,
    Apply,
    Array,
    Axis,
    Expr,
    Formula,
    Inexpressible,
    Load,
    Number,
    Ranges,
    Reduce,
    affine,
    combiner,
    flatten,
    is_real,
)
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray
from racing import Ways, fastest_way, with_temporaries
from runtimes import Arrays
from threadpoolctl import threadpool_limits

Step = Callable[[], object]
Method = Callable[[Array, Expr, Arrays], Step]
Term = Callable[..., Any]  # its values at a point of the outer axes, in `out` if that is given

MOST_ELEMENTS, MOST_SLICES, MOST_PLAIN_TERMS = 1 << 26, 1 << 17, 1 << 28
UFUNCS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "%": "fmod"}
UFUNCS |= {"==": "equal", "!=": "not_equal", "<": "less", "<=": "less_equal", ">": "greater"}
UFUNCS |= {">=": "greater_equal", "&&": "logical_and", "||": "logical_or", "!": "logical_not"}
UFUNCS |= {"&": "bitwise_and", "|": "bitwise_or", "^": "bitwise_xor", "~": "invert"}
UFUNCS |= {"<<": "left_shift", ">>": "right_shift", "neg": "negative", "pow": "power"}
UFUNCS |= {"min": "minimum", "max": "maximum", "round": "rint"}


def ufunc(function: str) -> Any:
    name = UFUNCS.get(function, function)
    require(hasattr(np, name))
    return getattr(np, name)


def require(condition: object) -> None:
    if not condition:
        raise Inexpressible


def window(load: Load, ranges: Ranges, arrays: Arrays) -> tuple[NDArray[Any], list[str]] | None:
    """What a load with affine indices reads, as a view, and the axes on which it depends."""
    array, forms = arrays[load.array], [form for i in load.operands if (form := affine(i))]
    if len(forms) < array.ndim:
        return None
    used = dict.fromkeys(axis for form in forms for axis in form if axis)
    steps = [sum(f.get(a, 0) * s for f, s in zip(forms, array.strides, strict=True)) for a in used]
    corner: Any = (*(slice(form.get("", 0), None) for form in forms), ...)
    return as_strided(array[corner], [ranges[axis] for axis in used], steps), list(used)


def arrange(array: NDArray[Any], axes: Any, order: Any) -> NDArray[Any]:
    """A view with the axes in that order, and an extent of 1 for any that it lacks."""
    view = array.transpose([axes.index(axis) for axis in order if axis in axes])
    return np.expand_dims(view, [i for i, axis in enumerate(order) if axis not in axes])


class Slices:
    """Expressions over all of the inner axes at once, at one point of the outer ones."""

    def __init__(self, outer: Ranges, inner: Ranges, arrays: Arrays) -> None:
        self.outer, self.ranges, self.arrays = outer, outer | inner, arrays

    def leaf(self, array: NDArray[Any], axes: list[str]) -> Term:
        view = arrange(array, axes, self.ranges)
        view = np.broadcast_to(view, (*self.outer.values(), *view.shape[len(self.outer) :]))
        return lambda point, out=None: view[point]

    def term(self, expr: Expr) -> Term:
        dtype = TYPES[expr.dtype]
        if isinstance(expr, Number):
            value = dtype.type(expr.value)
            return lambda point, out=None: value
        if isinstance(expr, Axis):
            return self.leaf(np.arange(expr.extent, dtype=dtype), [expr.name])
        if isinstance(expr, Load) and (found := window(expr, self.ranges, self.arrays)):
            return self.leaf(*found)
        assert not isinstance(expr, Reduce)
        terms, function = [self.term(each) for each in expr.operands], self.function(expr)
        if isinstance(function, np.ufunc):
            return lambda point, out=None: function(*[term(point) for term in terms], out=out)
        return lambda point, out=None: function(*[term(point) for term in terms])

    def function(self, expr: Load | Apply) -> Any:
        match expr:
            case Load(array):
                return lambda *indices: self.arrays[array][indices]
            case Apply("cast"):
                return lambda a: a.astype(TYPES[expr.dtype])
            case Apply("?"):
                return np.where
            case Apply("/") if not is_real(expr.dtype):
                return lambda a, b: (a - np.fmod(a, b)) // b
        return ufunc(expr.function)


def store(term: Term, point: tuple[int, ...], out: NDArray[Any]) -> None:
    if (values := term(point, out)) is not out:
        np.copyto(out, values)


def by_slices(array: Array, body: Expr, arrays: Arrays) -> Step:
    """Python loops over a reduction's terms."""
    out = arrays[array.name]
    if not isinstance(body, Reduce):
        return partial(store, Slices({}, array.ranges, arrays).term(body), (), out)
    require(math.prod(body.ranges.values()) <= MOST_SLICES and not body.kind.startswith("arg"))
    term, spare = Slices(body.ranges, array.ranges, arrays).term(body.term), np.empty_like(out)
    (first, *others), combine = np.ndindex(*body.ranges.values()), ufunc(combiner(body.kind))

    def step() -> None:
        store(term, first, out)
        for point in others:
            combine(out, term(point, spare), out=out)

    return step


def by_rows(array: Array, body: Expr, arrays: Arrays) -> Step:
    """A reduction of all its terms at once, with Python's loop over the output's first axis."""
    if not isinstance(body, Reduce):
        raise Inexpressible
    axes, out = list(array.ranges.items()), arrays[array.name]
    outer, kept = dict(axes[:1]), dict(axes[1:])
    shape = tuple((kept | body.ranges).values())
    require(math.prod(shape) <= MOST_ELEMENTS and math.prod(outer.values()) <= MOST_SLICES)
    term = Slices(outer, kept | body.ranges, arrays).term(body.term)
    spare, reduced = np.empty(shape, TYPES[body.term.dtype]), tuple(range(len(kept), len(shape)))

    def step() -> None:
        for point in np.ndindex(*outer.values()):
            terms, row = np.broadcast_to(term(point, spare), shape), out[(*point, ...)]
            if body.kind.startswith("arg"):
                ufunc(body.kind)(terms.reshape(*kept.values(), -1), -1, out=row)
            else:
                ufunc(combiner(body.kind)).reduce(terms, reduced, out=row)

    return step


@dataclass
class Contraction:
    factors: list[NDArray[Any]]
    letters: list[str]  # of each factor
    result: str
    out: NDArray[Any]

    @property
    def subscripts(self) -> str:
        return f"{','.join(self.letters)}->{self.result}"

    @property
    def sizes(self) -> dict[str, int]:
        extents = (extent for factor in self.factors for extent in factor.shape)
        return dict(zip("".join(self.letters), extents, strict=True))

    def path(self) -> list[Any]:
        """The cheapest order of pairs, however large the arrays between them."""
        choice = "optimal" if len(self.factors) < 6 else "greedy"
        return np.einsum_path(self.subscripts, *self.factors, optimize=(choice, 1 << 40))[0]


def factors(expr: Expr) -> list[Expr]:
    if isinstance(expr, Apply) and expr.function == "*":
        return [factor for operand in expr.operands for factor in factors(operand)]
    return [expr]


def contraction(array: Array, body: Expr, arrays: Arrays) -> Contraction:
    """A stage that is a product of loads, or a sum of such products."""
    ranges = array.ranges
    if isinstance(body, Reduce) and body.kind == "sum":
        ranges, body = ranges | body.ranges, body.term
    loads = [window(f, ranges, arrays) if isinstance(f, Load) else None for f in factors(body)]
    views = [load for load in loads if load]
    require(len(views) == len(loads) and {a for _, axes in views for a in axes} == set(ranges))
    letter = dict(zip(ranges, string.ascii_letters, strict=False))
    *letters, result = ("".join(map(letter.__getitem__, a)) for _, a in [*views, (0, array.ranges)])
    return Contraction([view for view, _ in views], letters, result, arrays[array.name])


def by_einsum(optimize: bool, array: Array, body: Expr, arrays: Arrays) -> Step:
    c = contraction(array, body, arrays)
    if optimize:
        require(len(c.factors) > 1 and max(factor.size for factor in c.factors) <= MOST_ELEMENTS)
    else:
        require(math.prod(c.sizes.values()) <= MOST_PLAIN_TERMS)
    path: Any = optimize and c.path()
    return lambda: np.einsum(c.subscripts, *c.factors, out=c.out, optimize=path)


def pair(array: Array, body: Expr, arrays: Arrays) -> tuple[Contraction, list[str]]:
    """A contraction of two factors, and the axes that it sums, which both have."""
    c = contraction(array, body, arrays)
    require(len(c.factors) == 2 and max(factor.size for factor in c.factors) <= MOST_ELEMENTS)
    summed = [axis for axis in c.sizes if axis not in c.result]
    require(summed and all(axis in letters for axis in summed for letters in c.letters))
    return c, summed


def by_tensordot(array: Array, body: Expr, arrays: Arrays) -> Step:
    c, summed = pair(array, body, arrays)
    kept = [axis for axis in "".join(c.letters) if axis not in summed]
    require(len(kept) == len(c.result))
    (a, b), out = c.factors, arrange(c.out, c.result, kept)
    left, right = ([letters.index(axis) for axis in summed] for letters in c.letters)
    return lambda: np.copyto(out, np.tensordot(a, b, (left, right)))


def by_matmul(array: Array, body: Expr, arrays: Arrays) -> Step:
    """Products straight into the output. Its last axes are their columns, the nearest run of the
    other factor's axes their rows, and the rest a batch."""
    c, summed = pair(array, body, arrays)
    sides = sorted(zip(c.factors, c.letters, strict=True), key=lambda f: c.result[-1:] in f[1])
    (a, left), (b, right) = sides
    columns = c.result[len(c.result.rstrip("".join(set(right) - set(left)))) :]
    before = c.result.rstrip(right)
    rows = before[len(before.rstrip("".join(set(left) - set(right)))) :]
    batch = [axis for axis in c.result if axis not in rows + columns]

    def matrices(x: NDArray[Any], axes: str, down: Any, across: Any) -> Callable[[], NDArray[Any]]:
        view = arrange(x, axes, [*batch, *down, *across])
        sizes = (math.prod(c.sizes[axis] for axis in group) for group in (down, across))
        return partial(view.reshape, (*view.shape[: len(batch)], *sizes))  # which may have to copy

    first, second = matrices(a, left, rows, summed), matrices(b, right, summed, columns)
    out = matrices(c.out, c.result, rows, columns)()
    return lambda: np.matmul(first(), second(), out=out)


METHODS: dict[str, Method] = {
    "slices": by_slices,
    "rows": by_rows,
    "einsum": partial(by_einsum, False),
    "einsum with optimize": partial(by_einsum, True),
    "tensordot": by_tensordot,
    "matmul": by_matmul,
}


def in_order(steps: list[Step]) -> Step:
    return lambda: [step() for step in steps]


def stage_ways(array: Array, body: Expr, arrays: Arrays) -> Ways:
    ways = Ways()
    for name, method in METHODS.items():
        with suppress(Inexpressible):
            ways[name] = method(array, body, arrays)
    if "tensordot" in ways:  # then BLAS does it all, and whole-array operations have no chance
        ways = {name: step for name, step in ways.items() if name not in ("slices", "rows")}
    require(ways)
    return ways


def open_numpy(threads: int, formula: Formula, ports: Arrays) -> Ways:
    """Each stage goes its own fastest way."""
    threadpool_limits(threads)
    np.seterr(all="ignore")  # both sides of a condition are computed
    formula = flatten(formula)
    arrays, names, steps = with_temporaries(formula, ports), [], []
    for array, body in formula.stages():
        ways = stage_ways(array, body, arrays)
        names.append(fastest_way(ways))
        steps.append(ways[names[-1]])
        steps[-1]()  # the next stage is timed on real values
    return {", ".join(names): in_order(steps)}
