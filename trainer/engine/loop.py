"""The outer loop. Python wakes when something is due: a point, a score, a checkpoint or a signal."""

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from trainer import terminal
from trainer.artifacts.checkpoints import Checkpoint, Evaluation, best
from trainer.artifacts.events import Events
from trainer.artifacts.folder import RunFolder
from trainer.config.errors import Interrupted, RunError
from trainer.data.table import Array
from trainer.engine import signals
from trainer.engine.learner import Learner
from trainer.engine.oversight import Oversight
from trainer.models.network import Values
from trainer.optimizers.schedules import learning_rates
from trainer.tasks.base import Scores

log = logging.getLogger(__name__)

SECONDS_PER_CALL = 0.5
LESS_IS_BETTER = ("loss", "rmse", "mae", "perplexity")


@dataclass
class Progress:
    """What the loop remembers besides the tensors. It is saved with each checkpoint."""

    timed_steps: int = 0  # all but each launch's first, which compiles
    seconds: float = 0.0  # that those took
    temperature: float = 1.0  # of the latest evaluation
    stale: int = 0  # evaluations since the best
    window: dict[str, float] = field(default_factory=dict)  # the curves' sums since their last point
    written: dict[str, int] = field(default_factory=dict)  # see Events


class _SignalError(Exception):
    pass


