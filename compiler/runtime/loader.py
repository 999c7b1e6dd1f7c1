"""Runs the compiled model in this folder, with nothing but NumPy. Written by hone compile.

outputs = Model()(x=array)  # a dict of arrays, by output name
"""

# ruff: noqa: B905 (zip is not strict before Python 3.10)
from __future__ import annotations

import contextlib
import ctypes
import decimal
import functools
import importlib.util
import json
import numbers
import operator
import os
import struct
import threading
import weakref
from array import array as Words
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_FOLDER = Path(__file__).resolve().parent

# ONNX's number and NumPy's type for each element type. NumPy has no bf16, so its bits travel.
_TYPES: dict[str, tuple[int, str]] = {
    "f32": (1, "float32"),
    "u8": (2, "uint8"),
    "i8": (3, "int8"),
    "u16": (4, "uint16"),
    "i16": (5, "int16"),
    "i32": (6, "int32"),
    "i64": (7, "int64"),
    "bool": (9, "bool"),
    "f16": (10, "float16"),
    "f64": (11, "float64"),
    "u32": (12, "uint32"),
    "u64": (13, "uint64"),
    "bf16": (16, "uint16"),
}


class _Tensors:
    """An array of hone_tensor, as words. A run empties the processor's caches, after which plain
    loops over these cost less than ctypes' structures or NumPy's."""

    def __init__(self, ports: list[dict[str, Any]]) -> None:
        words = Words("q", bytes(80 * len(ports)))
        for i, port in enumerate(ports):
            struct.pack_into("ii", words, 80 * i + 8, _TYPES[port["dtype"]][0], len(port["shape"]))
        self._words, self.address = words, words.buffer_info()[0]
        self._shapes = [
            slice(10 * i + 2, 10 * i + 2 + len(p["shape"])) for i, p in enumerate(ports)
        ]

    def set(self, ports: Sequence[int], addresses: Sequence[int], shape: Sequence[int]) -> None:
        words, shapes, sizes = self._words, self._shapes, Words("q", shape)
        for i, address in zip(ports, addresses):
            words[10 * i] = address
            words[shapes[i]] = sizes

    def data(self, port: int) -> int:
        return self._words[10 * port]

    def shape(self, port: int) -> list[int]:
        """An output's rank may depend on a branch, and be below the manifest's."""
        rank = struct.unpack_from("i", self._words, 80 * port + 12)[0]
        return self._words[self._shapes[port]][:rank].tolist()

    def addresses(self, ports: Sequence[int]) -> list[int]:
        words = self._words
        return [words[10 * i] for i in ports]

    def are_alike(self, ports: Sequence[int]) -> bool:
        words, shapes = self._words, self._shapes
        return [words[shapes[i]] for i in ports].count(words[shapes[ports[0]]]) == len(ports)


def _is_real(element: Any, whole: bool) -> bool:
    if isinstance(element, (numbers.Integral, np.bool_)):
        return True
    return not whole and isinstance(element, (numbers.Real, decimal.Decimal))


def _convert(name: str, value: ArrayLike, wanted: np.dtype[Any]) -> NDArray[Any]:
    """Floats round to the nearest. NumPy would also wrap, cut and parse without a word."""
    given = np.asarray(value)
    whole = wanted.kind != "f"
    if given.size and given.dtype.kind not in ("biu" if whole else "biuf"):
        # NumPy takes integers near or past 64 bits for floats or objects.
        exact = np.array(value, dtype=object)
        if given.dtype.kind in "mM" or not all(_is_real(x, whole) for x in exact.flat):
            raise TypeError(f"input {name!r} must be {wanted}, not {given.dtype}")
        given = exact
    if whole:
        least, most = (0, 1) if wanted.kind == "b" else (np.iinfo(wanted).min, np.iinfo(wanted).max)
        if given.dtype.kind == "O":
            given = np.array([int(x) for x in given.flat], dtype=object).reshape(given.shape)
        if not given.size or (least <= int(given.min()) and int(given.max()) <= most):
            return given.astype(wanted)
    else:
        with np.errstate(over="ignore", under="ignore"), contextlib.suppress(OverflowError):
            array = given.astype(wanted)
            infinite = np.isinf(array)
            if (given[infinite] == array[infinite]).all():
                return array
    raise ValueError(f"input {name!r} holds a value outside the range of {wanted}")


