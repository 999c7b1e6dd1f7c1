"""From a model to something to call."""

import atexit
import os
import shutil
import tempfile
from typing import Any

from . import _inputs, _library, _options
from ._loader import Model


def load(folder: str | os.PathLike[str]) -> Model:
    """Opens a folder that `hone compile` wrote."""
    return Model(folder=folder)


def compile(model: Any, *, quiet: bool = False, **options: Any) -> Model:
    """Compiles a model with the best recorded schedules, and opens it."""
    if options.get("output") is None:
        options["output"] = tempfile.mkdtemp(prefix="hone-")
        atexit.register(shutil.rmtree, options["output"], ignore_errors=True)
    with _inputs.as_files([model]) as files:
        _library.call(
            "compile", _options.spell("compile", {"input": files, **options}), quiet=quiet
        )
    return load(options["output"])
