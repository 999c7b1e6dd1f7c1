"""Small models, written as text."""

import onnx.numpy_helper
import onnx.parser


def parse(graph, **initializers):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 16]> g {graph}')
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in initializers.items()
    )
    return model
