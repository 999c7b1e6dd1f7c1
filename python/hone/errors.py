"""The exceptions for libhone's statuses. Their messages name the cause and the remedy."""

from typing import Any

__all__ = [
    "DatabaseError",
    "Error",
    "FileError",
    "InputError",
    "ToolchainError",
    "UnsupportedError",
    "UsageError",
]


class Error(Exception):
    """A call failed. `result` is what it still answered, such as a failed job's summary."""

    result: Any = None


class UsageError(Error, ValueError):
    """An option is unknown, missing or malformed."""


class InputError(Error, ValueError):
    """A workload, model or other file is invalid."""


class UnsupportedError(Error):
    """The input is valid, but hone cannot handle it."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class DatabaseError(Error):
    """The records cannot be read or written."""


class ToolchainError(Error):
    """The C compiler is missing or failed."""
