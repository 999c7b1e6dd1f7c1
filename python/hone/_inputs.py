"""Models that are Python objects, as the files that libhone reads."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any


def _is_a(value: Any, module: str, name: str) -> bool:
    """Whoever has such an object has imported its module."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _write(model: Any, folder: Path) -> Path:
    if _is_a(model, "onnx", "ModelProto"):
        (folder / "model.onnx").write_bytes(model.SerializeToString())
        return folder / "model.onnx"
    sys.modules["torch"].export.save(model, folder / "model.pt2")
    return folder / "model.pt2"


@contextlib.contextmanager
def as_files(inputs: Iterable[Any]) -> Iterator[list[Any]]:
    with contextlib.ExitStack() as stack:
        yield [
            given
            if isinstance(given, str | os.PathLike)
            else _write(given, Path(stack.enter_context(tempfile.TemporaryDirectory())))
            for given in inputs
        ]
