"""Inputs that are Python objects, as the files that libhone reads. Equal objects give equal bytes
in any process, so that their builds are found in the cache."""

import contextlib
import copy
import dataclasses
import json
import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath
from typing import Any

from . import _library
from .errors import Error, UsageError

_LARGEST_PROTOBUF = 2**31 - 1


@dataclasses.dataclass(frozen=True)
class Source:
    """The text of a formula, with options that go wherever it goes, and a name for messages."""

    text: str
    options: tuple[tuple[str, str], ...]
    name: str


def _is_a(value: object, module: str, name: str) -> bool:
    """Whoever has such an object has imported its module."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _write_formula(source: Source, folder: Path) -> Path:
    path = folder / f"{source.name}.formula"
    path.write_bytes(source.text.encode(errors="surrogatepass"))
    return path


def _write_bytes(data: bytes, folder: Path) -> Path:
    path = folder / "model.onnx"
    path.write_bytes(data)
    return path


def _data_files(message: Any) -> Iterator[str]:
    if message.DESCRIPTOR.name == "TensorProto":
        if message.data_location == message.EXTERNAL:
            yield from (entry.value for entry in message.external_data if entry.key == "location")
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _data_files(part)


def _bring_data_files(model: Any, folder: Path) -> None:
    """A message knows no folder, so they are in the working one. libhone reports the others."""
    for name in map(PurePath, set(_data_files(model))):
        if not name.is_absolute() and ".." not in name.parts and os.path.isfile(name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(name, folder / name)


def _write_onnx(model: Any, folder: Path) -> Path:
    try:
        data = model.SerializeToString()
    except (ValueError, sys.modules["google.protobuf.message"].EncodeError):
        data = None
    if data is None or b"location" in data:
        _bring_data_files(model, folder)
    if data is not None and len(data) <= _LARGEST_PROTOBUF:
        return _write_bytes(data, folder)
    del data
    path = folder / "model.onnx"
    sys.modules["onnx"].save_model(
        copy.deepcopy(model), str(path), save_as_external_data=True, location="hone-weights.data"
    )
    return path


def _without_provenance(part: dict[str, Any]) -> dict[str, Any]:
    """A node's metadata holds addresses in memory, and lines of source."""
    return {**part, "metadata": {}} if "target" in part and "metadata" in part else part


def _write_exported(program: Any, folder: Path) -> Path:
    """Leaves out the example inputs too, and the archive's ID, which follows from them."""
    path, saved = folder / "model.pt2", folder / "saved.pt2"
    bare = copy.copy(program)
    bare.example_inputs = None
    sys.modules["torch"].export.save(bare, saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(path, "w") as archive:
        for name in source.namelist():
            if name.endswith("/models/model.json"):
                graph = json.loads(source.read(name), object_hook=_without_provenance)
                archive.writestr(zipfile.ZipInfo(name), json.dumps(graph))
            elif not name.endswith("/serialization_id"):
                archive.writestr(zipfile.ZipInfo(name), source.read(name))
    saved.unlink()
    return path


def _writer(given: object) -> Callable[[Any, Path], Path]:
    if isinstance(given, Source):
        return _write_formula
    if isinstance(given, bytes | bytearray | memoryview):
        return _write_bytes
    if _is_a(given, "onnx", "ModelProto"):
        return _write_onnx
    if _is_a(given, "torch.export", "ExportedProgram"):
        return _write_exported
    remedy = "; call torch.export.export on it" if _is_a(given, "torch.nn", "Module") else ""
    raise UsageError(
        "an input is a path, a workload, a hone.formula, an onnx.ModelProto or its bytes, or a "
        f"torch.export.ExportedProgram, not {type(given).__name__}{remedy}"
    )


@contextlib.contextmanager
def _as_text(given: object) -> Iterator[str]:
    if isinstance(given, str | os.PathLike):
        yield os.fsdecode(given)
        return
    write = _writer(given)
    with tempfile.TemporaryDirectory(prefix="hone-") as folder:
        try:
            yield str(write(given, Path(folder)))
        except Error as error:
            error.args = (str(error).replace(folder + os.sep, ""),)
            raise


def _own_options(
    command: str, inputs: Iterable[object], options: _library.Options
) -> list[tuple[str, str]]:
    """Those of formulas that the command takes, and that the call leaves open."""
    names = {option["name"] for option in _library.options_of(command)} - dict(options).keys()
    sources = [given for given in inputs if isinstance(given, Source)]
    return [option for source in sources for option in source.options if option[0] in names]


def call_on(command: str, inputs: list[object], options: _library.Options, quiet: bool) -> Any:
    with contextlib.ExitStack() as stack:
        texts = [("input", stack.enter_context(_as_text(given))) for given in inputs]
        own = _own_options(command, inputs, options)
        return _library.call(command, [*texts, *options, *own], quiet)
