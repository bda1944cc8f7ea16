"""What the chief writes as a run goes on: curves, checkpoints and results."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from trainer.artifacts.board.events import Events
from trainer.artifacts.checkpoints import Checkpoint, Evaluation, best
from trainer.artifacts.folder import RunFolder
from trainer.config.errors import Interrupted, RunError
from trainer.config.settings import Config
from trainer.data.dataset import Dataset
from trainer.data.table import Array
from trainer.engine.learner import DivergedError, Learner, Scored
from trainer.engine.views.answers import AnswerViews
from trainer.engine.views.model import SETTINGS_KEY, ModelViews
from trainer.optimizers.schedules import learning_rates

log = logging.getLogger(__name__)

SECONDS_BETWEEN_ANSWERS = 30  # a short run shows its answers only at its end


@dataclass
class Progress:
    """What the loop remembers besides the tensors. It is saved with each checkpoint."""

    timed_steps: int = 0  # all but each launch's first, which compiles
    seconds: float = 0.0  # that those took
    temperature: float = 1.0  # of the latest evaluation
    stale: int = 0  # evaluations since the best
    window: dict[str, float] = field(default_factory=dict)  # the curves' sums since their last point
    written: dict[str, int] = field(default_factory=dict)  # see Events

    @classmethod
    def of(cls, start: Checkpoint | None) -> Self:
        return cls(**start.progress) if start else cls()

    def speed(self, config: Config) -> float:
        return self.timed_steps * config.batch_size / (self.seconds or math.inf)


class Journal:
    def __init__(self, learner: Learner, data: Dataset, folder: RunFolder, start: Checkpoint | None) -> None:
        self.learner, self.config, self.folder = learner, learner.config, folder
        self.progress = Progress.of(start)
        self.events = Events(folder.path, self.progress.written)
        self._model, self._answers = ModelViews(learner, self.events), AnswerViews(learner, data, self.events)
        self._step = start.step if start else 0
        self._disk = ThreadPoolExecutor(1)  # works while training goes on
        self._working: list[Future[None]] = []
        self._failed: set[str] = set()  # the views that were warned of
        self._saved_at = self._answered_at = time.monotonic()

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """Records a failure of the work inside."""
        try:
            yield
        except Interrupted:
            raise
        except Exception as error:
            futures.wait(self._working)
            with suppress(RunError):
                self._report(self._results("failed", self._step), error=str(error))
            raise
        finally:
            self._disk.shutdown()
            self.events.close()

    def wait(self) -> None:
        """Until the other thread has done its work. Raises what that raised."""
        while self._working:
            self._working.pop(0).result()

    def plot(self, step: int, curves: dict[str, Array]) -> None:
        """Takes in the steps after `step`. Each point is the mean of the steps since the one before."""
        config, window = self.config, self.progress.window
        for self._step, values in enumerate(zip(*(curve.tolist() for curve in curves.values()), strict=True), step + 1):
            for name, value in zip([*curves, "steps"], [*values, 1], strict=True):
                window[name] = window.get(name, 0) + value
            due = self._step % config.log_every == 0
            if due or self._step == config.max_steps:
                point = {name: window[name] / window["steps"] for name in curves}
                point["learning_rate"] = float(learning_rates(config, np.array(self._step - 1)))
                self.events.add("train", self._step, point | {"examples_per_second": self.progress.speed(config)})
            if due:
                window.clear()

    def _show(self, view: Callable[..., None], *arguments: Any) -> None:
        """Draws while training goes on, unless both would compete for a GPU's memory. A view never ends a run."""

        def draw() -> None:
            try:
                view(*arguments)
            except Exception as error:
                if view.__name__ not in self._failed:
                    cause = f"{type(error).__name__}: {error}".partition("\n")[0]
                    log.warning("TensorBoard will lack some summaries (%s). Training goes on.", cause)
                self._failed.add(view.__name__)

        self._working.append(self._disk.submit(draw))
        if any(name.startswith("gpu") for name in self.config.device):
            self.wait()

    def begin(self, step: int) -> None:
        """Uses the time in which the loop compiles: shows what is shown once, and traces the scoring."""
        learner, state = self.learner, self.learner.state(step)
        if self.config.summaries and SETTINGS_KEY not in self.events.written:
            self._show(self._model.begin, step, state)
        if len(learner.examples) > 1:  # a failure of these recurs, and is reported, at the first use
            sample = learner.weights(state, "raw"), learner.examples["train"]
            self._disk.submit(learner.inference.traced, *sample)
            if self.config.summaries:
                self._disk.submit(self._answers.inference.traced, *sample)

    def show_weights(self, step: int) -> None:
        self._show(self._model.weights, step, self.learner.state(step))

    def show_answers(self, split: str, step: int, scored: Scored, last: bool) -> None:
        if last or time.monotonic() - self._answered_at >= SECONDS_BETWEEN_ANSWERS:
            self._show(self._answers.answers, split, step, scored)
            self._answered_at = time.monotonic()

    def overdue(self) -> bool:
        if all(work.done() for work in self._working):
            self.wait()
        return time.monotonic() - self._saved_at >= self.config.save_interval_secs

    def save(self, status: str, step: int, evaluation: Evaluation | None) -> None:
        self.wait()
        state = self.learner.state(step) if step else {}
        if not all(np.isfinite(value).all() for value in state.values()):
            raise DivergedError(f"The weights became NaN or infinite at step {step:,}")
        self.progress.written = self.events.written
        checkpoint, results = Checkpoint(step, evaluation, asdict(self.progress)), self._results(status, step)

        def save() -> None:
            if state:
                self.folder.checkpoints.save(checkpoint, state, self.config.keep_checkpoints)
            self._report(results)

        self._working.append(self._disk.submit(save))
        self._saved_at = time.monotonic()

    def interrupt(self, step: int, evaluation: Evaluation | None) -> str:
        """Saves, and says how to go on."""
        self.save("interrupted", step, evaluation)
        self.wait()
        again = "start all the workers again." if self.learner.team.cluster else f"trainer {self.folder.flag()}"
        return f"To go on: {again}"

    def kept(self) -> str:
        self.wait()
        whole = self.folder.checkpoints.whole
        return f"The last good checkpoint, at step {whole[-1].step:,}, is kept." if whole else "Nothing was saved yet."

    def best_merit(self) -> float:
        """From the checkpoints themselves, since the best may have been lost, or a run's last score kept."""
        scored = [c.evaluation for c in self.folder.checkpoints.whole if c.evaluation and c.evaluation.scheduled]
        return max((evaluation.merit for evaluation in scored), default=-math.inf)

    def chosen(self, step: int) -> tuple[float, dict[str, Array] | None]:
        """The best checkpoint's temperature, and its tensors unless they are those of `step`."""
        self.wait()
        chosen = best(self.folder.checkpoints.whole)
        return chosen.temperature, None if chosen.step == step else self.folder.checkpoints.read(chosen)

    def report(self, status: str, step: int, **more: Any) -> dict[str, Any]:
        self.wait()
        return self._report(self._results(status, step), **more)

    def _results(self, status: str, step: int) -> dict[str, Any]:
        return {
            "status": status,
            "step": step,
            "weights": self.config.weights,
            "precision": self.config.precision,
            "examples_per_second": round(self.progress.speed(self.config), 1),
            "training_seconds": round(self.progress.seconds, 2),
        }

    def _report(self, results: dict[str, Any], **more: Any) -> dict[str, Any]:
        """Writes results.json, with the scores of the checkpoint that is chosen as things stand."""
        if whole := self.folder.checkpoints.whole:
            chosen = best(whole)
            results["checkpoint_step"] = chosen.step
            results |= {"validation": chosen.evaluation.scores} if chosen.evaluation else {}
        self.folder.write_results(results | more)
        return results | more
