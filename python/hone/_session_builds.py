"""The builds behind a session: one for any sizes, and others for shapes that it cannot take."""

import contextlib
import copy
import functools
import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _compile, _library
from ._loader import Model
from .errors import FileError, InputError, UnsupportedError, UsageError

Shapes = tuple[tuple[str, tuple[int, ...]], ...]

_MOST_FIXED_BUILDS = 32


class Source:
    """An ONNX model, given as a path or as bytes, that can be read again later."""

    def __init__(self, model: str | bytes | os.PathLike[str]) -> None:
        if not isinstance(model, str | bytes | os.PathLike):
            raise TypeError(f"a model is a path or bytes, not {type(model).__name__}")
        self._model = model if isinstance(model, bytes) else Path(model).absolute()
        with self._as_file() as path:
            self.info: dict[str, Any] = _library.call(
                "model_info", [("input", str(path))], quiet=True
            )
        self._version = self._current_version()

    def _current_version(self) -> tuple[int, int] | None:
        if isinstance(self._model, bytes) or not self._model.exists():
            return None
        status = self._model.stat()
        return status.st_size, status.st_mtime_ns

    @contextlib.contextmanager
    def _as_file(self) -> Iterator[Path]:
        if isinstance(self._model, Path):
            yield self._model
            return
        with tempfile.TemporaryDirectory(prefix="hone-") as folder:
            path = Path(folder, "model.onnx")
            path.write_bytes(self._model)
            yield path

    def compile(self, options: Mapping[str, Any]) -> Model:
        if self._current_version() != self._version:
            raise FileError(
                f"these inputs need another build, but {self._model!s} has changed or is gone; "
                "make a new session"
            )
        with self._as_file() as path:
            return _compile.compile(path, **options)


class Handles:
    """The handles of one build: as many as have run at once."""

    def __init__(self, model: Model) -> None:
        self.model, self.names = model, [port["name"] for port in model.inputs]
        self._idle = [model]

    def run(self, feed: Mapping[str, Any]) -> list[NDArray[Any]]:
        try:
            # The latest, which has a decoder's caches.
            model = self._idle.pop()
        except IndexError:
            model = copy.copy(self.model)
        try:
            return model.run([feed[name] for name in self.names])
        except (TypeError, ValueError) as error:
            raise InputError(str(error)) from None
        finally:
            self._idle.append(model)


def _build(source: Source, options: dict[str, Any], shapes: Shapes = ()) -> Handles:
    model = source.compile(options | {"shape": dict(shapes), "dim": None} if shapes else options)
    # A count that was asked for holds, although a new handle takes fewer on a busy machine.
    if isinstance(options.get("threads"), int):
        model.threads = options["threads"]
    return Handles(model)


def _wants_shapes(error: Exception) -> bool:
    """The library names this option wherever a free size is what stops it."""
    return "--shape" in str(error)


def _shape_of(name: str, value: Any) -> tuple[int, ...]:
    try:
        return tuple(np.shape(value))
    except ValueError as error:
        raise InputError(f"input {name!r} is no array: {error}") from None


class Builds:
    def __init__(self, source: Source, options: dict[str, Any]) -> None:
        self._declared = {port["name"]: port["shape"] for port in source.info["inputs"]}
        self._fixed = functools.lru_cache(_MOST_FIXED_BUILDS)(
            functools.partial(_build, source, options)
        )
        self.general: Handles | None = None
        try:
            self.general = _build(source, options)
        except (UsageError, UnsupportedError) as error:
            if not _wants_shapes(error):
                raise

    def run(self, feed: Mapping[str, Any], refusal: InputError | None) -> list[NDArray[Any]]:
        """For a feed that the general build refused, or that has initializers."""
        shapes = {name: _shape_of(name, feed[name]) for name in sorted(feed)}
        untold = {name: shape for name, shape in shapes.items() if self._is_untold(name, shape)}
        if untold and untold != shapes:
            try:
                return self._run_fixed(untold, feed)
            except (InputError, UnsupportedError) as error:
                if not self._may_fixing_help(error, shapes):
                    raise
        elif not untold and refusal and not self._may_fixing_help(refusal, shapes):
            raise refusal
        return self._run_fixed(shapes, feed)

    def _is_untold(self, name: str, shape: Sequence[int]) -> bool:
        """Whether the general build lacks the input, or its rank. ONNX Runtime takes any rank for
        an input that is declared a scalar."""
        declared = self._declared.get(name)
        return declared is None or (not declared and len(shape) > 0)

    def _may_fixing_help(self, error: Exception, shapes: dict[str, tuple[int, ...]]) -> bool:
        """To ONNX Runtime, axes of one name may differ even where they broadcast."""
        named = {
            (label, size)
            for name, declared in self._declared.items()
            for label, size in zip(declared or [], shapes[name], strict=False)
            if isinstance(label, str) and label != "?"
        }
        return _wants_shapes(error) or (len(dict(named)) < len(named) and "already" in str(error))

    def _run_fixed(
        self, shapes: dict[str, tuple[int, ...]], feed: Mapping[str, Any]
    ) -> list[NDArray[Any]]:
        before = self._fixed.cache_info().misses
        handles = self._fixed(tuple(shapes.items()))
        if 0 < before < self._fixed.cache_info().misses:
            warnings.warn(
                f"hone compiles this model again for each new shape of {', '.join(shapes)}; "
                "declare every input's rank, and name axes alike only if they are equal",
                RuntimeWarning,
                stacklevel=4,
            )
        return handles.run(feed)
