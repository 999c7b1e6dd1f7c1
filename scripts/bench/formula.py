"""A formula as a typed tree, from which each peer's program is derived.

This shares nothing with hone's parser, so the benchmark also checks that one.
"""

import operator
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

Ranges = dict[str, int]  # each axis's extent, outermost first

TYPES: dict[str, np.dtype[Any]] = {"bool": np.dtype(bool)} | {
    f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}")
    for kind, widths in (("u", (8, 16, 32, 64)), ("i", (8, 16, 32, 64)), ("f", (16, 32, 64)))
    for bits in widths
}
INDEX = "i32"
REDUCTIONS = ("sum", "product", "min", "max", "argmin", "argmax")
REAL_FUNCTIONS = {"sqrt", "exp", "expm1", "log", "log1p", "erf", "pow", "floor", "ceil", "round"}
REAL_FUNCTIONS |= {a + f + h for a in ("", "a") for f in ("sin", "cos", "tan") for h in ("", "h")}
COMPOSED_FUNCTIONS = {"clamp", "sigmoid", "mod", "floor_div"}
ALIASES = {"select": "?", "not": "!", "rem": "%", "xor": "^", "shl": "<<", "shr": ">>"}
FUNCTIONS = {"abs", "min", "max", "neg", *REAL_FUNCTIONS, *COMPOSED_FUNCTIONS, *ALIASES, *TYPES}
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
PRECEDENCE = {symbol: level for level, row in enumerate(LEVELS) for symbol in row.split()}
# How the peers that overload Python's operators spell C's.
OPERATORS: dict[str, Any] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
OPERATORS |= {"/": operator.truediv, "%": operator.mod, "neg": operator.neg, "~": operator.invert}
OPERATORS |= {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
OPERATORS |= {">": operator.gt, ">=": operator.ge, "<<": operator.lshift, ">>": operator.rshift}
OPERATORS |= {"&": operator.and_, "&&": operator.and_, "^": operator.xor}
OPERATORS |= {"|": operator.or_, "||": operator.or_}
TOKEN = re.compile(r"0x\w+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\w+|[=!<>]=|<<|>>|&&|\|\||[^\s;]")


class Inexpressible(Exception):
    """A peer has no way to say what a formula computes."""


@dataclass(frozen=True)
class Number:
    value: float
    dtype: str
    weak: bool = True  # takes the type of what it meets


@dataclass(frozen=True)
class Axis:
    name: str
    extent: int
    dtype: str = INDEX


@dataclass(frozen=True)
class Load:
    array: str
    operands: tuple["Expr", ...]  # the indices
    dtype: str


@dataclass(frozen=True)
class Apply:
    function: str  # an operator of C, a function of formulas, "neg" or "cast"
    operands: tuple["Expr", ...]  # already cast to the type that the function works in
    dtype: str


@dataclass(frozen=True)
class Reduce:
    kind: str
    ranges: Ranges
    term: "Expr"
    dtype: str
    limits: dict[str, "Expr"]  # where the axes that may stop short of their extents do


Expr = Number | Axis | Load | Apply | Reduce


@dataclass(frozen=True)
class Array:
    name: str
    role: str  # input, let or output
    dtype: str
    ranges: Ranges
    body: Expr | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.ranges.values())


@dataclass(frozen=True)
class Formula:
    arrays: dict[str, Array]

    def having(self, *roles: str) -> list[Array]:
        """By role in the order given, and then in order of definition."""
        return [array for role in roles for array in self.arrays.values() if array.role == role]

    def stages(self) -> list[tuple[Array, Expr]]:
        return [(array, array.body) for array in self.arrays.values() if array.body]


def is_real(dtype: str) -> bool:
    return dtype.startswith("f")


def walk(expr: Expr) -> Iterator[Expr]:
    yield expr
    for child in [expr.term] if isinstance(expr, Reduce) else getattr(expr, "operands", ()):
        yield from walk(child)


def cast(expr: Expr, dtype: str) -> Expr:
    if isinstance(expr, Number):
        return Number(float(expr.value) if is_real(dtype) else int(expr.value), dtype, weak=False)
    return expr if expr.dtype == dtype else Apply("cast", (expr,), dtype)


