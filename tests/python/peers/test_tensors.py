"""PyTorch's tensors as the inputs of a Model."""

import hone
import numpy as np
import onnx.parser
import pytest
import torch

X = torch.arange(6.0).reshape(2, 3)


@pytest.fixture(scope="module")
def model():
    text = """<ir_version: 8, opset_import: ["": 17]>
        g (float[n,3] x, bfloat16[n,3] h) => (float[n,3] y) { f = Cast<to=1>(h) y = Sub(x, f) }"""
    return hone.compile(onnx.parser.parse_model(text), threads=1, quiet=True)


@pytest.mark.parametrize(
    "form",
    [
        torch.clone,
        torch.nn.Parameter,
        lambda x: x.clone().requires_grad_() * 1,
        lambda x: x.T.contiguous().T,
        lambda x: torch.cat([-x, x])[2:],
        lambda x: torch._neg_view(-x),
    ],
)
def test_any_form_of_tensor_goes_in(model, form):
    found = model(form(3 * X), form(X.bfloat16()))["y"]
    np.testing.assert_array_equal(found, 2 * X.numpy())


def test_a_dense_tensor_is_not_copied(model):
    for port, tensor in zip(model.inputs, (X.clone().requires_grad_(), X.bfloat16()), strict=True):
        assert hone._loader._input_array(port, tensor).ctypes.data == tensor.data_ptr()


@pytest.mark.parametrize("x", [X.double(), X.bfloat16(), X.to("meta"), X.to_sparse()])
def test_other_tensors_are_refused(model, x):
    with pytest.raises(TypeError, match="input 'x' must be"):
        model(x, X.bfloat16())
