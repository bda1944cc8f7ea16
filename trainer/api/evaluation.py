"""Scores a run's best checkpoint."""

from pathlib import Path
from typing import Any

from trainer import terminal
from trainer.api.loading import predictor_of
from trainer.api.stored_run import StoredRun
from trainer.config.commands import OWN_ROWS
from trainer.config.request import parse


def evaluate(logdir: str | Path, data: Any = None, *, on: str | None = None, **settings: Any) -> dict[str, Any]:
    """The scores on `data`, or `on` the run's own validation or test split. By default, on its test split."""
    with terminal.reporting():
        run = StoredRun(logdir, settings)
        split = run.read_labelled(data, parse("on", on, OWN_ROWS))
        return predictor_of(run).score(split)
