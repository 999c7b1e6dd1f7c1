"""Small models, each of which takes one part of the readers through many of its forms."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from harness import EXPORTED, TYPES, Case, Function
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional as F
from torch.utils import _pytree
from torchvision.ops import nms, roi_align

CASES: dict[str, Callable[[], Case]] = {}


def on(*inputs: Any, **options: Any) -> Callable[[Callable[..., Any]], None]:
    """Enrols a function as a case. An input that is a list of sizes is a random f32 tensor."""

    def made(given: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(torch.randn(x) if isinstance(x, list) else x for x in given)

    def enrol(function: Callable[..., Any]) -> None:
        others = options.pop("other_inputs", [])
        CASES[function.__name__] = lambda: Case(
            Function(function), made(inputs), other_inputs=list(map(made, others)), **options
        )

    return enrol


def enrolled(make: Callable[[], Case]) -> None:
    CASES[make.__name__] = make


def operand(dtype: torch.dtype, rank: int) -> Tensor:
    """Values that overflow the narrow integers, and that f16 and bf16 must round."""
    values = torch.tensor([-7.3, 0, 100.6] if rank else 3.3, dtype=torch.float64)
    return (values if dtype.is_floating_point else values.long()).to(dtype)


SCALARS = (True, 3, 2.6)


def four_ways(x: Any, y: Any, condition: Tensor) -> list[Tensor]:
    return [torch.add(x, y), torch.mul(x, y), torch.div(x, y), torch.where(condition, x, y)]


def type_pairs(dtype: torch.dtype, form: str) -> Case:
    """One type, as a tensor and as a 0-d tensor, against every operand."""
    tensors = [operand(other, rank) for other in TYPES.values() for rank in (1, 0)]
    scalars = SCALARS[form == "traced" :]  # PyTorch fails to trace a bool
    own = 2 * list(TYPES.values()).index(dtype)

    def pairs(condition: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
        chosen = [(x, y) for x in inputs[own : own + 2] for y in (*inputs, *scalars)]
        chosen += [(x, y) for x in scalars for y in inputs[own : own + 2]]
        return tuple(z for x, y in chosen for z in four_ways(x, y, condition))

    return Case(Function(pairs), (torch.tensor([True, False, True]), *tensors), [form])


CASES |= {
    f"{form}_pairs_{name}": partial(type_pairs, dtype, form)
    for form in ("exported", "traced")
    for name, dtype in TYPES.items()
}


@on(*(operand(TYPES[name], 1) for name in ("i32", "i64", "f16", "f64")), operand(torch.float64, 0))
def promotion(i: Tensor, j: Tensor, h: Tensor, d: Tensor, s: Tensor) -> Any:
    return (
        *(2.5 * x + x for x in (i, j, d)),
        *(1.5 - i, 2 - j, torch.rsub(i, d, alpha=2), i * s, h * s, i // 2, i % -3, d // 0.7, i**2),
        *(torch.addcmul(i, j, d, value=2), torch.addcdiv(d, i, s, value=0.3), i.sum(), i > 0.5),
        *(torch.arange(5), torch.arange(0.5, 3), torch.arange(7, 0, -3, dtype=torch.int16)),
        *(torch.linspace(0, 1, 4), torch.linspace(-1, 2, 7, dtype=torch.float64)),
        *(torch.full((2,), 3), torch.full((2,), 0.1), torch.full_like(i, 2.7), torch.cat([i, h])),
        *(
            d.to(torch.int32),
            i.type_as(h),
            d.to(j),
            i.clamp(max=2.5),
            i.abs().sqrt(),
            (i > 0).cumsum(0),
        ),
    )


@on(torch.linspace(-4.1, 30, 23, dtype=torch.float64), tolerance=1e-14)
def f64_constants(x: Tensor) -> Any:
    return (
        *(F.elu(x, 0.3), F.celu(x, 0.7), F.selu(x), F.gelu(x), F.gelu(x, approximate="tanh")),
        *(F.softplus(x), F.softplus(x, 0.3, 2), (x * x * 1e-9).log1p() * 1e9, x.reciprocal()),
        *(x.norm(), x.norm(3), x.norm(0.7), F.normalize(x, dim=0), F.leaky_relu(x, 0.1)),
        *(F.hardswish(x), F.mish(x), F.layer_norm(x, (23,)), x.log_softmax(0), x * 0.1),
    )


@on([1, 3, 10], tolerance=0)
def max_pool1d(x: Tensor) -> Any:
    return (
        *(F.max_pool1d(x, 1), F.max_pool1d(x, 10), F.max_pool1d(x, 4, 2, 2), F.max_pool1d(x, 3)),
        *(
            F.max_pool1d(x, 3, 2, 1, 2),
            F.max_pool1d(x, 3, 2, ceil_mode=True),
            F.max_pool1d(x[0], 2),
        ),
        *F.max_pool1d(x, 3, 3, 1, 2, ceil_mode=True, return_indices=True),
    )


@on([2, 3, 9, 8], [1, 2, 5, 6, 7])
def pools(x: Tensor, v: Tensor) -> Any:
    return (
        *F.max_pool2d(x, (3, 2), padding=1, dilation=(1, 2), ceil_mode=True, return_indices=True),
        *F.max_pool3d(v, 2, (1, 2, 3), 1, ceil_mode=True, return_indices=True),
        *(F.max_pool3d(v[0], 2), F.avg_pool1d(x[0], 3, 2, 1), F.avg_pool3d(v, 2, 2, 1, True)),
        *(F.avg_pool2d(x, 3, 2, 1, True), F.avg_pool2d(x, 3, 2, 1, True, False)),
        F.avg_pool2d(x, 3, 2, 1, True, divisor_override=5),
        *(F.adaptive_avg_pool2d(x, size) for size in (1, (3, 4), (4, 5), (11, None))),
        *(F.adaptive_avg_pool1d(x[0], 3), F.adaptive_avg_pool3d(v, (2, 4, 3))),
        *F.adaptive_max_pool2d(x, (4, 3), return_indices=True),
    )


def paddings(x: Tensor) -> list[Tensor]:
    modes = ("constant", "reflect", "replicate", "circular")
    return [F.pad(x, (1, 2), value=-1.5), F.pad(x[0], (2, -1), "reflect")] + [
        F.pad(x, widths, mode) for mode in modes for widths in ((2, 1, 0, 3), (-1, 2, 1, -1))
    ]


def resizings(x: Tensor, size: Any) -> list[Tensor]:
    return [
        F.interpolate(x, mode=mode, **how)
        for mode in ("nearest", "nearest-exact", "bilinear", "bicubic")
        for how in ({"size": size}, {"scale_factor": (2, 1.7)})
    ] + [F.interpolate(x, size, mode="bilinear", align_corners=True)]


@on([1, 2, 5, 6])
def images(x: Tensor) -> Any:
    return (
        *paddings(x),
        *resizings(x, (7, 4)),
        *(F.interpolate(x, (3, 4), mode=mode, antialias=True) for mode in ("bilinear", "bicubic")),
        *(F.interpolate(x[0], 9, mode="linear"), F.interpolate(x, (2, 4), mode="area")),
        F.interpolate(x[None], scale_factor=1.5, mode="trilinear"),
        *(F.interpolate(x, scale_factor=3), F.interpolate(x[0, :1, None], scale_factor=41)),
    )


@on(
    [2, 2, 5, 6],
    [7, 4],
    forms=EXPORTED,
    dynamic_shapes=({0: Dim.DYNAMIC, 2: Dim.DYNAMIC, 3: Dim.DYNAMIC}, [Dim.DYNAMIC] * 2),
    other_inputs=[([3, 2, 9, 5], [4, 11])],
)
def run_time_sizes(x: Tensor, like: Tensor) -> Any:
    rows, columns = like.shape
    return (
        *paddings(x),
        *resizings(x, (rows, columns)),
        *(F.pad(x, (0, columns, rows // 2, 0)), F.adaptive_avg_pool2d(x, (3, 2))),
        *(F.max_pool2d(x, 3, 2, 1, ceil_mode=True), x.flatten(1)[:, 1:-2:3], x[..., -1]),
        *(torch.arange(rows) / columns, torch.ones(rows, columns).triu(1), rows * 2 + 1),
        *(like[like > 0], like.nonzero(), like.repeat(2, 1).view(-1, 2)),
    )


@on([4, 6], [6])
def in_place(x: Tensor, row: Tensor) -> Any:
    y = x * 2
    column, flat = y[:, 1], y.view(-1)
    y[1:].relu_()
    y.t()[2].add_(1)
    y[0, ::2] = row[:3]
    flat[5:9] *= 3
    left, right = y.chunk(2, 1)
    left.copy_(right * left)
    y[y > 3] = -1
    y[torch.tensor([3, 0]), 1:3] = torch.tensor([9.0, 8.0])
    y.diagonal().zero_()
    counts = torch.zeros(4, 6, dtype=torch.int32)
    counts[2:].add_(x[2:] > 0).unsqueeze_(0).mul_(2)
    copy = y.clone()
    y.reshape(2, 12)[1, 3] = 5
    row += 1
    return y, column, right + 1, counts, copy, row * 2


@on([4, 3], *(torch.tensor([2, 0]) for _ in range(10)), torch.tensor([-1, 1]))
def positions(x: Tensor, *indices: Tensor) -> Any:
    """PyTorch counts the last index from the end. It refuses a negative one in any other."""
    *i, back = indices
    return (
        *(F.embedding(i[0], x), x.index_select(1, i[1]), x.gather(0, i[2][None])),
        *(x.scatter(0, i[3][None], 1.0), x.scatter_add(0, i[4][None], x)),
        *(x.scatter_reduce(0, i[5][None], x, "amax"), x.index_add(0, i[6], x[:2])),
        *(x.index_copy(0, i[7], x[:2]), x.take_along_dim(i[8])),
        torch.ops.aten.max_unpool2d(x[None, :1, :2], i[9][None, None], [1, 4]),
        *(x[back], x.take(back), x.take_along_dim(back[:, None], 0), x.index_fill(0, back, 1.0)),
        x.index_put((back,), x[:2]),
    )


@on([3, 4, 5], torch.tensor([[2, 0], [-1, 1]]))
def indexing(x: Tensor, i: Tensor) -> Any:
    return (
        *(x[i], x[:, i], x[i, :, i], x[:, i, i[0]], x[..., None, 1:], x[-1, 1::2], x[5:]),
        *(x.index_put((i[0],), x[0], accumulate=True), x.gather(1, i.abs()[None]), x.flip(0, 2)),
        *(x.roll(2, 1), x.movedim(0, 2), x.unfold(2, 2, 2), x.repeat_interleave(2, 1)),
        *(*x.split([1, 3], 1), *x.unbind(), *x.topk(2), *x.max(1), x.argsort(), x.var(1)),
    )


@on(
    [3, 4],
    forms=EXPORTED,
    dynamic_shapes=({0: Dim("n")},),
    other_inputs=[(-torch.ones(5, 4),), (torch.ones(2, 4),)],
)
def control(x: Tensor) -> Any:
    def positive(x: Tensor) -> tuple[Tensor, Tensor]:
        return torch.cond(x.shape[0] > 2, torch.sin, torch.cos, (x,)), x.sum(0)

    with torch.no_grad():
        x = x * 1.5
    chosen = torch.cond(x.sum() > 0, positive, lambda x: (x * x.shape[0], x[0] + 1), (x,))
    doubled = torch.while_loop(
        lambda n, y: y.abs().sum() < 100, lambda n, y: (n + 1, y * 2), (torch.tensor(0), x)
    )
    return chosen, doubled


class Weights(nn.Module):
    """Tied, transposed, offset and repeated weights, and nested inputs and outputs."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.head = nn.Embedding(7, 4), nn.Linear(4, 7)
        self.head.weight = self.embedding.weight
        self.whole = nn.Parameter(torch.randn(6, 8))
        self.corner = nn.Parameter(self.whole.data[1:5, 2::2].t())
        self.register_buffer("repeated", torch.randn(3).expand(2, 3), persistent=False)
        self.plain = torch.arange(9.0)[2:9:2]

    def forward(self, batch: dict[str, Any], scale: float) -> dict[str, Any]:
        x = self.embedding(batch["ids"]) * scale + self.plain
        first, second = batch["pair"]
        mixed = F.linear(x, self.corner) + self.repeated
        return {"logits": self.head(x), "rest": [mixed, None, {"sum": first + second}, x, x]}


