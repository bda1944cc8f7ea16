"""Trains a new run, or resumes one: all that can be settled before TensorFlow loads."""

import logging
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from trainer import terminal
from trainer.api import cross_validation, pretrained, refit
from trainer.api.data import load_data
from trainer.api.settings import ONE_OFF, check_code, conflict, continuing, gather
from trainer.artifacts.checkpoints import best
from trainer.artifacts.folder import Record, RunFolder
from trainer.config.cluster import Cluster
from trainer.config.defaults import derive, may_overfit
from trainer.config.errors import InputError
from trainer.config.models import model_of
from trainer.config.request import Request, settings_from
from trainer.config.scores import CROSS_VALIDATION
from trainer.config.settings import Config, Settings, TextSettings, settings_of
from trainer.config.tasks import TASKS
from trainer.data import dataset, members, shape, vectors
from trainer.data.description import announce
from trainer.engine import runtime
from trainer.engine.callbacks import Callbacks

log = logging.getLogger(__name__)

HUGE_BATCH = 100_000  # examples; a smaller batch may repeat a small table's rows as often as it likes


def train(config: str | Path | None = None, **settings: Any) -> dict[str, Any]:
    """Returns what results.json holds, and the `logdir`. `config` is a YAML file; `settings` are the flags."""
    return run(config, settings, load_data, Callbacks())


def run(
    config: str | Path | None,
    settings: Mapping[str, Any],
    load: Callable[[Settings, RunFolder | None], dataset.Dataset],
    callbacks: Callbacks,
) -> dict[str, Any]:
    """As `train`, for a caller that holds the data already, or has callbacks."""
    with terminal.reporting() as transcript, ExitStack() as held:
        request, record = gather(config, settings)
        folder = RunFolder(request.given.logdir) if request.given.logdir else None
        wanted = request.given
        cluster = _cluster(wanted)
        chief = not (cluster and cluster.rank)  # the other workers write nothing, and need not see the folder
        if folder and record:
            if chief:
                held.enter_context(folder.locked())
            wanted = continuing(request, folder.record(), folder)
            if wanted.refit:
                wanted = refit.resumed(wanted, request.given, record, folder)
            if folder.scan():
                check_code(wanted.model, folder)
        elif folder and chief:
            folder.check_free()

        if wanted.refit and not record:
            first = Callbacks(final=bool(wanted.task and TASKS[wanted.task].forecasts))  # its backtests are the scores
            wanted, data, folder = refit.choose_length(
                wanted, folder, lambda changes, data: run(config, {**settings, **changes}, lambda *_: data, first)
            )
        else:
            data = load(wanted, folder)
        _check_related(None if record else wanted.init_from, data.task)
        wanted = replace(wanted, task=data.task, target=wanted.target or data.target)
        if wanted.embeddings and not wanted.embedding_size:
            wanted = replace(wanted, embedding_size=vectors.width(wanted.embeddings))
        asked, data_shape = request.checked(wanted), shape.of(wanted, data)
        derived = request.checked(derive(asked, data_shape))
        pretrained.check_settings(derived, request, data_shape, data)
        _check_needs(derived, request.typed, data, resuming=bool(folder and folder.checkpoints.whole))
        folds = cross_validation.Folds(derived, data) if derived.folds and not derived.refit else None
        aliases = data.aliases(derived, fingerprints := data.fingerprints())
        if (data := members.with_folds(derived, data)).out_of_fold:
            fingerprints = data.fingerprints()
        if folder and record:
            _check_resumable(derived, fingerprints, record, folder)
            tested = callbacks.final and "test" in data.splits
            relaunch = callbacks.again or any(getattr(derived, name) for name in ONE_OFF)
            if not (cluster or relaunch) and (results := _finished(derived, folder, tested)):
                _note_moved_data(derived, record, folder)
                folder.checkpoints.prune(derived.keep_checkpoints)
                return results | {"logdir": str(folder)}
        announce(data, task_given=request.given.task is not None)
        if not (folder and folder.has_begun()):
            pretrained.fetch(derived, request, data_shape, data)

        runtime.load()
        from trainer.api.launch import Launch

        def with_length(steps: int) -> Config:
            return request.checked(derive(replace(asked, max_steps=max(steps, asked.warmup_steps or 0)), data_shape))

        piloted = not record and may_overfit(asked, derived, data_shape)
        launch = Launch(request, derived, data, fingerprints, aliases, folder, record, with_length if piloted else None)
        results = launch.run(held, transcript, callbacks, cluster)
        held.close()
        if results["status"] == "finished" and derived.folds and launch.folder:
            del results["logdir"]
            results = cross_validation.add(results, launch.folder, folds, _train_fold) | {"logdir": str(launch.folder)}
        if "test" in results:
            cross_validation.note_tiny_test(data, has_folds=bool(derived.folds))
        return results


def _train_fold(config: str, settings: dict[str, Any], data: dataset.Dataset) -> dict[str, Any]:
    return run(config, settings, lambda *_: data, Callbacks())


def _cluster(config: Settings) -> Cluster | None:
    if config.strategy == "multi_worker":
        return Cluster.from_environment()
    if config.strategy is None and '"cluster"' in os.environ.get("TF_CONFIG", ""):
        log.warning("TF_CONFIG lists a cluster, but this process trains alone. To join it: --strategy=multi_worker.")
    return None


def _check_related(init_from: str | None, task: str) -> None:
    if not init_from:
        return
    earlier = RunFolder(init_from).record().config
    if TASKS[earlier.task].encoder != TASKS[task].encoder:
        raise InputError(
            f"--init_from={init_from} is a {earlier.task} run, which reads text in another way than {task}."
        )


def _check_needs(config: Config, typed: frozenset[str], data: dataset.Dataset, resuming: bool) -> None:
    """The settings that ask something of the data."""
    for_texts = {"tokenizer"} if config.variable_length else settings_of(TextSettings).keys()
    if not config.text_input and (inapplicable := typed & for_texts):
        raise InputError(
            f"--{min(inapplicable)} applies to text, and this data has none. Remove it, or see --column_types."
        )
    if model_of(config).reads_ngrams and not config.text_input:
        raise InputError(
            f"--model={config.model} reads text, and this data has none. Remove it, or see --column_types."
        )
    if config.embeddings and not resuming and (width := vectors.width(config.embeddings)) != config.embedding_size:
        raise InputError(f"--embedding_size={config.embedding_size}, but the vectors have {width} numbers. Remove it.")
    if not resuming and config.batch_size > max(HUGE_BATCH, 10 * len(data.train)):
        raise InputError(
            f"--batch_size={config.batch_size} would hold each of the {len(data.train):,} training examples "
            f"{config.batch_size // len(data.train):,} times, which only takes memory. Lower it, or remove it."
        )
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


def _finished(config: Config, folder: RunFolder, tested: bool) -> dict[str, Any] | None:
    """The stored results, if the run has nothing left to do and its checkpoints still bear them out."""
    results, whole = folder.results(), folder.checkpoints.whole
    if not (results and whole and results["status"] == "finished") or (tested and "test" not in results):
        return None
    if len(results.get(CROSS_VALIDATION, {}).get("loss", {}).get("folds", ())) != config.folds:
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


def _note_moved_data(config: Config, record: Record, folder: RunFolder) -> None:
    """So that `evaluate` finds the test split again."""
    paths = {name: getattr(config, name) for name in ("data", "validation_data", "test_data")}
    if not paths.items() <= record.settings.items():
        record = replace(record, given=record.given | paths, settings=record.settings | paths)
        folder.describe(record, Request(settings_from(record.given), frozenset()).as_yaml(record.config, record.plan))
