"""Quantised operators, each alone. A case ends in quantised tensors, whose step is known."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from harness import EXPORTED, Case, Function
from small_cases import CASES, enrolled, on
from torch import Tensor, nn
from torch.ao import quantization
from torch.ao.nn import intrinsic
from torch.ao.quantization.fx import _decomposed  # noqa: F401 (defines quantized_decomposed)
from torch.nn import functional as F
from torchao import quantization as ao
from torchvision.models import quantization as quantizable

Q, D = torch.ops.quantized, torch.ops.quantized_decomposed
TRACED = ("traced", "frozen")
IMAGE, LINE = (2, 4, 7, 8), (2, 4, 9)

Functions = dict[str, Callable[..., Any]]
Layers = dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]]


def in_place_through_a_view(q: Tensor) -> Tensor:
    q[:, 1:].relu_()
    return q


UNARY: Functions = {
    "relu": torch.relu,
    "relu_": torch.relu_,
    "relu_view": in_place_through_a_view,
    "relu6": lambda q: Q.relu6(Q.mul_scalar(q, 4.0)),
    "relu6_": lambda q: Q.relu6(Q.mul_scalar(q, 4.0), True),
    "hardtanh": lambda q: F.hardtanh(q, -0.5, 1.0),
    "clamp": lambda q: q.clamp(-1, 0.7),
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "hardsigmoid": F.hardsigmoid,
    "leaky_relu": lambda q: F.leaky_relu(q, 0.2),
    "gelu": F.gelu,
    "own_sigmoid": lambda q: Q.sigmoid(q, 0.005, 3),
    "own_leaky_relu": lambda q: Q.leaky_relu(q, 0.1, False, 0.02, 30),
    "hardswish": lambda q: Q.hardswish(q, 0.02, 20),
    "elu": lambda q: Q.elu(q, 0.02, 60, 0.8),
    "celu": lambda q: Q.celu(q, 0.02, 60, 0.8),
    "threshold": lambda q: Q.threshold(q, 0.5, -1.0),
    "softmax": lambda q: Q.softmax(q, 1, 1 / 256, 0),
    "max_pool2d": lambda q: F.max_pool2d(q, 3, 2, 1),
    "max_pool2d_ceil": lambda q: F.max_pool2d(q, 2, 3, ceil_mode=True),
    "max_pool1d": lambda q: F.max_pool1d(q.flatten(2), 4, 2, 2),
    "avg_pool2d": lambda q: F.avg_pool2d(q, 3, 2, 1),
    "avg_pool2d_inside": lambda q: F.avg_pool2d(q, 3, 2, 1, count_include_pad=False),
    "adaptive_avg_pool2d": lambda q: F.adaptive_avg_pool2d(q, (3, 2)),
    "mean": lambda q: q.mean([2, 3]),
    "mean_keepdim": lambda q: q.mean(1, keepdim=True),
    "nearest": lambda q: F.interpolate(q, scale_factor=2.0),
    "bilinear": lambda q: F.interpolate(q, size=(9, 12), mode="bilinear"),
    "bilinear_corners": lambda q: F.interpolate(q, (9, 5), mode="bilinear", align_corners=True),
    "views": lambda q: q.permute(0, 2, 3, 1).contiguous().view(q.size(0), -1, 4)[:, 1::2].squeeze(),
    "chunk": lambda q: q.chunk(2, 1)[1].transpose(1, 2).reshape(2, -1).unsqueeze(0).clone(),
    "channel_shuffle": lambda q: F.channel_shuffle(q, 2),
    "pad": lambda q: F.pad(q, (1, 2, 0, 1), value=0.5),
    "reflect": lambda q: F.pad(q, (1, 2, 2, 1), "reflect"),
    "cat_relu": lambda q: Q.cat_relu([q, q], 0, None, None),
}
WITH_NUMBERS: Functions = {
    f"{name}({number})": partial(getattr(Q, name), b=number)
    for name in ("add_scalar", "add_scalar_relu", "mul_scalar", "mul_scalar_relu", "add", "mul")
    for number in (0.5, -0.8, 7.0, -7.0, 0.0)
}

BINARY: Functions = {
    "add": lambda a, b: Q.add(a, b, 0.05, 110),
    "add_relu": lambda a, b: Q.add_relu(a, b, 0.02, 5),
    "add_saturated": lambda a, b: Q.add(a, b, 0.005, 110),
    "mul": lambda a, b: Q.mul(a, b, 0.04, 130),
    "mul_relu": lambda a, b: Q.mul_relu(a, b, 0.02, 7),
    "mul_broadcast": lambda a, b: Q.mul(a, b.mean([2, 3], keepdim=True), 0.01, 100),
    "cat": lambda a, b: Q.cat([a, b, a], 1, 0.025, 100),
    "plain_cat": lambda a, b: torch.cat([a, b], 2),
    "matmul": lambda a, b: Q.matmul(a, b.transpose(2, 3), 0.08, 125),
}

LAYERS: Layers = {
    "conv2d": (lambda: nn.Conv2d(4, 6, 3, padding=1), IMAGE),
    "conv2d_odd": (lambda: nn.Conv2d(4, 6, (3, 2), (2, 1), (0, 1), (1, 2), 2, False), IMAGE),
    "conv2d_reflect": (lambda: nn.Conv2d(4, 6, 3, padding=1, padding_mode="reflect"), IMAGE),
    "conv2d_relu": (lambda: intrinsic.ConvReLU2d(nn.Conv2d(4, 5, 1), nn.ReLU()), IMAGE),
    "depthwise": (lambda: nn.Conv2d(16, 16, 3, 2, 1, groups=16), (1, 16, 9, 9)),
    "conv1d": (lambda: nn.Conv1d(4, 6, 3, 2, 1), LINE),
    "conv1d_relu": (lambda: intrinsic.ConvReLU1d(nn.Conv1d(4, 6, 3, dilation=2), nn.ReLU()), LINE),
    "conv3d": (lambda: nn.Conv3d(2, 3, 2, padding=(0, 1, 1)), (1, 2, 3, 4, 5)),
    "linear": (lambda: nn.Linear(9, 5), LINE),
    "linear_relu": (lambda: intrinsic.LinearReLU(nn.Linear(9, 5, False), nn.ReLU()), (3, 9)),
}
PER_TENSOR_LAYERS: Layers = {
    "conv_transpose2d": (lambda: nn.ConvTranspose2d(4, 3, 3, 2, 1, (1, 0)), IMAGE),
    "batch_norm": (lambda: nn.BatchNorm2d(4), IMAGE),
    "layer_norm": (lambda: nn.LayerNorm(9), LINE),
    "group_norm": (lambda: nn.GroupNorm(2, 4), IMAGE),
    "instance_norm": (lambda: nn.InstanceNorm2d(4, affine=True), IMAGE),
    "global_pool": (lambda: nn.AdaptiveAvgPool2d((1, 1)), (1, 16, 64, 64)),
}


def quantized(x: Tensor, place: int, dtype: torch.dtype) -> Tensor:
    middle = 120 if dtype == torch.quint8 else -8
    return torch.quantize_per_tensor(x, 0.03 + 0.007 * place, middle - 9 * place, dtype)


def functions_case(functions: Sequence[Callable[..., Any]], count: int, dtype: torch.dtype) -> Case:
    def each(*inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(f(*(quantized(x, i, dtype) for i, x in enumerate(inputs))) for f in functions)

    return Case(Function(each), tuple(torch.randn(IMAGE) for _ in range(count)), TRACED)


def converted(module: nn.Module, x: Tensor, per_channel: bool = True) -> Any:
    """Activations get 7 bits, so that PyTorch's own sums do not saturate on CPUs without VNNI."""
    weights = "default_per_channel_weight_observer" if per_channel else "default_weight_observer"
    module.eval().qconfig = quantization.QConfig(
        quantization.default_observer, getattr(quantization, weights)
    )
    quantization.prepare(module, inplace=True)
    module(x)
    return quantization.convert(module)


