"""Writes a run's curves and other summaries for TensorBoard."""

import logging
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from trainer.artifacts.board.events import Events
from trainer.artifacts.folder import RunFolder
from trainer.data.dataset import Dataset
from trainer.data.table import Array
from trainer.engine.learner import Learner, Scored
from trainer.engine.recording.background import Background
from trainer.engine.recording.progress import Progress
from trainer.engine.summaries.model import SETTINGS_KEY, ModelSummaries
from trainer.engine.summaries.predictions import PredictionSummaries
from trainer.optimizers.schedules import learning_rates

log = logging.getLogger(__name__)

SECONDS_BETWEEN_PREDICTIONS = 30  # a short run shows its predictions only at its end


class SummaryWriter:
    def __init__(
        self, learner: Learner, data: Dataset, folder: RunFolder, progress: Progress, background: Background, step: int
    ) -> None:
        self._learner, self._progress, self._background = learner, progress, background
        self.step = step  # the last that the training curves have
        self.events = Events(folder.path, progress.written)
        progress.written = self.events.written  # so that each checkpoint records how far the events go
        self._model = ModelSummaries(learner, self.events)
        self._predictions = PredictionSummaries(learner, data, self.events)
        self._failed: set[str] = set()  # the summaries that were warned of
        self._predicted_at = time.monotonic()

    def begin(self, step: int) -> None:
        """Uses the time in which the loop compiles: writes what is written once, and traces the scoring."""
        learner, state = self._learner, self._learner.state(step)
        if learner.config.summaries and SETTINGS_KEY not in self.events.written:
            self._write(self._model.begin, step, state)
        if len(learner.examples) > 1:
            sample = learner.weights(state, "raw"), learner.examples["train"]
            if mixer := learner.mixer:
                self._background.try_ahead(lambda: mixer.inference.traced(*sample))
            self._background.try_ahead(lambda: learner.inference.traced(*sample))
            if learner.config.summaries:
                self._background.try_ahead(lambda: self._predictions.inference.traced(*sample))

    def training_curves(self, step: int, curves: dict[str, Array]) -> None:
        """Takes in the steps after `step`. Each point is the mean of the steps since the one before."""
        config, window = self._learner.config, self._progress.window
        for self.step, values in enumerate(zip(*(curve.tolist() for curve in curves.values()), strict=True), step + 1):
            for name, value in zip([*curves, "steps"], [*values, 1], strict=True):
                window[name] = window.get(name, 0) + value
            due = self.step % config.log_every == 0
            if due or self.step == config.max_steps:
                point = {name: window[name] / window["steps"] for name in curves}
                point["learning_rate"] = float(learning_rates(config, np.array(self.step - 1)))
                point["examples_per_second"] = self._progress.examples_per_second(config.batch_size)
                self.events.add("train", self.step, point)
            if due:
                window.clear()

    def weights(self, step: int) -> None:
        self._write(self._model.weights, step, self._learner.state(step))

    def predictions(self, split: str, step: int, scored: Scored, last: bool) -> None:
        if last or time.monotonic() - self._predicted_at >= SECONDS_BETWEEN_PREDICTIONS:
            self._write(self._predictions.write, split, step, scored)
            self._predicted_at = time.monotonic()

    def _write(self, summary: Callable[..., None], *arguments: Any) -> None:
        """While training goes on, unless both would compete for a GPU's memory. A summary never ends a run."""

        def write() -> None:
            try:
                summary(*arguments)
            except Exception as error:
                if summary.__name__ not in self._failed:
                    cause = f"{type(error).__name__}: {error}".partition("\n")[0]
                    log.warning("TensorBoard will lack some summaries (%s). Training goes on.", cause)
                self._failed.add(summary.__name__)

        self._background.submit(write)
        if not self._learner.context.plan.on_cpu:
            self._background.wait()
