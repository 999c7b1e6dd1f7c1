"""Runs a compiled model, with nothing but NumPy. Written by hone compile.

outputs = Model()(x=array)  # a dict of arrays, by output name
"""

# ruff: noqa: B905 (zip is not strict before Python 3.10)
from __future__ import annotations

import contextlib
import ctypes
import decimal
import functools
import importlib
import json
import numbers
import operator
import os
import struct
import sys
import threading
import types
import weakref
from array import array as Words
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

_FOLDER = Path(__file__).resolve().parent
_IN_PACKAGE = __name__ == "hone._loader"
_MANIFEST_FORMAT = 1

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


# ---- Tensors in the library's terms ----

# All memory past its first word, as a buffer. Reading through it is several times quicker than
# through ctypes' pointers or an array's `ctypes`, which cost more than a small model's run.
_ORIGIN = 8
_BYTES = memoryview((ctypes.c_char * 2**62).from_address(_ORIGIN)).cast("B")
_WORDS = _BYTES.cast("q")

# In NumPy's ABI, the address of an array's data follows the object's header. Only CPython's `id` is
# the address of that.
_PLAIN_ARRAY = np.ndarray if sys.implementation.name == "cpython" else None
_DATA_WORD = (object.__basicsize__ - _ORIGIN) // 8
_DENSE_AND_ALIGNED = 0x101  # of its flags
_COPY = np.ndarray.copy


def _dtype(port: dict[str, Any]) -> np.dtype[Any]:
    return np.dtype(_TYPES[port["dtype"]][1])


class _Tensors:
    """An array of hone_tensor, as words. A run empties the processor's caches, after which plain
    loops over these cost less than ctypes' structures or NumPy's."""

    def __init__(self, ports: list[dict[str, Any]]) -> None:
        words = Words("q", bytes(80 * len(ports)))
        for i, port in enumerate(ports):
            struct.pack_into("ii", words, 80 * i + 8, _TYPES[port["dtype"]][0], len(port["shape"]))
        self._words, self.address = words, words.buffer_info()[0]
        self.snapshot = words.tobytes
        self._shapes = [
            slice(10 * i + 2, 10 * i + 2 + len(p["shape"])) for i, p in enumerate(ports)
        ]

    def set(self, ports: Sequence[int], addresses: Sequence[int], shape: Sequence[int]) -> None:
        words, shapes, sizes = self._words, self._shapes, Words("q", shape)
        for i, address in zip(ports, addresses):
            words[10 * i] = address
            words[shapes[i]] = sizes

    def setter(self, port: int, rank: int) -> Callable[..., None]:
        """A function of the address, the type's number, the rank and each size."""
        return functools.partial(struct.Struct(f"qii{rank}q").pack_into, self._words, 80 * port)

    def view(self, port: int, dtype: np.dtype[Any], shape: Sequence[int]) -> NDArray[Any]:
        """The library's own memory, which its next run may change or free."""
        address = self._words[10 * port] or self.address  # an empty tensor may have none
        view: NDArray[Any] = np.ndarray(shape, dtype, _BYTES, address - _ORIGIN)
        return view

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


# ---- Inputs of any kind, as arrays ----


def _is_real(element: Any, whole: bool) -> bool:
    if isinstance(element, (numbers.Integral, np.bool_)):
        return True
    return not whole and isinstance(element, (numbers.Real, decimal.Decimal))


def _convert(name: str, value: Any, wanted: np.dtype[Any]) -> NDArray[Any]:
    """Floats round to the nearest. NumPy would also wrap, cut and parse without a word."""
    given = np.asarray(memoryview(value) if isinstance(value, bytes) else value)
    if given.dtype == wanted:
        return given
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


def _share(value: Any, is_bf16: bool) -> NDArray[Any]:
    """Another library's array, without a copy. Whoever has a tensor has imported torch."""
    torch: Any = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        tensor = value.detach().resolve_neg()
        if is_bf16 and tensor.dtype == torch.bfloat16:
            return np.asarray(tensor.view(torch.int16).numpy()).view("uint16")
        return np.asarray(tensor.numpy())
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    array = np.asarray(value)
    return array.view("uint16") if is_bf16 and array.dtype.name == "bfloat16" else array


