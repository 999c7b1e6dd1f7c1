"""Formulas and contractions as functions of arrays, compiled for each set of shapes."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _inputs, _models, _options
from ._loader import Model, _share
from .errors import FileError, InputError, UnsupportedError, UsageError

__all__ = ["Formula", "einsum", "einsum_workload", "formula"]

_Options = tuple[tuple[str, str], ...]
_Shape = tuple[int, ...]


def _spell(options: dict[str, Any]) -> _Options:
    return tuple(_options.spell("compile_cached", options))


def _shape_of(value: Any) -> _Shape:
    return value.shape if type(value) is np.ndarray else tuple(np.shape(value))


def _shape_options(names: Iterable[str], shapes: tuple[_Shape, ...]) -> _Options:
    """The first arrays are in order, and the last have these names."""
    named = list(names)
    return _spell(
        {"shape": dict(zip([*range(len(shapes) - len(named)), *named], shapes, strict=True))}
    )


def _build_formula(source: "Formula", names: tuple[str, ...], *shapes: _Shape) -> Model:
    return _models.build(source._with_shapes(names, shapes), ())


@functools.lru_cache(_models.KEPT_BUILDS)
def _checked(source: "Formula") -> "Formula":
    _inputs.call_on("tasks", [source], (), quiet=True)
    return source


class Formula(_inputs.Source):
    """What hone.formula returns. It is also an input of tune, compile and the queries."""

    def __call__(self, /, *ordered: ArrayLike, **named: ArrayLike) -> dict[str, NDArray[Any]]:
        """Takes the inputs in order or by name, and returns the outputs by name."""
        shapes = map(_shape_of, (*ordered, *named.values()))
        model: Model = _models.kept(_build_formula, self, tuple(named), *shapes)
        return model(*ordered, **named)

    def at(self, /, *ordered: ArrayLike, **named: ArrayLike) -> "Formula":
        """The formula at the sizes of these arrays, as in hone.tune(blur.at(x=image))."""
        return self._with_shapes(named, tuple(map(_shape_of, (*ordered, *named.values()))))

    def _with_shapes(self, names: Iterable[str], shapes: tuple[_Shape, ...]) -> "Formula":
        return Formula(self.text, self.options + _shape_options(names, shapes), self.name)


def formula(text: str | os.PathLike[str], **options: Any) -> Formula:
    """A function from a formula's text, or from the path of a .formula file.

    It takes its sizes from the arrays of each call, and returns a dict. The keywords are those of
    hone.compile, such as `threads`, `db`, and `size` for a size that no array shows.
    """
    if isinstance(text, str) and ("=" in text or not text.lower().endswith(".formula")):
        return _checked(Formula(text, _spell(options), "text"))
    path = Path(text)
    try:
        text = path.read_bytes().decode(errors="surrogateescape")
    except OSError as error:
        raise FileError(f"cannot read {error.filename}: {error.strerror}") from None
    return _checked(Formula(text, _spell(options), path.stem))


def _as_array(operand: Any) -> NDArray[Any]:
    """NumPy has no bfloat16 for the result, so such a tensor widens."""
    if str(getattr(operand, "dtype", "")) == "torch.bfloat16":
        operand = operand.float()
    return _share(operand, is_bf16=False)


def _workload(subscripts: str, dtype: np.dtype[Any], shapes: Iterable[_Shape]) -> str:
    if not isinstance(subscripts, str) or "=" in subscripts:
        raise InputError(
            f"einsum's subscripts are a string such as 'ij,jk->ik', not {subscripts!r}"
        )
    if dtype.kind not in "biuf" and dtype.name != "bfloat16" or dtype.itemsize > 8:
        raise UnsupportedError(
            f"einsum takes booleans, and integers and floats of up to 64 bits, not {dtype}"
        )
    pairs = [f"x{i}={'x'.join(map(str, shape)) or 'scalar'}" for i, shape in enumerate(shapes)]
    return " ".join(["einsum", subscripts, *pairs, f"dtype={_options.dtype_name(dtype)}"])


def _common_type(dtypes: list[np.dtype[Any]], wanted: DTypeLike | None) -> np.dtype[Any]:
    if not dtypes:
        raise UsageError("einsum needs at least one array")
    common: np.dtype[Any] = np.result_type(*dtypes if wanted is None else [wanted]).newbyteorder(
        "="
    )
    for dtype in dtypes:
        if not np.can_cast(dtype, common):
            raise TypeError(f"{dtype} cannot safely become {common}; convert the array first")
    return common


class _Contraction:
    """An einsum at one set of shapes and types."""

    def __init__(self, subscripts: str, dtype: Any, options: _Options, *forms: Any) -> None:
        shapes, dtypes = zip(*forms, strict=True) if forms else ((), ())
        self._dtype = _common_type(list(dtypes), dtype)
        self._model = _models.build(_workload(subscripts, self._dtype, shapes), options)
        # An axis that is broadcast is no longer in its input.
        self._shapes = [tuple(port["shape"]) for port in self._model.inputs]
        self._fits = list(forms) == [(shape, self._dtype) for shape in self._shapes]

    def __call__(self, arrays: list[NDArray[Any]]) -> NDArray[Any]:
        if not self._fits:
            arrays = [
                array.astype(self._dtype, "C", copy=False).reshape(shape)
                for array, shape in zip(arrays, self._shapes, strict=True)
            ]
        result = self._model(*arrays)["y"]
        return result if result.dtype == self._dtype else result.view(self._dtype)


def einsum(subscripts: str, /, *operands: ArrayLike, dtype: Any = None, **options: Any) -> Any:
    """numpy.einsum, compiled for the operands' shapes with the best recorded schedule.

    The result is a new array, or without axes a scalar. Other keywords are those of hone.compile.
    """
    arrays = [x if type(x) is np.ndarray else _as_array(x) for x in operands]
    forms = []
    for array in arrays:
        if not array.size:  # There is nothing to compute, and so nothing to compile.
            return np.einsum(subscripts, *arrays, dtype=dtype)
        forms.append((array.shape, array.dtype))
    spelt = _spell(options) if options else ()
    result = _models.kept(_Contraction, subscripts, dtype, spelt, *forms)(arrays)
    return result if result.ndim else result[()]


def einsum_workload(
    subscripts: str, /, *operands: ArrayLike, dtype: DTypeLike | None = None
) -> str:
    """The workload that hone.einsum runs for these operands, for hone.tune and the queries."""
    arrays = [x if type(x) is np.ndarray else _as_array(x) for x in operands]
    common = _common_type([array.dtype for array in arrays], dtype)
    return _workload(subscripts, common, [array.shape for array in arrays])
