"""Writes the models, inputs and expected outputs that the reader's tests use."""

import itertools
import sys
from functools import partial
from pathlib import Path

import classical
import decoders
import microsoft
import numpy as np
import onnx
from bundle import Bundle, graph_of, node
from families import random_bundle
from onnx import helper


def run_time_arguments() -> Bundle:
    b = Bundle(1, opset=13)
    for shape, widths in (([4, 10, 7, 7], [0, 0, 1, 1, 0, 0, 2, 2]), ([2, 7], [1, 4, 2, 2])):
        for dtype in (np.int32, np.float64):
            x = b.data(shape, dtype)
            inputs, pairs = [b.given(x), b.given(widths)], np.reshape(widths, (2, -1)).T
            b.add("Pad", inputs, [np.pad(x, pairs)])
            b.add("Pad", [*inputs, b.given(2, dtype)], [np.pad(x, pairs, constant_values=2)])
    image, scales = b.given(b.data([1, 16, 32, 32]) > 0, np.float32), b.given([1, 1, 2, 2], "f")
    b.add("Resize", [image, "", scales], mode="nearest")
    b.add("Resize", [image, "", scales], mode="linear")
    starts = b.random.uniform(-0.1, 0.6, (128, 2))
    boxes = b.given(np.hstack([starts, starts + 0.45]), np.float32, free=[0])
    images, which = b.given(b.data([2, 1, 6, 6]) > 0.5, np.float32), b.sizes(128, 0, 1)
    inputs = [images, boxes, b.given(which, np.int32, free=[0]), b.constant([14, 14], np.int32)]
    b.add("CropAndResize", inputs, domain="com.microsoft")
    inputs = [images, boxes, b.given(which, free=[0])]
    b.add("RoiAlign", inputs, output_height=14, output_width=14, spatial_scale=6.0)
    return b


def control_flow() -> Bundle:
    """No body declares a type, so the expected values are NumPy's."""
    b = Bundle(2)
    x, row = b.data([3, 4]), b.data([2])
    matrix, vector, yes = b.given(x), b.given(row), b.constant(True)
    nodes = [
        node("Concat", f"grown {vector}", "longer", axis=0),
        node("Less", f"trip {b.given(2)}", "again"),
        node("Cast", "trip", "small", to=onnx.TensorProto.INT8),
    ]
    growing = graph_of(nodes, "trip go grown", "again longer small")
    for limit, trips in ((0, 0), (2, 2), (9, 3)):
        expected = [np.tile(row, trips + 1), np.arange(trips, dtype=np.int8)]
        b.add("Loop", [b.given(limit), yes, vector], expected, body=growing)

    adding = graph_of([node("Add", "inner total", "more")], "j on inner", "on more")
    nodes = [node("Loop", "i  total", "next", body=adding)]
    b.add("Loop", [b.given(4), "", matrix], [x * 24], body=graph_of(nodes, "i c total", "c next"))

    # The branch that is not taken would fail.
    picked = graph_of([node("Gather", f"{vector} {b.given([7])}", "picked")], "", "picked")
    negated = graph_of([node("Neg", vector, "negated")], "", "negated")
    b.add("If", [b.given(False)], [-row], then_branch=picked, else_branch=negated)

    nodes = [node("Add", "sum column", "new"), node("Less", "sum new", "rose")]
    sums = np.cumsum(x[:, ::-1], 1)
    b.add(
        "Scan",
        [b.constant(np.zeros(3, np.float32)), b.given(x, free=[1])],
        [sums[:, -1], sums[:, ::-1], (x[:, ::-1] > 0).T],
        body=graph_of(nodes, "sum column", "new new rose"),
        num_scan_inputs=1,
        scan_input_axes=[1],
        scan_input_directions=[1],
        scan_output_axes=[-1, 0],
        scan_output_directions=[1, 0],
    )
    return b