def _input_array(port: dict[str, Any], value: Any) -> NDArray[Any]:
    """Lists and numbers take the input's type. An array must have it, so no precision is lost."""
    name, wanted = port["name"], _dtype(port)
    # In a list for bf16, 1 could be a number or its bits.
    is_bf16 = port["dtype"] == "bf16"
    if hasattr(value, "dtype") or hasattr(value, "__dlpack__") or is_bf16:
        try:
            array = _share(value, is_bf16)
        except (TypeError, RuntimeError, BufferError) as error:
            raise TypeError(
                f"input {name!r} must be an array of {port['dtype']} in the CPU's memory: {error}"
            ) from None
    else:
        array = _convert(name, value, wanted)
    if array.dtype != wanted and array.dtype.newbyteorder("=") != wanted:
        kind = "an array of bfloat16, or of its bits as uint16" if is_bf16 else wanted
        raise TypeError(f"input {name!r} must be {kind}, not {array.dtype}")
    if array.ndim != len(port["shape"]):
        raise ValueError(f"input {name!r} must have shape {port['shape']}, not {list(array.shape)}")
    if array.dtype == wanted and array.flags.c_contiguous and array.flags.aligned:
        return array
    return np.array(array, wanted, order="C")


def _address(array: NDArray[Any]) -> int:
    return _WORDS[id(array) // 8 + _DATA_WORD] if _PLAIN_ARRAY else array.ctypes.data


# ---- A folder's files ----


def _identity(status: os.stat_result) -> tuple[int, ...]:
    """With the time, since a new file may get the inode of one that was deleted."""
    return status.st_dev, status.st_ino, status.st_mtime_ns


def _spelling_of_version(path: Path) -> str:
    """The path, with the file's identity spelt in "/" and "./". To a path that it has seen, dlopen
    answers with the library that it loaded then, although the file has been replaced."""
    bits = format(hash(_identity(path.stat())) % 2**64, "b")
    return f"{path.parent}/{bits.replace('0', '/').replace('1', './')}{path.name}"


class _Weights:
    """A weights file, held open so that more handles can be made once its name is gone."""

    _held: weakref.WeakValueDictionary[tuple[int, ...], _Weights] = weakref.WeakValueDictionary()

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        weakref.finalize(self, os.close, self._file).atexit = False
        self._path, self._identity = os.path.abspath(path), _identity(os.fstat(self._file))

    @classmethod
    def hold(cls, path: str | os.PathLike[str]) -> _Weights:
        """Any number of models of one file share a descriptor."""
        try:
            weights = cls(path)
        except OSError as error:
            raise RuntimeError(f"cannot open {path}: {error.strerror}") from None
        return cls._held.setdefault(weights._identity, weights)

    def path(self) -> bytes:
        with contextlib.suppress(OSError):
            if _identity(os.stat(self._path)) == self._identity:
                return os.fsencode(self._path)
        return b"/proc/self/fd/%d" % self._file


@functools.cache
def _module_from(source: bytes, name: str) -> Any:
    module = types.ModuleType(name)
    exec(compile(source, f"{name}.py", "exec"), vars(module))
    return module


def _cache_module(folder: Path, name: str) -> Any:
    """By its text, since the folder need not be one that Python searches, and may be rewritten."""
    if _IN_PACKAGE:
        return importlib.import_module("hone._caches")
    return _module_from((folder / f"{name}_caches.py").read_bytes(), f"{name}_caches")


_POINTER, _INT = ctypes.c_void_p, ctypes.c_int

# The result and the arguments of each function. A run's are not declared, since converting them
# costs as much as the call. Folders of earlier releases have only the first four functions.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "open": (_POINTER, ctypes.c_char_p),
    "close": (None, _POINTER),
    "error": (ctypes.c_char_p, _POINTER),
    "run": (_INT,),
    "decode": (_INT,),
    "seed": (None, _POINTER, ctypes.c_uint64),
    "set_threads": (_INT, _POINTER, _INT),
    "threads": (_INT, _POINTER),
    "variant": (_INT, _POINTER),
}