@enrolled
def weights() -> Case:
    batch = {"ids": torch.tensor([5, 0]), "pair": (torch.randn(2), torch.randn(2))}
    return Case(Weights(), (batch, 0.5), EXPORTED)


def network_1d() -> nn.Module:
    return nn.Sequential(
        *(
            nn.Conv1d(4, 16, 5, padding=2),
            nn.BatchNorm1d(16),
            nn.ReLU(inplace=True),
            nn.MaxPool1d(2),
        ),
        *(nn.Conv1d(16, 24, 3, dilation=2), nn.ReLU(), nn.MaxPool1d(3, 2, 1)),
        *(nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Dropout(), nn.Linear(24, 5)),
    )


def side_by_side(shape: list[int], *layers: nn.Module) -> Case:
    for layer in layers:
        for name, tensor in layer.state_dict().items():
            if tensor.is_floating_point():
                tensor.copy_(
                    torch.rand_like(tensor) + 0.5 if "var" in name else torch.randn_like(tensor) / 3
                )
    together = Function(lambda x: tuple(layer(x) for layer in layers), *layers)
    return Case(together, (torch.randn(shape),))


@enrolled
def layers() -> Case:
    return side_by_side(
        [2, 4, 6, 6],
        *(
            nn.Conv2d(4, 2, (2, 3), padding="same", dilation=(3, 1)),
            nn.Conv2d(4, 4, 3, 2, 1, groups=4),
        ),
        *(nn.ConvTranspose2d(4, 2, 3, 2, 1, 1, groups=2), nn.Conv3d(2, 1, 2), nn.PReLU(4)),
        *(nn.BatchNorm2d(4), nn.BatchNorm2d(4, affine=False, track_running_stats=False)),
        *(
            nn.GroupNorm(2, 4),
            nn.InstanceNorm2d(4, affine=True),
            nn.LayerNorm([6, 6]),
            nn.RMSNorm(6),
        ),
        *(
            nn.PixelShuffle(2),
            nn.PixelUnshuffle(3),
            nn.Unfold(2, 2, 1, 3),
            nn.GLU(1),
            nn.Softmax(1),
        ),
    )


