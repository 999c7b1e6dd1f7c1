"""What a graph from TorchDynamo takes and gives, read from the fake tensors of its trace.

hone gives dense tensors that share no memory. So a graph is cut to a core whose results are such
tensors, and an output that is a view of an input or of another output is made again afterwards.
"""

import collections
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch.utils._pytree import tree_leaves

from .errors import UnsupportedError

Order = tuple[int, ...] | None  # axes from the outermost in memory; None if that is their own order

_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool, int, float)
_UNKNOWN_SIZE = 2**40  # stands for a size that depends on data, when strides are put in order
_READ_LAYOUT = {"as_strided", "as_strided_copy", "as_strided_scatter", "stride", "storage_offset"}
_SET_STATE = {"_set_deterministic_algorithms", "manual_seed", "requires_grad_", "set_"}


def storage_of(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def _example(value: Any) -> Any:
    return value.meta.get("example_value") if isinstance(value, fx.Node) else value


def _name(node: fx.Node) -> str:
    return str(getattr(node.target, "__name__", node.target)).partition(".")[0]


def _formula(size: Any) -> Any:
    """An int, or a SymPy expression of the graph's free sizes."""
    if isinstance(size, int):
        return size
    return int(size.node.expr) if size.node.expr.is_number else size.node.expr


def _hints(sizes: Sequence[Any]) -> list[int]:
    """The traced values. Comparing the sizes themselves would add guards."""
    hints = [size if isinstance(size, int) else size.node.hint for size in sizes]
    return [_UNKNOWN_SIZE if hint is None else hint for hint in hints]


def _order(tensor: torch.Tensor) -> Order:
    sizes, strides = _hints(tensor.shape), _hints(tensor.stride())
    placed = [axis for axis, size in enumerate(sizes) if size > 1 and strides[axis]]
    moved = dict(zip(placed, sorted(placed, key=lambda axis: -strides[axis]), strict=True))
    order = tuple(moved.get(axis, axis) for axis in range(len(sizes)))
    return None if list(order) == sorted(order) else order


def inverse(order: Order) -> Order:
    return order and tuple(order.index(axis) for axis in range(len(order)))


def permuted(tensor: Any, order: Order) -> Any:
    return tensor.permute(order) if order else tensor


def _is_dense(tensor: torch.Tensor) -> bool:
    count = 1
    for stride, size in sorted(zip(_hints(tensor.stride()), _hints(tensor.shape), strict=True)):
        if size > 1 and stride != count:
            return False
        count *= size
    return True


def _fills_storage(tensor: torch.Tensor) -> bool:
    count, storage_bytes = _hints([tensor.numel(), tensor.untyped_storage().nbytes()])
    return _is_dense(tensor) and count * tensor.element_size() == storage_bytes


@dataclass(frozen=True)
class TensorInput:
    order: Order
    sizes: tuple[Any, ...]
    of_module: bool  # a parameter, buffer or other attribute
    is_weight: bool  # one of those, of a fixed shape
    is_table: bool  # only looked up in, which is as fast wherever it lies


@dataclass(frozen=True)
class IntInput:
    formula: Any


@dataclass(frozen=True)
class FloatInput:
    """A Python float, which Dynamo passes as a tensor and reads with item()."""


Input = TensorInput | IntInput | FloatInput


@dataclass(frozen=True)
class Result:
    order: Order = None
    is_number: bool = False
    needs_gradient: bool = False


def _describe_input(node: fx.Node) -> Input:
    example = _example(node)
    if isinstance(example, torch.SymInt):
        return IntInput(_formula(example))
    if not isinstance(example, torch.Tensor):
        raise UnsupportedError(f"it has an input of type {type(example).__name__}")
    is_number = node.op == "placeholder" and node.meta["grapharg"].pass_arg_as_tensor
    if is_number and all(_name(user) == "item" for user in node.users):
        return FloatInput()
    sizes = tuple(map(_formula, example.shape))
    marked = node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type")
    of_module = bool(marked) or isinstance(example, torch.nn.Parameter)
    fixed = all(isinstance(_formula(n), int) for n in (*example.shape, *example.stride()))
    is_table = all(_name(user) == "embedding" for user in node.users)
    return TensorInput(_order(example), sizes, of_module, of_module and fixed, is_table)


def _has_memory(value: Any) -> bool:
    return torch.is_tensor(value) and not torch._C._functorch.is_functorch_wrapped_tensor(value)


def _tensors(graph: fx.Graph) -> Iterator[tuple[fx.Node, torch.Tensor]]:
    """Without those inside a transform such as vmap, which have no memory of their own."""
    for node in graph.nodes:
        for leaf in tree_leaves(_example(node)):
            if _has_memory(leaf):
                yield node, leaf


def _require_plain_tensors(graph: fx.Graph) -> None:
    for _, tensor in _tensors(graph):
        if tensor.device.type != "cpu":
            raise UnsupportedError(f"it has tensors on the device '{tensor.device}'")
        if type(tensor) is not torch._subclasses.FakeTensor:
            raise UnsupportedError(f"it has a tensor of the class {type(tensor).__name__}")
        if tensor.layout != torch.strided or tensor.is_nested:
            raise UnsupportedError("it has a sparse or nested tensor")
        if tensor.is_neg():
            raise UnsupportedError("it has a view that negates")


def _require_plain_state(graph: fx.Graph, inputs: set[int]) -> None:
    """Refuses what export would leave out, or would trace for other strides than the inputs'."""
    if torch.is_autocast_enabled("cpu"):
        raise UnsupportedError("torch.autocast is on")
    if torch.autograd.forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active():
        raise UnsupportedError("it is called inside forward-mode gradients, or a transform")
    grad_enabled = at_entry = torch.is_grad_enabled()
    for node in graph.nodes:
        name, first = _name(node), _example(node.args[0]) if node.args else None
        on_input = _has_memory(first) and storage_of(first) in inputs
        if (
            name in _SET_STATE
            or name.startswith("set_autocast")
            or name in _READ_LAYOUT
            and on_input
        ):
            raise UnsupportedError(f"it calls {name}")
        if name == "_set_grad_enabled":
            grad_enabled = bool(first)
            if grad_enabled and not at_entry:
                raise UnsupportedError("it turns gradients on")
    if grad_enabled != at_entry:
        raise UnsupportedError("it leaves gradients off")


class _View:
    """Makes an output from the tensor whose memory it shares."""

    def __init__(self, output: torch.Tensor, base: torch.Tensor, symbols: dict[Any, int]) -> None:
        if output.dtype != base.dtype:
            raise UnsupportedError("an output is a view of a tensor of another type")
        offset = _formula(output.storage_offset()) - _formula(base.storage_offset())
        layout = [offset, *map(_formula, (*output.shape, *output.stride()))]
        needed = {symbol for n in layout for symbol in getattr(n, "free_symbols", ())}
        if not needed <= symbols.keys():
            raise UnsupportedError("an output is a view whose size depends on data")
        self._layout, self._symbols = layout, {symbol: symbols[symbol] for symbol in needed}
        self._rank, self._detaches = output.dim(), base.requires_grad and not output.requires_grad
        self._evaluate = functools.lru_cache(maxsize=256)(self._numbers)

    def _numbers(self, *values: int) -> list[int]:
        known = dict(zip(self._symbols, values, strict=True))
        return [n if isinstance(n, int) else int(n.subs(known)) for n in self._layout]

    def __call__(self, base: torch.Tensor, arguments: Sequence[Any]) -> torch.Tensor:
        offset, *layout = self._evaluate(*(arguments[i] for i in self._symbols.values()))
        base = base.detach() if self._detaches else base
        sizes, strides = layout[: self._rank], layout[self._rank :]
        return base.as_strided(sizes, strides, base.storage_offset() + offset)


Output = Callable[[Sequence[Any], Sequence[Any]], Any]  # from the arguments and the core's results


class Graph:
    """Must be made while Dynamo calls the backend, after which the fake tensors are gone."""

    def __init__(self, module: fx.GraphModule) -> None:
        graph = module.graph
        _require_plain_tensors(graph)
        held = [node for node in graph.find_nodes(op="get_attr") if torch.is_tensor(_example(node))]
        # Under Inductor's freezing, Dynamo keeps weights in the module. They follow the arguments.
        self.attributes = tuple(operator.attrgetter(node.target)(module) for node in held)
        sources = [*graph.find_nodes(op="placeholder"), *held]
        self._positions = {node: i for i, node in enumerate(sources)}
        self._owners: dict[int, fx.Node] = {}  # the first node to have each storage
        for node, tensor in _tensors(graph):
            if tensor is _example(node):
                self._owners.setdefault(storage_of(tensor), node)
        given = {storage for storage, node in self._owners.items() if node in self._positions}
        _require_plain_state(graph, given)
        self.inputs = [_describe_input(node) for node in sources]
        self.results: list[Result] = []
        self._kept: dict[fx.Node, int] = {}
        outputs = graph.output_node().args[0]
        examples = [x for x in map(_example, outputs) if isinstance(x, torch.Tensor)]
        self._sharers = collections.Counter([*given, *map(storage_of, examples)])
        self._outputs = [self._plan_output(node) for node in outputs]
        self.core = self._cut(module)
        del self._positions, self._owners, self._kept, self._sharers

    def _cut(self, module: fx.GraphModule) -> fx.GraphModule:
        core = fx.Graph()
        copies = {node: core.placeholder(f"input_{i}") for node, i in self._positions.items()}
        core.graph_copy(module.graph, copies)
        core.output(tuple(copies[node] for node in self._kept))
        for node in core.nodes:
            node.meta = {}
            if node.target is torch._C._autograd._get_data_attr:  # which export cannot trace
                node.target = torch.detach
        return fx.GraphModule(module, core)

    def _fetch(self, node: fx.Node) -> Output:
        """A node's value: an argument, or else a result of the core."""
        if node in self._positions:
            position = self._positions[node]
            return lambda arguments, _: arguments[position]
        example = _example(node)
        if node not in self._kept:
            self._kept[node] = len(self.results)
            self.results.append(
                Result(_order(example), needs_gradient=example.requires_grad)
                if isinstance(example, torch.Tensor)
                else Result(is_number=True)
            )
        position = self._kept[node]
        return lambda _, results: results[position]

    def _plan_output(self, node: Any) -> Output:
        example = _example(node)
        if example is None or not isinstance(node, fx.Node):
            return lambda *_: example
        if isinstance(example, _NUMBERS):
            return self._fetch(node)
        if not isinstance(example, torch.Tensor):
            raise UnsupportedError(f"it has an output of type {type(example).__name__}")
        owner = self._owners[storage_of(example)]
        is_remakable = owner in self._positions or _fills_storage(_example(owner))
        if self._sharers[storage_of(example)] == 1 and (_is_dense(example) or not is_remakable):
            return self._fetch(node)
        if not is_remakable:
            raise UnsupportedError("its outputs share memory that none of its tensors covers")
        base = self._fetch(owner)
        if example is _example(owner):
            return base
        symbols = {x.formula: i for i, x in enumerate(self.inputs) if isinstance(x, IntInput)}
        view = _View(example, _example(owner), symbols)
        return lambda arguments, results: view(base(arguments, results), arguments)

    def outputs(self, arguments: Sequence[Any], results: Sequence[Any]) -> tuple[Any, ...]:
        return tuple([output(arguments, results) for output in self._outputs])
