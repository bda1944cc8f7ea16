"""Scores a run's best checkpoint."""

from pathlib import Path
from typing import Any

from trainer import terminal
from trainer.api.loading import predictor_of
from trainer.api.stored_run import StoredRun


def evaluate(logdir: str | Path, data: Any = None, **settings: Any) -> dict[str, Any]:
    """The scores on `data`, or on the run's own test split, with those of each class where there are classes."""
    with terminal.reporting():
        run = StoredRun(logdir, settings)
        split = run.read_labelled(data)
        return predictor_of(run).score(split)
