"""Applies a run's best checkpoint to new rows."""

from pathlib import Path
from typing import Any

from trainer import terminal
from trainer.api.loading import predictor_of
from trainer.api.question import Question
from trainer.api.stored_run import StoredRun
from trainer.artifacts import predictions
from trainer.config.commands import PREDICTION


def predict(
    logdir: str | Path,
    data: Any = None,
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, list[Any]]:
    """Columns with one value per input row: its identifiers, the `prediction` and its `probability`.

    `data` is a path, a frame, an array, columns by name or rows. `settings` are the command's other flags, such as
    `on`, `probabilities`, `threshold`, `interval` and `output_columns`.
    """
    with terminal.reporting():
        asked = {name: settings.pop(name, None) for name in PREDICTION}
        run = StoredRun(logdir, settings)
        question = Question.of(run, **asked)
        if output:
            source = run.config.data if data is None else data
            path = Path(source).expanduser() if isinstance(source, str | Path) else None
            predictions.check_destination(Path(output), path, overwrite)
        rows = question.rows(run, data)
        columns = predictor_of(run).predict_rows(rows, question)
        if output:
            predictions.write(columns, Path(output))
        return columns
