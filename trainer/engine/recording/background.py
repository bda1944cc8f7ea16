"""One thread that writes to disk while training goes on."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


class Background:
    """Jobs run in the order in which they came."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._jobs: list[Future[Any]] = []

    def submit(self, job: Callable[[], Any]) -> None:
        self._jobs.append(self._thread.submit(job))

    def try_ahead(self, job: Callable[[], Any]) -> None:
        """For work that would be done later anyway, and whose failure would then be reported."""
        self._thread.submit(job)

    def wait(self) -> None:
        """Until all jobs are done. Raises what any of them raised."""
        while self._jobs:
            self._jobs.pop(0).result()

    def check(self) -> None:
        """As `wait`, but only if that takes no time."""
        if all(job.done() for job in self._jobs):
            self.wait()

    def close(self) -> None:
        self._thread.shutdown()