def common_type(operands: list[Expr]) -> str:
    """Reals beat integers, and then the wider wins. Literals only decide what nothing else does."""

    def rank(expr: Expr) -> tuple[bool, bool, bool, int]:
        firm = not (isinstance(expr, Number) and expr.weak)
        return is_real(expr.dtype), expr.dtype != "bool", firm, TYPES[expr.dtype].itemsize

    firm = [TYPES[each.dtype] for each in operands if rank(each)[:3] == (False, True, True)]
    best = max(operands, key=rank).dtype
    if is_real(best) or len(firm) < 2:
        return best
    return f"{min(each.kind for each in firm)}{8 * np.result_type(*firm).itemsize}"


def folded(function: str, values: list[float]) -> float | None:
    match function, values:
        case "neg", [a]:
            return -a
        case "+" | "-" | "*" | "min" | "max", [a, b]:
            return {"+": a + b, "-": a - b, "*": a * b, "min": min(a, b), "max": max(a, b)}[
                function
            ]
        case "/" | "%", [int(a), int(b)]:
            return int(a / b) if function == "/" else a - int(a / b) * b
        case "/", [a, b] if b:
            return a / b
    return None


def composed(function: str, x: Expr, *others: Expr) -> Expr:
    one = Number(1, INDEX)
    match function, others:
        case "clamp", [low, high]:
            return apply("min", apply("max", x, low), high)
        case "mod", [y]:
            return apply("%", apply("+", apply("%", x, y), y), y)
        case "floor_div", [y] if is_real(common_type([x, y])):
            return apply("floor", apply("/", x, y))
        case "floor_div", [y]:
            return apply("/", apply("-", x, apply("mod", x, y)), y)
    return apply("/", one, apply("+", one, apply("exp", apply("neg", x))))  # sigmoid


def apply(function: str, *given: Expr) -> Expr:
    operands = list(given)
    if function in TYPES:
        return cast(operands[0], function)
    if function in COMPOSED_FUNCTIONS:
        return composed(function, *operands)
    if function in ("min", "max") and len(operands) > 2:
        return apply(function, apply(function, *operands[:2]), *operands[2:])
    if function in ("&&", "||", "!"):
        return Apply(function, tuple(map(truth, operands)), "bool")
    condition = [truth(operands.pop(0))] if function == "?" else []
    dtype = common_type(operands)
    literals = [each.value for each in operands if isinstance(each, Number) and each.weak]
    if len(literals) == len(operands) and (value := folded(function, literals)) is not None:
        return Number(value, dtype)
    if function in REAL_FUNCTIONS and not is_real(dtype):
        dtype = "f32"
    if dtype == "bool" and function in ("+", "-", "*", "/", "%", "neg"):
        dtype = "i32"
    typed = (*condition, *(cast(each, dtype) for each in operands))
    return Apply(function, typed, "bool" if function in COMPARISONS else dtype)


def truth(expr: Expr) -> Expr:
    return expr if expr.dtype == "bool" else apply("!=", expr, Number(0, INDEX))


def known(word: str, words: Container[str]) -> str:
    if word not in words:
        raise ValueError(f"'{word}' is not translated for the peers.")
    return word


