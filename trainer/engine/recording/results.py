"""Writes results.json."""

from collections.abc import Mapping
from typing import Any

from trainer.artifacts import replicates
from trainer.artifacts.checkpoints import best
from trainer.artifacts.folder import RunFolder
from trainer.config.scores import BEFORE_REFIT
from trainer.config.tasks import TASKS
from trainer.data.dataset import Dataset
from trainer.engine.learner import Learner
from trainer.engine.recording.background import Background
from trainer.engine.recording.progress import Progress


class ResultsWriter:
    def __init__(
        self, learner: Learner, data: Dataset, folder: RunFolder, progress: Progress, background: Background
    ) -> None:
        self._learner, self._folder, self._progress, self._background = learner, folder, progress, background
        self._split, self._out_of_fold = data.split, data.out_of_fold

    def status(self, status: str, step: int) -> dict[str, Any]:
        """How the run stands at this moment."""
        config, progress = self._learner.config, self._progress
        return {
            "status": status,
            "step": step,
            "split": self._split,
            **({"validation_rows": "out_of_fold"} if self._out_of_fold else {}),
            "weights": config.weights,
            "precision": self._learner.context.plan.precision,
            "examples_per_second": round(progress.examples_per_second(config.batch_size), 1),
            "training_seconds": round(progress.seconds, 2),
        }

    def write(self, results: dict[str, Any], **more: Any) -> dict[str, Any]:
        """Adds the scores of the best checkpoint so far."""
        if whole := self._folder.checkpoints.whole:
            chosen = best(whole)
            results["checkpoint_step"] = chosen.step
            results |= {"validation": chosen.evaluation.scores} if chosen.evaluation else {}
        self._folder.write_results(results | more)
        return results | more

    def report(self, status: str, step: int, **more: Any) -> dict[str, Any]:
        """Writes once any checkpoint under way is on disk."""
        self._background.wait()
        return self.write(self.status(status, step), **more)

    def finish(self, step: int, by_split: Mapping[str, replicates.Replicates], **more: Any) -> dict[str, Any]:
        """The replicates come first, so that those of a finished run are never an earlier launch's."""
        config = self._learner.config
        if config.refit and TASKS[config.task].forecasts:  # it has trained on the steps that the first stage held out
            first = self._folder.selection().results() or {}
            backtests = {name: first[name] for name in ("validation", "test") if name in first and name not in more}
            more = backtests | more | {BEFORE_REFIT: list(backtests)}
            by_split = {**replicates.read(self._folder.selection().path), **by_split}
        replicates.write(self._folder.path, by_split)
        return self.report("finished", step, **more)