@enrolled
def sequences() -> Case:
    return side_by_side(
        [2, 3, 4],
        nn.LSTM(4, 3, 2, batch_first=True, bidirectional=True),
        *(nn.GRU(4, 3, bias=False), nn.RNN(4, 2, nonlinearity="relu")),
        nn.TransformerEncoderLayer(4, 2, 8, batch_first=True),
    )


@on([1, 4, 3, 8], [1, 2, 5, 8], torch.tensor([[1, 0, 1, 1, 0], [0] * 5, [1] * 5]).bool())
def attention(q: Tensor, k: Tensor, mask: Tensor) -> Any:
    attend = partial(F.scaled_dot_product_attention, q, k, k * 2, enable_gqa=True)
    return attend(), attend(mask), attend(mask * 0.5, scale=0.2), attend(is_causal=True)


@enrolled
def attention_with_nan() -> Case:
    """The last key is NaN in one head, and a value in the other. One query may see no key."""

    def attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Any:
        attend = partial(F.scaled_dot_product_attention, q, k, v)
        return attend(mask).nan_to_num(9), attend(is_causal=True).nan_to_num(9)

    q, k, v = (torch.randn(1, 3, 20, 16) for _ in range(3))
    k[0, 0, -1, 0] = v[0, 1, 0, 0] = torch.nan
    return Case(Function(attend), (q, k, v, torch.ones(20, 20).tril(-1).bool()))


