"""Write the TorchScript and quantised fixtures: small models, with eager PyTorch's results."""

import re
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import quantized_cases as quantized
import script_cases  # noqa: F401 (enrols its cases)
import torch
from harness import (
    Case,
    Compiled,
    Function,
    expected,
    file_name,
    input_options,
    make_parser,
    save,
    tensors_in,
)
from small_cases import CASES


def together(*names: str) -> Case:
    """Several cases of one input each, as one model."""
    cases = [CASES[f"quantized_{name}"]() for name in names]
    modules = [case.module for case in cases]

    def each(*inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(module(x) for module, x in zip(modules, inputs, strict=True))

    return Case(Function(each, *modules), tuple(case.inputs[0] for case in cases))


def functions(table: quantized.Functions, count: int) -> Callable[[], Case]:
    return partial(quantized.functions_case, list(table.values()), count, torch.quint8)


LAYERS = ("conv2d_odd_per_channel", "conv1d_relu_per_channel", "conv_transpose2d", "linear_relu")
FIXTURES: dict[str, tuple[Callable[[], Case], list[str]]] = {
    "numbers": (CASES["traced_numbers_int32"], ["function"]),
    "writes": (CASES["traced_writes"], ["frozen"]),
    "nested": (CASES["traced_nested"], ["traced"]),
    "transformer": (CASES["traced_transformer"], ["traced"]),
    "code": (CASES["scripted_code"], ["scripted"]),
    "unary": (functions(quantized.UNARY, 1), ["traced"]),
    "with_numbers": (functions(quantized.WITH_NUMBERS, 1), ["traced"]),
    "binary": (functions(quantized.BINARY, 2), ["traced"]),
    "layers": (partial(together, *LAYERS), ["traced", "frozen"]),
    "ties": (CASES["quantized_ties"], ["traced"]),
    "block": (CASES["quantized_block"], ["traced"]),
    "dynamic": (partial(together, "dynamic_per_channel", "dynamic_float16"), ["traced"]),
    "embedding": (CASES["quantized_embedding"], ["traced"]),
    "weights_only": (CASES["quantized_weights_only"], ["exported"]),
    "int8pack": (CASES["quantized_int8pack"], ["exported"]),
    "decomposed": (CASES["quantized_decomposed"], ["exported"]),
}


def copy_without_sources(source: Path, path: Path) -> None:
    """PyTorch records the Python behind each operator, and its paths, for error messages."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            if not name.endswith((".debug_pkl", "serialization_id")):
                data = old.read(name)
                if name.endswith(".json"):
                    data = re.sub(rb'("stack_trace": ?)"(\\.|[^"\\])*"', rb'\1""', data)
                new.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)


def write_arrays(case: Case, model: Compiled, stem: Path) -> None:
    """hone supplies only the names."""
    inputs = zip(model.model.inputs, tensors_in(case.inputs), strict=True)
    np.savez_compressed(f"{stem}.inputs.npz", **{port["name"]: x.numpy() for port, x in inputs})
    outputs = {}
    for port, y in zip(model.model.outputs, expected(case, case.inputs), strict=True):
        outputs[port["name"]] = (y.dequantize() if y.is_quantized else y).numpy()
        if y.is_quantized:
            outputs[f"{port['name']}.step"] = np.array(y.q_scale())
    np.savez_compressed(f"{stem}.outputs.npz", **outputs)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name, (make, forms) in FIXTURES.items():
        torch.manual_seed(0)
        case = make()
        for form in forms:
            path = arguments.folder / file_name(name, form)
            with tempfile.TemporaryDirectory() as scratch:
                save(case, form, Path(scratch, path.name))
                copy_without_sources(Path(scratch, path.name), path)
                options = input_options(case, form)
                model = Compiled(arguments.hone, path, Path(scratch, "out"), options)
                write_arrays(case, model, arguments.folder / name)
            print("Wrote", path, *options)


if __name__ == "__main__":
    main()
