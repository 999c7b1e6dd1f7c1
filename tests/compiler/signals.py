"""Compiles graphs of Fourier transforms, random operators and a vocoder's layers, and holds them
to NumPy and to the laws of their distributions.

Usage: signals.py GROUP, in an empty folder, with $HONE set.
"""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.numpy_helper
import onnx.parser
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal, assert_raises_regex
from numpy.typing import NDArray

Array = NDArray[Any]
RANDOM = np.random.default_rng(0)
COUNT = 200_000


def hone(*arguments: str) -> None:
    done = subprocess.run([os.environ["HONE"], *arguments], capture_output=True, text=True)
    if done.returncode:
        raise ValueError(done.stderr)


def compiled(inputs: str, outputs: str, body: str, threads: int = 2, **constants: Any) -> Any:
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17]> g ({inputs}) => () {{ {body} }}'
    )
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, outputs.split()))
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    onnx.save(model, "m.onnx")
    hone("compile", "m.onnx", "--threads", str(threads), "-o", f"out{threads}")
    return runpy.run_path(f"out{threads}/model.py")["Model"]


def pairs(z: Array) -> Array:
    return np.stack([z.real, z.imag], -1)


def transforms() -> None:
    model = compiled(
        "double[r,n,2,2] z, float[r,m,1] x, int64 length, float[w] window",
        "forward inverse half real frames",
        """forward = DFT(z, length) inverse = DFT<inverse=1>(z, length)
        half = DFT<onesided=1>(x, length) real = DFT<inverse=1, onesided=1>(z, length)
        frames = STFT(x, hop, window)""",
        hop=7,
    )()
    for length in (*range(1, 20), 47, 53, 60, 64, 106, 343, 400, 1009, 8192):
        for rows in (0, 1, 3, 21):
            given = max(length + {3: -2, 21: 2}.get(rows, 0), 1)
            z, window = RANDOM.standard_normal((rows, given, 2, 2)), RANDOM.random(length, "f4")
            x = RANDOM.standard_normal((rows, length + 15, 1), "f4")
            got, whole = model(z, x, length, window), z[..., 0] + 1j * z[..., 1]
            frames = sliding_window_view(x[..., 0], length, 1)[:, ::7] * window
            wanted = {
                "forward": pairs(np.fft.fft(whole, length, 1)),
                "inverse": pairs(np.fft.ifft(whole, length, 1)),
                "half": pairs(np.fft.rfft(x[..., 0].astype("f8"), length)),
                "real": np.fft.irfft(whole, length, 1)[..., None],
                "frames": pairs(np.fft.rfft(frames.astype("f8"))),
            }
            for name, want in wanted.items():
                bound = 1e-11 if got[name].dtype == "f8" else 1e-7
                assert_allclose(got[name], want, bound, 1e-11, err_msg=f"{name} {rows}x{length}")
            assert not got["half"][:, [0, 0 if length % 2 else -1], 1].any()
    x[1, 5] = np.nan
    spoiled = np.isnan(model(z, x, length, window)["half"])
    assert spoiled[1].any(-1).all() and not spoiled[[0, *range(2, rows)]].any()
    assert_raises_regex(ValueError, "length of the transform", model, z, x, 0, window)


def phases() -> None:
    """The atan2 of PyTorch's exporter, which as written is -pi on the negative axis."""
    atan2 = """y# = DFT<onesided=1>(x, n#) re# = Gather<axis=2>(y#, first)
        im# = Gather<axis=2>(y#, second) q# = Div(im#, re#) a# = Atan(q#) up# = Add(a#, pi)
        down# = Sub(a#, pi) above# = Greater(im#, zero) left# = Less(re#, zero)
        turned# = Where(above#, up#, down#) phase# = Where(left#, turned#, a#) """
    body = atan2.replace("#", "20") + atan2.replace("#", "16")
    numbers = {"first": 0, "second": 1, "pi": np.float32(np.pi), "zero": np.float32(0)}
    model = compiled("float[r,20,1] x", "phase20 phase16", body, 1, n20=20, n16=16, **numbers)()
    x = RANDOM.standard_normal((50, 20, 1), "f4")
    got, (long, short) = model(x), (np.angle(np.fft.rfft(x[..., 0], n)) for n in (20, 16))
    assert_allclose(got["phase20"], long, 0, 1e-5)
    assert_allclose(got["phase16"], np.where(short == np.pi, -np.pi, short), 0, 1e-5)


def assert_share(hits: Array, chance: float) -> None:
    assert abs(hits.mean() - chance) <= 5 * np.sqrt(chance * (1 - chance) / hits.size)


def distributions() -> None:
    model = compiled(
        "float[n] x, float ratio, bool training",
        "normal wide uniform half coin classes dropped mask",
        f"""normal = RandomNormalLike<mean=1.0, scale=2.0>(x)
        wide = RandomNormal<shape=[{COUNT}], dtype=11>()
        uniform = RandomUniform<shape=[400, 500], low=-1.0, high=3.0>()
        half = RandomUniformLike<dtype=10>(x) coin = Bernoulli<dtype=9>(x)
        classes = Multinomial<sample_size={COUNT}>(logits)
        dropped, mask = Dropout(x, ratio, training)""",
        logits=np.array([[500, -np.inf, 500 + np.log(3), -np.inf], [-np.inf, 0, 0, 0]], "f4"),
    )(seed=1)
    x = np.full(COUNT, 0.3, "f4")
    got = model(x, 0.25, True)
    for z in (got["normal"] - 1) / 2, got["wide"]:
        for bound, chance in (-3, 0.00135), (-1, 0.158655), (0, 0.5), (2, 0.97725):
            assert_share(z < bound, chance)
        assert_share((z[1:] < 0) == (z[:-1] < 0), 0.5)
    assert_share((got["normal"] < 1) == (got["wide"] < 0), 0.5)
    for u in (got["uniform"] + 1) / 4, got["half"]:
        assert u.min() >= 0 and u.max() < 1
        assert_share(u < 0.125, 0.125)
    assert_share(got["coin"], 0.3)
    for row, chances in zip(
        got["classes"], ([0.25, 0, 0.75, 0], [0, 1 / 3, 1 / 3, 1 / 3]), strict=True
    ):
        for label, chance in enumerate(chances):
            assert_share(row == label, chance)
    assert_share(got["mask"], 0.75)
    assert_allclose(got["dropped"], got["mask"] * 0.4, 1e-6)
    assert_array_equal(model(x, 0.25, False)["dropped"], x)
    assert_raises_regex(ValueError, "ratio", model, x, 1.0, True)