def local_functions() -> Bundle:
    b = Bundle(4)
    leak, call = node("LeakyRelu", "x", "leaked"), node("Leak", "x", "y", domain="local")
    leak.attribute.add(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
    call.attribute.add(name="slope", ref_attr_name="given", type=onnx.AttributeProto.FLOAT)
    define = partial(helper.make_function, "local", outputs=["y"], opset_imports=[])
    body = [leak, node("Clip", "leaked  top", "y")]
    default = helper.make_attribute("slope", 0.5)
    b.functions = [
        define("Leak", ["x", "top"], nodes=body, attribute_protos=[default]),
        define("Leak", ["x"], nodes=[node("Neg", "x", "y")], overload="negating"),
        define("Outer", ["x"], nodes=[call], attributes=["given"]),
    ]
    x = b.data([6])
    given = b.given(x)
    b.add("Leak", [given, b.constant(0.25, "f")], [np.clip(x, x / 2, 0.25)], domain="local")
    b.add("Leak", [given], [-x], domain="local", overload="negating")
    b.add("Outer", [given], [np.maximum(x, x / 4)], domain="local", given=0.25)
    b.add("Outer", [given], [np.maximum(x, x / 2)], domain="local")
    return b


def checked_values() -> Bundle:
    """Each small input here can be given a value that its node must refuse."""
    b = Bundle(3)
    image = b.given(b.data([1, 1, 2, 3]))
    b.add("Gather", [image, b.given([1, 0])], axis=3)
    b.add("ConstantOfShape", [b.given([2, 2])])
    b.add("Resize", [image, "", b.given([1, 1, 2, 2], np.float32)])
    b.add("Div", [b.constant([6, 7]), b.given([2, 3])])
    b.add("Reshape", [image, b.given([3, 2])])
    b.add("Pad", [image, b.given([0, 0, 1, 1, 0, 0, 1, 1])], mode="edge")
    b.add("Tile", [image, b.given([1, 1, 1, 2])])
    b.add("TopK", [image, b.given([2])], 2)
    b.add("RoiAlign", [image, b.constant([[0, 0, 2, 1]], np.float32), b.given([0])])
    b.add("Range", [b.constant(0), b.constant(5), b.given(2)])
    b.add("ReverseSequence", [image, b.given([1])])
    b.add("Gather", [image, b.given([0, 0])], axis=1)
    return b


def slices() -> Bundle:
    """Backwards from and to places around both ends, with constants and with run-time values."""
    b = Bundle(5)
    ramp, axis = np.arange(3, dtype=np.float32), b.constant([0])
    fixed, free = b.given(ramp), b.given(ramp, free=[0])
    places = [-(2**63), -4, -3, -1, 1, 3, 2**63 - 1]
    constant, given = ({n: make([n]) for n in (*places, -2)} for make in (b.constant, b.given))
    for start, end in itertools.product(places, repeat=2):
        b.add("Slice", [b.pick(fixed, free), constant[start], constant[end], axis, constant[-1]])
    for x in (free, b.given(ramp[:1], free=[0]), b.given(ramp[:0], free=[0])):
        for start, end, step in ((-4, -(2**63), -2), (-3, 2**63 - 1, -1), (-4, 3, 1)):
            b.add("Slice", [x, given[start], given[end], axis, given[step]])
            b.add("Slice", [x, constant[start], constant[end], axis, constant[step]])
    return b


def main() -> None:
    folder = Path(sys.argv[1])
    bundles = {
        "run_time_arguments": run_time_arguments(),
        "control_flow": control_flow(),
        "local_functions": local_functions(),
        "checked_values": checked_values(),
        "slices": slices(),
    }
    bundles |= classical.bundles()
    bundles |= microsoft.bundles()
    bundles |= decoders.bundles()
    nodes = {"pad": 12, "resize": 10, "boxes": 6, "recurrent": 4, "einsum": 5, "sized_by_data": 14}
    bundles |= {family: random_bundle(family, 0, count) for family, count in nodes.items()}
    for name, bundle in bundles.items():
        onnx.save(bundle.case(name).model, str(folder / f"{name}.onnx"))
        np.savez_compressed(folder / f"{name}.inputs.npz", allow_pickle=False, **bundle.inputs)
        np.savez_compressed(folder / f"{name}.outputs.npz", allow_pickle=False, **bundle.outputs)


if __name__ == "__main__":
    main()
