"""libhone itself: loading it, and making calls that show progress and stop at Ctrl-C."""

import contextlib
import ctypes
import functools
import json
import os
import queue
import threading
import weakref
from collections.abc import Callable, Sequence
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_void_p
from pathlib import Path
from typing import Any

from . import _progress, errors

Options = Sequence[tuple[str, str]]

_ERRORS: dict[int, type[errors.Error]] = {
    1: errors.UsageError,
    2: errors.InputError,
    3: errors.UnsupportedError,
    4: errors.FileError,
    5: errors.DatabaseError,
    6: errors.ToolchainError,
}
_NOTICE = 0
_TICK_SECONDS = 0.2

_Listener = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_char_p)
_Watcher = ctypes.CFUNCTYPE(None, c_void_p, c_double, c_double, c_char_p)

# The result and the arguments of each function that does not answer in JSON.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "free": (None, c_void_p),
    "hone_version": (c_char_p,),
    "hone_new": (c_void_p,),
    "hone_free": (None, c_void_p),
    "hone_error": (c_char_p, c_void_p),
    "hone_listen": (None, c_void_p, _Listener, c_void_p),
    "hone_watch": (None, c_void_p, _Watcher, c_void_p),
    "hone_interrupt": (None, c_void_p),
    "hone_search_open": (c_int, c_void_p, c_void_p, POINTER(c_void_p)),
    "hone_search_close": (None, c_void_p),
    "hone_search_ask": (c_int, c_void_p, POINTER(c_int64)),
    "hone_search_tell": (c_int, c_void_p, c_int64, c_double),
    "hone_search_best": (c_int64, c_void_p),
    "hone_search_text": (c_char_p, c_void_p, c_int64, c_char_p),
    "hone_snapshot_take": (c_void_p, c_void_p, c_int64),
    "hone_snapshot_free": (None, c_void_p),
    "hone_snapshot_holds": (c_int, c_void_p),
    "hone_snapshot_differs": (c_int, c_void_p, c_int64),
}


@functools.cache
def library() -> ctypes.CDLL:
    path = os.environ.get("HONE_LIBRARY") or str(Path(__file__).parent / "_native" / "libhone.so")
    try:
        loaded = ctypes.CDLL(path)
    except OSError as error:
        raise errors.FileError(
            f"cannot load libhone: {error}; install hone with pip, or set HONE_LIBRARY to its path"
        ) from None
    for name, (result, *arguments) in _PROTOTYPES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def option_array(options: Options) -> ctypes.Array[c_char_p]:
    """An array of hone_option, with its end."""
    for name, value in options:
        if "\0" in value:
            raise errors.UsageError(f"the option {name!r} holds a null character")
    texts = [os.fsencode(text) for option in options for text in option]
    return (c_char_p * (len(texts) + 2))(*texts)


class Handle:
    """A `hone *`, which serves one thread at a time."""

    def __init__(self) -> None:
        self.pointer = c_void_p(library().hone_new())
        # At exit a daemon thread may still be in a call.
        weakref.finalize(self, library().hone_free, self.pointer).atexit = False

    def check(self, status: int, result: Any = None) -> None:
        if status:
            error = _ERRORS.get(status, errors.Error)(_text(library().hone_error(self.pointer)))
            error.result = result
            raise error

    def ask(self, name: str, options: ctypes.Array[c_char_p]) -> tuple[int, Any]:
        """The status and the answer of the function hone_NAME."""
        text = c_char_p()
        status = getattr(library(), f"hone_{name}")(self.pointer, options, ctypes.byref(text))
        try:
            return status, None if text.value is None else json.loads(_text(text.value))
        finally:
            library().free(text)


@functools.cache
def options_of(call: str) -> list[dict[str, Any]]:
    """From the library's table of commands. best_knobs shares the entry of best."""
    name = call.removesuffix("_knobs")
    (command,) = Handle().ask("commands", option_array([("name", name)]))[1]
    return [option for option in command["options"] if not option["command_only"]]


class _Call(threading.Thread):
    """Python acts on a signal only between the main thread's instructions, so the library works in
    another. The caller's thread shows its events, which a notebook then puts in the right cell."""

    def __init__(self, name: str, options: Options, display: _progress.Display) -> None:
        super().__init__(name=f"hone {name}")
        self.handle = Handle()
        self._ask = functools.partial(self.handle.ask, name, option_array(options))
        self._display = display
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._finished = False
        self.failure: BaseException | None = None
        self.status, self.answer = 0, None

    def _listen(self, _: None, event: int, text: bytes) -> None:
        show = self._display.notice if event == _NOTICE else self._display.progress
        self._events.put(functools.partial(show, _text(text)))

    def _watch(self, _: None, done: float, seconds_left: float, text: bytes) -> None:
        self._events.put(functools.partial(self._display.progress, _text(text), done, seconds_left))

    def run(self) -> None:
        listener, watcher = _Listener(self._listen), _Watcher(self._watch)
        library().hone_listen(self.handle.pointer, listener, None)
        library().hone_watch(self.handle.pointer, watcher, None)
        try:
            self.status, self.answer = self._ask()
        except BaseException as failure:
            self.failure = failure
        self._finished = True
        self._events.put(self._display.tick)

    def follow(self) -> None:
        """Shows the events until the last."""
        while not (self._finished and self._events.empty()):
            try:
                show = self._events.get(timeout=_TICK_SECONDS)
            except queue.Empty:
                show = self._display.tick
            show()
        self.join()

    def stop(self) -> None:
        """Returns once the trials are stored and the library's child processes are gone."""
        library().hone_interrupt(self.handle.pointer)
        if self.ident is not None:
            self.follow()


def call(name: str, options: Options, quiet: bool = False) -> Any:
    """The answer of the function hone_NAME."""
    with contextlib.closing(_progress.choose_display(quiet)) as display:
        work = _Call(name, options, display)
        try:
            work.start()
            work.follow()
        except BaseException as cause:
            work.stop()
            vars(cause)["result"] = work.answer
            raise
    if work.failure:
        raise work.failure
    work.handle.check(work.status, work.answer)
    return work.answer
