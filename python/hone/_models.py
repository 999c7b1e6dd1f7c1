"""Opening compiled folders, and keeping those that formulas use."""

import fcntl
import functools
import os
import weakref
from collections.abc import Callable, Hashable
from typing import Any

from . import _inputs, _library
from ._loader import Model

__all__ = ["Model", "load"]

KEPT_BUILDS = 64


def load(folder: str | os.PathLike[str], **options: Any) -> Model:
    """Opens a folder that `hone compile` wrote. The keywords are those of Model."""
    return Model(folder=folder, **options)


def build(model: object, options: _library.Options, quiet: bool = False) -> Model:
    """Into the folder `output`, or without one through the cache."""
    folder = dict(options).get("output")
    if folder is not None:
        _inputs.call_on("compile", [model], options, quiet)
        return Model(folder=folder)
    folder = _inputs.call_on("compile_cached", [model], options, quiet)["folder"]
    opened = Model(folder=folder)
    # This keeps the folder in the cache, for more handles and for forked children.
    hold = os.open(folder, os.O_RDONLY)
    weakref.finalize(opened, os.close, hold)
    fcntl.flock(hold, fcntl.LOCK_SH)
    return opened


@functools.lru_cache(KEPT_BUILDS)
def kept(make: Callable[..., Any], *arguments: Hashable) -> Any:
    """What `make` gave for these arguments, until the records change."""
    return make(*arguments)
