"""The outer loop. Python wakes when something is due: a score, a checkpoint or a signal.

Every worker runs it, and takes the same turns. Only the chief has writers.
"""

import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from trainer import terminal
from trainer.artifacts.checkpoints import Checkpoint, Evaluation
from trainer.config import scores
from trainer.config.errors import Interrupted, NoScoreError, RunError
from trainer.engine import residuals, signals
from trainer.engine.callbacks import Callbacks
from trainer.engine.learner import DivergedError, Learner, Scored
from trainer.engine.recording import Writers
from trainer.engine.recording.progress import Progress
from trainer.heads.base import Calibration
from trainer.models.network import Values

log = logging.getLogger(__name__)

T = TypeVar("T")
SECONDS_PER_CALL = 0.5
MOST_SUMMARIES = 10  # per run, of those that are more than a curve


class _SignalError(Exception):
    pass


class Loop:
    def __init__(
        self, learner: Learner, start: Checkpoint | None, writers: Writers | None, callbacks: Callbacks
    ) -> None:
        self.learner, self.config, self.context = learner, learner.config, learner.context
        self.writers, self._callbacks = writers, callbacks
        self._summarizes = self.config.summaries and callbacks.final
        self.step = start.step if start else 0
        self.evaluation = start.evaluation if start else None  # of the current step
        self._scored: Scored | None = None  # with its outputs, if it was this launch's
        self.progress = writers.progress if writers else Progress.of(start)
        self._best_merit = self._on_chief(lambda writers: writers.checkpoints.best_merit())
        self._signals: list[int] = []
        self._pruned = False  # by a callback
        self._stride = 0  # the steps that fit in one call; unknown until one has been timed

    def _on_chief(self, work: Callable[[Writers], T]) -> T:
        return self.context.from_chief(lambda: work(cast(Writers, self.writers)))

    def run(self) -> dict[str, Any]:
        """Trains to the end and returns the results."""
        with signals.deferred() as self._signals:
            try:
                return self._run_until_signal()
            except DivergedError as error:
                kept = f" {self.writers.checkpoints.describe_last()}" if self.writers else ""
                raise RunError(
                    f"{error}.{kept} Start a new run with a lower --learning_rate, or with --clip_norm=1."
                ) from None

    def _run_until_signal(self) -> dict[str, Any]:
        try:
            self._on_chief(lambda writers: writers.results.report("running", self.step))
            if self.writers:
                self.writers.summaries.begin(self.step)
            self._train()
            results = self._finish()
        except _SignalError as error:
            again = self._on_chief(lambda writers: writers.checkpoints.interrupt(self.step, self.evaluation))
            raise Interrupted(f"Stopped and saved at step {self.step:,}. {again}", error.args[0]) from None
        if self._signals:  # a caller with more to do must still stop
            raise Interrupted(f"Stopped. The run had just ended, at step {self.step:,}.", self._signals[0])
        return results

    def _check_signals(self, done: int = 0) -> None:
        if received := [number for numbers in self.context.gather(self._signals[:1]) for number in numbers]:
            raise _SignalError(received[0])

    def _ended(self) -> bool:
        return self.step >= self.config.max_steps or 0 < self.config.patience <= self.progress.stale

    def _due(self, every: int) -> bool:
        return every > 0 and self.step % every == 0

    def _summaries_due(self) -> bool:
        """Whether this is the first evaluation in its tenth of the run, or the last of all."""
        config = self.config
        now, before = (step * MOST_SUMMARIES // config.max_steps for step in (self.step, self.step - config.eval_every))
        return self._summarizes and (self._ended() or (self._due(config.eval_every) and now > before))

    def _train(self) -> None:
        with terminal.progress("step", self.config.max_steps, self.step) as show:
            if self.step:
                self._do_what_is_due()  # a signal may have cut short what was due
            while not (self._ended() or self._pruned):
                self._check_signals()
                loss = self._advance()
                show(
                    self.step,
                    f"loss {loss:.4f}  {self.progress.examples_per_second(self.config.batch_size):,.0f} examples/s",
                )
                self._do_what_is_due()

    def _advance(self) -> float:
        """Takes steps until something is due. Returns their mean loss."""
        config, stepper = self.config, self.learner.stepper
        periods = [config.eval_every, config.save_every, config.test_every, config.max_steps]
        until_due = min(every - self.step % every for every in periods if every)
        steps = min(self.context.gather(min(until_due, self._stride or 1, stepper.most_steps)))
        started = time.perf_counter()
        curves = stepper.run(self.step, steps)
        seconds = time.perf_counter() - started
        if self._stride:
            self.progress.timed_steps += steps
            self.progress.seconds += seconds
        self._stride = max(1, int(SECONDS_PER_CALL * steps / seconds))
        sound = int(np.isfinite(curves["loss"]).cumprod().sum())
        if self.writers:
            self.writers.summaries.training_curves(self.step, {name: curve[:sound] for name, curve in curves.items()})
        self.step, self.evaluation, self._scored = self.step + sound, None, None
        if sound < steps:
            raise DivergedError(f"The loss became {curves['loss'][sound]} at step {self.step + 1:,}")
        return float(curves["loss"].mean())

    def _do_what_is_due(self) -> None:
        config, splits, improved = self.config, self.learner.examples, False
        if "validation" in splits and not self.evaluation and (self._due(config.eval_every) or self._ended()):
            improved = self._validate()
        if "test" in splits and self._due(config.test_every):
            self._score(self.learner.state(self.step), "test", self.progress.calibration)
        due = improved or self._pruned or self._due(config.save_every) or self._ended()
        if self.writers and (due or self.writers.checkpoints.overdue()):
            self.writers.checkpoints.save("running", self.step, self.evaluation)
        if self.writers and self._summaries_due() and not self._pruned:
            self.writers.summaries.weights(self.step)
            if self._scored and not self._ended():
                self.writers.summaries.predictions("validation", self.step, self._scored, last=False)

    def _score(self, state: Values, split: str, calibration: Calibration | None, weights: str | None = None) -> Scored:
        """`weights` other than the run's own get a curve of their own."""
        scored = self.learner.score(state, weights or self.config.weights, split, calibration, self._check_signals)
        if not (scored or weights):
            raise DivergedError(f"The model's outputs became NaN or infinite at step {self.step:,}")
        if scored and self.writers:
            self.writers.summaries.events.add(f"{split}_{weights}" if weights else split, self.step, scored.scores)
        return cast(Scored, scored)

    def _validate(self) -> bool:
        """Returns whether this step is now the best."""
        config, progress, state = self.config, self.progress, self.learner.state(self.step)
        scored = self._scored = self._score(state, "validation", None)
        if config.best_metric not in scored.scores:
            raise NoScoreError(
                f"The validation split is too uniform to have a {config.best_metric}. Use another --best_metric."
            )
        if config.moving_average_decay and self._summaries_due():
            self._score(state, "validation", None, "raw" if config.weights == "average" else "average")
        merit = scores.merit(config.best_metric, scored.scores[config.best_metric])
        self.evaluation = Evaluation(scored.scores, merit, scored.calibration, self._due(config.eval_every))
        progress.calibration, record = scored.calibration, self._best_merit
        if self.evaluation.scheduled:
            self._best_merit, progress.stale = max(merit, record), 0 if merit > record else progress.stale + 1
        self._pruned = (
            not self._callbacks.should_continue(self.step, config.max_steps, scored.scores) and not self._ended()
        )
        return bool(merit >= record)

    def _finish(self) -> dict[str, Any]:
        if self._pruned:
            return self._on_chief(lambda writers: writers.results.report("interrupted", self.step))
        if self.step < self.config.max_steps:
            log.info("Stopped early at step %d: %d evaluations brought no gain.", self.step, self.progress.stale)
        splits, tested, replicates = self.learner.examples, {}, {}
        calibration, earlier = self._on_chief(lambda writers: writers.checkpoints.best(self.step))
        state = earlier or self.learner.state(self.step)
        if "validation" in splits:
            validated = (None if earlier else self._scored) or self._score(state, "validation", calibration)
            errors = residuals.measure(self.learner, validated)
            self._on_chief(lambda writers: writers.checkpoints.save_residuals(errors))
            replicates["validation"] = self.context.from_chief(lambda: self.learner.replicates("validation", validated))
            self._summarize("validation", validated)
        if "test" in splits and self._callbacks.final:
            scored = self._score(state, "test", calibration)
            tested, replicates["test"] = {"test": scored.scores}, scored.replicates
            if "validation" not in splits:
                self._summarize("test", scored)
        return self._on_chief(lambda writers: writers.results.finish(self.step, replicates, **tested))

    def _summarize(self, split: str, scored: Scored) -> None:
        if self.writers and self._summarizes:
            self.writers.summaries.predictions(split, self.step, scored, last=True)
