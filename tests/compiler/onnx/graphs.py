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
              signed = BitCast<to=5>(h) unsigned = BitCast<to=4>(h) k = BitCast<to=7>(c)
              half = Cast<to=10>(s) squared = Mul(half, half) q = BitCast<to=5>(squared)"""
    file = save("int32[n] i, int16[3] s", "f back signed unsigned k q", body, 26, c=[1.5, -0.0])
    i, s = np.int32([-1, 0x7F800001, 1, 0x3F800000]), np.int16([0x7C01, -1, 3])
    wanted = [i.view("f4"), i, s, s.view("u2"), np.array([1.5, -0.0]).view("i8")]
    wanted.append(np.float16([np.inf, 1, 9]).view("i2"))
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


def subgraph(inputs, outputs, body):
    lists = [", ".join(f"float[] {name}" for name in names.split()) for names in (inputs, outputs)]
    return f"g ({lists[0]}) => ({lists[1]}) {{ {body} }}"


def choose(test, yes, no):
    """Each branch calls its result r."""
    branches = [subgraph("", "r", body) for body in (yes, no)]
    return f"If({test}) <then_branch={branches[0]}, else_branch={branches[1]}>"


def misfits():
    weights = {"w4": rand(4, 1), "w2": rand(2, 1)}
    body = "y = " + choose("wide", "r = MatMul(x, w4)", "r = MatMul(x, w2)")
    body += " k = " + choose("other", "r = Identity(w4)", "r = Add(w4, w2)")
    file, x = save("float[1,n] x, bool wide, bool other", "y k", body, **weights), rand(1, 4)
    model = load(file, "--shape", "x=1x4")
    fails("r (MatMul): the inner sizes do not match: 4 and 2", model, x, False, True)
    fails("r (Add): sizes 4 and 2 do not broadcast", model, x, True, False)
    expect(model(x, True, True), x @ weights["w4"], weights["w4"])
    refused("do not match: 3 and 4", "tasks", file, "--shape", "x=1x3")
    damaged = "y = " + choose("c", "r = Neg(x)", "r = Neg(lost)")
    refused("nothing defines", "tasks", save("float[2] x, bool c", "y", damaged))


def ranks():
    squeeze = choose("single", "r = Squeeze(x, zero)", "r = Identity(x)")
    optional = choose("c", "r = Optional(x)", "r = Optional()")
    body = f"""s = Shape<end=1>(x) single = Equal(s, one) z = {squeeze} t = Relu(z)
               y = Reshape(t, rows) sizes = Shape(z) same = Reshape(y, sizes)
               d = {choose("c", "r = ReduceMax<keepdims=0>(x)", "r = Neg(z)")} e = Add(d, x)
               o = {optional} has = OptionalHasElement(o)
               got = {choose("has", "r = OptionalGetElement(o)", "r = Neg(x)")}"""
    outputs = "y same sizes d e got"
    model = load(save("float[b,4] x, bool c", outputs, body, one=[1], zero=[0], rows=[-1, 4]))
    for x in (rand(3, 4), rand(1, 4), rand(2, 4)):
        z = x[0] if len(x) == 1 else x
        for c, d in ((True, x.max()), (False, -z)):
            same = np.maximum(z, 0)
            expect(model(x, c), np.maximum(x, 0), same, z.shape, d, d + x, x if c else -x)


def lists():
    twice = subgraph("p q", "r", "r = Add(p, q)")
    body = f"""s = SequenceConstruct(a, b) t = SequenceInsert(s, c, i) u = SequenceErase(t, j)
               all = ConcatFromSequence<axis=0>(t) picked = SequenceAt(u, j) n = SequenceLength(u)
               f = Cast<to=1>(i) mixed = SequenceInsert(s, f) last = SequenceAt(mixed, minus)
               m = SequenceMap<body={twice}>(u, c) mapped = ConcatFromSequence<axis=-2>(m)
               v = {choose("keep", "r = SequenceInsert(s, c)", "r = SequenceEmpty()")}
               w = SequenceInsert(v, a) chosen = ConcatFromSequence<axis=0>(w)"""
    inputs = "float[n,2] a, float[3,2] b, float[1,2] c, int64 i, int64 j, bool keep"
    model = load(save(inputs, "all picked n last mapped chosen", body, minus=-1))
    b, c = rand(3, 2), rand(1, 2)
    for a, i, j, keep in ((rand(5, 2), 0, 1, True), (rand(0, 2), 2, -1, False)):
        t = [a, b]
        t.insert(i, c)
        u = [x for x in t if x is not t[j]]
        chosen = np.vstack([a, b, c, a] if keep else [a])
        expect(model(a, b, c, i, j, keep), np.vstack(t), u[j], 2, i, np.vstack(u) + c, chosen)
    fails("outside the sequence", model, a, b, c, 3, 0, True)
    inputs = "float[2] a, int64 i"
    refused("not a sequence", "tasks", save(inputs, "s", "s = SequenceConstruct(a)"))
    refused("must be a tensor", "tasks", save(inputs, "y", "s = SequenceEmpty() y = Neg(s)"))


def splits():
    top = subgraph("p", "r", "r = ReduceMax<axes=[1]>(p)")
    body = f"""rows = SplitToSequence<axis=1, keepdims=0>(x, one) row = SequenceAt(rows, i)
               stacked = ConcatFromSequence<axis=0, new_axis=1>(rows)
               threes = SplitToSequence<axis=1>(x, three) last = SequenceAt(threes, minus)
               tops = SequenceMap<body={top}>(threes) top = ConcatFromSequence<axis=1>(tops)
               parts = SplitToSequence<axis=-1>(x, sizes) part = SequenceAt(parts, i)
               rest = SequenceErase(parts, i) others = ConcatFromSequence<axis=1>(rest)"""
    inputs, outputs = "float[2,n] x, int64[k] sizes, int64 i", "row stacked last top part others"
    model = load(save(inputs, outputs, body, one=1, three=3, minus=-1))
    for sizes, i in (([2, 0, 5], 0), ([1, 1], -1), ([3, 0, 2, 1], 1)):
        x = rand(2, sum(sizes))
        threes = np.split(x, range(3, sum(sizes), 3), 1)
        top = np.hstack([p.max(1, keepdims=True) for p in threes])
        parts = np.split(x, np.cumsum(sizes)[:-1], 1)
        part = parts.pop(i)
        expect(model(x, np.array(sizes), i), x[:, i], x.T, threes[-1], top, part, np.hstack(parts))
    fails("the sum of the parts", model, x, np.array([1, 1]), 0)
    fails("out of range", model, x, np.array([7, -1]), 0)


def loops():
    """Sequences that are only appended to, that are ragged, and that are also read."""
    trip = """row = SequenceAt(rows, i) count = SequenceAt(counts, i)
              tile = Concat<axis=0>(count, one) minus_row = Neg(row)
              half = SequenceInsert(a, row) a2 = SequenceInsert(half, minus_row)
              copies = Expand(row, tile) b2 = SequenceInsert(b, copies)
              last = SequenceAt(c, minus) sum = Add(last, row) c2 = SequenceInsert(c, sum)"""
    body = f"""rows = SplitToSequence(x) n = SequenceLength(rows) length = Shape(repeats)
               ones = ConstantOfShape<value=int64[1] {{1}}>(length)
               counts = SplitToSequence(repeats, ones)
               none = SequenceEmpty() start = SequenceConstruct(zeros)
               a3, b3, c3, scan = Loop(n, yes, none, none, start)
                   <body={subgraph("i go a b c", "go a2 b2 c2 sum", trip)}>
               pairs = ConcatFromSequence<axis=0>(a3) repeated = ConcatFromSequence<axis=0>(b3)
               sums = ConcatFromSequence<axis=0>(c3)"""
    zeros = np.zeros((1, 2), "f4")
    constants = {"yes": True, "one": [1], "minus": -1, "zeros": zeros}
    inputs = "float[n,2] x, int64[n] repeats"
    model = load(save(inputs, "pairs repeated sums scan", body, **constants))
    for repeats in ([2, 0, 3, 1], [1]):
        x = rand(len(repeats), 2)
        pairs, sums = np.stack([x, -x], 1).reshape(-1, 2), np.vstack([zeros, x]).cumsum(0)
        expect(model(x, np.array(repeats)), pairs, x.repeat(repeats, 0), sums, sums[1:, None])
    fails("the sequence is empty", model, rand(0, 2), np.zeros(0, "i8"))


def names():
    body = "y = Concat<axis=0>(a, b) z = Transpose(m) s = Add(c, a)"
    model = load(save("float[n] a, float[n] b, float[n,n] m, float[n] c", "y z s", body))
    a, b, m = rand(2), rand(5), rand(3, 4)
    expect(model(a, b, m, a), np.hstack([a, b]), m.T, 2 * a)
    fails("n is already 2", model, a, b, m, b)


def decoder(mask, merged=False):
    """Its mask is read at each position of the cache and the new tokens."""
    step = """k2 = Concat<axis=1>(k, new) v2 = Concat<axis=1>(v, new)
              shape = Shape(k2) length = Gather(shape, one) at = Range(zero, length, one)
              seen = Gather<axis=1>(mask, at) column = Unsqueeze(seen, last) y = Mul(v2, column)"""
    if merged:
        first = """k2 = Identity(new) v2 = Neg(new) column = Unsqueeze(mask, last)
                   y = Mul(v2, column)"""
        branches = [subgraph("", "y k2 v2", body) for body in (step, first)]
        step = f"y, k2, v2 = If(cached) <then_branch={branches[0]}, else_branch={branches[1]}>"
    inputs = f"float[b,s,8] x, float[b,{mask}] mask, float[b,p,8] k, float[b,p,8] v, bool cached"
    constants = {"w": np.eye(8, dtype="f4"), "zero": 0, "one": 1, "last": [-1]}
    return save(inputs, "y k2 v2", "new = MatMul(x, w) " + step, **constants)


def decoders():
    def compiled(*flags):
        folder = build("m.onnx", *flags)
        with open(folder + "/manifest.json") as manifest:
            return folder, json.load(manifest)["dims"]

    def benched(*flags):
        return answer("bench", folder, "--time", "0.01s", *flags)["dims"]

    decoder("total")
    folder, dims = compiled()
    assert dims == {"b": [1, 1], "s": [1, 128], "total": [129, 128], "p": [128, 0]}, dims
    assert benched() == {"b": 1, "s": 1, "total": 129, "p": 128}
    assert benched("--dim", "k:1=32") == {"b": 1, "s": 1, "total": 33, "p": 32}
    assert benched("--dim", "mask:-1=9", "--dim", "p=5") == {"b": 1, "s": 4, "total": 9, "p": 5}
    assert benched("--shape", "x=2x3x8") == {"b": 2, "s": 3, "total": 131, "p": 128}
    refused("no input has a free dimension", "bench", folder, "--dim", "k:2=4")
    _, dims = compiled("--dim", "v:1=32,64", "--dim", "s=1")
    assert dims == {"b": [1, 1], "s": [1, 1], "total": [33, 65], "p": [32, 64]}, dims
    refused("no free dimension", "tasks", "m.onnx", "--dim", "k:3=4")

    decoder("s", merged=True)
    folder, dims = compiled()
    assert dims["mask_1"] == [129, 128], dims
    model = runpy.run_path(folder + "/model.py")["Model"]()
    x, mask, k = rand(2, 3, 8), rand(2, 7), rand(2, 4, 8)
    grown = np.hstack([k, x])
    expect(model(x, mask, k, k, True), grown * mask[..., None], grown, grown)
    expect(model(x, mask[:, :3], k[:, :0], k[:, :0], False), -x * mask[:, :3, None], x, -x)


globals()[sys.argv[1]]()
