"""A formula as a Halide pipeline, scheduled by an autoscheduler and compiled ahead of time."""

import ctypes
import hashlib
import os
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

from formula import (
    OPERATORS,
    TYPES,
    Apply,
    Array,
    Axis,
    Expr,
    Formula,
    Inexpressible,
    Load,
    Number,
    Reduce,
    bounds,
    combiner,
    flatten,
    identity,
    is_real,
)
from numpy.typing import NDArray
from racing import Ways
from runtimes import Arrays

AVX2_TARGET = "x86-64-linux-sse41-avx-avx2-f16c-fma"

# The first is Adams2019's default. The others are for when its schedule reads outside an input.
BEAMS = (32, 48, 24, 16, 8)
RETURN_STATUS = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p)(lambda *_: None)


class Dimension(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int32) for name in ("min", "extent", "stride", "flags")]


class Buffer(ctypes.Structure):
    """halide_buffer_t"""

    _fields_ = (
        ("device", ctypes.c_uint64),
        ("device_interface", ctypes.c_void_p),
        ("host", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("dimensions", ctypes.c_int32),
        ("dim", ctypes.POINTER(Dimension)),
        ("padding", ctypes.c_void_p),
    )


def layout(shape: tuple[int, ...]) -> list[tuple[int, int]]:
    """Each extent and stride, innermost first as Halide has them."""
    axes, stride = [], 1
    for extent in reversed(shape):
        axes.append((extent, stride))
        stride *= extent
    return axes


def buffer(array: NDArray[Any]) -> Buffer:
    axes = (Dimension * array.ndim)(*(Dimension(0, *axis, 0) for axis in layout(array.shape)))
    code = {"i": 0, "u": 1, "b": 1, "f": 2}[array.dtype.kind]
    bits = 1 if array.dtype.kind == "b" else 8 * array.itemsize
    return Buffer(0, None, array.ctypes.data, 0, code, bits, 1, array.ndim, axes)


class Pipeline:
    """With `staged`, a reduction's total is a Func of its own, which may be computed by tiles."""

    def __init__(self, formula: Formula, staged: bool) -> None:
        import halide

        self.hl, self.formula, self.staged = halide, formula, staged
        self.arrays: dict[str, Any] = {}
        self.axes: dict[str, Any] = {}
        for array in formula.having("input"):
            image = halide.ImageParam(self.type(array.dtype), len(array.shape), f"a_{array.name}")
            self.arrays[array.name] = self.fix(image, array)
        for array, body in formula.stages():
            self.arrays[array.name] = self.define(array, body)
        for array in formula.having("output"):
            self.fix_output(self.arrays[array.name], array)

    def type(self, dtype: str) -> Any:
        if dtype == "bool":
            return self.hl.Bool()
        kinds = {"i": self.hl.Int, "u": self.hl.UInt, "f": self.hl.Float}
        return kinds[dtype[0]](8 * TYPES[dtype].itemsize)

    def fix(self, image: Any, array: Array) -> Any:
        image.set_host_alignment(64)
        for i, (extent, stride) in enumerate(layout(array.shape)):
            image.dim(i).set_bounds(0, extent).set_stride(stride).set_estimate(0, extent)
        return image

    def fix_output(self, func: Any, array: Array) -> None:
        self.fix(func.output_buffer(), array)
        func.set_estimates([(0, extent) for extent in reversed(array.shape)])

    def define(self, array: Array, body: Expr) -> Any:
        hl, func = self.hl, self.hl.Func(f"a_{array.name}")
        self.axes = {axis: hl.Var(f"i_{axis}") for axis in array.ranges}
        point = list(reversed(self.axes.values()))
        if not isinstance(body, Reduce):
            func[point] = self.expression(body)
            return func
        domain = hl.RDom([(0, extent) for extent in reversed(body.ranges.values())])
        self.axes |= {axis: domain[i] for i, axis in enumerate(reversed(body.ranges))}
        total, term = hl.Func(f"total_{array.name}"), self.expression(body.term)
        start = self.expression(identity(body.kind, body.term.dtype))
        if body.kind.startswith("arg"):
            strides = layout(tuple(body.ranges.values()))
            place = sum(domain[i] * stride for i, (_, stride) in enumerate(strides))
            total[point] = (hl.Expr(0), start)
            found, best = total[point][0], total[point][1]
            better = term < best if body.kind == "argmin" else term > best
            total[point] = (hl.select(better, place, found), hl.select(better, term, best))
            func[point] = hl.cast(self.type(body.dtype), total[point][0])
        else:
            total = total if self.staged else func
            total[point] = start
            total[point] = self.function(combiner(body.kind))(total[point], term)
            if self.staged:
                func[point] = total[point]
        return func

    def function(self, name: str) -> Any:
        own = {"?": "select", "!": "logical_not"}
        if function := OPERATORS.get(name) or getattr(self.hl, own.get(name, name), None):
            return function
        raise Inexpressible

    def expression(self, expr: Expr) -> Any:
        hl, dtype = self.hl, self.type(expr.dtype)
        match expr:
            case Number(value):
                return hl.cast(dtype, hl.f64(value) if is_real(expr.dtype) else hl.Expr(int(value)))
            case Axis(name):
                return hl.Expr(self.axes[name])
            case Load(array, indices):
                return hl.cast(dtype, self.arrays[array][[*map(self.expression, indices[::-1])]])
        assert isinstance(expr, Apply)
        arguments = [self.expression(each) for each in expr.operands]
        if expr.function == "cast":
            return hl.cast(dtype, arguments[0])
        divides = expr.function in ("/", "%") and not is_real(expr.dtype)
        if divides and bounds(expr.operands[0])[0] < 0:  # Halide's own rounds down
            toward_zero = hl.div_round_to_zero if expr.function == "/" else hl.mod_round_to_zero
            return toward_zero(*arguments)
        return hl.cast(dtype, self.function(expr.function)(*arguments))

    def compile(
        self, scheduler: str, threads: int, beam: int, target_name: str, library: Path
    ) -> None:
        hl, target = self.hl, self.hl.Target(target_name)
        plugins = Path(hl.install_dir()).glob(f"lib*/libautoschedule_{scheduler.lower()}.so")
        hl.load_plugin(str(next(plugins)))
        inputs, outputs = (
            [self.arrays[array.name] for array in self.formula.having(role)]
            for role in ("input", "output")
        )
        pipeline = hl.Pipeline(outputs)
        search = {"beam_size": str(beam)} if scheduler == "Adams2019" else {}
        settings = hl.AutoschedulerParams(scheduler, {"parallelism": str(threads)} | search)
        schedule = pipeline.apply_autoscheduler(target, settings)
        library.with_suffix(".schedule").write_text(schedule.schedule_source)
        code = library.with_suffix(".o")
        pipeline.compile_to_object(str(code), inputs, "run", target)
        subprocess.run(["gcc", "-shared", code, "-o", library, "-lm", "-lpthread"], check=True)


def build(
    folder: Path, scheduler: str, threads: int, formula: Formula, staged: bool, beam: int
) -> Path:
    target = AVX2_TARGET if os.environ.get("HONE_ISA") == "avx2" else "host"
    cpu = {line for line in Path("/proc/cpuinfo").read_text().split("\n") if "model name" in line}
    key = repr((formula, staged, beam, threads, target, sorted(cpu), Path(__file__).read_text()))
    library = folder.resolve() / f"{scheduler}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.so"
    if not library.exists():
        Pipeline(formula, staged).compile(scheduler, threads, beam, target, library)
    return library


def open_halide(
    folder: Path, scheduler: str, threads: int, formula: Formula, ports: Arrays
) -> Ways:
    buffers = [ctypes.byref(buffer(ports[a.name])) for a in formula.having("input", "output")]
    formula, variants, ways = flatten(formula), {"as written": False}, Ways()
    if any(isinstance(body, Reduce) for _, body in formula.stages()):
        variants["totals staged"] = True
    for way, staged in variants.items():
        for beam in BEAMS:
            library = ctypes.CDLL(str(build(folder, scheduler, threads, formula, staged, beam)))
            library.halide_set_error_handler(RETURN_STATUS)
            if library.run(*buffers) == 0:
                break
        ways[way] = partial(library.run, *buffers)
    return ways