def _input_array(port: dict[str, Any], value: ArrayLike) -> NDArray[Any]:
    """Lists and numbers take the input's type. An array must have it, so no precision is lost."""
    wanted = np.dtype(_TYPES[port["dtype"]][1])
    form = (wanted, len(port["shape"]), True)
    if type(value) is np.ndarray and (value.dtype, value.ndim, value.flags.carray) == form:
        return value
    # In a list for bf16, 1 could be a number or its bits.
    is_bf16 = port["dtype"] == "bf16"
    if hasattr(value, "dtype") or is_bf16:
        array = np.asarray(value)
    else:
        array = _convert(port["name"], value, wanted)
    if is_bf16 and array.dtype.name == "bfloat16":
        array = array.view(wanted)
    if array.dtype.newbyteorder("=") != wanted:
        kind = "an array of bfloat16, or of its bits as uint16" if is_bf16 else wanted
        raise TypeError(f"input {port['name']!r} must be {kind}, not {array.dtype}")
    if array.ndim != len(port["shape"]):
        raise ValueError(
            f"input {port['name']!r} must have shape {port['shape']}, not {list(array.shape)}"
        )
    return np.require(array, wanted, ["C", "A"])


def _output_array(dtype: np.dtype[Any], data: int, shape: Sequence[int]) -> NDArray[Any]:
    """A copy, since the library reuses its memory on the next run."""
    array = np.empty(shape, dtype)
    ctypes.memmove(array.ctypes.data, data, array.nbytes)
    return array


