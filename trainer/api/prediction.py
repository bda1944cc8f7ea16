"""Applies a run's best checkpoint to new rows."""

from pathlib import Path
from typing import Any

from trainer import terminal
from trainer.api.loading import predictor_of
from trainer.api.stored_run import StoredRun
from trainer.artifacts import predictions


def predict(
    logdir: str | Path,
    data: Any,
    output: str | Path | None = None,
    *,
    probabilities: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, list[Any]]:
    """Columns with one value per input row: its identifiers, the `prediction` and its `probability`.

    `data` is a path, a frame, an array, columns by name or rows. `probabilities` adds a column for each class.
    """
    with terminal.reporting():
        run = StoredRun(logdir, settings)
        run.check_prediction(data, probabilities)
        if output:
            source = Path(data).expanduser() if isinstance(data, str | Path) else None
            predictions.check_destination(Path(output), source, overwrite)
        table = run.read(data)
        columns = predictor_of(run).predict_table(table, probabilities)
        if output:
            predictions.write(columns, Path(output))
        return columns
