"""--folds: once a run has its model, it is repeated for each fold of the rows outside the test split.

Each fold is an ordinary run in a subfolder, whose test split is that fold. Only its scores are kept.
"""

import gc
import logging
import shutil
import signal
import statistics
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from trainer import terminal
from trainer.api.settings import FOLLOW_LENGTH, LENGTH
from trainer.artifacts import files, run_index
from trainer.artifacts.folder import CONFIG, RunFolder
from trainer.config.errors import InputError, Interrupted, RunError, TrainerError
from trainer.config.models import is_code
from trainer.config.scores import CROSS_VALIDATION
from trainer.config.settings import Config
from trainer.config.tasks import TASKS
from trainer.data import labelling
from trainer.data.dataset import Dataset
from trainer.data.splitting import folds, overlap, splitter
from trainer.data.splitting.merging import merged

log = logging.getLogger(__name__)

SCORES = "scores.json"  # of the folds that have finished
FEW_ROWS, FEW_GROUPS = 100, 20  # a test split with fewer gives only a rough score

Train = Callable[[str, dict[str, Any], Dataset], dict[str, Any]]  # (a config file, flags, the data) -> the results


class Folds:
    """The data of each fold. Folds that cannot be had are refused at once, before anything is trained."""

    def __init__(self, config: Config, data: Dataset) -> None:
        if config.strategy == "multi_worker":
            raise InputError("--folds does not work with --strategy=multi_worker. Remove one of them.")
        self.config, self._data, self._how = config, data, data.spec.splitter
        self._drawn = "validation" in data.drawn  # else any validation split is given, and serves every fold
        self._rows = merged(data.train, data.splits["validation"], data.used) if self._drawn else data.train
        self._task = data.tasks[data.target]
        self._skipped = int(self._how.kind == "time")  # the earliest stretch has no past to learn from
        try:
            count = config.folds + self._skipped
            self._folds = folds.deal(self._how, self._rows, data.target, self._task, count, config.split_seed)
            self.data(0)
        except InputError as error:
            reason = str(error).partition(". ")[0].rstrip(".") + ", of which the earliest only trains" * self._skipped
            raise InputError(f"--folds={config.folds}: {reason}. Give another number, or remove it.") from None

    def data(self, number: int) -> Dataset:
        """The fold is the test split. Its validation split is drawn from the other folds, or in time the earlier."""
        config, data, fold = self.config, self._data, number + self._skipped
        rest = self._rows.where(self._folds < fold if self._skipped else self._folds != fold)
        splits = {name: split for name, split in data.splits.items() if name == "validation"}
        if self._drawn:
            shares = {"validation": config.validation_fraction}
            trained = overlap.among_any(data.inherited, rest) if data.inherited else None
            splits = splitter.draw(self._how, rest, data.target, self._task, shares, config.split_seed, trained)
        splits = {"train": rest} | splits | {"test": self._rows.where(self._folds == fold)}
        if not TASKS[self._task].causal:
            with terminal.reporting(shows=lambda line: False):
                apart = [name for name in splits if name != "validation" or self._drawn]
                met = overlap.marked(splits, data.spec, apart, data.inherited)["test"].overlap
            if met is not None and met.all():
                raise InputError(f"The rows of fold {number + 1} were all in --validation_data or in --init_from.")
            splits["test"] = splits["test"] if met is None else splits["test"].where(~met)
        for name, split in splits.items():
            labelling.check_weighs_something(split, name)
        return replace(data, splits=splits)

    def announce(self) -> None:
        log.info("folds      %d, of %s rows outside the test split", self.config.folds, f"{len(self._rows):,}")
        if TASKS[self._task].classes:
            rarest = np.unique(self._rows.values(self._data.target), return_counts=True)[1].min()
            if rarest < self.config.folds:
                log.warning(
                    "Some folds lack the rarest class, which has only %s. Their F1 and AUC say little.",
                    "1 row" if rarest == 1 else f"{rarest} rows",
                )