@enrolled
def encoder() -> Case:
    """Attention under a mask that is an input, and under one that hides nothing."""
    linear = nn.Linear(16, 48)

    def attend(x: Tensor, mask: Tensor) -> Tensor:
        for allowed in (mask, (torch.arange(100) >= 0).expand(1, 1, 100, 100)):
            heads = linear(x).view(1, 100, 3, 2, 8).permute(2, 0, 3, 1, 4)
            x = F.scaled_dot_product_attention(*heads, allowed).transpose(1, 2).flatten(2)
        return x[:, :3]

    return Case(Function(attend, linear), (torch.randn(1, 100, 16), torch.rand(1, 1, 100, 1) < 0.8))


@on(
    [3, 2],
    [7],
    [4],
    forms=EXPORTED,
    dynamic_shapes=({0: (n := Dim("n", max=9))}, {0: 2 * n + 1}, {0: 2 * Dim("half")}),
    other_inputs=[([9, 2], [19], [10])],
)
def related_sizes(x: Tensor, y: Tensor, z: Tensor) -> Any:
    return x + y[1:].view(-1, 2), z.view(2, -1)


@on(
    [3],
    [7],
    forms=EXPORTED,
    dynamic_shapes=({0: Dim.AUTO}, {0: Dim.AUTO}),
    other_inputs=[([1], [10])],
)
def guarded(x: Tensor, y: Tensor) -> Any:
    """The graph holds only the branches taken."""
    longer = y.shape[0] % 3 == 1 and y.shape[0] > x.shape[0]
    return x * 2 if x.shape[0] != 5 else x, y + 1 if longer else y


