"""Write a small network to the working folder, with samples and NumPy's outputs for them."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

ROWS, WIDTHS = 8, (128, 256, 192, 64)
random = np.random.default_rng(0)


def draw(*shape):
    return random.standard_normal(shape).astype(np.float32)


def save_model(name, weights):
    nodes, last = [], "x"
    for i in range(len(weights)):
        nodes.append(helper.make_node("MatMul", [last, f"w{i}"], [f"sum{i}"]))
        last = "logits" if i == len(weights) - 1 else f"y{i}"
        nodes.append(helper.make_node("Tanh", [f"sum{i}"], [last]))
    graph = helper.make_graph(
        nodes,
        "network",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [ROWS, WIDTHS[0]])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [ROWS, WIDTHS[-1]])],
        [numpy_helper.from_array(w, f"w{i}") for i, w in enumerate(weights)],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 16)]), name)


def main():
    weights = [draw(k, n) / np.float32(k**0.5) for k, n in zip(WIDTHS, WIDTHS[1:], strict=False)]
    save_model("net.onnx", weights)
    save_model("retrained.onnx", [-w for w in weights])
    for name in ("a", "b", "fresh"):
        x = y = draw(ROWS, WIDTHS[0])
        for w in weights:
            y = np.tanh(y.astype(np.float64) @ w)
        np.savez(name, x=x)
        np.savez(f"{name}-out", logits=y)
    np.savez("batches", x=draw(6 * ROWS, WIDTHS[0]))
    np.save("stacked", draw(3, ROWS, WIDTHS[0]))
    np.savez("unnamed", draw(ROWS, WIDTHS[0]))
    np.savez("misnamed", image=x)
    np.savez("narrow", x=x[:, :5])
    np.savez("doubles", x=x.astype(np.float64))
    np.savez("nan", x=x * np.nan)


main()
