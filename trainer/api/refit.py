"""--refit: a first run in a subfolder chooses the length, and the run itself trains on the validation rows too."""

import gc
import logging
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from trainer.api.data import load_data
from trainer.api.settings import LENGTH, conflict
from trainer.artifacts.checkpoints import Checkpoint, best
from trainer.artifacts.folder import Record, RunFolder
from trainer.config.errors import InputError, Interrupted
from trainer.config.request import settings_from
from trainer.config.settings import PLANNED, SETTINGS, Settings
from trainer.data.dataset import Dataset

log = logging.getLogger(__name__)


def choose_length(
    given: Settings, folder: RunFolder | None, train: Callable[[dict[str, Any], Dataset], object]
) -> tuple[Settings, Dataset, RunFolder]:
    """Starts or resumes the first run, which `train` does with some changed settings and the data. Returns the
    settings, the data and the folder of the run itself."""
    if given.strategy == "multi_worker":
        raise InputError("--refit does not work with --strategy=multi_worker. Remove one of them.")
    data = load_data(replace(given, refit=False), folder.selection() if folder else None)
    together = data.with_validation_in_training()
    folder = folder or RunFolder.new(f"{Path(given.data).stem}-refit")
    try:
        train({"logdir": folder.selection().path, "refit": False}, data)
    except Interrupted as stop:
        raise Interrupted(f"Stopped and saved. To go on: trainer {folder.flag()}", stop.signal_number) from None
    gc.collect()  # the first run's model and its examples are held by cycles
    return _settings(given, folder, len(together.train) / len(data.train)), together, folder


def chosen(folder: RunFolder) -> Checkpoint:
    """The best checkpoint of the first run."""
    first = folder.selection()
    if not (first.is_run() and first.scan()):
        raise InputError(
            f"{first} has no checkpoint, and {folder} needs it to begin. Start anew with another --logdir."
        )
    return best(first.checkpoints.whole)


def _settings(given: Settings, folder: RunFolder, growth: float) -> Settings:
    """The first run's settings, and as many epochs as it took to its best checkpoint, on the same schedule.
    `growth` is how many times more rows there now are."""
    first, step = folder.selection().record().config, chosen(folder).step

    def stretched(steps: int) -> int:
        return math.ceil(round(steps * growth, 6))

    derived = {name: getattr(first, name) for name in SETTINGS if name not in PLANNED and getattr(given, name) is None}
    schedule: dict[str, Any] = {
        "epochs": None,
        "patience": 0,
        "max_steps": stretched(step),
        "warmup_steps": stretched(min(first.warmup_steps, step)),
        "decay_steps": first.decay_steps and stretched(first.decay_steps),
        "lr_boundaries": first.lr_boundaries and tuple(map(stretched, first.lr_boundaries)),
    }
    log.info("refit      the best checkpoint was at step %s; training anew with the validation rows", f"{step:,}")
    return replace(given, **derived | schedule)


def resumed(wanted: Settings, given: Settings, record: Record, folder: RunFolder) -> Settings:
    """What was asked of the length applied to the first run. The run itself keeps the length that was chosen."""
    before = settings_from(record.given)
    if any(getattr(given, name) != getattr(before, name) for name in LENGTH):
        raise conflict(folder, "--refit, whose length was chosen on validation data and cannot change")
    if given.folds != before.folds:
        raise conflict(folder, "--refit, which cross-validates in its first stage, so --folds cannot change")
    names = (*LENGTH, "warmup_steps", "decay_steps", "lr_boundaries", "patience")
    return replace(wanted, **{name: getattr(record.config, name) for name in names})
