"""Turns Ctrl-C and SIGTERM into a request to save and stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any


@contextmanager
def _handled(handler: Any) -> Iterator[None]:
    """Only the main thread can catch a signal."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


@contextmanager
def deferred() -> Iterator[list[int]]:
    """Yields the list of signals received."""
    received: list[int] = []
    with _handled(lambda number, frame: received.append(number)):
        yield received


def fatal() -> AbstractContextManager[None]:
    """For a wait inside C++, where Python's handlers would not run until it ends."""
    return _handled(signal.SIG_DFL)
