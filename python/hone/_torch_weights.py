"""Tells whether the weights that a build holds as constants have changed since.

PyTorch counts the writes to a tensor, but not those through `.data` or NumPy, by a fused optimizer,
to batch statistics, or to a tensor made in inference mode. So libhone watches the memory itself.
"""

import ctypes
import weakref
from collections.abc import Callable, Sequence

import torch

from ._library import library

_address = torch.Tensor.data_ptr


def _span(tensor: torch.Tensor) -> int:
    """The bytes from the first element to the end of the last."""
    last = sum((n - 1) * stride for n, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return int((last + 1) * tensor.element_size()) if tensor.numel() else 0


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
        words = [word for weight in weights for word in (_address(weight), _span(weight))]
        spans = (ctypes.c_int64 * len(words))(*words)
        self._snapshot: int = library().hone_snapshot_take(spans, len(weights))
        weakref.finalize(self, library().hone_snapshot_free, self._snapshot).atexit = False

    def _lose(self, _: object) -> None:
        self.is_intact = False
        self.on_loss()

    def end(self) -> None:
        """Without this, the callbacks would keep the old build until a garbage collection."""
        self._references = []

    def holds(self, weights: Sequence[torch.Tensor]) -> bool:
        """For the same objects as were given first. The spans are valid if the addresses are."""
        return (
            self.is_intact
            and list(map(_address, weights)) == self._addresses
            and bool(library().hone_snapshot_holds(self._snapshot))
        )

    def replaced(self, weights: Sequence[torch.Tensor]) -> list[int]:
        return [i for i, weight in enumerate(weights) if id(weight) != self._identities[i]]

    def changed(self, weights: Sequence[torch.Tensor]) -> list[int]:
        return [
            i
            for i, weight in enumerate(weights)
            if (id(weight), _address(weight)) != (self._identities[i], self._addresses[i])
            or library().hone_snapshot_differs(self._snapshot, i)
        ]
