"""Compiles layers with narrow weights, and compares them with NumPy on the weights that they mean.

Usage: narrow_weights.py GROUP, in an empty folder, with $HONE set.
"""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from outliers import RANDOM, rand

N, K = 72, 200  # neither fills its last strip or group
UINT4, INT4 = 21, 22
NF4 = [-1, -0.6961928, -0.5250731, -0.3949175, -0.2844414, -0.1847734, -0.09105, 0]
NF4 += [0.0795803, 0.1609302, 0.2461123, 0.3379152, 0.4407098, 0.562617, 0.7229568, 1]
FP4 = np.outer([1, -1], np.array([0, 0.0625, 8, 12, 4, 6, 2, 3]) / 12).ravel()


def integers(low, high, *shape):
    return RANDOM.integers(low, high, shape)


def pack(codes, bits):
    """Low bits first, along the last axis."""
    each = 8 // bits
    padded = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % each)])
    parts = padded.reshape(*codes.shape[:-1], -1, each) & (2**bits - 1)
    return (parts << np.arange(each) * bits).sum(-1).astype("u1")


def nibbles(codes, kind):
    data = pack(np.ravel(codes), 4).tobytes()
    return onnx.TensorProto(data_type=kind, dims=np.shape(codes), raw_data=data)


def spread(per_group, size, count=K):
    return np.repeat(per_group, size, -1)[..., :count]


