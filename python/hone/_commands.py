"""The commands of `hone`. Each takes its options as keywords, and returns what it prints under
--json."""

# The answers are parsed JSON, whose form the signatures state.
# mypy: disable-error-code="no-any-return"
import os
from collections.abc import Iterable, Mapping
from typing import Any

from . import _inputs, _models, _options
from ._loader import Model

__all__ = [
    "bench", "best", "best_knobs", "check", "diff", "explain", "export",
    "import_records", "jobs", "plans", "pool_init", "pool_status", "prune", "replay", "report",
    "target", "tasks", "trials", "tune", "worker",
]  # fmt: skip

Row = dict[str, Any]
FilePath = str | os.PathLike[str]


def _call(command: str, keywords: Mapping[str, Any], inputs: Iterable[object] = ()) -> Any:
    options = dict(keywords)
    quiet = bool(options.pop("quiet", False))
    lists = [given if isinstance(given, list | tuple) else [given] for given in inputs]
    flat = [given for part in lists for given in part]
    return _inputs.call_on(command, flat, _options.spell(command, options), quiet)


def _change_records(command: str, options: Mapping[str, Any], inputs: Iterable[object]) -> Any:
    try:
        return _call(command, options, inputs)
    finally:
        _models.kept.cache_clear()


def _folder(model: Model | FilePath) -> FilePath:
    return model.folder if isinstance(model, Model) else model


@_options.documented("tune")
def tune(*inputs: object, **options: Any) -> Row:
    """Searches for the best schedules, records every trial, and returns the job's summary.

    An input is a path, a workload, a hone.formula, an onnx.ModelProto or an ExportedProgram. If the
    job fails or Ctrl-C stops it, the exception's `result` is the summary.
    """
    return _change_records("tune", options, inputs)


@_options.documented("tasks")
def tasks(*inputs: object, **options: Any) -> list[Row]:
    """The inputs' workloads, with how often each occurs."""
    return _call("tasks", options, inputs)


@_options.documented("check")
def check(model: Model | FilePath, **options: Any) -> Row:
    """Compares a compiled model's outputs with files of expected arrays.

    If they differ it raises an Error, whose `result` has each output's error.
    """
    return _call("check", {"folder": _folder(model), **options})


@_options.documented("bench")
def bench(model: Model | FilePath, **options: Any) -> Row:
    """Times a compiled model, and makes up the inputs that are not given."""
    return _call("bench", {"folder": _folder(model), **options})


@_options.documented("best")
def best(*inputs: object, **options: Any) -> list[Row]:
    """The best recorded schedule of each workload, or of those in the inputs."""
    return _call("best", options, inputs)


@_options.documented("best")
def best_knobs(*inputs: object, **options: Any) -> Row:
    """One winner's `knobs`, also as `cflags`, a `header` and `env`."""
    return _call("best_knobs", options, inputs)


@_options.documented("trials")
def trials(*inputs: object, **options: Any) -> list[Row]:
    """The recorded trials, or those of the inputs."""
    return _call("trials", options, inputs)


@_options.documented("plans")
def plans(*models: object, **options: Any) -> list[Row]:
    """The plans of whole models, as they were raced."""
    return _call("plans", options, models)


@_options.documented("jobs")
def jobs(**options: Any) -> list[Row]:
    """Past and running jobs, oldest first."""
    return _call("jobs", options)


@_options.documented("explain")
def explain(*inputs: object, **options: Any) -> list[Row]:
    """Each winner against its rivals, and which knobs mattered."""
    return _call("explain", options, inputs)


@_options.documented("diff")
def diff(a: int | FilePath, b: int | FilePath, *inputs: object, **options: Any) -> Row:
    """Compares the winners of two jobs, targets, databases or exports."""
    return _call("diff", {"side": [a, b], **options}, inputs)


@_options.documented("report")
def report(*inputs: object, **options: Any) -> Row:
    """Plots the records on one self-contained HTML page."""
    return _call("report", options, inputs)


@_options.documented("export")
def export(*inputs: object, output: FilePath, **options: Any) -> Row:
    """Writes the records as sorted JSON Lines."""
    return _call("export", {"output": output, **options}, inputs)


@_options.documented("import")
def import_records(*files: FilePath, **options: Any) -> Row:
    """Adds exports, other databases, AutoTVM logs or Kernel Tuner's caches: all, or nothing."""
    return _change_records("import", {"file": files, **options}, ())


@_options.documented("prune")
def prune(*inputs: object, keep: int, **options: Any) -> Row:
    """Deletes all but the best trials of each workload, and old plans."""
    return _change_records("prune", {"keep": keep, **options}, inputs)


@_options.documented("replay")
def replay(table: FilePath, **options: Any) -> Row:
    """Runs a search against a table of measurements in place of hardware."""
    return _call("replay", options, [table])


@_options.documented("target")
def target(**options: Any) -> Any:
    """This machine, or another target, as the records know it. list=True lists all here."""
    return _call("target", options)


@_options.documented("pool_init")
def pool_init(folder: FilePath, **options: Any) -> Row:
    """Writes a pool's configuration and its users' credentials."""
    return _call("pool_init", {"folder": folder, **options})


@_options.documented("pool_status")
def pool_status(**options: Any) -> Row:
    """A pool's workers, targets and queues."""
    return _call("pool_status", options)


@_options.documented("worker")
def worker(**options: Any) -> Row:
    """Builds, checks and times candidates for a pool, until it is interrupted or idle."""
    return _call("worker", options)
