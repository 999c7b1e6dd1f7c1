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
from .session import InferenceSession, SessionOptions

__all__ = [
    "DatabaseError",
    "Error",
    "FileError",
    "InferenceSession",
    "InputError",
    "Interrupted",
    "Model",
    "SessionOptions",
    "ToolchainError",
    "UnsupportedError",
    "UsageError",
    "compile",
    "load",
]
