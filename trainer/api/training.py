"""Trains a new run, or resumes one: all that can be settled before TensorFlow loads."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from trainer import terminal
from trainer.api.settings import conflict, continuing, gather
from trainer.artifacts.checkpoints import best
from trainer.artifacts.folder import Record, RunFolder
from trainer.config.defaults import derive
from trainer.config.errors import InputError
from trainer.config.settings import Config
from trainer.data import dataset, readers
from trainer.data.description import announce
from trainer.engine import runtime

log = logging.getLogger(__name__)


def train(config: str | Path | None = None, **settings: Any) -> dict[str, Any]:
    """Returns what results.json holds, and the `logdir`. `config` is a YAML file; `settings` are the flags."""
    with terminal.reporting() as transcript, ExitStack() as held:
        request, record = gather(config, settings)
        folder = RunFolder(request.given.logdir) if request.given.logdir else None
        wanted = request.given
        if folder and record:
            held.enter_context(folder.locked())
            wanted = continuing(request, folder.record(), folder)
            folder.checkpoints.scan()
        elif folder:
            folder.check_free()

        data = load_data(wanted, folder)
        wanted = replace(wanted, task=data.task, target=wanted.target or data.target)
        wanted = request.checked(derive(wanted, data.shape()))
        _check_needs(wanted, data)
        fingerprints = data.fingerprints()
        if folder and record:
            _check_resumable(wanted, fingerprints, record, folder)
            if results := _finished(wanted, record, folder):
                folder.checkpoints.prune(wanted.keep_checkpoints)
                return results | {"logdir": str(folder)}
        announce(data)

        runtime.load()
        from trainer.api.launch import Launch

        return Launch(request, wanted, data, fingerprints, folder, record).run(held, transcript)


def load_data(config: Config, folder: RunFolder | None) -> dataset.Dataset:
    """Images for fine-tuning take the size that the earlier run had."""
    like = None
    earlier = folder if folder and folder.checkpoints.whole else config.init_from and RunFolder(config.init_from)
    if config.init_from and earlier and not config.image_size:
        earlier.record()
        layout = earlier.fitted()["layout"]
        like = layout if "image" in layout["kinds"].values() else None
    return dataset.load(config, readers.read(config.data, dataset.read_options(config, like)))


def _check_needs(config: Config, data: dataset.Dataset) -> None:
    if config.patience and "validation" not in data.splits:
        raise InputError("--patience needs validation data. Raise --validation_fraction, or remove it.")
    if config.test_every and "test" not in data.splits:
        raise InputError("--test_every needs test data. Raise --test_fraction, or remove it.")


def _check_resumable(config: Config, fingerprints: Mapping[str, str], record: Record, folder: RunFolder) -> None:
    splits = {**record.fingerprints, **fingerprints}
    if changed := [name for name in splits if record.fingerprints.get(name) != fingerprints.get(name)]:
        raise conflict(
            folder,
            f"other data: its {' and '.join(changed)} examples differ from those in --data={config.data}",
        )
    whole = folder.checkpoints.whole
    if whole and whole[-1].step > config.max_steps:
        raise InputError(
            f"{folder} is already at step {whole[-1].step:,}, past the {config.max_steps:,} asked for. "
            "--max_steps and --epochs are totals: give a larger one to extend the run."
        )


def _finished(config: Config, record: Record, folder: RunFolder) -> dict[str, Any] | None:
    """The stored results, if the run has nothing left to do and its checkpoints still bear them out."""
    results, whole = folder.results(), folder.checkpoints.whole
    if not (results and whole and results["status"] == "finished"):
        return None
    if (results["step"], results.get("checkpoint_step")) != (whole[-1].step, best(whole).step):
        return None
    if 0 < config.patience <= whole[-1].progress["stale"]:
        log.info("%s has already finished, early, at step %d: its --patience ran out.", folder, results["step"])
    elif results["step"] == config.max_steps:
        log.info("%s has already finished. A larger --epochs or --max_steps extends it.", folder)
    else:
        return None
    return results
