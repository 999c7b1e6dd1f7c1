"""Compiles graphs whose sizes, ranks or branches are settled only at run time. NumPy says what
must come out.

Usage: graphs.py GROUP, in an empty folder, with $HONE set.
"""

import json
import os
import runpy
import subprocess
import sys
import tempfile

import numpy as np
import onnx
import onnx.numpy_helper
import onnx.parser

RANDOM = np.random.default_rng(0)


def rand(*shape):
    return RANDOM.standard_normal(shape).astype("f4")


def hone(*arguments):
    command = [os.environ["HONE"], *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def answer(*arguments):
    done = hone(*arguments, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def save(inputs, outputs, body, opset=17, **constants):
    """The outputs' declarations are ignored, but ONNX's parser wants them."""
    declared = ", ".join(f"float[] {name}" for name in outputs.split())
    header = f'<ir_version: 8, opset_import: ["": {opset}]>'
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => ({declared}) {{ {body} }}")
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    onnx.save(model, "m.onnx")
    return "m.onnx"


def build(file, *flags):
    folder = tempfile.mkdtemp(dir=".") + "/out"
    answer("compile", file, "--threads", "1", "-o", folder, *flags)
    return folder


def load(file, *flags):
    return runpy.run_path(build(file, *flags) + "/model.py")["Model"]()


def expect(outputs, *wanted):
    for (name, got), want in zip(outputs.items(), wanted, strict=True):
        assert got.shape == np.shape(want), (name, got.shape, np.shape(want))
        np.testing.assert_allclose(got, want, atol=1e-5, err_msg=name)


def fails(words, model, *inputs):
    try:
        model(*inputs)
    except ValueError as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no failure with '{words}'")


def refused(words, *arguments):
    done = hone(*arguments)
    assert done.returncode in (1, 2) and words in done.stderr, done.stderr


def bits():
    body = """f = BitCast<to=1>(i) back = BitCast<to=6>(f) h = BitCast<to=10>(s)
              signed = BitCast<to=5>(h) unsigned = BitCast<to=4>(h) k = BitCast<to=7>(c)"""
    file = save("int32[n] i, int16[3] s", "f back signed unsigned k", body, 26, c=[1.5, -0.0])
    i, s = np.int32([-1, 0x7F800001, 1, 0x3F800000]), np.int16([0x7C01, -1, 3])
    wanted = [i.view("f4"), i, s, s.view("u2"), np.array([1.5, -0.0]).view("i8")]
    for got, want in zip(load(file)(i, s).values(), wanted, strict=True):
        assert got.dtype == want.dtype and got.tobytes() == want.tobytes()


def transposed():
    w, bias = rand(2, 3, 4), rand(3)
    body = """y = ConvTranspose<strides=[2], output_shape=[9]>(x, w, bias)
              z = ConvTranspose<strides=[2], output_shape=[9], auto_pad="SAME_UPPER">(x, w)"""
    model = load(save("float[1,2,n] x", "y z", body, w=w, bias=bias))
    for n, lower, upper in ((3, 0, 0), (4, 1, 0), (5, 2, 1)):
        x, full = rand(1, 2, n), np.zeros((1, 3, 12), "f4")
        for i in range(n):
            full[0, :, 2 * i : 2 * i + 4] += np.einsum("c,cfk->fk", x[0, :, i], w)
        expect(model(x), full[..., lower : lower + 9] + bias[:, None], full[..., upper : upper + 9])


globals()[sys.argv[1]]()