class Model:
    def __init__(self):
        self.nodes, self.constants, self.inputs, self.expected = [], [], {}, {}

    def given(self, array):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = array
        return name

    def name_of(self, x):
        if isinstance(x, str):
            return x
        tensor = x if isinstance(x, onnx.TensorProto) else numpy_helper.from_array(np.asarray(x))
        tensor.name = f"c{len(self.constants)}"
        self.constants.append(tensor)
        return tensor.name

    def add(self, operator, *inputs, gives=None, **attributes):
        domain, _, kind = operator.rpartition(".")
        name, names = f"v{len(self.nodes)}", [self.name_of(x) for x in inputs]
        self.nodes.append(helper.make_node(kind, names, [name], domain=domain, **attributes))
        if gives is not None:
            self.expected[name] = gives
        return name

    def compile(self):
        inputs = [
            helper.make_tensor_value_info(name, numpy_helper.from_array(x).data_type, x.shape)
            for name, x in self.inputs.items()
        ]
        outputs = map(helper.make_empty_tensor_value_info, self.expected)
        graph = helper.make_graph(self.nodes, "g", inputs, list(outputs), self.constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets), "m.onnx")
        command = [os.environ["HONE"], "compile", "m.onnx", "--threads", "2", "-o", "out"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def check(self, *endings):
        """Each ending is that of one dense workload. Returns the size of the weights."""
        done = self.compile()
        assert done.returncode == 0, done.stderr
        sys.path.insert(0, "out")
        found = importlib.import_module("model").Model()(**self.inputs)
        for name, want in self.expected.items():
            np.testing.assert_allclose(found[name], want, 0, 2e-5 * abs(want).max(), err_msg=name)
        manifest = json.loads(Path("out/manifest.json").read_text())
        workloads = [kernel["workload"] for kernel in manifest["kernels"]]
        for ending in endings:
            assert any(text.endswith(ending) for text in workloads), (ending, workloads)
        return manifest["weights_bytes"]


def as_bf16(w):
    return (w.view("u4") & 0xFFFF0000).view("f4")


def floats():
    m, x = Model(), rand(3, K)
    given, nearly = m.given(x), as_bf16(rand(K, N))
    nearly[-1, -1] = 0.1
    for w in (as_bf16(rand(K, N)), rand(K, N).astype("f2").astype("f4"), nearly):
        m.add("MatMul", given, w, gives=x.astype("f8") @ w)
    w, scale = as_bf16(rand(K, N)), rand(N)
    m.add("Mul", m.add("MatMul", given, w), scale, gives=x.astype("f8") @ w * scale)
    table, ids = as_bf16(rand(N, K)), integers(-N, N, 2, 3)
    m.add("Gather", table, m.given(ids), gives=table[ids])
    assert m.check("weights=bf16", "weights=f16", f"k={K}") < 13.5 * N * K


def tied():
    m, ids = Model(), integers(-N, N, 5)
    for table in (rand(N, K), as_bf16(rand(N, K)), rand(N, K).astype("f2").astype("f4")):
        rows = m.add("Gather", table, m.given(ids), gives=table[ids])
        m.add("MatMul", rows, table.T.copy(), gives=table[ids].astype("f8") @ table.T)
    codes, scale = integers(-128, 128, N, K).astype("i1"), np.float32(0.25)
    stored, table = m.name_of(codes), codes * 0.25
    m.add("DequantizeLinear", m.add("Gather", stored, m.given(ids)), scale, gives=table[ids])
    weights = m.add("Transpose", m.add("DequantizeLinear", stored, scale))
    m.add("MatMul", m.given(table[ids].astype("f4")), weights, gives=table[ids] @ table.T)
    assert m.check("weights=tied", "weights=bf16", "weights=f16", "weights=u8") < 10.7 * N * K


def tied_columns():
    m, table, ids = Model(), as_bf16(rand(N, K)), integers(-N, N, 5)
    columns = m.name_of(table.T.copy())
    rows = m.add("Gather", m.add("Transpose", columns), m.given(ids), gives=table[ids])
    m.add("MatMul", rows, columns, gives=table[ids].astype("f8") @ table.T)
    assert m.check("weights=bf16") < 2.6 * N * K


def folded_bytes():
    m, x = Model(), rand(N, K)
    given = m.given(x)
    for kind, low in (("i1", -128), ("u1", 0)):
        codes, zero = integers(low, low + 256, N, K).astype(kind), np.array(low + 100, kind)
        real = m.add("DequantizeLinear", codes, np.float32(0.25), zero)
        m.add("Add", given, real, gives=x + (codes - float(zero)) * 0.25)
        flipped = m.add("Cast", m.add("BitwiseNot", m.add("Transpose", codes.T.copy())), to=1)
        m.add("Add", given, flipped, gives=x + ~codes)
    m.check()


def dequantized():
    m, x = Model(), rand(20, K)
    given, groups = m.given(x), -(-K // 32)

    def product(w, *operands, **attributes):
        weights = m.add("DequantizeLinear", *operands, **attributes)
        m.add("MatMul", given, weights, gives=x.astype("f8") @ w)

    codes, scales = integers(-128, 128, K, N), rand(N)
    product(codes * scales, codes.astype("i1"), scales)
    product((codes + 25) * 0.5, (codes + 128).astype("u1"), np.float32(0.5), np.uint8(103))
    scales = rand(K)
    product(codes * scales[:, None], codes.astype("i1"), scales, axis=0)
    codes, zeros, scales = integers(0, 16, K, N), integers(0, 16, groups, N), rand(groups, N)
    wide = spread(scales.T, 32).T
    product((codes - 8) * wide, nibbles(codes - 8, INT4), scales, axis=0, block_size=32)
    operands = nibbles(codes, UINT4), scales, nibbles(zeros, UINT4)
    product((codes - spread(zeros.T, 32).T) * wide, *operands, axis=0, block_size=32)
    m.check("weights=u8", "u8 zeros=points", f"k={K}", "u4 group=32", "u4 group=32 zeros=points")


def rounded(x, size):
    steps = np.pad(abs(x), [(0, 0), (0, -K % size)]).reshape(len(x), -1, size).max(-1)
    largest = spread(steps, size)
    return np.rint(x * (np.float32(127) / largest)) * (largest / 127)


def blocks():
    m, x = Model(), rand(2, K)
    given = m.given(x)

    def product(bits, size, zeros=None, level=0, given_codes=False, order=None):
        count = -(-K // size)
        codes, scales, bias = integers(0, 2**bits, N, count, size), rand(N, count), rand(N)
        points = integers(0, 2**bits, N, count) if zeros else np.full((N, count), 2 ** (bits - 1))
        points = points + rand(N, count) if zeros == "floats" else points
        group = np.arange(K) // size if order is None else order
        w = (codes.reshape(N, -1)[:, :K] - points[:, group]) * scales[:, group]
        stored = pack(points, bits) if zeros == "packed" else points.astype("f4") if zeros else ""
        packed = m.given(pack(codes, bits)) if given_codes else pack(codes, bits)
        operands = packed, scales.ravel(), stored, "" if order is None else order, bias
        want = (rounded(x, size) if level == 4 else x).astype("f8") @ w.T + bias
        sizes = {"K": K, "N": N, "bits": bits, "block_size": size, "accuracy_level": level}
        m.add("com.microsoft.MatMulNBits", given, *operands, gives=want, **sizes)

    product(4, 32)
    product(2, 16, "packed")
    product(8, 64, "floats")
    product(4, 32, "packed", level=4)
    product(4, 256, level=4)
    product(4, 32, "packed", given_codes=True)
    product(4, 32, order=integers(0, 7, K).astype("i4"))
    m.check("u4 group=32", "u2 group=16 zeros=points", "u8 group=64 zeros=offsets", "round_x=1")


def tables():
    m = Model()
    for kind, values, k, transposed in ((0, FP4, 96, 1), (1, NF4, 128, 1), (1, NF4, 75, 0)):
        codes, scales = integers(0, 16, N * k), rand(-(-N * k // 64))
        w = (np.take(values, codes) * spread(scales, 64, N * k)).reshape(N, k)
        w = w.T if transposed else w
        x, packed = rand(2, len(w)), (codes[::2] << 4 | codes[1::2]).astype("u1")
        sizes = {"K": k, "N": N, "block_size": 64, "quant_type": kind, "transB": transposed}
        m.add("com.microsoft.MatMulBnb4", m.given(x), packed, scales, gives=x @ w, **sizes)
    m.check("fp4 group=32", "nf4 group=64")


def embeddings():
    m, ids, gather = Model(), integers(-N, N, 2, 3), "com.microsoft.GatherBlockQuantized"
    given, k = m.given(ids), 224
    codes, zeros, scales = integers(0, 16, N, k), integers(0, 16, N, 7), rand(N, 7)
    w = (codes - spread(zeros, 32, k)) * spread(scales, 32, k)
    operands = scales, pack(zeros, 4)
    rows = m.add(gather, pack(codes, 4), given, *operands, gives=w[ids], block_size=32)
    sizes = {"K": k, "N": N, "block_size": 32}
    packed = pack(codes.reshape(N, 7, 32), 4)
    m.add("com.microsoft.MatMulNBits", rows, packed, *operands, gives=w[ids] @ w.T, **sizes)
    operands = scales, nibbles(zeros - 8, INT4)
    outside, want = m.given(np.array([3, N, -N - 1], "i4")), w[3] * [[1], [0], [0]]
    m.add(gather, nibbles(codes - 8, INT4), outside, *operands, gives=want, block_size=32)
    codes, scales = integers(-128, 128, N, k), rand(N)
    table = m.add("DequantizeLinear", codes.astype("i1"), scales, axis=0)
    m.add("Gather", table, given, gives=(codes * scales[:, None])[ids])
    assert m.check("zeros=points") < 2.1 * N * k


def nibbles_saturate():
    m, x, one = Model(), rand(9) * 20, np.float32(1)
    given = m.given(x)
    for kind, low, high in ((INT4, -8, 7), (UINT4, 0, 15)):
        zero = m.add("Reshape", nibbles([2], kind), np.array([], "i8"))
        stored = m.add("QuantizeLinear", given, one, zero)
        m.add("DequantizeLinear", stored, one, gives=np.clip(np.rint(x) + 2, low, high))
        stored = m.add("QuantizeLinear", given, one, output_dtype=kind)
        m.add("Cast", stored, to=onnx.TensorProto.FLOAT, gives=np.clip(np.rint(x), low, high))
    zero = m.add("Cast", nibbles(2, INT4), to=onnx.TensorProto.INT8)
    m.add("QuantizeLinear", given, one, zero, gives=np.rint(x) + 2)
    m.check()


def refusals():
    product, codes, scales = "com.microsoft.MatMulNBits", np.zeros((4, 1, 16), "u1"), rand(4)
    sizes = {"K": 32, "N": 4, "block_size": 32}
    for message, operator, operands, attributes in (
        ("the counts of B", product, (codes[:3], scales), sizes),
        ("the counts of scales", product, (codes, scales[:3]), sizes),
        ("the counts of zero_points", product, (codes, scales, codes), sizes),
        ("bits must be", product, (codes, scales), sizes | {"bits": 3}),
        ("a power of two", product, (codes, scales), sizes | {"block_size": 24}),
        ("packed for a GPU", product, (codes, scales), sizes | {"weight_prepacked": 1}),
        ("integers of 4 bits", "CastLike", (nibbles([1], INT4),), {}),
    ):
        m = Model()
        m.add(operator, m.given(rand(1, 32)), *operands, gives=0, **attributes)
        done = m.compile()
        assert done.returncode in (1, 2) and message in done.stderr, (message, done.stderr)


GROUPS = [floats, tied, tied_columns, folded_bytes, dequantized, blocks, tables, embeddings]
GROUPS += [nibbles_saturate, refusals]

if __name__ == "__main__":
    {group.__name__: group for group in GROUPS}[sys.argv[1]]()
