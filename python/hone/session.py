"""A stand-in for ONNX Runtime's InferenceSession."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from numpy.typing import NDArray

from . import _session_types
from ._session_builds import Builds, Source
from ._session_types import ModelMetadata, NodeArg, SessionOptions
from .errors import Error, InputError, UnsupportedError, UsageError

__all__ = ["InferenceSession", "ModelMetadata", "NodeArg", "SessionOptions"]

_PROVIDER = "CPUExecutionProvider"


def _lacking(what: str, remedy: str) -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise UnsupportedError(f"hone has no {what}; {remedy}")

    return refuse


def _options(
    inputs: list[dict[str, Any]], threads: int, sizes: dict[str, int], given: Mapping[str, Any]
) -> dict[str, Any]:
    """Those of hone.compile."""
    if own := sorted({"output", "shape"} & set(given)):
        raise UsageError(f"a session chooses {own[0]!r} itself; for that option, use hone.compile")
    dims = {
        f"{position}:{axis}": sizes[label]
        for position, port in enumerate(inputs)
        for axis, label in enumerate(port["shape"] or [])
        if label in sizes
    }
    return {"threads": threads if threads > 0 else None, "dim": dims, **given}


class InferenceSession:
    """Compiles an ONNX model, or finds its build in the cache, and runs it on the CPU.

    Of `sess_options`, which may be ONNX Runtime's own, `intra_op_num_threads` counts. Providers and
    ONNX Runtime's other keywords are accepted and have no effect. `compile_options` are keywords of
    `hone.compile`, such as `db` and `dim`.
    """

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: Any = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        *,
        compile_options: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        self._options = SessionOptions() if sess_options is None else sess_options
        if not hasattr(self._options, "intra_op_num_threads"):
            raise TypeError(
                f"sess_options must be SessionOptions, not {type(sess_options).__name__}"
            )
        source = Source(path_or_bytes)
        sizes: dict[str, int] = getattr(self._options, "free_dimensions", {})
        self._inputs, self._initializers, self._outputs = (
            [_session_types.declared_arg(port, sizes) for port in source.info[kind]]
            for kind in ("inputs", "initializers", "outputs")
        )
        self._metadata = _session_types.metadata(source.info["metadata"])
        threads = self._options.intra_op_num_threads
        self._builds = Builds(
            source, _options(source.info["inputs"], threads, sizes, compile_options or {})
        )
        self._complete_outputs()
        self._input_names = {arg.name for arg in self._inputs}
        self._output_names = [arg.name for arg in self._outputs]
        self._positions = {
            arg.name: i for i, arg in enumerate(self._outputs) if arg.type.startswith("tensor(")
        }
        self._only_tensors = all(name in self._positions for name in self._output_names)

    def _complete_outputs(self) -> None:
        if general := self._builds.general:
            names = {
                found: declared
                for arg, port in zip(self._inputs, general.model.inputs, strict=True)
                for declared, found in zip(arg.shape, port["shape"], strict=True)
            }
            for arg, port in zip(self._outputs, general.model.outputs, strict=True):
                _session_types.complete(arg, port, names)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[NDArray[Any]]:
        """The outputs that are named, or all of them. Any number of threads may run at once."""
        if run_options is not None and getattr(run_options, "terminate", False):
            raise Error("the run options say to terminate")
        wanted = output_names or self._output_names
        is_all = self._only_tensors and wanted == self._output_names
        positions = None if is_all else self._find_outputs(wanted)
        general = self._builds.general
        if general and input_feed.keys() == self._input_names:
            try:
                outputs = general.run(input_feed)
            except InputError as refusal:
                outputs = self._builds.run(input_feed, refusal)
        else:
            self._check_names(input_feed)
            outputs = self._builds.run(input_feed, None)
        return outputs if positions is None else [outputs[i] for i in positions]

    def _find_outputs(self, names: Sequence[str]) -> list[int]:
        try:
            return [self._positions[name] for name in names]
        except KeyError as error:
            (name,) = error.args
        if isinstance(names, str):
            raise UsageError(f"give the outputs' names as a list, such as [{names!r}]")
        if name not in self._output_names:
            raise UsageError(f"there is no output {name!r}; the outputs are {self._output_names}")
        raise UnsupportedError(
            f"output {name!r} is a {self._outputs[self._output_names.index(name)].type}, and hone "
            "gives only tensors; ask for the others, or export the model with a tensor there"
        )

    def _check_names(self, feed: Mapping[str, Any]) -> None:
        inputs = [arg.name for arg in self._inputs]
        if missing := [name for name in inputs if name not in feed]:
            raise UsageError(f"the feed lacks the inputs {missing}; it has {list(feed)}")
        known = {*inputs, *(arg.name for arg in self._initializers)}
        if unknown := [name for name in feed if name not in known]:
            raise UsageError(f"there is no input {unknown[0]!r}; the inputs are {inputs}")

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[NDArray[Any]], Any, str], object],
        user_data: Any,
        run_options: Any = None,
    ) -> None:
        """Runs in a new thread, which calls back with the outputs, `user_data` and any error."""
        self._check_names(input_feed)
        names, feed = output_names and output_names[:], dict(input_feed)

        def work() -> None:
            try:
                outputs, failure = self.run(names, feed, run_options), ""
            except Exception as error:
                outputs, failure = [], str(error)
            callback(outputs, user_data, failure)

        threading.Thread(target=work, name="hone run").start()

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return list(self._initializers)

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> Any:
        return self._options

    def get_providers(self) -> list[str]:
        return [_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_PROVIDER: {}}

    def set_providers(
        self,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
    ) -> None:
        """Has no effect."""

    def enable_fallback(self) -> None:
        """Has no effect."""

    disable_fallback = enable_fallback

    io_binding = run_with_iobinding = _lacking(
        "IO binding", "use run, which takes arrays without a copy"
    )
    run_with_ort_values = _lacking("OrtValue", "use run, which takes arrays without a copy")
    end_profiling = _lacking("profiler in a session", "use `hone bench --profile`")

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a session cannot be pickled or copied; a new one finds its build in the cache"
        )
