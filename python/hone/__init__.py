"""An auto-tuner and compiler for tensor programs."""

from ._compile import compile, load
from ._loader import Model
from .errors import (
    DatabaseError,
    Error,
    FileError,
    InputError,
    Interrupted,
    ToolchainError,
    UnsupportedError,
    UsageError,
)

__all__ = [
    "DatabaseError",
    "Error",
    "FileError",
    "InputError",
    "Interrupted",
    "Model",
    "ToolchainError",
    "UnsupportedError",
    "UsageError",
    "compile",
    "load",
]
