"""Lists and numbers reach a compiled model with their values, or are refused."""

import importlib
import os
import subprocess
import sys
import warnings
from decimal import Decimal
from fractions import Fraction
from math import inf, nan
from typing import Any

import numpy as np
import onnx
import onnx.parser

TYPES = ["uint8", "int8", "int64", "uint64", "bool", "float16", "float", "double", "bfloat16"]

KEPT: list[tuple[str, Any, list[Any]]] = [
    ("uint8", [0, 255, True], [0, 255, 1]),
    ("uint8", [], []),
    ("int8", range(-128, -126), [-128, -127]),
    ("int64", [-(2**63), 2**63 - 1], [-(2**63), 2**63 - 1]),
    ("int64", [np.uint64(2**60 + 1), -1], [2**60 + 1, -1]),
    ("uint64", [2**64 - 1, 2**63 + 1, 1], [2**64 - 1, 2**63 + 1, 1]),
    ("bool", [0, 1, True], [False, True, True]),
    ("float16", [65504, -inf, 1.0001, 1e-30], [65504, -inf, 1, 0]),
    ("float", [2**70, Fraction(1, 4), Decimal("0.5"), inf], [2**70, 0.25, 0.5, inf]),
    ("double", [nan, 0.1], [nan, 0.1]),
    ("bfloat16", np.array([0x3F80], "u2"), [0x3F80]),
]

OUT_OF_RANGE: dict[str, list[Any]] = {
    "uint8": [[300, 1], [-1], [np.int64(256)], [2**64]],
    "int8": [[128], [-129]],
    "int64": [[2**63], [2**63, -1], [-(2**63) - 1]],
    "uint64": [[-1], [2**64], [2**63, -1]],
    "bool": [[2], [-1]],
    "float16": [[65520.0], [70000], [-1e9, inf]],
    "float": [[1e39], [10**39]],
    "double": [[10**400], [Decimal("1e400")]],
}

WRONG_TYPE: dict[str, list[Any]] = {
    "uint8": [[1.5], [nan], ["1"], [Fraction(1, 2)], [2**70, 0.5], np.array([1])],
    "int64": [[inf], [1j], [np.timedelta64(1, "ns")]],
    "bool": [[0.5], [None], ["False"]],
    "float": [[1 + 2j], [None], ["1.5"], [2**70, 1j], np.array([1.0])],
    "bfloat16": [[1, 2], [1.5]],
}


def open_model() -> Any:
    """Each input comes back as the output of the same position."""
    ports = [", ".join(f"{t}[n_{t}] {side}_{t}" for t in TYPES) for side in "xy"]
    body = " ".join(f"y_{t} = Identity(x_{t})" for t in TYPES)
    text = f'<ir_version: 8, opset_import: ["": 16]> g ({ports[0]}) => ({ports[1]}) {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), "m.onnx")
    subprocess.run([os.environ["HONE"], "compile", "m.onnx", "--threads=1", "-oout"], check=True)
    sys.path.insert(0, "out")
    return importlib.import_module("model").Model()


def main() -> None:
    model = open_model()
    warnings.simplefilter("error")

    def echo(kind: str, value: Any) -> Any:
        others = {f"x_{t}": np.zeros(1, "u2") if t == "bfloat16" else [0] for t in TYPES}
        return model(**others | {f"x_{kind}": value})[f"y_{kind}"].tolist()

    for kind, value, wanted in KEPT:
        np.testing.assert_equal(echo(kind, value), wanted)
    for table, refusal in (OUT_OF_RANGE, ValueError), (WRONG_TYPE, TypeError):
        for kind, values in table.items():
            for value in values:
                with np.testing.assert_raises_regex(refusal, f"input 'x_{kind}'"):
                    print(kind, value, "became", echo(kind, value))


if __name__ == "__main__":
    main()