class Parser:
    """It does little to explain a wrong formula, since hone does that."""

    def __init__(self, text: str) -> None:
        self.tokens = ["", *reversed(TOKEN.findall(re.sub("#.*", "", text)))]
        self.real = "f64" if re.search(r"^[^#]*\binput\s+\w+\s+f64", text, re.M) else "f32"
        self.scope: dict[str, Expr] = {"inf": Number(float("inf"), self.real)}
        self.arrays: dict[str, Array] = {}

    def accept(self, token: str) -> bool:
        return self.tokens[-1] == token and bool(self.tokens.pop())

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise ValueError(f"Expected '{token}' in the formula, not '{self.tokens[-1]}'.")

    def closed(self, bracket: str) -> Expr:
        expr = self.expression()
        self.expect(bracket)
        return expr

    def extent(self) -> int:
        expr = self.closed("]")
        if not isinstance(expr, Number):
            raise ValueError("An extent in the formula is not a constant.")
        return int(expr.value)

    def statement(self) -> None:
        role, name = self.tokens.pop(), self.tokens.pop()
        if role == "size":
            self.expect("=")
            self.scope[name] = self.expression()
        elif role == "input":
            dtype, ranges = known(self.tokens.pop(), TYPES), Ranges()
            while self.accept("["):
                ranges[f"axis{len(ranges)}"] = self.extent()
            self.arrays[name] = Array(name, role, dtype, ranges)
        else:
            ranges, _, body = self.ranged("=")
            self.arrays[name] = Array(name, role, body.dtype, ranges, body)

    def ranged(self, opener: str) -> tuple[Ranges, dict[str, Expr], Expr]:
        outer, ranges, limits = dict(self.scope), Ranges(), dict[str, Expr]()
        while self.accept("["):
            name = self.tokens.pop()
            self.expect("<")
            limit = cast(self.closed("]"), INDEX)
            ranges[name] = int(bounds(limit)[1])
            if not isinstance(limit, Number):
                limits[name] = limit
            self.scope[name] = Axis(name, ranges[name])
        self.expect(opener)
        body = self.expression()
        self.scope = outer
        return ranges, limits, body

    def expression(self) -> Expr:
        first = self.binary(0)
        return apply("?", first, self.closed(":"), self.expression()) if self.accept("?") else first

    def binary(self, least: int) -> Expr:
        left = self.operand()
        while PRECEDENCE.get(self.tokens[-1], -1) >= least:
            symbol = self.tokens.pop()
            left = apply(symbol, left, self.binary(PRECEDENCE[symbol] + 1))
        return left

    def operand(self) -> Expr:
        token = self.tokens.pop()
        if token in ("-", "!", "~"):
            return apply("neg" if token == "-" else token, self.operand())
        if token == "+":
            return self.operand()
        if token == "(":
            return self.closed(")")
        if re.match(r"[\d.]", token):
            if token.isdigit() or token.startswith("0x"):
                return Number(int(token, 10 if token.isdigit() else 16), INDEX)
            return Number(float(token), self.real)
        if token in self.scope:
            return self.scope[token]
        if token in self.arrays:
            return self.load(self.arrays[token])
        if self.tokens[-1] == "[":
            return self.reduction(known(token, REDUCTIONS))
        return self.call(ALIASES.get(known(token, FUNCTIONS), token))

    def load(self, array: Array) -> Expr:
        indices = []
        while self.accept("["):
            indices.append(cast(self.closed("]"), INDEX))
        return Load(array.name, tuple(indices), array.dtype)

    def reduction(self, kind: str) -> Expr:
        ranges, limits, term = self.ranged("(")
        self.expect(")")
        if term.dtype == "bool" and kind in ("sum", "product"):
            term = cast(term, "i64")
        return Reduce(kind, ranges, term, "i64" if kind.startswith("arg") else term.dtype, limits)

    def call(self, function: str) -> Expr:
        self.expect("(")
        operands = [self.expression()]
        while self.accept(","):
            operands.append(self.expression())
        self.expect(")")
        return apply(function, *operands)


def parse(text: str) -> Formula:
    parser = Parser(text)
    while parser.tokens[-1]:
        parser.statement()
    return Formula(parser.arrays)


def einsum_text(line: str) -> str:
    """The formula of a line such as `einsum ab,bc->ac a=2 b=3 c=4 dtype=f64`."""
    _, subscripts, *settings = line.split()
    keys = {"dtype": "f32"} | dict(setting.split("=") for setting in settings)
    given, arrow, result = subscripts.partition("->")
    letters = sorted(set(given) - {","})
    if not arrow:
        result = "".join(letter for letter in letters if given.count(letter) == 1)

    def each(pattern: str, axes: str | list[str]) -> str:
        return "".join(pattern.format(axis=axis, size=keys[axis]) for axis in axes)

    operands = {f"x{i}": axes for i, axes in enumerate(given.split(","))}
    inputs = [f"input {x} {keys['dtype']}{each('[{size}]', axes)}" for x, axes in operands.items()]
    body = " * ".join(x + each("[{axis}]", axes) for x, axes in operands.items())
    if summed := [letter for letter in letters if letter not in result]:
        body = f"sum{each('[{axis} < {size}]', summed)}({body})"
    return "\n".join([*inputs, f"output y{each('[{axis} < {size}]', result)} = {body}"])


