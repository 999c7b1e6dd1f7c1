"""A formula as plain C loops: the gcc peer, and in double precision the reference."""

import ctypes
import hashlib
import os
import subprocess
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from formula import (
    TYPES,
    Apply,
    Array,
    Axis,
    Expr,
    Formula,
    Load,
    Number,
    Ranges,
    Reduce,
    combiner,
    flatten,
    identity,
    is_real,
)
from racing import Ways, operands, with_temporaries
from runtimes import Arrays

C_TYPES = {name: f"{dtype.name}_t" for name, dtype in TYPES.items()}
C_TYPES |= {"bool": "_Bool", "f16": "_Float16", "f32": "float", "f64": "double"}
PRELUDE = """#include <stdint.h>
#include <tgmath.h>
#define inf INFINITY
#define PICK(a, order, b) ((a) order (b) ? (a) : (b))
"""


def loops(ranges: Mapping[str, int | str]) -> str:
    return "".join(f"for (long i_{a} = 0; i_{a} < {n}; i_{a}++)\n" for a, n in ranges.items())


def element(array: str, indices: list[str]) -> str:
    return f"a_{array}" + "".join(f"[{index}]" for index in indices or ["0"])


def spell(function: str, arguments: list[str], dtype: str) -> str:
    match function, arguments:
        case "cast", [a]:
            return a
        case "neg" | "!" | "~", [a]:
            return f"({function.replace('neg', '-')} {a})"
        case "?", [a, b, c]:
            return f"({a} ? {b} : {c})"
        case "abs", [a]:
            return f"fabs({a})" if is_real(dtype) else f"__builtin_llabs({a})"
        case "%", [a, b] if is_real(dtype):
            return f"fmod({a}, {b})"
        case "min" | "max", [a, b]:
            order = "<" if function == "min" else ">"
            return f"f{function}({a}, {b})" if is_real(dtype) else f"PICK({a}, {order}, {b})"
        case _, [a, b] if not function.isalpha():
            return f"({a} {function} {b})"
    return f"{function.replace('round', 'rint')}({', '.join(arguments)})"


class Writer:
    def __init__(self, types: dict[str, str], parallel: bool, hoists: bool) -> None:
        self.types, self.parallel, self.hoists = types, parallel, hoists
        self.totals = 0

    def expression(self, expr: Expr) -> str:
        match expr:
            case Number(value, dtype):
                return f"(({self.types[dtype]}){value!r})"
            case Axis(name):
                return f"i_{name}"
            case Load(array, indices):
                return element(array, [self.expression(index) for index in indices])
            case Apply(function, arguments, dtype):
                text = spell(function, [self.expression(each) for each in arguments], dtype)
                promoted = function == "cast" or TYPES[dtype].itemsize < 4
                return f"(({self.types[dtype]}){text})" if promoted else text
            case Reduce():
                return self.reduction(expr)

    def reduction(self, expr: Reduce) -> str:
        self.totals += 1
        total, dtype = f"total{self.totals}", expr.term.dtype
        start = f"{self.types[dtype]} {total} = {self.expression(identity(expr.kind, dtype))};"
        term = self.expression(expr.term)
        limits = {axis: self.expression(limit) for axis, limit in expr.limits.items()}
        nest = loops({**expr.ranges, **limits})
        if not expr.kind.startswith("arg"):
            step = spell(combiner(expr.kind), [total, term], dtype)
            return f"({{ {start}\n{nest}{total} = {step};\n{total}; }})"
        better = "<" if expr.kind == "argmin" else ">"
        step = f"if (term {better} {total}) {total} = term, found = place; place++;"
        body = f"{nest}{{ {self.types[dtype]} term = {term}; {step} }}"
        return f"({{ {start} int64_t place = 0, found = 0;\n{body}\nfound; }})"

    def shared(self, ranges: Ranges) -> str:
        """Threads share as many outer loops as give them enough pieces to balance."""
        sizes = list(ranges.values())
        depth = 1 + sum(int(np.prod(sizes[:n])) < 32 for n in range(1, len(sizes) - 1))
        pragma = f"#pragma omp parallel for collapse({depth})\n"
        return pragma * (self.parallel and bool(ranges)) + loops(ranges)

    def stage(self, array: Array, body: Expr) -> str:
        target = element(array.name, [f"i_{axis}" for axis in array.ranges])
        if not (self.hoists and isinstance(body, Reduce) and array.ranges) or "arg" in body.kind:
            return f"{self.shared(array.ranges)}{target} = {self.expression(body)};\n"
        *outer, last = array.ranges.items()
        row, start = loops(dict([last])), self.expression(identity(body.kind, body.dtype))
        step = spell(combiner(body.kind), [target, self.expression(body.term)], body.dtype)
        update = f"{loops(body.ranges)}{row}{target} = {step};"
        return f"{self.shared(dict(outer))}{{\n{row}{target} = {start};\n{update}\n}}\n"

    def parameter(self, array: Array) -> str:
        rest = "".join(f"[{extent}]" for extent in array.shape[1:])
        return f"{self.types[array.dtype]} (*restrict a_{array.name}){rest}"

    def program(self, formula: Formula) -> str:
        parameters = ", ".join(map(self.parameter, formula.arrays.values()))
        stages = "".join(self.stage(*each) for each in formula.stages())
        return f"{PRELUDE}void run({parameters}) {{\n{stages}}}\n"


def build(source: str, flags: list[str], folder: Path) -> Path:
    stem = folder / hashlib.sha256(repr((source, flags)).encode()).hexdigest()[:16]
    stem.with_suffix(".c").write_text(source)
    subprocess.run(["gcc", *flags, "-fPIC", "-c", f"{stem}.c", "-o", f"{stem}.o"], check=True)
    # Linking with -ffast-math would also flush denormals in the whole process.
    link = ["gcc", "-shared", "-fopenmp", f"{stem}.o", "-o", f"{stem}.so", "-lm"]
    subprocess.run(link, check=True)
    return stem.with_suffix(".so").resolve()


def bind(library: Path, formula: Formula, arrays: Arrays) -> Callable[[], object]:
    pointers = [arrays[name].ctypes.data_as(ctypes.c_void_p) for name in formula.arrays]
    return partial(ctypes.CDLL(str(library)).run, *pointers)


def open_gcc(folder: Path, threads: int, formula: Formula, ports: Arrays) -> Ways:
    machine = "haswell" if os.environ.get("HONE_ISA") == "avx2" else "native"
    flags = ["-O3", f"-march={machine}", "-ffast-math", "-fopenmp"]
    variants = {"as written": (formula, False), "reductions outside": (flatten(formula), True)}
    ways, sources = Ways(), set()
    for way, (variant, hoists) in variants.items():
        source = Writer(C_TYPES, threads > 1, hoists).program(variant)
        if source not in sources:
            sources.add(source)
            ways[way] = bind(
                build(source, flags, folder), variant, with_temporaries(variant, ports)
            )
    return ways


def reference(formula: Formula, folder: Path) -> Arrays:
    """The outputs by the loops as written, with every real a double and no fast math."""
    types = C_TYPES | {"f16": "double", "f32": "double"}
    library = build(Writer(types, False, False).program(formula), ["-O2"], folder)
    arrays = {
        name: array.astype(float) if array.dtype.kind == "f" else array
        for name, array in with_temporaries(formula, operands(formula)).items()
    }
    bind(library, formula, arrays)()
    return {each.name: arrays[each.name] for each in formula.having("output")}