class _Build:
    """What a folder held at one moment. It needs none of the files' names afterwards."""

    def __init__(
        self, folder: Path, manifest: dict[str, Any], weights: str | os.PathLike[str] | None
    ) -> None:
        if manifest.get("format") != _MANIFEST_FORMAT:
            raise RuntimeError(
                f"{folder} has a manifest of format {manifest.get('format')}, "
                f"not {_MANIFEST_FORMAT}; compile it again with this version of hone"
            )
        self.folder, self.manifest = folder, manifest
        self.functions = self._load(folder / manifest["library"])
        if weights is None and not manifest.get("embedded_weights"):
            weights = folder / manifest["weights"]
        self._weights = None if weights is None else _Weights.hold(weights)
        self.caches = _cache_module(folder, manifest["name"]) if manifest.get("caches") else None

    def _load(self, path: Path) -> dict[str, Any]:
        spelling = _spelling_of_version(path)
        try:
            library = ctypes.CDLL(spelling)
        except OSError as error:
            raise OSError(str(error).replace(spelling, str(path))) from None
        # OpenMP's threads would outlive the library, and so may any that a user's kernel starts.
        has_users_code = any(kernel["template"] == "user" for kernel in self.manifest["kernels"])
        if not (has_users_code or hasattr(library, "omp_get_max_threads")):
            unload = ctypes.CDLL(None).dlclose
            weakref.finalize(self, unload, _POINTER(library._handle)).atexit = False
        functions = {}
        for suffix, (result, *arguments) in _PROTOTYPES.items():
            if function := getattr(library, f"{self.manifest['name']}_{suffix}", None):
                function.restype = result
                if arguments:
                    function.argtypes = arguments
                functions[suffix] = function
        return functions

    def error(self, handle: int | None) -> str:
        return str(self.functions["error"](handle), errors="replace")

    def open(self) -> int:
        handle: int = self.functions["open"](self._weights and self._weights.path())
        if not handle:
            raise RuntimeError(self.error(None))
        return handle

    def close(self, handle: int) -> None:
        """As a method, it keeps the library loaded for whoever is to call it."""
        self.functions["close"](handle)


def _read_folder(folder: Path, weights: str | os.PathLike[str] | None) -> _Build:
    """A compile takes the manifest away first and brings it last. So while it stays the same file,
    the others belong to it."""
    path = folder / "manifest.json"
    while True:
        with path.open("rb") as file:
            build = _Build(folder, json.load(file), weights)
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                return build


# ---- The model ----


