"""Write one model of custom operators in each of PyTorch's forms, with eager PyTorch's results."""

# PyTorch is not installed where types are checked.
# mypy: allow-untyped-decorators

import tempfile
from pathlib import Path

import numpy as np
import torch
from harness import Case, Function, file_name, make_parser, save
from script_fixtures import copy_without_sources
from torch import Tensor
from write_fixtures import save_without_paths


@torch.library.custom_op("acme::min_plus", mutates_args=())
def min_plus(a: Tensor, b: Tensor) -> Tensor:
    return (a[:, :, None] + b).amin(1)


@torch.library.custom_op("acme::windows", mutates_args=())
def windows(x: Tensor, scale: float, *, width: int) -> tuple[Tensor, Tensor]:
    parts = x.unfold(1, width, 1)
    return scale * parts.sum(2), parts.argmax(2)


@torch.library.custom_op("acme::axpy", mutates_args=["y"])
def axpy(y: Tensor, x: Tensor, alpha: float) -> None:
    y += alpha * x


@torch.library.custom_op("acme::min_plus_into", mutates_args=["out"])
def min_plus_into(a: Tensor, b: Tensor, out: Tensor) -> None:
    out.copy_(min_plus(a, b))


min_plus.register_fake(lambda a, b: a.new_empty(a.shape[0], b.shape[1]))


@windows.register_fake
def _(x: Tensor, scale: float, *, width: int) -> tuple[Tensor, Tensor]:
    shape = x.shape[0], x.shape[1] - width + 1
    return x.new_empty(shape), x.new_empty(shape, dtype=torch.int64)


def model(a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
    y = min_plus(a, b.t())
    sums, places = windows(y, 0.25, width=3)
    before = y * 2
    axpy(y, before.sin(), 1.5)
    square = torch.zeros(6, 6)
    min_plus_into(b, b.t(), square)
    return sums, places, before, y, square


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    a, b = torch.randn(4, 5), torch.randn(6, 5)
    case = Case(Function(model), (a, b))
    for form in "exported", "decomposed":
        save_without_paths(case, form, folder / file_name("custom", form))
    with tempfile.TemporaryDirectory() as scratch:
        traced = Path(scratch) / file_name("custom", "traced")
        save(case, "traced", traced)
        copy_without_sources(traced, folder / traced.name)
    np.savez_compressed(folder / "custom.npz", *(x.numpy() for x in (a, b, *model(a, b))))


if __name__ == "__main__":
    main()
