"""A decoder's caches, for the loader beside this file. Written by hone compile.

They grow in a file in memory, the store. The arrays that a call returns lie in a private mapping of
it, a snapshot: it costs no copy, yet what is written to it goes nowhere else. When they come back,
and Linux says that none of their pages was written, the library appends to the store, past all that
any snapshot shows.
"""

# ruff: noqa: B905 (zip is not strict before Python 3.10)
from __future__ import annotations

import ctypes
import math
import mmap
import operator
import os
import weakref
from array import array as Words
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from loader import _Tensors

_LIBC = ctypes.CDLL(None)
_LIBC.mmap.restype = ctypes.c_ssize_t
_LIBC.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long)
_LIBC.munmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t)

_SPARE_POSITIONS = 256
_MOST_STORES = 3
# The top three bits of an entry of /proc/self/pagemap.
_ABSENT_PAGE, _FILE_PAGE, _PAGE_STATE = 0, 5, 61


class _Mapping:
    def __init__(self, file: int, size: int, flags: int) -> None:
        self.size, self._unmap = size, _LIBC.munmap
        self.address: int = _LIBC.mmap(None, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, file, 0)
        if self.address == -1:
            raise OSError("cannot map a cache")

    def __del__(self) -> None:
        if self.address != -1:
            self._unmap(self.address, self.size)

    def stack(self, layout: _Layout, length: int) -> NDArray[Any]:
        """The caches along a new first axis. The array keeps the mapping alive."""
        self.__array_interface__ = {
            "version": 3,
            "data": (self.address, False),
            "typestr": layout.typestr,
            "shape": (layout.count, *layout.before, length, *layout.after),
            "strides": layout.strides,
        }
        return np.asarray(self)


class _Layout:
    """Of `count` caches of one shape, side by side, with room to grow."""

    def __init__(
        self, count: int, dtype: np.dtype[Any], shape: Sequence[int], axis: int, room: int
    ):
        self.count, self.typestr, self.room = count, dtype.str, room
        self.before, self.after = tuple(shape[:axis]), tuple(shape[axis + 1 :])
        sizes = (*self.before, room, *self.after)
        self.strides = tuple(dtype.itemsize * math.prod(sizes[i:]) for i in range(len(sizes) + 1))

    def addresses(self, mapping: _Mapping) -> list[int]:
        return [mapping.address + i * self.strides[0] for i in range(self.count)]

    def holds(self, shape: Sequence[int], spare: int) -> bool:
        axis = len(self.before)
        others = (tuple(shape[:axis]), tuple(shape[axis + 1 :]))
        return others == (self.before, self.after) and shape[axis] + spare <= self.room


class _Snapshot(_Mapping):
    store: weakref.ref[_Store]
    length: int
    shape: tuple[int, ...]
    arrays: list[weakref.ref[NDArray[Any]]]

    def is_shown_by(self, arrays: Sequence[Any]) -> bool:
        same = all(map(operator.is_, arrays, [array() for array in self.arrays]))
        return same and {array.shape for array in arrays} == {self.shape}


