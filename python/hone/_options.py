"""Python's values as the text of libhone's options."""

import datetime
import functools
import inspect
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from . import _library
from .errors import UsageError

_Function = TypeVar("_Function", bound=Callable[..., Any])
_KINDS = {"float": "f", "bfloat": "bf", "int": "i", "uint": "u"}


def dtype_name(dtype: Any) -> str:
    """hone's name for a type of NumPy or PyTorch."""
    is_torch = type(dtype).__module__ == "torch"
    name = str(dtype).removeprefix("torch.") if is_torch else np.dtype(dtype).name
    kind = name.rstrip("0123456789")
    return _KINDS.get(kind, kind) + name[len(kind) :]


def _is_list(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _as_list(value: Any) -> list[Any]:
    return list(value) if _is_list(value) else [value]


def _scalar(keyword: str, value: Any) -> str:
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds()}s"
    if isinstance(value, datetime.datetime):
        return value.astimezone().replace(tzinfo=None).isoformat(timespec="seconds")
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    if isinstance(value, int | float | np.number | datetime.date):
        return str(value)
    raise UsageError(f"{keyword} cannot take a value of type {type(value).__name__}")


def _setting(keyword: str, name: Any, value: Any) -> str:
    if keyword == "dtype" and not isinstance(value, str):
        value = dtype_name(value)
    separator = "x" if keyword == "shape" else ","
    return f"{name}={separator.join(_scalar(keyword, part) for part in _as_list(value))}"


def _texts(keyword: str, option: dict[str, Any], value: Any) -> list[str]:
    """One text for each time that the option is given."""
    if value is None:
        return []
    if option["kind"] == "flag":
        if value not in (False, True):
            raise UsageError(f"{keyword} takes True or False, not {value!r}")
        return ["1"] if value else []
    placeholder = option.get("placeholder", "")
    if isinstance(value, Mapping) and "=" in placeholder:
        settings = [_setting(keyword, *item) for item in value.items() if item[1] is not None]
        return [",".join(settings)] if placeholder.endswith(",...") else settings
    if not _is_list(value):
        return [_scalar(keyword, value)]
    texts = [text for part in value for text in _texts(keyword, option, part)]
    if option["repeats"]:
        return texts
    if "," not in placeholder:
        raise UsageError(f"{keyword} takes one value, not {value!r}")
    return [",".join(texts)]


@functools.cache
def keywords(command: str) -> dict[str, dict[str, Any]]:
    """The options that a call takes, by their keywords. Python reserves `try`."""
    return {
        "try_" if option["name"] == "try" else option["name"].replace("-", "_"): option
        for option in _library.options_of(command)
    }


def spell(command: str, given: Mapping[str, Any]) -> list[tuple[str, str]]:
    known = keywords(command)
    options = []
    for keyword, value in given.items():
        if keyword not in known:
            names = ", ".join(name for name, option in known.items() if not option["positional"])
            raise UsageError(f"unknown option {keyword!r}; this call takes: {names}")
        option = known[keyword]
        options += [(option["name"], text) for text in _texts(keyword, option, value)]
    return options


def documented(command: str) -> Callable[[_Function], _Function]:
    """Lists the options of a command in a function's docstring."""

    def document(function: _Function) -> _Function:
        lines = [
            textwrap.fill(f"{keyword}: {option['help']}", 88, subsequent_indent="    ")
            for keyword, option in keywords(command).items()
            if option["help"]
        ]
        listing = textwrap.indent("\n".join([*lines, "quiet: Show no progress or notices"]), "  ")
        function.__doc__ = f"{inspect.getdoc(function)}\n\nKeywords:\n{listing}"
        return function

    return document
