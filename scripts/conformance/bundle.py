"""Many independent nodes in one model, with the outputs that ONNX Runtime or NumPy gives."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import onnx
import onnxruntime
from cases import Array, Case
from onnx import helper, numpy_helper

T = TypeVar("T")
IR_VERSION = 10


def graph_of(nodes: list[onnx.NodeProto], inputs: str, outputs: str) -> onnx.GraphProto:
    """A subgraph that declares no types. Names are separated by spaces."""
    names = [[helper.make_empty_tensor_value_info(n) for n in s.split()] for s in (inputs, outputs)]
    return helper.make_graph(nodes, "body", names[0], names[1])


def node(op: str, inputs: str, outputs: str, **attributes: Any) -> onnx.NodeProto:
    return helper.make_node(op, inputs.split(" ") if inputs else [], outputs.split(), **attributes)


class Bundle:
    def __init__(self, seed: int, opset: int = 21) -> None:
        self.random = np.random.default_rng(seed)
        self.opset = opset
        self.more_opsets: dict[str, int] = {}
        self.inputs: dict[str, Array] = {}
        self.outputs: dict[str, Array] = {}
        self.functions: list[onnx.FunctionProto] = []
        self.graph = helper.make_graph([], "bundle", [], [])

    def pick(self, *choices: T) -> T:
        return choices[int(self.random.integers(len(choices)))]

    def sizes(self, count: int, least: int, most: int) -> list[int]:
        return [int(size) for size in self.random.integers(least, most + 1, count)]

    def data(self, shape: Sequence[int], dtype: Any = np.float32) -> Array:
        """Few distinct values, so that there are ties and the files are small."""
        whole = self.random.integers(-16, 17, shape)
        return np.asarray(whole / 16 if np.dtype(dtype).kind == "f" else whole).astype(dtype)

    def given(self, value: Any, dtype: Any = None, free: Sequence[int] = ()) -> str:
        """A run-time input. The sizes along the `free` axes are left out of the model."""
        array = np.asarray(value, dtype)
        name = f"in{len(self.inputs)}"
        shape = [f"{name}_{d}" if d in free else size for d, size in enumerate(array.shape)]
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.graph.input.append(helper.make_tensor_value_info(name, element, shape))
        self.inputs[name] = array
        return name

    def constant(self, value: Any, dtype: Any = None) -> str:
        name = f"constant{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def either(self, value: Any, dtype: Any = None) -> str:
        return self.given(value, dtype) if self.pick(True, False) else self.constant(value, dtype)

    def tensor(self, array: Array, may_be_free: Sequence[int] = range(8)) -> str:
        return self.given(
            array, free=[axis for axis in may_be_free if self.pick(True, False, False)]
        )

    def model(self, graph: onnx.GraphProto) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        opsets += [helper.make_opsetid(*each) for each in self.more_opsets.items()]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=IR_VERSION, functions=self.functions
        )

    def run_alone(self, added: onnx.NodeProto) -> list[Array]:
        outputs = [helper.make_empty_tensor_value_info(name) for name in added.output]
        if added.op_type == "MultiHeadAttention":  # the type of its scores cannot be inferred
            outputs[-1].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
        graph = helper.make_graph([added], "one", self.graph.input, outputs, self.graph.initializer)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(self.model(graph).SerializeToString(), options)
        return list(session.run(None, self.inputs))

    def add(
        self, op: str, inputs: list[str], expected: int | list[Array] = 1, **attributes: Any
    ) -> None:
        """`expected` is the outputs, or how many to ask ONNX Runtime for."""
        name = f"{op}{len(self.graph.node)}"
        count = expected if isinstance(expected, int) else len(expected)
        names = [f"{name}_{i}" for i in range(count)]
        added = helper.make_node(op, inputs, names, name, **attributes)
        arrays = self.run_alone(added) if isinstance(expected, int) else expected
        self.outputs |= dict(zip(names, map(np.asarray, arrays), strict=True))
        self.graph.node.append(added)
        self.graph.output.extend(map(helper.make_empty_tensor_value_info, names))

    def case(self, name: str) -> Case:
        data = (list(self.inputs.values()), list(self.outputs.values()))
        return Case(name, self.model(self.graph), [data], rtol=1e-4, atol=2e-5)
