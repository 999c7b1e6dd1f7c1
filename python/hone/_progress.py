"""Shows a call's notices and progress: in a terminal, in a notebook, or in a log."""

import contextlib
import html
import math
import os
import sys
import time
from typing import Any

_FIRST_SECONDS = 0.3  # a quick call shows no progress
_REDRAW_SECONDS = 0.15
_BAR_CELLS = 20


def _printable(text: str, kept: str = "") -> str:
    """Names come from users' files, and must not steer the terminal."""
    return "".join(c if c.isprintable() or c in kept else "?" for c in text)


def _write(text: str) -> None:
    """A closed stream is no reason to lose hours of work."""
    with contextlib.suppress(AttributeError, OSError, ValueError):
        sys.stderr.write(text)
        sys.stderr.flush()


def _time_left(seconds: float) -> str:
    if not math.isfinite(seconds):
        return ""
    minutes, rest = divmod(max(0, round(seconds)), 60)
    spelt = f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m{rest:02}s"
    return f"{spelt} left, "


class Display:
    """Shows nothing."""

    def notice(self, text: str) -> None:
        pass

    def progress(self, text: str, done: float = math.nan, seconds_left: float = math.nan) -> None:
        """`done` is NaN for work whose end is not in sight."""

    def tick(self) -> None:
        """Time has passed."""

    def close(self) -> None:
        pass


class _Log(Display):
    def notice(self, text: str) -> None:
        _write(_printable(text, "\n\t") + "\n")


class _Live(_Log):
    """One line of progress, which each event replaces."""

    def __init__(self) -> None:
        self._latest: tuple[str, float, float] | None = None
        self._next_drawing = time.monotonic() + _FIRST_SECONDS

    def progress(self, text: str, done: float = math.nan, seconds_left: float = math.nan) -> None:
        self._latest = (_printable(text), done, time.monotonic() + seconds_left)
        self.tick()

    def tick(self) -> None:
        now = time.monotonic()
        if self._latest and now >= self._next_drawing:
            text, done, end = self._latest
            self._next_drawing = now + _REDRAW_SECONDS
            share = "" if math.isnan(done) else f"{done:.0%} "
            self._draw(f"{share}{_time_left(end - now)}{text}", done)

    def _draw(self, text: str, done: float) -> None:
        raise NotImplementedError


class _Terminal(_Live):
    _drawn = False

    def _draw(self, text: str, done: float) -> None:
        if not math.isnan(done):
            text = f"[{'#' * round(done * _BAR_CELLS):-<{_BAR_CELLS}}] {text}"
        columns = 0
        with contextlib.suppress(OSError, ValueError):
            columns = os.get_terminal_size(sys.stderr.fileno()).columns
        self._drawn = True
        _write(f"\r{text[: (columns or 80) - 1]}\033[K")

    def notice(self, text: str) -> None:
        self.close()
        super().notice(text)

    def close(self) -> None:
        if self._drawn:
            _write("\r\033[K")
        self._drawn = False


class _Notebook(_Live):
    _output: Any = None

    def _show(self, forms: dict[str, str]) -> None:
        if self._output:
            self._output.update(forms, raw=True)
        else:
            self._output = sys.modules["IPython.display"].display(forms, raw=True, display_id=True)

    def _draw(self, text: str, done: float) -> None:
        value = "" if math.isnan(done) else f' value="{done:.3f}"'
        bar = f"<progress{value}></progress> {html.escape(text)}"
        self._show({"text/plain": text, "text/html": bar})

    def close(self) -> None:
        if self._output:
            self._show({"text/plain": "", "text/html": ""})


def choose_display(quiet: bool) -> Display:
    if quiet:
        return Display()
    get_ipython = getattr(sys.modules.get("IPython"), "get_ipython", None)
    if get_ipython and hasattr(get_ipython(), "kernel"):
        return _Notebook()
    with contextlib.suppress(AttributeError, ValueError):
        if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            return _Terminal()
    return _Log()
