"""The backend of `torch.compile(module, backend="hone")`, for inference."""

import re
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import fx

import hone

from ._torch_builds import Build, Builds, Feeder
from ._torch_graph import Graph, IntInput, TensorInput

# What each of torch.compile's modes means: whether to tune.
_MODES = {
    "default": False,
    "reduce-overhead": False,
    "max-autotune": True,
    "max-autotune-no-cudagraphs": True,
}
_COMMON_OPTIONS = ("db", "threads", "max_error", "op", "quiet")
_COMPILE_OPTIONS = (*_COMMON_OPTIONS, "schedules", "strict", "target")
_SEARCH_OPTIONS = ("time", "trials", "search", "seed", "pool")  # any of which asks for tuning
_SAMPLE_CALLS = 12  # whose inputs are the samples for max_error

# The user has no file, so its name and the advice to save it differently mean nothing.
_ABOUT_THE_FILE = re.compile(r"^.*?\.pt2: |\.?\sSaving the model as \.pt2 .*")

_reasons_given: set[str] = set()


class FallbackWarning(UserWarning):
    """A graph runs in PyTorch. The message says why."""


def _warn(reason: object) -> None:
    """Once for a reason, although the nodes and sizes in it differ between graphs."""
    reason = _ABOUT_THE_FILE.sub("", str(reason))
    kind = re.sub(r"_?\d+", "", reason)
    if kind not in _reasons_given:
        message = f"hone leaves a graph to PyTorch: {reason}"
        warnings.warn(message, FallbackWarning, stacklevel=2)
        _reasons_given.add(kind)


def _with_copies(arguments: Sequence[Any], positions: Sequence[int]) -> list[Any]:
    """For arguments that are needed after the caller may have written to them."""
    copies = list(arguments)
    for i in positions:
        copies[i] = arguments[i].clone()
    return copies


class _Compiler:
    """Compiles the programs of one graph, and tunes the first."""

    def __init__(self, mode: str, options: Mapping[str, Any]) -> None:
        if mode not in _MODES:
            raise hone.UsageError(f"unknown mode {mode!r}; hone has: {', '.join(_MODES)}")
        known = ("freeze", *_COMPILE_OPTIONS, *_SEARCH_OPTIONS)
        for name in options.keys() - known:
            raise hone.UsageError(f"unknown option {name!r}; hone has: {', '.join(known)}")
        self._options = options
        self._tunes = _MODES[mode] or not options.keys().isdisjoint(_SEARCH_OPTIONS)
        self._samples: list[list[Any]] = []
        self.lacks_samples = self._tunes and "max_error" in options

    def freezes(self, given: TensorInput) -> bool:
        """A table is better read in place, unless each sample for max_error would then hold it."""
        gains = given.is_weight and (not given.is_table or "max_error" in self._options)
        return gains and bool(self._options.get("freeze", True))

    def add_sample(self, arguments: Sequence[Any], activations: Sequence[int]) -> None:
        self._samples.append(_with_copies(arguments, activations))
        self.lacks_samples = len(self._samples) < _SAMPLE_CALLS

    def _select(self, *names: str) -> dict[str, Any]:
        options = {"threads": torch.get_num_threads(), **self._options}
        return {name: options[name] for name in names if name in options}

    def _tune(self, program: Any, feed: Feeder) -> None:
        names = program.graph_signature.user_inputs
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, f"{i}.npz") for i in range(len(self._samples))]
            for file, sample in zip(files, self._samples, strict=True):
                arrays: dict[str, Any] = dict(zip(names, feed(sample), strict=True))
                np.savez(file, **arrays)
            hone.tune(program, inputs=files, **self._select(*_COMMON_OPTIONS, *_SEARCH_OPTIONS))
        self._tunes, self._samples = False, []

    def __call__(self, program: Any, feed: Feeder) -> hone.Model:
        if self._tunes:
            self._tune(program, feed)
        model = hone.compile(program, **self._select(*_COMPILE_OPTIONS))
        if "threads" not in self._options:  # Dynamo makes a new graph when this number changes
            model.threads = torch.get_num_threads()
        return model