def layer_case(make: Callable[[], nn.Module], shape: tuple[int, ...], per_channel: bool) -> Case:
    layer, x = make(), torch.randn(shape)
    for parameter in layer.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    module = converted(nn.Sequential(quantization.QuantStub(), layer), x, per_channel)
    return Case(module, (x,), TRACED)


for name, function in (UNARY | WITH_NUMBERS).items():
    CASES[f"quantized_{name}"] = partial(functions_case, [function], 1, torch.quint8)
for name, function in BINARY.items():
    CASES[f"quantized_{name}"] = partial(functions_case, [function], 2, torch.quint8)
for name, layer in (LAYERS | PER_TENSOR_LAYERS).items():
    CASES[f"quantized_{name}"] = partial(layer_case, *layer, False)
for name, layer in LAYERS.items():
    CASES[f"quantized_{name}_per_channel"] = partial(layer_case, *layer, True)


@enrolled
def quantized_conv_transpose1d() -> Case:
    """The x86 engine's result is 70 steps from the real convolution's, so QNNPACK's is used."""
    engine, torch.backends.quantized.engine = torch.backends.quantized.engine, "qnnpack"
    case = layer_case(lambda: nn.ConvTranspose1d(4, 3, 3, 2), LINE, per_channel=False)
    torch.backends.quantized.engine = engine
    return case