class _Store:
    forks = 0  # After a fork, neither process knows what snapshots the other has.

    def __init__(self, layout: _Layout) -> None:
        self.layout, self.forks = layout, _Store.forks
        size = layout.count * layout.strides[0]
        self._pagemap = self._own(os.open("/proc/self/pagemap", os.O_RDONLY))
        self._file = self._own(os.memfd_create("hone cache"))
        os.ftruncate(self._file, size)
        self.mapping = _Mapping(self._file, size, mmap.MAP_SHARED)
        self.addresses = layout.addresses(self.mapping)
        self._clean_entries: bytes | None = None
        self._snapshots: list[weakref.ref[_Snapshot]] = []  # the longest last
        probe = _Mapping(self._file, size, mmap.MAP_PRIVATE)
        ctypes.memset(probe.address, 1, 1)
        if not self.was_written(probe):
            raise OSError("this system does not tell which pages were written")

    def _own(self, file: int) -> int:
        weakref.finalize(self, os.close, file)
        return file

    def was_written(self, snapshot: _Mapping) -> bool:
        size = 8 * -(-snapshot.size // mmap.PAGESIZE)
        entries = os.pread(self._pagemap, size, 8 * (snapshot.address // mmap.PAGESIZE))
        if entries == self._clean_entries:
            return False
        states = np.frombuffer(entries, "u8") >> np.uint64(_PAGE_STATE)
        if len(entries) < size or ((states != _ABSENT_PAGE) & (states != _FILE_PAGE)).any():
            return True
        self._clean_entries = entries
        return False

    def shown(self) -> int:
        """The positions that some snapshot still shows."""
        while self._snapshots:
            if snapshot := self._snapshots[-1]():
                return snapshot.length
            self._snapshots.pop()
        return 0

    def take_snapshot(self, length: int) -> list[NDArray[Any]]:
        try:
            snapshot = _Snapshot(self._file, self.mapping.size, mmap.MAP_PRIVATE)
        except OSError:
            return [array.copy() for array in self.mapping.stack(self.layout, length)]
        arrays = list(snapshot.stack(self.layout, length))
        snapshot.store, snapshot.length, snapshot.shape = weakref.ref(self), length, arrays[0].shape
        snapshot.arrays = list(map(weakref.ref, arrays))
        self._snapshots.append(weakref.ref(snapshot))
        return arrays


class _Caches:
    """The caches of a model that look alike, and the latest stores that they were kept in."""

    def __init__(
        self, manifest: dict[str, Any], numbers: list[int], dtype: np.dtype[Any], table: Words[int]
    ):
        caches = [manifest["caches"][number] for number in numbers]
        self.inputs: list[int] = [cache["input"] for cache in caches]
        self.outputs: list[int] = [cache["output"] for cache in caches]
        self._table, self._entries = table, [3 * number for number in numbers]  # of hone_cache
        self._axis: int = caches[0]["axis"]
        self._dtype = dtype
        # Along the first axis, there are the inputs that a model only hands on.
        self._spare = _SPARE_POSITIONS if self._axis else 0
        self._appends = True  # or else the last run changed positions of the past
        self._stores: list[_Store] = []
        # Of the run in progress, which these keep mapped.
        self._source: _Store | None = None
        self._target: _Store | None = None

    def _free_store(self, shape: Sequence[int]) -> _Store | None:
        """One that no snapshot shows; None where the system has none to give."""
        self._stores = [store for store in self._stores if store.forks == _Store.forks]
        for store in self._stores:
            if store.layout.holds(shape, self._spare // 4) and not store.shown():
                return store
        if not math.prod(shape):
            return None
        length = shape[self._axis]
        room = length + (self._spare and max(self._spare, length // 2))
        try:
            store = _Store(_Layout(len(self.inputs), self._dtype, shape, self._axis, room))
        except (OSError, AttributeError):
            return None
        self._stores = [store, *self._stores[: _MOST_STORES - 1]]
        return store

    def pass_back(self, values: Sequence[Any], inputs: _Tensors) -> bool:
        """Fills in the inputs, if they are the arrays of one snapshot."""
        self._source = self._target = None
        arrays = [values[i] for i in self.inputs]
        snapshot = getattr(getattr(arrays[0], "base", None), "base", None)
        store = snapshot.store() if isinstance(snapshot, _Snapshot) else None
        usable = store and store in self._stores and store.forks == _Store.forks
        if not (snapshot and store and usable and snapshot.is_shown_by(arrays)):
            self._appends = True
            return False
        self._source = store
        if store.was_written(snapshot):
            inputs.set(self.inputs, store.layout.addresses(snapshot), snapshot.shape)
            return True
        inputs.set(self.inputs, store.addresses, snapshot.shape)
        newest = store.shown() == snapshot.length
        if self._appends and newest and snapshot.length + self._spare // 16 <= store.layout.room:
            self._target = store
        return True

    def offer_memory(self, inputs: _Tensors) -> None:
        """Memory that is too small gets a dense output in the handle's."""
        store = self._target = self._target or self._free_store(inputs.shape(self.inputs[0]))
        table, room = self._table, self._source.layout.room if self._source else 0
        size = store.layout.strides[0] if store else 0
        addresses = store.addresses if store else [inputs.address] * len(self._entries)
        for entry, address in zip(self._entries, addresses):
            table[entry], table[entry + 1], table[entry + 2] = room, address, size

    def collect(self, outputs: _Tensors) -> list[NDArray[Any]]:
        store, shape = self._target, outputs.shape(self.outputs[0])
        length, alike = shape[self._axis], outputs.are_alike(self.outputs)
        if store and alike and store.layout.holds(shape, 0):
            if outputs.addresses(self.outputs) == store.addresses:
                return store.take_snapshot(length)
            self._appends &= store is not self._source
        views = [self._view(outputs, *each) for each in zip(self.outputs, self._entries)]
        store = self._free_store(shape) if alike else None
        if not store:
            return [view.copy() for view in views]
        for place, view in zip(store.mapping.stack(store.layout, length), views):
            place[...] = view
        return store.take_snapshot(length)

    def _view(self, outputs: _Tensors, port: int, entry: int) -> NDArray[Any]:
        shape, spaced = outputs.shape(port), outputs.shape(port)
        spaced[self._axis] = self._table[entry]
        whole: NDArray[Any] = outputs.view(port, self._dtype, spaced)
        return whole[tuple(map(slice, shape))]


def group(
    manifest: dict[str, Any], output_types: list[np.dtype[Any]], table: Words[int]
) -> list[_Caches]:
    groups: dict[tuple[Any, ...], list[int]] = {}
    for number, cache in enumerate(manifest["caches"]):
        shape = manifest["outputs"][cache["output"]]["shape"]
        fixed = [size if isinstance(size, int) else None for size in shape]
        groups.setdefault((output_types[cache["output"]], cache["axis"], *fixed), []).append(number)
    return [_Caches(manifest, numbers, key[0], table) for key, numbers in groups.items()]


def _count_fork() -> None:
    _Store.forks += 1


os.register_at_fork(before=_count_fork, after_in_parent=_count_fork, after_in_child=_count_fork)
