"""A graph's core, with some of its inputs as constants, as an exported program."""

import contextlib
import warnings
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import fx
from torch._dynamo.convert_frame import compile_lock
from torch.export import Dim, ExportedProgram

from ._torch_graph import FloatInput, Graph, IntInput, TensorInput, inverse, permuted, storage_of
from .errors import UnsupportedError

# Operators that may draw random numbers draw none when one of these arguments is false or 0.
_RANDOM_SWITCHES = ("train", "training", "dropout_p", "dropout")


class Frozen(torch.nn.Module):
    """Takes the arguments at the positions `fed`, and gives the core's results. The axes of both
    are in the order of their memory, so that a transposed tensor needs no copy."""

    def __init__(self, graph: Graph, arguments: Sequence[Any], constant: Collection[int]) -> None:
        super().__init__()
        self.graph, self.core = graph, graph.core
        self.numbers: dict[int, Any] = {}
        self.sizes: dict[Any, tuple[int, int]] = {}  # the argument and axis that has each size
        self.fed: list[int] = []
        for i, given in enumerate(graph.inputs):
            if isinstance(given, TensorInput) and i not in constant:
                self.sizes |= {size: (i, axis) for axis, size in enumerate(given.sizes)}
        for i, given in enumerate(graph.inputs):
            if isinstance(given, FloatInput) and i in constant:
                self.numbers[i] = np.float64(arguments[i].item())  # which has item() too
            elif isinstance(given, IntInput) and isinstance(given.formula, int):
                self.numbers[i] = given.formula
            elif i in constant:
                self.register_buffer(f"weight_{i}", _alone(arguments[i]))
            elif not (isinstance(given, IntInput) and given.formula in self.sizes):
                self.fed.append(i)
        self.orders = [getattr(graph.inputs[i], "order", None) for i in self.fed]

    def forward(self, *fed: Any) -> tuple[Any, ...]:
        known = dict(self.numbers)
        for i, order, value in zip(self.fed, self.orders, fed, strict=True):
            known[i] = permuted(value, inverse(order))
        for i, given in enumerate(self.graph.inputs):
            if i not in known and isinstance(given, IntInput):
                tensor, axis = self.sizes[given.formula]
                known[i] = known[tensor].shape[axis]
            elif i not in known:
                known[i] = getattr(self, f"weight_{i}")
        values = self.core(*(known[i] for i in range(len(known))))
        return tuple(permuted(x, r.order) for x, r in zip(values, self.graph.results, strict=True))


def _alone(weight: torch.Tensor) -> torch.Tensor:
    """A slice of a larger tensor would be saved with all of it."""
    is_slice = weight.untyped_storage().nbytes() > weight.nbytes
    return weight.detach().clone() if is_slice or weight.is_inference() else weight.detach()


def _example(value: Any) -> Any:
    if isinstance(value, int):
        return value
    return value.detach().clone(memory_format=torch.contiguous_format)


def _free_sizes(given: Any) -> Any:
    if isinstance(given, IntInput):
        return Dim.DYNAMIC  # AUTO could build the example's value in, unchecked
    if isinstance(given, FloatInput):
        return None
    sizes = [given.sizes[axis] for axis in given.order or range(len(given.sizes))]
    return {axis: Dim.AUTO for axis, size in enumerate(sizes) if not isinstance(size, int)}


def _nodes(program: ExportedProgram) -> Iterator[fx.Node]:
    for module in program.graph_module.modules():
        yield from module.graph.nodes


def _named_arguments(node: fx.Node) -> dict[str, Any]:
    parameters = node.target._schema.arguments
    named = {each.name: each.default_value for each in parameters}
    return named | dict(zip(named, node.args, strict=False)) | dict(node.kwargs)


def _written(node: fx.Node) -> list[fx.Node]:
    named, written = _named_arguments(node), list[fx.Node]()
    for parameter in node.target._schema.arguments:
        if parameter.alias_info and parameter.alias_info.is_write:
            fx.map_arg(named[parameter.name], written.append)
    return written


def _require_pure(program: ExportedProgram) -> None:
    """hone would take these, but only reads its inputs and has random numbers of its own."""
    literals = program.graph_signature.inputs_to_lifted_tensor_constants
    placeholders = program.graph.find_nodes(op="placeholder")
    inputs = [node.meta["val"] for node in placeholders if node.name not in literals]
    storages = {storage_of(x) for x in inputs if isinstance(x, torch.Tensor)}
    for node in _nodes(program):
        if not isinstance(node.target, torch._ops.OpOverload):
            continue
        if any(storage_of(x.meta["val"]) in storages for x in _written(node)):
            raise UnsupportedError(f"{node.target} writes to an input, parameter or buffer")
        if torch.Tag.nondeterministic_seeded in node.target.tags:
            named = _named_arguments(node)
            switches = [named[name] for name in _RANDOM_SWITCHES if name in named]
            if all(switch not in (False, 0) for switch in switches):
                hint = ", as before a call of eval()" if switches else ""
                raise UnsupportedError(f"{node.target} draws random numbers{hint}")


@contextlib.contextmanager
def _tracing() -> Iterator[None]:
    """Tracing changes PyTorch's global state, so it takes turns with Dynamo. Its warnings are of
    a program that the user never sees."""
    try:
        with compile_lock, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except Exception as error:  # PyTorch's tracers raise every kind
        cause = str(error).strip().partition("\n")[0]
        raise UnsupportedError(f"torch.export failed: {cause}") from error


def export(frozen: Frozen, arguments: Sequence[Any]) -> ExportedProgram:
    fed = [
        permuted(arguments[i], order) for i, order in zip(frozen.fed, frozen.orders, strict=True)
    ]
    free = tuple(_free_sizes(frozen.graph.inputs[i]) for i in frozen.fed)
    with _tracing():
        program = torch.export.export(
            frozen, tuple(map(_example, fed)), dynamic_shapes=(free,) if free else None
        )
    _require_pure(program)
    return program


def decomposed(program: ExportedProgram) -> ExportedProgram:
    """In fewer operators, with no writes in place and no autocast."""
    with _tracing():
        return program.run_decompositions()