@enrolled
def quantized_signed() -> Case:
    names = ("relu", "sigmoid", "tanh", "max_pool2d", "avg_pool2d", "mean", "nearest", "pad")
    functions = [*(UNARY[name] for name in names), *WITH_NUMBERS.values()]
    return functions_case(functions, 1, torch.qint8)


@on([1, 8, 4, 4], forms=TRACED)
def quantized_ties(x: Tensor) -> Any:
    """These must be equal, although many of their values lie halfway between two steps."""
    results = [
        torch.quantize_per_tensor((torch.round(x * 30) + 0.5) * 0.03, 0.03, 120, torch.quint8)
    ]
    results.append(F.avg_pool2d(quantized(x, 0, torch.quint8), 2))
    for place in (0, 1):  # an even zero point, and an odd one
        q = quantized(x, place, torch.quint8)
        results += [
            F.adaptive_avg_pool2d(q, 2),
            q[..., :2].mean(3),
            F.interpolate(q, scale_factor=2.0, mode="bilinear"),
        ]
    return tuple(y.int_repr() for y in results)


@enrolled
def quantized_input() -> Case:
    x = quantized(torch.randn(1, 16, 64, 64) + torch.randn(16, 1, 1), 0, torch.quint8)
    return Case(nn.AdaptiveAvgPool2d((1, 1)), (x,), ["traced"])


@enrolled
def quantized_block() -> Case:
    block = quantizable.resnet.QuantizableBasicBlock(4, 4).eval()
    block.fuse_model()
    head = (nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(), nn.Linear(4, 3))
    x = torch.randn(IMAGE)
    module = converted(nn.Sequential(quantization.QuantStub(), block, *head), x)
    return Case(module, (x,), [*TRACED, "scripted"])


def dynamic_case(qconfig: Any, dtype: torch.dtype) -> Case:
    """Its result is not quantised, so it must match closely, on all sorts of range."""
    module = quantization.quantize_dynamic(
        nn.Sequential(nn.Linear(9, 5)), {nn.Linear: qconfig}, dtype
    )
    x = torch.randn(LINE)
    others = [(x.abs() + 1,), (-x.abs(),), (x * 0,), (x * 1e-4,)]
    return Case(module, (x,), TRACED, other_inputs=others)


for name, dtype in (
    ("default", torch.qint8),
    ("per_channel", torch.qint8),
    ("float16", torch.float16),
):
    qconfig = getattr(quantization, f"{name}_dynamic_qconfig")
    CASES[f"quantized_dynamic_{name}"] = partial(dynamic_case, qconfig, dtype)


