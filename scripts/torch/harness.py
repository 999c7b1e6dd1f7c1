"""Saving a PyTorch module in each form, compiling it with hone and comparing the results."""

import argparse
import copy
import json
import logging
import runpy
import subprocess
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree

FORMS = ("exported", "decomposed", "traced", "frozen")
EXPORTED = FORMS[:2]
PT2_FORMS = (*EXPORTED, "strict")
ALL_FORMS = (*FORMS, "strict", "function", "scripted")  # the last three where a case asks for them

TYPES = {
    "bool": torch.bool,
    "u8": torch.uint8,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
}

# Both relative and absolute. Other types must be equal.
TOLERANCES = {
    torch.float16: 2e-3,
    torch.bfloat16: 1.6e-2,
    torch.float32: 2e-5,
    torch.float64: 1e-12,
}


class Function(torch.nn.Module):
    """A function as a module, which owns the modules that the function uses."""

    def __init__(self, function: Callable[..., Any], *owned: torch.nn.Module) -> None:
        super().__init__()
        self.function = function
        self.owned = torch.nn.ModuleList(owned)

    def forward(self, *inputs: Any) -> Any:
        return self.function(*inputs)


@dataclass
class Case:
    module: torch.nn.Module
    inputs: tuple[Any, ...]
    forms: Sequence[str] = FORMS
    dynamic_shapes: Any = None
    other_inputs: list[tuple[Any, ...]] = field(default_factory=list)  # to run on as well
    tolerance: float | None = None
    free_numbers: bool = False  # the integers among the inputs are not built in


class Refusal(Exception):
    """hone would not compile a model."""


def make_parser(description: str | None, forms: Sequence[str] = FORMS) -> argparse.ArgumentParser:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--hone", default="build/hone", help="the command under test")
    parser.add_argument("--only", default="", help="keep what matches this regular expression")
    parser.add_argument("--forms", nargs="+", choices=ALL_FORMS, default=forms)
    return parser


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in _pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def copied(tree: Any) -> Any:
    return _pytree.tree_map_only(torch.Tensor, torch.clone, tree)


def as_given(case: Case, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """A compiled model takes a free number as a 0-d tensor."""
    return tuple(torch.as_tensor(x) for x in inputs) if case.free_numbers else inputs


def expected(case: Case, inputs: tuple[Any, ...]) -> list[torch.Tensor]:
    with torch.no_grad():
        leaves = _pytree.tree_leaves(case.module.eval()(*copied(inputs)))
    return [
        torch.as_tensor(leaf, dtype=torch.float64 if isinstance(leaf, float) else None)
        for leaf in leaves
        if leaf is not None
    ]


def file_name(name: str, form: str) -> str:
    return f"{name}.{form}.{'pt2' if form in PT2_FORMS else 'pt'}"


def export(case: Case, form: str) -> Any:
    shapes = case.dynamic_shapes
    shapes = (shapes,) if shapes and isinstance(case.module, Function) else shapes
    inputs = _pytree.tree_map_only(torch.Tensor, copy.deepcopy, case.inputs)  # keeps the strides
    program = torch.export.export(
        case.module.eval(), inputs, dynamic_shapes=shapes, strict=form == "strict"
    )
    return program.run_decompositions() if form == "decomposed" else program


def save(case: Case, form: str, path: Path) -> None:
    module, inputs = case.module.eval(), copied(case.inputs)
    if form in PT2_FORMS:
        torch.export.save(export(case, form), path)
    elif form == "scripted":
        torch.jit.save(torch.jit.script(module), path)
    else:
        module = module.function if form == "function" else module
        traced = torch.jit.trace(module, inputs, check_trace=False, strict=False)
        torch.jit.save(torch.jit.freeze(traced) if form == "frozen" else traced, str(path))


def input_options(case: Case, form: str) -> list[str]:
    """Only a traced module keeps its example, and with it the shapes and types."""
    names = {dtype: name for name, dtype in TYPES.items()}
    return [
        option
        for i, x in enumerate(tensors_in(case.inputs) if form not in (*PT2_FORMS, "traced") else [])
        for option in (
            f"--shape={i}={'x'.join(map(str, x.shape))}",
            f"--dtype={i}={names[x.dtype]}",
        )
    ]


def call_hone(hone: str, *arguments: str | Path) -> Any:
    done = subprocess.run([hone, *arguments, "--json"], capture_output=True, text=True)
    if done.returncode < 0:
        raise RuntimeError(f"hone died of signal {-done.returncode}")
    if done.returncode:
        raise Refusal(done.stderr.strip().splitlines()[-1])
    return json.loads(done.stdout)


class Compiled:
    """A model built with default schedules, which takes and gives PyTorch's tensors."""

    def __init__(self, hone: str, path: Path, folder: Path, options: Sequence[str] = ()) -> None:
        records = f"--db={folder}.db"
        call_hone(hone, "compile", path, f"--output={folder}", "--threads=1", records, *options)
        self.model = runpy.run_path(str(folder / "model.py"))["Model"]()

    def __call__(self, inputs: tuple[Any, ...]) -> list[torch.Tensor]:
        inputs = tuple(x.dequantize() if x.is_quantized else x for x in tensors_in(inputs))
        bits = (
            x.view(torch.uint16) if x.dtype == torch.bfloat16 else x for x in tensors_in(inputs)
        )
        outputs = self.model(*(x.detach().numpy() for x in bits))
        return [
            torch.from_numpy(outputs[port["name"]]).view(TYPES[port["dtype"]])
            for port in self.model.outputs
        ]


def differences(
    got: list[torch.Tensor], wanted: list[torch.Tensor], tolerance: float | None
) -> list[str]:
    if len(got) != len(wanted):
        return [f"{len(got)} outputs, not {len(wanted)}"]
    found = []
    for i, (x, y) in enumerate(zip(got, wanted, strict=True)):
        bound = (
            tolerance
            if tolerance is not None and y.is_floating_point()
            else TOLERANCES.get(y.dtype, 0)
        )
        step = y.q_scale() if y.is_quantized else 0  # by which a quantised result may differ
        y, bound = (y.dequantize(), TOLERANCES[torch.float32]) if step else (y, bound)
        try:
            torch.testing.assert_close(x, y, rtol=bound, atol=bound + step, equal_nan=True)
        except AssertionError as error:
            found.append(f"output {i}: {' '.join(str(error).split())[:200]}")
    return found


def compare(hone: str, case: Case, form: str, path: Path) -> list[str]:
    """How a saved model, once compiled, differs from eager PyTorch."""
    model = Compiled(hone, path, path.with_suffix(""), input_options(case, form))
    return [
        difference
        for inputs in (case.inputs, *case.other_inputs)
        for difference in differences(
            model(as_given(case, inputs)), expected(case, inputs), case.tolerance
        )
    ]


def follows_the_file(hone: str, case: Case, path: Path) -> bool:
    """Decomposing changes some results: an integer linspace no longer truncates its ends first."""
    with torch.no_grad():
        saved = tensors_in(torch.export.load(path).module()(*copied(case.inputs)))
    got = Compiled(hone, path, path.with_name("again"))(case.inputs)
    changed = differences(saved, expected(case, case.inputs), case.tolerance)
    return bool(changed) and not differences(got, saved, case.tolerance)
