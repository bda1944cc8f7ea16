"""What the loop remembers besides the tensors. It is saved with each checkpoint."""

import copy
import math
from dataclasses import dataclass, field
from typing import Self

from trainer.artifacts.checkpoints import Checkpoint


@dataclass
class Progress:
    timed_steps: int = 0  # all but each launch's first, which compiles
    seconds: float = 0.0  # that those took
    calibration: list[float] = field(default_factory=list)  # of the latest evaluation
    stale: int = 0  # evaluations since the best
    window: dict[str, float] = field(default_factory=dict)  # the curves' sums since their last point
    written: dict[str, int] = field(default_factory=dict)  # see Events

    @classmethod
    def of(cls, start: Checkpoint | None) -> Self:
        return cls(**copy.deepcopy(start.progress)) if start else cls()

    def examples_per_second(self, batch_size: int) -> float:
        return self.timed_steps * batch_size / (self.seconds or math.inf)
