"""What a caller, such as a sweep, may decide about a run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Callbacks:
    # Asked after each validation, with (step, the run's last step, scores). On False the run saves and
    # returns with the status `interrupted`.
    should_continue: Callable[[int, int, Mapping[str, Any]], bool] = lambda step, last, scores: True
    # Without this the run is only a candidate. It gets no test scores and no summaries of its predictions, and
    # launching it again adds them.
    final: bool = True
    # Launches even a run that has finished, to add the summaries that a candidate lacks.
    again: bool = False