@on([3], 5, forms=EXPORTED, dynamic_shapes=(None, Dim.AUTO), free_numbers=True)
def counted(x: Tensor, count: int) -> Any:
    """No guard records the sign: PyTorch takes it from the number's range."""
    return x + count if count % 3 and count >= 0 else x


@on(torch.zeros(1, dtype=torch.int64), forms=["exported"])
def whole_steps(x: Tensor) -> Any:
    """Some steps land within one rounding of an integer."""
    ends = [(start, end) for start in (-21, 0, 5) for end in (-9, 7, 30)]
    return x + torch.cat(
        [torch.linspace(*pair, n, dtype=x.dtype) for pair in ends for n in (43, 91)]
    )


class Pair(NamedTuple):
    first: Any
    second: Tensor


_pytree._register_namedtuple(Pair, serialized_type_name="Pair")
torch.serialization.add_safe_globals([Pair])


class Branches(nn.Module):
    """Each input has a guard of its own, and most have another name in the graph than in it."""

    def forward(self, x: Tensor, X: Tensor, batch: Any, pair: Pair, *rest: Tensor) -> Any:
        padded = F.pad(x, (0, 8 - x.shape[0] % 8)) if x.shape[0] % 8 else x
        others = (batch["a b"][0], batch[3], pair.second, rest[0])
        odd = [y + 1 if y.shape[0] % 2 else y for y in others]
        return padded, X[: int(X.shape[0] * 0.7)] * 2, *odd


@enrolled
def branches() -> Case:
    def inputs(x: int, other: int, odd: int) -> tuple[Any, ...]:
        a, b, c, d = (torch.randn(odd) for _ in range(4))
        return torch.randn(x), torch.randn(other), {"a b": [a], 3: b}, Pair(None, c), d

    free = {0: Dim.AUTO}
    shapes = (free, free, {"a b": [free], 3: free}, Pair(None, free), (free,))
    return Case(Branches(), inputs(13, 9, 3), (*EXPORTED, "strict"), shapes, [inputs(3, 9, 5)])


@enrolled
def fast_path() -> Case:
    """Without gradients, PyTorch's transformer layers are traced as single operators."""
    layers = [
        nn.TransformerEncoderLayer(8, 2, 8, 0, *how, batch_first=True) for how in ([], ["gelu"])
    ]
    layers[1].norm_first = True
    heads = nn.MultiheadAttention(8, 2, batch_first=True)

    def attend(x: Tensor, padding: Tensor, order: Tensor) -> Any:
        return (
            *(layers[0](x), layers[0](x, order), layers[1](x, src_key_padding_mask=padding)),
            *heads(x, x, x, padding),
            *heads(x, x, x, padding, attn_mask=order, average_attn_weights=False),
        )

    padding, order = torch.tensor([[0, 0, 0], [0, 0, 1]]).bool(), torch.ones(3, 3).triu(1).bool()
    module = Function(attend, *layers, heads).requires_grad_(False)
    return Case(module, (torch.randn(2, 3, 8), padding, order))