def add(results: dict[str, Any], folder: RunFolder, each: Folds | None, train: Train) -> dict[str, Any]:
    """Trains the folds that are left, and stores the results with their scores. Until then the run is `running`.

    A run with --refit has no folds of its own, and takes the scores of its first stage.
    """
    with folder.locked():
        folder.write_results(results | {"status": "running"})
        try:
            scores = _train_all(folder, each, train) if each else _stored(folder.selection()).get("scores", [])
            results = results | {CROSS_VALIDATION: _summary(scores)}
        except (Interrupted, KeyboardInterrupt) as stop:
            folder.write_results(results | {"status": "interrupted"})
            number = stop.signal_number if isinstance(stop, Interrupted) else signal.SIGINT
            raise Interrupted(f"Stopped and saved. To go on: trainer {folder.flag()}", number) from None
        except TrainerError as error:
            with suppress(RunError):
                folder.write_results(results | {"status": "failed", "error": str(error)})
            raise
        folder.write_results(results)
    return results


def _train_all(folder: RunFolder, each: Folds, train: Train) -> list[dict[str, float]]:
    config, given = each.config, folder.record().given
    asked = {name: given[name] for name in ("folds", *LENGTH, *FOLLOW_LENGTH)}  # all that resuming may change of them
    if (stored := _stored(folder)).get("asked") != asked:  # folds of another number or length say nothing of this run
        shutil.rmtree(folder.folds, ignore_errors=True)
    done: list[dict[str, float]] = stored["scores"] if stored.get("asked") == asked else []

    def save() -> None:
        with files.writing(folder.folds):
            folder.folds.mkdir(exist_ok=True)
        files.write_sealed(folder.folds / SCORES, {"asked": asked, "scores": done})

    save()
    flags = {"folds": 0, "summaries": False, "test_every": 0} | (
        {"model": config.model} if is_code(config.model) else {}
    )
    if len(done) < config.folds:
        each.announce()
    for number in range(len(done), config.folds):
        run, name = folder.fold(number + 1), f"{number + 1}/{config.folds}"
        gc.collect()  # a model and its copy of the examples are held by cycles
        try:
            with terminal.only_progress():
                scores = train(str(folder.path / CONFIG), flags | {"logdir": run.path}, each.data(number))["test"]
        except (InputError, RunError) as error:
            kind = RunError if type(error) is InputError else type(error)  # the input was accepted
            raise kind(
                f"Fold {name} failed: {error} The run's own model is saved, and trainer {folder.flag()} --folds=0 "
                "finishes it without folds."
            ) from None
        done.append({key: value for key, value in run_index.numbers(scores).items() if isinstance(value, float)})
        save()
        shutil.rmtree(run.path, ignore_errors=True)
        metric = config.best_metric if config.best_metric in scores else "loss"
        log.info("fold       %s: %s %.5g", name, metric, scores[metric])
    return done


def _stored(folder: RunFolder) -> dict[str, Any]:
    """Empty if the file is missing or damaged."""
    try:
        return files.unseal(files.read_json(folder.folds / SCORES))
    except (OSError, ValueError):
        return {}


def _summary(scores: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    """A fold may lack a score, as one with a single class lacks an AUC."""
    summary: dict[str, Any] = {}
    for key in dict.fromkeys(key for fold in scores for key in fold):
        if len(known := [fold[key] for fold in scores if key in fold]) > 1:
            target, _, name = key.rpartition("/")
            own = summary.setdefault("targets", {}).setdefault(target, {}) if target else summary
            each = [fold.get(key) for fold in scores]
            own[name] = {"mean": statistics.mean(known), "std": statistics.stdev(known), "folds": each}
    return summary


def note_tiny_test(data: Dataset, has_folds: bool) -> None:
    if (test := data.splits.get("test")) is None or TASKS[data.task].causal or TASKS[data.task].forecasts:
        return
    count = len(test) if test.units is None or data.spec.splitter.kind == "time" else len(np.unique(test.units))
    grouped = data.spec.splitter.group is not None and count < len(test)
    if len(test) < FEW_ROWS or count < (FEW_GROUPS if grouped else FEW_ROWS):
        unit = "group" if grouped else "row" if count == len(test) else "distinct row"
        remedy = "" if has_folds else " Add --folds=5 to cross-validate on the rest."
        log.info("The test split has only %d %s, so its scores are rough.%s", count, unit + "s" * (count > 1), remedy)
