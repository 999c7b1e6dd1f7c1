"""An auto-tuner and compiler for tensor programs.

hone.tune("model.onnx", time="5m")
outputs = hone.compile("model.onnx")(x=array)
"""

# ruff: noqa: F403 (each module's __all__ says what it gives)
import importlib
from typing import TYPE_CHECKING

from .errors import *

if TYPE_CHECKING:
    from ._commands import *
    from ._compile import *
    from ._formula import *
    from ._models import *
    from ._search import *
    from .session import InferenceSession as InferenceSession
    from .session import SessionOptions as SessionOptions

    __version__: str
else:
    # NumPy and libhone are loaded with the first name that needs them.
    _MODULES = {
        "errors": "DatabaseError Error FileError InputError ToolchainError UnsupportedError "
        "UsageError",
        "_commands": "bench best best_knobs check diff explain export import_records jobs "
        "plans pool_init pool_status prune replay report target tasks trials tune worker",
        "_compile": "compile",
        "_formula": "Formula einsum einsum_workload formula",
        "_models": "Model load",
        "_search": "Search Trial",
        "session": "InferenceSession SessionOptions",
    }
    _HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
    __all__ = sorted(_HOMES)

    def __getattr__(name):
        if name == "__version__":
            return importlib.import_module("._library", __name__).library().hone_version().decode()
        if name not in _HOMES:
            raise AttributeError(f"module 'hone' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *_HOMES})