def affine(expr: Expr) -> dict[str, int] | None:
    """Each axis's coefficient, with the constant under "", if the index has that form."""
    match expr:
        case Number(value):
            return {"": int(value)}
        case Axis(name):
            return {name: 1}
        case Apply("+" | "-" as symbol, (left, right)):
            a, b, sign = affine(left), affine(right), 1 if symbol == "+" else -1
            return a and b and {key: a.get(key, 0) + sign * b.get(key, 0) for key in a | b}
        case Apply("*", (Number(factor), other) | (other, Number(factor))):
            a = affine(other)
            return a and {key: int(factor) * value for key, value in a.items()}
    return None


def bounds(expr: Expr) -> tuple[float, float]:
    """An integer's least and greatest value, as far as is plain."""
    match expr:
        case Number(value):
            return value, value
        case Axis(_, extent):
            return 0, extent - 1
        case Apply("%", (left, Number(divisor))) if bounds(left)[0] >= 0:
            return 0, abs(divisor) - 1
        case Apply("+" | "-" | "*" | "min" | "max", (_, _)) | Apply("/", (_, Number())):
            lefts, rights = map(bounds, expr.operands)
            ends = [folded(expr.function, [a, b]) or 0 for a in lefts for b in rights]
            return min(ends), max(ends)
        case Apply("cast", (inner,)) if TYPES[inner.dtype].kind in "iu":
            limits = np.iinfo(TYPES[inner.dtype])
            return limits.min, limits.max
    return -(2**63), 2**63


def masked(expr: Reduce) -> Reduce:
    """The same over whole extents, with terms past a limit made harmless."""
    term = expr.term
    for axis, limit in expr.limits.items():
        inside = apply("<", Axis(axis, expr.ranges[axis]), limit)
        term = apply("?", inside, term, identity(expr.kind, term.dtype))
    return replace(expr, term=term, limits={})


def flatten(formula: Formula) -> Formula:
    """The same for peers that compute whole arrays: each reduction is a stage of its own, and an
    index that only a condition keeps in range is clamped."""
    arrays: dict[str, Array] = {}

    def clamped(index: Expr, extent: int) -> Expr:
        least, greatest = bounds(index)
        inside = least >= 0 and greatest < extent
        return (
            index if inside else apply("clamp", index, Number(0, INDEX), Number(extent - 1, INDEX))
        )

    def rewrite(expr: Expr, ranges: Ranges, is_root: bool = False) -> Expr:
        if isinstance(expr, Number | Axis):
            return expr
        if isinstance(expr, Reduce):
            expr = masked(expr)
            expr = replace(expr, term=rewrite(expr.term, ranges | expr.ranges))
            return expr if is_root else hoist(expr, ranges)
        operands = tuple(rewrite(each, ranges) for each in expr.operands)
        if isinstance(expr, Load):
            operands = tuple(map(clamped, operands, arrays[expr.array].shape))
        return replace(expr, operands=operands)

    def hoist(expr: Reduce, outer: Ranges) -> Expr:
        used = {each.name for each in walk(expr) if isinstance(each, Axis)} - set(expr.ranges)
        name, ranges = f"hoisted{len(arrays)}", {a: n for a, n in outer.items() if a in used}
        arrays[name] = Array(name, "let", expr.dtype, ranges, expr)
        return Load(name, tuple(Axis(*each) for each in ranges.items()), expr.dtype)

    for array in formula.arrays.values():
        body = array.body and rewrite(array.body, array.ranges, is_root=True)
        arrays[array.name] = replace(array, body=body)
    return Formula(arrays)


def identity(kind: str, dtype: str) -> Number:
    """What a reduction starts from. It is finite, since fast math assumes that everything is."""
    if kind in ("sum", "product"):
        value: float = kind == "product"
    elif dtype == "bool":
        value = kind.endswith("min")
    else:
        limits: Any = np.finfo(TYPES[dtype]) if is_real(dtype) else np.iinfo(TYPES[dtype])
        value = limits.max if kind.endswith("min") else limits.min
    return Number(float(value) if is_real(dtype) else int(value), dtype, weak=False)


def combiner(kind: str) -> str:
    """The function that adds a term to a reduction's total."""
    return {"sum": "+", "product": "*"}.get(kind, kind)