def seeds() -> None:
    graph = (
        "float[n] x",
        "a b own turned trips",
        """a = RandomNormalLike(x) b = RandomNormalLike(x) own = RandomUniformLike<seed=3.0>(x)
        square = RandomUniform<shape=[300, 300]>() t = Transpose(square) turned = Sub(square, t)
        trips = Loop(three, yes) <body = body (int64 i, bool go) => (bool on, float[4] u) {
            on = Identity(go) u = RandomUniform<shape=[4]>() }>""",
    )
    alone, shared = (compiled(*graph, threads, three=3, yes=True) for threads in (1, 2))
    x, model = np.zeros(COUNT, "f4"), shared(seed=7)
    first, second = model(x), model(x)
    assert (first["a"] != first["b"]).any() and len(np.unique(first["trips"])) == 12
    assert_array_equal(first["turned"], -first["turned"].T)
    model.seed(7)
    np.save("x.npy", x)
    hone("run", "out2", "-i", "x=x.npy", "--seed", "7", "-o", "y.npz")
    for again in model(x), alone(seed=7)(x), np.load("y.npz"):
        for name in first:
            assert_array_equal(again[name], first[name], name)
            assert (first[name] != second[name]).mean() > 0.9
    others = [shared(seed=8)(x), shared()(x), shared()(x), first]
    assert len({other["a"].tobytes() for other in others}) == len(others)
    assert len({other["own"].tobytes() for other in others}) == 1
    assert_raises_regex(ValueError, "seed", model.seed, -1)


def refusals() -> None:
    for words, node in {
        "shape": "RandomNormal()",
        "negative": "RandomNormal<shape=[-2]>()",
        "float": "RandomUniformLike<dtype=7>(x)",
        "lower bound": "RandomUniformLike<low=2.0>(x)",
        "int32": "Multinomial<dtype=1>(x)",
        "complex number": "DFT<axis=0>(x)",
    }.items():
        assert_raises_regex(ValueError, words, compiled, "float[2,3] x", "y", f"y = {node}")


def convolved(x: Array, w: Array, dilation: int) -> Array:
    reach = (w.shape[2] - 1) * dilation
    windows = sliding_window_view(np.pad(x, ((0, 0), (0, 0), (reach // 2,) * 2)), reach + 1, 2)
    return np.asarray(np.einsum("nctk,fck->nft", windows[..., ::dilation], w, optimize=True))


def vocoder() -> None:
    """An upsampling, a norm that is spelled out, Snake and a dilated convolution."""
    up, w, bias = (RANDOM.standard_normal(s, "f4") / 8 for s in ((8, 32, 8), (32, 32, 7), 32))
    model = compiled(
        "float[1,8,n] x",
        "y",
        """u = ConvTranspose<strides=[4], pads=[2,2]>(x, up, bias)
        mean = ReduceMean<axes=[2]>(u) d = Sub(u, mean) dd = Mul(d, d)
        variance = ReduceMean<axes=[2]>(dd) deviation = Sqrt(variance) normal = Div(d, deviation)
        s = Sin(normal) ss = Mul(s, s) snake = Add(normal, ss)
        c = Conv<dilations=[3], pads=[9,9]>(snake, w, bias) y = Add(c, u)""",
        up=up,
        w=w,
        bias=bias,
    )()
    assert "winograd_line" in str(json.loads(Path("out2/manifest.json").read_text())["kernels"])
    for length in 1, 30, 3001:
        x = RANDOM.standard_normal((1, 8, length), "f4")
        u = np.zeros((1, 32, 4 * length + 4)) + bias[:, None]
        for tap in range(8):
            u[..., tap : tap + 4 * length : 4] += up[..., tap].T @ x
        u = u[..., 2:-2]
        normal = (u - u.mean(2, keepdims=True)) / u.std(2, keepdims=True)
        want = convolved(normal + np.sin(normal) ** 2, w, 3) + bias[:, None] + u
        assert_allclose(model(x)["y"], want, 1e-4, 1e-4)


def offset_weights() -> None:
    """Weights that are not centred need the sum of each window, in which padding counts as 0."""
    w = RANDOM.integers(0, 256, (5, 21, 5), "u1")
    model = compiled(
        "uint8[b,21,n] x, uint8 zero",
        "y",
        "y = ConvInteger<dilations=[2], pads=[4,4], strides=[3]>(x, w, zero, offset)",
        w=w,
        offset=np.uint8(77),
    )()
    for length in 1, 200:
        x = RANDOM.integers(0, 256, (2, 21, length), "u1")
        want = convolved(x.astype("i8") - 100, w.astype("i8") - 77, 2)
        assert_array_equal(model(x, 100)["y"], want[..., ::3])


if __name__ == "__main__":
    globals()[sys.argv[1]]()
