"""Fixtures of the com.microsoft operators. NumPy stands in where ONNX Runtime has no CPU kernel."""

import math
from functools import partial
from typing import Any

import numpy as np
from bundle import Bundle
from cases import Array

DOMAIN = "com.microsoft"


def noise(b: Bundle, *shape: int) -> Array:
    """Unlike `Bundle.data`, it leaves no ties for a quantisation to break."""
    return b.random.standard_normal(shape).astype(np.float32)


def stored(b: Bundle, dtype: Any, *shape: int) -> Array:
    """Signed values stay within 7 bits, past which ONNX Runtime's products may saturate."""
    low, high = (0, 256) if dtype == np.uint8 else (-64, 64)
    return np.asarray(b.random.integers(low, high, shape), dtype)


def quantization(b: Bundle, scale: Any, zero: Any, dtype: Any = np.uint8) -> list[str]:
    return [b.constant(scale, np.float32), b.constant(zero, dtype)]


def softmax(x: Array) -> Array:
    return np.asarray(np.exp(x) / np.exp(x).sum(-1, keepdims=True))


def group_norm(x: Array, scale: Array, shift: Array) -> Array:
    """In two groups, with channels last."""
    parts = x.reshape(len(x), -1, 2, x.shape[-1] // 2)
    parts = (parts - parts.mean((1, 3), keepdims=True)) / np.sqrt(
        parts.var((1, 3), keepdims=True) + np.float32(1e-5)
    )
    return np.asarray(parts.reshape(x.shape) * scale + shift)


def fused_norms() -> Bundle:
    b = Bundle(6)
    add = partial(b.add, domain=DOMAIN)
    x, skip = b.given(b.data([2, 3, 8]), free=[1]), b.given(b.data([1, 3, 8]))
    gamma, beta, bias = (b.constant(b.data([8])) for _ in range(3))
    b.add("SimplifiedLayerNormalization", [x, gamma], 2, epsilon=0.01)
    add("SkipLayerNormalization", [x, skip, gamma, beta, bias], 4)
    add("SkipLayerNormalization", [x, x, gamma], epsilon=0.1)
    add("SkipSimplifiedLayerNormalization", [x, skip, gamma, bias], 4)

    ids, segments, places = (b.given(np.abs(b.data([2, 3], np.int32)) % n) for n in (5, 2, 4))
    mask = b.given([[1, 1, 0], [1, 0, 0]], np.int32)
    tables = [b.constant(b.data([n, 8])) for n in (5, 4, 2)]
    add("EmbedLayerNormalization", [ids, segments, *tables, gamma, beta, mask], 3)
    add("EmbedLayerNormalization", [ids, "", *tables[:2], "", gamma, beta, "", places], 2)
    tables = [b.constant(stored(b, np.uint8, *s)) for s in ([5, 8], [4, 8], [2, 8], [8], [8])]
    scales, zeros = zip(*(quantization(b, n / 300, 100 + n) for n in range(1, 6)), strict=True)
    add("QEmbedLayerNormalization", [ids, segments, *tables, mask, *scales, *zeros], 2)

    image, scale, shift, row = b.data([2, 2, 3, 4]), b.data([4]), b.data([4]), b.data([2, 4])
    weights = [b.constant(scale), b.constant(shift)]
    y = group_norm(image, scale, shift).transpose(0, 3, 1, 2)
    first = b.given(image.transpose(0, 3, 1, 2).copy())
    add("GroupNorm", [first, *weights], [y.copy()], groups=2, activation=0, channels_last=0)
    total = image + row[:, None, None] + shift
    y = group_norm(total, scale, shift)
    inputs = [b.given(image), *weights, b.given(row), weights[1]]
    add("SkipGroupNorm", inputs, [y / (1 + np.exp(-y)), total], groups=2, activation=1)
    for inner, term in enumerate((b.data([1, 1, 3, 4]), b.data([2, 1, 1, 4]))):
        y = softmax(image + term)
        add("BiasSoftmax", [inputs[0], b.given(term)], [y], axis=3, is_inner_broadcast=inner)
    return b


def fused_layers() -> Bundle:
    b = Bundle(7)
    add = partial(b.add, domain=DOMAIN)
    rows, row, matrix = b.data([2, 3, 4]), b.data([4]), b.data([4, 4])
    x, bias, w = b.given(rows, free=[0]), b.constant(row), b.constant(matrix)
    add("BiasGelu", [x, bias])
    add("FastGelu", [x, bias])
    add("FastGelu", [x])
    add("QuickGelu", [x])
    add("QuickGelu", [x], alpha=1.0)
    add("BiasAdd", [x, bias, x], [2 * rows + row])
    left, right = np.split(rows + row, 2, -1)
    gate = right * (1 + np.vectorize(math.erf)(right / math.sqrt(2))) / 2
    add("BiasSplitGelu", [x, bias], [(left * gate).astype(np.float32)])
    y = rows @ matrix + row
    y = y * (1 + np.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y**3))) / 2
    add("GemmFastGelu", [x, w, bias], [y])

    add("FusedMatMul", [x, x], transB=1, alpha=0.3)
    add("FusedMatMul", [x, x], transA=1, transBatchA=1, transBatchB=1)
    add("FusedMatMul", [x, bias], transB=1)
    add("TransposeMatMul", [x, w], transB=1)
    flat = b.given(b.data([3, 4]))
    add("FusedGemm", [flat, w, bias], activation="Relu", transB=1, beta=0.5)
    add("FusedGemm", [flat, w], activation="HardSigmoid", activation_alpha=0.4, activation_beta=0.1)

    pixels, filters = b.data([1, 4, 5, 5]), b.data([4, 4, 3, 3])
    inputs, pads = [b.given(pixels), b.constant(filters), bias], [1, 1, 1, 1]
    add("FusedConv", [*inputs, inputs[0]], activation="Relu", pads=pads)
    add("FusedConv", inputs, activation="Clip", activation_params=[-0.5, 1.0], strides=[2, 1])
    add("FusedConv", inputs[:2], activation="LeakyRelu", activation_params=[0.2])
    windows = np.lib.stride_tricks.sliding_window_view(pixels, (3, 3), (2, 3))
    y = np.einsum("ncyxij,fcij->nyxf", windows, filters) + row
    last = [b.given(np.moveaxis(pixels, 1, 3).copy()), b.constant(np.moveaxis(filters, 1, 3)), bias]
    add("NhwcConv", last, [y.copy()])
    add("NhwcMaxPool", [b.given(stored(b, np.uint8, 1, 5, 5, 2))], kernel_shape=[2, 3], pads=pads)
    return b


