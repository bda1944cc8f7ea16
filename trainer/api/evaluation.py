"""Scores a run's chosen checkpoint."""

from pathlib import Path
from typing import Any

from trainer import terminal
from trainer.api.trained import Trained
from trainer.api.training import load_data
from trainer.config.errors import InputError
from trainer.data import dataset
from trainer.data.splits import Split


def evaluate(logdir: str | Path, data: Any = None, **settings: Any) -> dict[str, Any]:
    """The scores on `data`, or on the run's own test split, with those of each class where there are classes."""
    with terminal.reporting():
        run = Trained(logdir, settings)
        split = _own_test_split(run) if data is None else dataset.scored_rows(run.read(data, labels=True), run.spec)
        with run.model() as model:
            examples = model.task.examples({"test": split})["test"]
            return model.task.score(model.outputs(examples), examples, model.temperature, detail=True)


def _own_test_split(run: Trained) -> Split:
    remedy = "To score other data, give it as --data."
    if "test" not in run.record.fingerprints:
        raise InputError(f"{run.folder} has no test split. {remedy}")
    try:
        data = load_data(run.config, run.folder)
    except InputError as error:
        moved = f"If it has moved, say where, once: trainer {run.folder.flag()} --data=PATH."
        raise InputError(f"Scoring the run's own test split needs its data. {error} {moved} {remedy}") from None
    if data.fingerprints(["test"]) != {"test": run.record.fingerprints["test"]}:
        raise InputError(
            f"{run.config.test_data or run.config.data} has changed since {run.folder} was trained, "
            f"so its test split cannot be drawn again. {remedy}"
        )
    return data.splits["test"]
