"""Saves checkpoints in the background, and picks the best."""

import math
import time
from collections.abc import Mapping
from dataclasses import asdict

import numpy as np

from trainer.artifacts import residuals
from trainer.artifacts.checkpoints import Checkpoint, Evaluation, best
from trainer.artifacts.folder import RunFolder
from trainer.data.table import Array
from trainer.engine import runtime
from trainer.engine.learner import DivergedError, Learner
from trainer.engine.recording.background import Background
from trainer.engine.recording.progress import Progress
from trainer.engine.recording.results import ResultsWriter
from trainer.heads.residuals import Residuals


class CheckpointManager:
    def __init__(
        self, learner: Learner, folder: RunFolder, progress: Progress, results: ResultsWriter, background: Background
    ) -> None:
        self._learner, self._folder, self._progress = learner, folder, progress
        self._results, self._background = results, background
        self._saved_at = time.monotonic()

    def overdue(self) -> bool:
        self._background.check()
        return time.monotonic() - self._saved_at >= self._learner.config.save_interval_secs

    def save(self, status: str, step: int, evaluation: Evaluation | None) -> None:
        """results.json follows the checkpoint."""
        self._background.wait()
        if self.overdue():
            runtime.release_freed_memory()
        state = self._learner.state(step) if step else {}
        if not all(np.isfinite(value).all() for value in state.values()):
            raise DivergedError(f"The weights became NaN or infinite at step {step:,}")
        checkpoint, results = Checkpoint(step, evaluation, asdict(self._progress)), self._results.status(status, step)

        def save() -> None:
            if state:
                self._folder.checkpoints.save(checkpoint, state, self._learner.config.keep_checkpoints)
            self._results.write(results)

        self._background.submit(save)
        self._saved_at = time.monotonic()

    def save_residuals(self, by_target: Mapping[str, Residuals]) -> None:
        """Takes those of the best checkpoint."""
        if by_target:
            step = best(self._folder.checkpoints.whole).step
            residuals.write(self._folder.path, step, self._learner.config.weights, by_target)

    def interrupt(self, step: int, evaluation: Evaluation | None) -> str:
        """Saves, and says how to go on."""
        self.save("interrupted", step, evaluation)
        self._background.wait()
        again = "start all the workers again." if self._learner.context.cluster else f"trainer {self._folder.flag()}"
        return f"To go on: {again}"

    def describe_last(self) -> str:
        self._background.wait()
        whole = self._folder.checkpoints.whole
        return f"The last good checkpoint, at step {whole[-1].step:,}, is kept." if whole else "Nothing was saved yet."

    def best_merit(self) -> float:
        """From the checkpoints themselves, since the best may have been lost, or a run's last score kept."""
        scored = [c.evaluation for c in self._folder.checkpoints.whole if c.evaluation and c.evaluation.scheduled]
        return max((evaluation.merit for evaluation in scored), default=-math.inf)

    def best(self, step: int) -> tuple[list[float], dict[str, Array] | None]:
        """The best checkpoint's calibration, and its tensors unless they are those of `step`."""
        self._background.wait()
        chosen = best(self._folder.checkpoints.whole)
        return chosen.calibration, None if chosen.step == step else self._folder.checkpoints.read(chosen)
