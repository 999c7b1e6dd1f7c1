"""The libraries built for one graph: one for each set of weights that it is called with."""

import collections
import contextlib
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ._loader import Model
from ._torch_export import Frozen, decomposed, export
from ._torch_graph import FloatInput, Graph, Order, inverse, permuted
from ._torch_weights import Watch
from .errors import UnsupportedError

MOST_BUILDS = 64  # for instances of one class, or the blocks of one model
MOST_PROGRAMS = 8  # in a build, for sizes that no earlier one takes
MOST_CHANGES = 2  # after which a weight is an input, and no longer a constant
WORTHWHILE_CALLS = 100  # a change after so many calls does not count

Feeder = Callable[[Sequence[Any]], list[NDArray[Any]]]  # from a graph's arguments to a program's
Compiler = Callable[[torch.export.ExportedProgram, Feeder], Model]


def _to_array(value: Any, order: Order) -> NDArray[Any]:
    if isinstance(value, int):
        return np.array(value, np.int64)
    tensor = permuted(value.detach(), order).contiguous()
    array: NDArray[Any] = (
        tensor.view(torch.uint16) if tensor.dtype is torch.bfloat16 else tensor
    ).numpy()
    return array


def _to_tensor(array: NDArray[Any], is_bf16: bool, order: Order) -> torch.Tensor:
    """Detached, since autograd forbids writes to a view that it did not see made."""
    tensor = torch.from_numpy(array).contiguous()  # a decoder's caches have room to grow
    if is_bf16:
        tensor = tensor.view(torch.bfloat16)
    return tensor.permute(order).detach() if order else tensor


class Build:
    """Computes the results of a graph's core, for the constants that it was made with."""

    def __init__(
        self, graph: Graph, arguments: Sequence[Any], constant: set[int], compiler: Compiler
    ) -> None:
        self._graph, self._constant, self._compiler = graph, constant, compiler
        self.calls = 0
        self._models = [self._compile(arguments)]
        self._can_widen = True

    def widen(self, arguments: Sequence[Any]) -> bool:
        """Compiles for these sizes, since export may assume more of them than Dynamo did."""
        if not self._can_widen or len(self._models) >= MOST_PROGRAMS:
            return False
        model = self._compile(arguments)
        try:
            model.run(self._arrays(arguments))
            self._models = [*self._models, model]
        except ValueError:
            self._can_widen = False
        return self._can_widen

    def _compile(self, arguments: Sequence[Any]) -> Model:
        # The caller's modes would shape the tensors that are made here, and so the program.
        with torch.inference_mode(False), torch.no_grad():
            frozen = Frozen(self._graph, arguments, self._constant)
            self._fed = list(zip(frozen.fed, frozen.orders, strict=True))
            program = export(frozen, arguments)
            try:
                model = self._compiler(program, self._arrays)
            except UnsupportedError:
                model = self._compiler(decomposed(program), self._arrays)
        self._results = [
            (result.is_number, port["dtype"] == "bf16", inverse(result.order))
            for result, port in zip(self._graph.results, model.outputs, strict=True)
        ]
        return model

    def close(self) -> None:
        self._models = []

    def _arrays(self, arguments: Sequence[Any]) -> list[NDArray[Any]]:
        return [_to_array(arguments[i], order) for i, order in self._fed]

    def _run(self, inputs: list[NDArray[Any]]) -> list[NDArray[Any]]:
        *others, last = self._models
        for model in others:
            with contextlib.suppress(ValueError):
                return model.run(inputs)
        return last.run(inputs)

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        """Raises ValueError for inputs that no program takes."""
        self.calls += 1
        arrays = self._run(self._arrays(arguments))
        return [
            array.item() if is_number else _to_tensor(array, is_bf16, order)
            for array, (is_number, is_bf16, order) in zip(arrays, self._results, strict=True)
        ]


class _Shelf:
    """The builds that have the same arguments as constants."""

    def __init__(self, weights: list[int], floats: list[int]) -> None:
        self.weights, self.floats = weights, floats
        self.builds: dict[Any, tuple[Build, Watch]] = {}

    def identify(self, arguments: Sequence[Any]) -> tuple[Any, list[torch.Tensor]]:
        weights = [arguments[i] for i in self.weights]
        floats = [arguments[i].item().hex() for i in self.floats]  # -0.0 is not 0.0
        return (tuple(map(id, weights)), tuple(floats)), weights

    def find(self, arguments: Sequence[Any]) -> Build | None:
        key, weights = self.identify(arguments)
        entry = self.builds.get(key)
        return entry[0] if entry and entry[1].holds(weights) else None

    def take_outdated(self, arguments: Sequence[Any]) -> tuple[Build | None, list[int]]:
        """The build whose constants these are the successors of, and the positions of those that
        differ. There is none if most of the weights are new and the old ones still exist."""
        key, weights = self.identify(arguments)
        half = sum(weight.nbytes for weight in weights) / 2

        def novelty(old: Any) -> float:
            watch = self.builds[old][1]
            replaced = sum(weights[i].nbytes for i in watch.replaced(weights))
            return replaced if watch.is_intact else min(replaced, half)

        old = min(self.builds, key=lambda old: (novelty(old), old != key), default=None)
        if old is None or (novelty(old) > half and len(self.builds) < MOST_BUILDS):
            return None, []
        build, watch = self.builds.pop(old)
        changed = [self.weights[i] for i in watch.changed(weights)]
        watch.end()
        return build, changed + [i for n, i in enumerate(self.floats) if old[1][n] != key[1][n]]


class Builds:
    def __init__(self, graph: Graph, weights: list[int], compiler: Compiler) -> None:
        """`weights` are the positions of the tensors that are to be constants."""
        self._graph, self._compiler = graph, compiler
        floats = [i for i, given in enumerate(graph.inputs) if isinstance(given, FloatInput)]
        self._shelf = _Shelf(weights, floats)
        self._changes: collections.Counter[int] = collections.Counter()
        self._lock = threading.Lock()

    def get(self, arguments: Sequence[Any]) -> Build:
        if build := self._shelf.find(arguments):
            return build
        with self._lock:
            if build := self._shelf.find(arguments):  # made while this thread waited
                return build
            self._retire(arguments)
            return self._add(arguments)

    def _retire(self, arguments: Sequence[Any]) -> None:
        shelf = self._shelf
        outdated, changed = shelf.take_outdated(arguments)
        if outdated and outdated.calls < WORTHWHILE_CALLS:
            self._changes.update(changed)
        restless = {i for i in changed if self._changes[i] >= MOST_CHANGES}
        if restless:
            self._shelf = _Shelf(
                [i for i in shelf.weights if i not in restless],
                [i for i in shelf.floats if i not in restless],
            )

    def _add(self, arguments: Sequence[Any]) -> Build:
        shelf = self._shelf
        key, weights = shelf.identify(arguments)
        watch = Watch(weights)  # first, so that a change during the build is seen
        build = Build(self._graph, arguments, {*shelf.weights, *shelf.floats}, self._compiler)
        watch.on_loss = build.close
        shelf.builds[key] = (build, watch)
        return build
