"""Runs the compiled model in this folder, with nothing but NumPy. Written by hone compile.

outputs = Model()(x=array)  # a dict of arrays, by output name
"""

from __future__ import annotations

import contextlib
import ctypes
import decimal
import json
import numbers
import operator
import os
import threading
import weakref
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


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.c_int64 * 8),
    )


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


def _output_array(port: dict[str, Any], tensor: _Tensor) -> NDArray[Any]:
    """A copy, since the library reuses its memory on the next run."""
    array = np.empty(tuple(tensor.shape[: tensor.rank]), _TYPES[port["dtype"]][1])
    ctypes.memmove(array.ctypes.data, tensor.data, array.nbytes)
    return array


class Model:
    """One handle of the library. Calls on one Model take turns; separate Models run at once."""

    def __init__(
        self, weights: str | os.PathLike[str] | None = None, *, seed: int | None = None
    ) -> None:
        manifest = json.loads((_FOLDER / "manifest.json").read_text(encoding="utf-8"))
        self.inputs: list[dict[str, Any]] = manifest["inputs"]
        self.outputs: list[dict[str, Any]] = manifest["outputs"]
        library = ctypes.CDLL(str(_FOLDER / manifest["library"]))

        def function(suffix: str, result: Any, *arguments: Any) -> Any:
            prototype = ctypes.CFUNCTYPE(result, *arguments)
            return prototype((f"{manifest['name']}_{suffix}", library))

        pointer = ctypes.c_void_p
        self._open = function("open", pointer, ctypes.c_char_p)
        self._close = function("close", None, pointer)
        self._run = function("run", ctypes.c_int, pointer, pointer, pointer)
        self._seed = function("seed", None, pointer, ctypes.c_uint64)
        self._error = function("error", ctypes.c_char_p, pointer)
        self._weights = os.fsencode(_FOLDER / manifest["weights"] if weights is None else weights)
        self._lock = threading.Lock()
        self._open_handle()
        self._weights = os.path.realpath(self._weights)
        _MODELS.add(self)
        if seed is not None:
            self.seed(seed)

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
        """Starts the model's random numbers again, so that the calls that follow can be repeated."""
        if not 0 <= operator.index(seed) < 2**64:
            raise ValueError(f"the seed must be from 0 to 2**64 - 1, not {seed}")
        with self._lock:
            self._need_handle()
            self._seed(self._handle, int(seed))

    def __call__(self, /, *ordered: ArrayLike, **named: ArrayLike) -> dict[str, NDArray[Any]]:
        """Takes the inputs in order or by name, and returns the outputs by name."""
        names = [port["name"] for port in self.inputs]
        if len(ordered) > len(names) or set(named) != set(names[len(ordered) :]):
            raise TypeError(
                f"the inputs are {names}; got {len(ordered)} in order and {list(named)} by name"
            )
        values = [*ordered, *(named[name] for name in names[len(ordered) :])]
        arrays = [_input_array(port, values[i]) for i, port in enumerate(self.inputs)]
        inputs = (_Tensor * len(arrays))()
        for i, array in enumerate(arrays):
            number = _TYPES[self.inputs[i]["dtype"]][0]
            inputs[i] = _Tensor(array.ctypes.data, number, array.ndim, array.shape)
        outputs = (_Tensor * len(self.outputs))()
        with self._lock:
            self._need_handle()
            if self._run(self._handle, inputs, outputs) != 0:
                raise ValueError(self._error(self._handle).decode(errors="replace"))
            return {
                port["name"]: _output_array(port, outputs[i]) for i, port in enumerate(self.outputs)
            }

    def close(self) -> None:
        """Frees the handle now, rather than when the Model is collected."""
        with self._lock:
            self._abandoned = False
            self._release()


_MODELS: weakref.WeakSet[Model] = weakref.WeakSet()


def _after_fork() -> None:
    for model in _MODELS:
        model._after_fork()


os.register_at_fork(after_in_child=_after_fork)
