"""Writes graphs that grow in different ways: large_graphs.py N [FAMILY...] gives FAMILY_N.onnx."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.inputs: list[Any] = []
        self.constants: list[Any] = []
        self.random = np.random.default_rng(0)

    def input(self, *shape: int | str) -> str:
        name = f"x{len(self.inputs)}"
        self.inputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        return name

    def constant(self, value: Any) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def weights(self, *shape: int) -> str:
        return self.constant(np.float32(self.random.uniform(0.5, 1, shape)))

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def dense(self, x: str) -> str:
        return self.op("MatMul", x, self.weights(16, 16))

    def save(self, path: str, outputs: list[str]) -> None:
        """With a softmax more, so that there is always a kernel for --strict to stop at."""
        outputs = [*outputs, self.op("Softmax", self.input(2, 2))]
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "g", self.inputs, results, self.constants)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


Family = Callable[[Graph, int], list[str]]


def chain(layer: Callable[[Graph, str], str], *shape: int | str) -> Family:
    def build(g: Graph, n: int) -> list[str]:
        x = g.input(*shape)
        for _ in range(n):
            x = layer(g, x)
        return [x]

    return build


def fan(
    branch: Callable[[Graph, str], str], join: str = "", rows: int | str = 4, **how: int
) -> Family:
    def build(g: Graph, n: int) -> list[str]:
        x = g.input(rows, 16)
        branches = [branch(g, x) for _ in range(n)]
        return [g.op(join, *branches, **how)] if join else branches

    return build


def after_dense(layer: Callable[[Graph, str], str]) -> Family:
    def build(g: Graph, n: int) -> list[str]:
        x = g.dense(g.input(4, 16))
        for _ in range(n):
            x = layer(g, x)
        return [x]

    return build


def affine(g: Graph, x: str) -> str:
    return g.op("Add", g.op("Mul", x, g.weights(16)), g.weights(16))


def residual(g: Graph, x: str) -> str:
    y = g.op("Conv", x, g.weights(4, 4, 3, 3), pads=[1, 1, 1, 1])
    y = g.op("BatchNormalization", y, *(g.weights(4) for _ in range(4)))
    return g.op("Relu", g.op("Add", x, y))


def attention(g: Graph, x: str) -> str:
    def heads(order: list[int]) -> str:
        split = g.op("Reshape", g.dense(x), g.constant([1, -1, 2, 8]))
        return g.op("Transpose", split, perm=order)

    scores = g.op("Mul", g.op("MatMul", heads([0, 2, 1, 3]), heads([0, 2, 3, 1])), g.weights())
    mixed = g.op("MatMul", g.op("Softmax", scores), heads([0, 2, 1, 3]))
    y = g.op("Reshape", g.op("Transpose", mixed, perm=[0, 2, 1, 3]), g.constant([1, -1, 16]))
    return g.op("LayerNormalization", g.op("Add", x, y), g.weights(16))


def shuffle(g: Graph, x: str) -> str:
    return g.op("Reshape", g.op("Transpose", x, perm=[2, 0, 1]), g.constant([4, 6, 10]))


def requantized(g: Graph, x: str) -> str:
    scale = g.weights(), g.constant(np.uint8(3))
    return g.op("DequantizeLinear", g.op("QuantizeLinear", x, *scale), *scale)


def quantized_dense(g: Graph, x: str) -> str:
    weights = g.constant(g.random.integers(-9, 9, (16, 16), np.int8))
    return g.op("MatMul", requantized(g, x), g.op("DequantizeLinear", weights, g.weights()))


def slide(g: Graph, x: str) -> str:
    rest = g.op("Slice", x, g.constant([1]), g.constant([1 << 30]))
    return g.op("Concat", rest, g.weights(1, 16), axis=0)


def branch(g: Graph, x: str) -> str:
    def arm(kind: str) -> Any:
        name = f"{kind}{len(g.nodes)}"
        node = helper.make_node(kind, [x], [name])
        return helper.make_graph([node], name, [], [onnx.ValueInfoProto(name=name)])

    condition = g.op("Less", g.op("ReduceMax", x, keepdims=0), g.weights())
    return g.op("If", condition, then_branch=arm("Neg"), else_branch=arm("Abs"))


def sum_of_products(g: Graph, n: int) -> list[str]:
    x, total = g.input(4, 16), g.input(4, 16)
    for _ in range(n):
        total = g.op("Add", total, g.op("Relu", g.op("Add", g.dense(x), g.weights(16))))
        total = g.op("Add", total, g.dense(x))
    return [total]


def backwards(g: Graph, n: int) -> list[str]:
    outputs = chain(Graph.dense, 4, 16)(g, n)
    g.nodes.reverse()
    return outputs


def distinct_layers(g: Graph, n: int) -> list[str]:
    return [g.op("Softmax", g.input(2, 2 + i)) for i in range(n)]


def split(g: Graph, n: int) -> list[str]:
    parts = [f"part{i}" for i in range(n)]
    g.nodes.append(helper.make_node("Split", [g.input(n, 16)], parts))
    return [g.op("Concat", *(g.op("Softmax", part) for part in parts), axis=0)]


FAMILIES: dict[str, Family] = {
    "sum_of_products": sum_of_products,
    "elementwise": after_dense(lambda g, x: g.op("Tanh", g.op("Neg", x))),
    "scalars": after_dense(lambda g, x: g.op("Add", g.op("Mul", x, g.weights()), g.weights())),
    "affine": after_dense(affine),
    "squares": after_dense(lambda g, x: g.op("Mul", g.op("Sigmoid", x), x)),
    "dense": chain(Graph.dense, "n", 16),
    "residual": chain(residual, 1, 4, 8, 8),
    "attention": chain(attention, 1, "n", 16),
    "transposes": chain(lambda g, x: g.op("Neg", g.op("Transpose", x)), 4, 16),
    "shuffles": chain(shuffle, 4, 6, 10),
    "reshapes": chain(lambda g, x: g.op("Reshape", x, g.constant([-1, 2 << len(g.nodes) % 3])), 8),
    "requantized": chain(requantized, 4, 16),
    "quantized": chain(quantized_dense, 4, 16),
    "slides": chain(slide, 8, 16),
    "free_slides": chain(slide, "n", 16),
    "pads": chain(lambda g, x: g.op("Pad", x, g.constant([1, 0, 0, 0])), "n", 16),
    "branches": chain(branch, 4, 16),
    "gathers": chain(lambda g, x: g.op("Gather", x, g.constant(g.random.permutation(99))), 99),
    "outputs": fan(Graph.dense),
    "free_outputs": fan(Graph.dense, rows="n"),
    "sum": fan(Graph.dense, "Sum"),
    "concat": fan(Graph.dense, "Concat", axis=1),
    "free_concat": fan(affine, "Concat", "n", axis=0),
    "constants": fan(lambda g, _: g.op("Exp", g.weights(100)), "Max"),
    "inputs": fan(lambda g, _: g.input(f"n{len(g.inputs)}", 16), "Concat", axis=0),
    "found": fan(lambda g, x: g.op("NonZero", g.op("Less", x, g.weights()))),
    "backwards": backwards,
    "distinct_layers": distinct_layers,
    "split": split,
}

if __name__ == "__main__":
    for family in sys.argv[2:] or FAMILIES:
        graph = Graph()
        print(family)
        graph.save(f"{family}_{sys.argv[1]}.onnx", FAMILIES[family](graph, int(sys.argv[1])))
