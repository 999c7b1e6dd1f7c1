"""The tuner's search, for callers who measure for themselves."""

import ctypes
import itertools
import math
import numbers
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from . import _library, _options
from .errors import UsageError

__all__ = ["Search", "Trial"]

# More than libhone takes, so that it states its limit even for an endless list.
_MOST_VALUES = 1 << 16


class Trial(dict[str, Any]):
    """One setting: each knob's value, by name. `cost` is None until it is told."""

    number: int
    cost: float | None = None


Requirement = str | Callable[[Trial], object]


def _label(value: Any) -> tuple[str, bool]:
    """What libhone calls a value, and whether that is a whole number."""
    is_number = isinstance(value, numbers.Real | np.bool_)
    if is_number and -(2**63) < value < 2**63 and value == int(value):
        return str(int(value)), True
    text = str(value) if is_number or isinstance(value, str) else repr(value)
    return text if text.isprintable() else ascii(text), False


def _quote(text: str) -> str:
    """A knob's value, as in a command's pragmas."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _declare(name: str, values: Iterable[Any]) -> tuple[str, dict[bytes, Any]]:
    """The text of a knob's list, and the value that each label stands for."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise UsageError(f"the knob {name!r} takes a list of values, not {values!r}")
    items, meanings = [], dict[bytes, Any]()
    for position, value in enumerate(itertools.islice(values, _MOST_VALUES)):
        label, is_whole = _label(value)
        if label.encode() in meanings:
            earlier = meanings[label.encode()]
            if type(earlier) is type(value) and isinstance(value, str | numbers.Real | None):
                continue
            label, is_whole = f"{label} (value {position})", False
        items.append(label if is_whole else _quote(label))
        meanings[label.encode()] = value
    return ", ".join(items), meanings


class Search:
    """Proposes settings of knobs, and learns from the costs that it is told.

        search = hone.Search({"TILE": [8, 16, 32], "ORDER": ["ij", "ji"]}, require=["TILE > 8"])
        while (trial := search.ask()) is not None:
            search.tell(trial, seconds(trial["TILE"], trial["ORDER"]))

    A requirement is a condition in C over whole numbers and words, or a function of a trial. The
    keywords `search` and `seed` are those of hone.tune.
    """

    def __init__(
        self,
        knobs: Mapping[str, Iterable[Any]],
        require: Requirement | Iterable[Requirement] | None = None,
        **options: Any,
    ) -> None:
        rules = [require] if isinstance(require, str) or callable(require) else list(require or ())
        self._tests = [rule for rule in rules if callable(rule)]
        self._knobs: dict[str, tuple[bytes, dict[bytes, Any]]] = {}
        lines = []
        for position, (name, values) in enumerate(knobs.items()):
            is_plain = isinstance(name, str) and name.isascii() and name.isidentifier()
            alias = name if is_plain else f"knob_{position}_"
            text, meanings = _declare(name, values)
            self._knobs[name] = (alias.encode(), meanings)
            lines.append(f"{alias} = {text}")
        conditions = [rule for rule in rules if not callable(rule)]
        self._open(dict(knob=lines, require=conditions, any_text=True, **options))
        self._trials: dict[int, Trial] = {}
        self._lock = threading.Lock()

    def _open(self, options: dict[str, Any]) -> None:
        self._handle, self._search = _library.Handle(), ctypes.c_void_p()
        spelt = _library.option_array(_options.spell("search_open", options))
        library = _library.library()
        self._handle.check(library.hone_search_open(self._handle.pointer, spelt, self._search))
        weakref.finalize(self, library.hone_search_close, self._search).atexit = False

    def _next(self) -> Trial | None:
        library, number = _library.library(), ctypes.c_int64()
        with self._lock:
            self._handle.check(library.hone_search_ask(self._search, number))
            if number.value < 0:
                return None
            trial = self._trials[number.value] = Trial(
                (name, meanings[library.hone_search_text(self._search, number, alias)])
                for name, (alias, meanings) in self._knobs.items()
            )
        trial.number = number.value
        return trial

    def ask(self) -> Trial | None:
        """A setting that has not been proposed, or None when no valid one is left. Any number may
        be waiting for their costs."""
        while (trial := self._next()) is not None:
            if all(test(trial) for test in self._tests):
                return trial
            self.tell(trial, None)
        return None

    def __iter__(self) -> Iterator[Trial]:
        return iter(self.ask, None)

    def tell(self, trial: Trial, cost: float | None) -> None:
        """A cost is positive, and less is better. None, infinity and NaN are failures. Telling a
        trial again replaces its cost."""
        own = self._trials.get(getattr(trial, "number", -1))
        if own is None or (own is not trial and own != trial):
            raise UsageError("tell takes a trial that this search's ask gave")
        told = math.inf if cost is None else float(cost)
        with self._lock:
            self._handle.check(_library.library().hone_search_tell(self._search, own.number, told))
            own.cost = trial.cost = told

    @property
    def best(self) -> Trial | None:
        """The trial with the least cost, or None if none has succeeded."""
        with self._lock:
            return self._trials.get(_library.library().hone_search_best(self._search))
