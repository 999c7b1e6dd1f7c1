"""Shows a call's notices and progress: in a terminal, in a notebook, or in a log."""

import contextlib
import math
import sys
from collections.abc import Iterator


class Display:
    """Shows nothing."""

    def notice(self, text: str) -> None:
        print(text, file=sys.stderr)

    def progress(self, text: str, done: float = math.nan, seconds_left: float = math.nan) -> None:
        """`done` is NaN for work whose end is not in sight."""

    def tick(self) -> None:
        """Time has passed."""


@contextlib.contextmanager
def open_display(quiet: bool) -> Iterator[Display]:
    yield Display()
