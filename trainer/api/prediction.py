"""Applies a run's chosen checkpoint to new rows."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from trainer import terminal
from trainer.api.trained import Trained
from trainer.artifacts import predictions
from trainer.config.errors import InputError
from trainer.data import labels
from trainer.data.batches import Examples

CHUNK = 100_000  # rows turned into Python values at once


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

    `data` is a path, an array, or columns by name. `probabilities` adds a column for each class.
    """
    with terminal.reporting():
        run = Trained(logdir, settings)
        if data is None:
            raise InputError("Say what to predict, with --data.")
        if probabilities and run.config.task != "classification":
            raise InputError(f"--probabilities needs classes, but {run.folder} is {run.config.task}. Remove it.")
        if output:
            source = Path(data).expanduser() if isinstance(data, str | Path) else None
            predictions.check_destination(Path(output), source, overwrite)
        table = run.read(data, labels=False)
        echoed = [name for name in (*run.spec.for_prediction().named("identifier"), "file") if name in table.columns]
        with run.model() as model:
            task = model.task
            answers: dict[str, list[Any]] = defaultdict(list)
            echoed = [name for name in echoed if name not in task.schema.raw_specs()]
            outputs = model.outputs(Examples(task.schema.encode_table(table), np.arange(len(table))))
            for start in range(0, len(table), CHUNK):
                part = {name: values[start : start + CHUNK] for name, values in outputs.items()}
                answer = {name: value.numpy() for name, value in task.answer(part, model.temperature).items()}
                each = zip(task.labels, answer["probabilities"].T, strict=True) if probabilities else ()
                for name, column in (task.columns(answer) | {f"probability_{label}": p for label, p in each}).items():
                    answers[name] += predictions.plain(column)
        echoed += list(task.schema.raw_specs()) * task.echoes_inputs
        columns = {name: labels.spell_rows(table.columns[name]) for name in echoed if name not in answers}
        columns.update(answers)
        if output:
            predictions.write(columns, Path(output))
        return columns