class _Recomputed(torch.autograd.Function):
    """Forward in hone. Backward, if it ever comes, first repeats the forward in PyTorch."""

    @staticmethod
    def forward(context: Any, runner: "_Runner", build: Build, *arguments: Any) -> tuple[Any, ...]:
        context.runner = runner
        context.numbers = {i: arguments[i] for i in runner.numbers}
        context.save_for_backward(*(None if isinstance(x, int) else x for x in arguments))
        context.set_materialize_grads(False)
        results = build(arguments)
        context.mark_non_differentiable(*(results[i] for i in runner.without_gradient))
        return tuple(results)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
        context.runner.give_up("backward was called, and hone computes no gradients")
        keeps_graph = torch.is_grad_enabled()
        with torch.enable_grad(), torch.autocast("cpu", enabled=False):
            # Views end the inner pass, which would else run hooks and count shared inputs twice.
            arguments = [
                context.numbers[i] if x is None else x.view_as(x)
                for i, x in enumerate(context.saved_tensors)
            ]
            results = context.runner.graph.core(*arguments)
        wanted = [i for i, needed in enumerate(context.needs_input_grad[2:]) if needed]
        used = [i for i, gradient in enumerate(gradients) if gradient is not None]
        found = torch.autograd.grad(
            [results[i] for i in used],
            [arguments[i] for i in wanted],
            [gradients[i] for i in used],
            create_graph=keeps_graph,
            allow_unused=True,
        )
        by_position = dict(zip(wanted, found, strict=True))
        return None, None, *(by_position.get(i) for i in range(len(arguments)))


class _Runner:
    """Stands for one graph. It builds on the first call, when Dynamo is no longer tracing."""

    def __init__(
        self, module: fx.GraphModule, graph: Graph, examples: Sequence[Any], compiler: _Compiler
    ) -> None:
        self._module, self.graph, self._compiler = module, graph, compiler
        examples = (*examples, *graph.attributes)
        tensors = {i: x for i, x in enumerate(graph.inputs) if isinstance(x, TensorInput)}
        weights = [i for i, x in tensors.items() if compiler.freezes(x)]
        self._builds: Builds | None = Builds(graph, weights, compiler)
        self._needs_gradient = any(result.needs_gradient for result in graph.results)
        self.numbers = [i for i, x in enumerate(graph.inputs) if isinstance(x, IntInput)]
        self.without_gradient = [
            i for i, x in enumerate(graph.results) if not (x.needs_gradient or x.is_number)
        ]
        self._activations = [i for i, x in tensors.items() if not x.of_module]
        # Autograd saves no tensor of inference mode.
        self._copied = [
            i for i, x in tensors.items() if not x.of_module or examples[i].is_inference()
        ]

    def give_up(self, reason: object) -> None:
        _warn(reason)
        self._builds = None

    def _attempt(self, building: Callable[[Sequence[Any]], Any], arguments: Sequence[Any]) -> Any:
        try:
            return building(arguments)
        except hone.UsageError:
            raise
        except Exception as error:  # hone's, or PyTorch's on saving a program
            self.give_up(error)
            return None

    def _find_build(self, arguments: Sequence[Any]) -> Any:
        builds = self._builds
        if self._compiler.lacks_samples:
            self._compiler.add_sample(arguments, self._activations)
            return None
        return builds and self._attempt(builds.get, arguments)

    def _compute(self, build: Build, arguments: Sequence[Any]) -> Any:
        if not self._needs_gradient:
            return build(arguments)
        return _Recomputed.apply(self, build, *_with_copies(arguments, self._copied))

    def __call__(self, *given: Any) -> Any:
        arguments = given + self.graph.attributes
        build = self._find_build(arguments)
        if not build:
            return self._module(*given)
        try:
            return self.graph.outputs(arguments, self._compute(build, arguments))
        except ValueError as error:
            refusal = str(error)
        outputs = self._module(*given)  # raises PyTorch's own error for a bad input
        if self._attempt(build.widen, arguments) is False:  # None if it failed, and warned
            _warn(refusal)
        return outputs


def backend(
    module: fx.GraphModule,
    examples: Sequence[Any],
    *,
    mode: str = "default",
    options: Mapping[str, Any] | None = None,
) -> Any:
    """Takes a graph that torch.compile has captured, and returns what to call in its place."""
    compiler = _Compiler(mode, options or {})
    try:
        graph = Graph(module)
    except hone.UnsupportedError as error:
        _warn(error)
        return module.forward
    if all(result.is_number for result in graph.results):  # it only makes views, or sizes
        return module.forward
    return _Runner(module, graph, examples, compiler)