@on([2, 90], [12], [3, 5, 6], tolerance=1e-4)
def spectra(x: Tensor, window: Tensor, cube: Tensor) -> Any:
    hann = torch.hann_window(16)
    z = torch.stft(x, 16, 4, window=hann, return_complex=True)
    short = torch.stft(x[0], 15, 5, 12, window, False, normalized=True, return_complex=True)
    plane = torch.fft.rfft2(cube, norm="ortho")
    return (
        *(torch.view_as_real(z), z.abs() ** 2, z.real, z.imag, z[:, 1:-1, 1:].angle()),
        torch.view_as_real(short.transpose(0, 1).conj() * short[0, :, None] + 2),
        torch.istft(torch.polar(z.abs(), z.real), 16, 4, window=hann),
        torch.fft.irfft(torch.fft.rfft(x, 53) / 2, 60, norm="forward"),
        torch.fft.irfft2(plane * cube[..., :4], (4, 7)),
        torch.view_as_real(torch.fft.ifft(torch.fft.fftn(cube), dim=1)),
        torch.view_as_complex(cube[..., :2] * 1).exp().imag,
    )


@on([2, 3, 9, 8], [7, 4], [7], [2, 12, 20])
def boxes(image: Tensor, corners: Tensor, scores: Tensor, columns: Tensor) -> Any:
    start = corners[:, :2].abs()
    found = torch.cat([start, start + 3 + corners[:, 2:].abs()], 1)
    rois = torch.cat([(scores[:, None] > 0).float(), found], 1)
    return (
        roi_align(image, rois, (2, 3), 1.5, 2, aligned=True),
        roi_align(image, rois, 2),
        nms(found, scores, 0.4),
        F.fold(columns, (7, 7), (3, 2), dilation=(1, 2), padding=(1, 0), stride=(2, 1)),
    )


@on([1], tolerance=0.03)
def noise(x: Tensor) -> Any:
    """The mean and deviation of large samples, which any sound generator gives."""
    count, weights = 200000, torch.tensor([1.0, 0.0, 3.0])
    x = x.expand(count) * 0
    samples = (
        *(torch.rand(count), torch.rand_like(x), torch.randn(count), torch.randn_like(x) * 2),
        *(torch.randint(-1, 4, (count,)), torch.randint_like(x, 3), torch.bernoulli(x + 0.75)),
        *((x + 5).normal_(3, 2), (x + 5).uniform_(1, 2), (x + 1).bernoulli_()),
        torch.normal(x + 1, 0.5),
        torch.multinomial(weights, count, True),
        torch.multinomial((weights + 1).expand(count, 3), 2).sum(1),
    )
    return torch.stack([torch.stack([y.float().mean(), y.float().std()]) for y in samples])


class Counter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.calls = nn.Buffer(torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.calls.add_(1)


def write_to_reshaped(x: Tensor) -> Tensor:
    y = x * 2
    y[:, ::2].reshape(-1).relu_()
    return y


# Models that hone must refuse.
REFUSED: dict[str, Callable[[], Case]] = {
    "counter": lambda: Case(Counter(), (torch.randn(2),)),
    "maybe_shared": lambda: Case(Function(write_to_reshaped), (torch.randn(2, 4),)),
    "strided": lambda: Case(
        Function(lambda x: x.reshape(-1) + 1),
        (torch.randn(3, 9)[:, :4],),
        dynamic_shapes=({0: Dim.AUTO, 1: Dim.AUTO},),
    ),
    "unknown": lambda: Case(Function(lambda x: torch.linalg.inv(x).lgamma()), (torch.eye(2),)),
}
