"""What a caller, such as a sweep, may decide about a run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Oversight:
    # Asked after each validation, with (step, the run's last step, scores). On False the run saves and
    # returns with the status `interrupted`.
    goes_on: Callable[[int, int, Mapping[str, Any]], bool] = lambda step, last, scores: True
    # Without this the run is only a candidate. It gets no test scores and no views of its answers, and launching it
    # again adds them.
    final: bool = True
    # Launches even a run that has finished. Its folder shows whether it lacks test scores, but not whether views.
    again: bool = False
