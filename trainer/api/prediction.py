"""Applies a run's chosen checkpoint to new rows."""

from pathlib import Path
from typing import Any

import numpy as np

from trainer import terminal
from trainer.api.trained import Trained
from trainer.artifacts import predictions
from trainer.config.errors import InputError
from trainer.data import labels
from trainer.data.batches import Examples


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
        with run.model() as model:
            task = model.task
            examples = Examples(task.schema.encode_table(table), np.arange(len(table)))
            task.schema.warn_of_unseen(table)
            answer = task.answer(model.outputs(examples), model.temperature)
            answer = {name: value.numpy() for name, value in answer.items()}
        answers = task.columns(answer)
        if probabilities:
            each = zip(task.target["labels"], answer["probabilities"].T, strict=True)
            answers |= {f"probability_{label}": column for label, column in each}
        known = [name for name in dict.fromkeys([*run.fitted["identifiers"], "file"]) if name in table.columns]
        known = [name for name in known if name not in answers and name not in task.schema.raw_specs()]
        columns = {name: labels.spell_rows(table.columns[name]) for name in known}
        columns |= {name: predictions.plain(column) for name, column in answers.items()}
        if output:
            predictions.write(columns, Path(output))
        return columns
