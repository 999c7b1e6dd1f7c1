"""Python's values as the text of libhone's options."""

import datetime
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _library
from .errors import UsageError

# NumPy's names of types, where hone's are not these with the word cut to its first letter.
_DTYPES = {"bool": "bool", "bfloat16": "bf16"}


def dtype_name(dtype: Any) -> str:
    """hone's name for a type of NumPy or PyTorch."""
    name = str(dtype).removeprefix("torch.")
    if name == str(dtype):
        name = np.dtype(dtype).name
    word = name.rstrip("0123456789")
    if word in ("float", "int", "uint"):
        return word[0] + name[len(word) :]
    return _DTYPES.get(name, name)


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


def keywords(command: str) -> dict[str, dict[str, Any]]:
    """The options that a call takes, by their keywords. Python reserves `try`."""
    return {
        "try_" if option["name"] == "try" else option["name"].replace("-", "_"): option
        for option in _library.commands()[command]["options"]
        if not option["command_only"]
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