@functools.cache
def _cache_module(name: str) -> Any:
    """By its path, since this folder need not be one that Python searches."""
    if __name__ == "hone._loader":
        return importlib.import_module("hone._caches")
    spec = importlib.util.spec_from_file_location(name, _FOLDER / f"{name}.py")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Model:
    """One handle of the library. Calls on one Model take turns; separate Models run at once."""

    def __init__(
        self,
        weights: str | os.PathLike[str] | None = None,
        *,
        seed: int | None = None,
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        self.folder = _FOLDER if folder is None else Path(folder).resolve()
        manifest = json.loads((self.folder / "manifest.json").read_text(encoding="utf-8"))
        self.manifest: dict[str, Any] = manifest
        self.inputs: list[dict[str, Any]] = manifest["inputs"]
        self.outputs: list[dict[str, Any]] = manifest["outputs"]
        library = ctypes.CDLL(str(self.folder / manifest["library"]))

        def function(suffix: str, result: Any, *arguments: Any) -> Any:
            prototype = ctypes.CFUNCTYPE(result, *arguments)
            return prototype((f"{manifest['name']}_{suffix}", library))

        pointer = ctypes.c_void_p
        self._open = function("open", pointer, ctypes.c_char_p)
        self._close = function("close", None, pointer)
        self._run = function("decode", ctypes.c_int, pointer, pointer, pointer, pointer)
        self._seed = function("seed", None, pointer, ctypes.c_uint64)
        self._error = function("error", ctypes.c_char_p, pointer)
        path = self.folder / manifest["weights"] if weights is None else weights
        self._weights = os.fsencode(path)
        self._lock = threading.Lock()
        self._lay_out(manifest)
        self._open_handle()
        self._weights = os.path.realpath(self._weights)
        _MODELS.add(self)
        if seed is not None:
            self.seed(seed)

    def _lay_out(self, manifest: dict[str, Any]) -> None:
        """Works out once what every call needs."""
        self._input_names = [port["name"] for port in self.inputs]
        self._output_names = [port["name"] for port in self.outputs]
        self._given, self._results = _Tensors(self.inputs), _Tensors(self.outputs)
        caches = Words("q", bytes(24 * len(manifest["caches"])))
        self._addresses = (self._given.address, self._results.address, caches.buffer_info()[0])
        self._caches: list[Any] = []
        if manifest["caches"]:
            types = [np.dtype(_TYPES[port["dtype"]][1]) for port in self.outputs]
            self._caches = _cache_module(f"{manifest['name']}_caches").group(
                manifest, types, caches
            )
        pasts = {cache["input"] for cache in manifest["caches"]}
        presents = {cache["output"] for cache in manifest["caches"]}
        self._plain_inputs = [i for i in range(len(self.inputs)) if i not in pasts]
        self._plain_outputs = [
            (i, np.dtype(_TYPES[port["dtype"]][1]))
            for i, port in enumerate(self.outputs)
            if i not in presents
        ]

    def _open_handle(self) -> None:
        handle = self._open(self._weights)
        if not handle:
            raise RuntimeError(self._error(None).decode(errors="replace"))
        self._handle = handle
        self._release = weakref.finalize(self, self._close, handle)
        self._abandoned = False

    def _after_fork(self) -> None:
        """A thread that was in a call is gone in the child, and left the handle half changed."""
        if self._lock.locked():
            self._abandoned |= self._release.detach() is not None
        self._lock = threading.Lock()

    def _need_handle(self) -> None:
        if self._abandoned:
            self._open_handle()
        if not self._release.alive:
            raise RuntimeError("the model is closed")

    def seed(self, seed: int) -> None:
        """Starts the model's random numbers again, so that later calls can be repeated."""
        if not 0 <= operator.index(seed) < 2**64:
            raise ValueError(f"the seed must be from 0 to 2**64 - 1, not {seed}")
        with self._lock:
            self._need_handle()
            self._seed(self._handle, int(seed))

    def __call__(self, /, *ordered: ArrayLike, **named: ArrayLike) -> dict[str, NDArray[Any]]:
        """Takes the inputs in order or by name, and returns the outputs by name."""
        names = self._input_names[len(ordered) :]
        values = [*ordered, *(named[name] for name in names if name in named)]
        if not len(values) == len(ordered) + len(named) == len(self.inputs):
            raise TypeError(
                f"the inputs are {self._input_names}; "
                f"got {len(ordered)} in order and {list(named)} by name"
            )
        with self._lock:
            self._need_handle()
            arrays = self._pass_inputs(values)
            if self._run(self._handle, *self._addresses) != 0:
                raise ValueError(self._error(self._handle).decode(errors="replace"))
            del arrays
            return dict(zip(self._output_names, self._collect_outputs()))

    def _pass_inputs(self, values: list[ArrayLike]) -> list[NDArray[Any]]:
        """Returns arrays that must outlast the run."""
        plain = self._plain_inputs.copy()
        for group in self._caches:
            if not group.pass_back(values, self._given):
                plain += group.inputs
        arrays = [_input_array(self.inputs[i], values[i]) for i in plain]
        for i, given in zip(plain, arrays):
            self._given.set([i], [given.ctypes.data], given.shape)
        for group in self._caches:
            group.offer_memory(self._given)
        return arrays

    def _collect_outputs(self) -> list[Any]:
        arrays: list[Any] = [None] * len(self.outputs)
        for i, dtype in self._plain_outputs:
            arrays[i] = _output_array(dtype, self._results.data(i), self._results.shape(i))
        for group in self._caches:
            for i, cache in zip(group.outputs, group.collect(self._results)):
                arrays[i] = cache
        return arrays

    def close(self) -> None:
        """Frees the handle now, rather than when the Model is collected."""
        with self._lock:
            self._abandoned = False
            self._caches = []
            self._release()


_MODELS: weakref.WeakSet[Model] = weakref.WeakSet()


def _after_fork() -> None:
    for model in _MODELS:
        model._after_fork()


os.register_at_fork(after_in_child=_after_fork)
