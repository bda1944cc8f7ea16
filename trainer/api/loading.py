"""Loads a run for many calls."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from trainer import terminal
from trainer.api.stored_run import StoredRun
from trainer.engine import runtime

if TYPE_CHECKING:
    from trainer.api.predictor import Predictor


def load(logdir: str | Path, **settings: Any) -> "Predictor":
    """The run's best checkpoint, ready to answer. `settings` are those that `predict` takes, such as `weights`."""
    with terminal.reporting():
        predictor = predictor_of(StoredRun(logdir, settings))
        predictor.warm_up()
        return predictor


def predictor_of(run: StoredRun) -> "Predictor":
    runtime.load()
    from trainer.api.forecaster import Forecaster
    from trainer.api.predictor import Predictor

    return Forecaster(run) if run.forecasts else Predictor(run)