def packed_attention() -> Bundle:
    b = Bundle(8)
    add = partial(b.add, domain=DOMAIN, num_heads=2)
    bias = b.constant(b.data([24]))
    layer = [b.given(b.data([2, 3, 6]), free=[0, 1]), b.constant(b.data([6, 24])), bias]
    ends, spans = b.given([3, 1], np.int32, free=[0]), b.given([3, 2, 1, 0], np.int32)
    padding = b.given([[0, 0, 0, 1, 1], [1, 1, 1, 1, 0]], np.int32)
    past = b.given(b.data([2, 2, 2, 2, 4]), free=[3])
    add("Attention", layer, scale=0.8)
    add("Attention", [*layer, ends], mask_filter_value=-2.0)
    add("Attention", [*layer, spans], unidirectional=1, mask_filter_value=-2.0)
    add("Attention", [*layer, b.given(b.data([2, 3, 3]) > 0, np.int32)], mask_filter_value=-3.0)
    add("Attention", [*layer, padding, past], 2, unidirectional=1, mask_filter_value=-4.0)
    add("Attention", [*layer, ends, "", b.given(b.data([1, 2, 3, 3]))], qkv_hidden_sizes=[6, 6, 12])
    x, w = b.given(stored(b, np.uint8, 2, 3, 6)), b.constant(stored(b, np.int8, 6, 24))
    x_scale, x_zero = quantization(b, 0.01, 120)
    w_scale, w_zero = quantization(b, np.linspace(0.01, 0.02, 24), [0] * 24, np.int8)
    inputs = [x, w, bias, x_scale, w_scale, padding, x_zero, w_zero, past]
    add("QAttention", inputs, 2, unidirectional=1, mask_filter_value=-4.0)
    return b