class Model:
    """One handle of a compiled library. Calls on one Model take turns; separate Models run at once.

    A Model keeps the code and the weights that it opened, whatever becomes of its folder. A copy is
    another handle on those.
    """

    def __init__(
        self,
        weights: str | os.PathLike[str] | None = None,
        *,
        seed: int | None = None,
        folder: str | os.PathLike[str] | None = None,
        threads: int | None = None,
    ) -> None:
        if folder is None and _IN_PACKAGE:
            raise TypeError("name a compiled folder with folder=, or use hone.compile or hone.load")
        self._start(_read_folder(_FOLDER if folder is None else Path(folder).resolve(), weights))
        if threads is not None:
            self.threads = threads
        if seed is not None:
            self.seed(seed)

    def _start(self, build: _Build, threads: int | None = None) -> None:
        self.folder, self.manifest = build.folder, build.manifest
        self.inputs: list[dict[str, Any]] = build.manifest["inputs"]
        self.outputs: list[dict[str, Any]] = build.manifest["outputs"]
        self._build: _Build | None = build
        self._chosen_threads = threads
        self._lock = threading.Lock()
        self._lay_out(build)
        self._open_handle(build)
        _MODELS.add(self)

    def _lay_out(self, build: _Build) -> None:
        """Works out once what every call needs."""
        self._input_names = tuple(port["name"] for port in self.inputs)
        self._output_names = tuple(port["name"] for port in self.outputs)
        self._given, self._results = _Tensors(self.inputs), _Tensors(self.outputs)
        caches = self.manifest.get("caches", [])
        self._cache_table = Words("q", bytes(24 * len(caches)))
        self._run = build.functions["decode" if caches else "run"]
        dtypes = [_dtype(port) for port in self.outputs]
        self._caches = (
            build.caches.group(self.manifest, dtypes, self._cache_table) if build.caches else []
        )
        self._slots = [self._slot(i, port) for i, port in enumerate(self.inputs)]
        pasts, presents = ({cache[side] for cache in caches} for side in ("input", "output"))
        self._plain_inputs = [slot for i, slot in enumerate(self._slots) if i not in pasts]
        self._plain_outputs = [pair for pair in enumerate(dtypes) if pair[0] not in presents]
        # The outputs of the last run, and views of the plain ones. Most runs repeat them.
        self._last: tuple[bytes, list[NDArray[Any]]] = (b"", [])

    def _slot(self, i: int, port: dict[str, Any]) -> tuple[Any, ...]:
        rank = len(port["shape"])
        return i, _dtype(port), _TYPES[port["dtype"]][0], rank, self._given.setter(i, rank)

    def _open_handle(self, build: _Build) -> None:
        self._handle = build.open()
        self._release = weakref.finalize(self, build.close, self._handle)
        self._release.atexit = False  # a daemon thread may be in a call then
        if self._chosen_threads is not None:
            self._set_threads(build, self._chosen_threads)
        addresses = [self._handle, self._given.address, self._results.address]
        if self._caches:
            addresses.append(self._cache_table.buffer_info()[0])
        # Empty while there is no handle.
        self._arguments = tuple(map(_POINTER.from_param, addresses))

    def _after_fork(self) -> None:
        """A thread that was in a call is gone in the child, and left the handle half changed."""
        if self._lock.locked():
            self._release.detach()
            self._arguments = ()
        self._lock = threading.Lock()

    def _need_build(self) -> _Build:
        if (build := self._build) is None:
            raise RuntimeError("the model is closed")
        return build

    def _need_handle(self) -> _Build:
        build = self._need_build()
        if not self._arguments:
            self._open_handle(build)
        return build

    def _ask(self, function: str) -> int:
        with self._lock:
            return int(self._need_handle().functions[function](self._handle))

    @property
    def target(self) -> str:
        """The name of the target whose code runs on this CPU."""
        variants = self.manifest.get("variants")
        return str(
            (variants[self._ask("variant")] if variants else self.manifest)["target"]["name"]
        )

    @property
    def threads(self) -> int:
        """The threads of a run. It may be set to any count."""
        return self._ask("threads") if "variants" in self.manifest else self.manifest["threads"]

    @threads.setter
    def threads(self, count: int) -> None:
        if not 1 <= operator.index(count) < 2**31:
            raise ValueError(f"threads must be from 1 to 2**31 - 1, not {count}")
        with self._lock:
            self._set_threads(self._need_handle(), int(count))

    def _set_threads(self, build: _Build, count: int) -> None:
        if "set_threads" in build.functions:
            if build.functions["set_threads"](self._handle, count):
                raise ValueError(build.error(self._handle))
        elif count != self.manifest["threads"]:
            raise ValueError(
                f"an earlier release of hone fixed the threads of {self.folder} at "
                f"{self.manifest['threads']}; compile it again to choose them"
            )
        self._chosen_threads = count

    def seed(self, seed: int) -> None:
        """Starts the model's random numbers again, so that later calls can be repeated."""
        if not 0 <= operator.index(seed) < 2**64:
            raise ValueError(f"the seed must be from 0 to 2**64 - 1, not {seed}")
        with self._lock:
            # A library without the function has no random numbers.
            if function := self._need_handle().functions.get("seed"):
                function(self._handle, int(seed))

    def __call__(self, /, *ordered: Any, **named: Any) -> dict[str, NDArray[Any]]:
        """Takes the inputs in order or by name, and returns the outputs by name."""
        if named:
            if ordered or tuple(named) != self._input_names:
                ordered = self._in_order(ordered, named)
            else:
                ordered = tuple(named.values())
        return dict(zip(self._output_names, self.run(ordered)))

    def _in_order(self, ordered: Sequence[Any], named: dict[str, Any]) -> tuple[Any, ...]:
        names = self._input_names[len(ordered) :]
        values = (*ordered, *[named[name] for name in names if name in named])
        if not len(values) == len(ordered) + len(named) == len(self.inputs):
            self._refuse_inputs(len(ordered), list(named))
        return values

    def _refuse_inputs(self, count: int, names: list[str]) -> NoReturn:
        raise TypeError(
            f"the inputs are {list(self._input_names)}; got {count} in order and {names} by name"
        )

    def run(self, values: Sequence[Any]) -> list[NDArray[Any]]:
        """A call with all the inputs in order, which returns the outputs in order.

        It is one function, since calling another would add a twentieth to a small model's time.
        """
        if len(values) != len(self._slots):
            self._refuse_inputs(len(values), [])
        with self._lock:
            if not self._arguments:
                self._need_handle()
            slots = self._pass_caches(values) if self._caches else self._plain_inputs
            held = []  # until the outputs are copied, since one may be an input
            for i, dtype, number, rank, fill in slots:
                x = values[i]
                if (
                    type(x) is _PLAIN_ARRAY
                    and x.dtype is dtype
                    and x.ndim == rank
                    and x.flags.num & _DENSE_AND_ALIGNED == _DENSE_AND_ALIGNED
                ):
                    fill(_WORDS[id(x) // 8 + _DATA_WORD], number, rank, *x.shape)
                else:
                    x = _input_array(self.inputs[i], x)
                    fill(_address(x), number, rank, *x.shape)
                held.append(x)
            for group in self._caches:
                group.offer_memory(self._given)
            if self._run(*self._arguments):
                self._last = b"", []  # their memory may be gone
                raise ValueError(self._need_build().error(self._handle))
            results, views = self._last
            if self._results.snapshot() != results:
                views = self._view_outputs()
            outputs = list(map(_COPY, views))
            return self._add_caches(outputs) if self._caches else outputs

    def _pass_caches(self, values: Sequence[Any]) -> list[tuple[Any, ...]]:
        """Returns the slots that are still to fill."""
        slots = self._plain_inputs.copy()
        for group in self._caches:
            if not group.pass_back(values, self._given):
                slots += [self._slots[i] for i in group.inputs]
        return slots

    def _view_outputs(self) -> list[NDArray[Any]]:
        results = self._results
        views = [results.view(i, dtype, results.shape(i)) for i, dtype in self._plain_outputs]
        self._last = results.snapshot(), views
        return views

    def _add_caches(self, plain: list[NDArray[Any]]) -> list[NDArray[Any]]:
        arrays: list[Any] = [None] * len(self.outputs)
        for (i, _), array in zip(self._plain_outputs, plain):
            arrays[i] = array
        for group in self._caches:
            for i, cache in zip(group.outputs, group.collect(self._results)):
                arrays[i] = cache
        return arrays

    def close(self) -> None:
        """Frees the handle now, rather than when the Model is collected."""
        with self._lock:
            self._arguments, self._caches, self._last = (), [], (b"", [])
            self._release()
            self._build = None

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __copy__(self) -> Model:
        """Another handle, with the same threads and random numbers of its own."""
        other = object.__new__(type(self))
        other._start(self._need_build(), self._chosen_threads)
        return other

    def __deepcopy__(self, _: object) -> Model:
        return self.__copy__()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a Model cannot be pickled, since it holds a loaded library; "
            "open or compile it again in the other process"
        )

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(map(_describe, ports)) for ports in (self.inputs, self.outputs)
        )
        state = "from" if self._build else "closed, from"
        return f"<Model ({inputs}) -> ({outputs}) {state} {self.folder}>"


def _describe(port: dict[str, Any]) -> str:
    return f"{port['name']}: {port['dtype']}[{','.join(map(str, port['shape']))}]"


_MODELS: weakref.WeakSet[Model] = weakref.WeakSet()


def _after_fork() -> None:
    for model in _MODELS:
        model._after_fork()


os.register_at_fork(after_in_child=_after_fork)
