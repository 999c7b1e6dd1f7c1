"""Opening compiled folders, and keeping those that formulas use."""

import functools
import os
from collections.abc import Callable, Hashable
from typing import Any

from . import _inputs, _library
from ._loader import Model

__all__ = ["Model", "load"]

KEPT_BUILDS = 64


def load(
    folder: str | os.PathLike[str], *, threads: int | None = None, seed: int | None = None
) -> Model:
    """Opens a folder that `hone compile` wrote."""
    return Model(folder=folder, threads=threads, seed=seed)


def build(model: object, options: _library.Options, quiet: bool = False) -> Model:
    """Into the folder `output`, or without one through the cache."""
    folder = dict(options).get("output")
    call = "compile_cached" if folder is None else "compile"
    answer = _inputs.call_on(call, [model], options, quiet)
    return Model(folder=folder or answer["folder"])


@functools.lru_cache(KEPT_BUILDS)
def kept(make: Callable[..., Any], *arguments: Hashable) -> Any:
    """What `make` gave for these arguments, until the records change."""
    return make(*arguments)
