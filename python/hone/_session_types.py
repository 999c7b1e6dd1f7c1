"""What a session takes and gives besides arrays, under ONNX Runtime's names."""

import dataclasses
import operator
from typing import Any

from .errors import UsageError

Size = int | str | None

# ONNX's names of element types, where they are not hone's with the first letter spelt out.
_ELEMENTS = {"f16": "float16", "bf16": "bfloat16", "f32": "float", "f64": "double", "bool": "bool"}
_NO_VERSION = 2**63 - 1


@dataclasses.dataclass
class NodeArg:
    """An input or an output. A free size is its name or None, and an unknown shape is empty."""

    name: str
    type: str
    shape: list[Size]


@dataclasses.dataclass
class ModelMetadata:
    producer_name: str
    domain: str
    description: str
    graph_name: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class SessionOptions:
    """For programs without ONNX Runtime. Any other attribute may be set, and has no effect."""

    def __init__(self) -> None:
        self.intra_op_num_threads = 0
        self.inter_op_num_threads = 0
        self.free_dimensions: dict[str, int] = {}
        self._entries: dict[str, str] = {}

    def add_free_dimension_override_by_name(self, dim_name: str, dim_value: int, /) -> None:
        """Chooses schedules for this size. Others still work."""
        self.free_dimensions[dim_name] = operator.index(dim_value)

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str, /) -> str:
        if key not in self._entries:
            raise UsageError(f"the options have no entry {key!r}")
        return self._entries[key]


def metadata(declared: dict[str, Any]) -> ModelMetadata:
    fields = dict(declared, custom_metadata_map=declared["properties"])
    del fields["properties"]
    fields["version"] = _NO_VERSION if declared["version"] is None else declared["version"]
    return ModelMetadata(**fields)


def declared_arg(declared: dict[str, Any], overrides: dict[str, int]) -> NodeArg:
    shape = [overrides.get(size, size) for size in declared["shape"] or []]
    return NodeArg(declared["name"], declared["type"], shape)


def _element_name(dtype: str) -> str:
    return _ELEMENTS.get(dtype) or {"i": "int", "u": "uint"}[dtype[0]] + dtype[1:]


def complete(arg: NodeArg, inferred: dict[str, Any], names: dict[str, Size]) -> None:
    """Adds what the compiler found out about an output. `names` has the inputs' free sizes."""
    if arg.type == "tensor(undefined)":
        arg.type = f"tensor({_element_name(inferred['dtype'])})"
    found = [size if isinstance(size, int) else names.get(size) for size in inferred["shape"]]
    if not arg.type.startswith("tensor(") or len(arg.shape) not in (0, len(found)):
        return
    arg.shape = [
        new if old is None or isinstance(new, int) else old
        for old, new in zip(arg.shape or found, found, strict=True)
    ]
