"""The threaded dense layer in out/, and its copy in other/, in children of this process."""

import importlib
import os
import signal
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

RANDOM = np.random.default_rng(0)
X, W = (RANDOM.integers(-4, 4, (rows, 128)).astype("f4") for rows in (64, 96))
WANTED = np.einsum("mk,nk->mn", X, W)


def load(folder: str) -> Any:
    return importlib.import_module(f"{folder}.model").Model(threads=3)


def check(model: Any) -> None:
    for _ in range(3):
        np.testing.assert_array_equal(model(X, W)["y"], WANTED)
    assert len(os.listdir("/proc/self/task")) > 1, "the process has no threads"


def in_child(work: Callable[[], None]) -> None:
    child = os.fork()
    if child == 0:
        signal.alarm(60)
        work()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def check_for_two_generations(model: Any) -> None:
    check(model)
    in_child(lambda: check(model))
    check(model)


def main() -> None:
    model = load("other")
    in_child(lambda: check(model))
    check(model)
    in_child(lambda: check_for_two_generations(model))
    in_child(lambda: check_for_two_generations(load("out")))

    # The fork comes while another thread is in a call.
    inside, leave, run = threading.Event(), threading.Event(), model._run

    def pause(*arguments: Any) -> Any:
        model._run = run
        inside.set()
        leave.wait()
        return run(*arguments)

    model._run = pause
    caller = threading.Thread(target=check, args=(model,), daemon=True)
    caller.start()
    inside.wait()
    in_child(lambda: check(model))
    leave.set()
    caller.join()
    check(model)


if __name__ == "__main__":
    main()