@enrolled
def quantized_embedding() -> Case:
    settings = {nn.Embedding: quantization.float_qparams_weight_only_qconfig}
    module = quantization.quantize_dynamic(nn.Sequential(nn.Embedding(130, 32)), settings)
    return Case(module, (torch.randint(130, (2, 5)),), TRACED)


@enrolled
def quantized_weights_only() -> Case:
    """One layer for each of torchao's forms, which are tensor subclasses until decomposed."""
    groups = ao.PerGroup(32)
    configs = [
        ao.Int8WeightOnlyConfig(),
        ao.Int8WeightOnlyConfig(granularity=groups),
        ao.IntxWeightOnlyConfig(torch.int4, groups, ao.MappingType.ASYMMETRIC),
    ]
    module = nn.Sequential(*(nn.Linear(64, 64) for _ in configs))
    for layer, config in zip(module, configs, strict=True):
        ao.quantize_(layer, config)
    return Case(module, (torch.randn(3, 64),), ["exported"])


@enrolled
def quantized_int8pack() -> Case:
    w, scales = torch.randint(-128, 128, (64, 64), dtype=torch.int8), torch.rand(64)
    product = Function(lambda x: torch.ops.aten._weight_int8pack_mm(x, w, scales))
    return Case(product, (torch.randn(3, 64),), EXPORTED)


SCALES, ZERO_POINTS = torch.tensor([0.01, 0.02, 0.03, 0.04]), torch.tensor([-3, 0, 5, 20])


@on(list(IMAGE), forms=TRACED)
def quantized_by_hand(x: Tensor) -> Any:
    per_channel = torch.quantize_per_channel(x, SCALES.double(), ZERO_POINTS, 1, torch.qint8)
    return (
        per_channel.dequantize(),
        per_channel.int_repr(),
        torch.fake_quantize_per_tensor_affine(x, 0.05, 3, -20, 30),
        torch.fake_quantize_per_channel_affine(x, SCALES, ZERO_POINTS.int(), 1, -50, 60),
    )


@on(list(IMAGE), forms=EXPORTED)
def quantized_decomposed(x: Tensor) -> Any:
    results = []
    for limits in ((0, 255, torch.uint8), (-100, 90, torch.int8), (-3000, 3000, torch.int32)):
        stored = D.quantize_per_tensor(x, 0.013, 7, *limits)
        results += [stored, D.dequantize_per_tensor(stored, 0.013, 7, *limits)]
    limits = (-127, 127, torch.int8)
    stored = D.quantize_per_channel(x, SCALES, ZERO_POINTS, 1, *limits)
    return (
        *results,
        stored,
        D.dequantize_per_channel(stored, SCALES, ZERO_POINTS, 1, *limits),
        D.dequantize_per_channel(stored, SCALES, None, 1, *limits, out_dtype=torch.float16),
    )


@on([2, 8], forms=EXPORTED, tolerance=1e-6)
def quantized_decomposed_dynamic(x: Tensor) -> Any:
    limits = (-128, 127, torch.int8)
    chosen = D.choose_qparams.tensor(x, -128, 127, 1e-7, torch.int8)
    stored = D.quantize_per_tensor.tensor(x, *chosen, *limits)
    results = [*chosen, stored, D.dequantize_per_tensor.tensor(stored, *chosen, *limits)]
    results += D.choose_qparams_symmetric.tensor(x, 0, 255, 1e-7, torch.uint8)
    for choose in (D.choose_qparams_per_token, D.choose_qparams_per_token_asymmetric):
        chosen = choose(x, torch.int8)
        stored = D.quantize_per_token(x, *chosen, *limits)
        results += [stored, D.dequantize_per_token(stored, *chosen, *limits, x.dtype)]
    groups = (SCALES.view(2, 2), ZERO_POINTS.view(2, 2), *limits, 4)
    stored = D.quantize_per_channel_group(x, *groups)
    return *results, stored, D.dequantize_per_channel_group(stored, *groups, x.dtype)