class Loop:
    def __init__(self, learner: Learner, folder: RunFolder, start: Checkpoint | None, oversight: Oversight) -> None:
        self._oversight, self._dropped = oversight, False
        self.learner, self.folder, self.config = learner, folder, learner.config
        self.step = start.step if start else 0
        self.evaluation = start.evaluation if start else None  # of the current step
        self.progress = Progress(**start.progress) if start else Progress()
        # From the checkpoints themselves, since the best may have been lost, or a run's last score kept.
        merits = [c.evaluation.merit for c in folder.checkpoints.whole if c.evaluation and c.evaluation.scheduled]
        self._record = max(merits, default=-math.inf)
        self.events = Events(folder.path, self.progress.written)
        self._signals: list[int] = []
        self._disk = ThreadPoolExecutor(1)  # saves while training goes on
        self._saving: Future[Any] = self._disk.submit(int)
        self._saved_at = time.monotonic()
        self._stride = 0  # the steps that fit in one call; unknown until one has been timed
        self._loss = math.nan

    def run(self) -> dict[str, Any]:
        """Trains to the end and returns the results."""
        with signals.deferred() as self._signals, self._disk:
            try:
                self._report(self._results("running"))
                self._train()
                return self._finish()
            except _SignalError:
                self._save("interrupted")
                self._saving.result()
                message = f"Stopped and saved at step {self.step:,}. To go on: trainer {self.folder.flag()}"
                raise Interrupted(message, self._signals[0]) from None
            except Exception as error:
                self._saving.exception()
                with suppress(RunError):
                    self._report(self._results("failed"), error=str(error))
                raise
            finally:
                self.events.close()

    def _check_signals(self, done: int = 0) -> None:
        if self._signals:
            raise _SignalError

    def _ended(self) -> bool:
        return self.step >= self.config.max_steps or 0 < self.config.patience <= self.progress.stale

    def _due(self, every: int) -> bool:
        return every > 0 and self.step % every == 0

    def _train(self) -> None:
        with terminal.progress("step", self.config.max_steps, self.step) as show:
            if self.step:
                self._attend()  # a signal may have cut short what was due
            while not (self._ended() or self._dropped):
                self._check_signals()
                self._advance()
                show(self.step, f"loss {self._loss:.4f}  {self._speed():,.0f} examples/s")
                self._attend()

    def _speed(self) -> float:
        return self.progress.timed_steps * self.config.batch_size / (self.progress.seconds or math.inf)

    def _advance(self) -> None:
        config, stepper = self.config, self.learner.stepper
        periods = [config.eval_every, config.save_every, config.test_every, config.max_steps]
        until_due = min(every - self.step % every for every in periods if every)
        steps = min(until_due, self._stride or 1, stepper.feed.most_steps)
        started = time.perf_counter()
        curves = stepper.run(self.step, steps)
        seconds = time.perf_counter() - started
        if self._stride:
            self.progress.timed_steps += steps
            self.progress.seconds += seconds
        self._stride = max(1, int(SECONDS_PER_CALL * steps / seconds))
        self.evaluation = None
        self._plot(curves)

    def _plot(self, curves: dict[str, Array]) -> None:
        """Counts the steps just taken. Each point is the mean of the steps since the one before."""
        self._loss = float(curves["loss"].mean())
        window = self.progress.window
        for values in zip(*(curve.tolist() for curve in curves.values()), strict=True):
            if not math.isfinite(values[0]):
                raise self._diverged(f"The loss became {values[0]} at step {self.step + 1:,}")
            self.step += 1
            for name, value in zip([*curves, "steps"], [*values, 1], strict=True):
                window[name] = window.get(name, 0) + value
            if self._due(self.config.log_every) or self.step == self.config.max_steps:
                point = {name: window[name] / window["steps"] for name in curves}
                rate = float(learning_rates(self.config, np.array(self.step - 1)))
                self.events.add(
                    "train", self.step, point | {"learning_rate": rate, "examples_per_second": self._speed()}
                )
            if self._due(self.config.log_every):
                window.clear()

    def _diverged(self, what: str) -> RunError:
        self._saving.result()
        whole = self.folder.checkpoints.whole
        kept = f"The last good checkpoint, at step {whole[-1].step:,}, is kept." if whole else "Nothing was saved yet."
        return RunError(f"{what}. {kept} Start a new run with a lower --learning_rate, or with --clip_norm=1.")

    def _attend(self) -> None:
        config = self.config
        improved = False
        if self._saving.done():
            self._saving.result()  # raises if it failed
        splits = self.learner.examples
        if "validation" in splits and not self.evaluation and (self._due(config.eval_every) or self._ended()):
            improved = self._validate()
        if "test" in splits and self._due(config.test_every):
            scores, _ = self._score(self.learner.state(self.step), "test", self.progress.temperature)
            self.events.add("test", self.step, scores)
        overdue = time.monotonic() - self._saved_at >= config.save_interval_secs
        if improved or overdue or self._dropped or self._due(config.save_every) or self._ended():
            self._save("running")

    def _score(self, state: Values, split: str, temperature: float | None) -> tuple[Scores, float]:
        task, examples = self.learner.task, self.learner.examples[split]
        outputs = self.learner.outputs(state, split, self._check_signals)
        if not all(np.isfinite(output).all() for output in outputs.values()):
            raise self._diverged(f"The model's outputs became NaN or infinite at step {self.step:,}")
        temperature = temperature or task.calibrate(outputs, examples)
        return task.score(outputs, examples, temperature), temperature

    def _validate(self) -> bool:
        """Returns whether this step is now the best."""
        scores, temperature = self._score(self.learner.state(self.step), "validation", None)
        metric, progress = self.config.best_metric, self.progress
        if metric not in scores:
            raise RunError(f"The validation split is too uniform to have a {metric}. Use another --best_metric.")
        merit = -scores[metric] if metric in LESS_IS_BETTER else scores[metric]
        self.evaluation = Evaluation(scores, merit, temperature, self._due(self.config.eval_every))
        progress.temperature = temperature
        self.events.add("validation", self.step, scores)
        self._dropped = not self._oversight.goes_on(self.step, self.config.max_steps, scores) and not self._ended()
        record = self._record
        if self.evaluation.scheduled:
            self._record, progress.stale = max(merit, record), 0 if merit > record else progress.stale + 1
        return bool(merit >= record)

    def _later(self, work: Callable[[], Any]) -> None:
        self._saving.result()
        self._saving = self._disk.submit(work)

    def _save(self, status: str) -> None:
        """The state is a snapshot: TensorFlow copies a variable before it changes one that is still being read."""
        state = self.learner.state(self.step) if self.step else {}
        if not all(np.isfinite(np.asarray(memoryview(value))).all() for value in state.values()):
            raise self._diverged(f"The weights became NaN or infinite at step {self.step:,}")
        self.progress.written = self.events.written
        checkpoint, results = Checkpoint(self.step, self.evaluation, asdict(self.progress)), self._results(status)

        def save() -> None:
            if state:
                self.folder.checkpoints.save(checkpoint, state, self.config.keep_checkpoints)
            self._report(results)

        self._later(save)
        self._saved_at = time.monotonic()

    def _finish(self) -> dict[str, Any]:
        self._saving.result()
        if self._dropped:
            return self._report(self._results("interrupted"))
        if self.step < self.config.max_steps:
            log.info("Stopped early at step %d: %d evaluations brought no gain.", self.step, self.progress.stale)
        if "test" not in self.learner.examples or not self._oversight.scores_test:
            return self._report(self._results("finished"))
        chosen = best(self.folder.checkpoints.whole)
        state = self.learner.state(self.step) if chosen.step == self.step else self.folder.checkpoints.read(chosen)
        scores, _ = self._score(state, "test", chosen.temperature)
        self.events.add("test", self.step, scores)
        return self._report(self._results("finished"), test=scores)

    def _results(self, status: str) -> dict[str, Any]:
        return {
            "status": status,
            "step": self.step,
            "weights": self.config.weights,
            "precision": self.config.precision,
            "examples_per_second": round(self._speed(), 1),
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
