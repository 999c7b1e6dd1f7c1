"""A formula as TVM's tensor expressions, tuned by MetaSchedule for one thread."""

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
    flatten,
    is_real,
)
from racing import Ways
from runtimes import Arrays


class Translator:
    def __init__(self) -> None:
        import tvm

        self.te, self.tir = tvm.te, tvm.tirx
        self.arrays: dict[str, Any] = {}
        self.axes: dict[str, Any] = {}

    def function(self, formula: Formula) -> Any:
        for array in formula.having("input"):
            dtype = TYPES[array.dtype].name
            self.arrays[array.name] = self.te.placeholder(array.shape, dtype, array.name)
        for array, body in formula.stages():
            self.arrays[array.name] = self.stage(array, body)
        ports = formula.having("input", "output")
        return self.te.create_prim_func([self.arrays[port.name] for port in ports])

    def stage(self, array: Array, body: Expr) -> Any:
        def element(*point: Any) -> Any:
            self.axes = dict(zip(array.ranges, point, strict=True))
            return self.expression(body)

        return self.te.compute(array.shape, element, array.name)

    def expression(self, expr: Expr) -> Any:
        match expr:
            case Number(value, dtype):
                return self.tir.const(value, TYPES[dtype].name)
            case Axis(name):
                return self.axes[name]
            case Load(array, indices):
                return self.arrays[array](*map(self.expression, indices))
            case Apply(function, operands, dtype):
                return self.operation(function, dtype)(*map(self.expression, operands))
            case Reduce():
                return self.reduction(expr)

    def reduction(self, expr: Reduce) -> Any:
        if expr.kind not in ("sum", "min", "max"):
            raise Inexpressible(f"{expr.kind} is not translated for TVM")
        axes = {name: self.te.reduce_axis((0, n), name) for name, n in expr.ranges.items()}
        self.axes |= {name: axis.var for name, axis in axes.items()}
        return getattr(self.te, expr.kind)(self.expression(expr.term), axis=list(axes.values()))

    def operation(self, function: str, dtype: str) -> Any:
        if function == "cast":
            return partial(self.tir.Cast, TYPES[dtype].name)
        names = {"?": "if_then_else", "&&": "all", "||": "any", "!": "Not", "pow": "power"}
        names |= {"%": "fmod"} if is_real(dtype) else {"/": "truncdiv", "%": "truncmod"}
        names |= {"==": "EQ", "!=": "NE", "round": "nearbyint"}
        if function in OPERATORS and function not in names:
            return OPERATORS[function]
        return getattr(self.tir, names.get(function, function))


def search_with_tvm(formula: Formula, seconds: float, library: Path) -> None:
    import tvm
    from tvm_peer import search

    cpu = tvm.target.codegen.llvm_get_system_cpu()
    target = tvm.target.Target({"kind": "llvm", "mcpu": cpu, "num-cores": 1})
    best = search(Translator().function(flatten(formula)), target, seconds)
    library.with_suffix(".txt").write_text(best.script())
    tvm.build(best, target=target).export_library(str(library))


def open_tvm(library: Path, formula: Formula, ports: Arrays) -> Ways:
    import tvm

    module = tvm.runtime.load_module(str(library.resolve()))
    tensors = [tvm.runtime.from_dlpack(ports[a.name]) for a in formula.having("input", "output")]
    return {"MetaSchedule": partial(module["main"], *tensors)}
