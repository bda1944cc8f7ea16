"""What `predict` is asked for besides the rows, checked before TensorFlow loads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from trainer.api.stored_run import StoredRun
from trainer.config.commands import PREDICTION
from trainer.config.errors import InputError
from trainer.config.request import parse
from trainer.config.tasks import TASKS
from trainer.data.splits import Split


@dataclass(frozen=True)
class Question:
    """One field for each entry of `PREDICTION`."""

    on: str | None
    probabilities: bool
    interval: float | None
    reasons: int
    output_columns: Mapping[str, str] | None  # each column's name in the output, and where it comes from

    @classmethod
    def of(cls, run: StoredRun, **given: Any) -> Self:
        question = cls(**{name: parse(name, given.get(name), PREDICTION) for name in (*PREDICTION, *given)})
        if question.probabilities and not any(TASKS[task].probabilities for task in run.tasks.values()):
            raise InputError(f"--probabilities needs classes, but {run.describe()}. Remove it.")
        if question.interval and not run.forecasts and not any(TASKS[task].quantity for task in run.tasks.values()):
            instead = ", or use --probabilities" * any(TASKS[task].probabilities for task in run.tasks.values())
            raise InputError(f"--interval needs a regression, but {run.describe()}. Remove it{instead}.")
        if question.interval and not (run.config.refit or "validation" in run.record.fingerprints):
            raise InputError(
                f"--interval takes its bounds from validation rows, and {run.folder} has none. "
                "Train a run with a --validation_fraction above 0."
            )
        if question.reasons:
            run.check_reasons()
        return question

    def rows(self, run: StoredRun, data: Any) -> Split:
        """Those of `data`, or of the run's own split."""
        echoed = tuple((self.output_columns or {}).values())
        if self.on:
            return run.own_split(self.on, data, (*echoed, *run.identifiers, *run.tasks))
        if run.forecasts:
            return run.read_history(data)
        if data is None:
            raise InputError("Say what to predict, with --data. For the run's own rows, use --on=test.")
        return Split.whole(run.read(data, echoed))
