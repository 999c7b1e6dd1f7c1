"""Tells whether the weights that a build holds as constants have changed since.

PyTorch counts the writes to a tensor, but not those through `.data` or NumPy, by a fused optimizer,
to batch statistics, or to a tensor made in inference mode. So some of the bytes are compared too.
"""

import ctypes
import itertools
import operator
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch

WHOLE_BYTES = 64 << 10  # the smallest weights are compared whole, up to so much in all
UNCOUNTED_BYTES = 16 << 10  # as is a buffer without a counter, which is no constant if larger
SAMPLES, SAMPLE_BYTES = 4, 64  # of each other weight

_address = torch.Tensor.data_ptr
_version = operator.attrgetter("_version")


def _is_uncounted_buffer(tensor: torch.Tensor) -> bool:
    """Such as a cache, of which another graph may write a small part."""
    return bool(tensor.is_inference()) and not isinstance(tensor, torch.nn.Parameter)


def can_watch(tensor: torch.Tensor) -> bool:
    return not _is_uncounted_buffer(tensor) or _span(tensor) <= UNCOUNTED_BYTES


def _span(tensor: torch.Tensor) -> int:
    """The bytes from the first element to the end of the last."""
    last = sum((n - 1) * stride for n, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return int((last + 1) * tensor.element_size()) if tensor.numel() else 0


def _windows(tensor: torch.Tensor, whole: bool) -> list[Any]:
    """Buffers over the tensor's own memory."""
    start, span = tensor.data_ptr(), _span(tensor)
    if whole or span <= SAMPLES * SAMPLE_BYTES:
        return [(ctypes.c_char * span).from_address(start)]
    step = (span - SAMPLE_BYTES) // (SAMPLES - 1)
    return [(ctypes.c_char * SAMPLE_BYTES).from_address(start + i * step) for i in range(SAMPLES)]


def _compared_whole(weights: Sequence[torch.Tensor]) -> set[int]:
    whole, total = {i for i, weight in enumerate(weights) if _is_uncounted_buffer(weight)}, 0
    for span, i in sorted((_span(weight), i) for i, weight in enumerate(weights)):
        total += span
        if total <= WHOLE_BYTES:
            whole.add(i)
    return whole


class Watch:
    """Keeps no weight alive, and calls `on_loss` when one is freed."""

    def __init__(self, weights: Sequence[torch.Tensor]) -> None:
        self.is_intact = True
        self.on_loss: Callable[[], None] = lambda: None
        # Once a storage is freed, another may have its address. A weak reference to the tensor
        # itself would stop torch.utils.swap_tensors.
        self._references = [weakref.ref(w.untyped_storage(), self._lose) for w in weights]
        self._identities = list(map(id, weights))
        self._addresses = list(map(_address, weights))
        self._counted = [not weight.is_inference() for weight in weights]
        self._versions = self._read_versions(weights)
        whole = _compared_whole(weights)
        self._windows = [_windows(weight, i in whole) for i, weight in enumerate(weights)]
        self._contents = [b"".join(windows) for windows in self._windows]
        self._all_windows = [window for windows in self._windows for window in windows]
        self._all_contents = b"".join(self._contents)

    def _lose(self, _: object) -> None:
        self.is_intact = False
        self.on_loss()

    def end(self) -> None:
        """Without this, the callbacks would keep the old build until a garbage collection."""
        self._references = []

    def _read_versions(self, weights: Sequence[torch.Tensor]) -> list[int]:
        return list(map(_version, itertools.compress(weights, self._counted)))

    def holds(self, weights: Sequence[torch.Tensor]) -> bool:
        """For the same objects as were given first. The windows are valid if the addresses are."""
        return (
            self.is_intact
            and list(map(_address, weights)) == self._addresses
            and self._read_versions(weights) == self._versions
            and b"".join(self._all_windows) == self._all_contents
        )

    def replaced(self, weights: Sequence[torch.Tensor]) -> list[int]:
        return [i for i, weight in enumerate(weights) if id(weight) != self._identities[i]]

    def changed(self, weights: Sequence[torch.Tensor]) -> list[int]:
        counted = itertools.compress(range(len(weights)), self._counted)
        versions, replaced = dict(zip(counted, self._versions, strict=True)), self.replaced(weights)
        return replaced + [
            i
            for i in sorted(set(range(len(weights))).difference(replaced))
            if _address(weights[i]) != self._addresses[i]
            or (i in versions and _version(weights[i]) != versions[i])
            or b"".join(self._windows[i]) != self._contents[i]
        ]