def quantized_products(b: Bundle) -> None:
    add = partial(b.add, domain=DOMAIN)
    x, real = b.given(stored(b, np.uint8, 3, 5)), b.given(noise(b, 2, 3, 5), free=[1])
    of_x, of_y = quantization(b, 0.0213, 120), quantization(b, 0.0771, 130)
    w, bias = b.constant(stored(b, np.int8, 5, 5)), b.constant(b.data([5]))
    of_w = quantization(b, np.linspace(0.01, 0.02, 5), [0, 1, -2, 0, 3], np.int8)
    whole = b.constant(b.data([5], np.int32) * 50)
    add("QGemm", [x, *of_x, w, *of_w, whole, *of_y], transB=1, alpha=0.7)
    add("QGemm", [b.given(stored(b, np.uint8, 5, 2)), *of_x, w, *of_w], transA=1)
    add("MatMulIntegerToFloat", [x, w, of_x[0], of_w[0], of_x[1], of_w[1], bias])
    add("DynamicQuantizeMatMul", [real, w, *of_w, bias])
    add("DynamicQuantizeMatMul", [real, w, of_x[0]])
    weights = [b.constant(stored(b, np.int8, 2, n, 16)) for n in (5, 4)]
    each = quantization(b, np.linspace(0.005, 0.02, 32).reshape(2, 16), np.zeros((2, 16)), np.int8)
    inputs = [b.given(noise(b, 4, 1, 5), free=[0]), *weights, b.constant(b.data([2, 32]))]
    inputs += ["", "", "", "", *each, *quantization(b, [0.01, 0.02], [0, 3], np.int8)]
    add("DynamicQuantizeLSTM", inputs, 3, hidden_size=4, direction="bidirectional")
    image, filters = b.given(stored(b, np.uint8, 1, 4, 4, 3)), stored(b, np.int8, 5, 3, 3, 3)
    inputs = [image, *of_x, b.constant(filters), of_w[0], b.constant(0, np.int8), *of_y, whole]
    add("QLinearConv", inputs, channels_last=1, pads=[1, 0, 1, 0])


def qlinear() -> Bundle:
    b = Bundle(9)
    add = partial(b.add, domain=DOMAIN)
    pixels = stored(b, np.uint8, 1, 3, 4, 5)
    x = [b.given(pixels), *quantization(b, 0.0213, 120)]
    other = [b.given(stored(b, np.uint8, 1, 3, 1, 5)), *quantization(b, 0.0137, 99)]
    wide, unit = quantization(b, 0.0331, 130), quantization(b, 1 / 256, 0)
    signed = [b.given(stored(b, np.int8, 7)), *quantization(b, 0.0213, -3, np.int8)]
    add("QLinearAdd", [*x, *other, *wide])
    add("QLinearAdd", [*signed, *signed, wide[0]])
    add("QLinearMul", [*x, *other, *wide])
    add("QLinearSigmoid", [*x, *unit])
    add("QLinearLeakyRelu", [*x, *wide], alpha=0.2)
    add("QLinearSoftmax", [*x, *unit], axis=2, opset=13)
    add("QLinearSoftmax", [*x, *unit], axis=2, opset=11)
    add("QLinearConcat", [*wide, *x, *other], axis=2)
    add("QLinearWhere", [b.given(b.data([4, 5]) > 0), *x, *other, *wide])
    add("QLinearAveragePool", [*x, *wide], kernel_shape=[2, 2], pads=[1, 0, 0, 1])
    add("QLinearAveragePool", [*x, *wide], kernel_shape=[2, 3], channels_last=1)
    add("QLinearGlobalAveragePool", [*x, *wide], channels_last=1)
    mean = np.rint((pixels - 120.0).mean(2) * 0.0213 / 0.0331 + 130).astype(np.uint8)
    add("QLinearReduceMean", [*x, *wide], [mean], axes=[2], keepdims=0)
    add("DequantizeLinear", x)
    add("QuantizeLinear", [b.given(noise(b, 9)), *quantization(b, 0.001, 7, np.int16)])
    quantized_products(b)
    return b


def bundles() -> dict[str, Bundle]:
    return {
        make.__name__: make() for make in (fused_norms, fused_layers, packed_attention, qlinear)
    }
