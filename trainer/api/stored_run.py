"""A run that is to be used: checks the request and reads data for it, before TensorFlow loads."""

import functools
import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from trainer.api.data import history_of, load_data
from trainer.api.settings import check_code
from trainer.artifacts.checkpoints import Checkpoint, best
from trainer.artifacts.folder import RunFolder
from trainer.config import models
from trainer.config.commands import USE_SETTINGS
from trainer.config.errors import InputError, some
from trainer.config.kinds import IN_MEMORY
from trainer.config.request import parse, settings_from, why_inapplicable
from trainer.config.settings import SETTINGS
from trainer.config.tasks import TASKS
from trainer.data import dataset, labelling, members, readers
from trainer.data.forecasting import loading, origins
from trainer.data.forecasting.panel import Panel
from trainer.data.splits import Split
from trainer.data.splitting import splitter
from trainer.data.splitting.overlap import History
from trainer.data.table import Array, ReadOptions, Table

log = logging.getLogger(__name__)

OTHER_DATA = "To use other data, give it as --data."


def read_best(folder: RunFolder) -> tuple[Checkpoint, dict[str, Array]]:
    while whole := folder.checkpoints.whole or folder.scan():
        try:
            return best(whole), folder.checkpoints.read(best(whole))
        except FileNotFoundError:  # the run is still training, and has a better one by now
            if folder.checkpoints.scan() == whole:
                raise
    raise InputError(f"{folder} has no checkpoint yet. Train it further: trainer {folder.flag()}")


class StoredRun:
    def __init__(self, logdir: str | Path | None, settings: Mapping[str, Any]) -> None:
        if not logdir:
            raise InputError("Say which run to use, with --logdir.")
        allowed = {name: SETTINGS[name] for name in USE_SETTINGS}
        self._given = {name: parse(name, value, allowed) for name, value in settings.items() if value is not None}
        if len(self._given.get("device", ())) > 1:
            raise InputError("Only training uses several devices. Give one --device.")
        self.folder = RunFolder(parse("logdir", logdir))
        self.record = self.folder.record()
        self.config = self.record.config
        self._check_model()
        if self._given.get("weights") == "average" and not self.config.moving_average_decay:
            raise InputError(f"{self.folder} kept no moving average. Remove --weights.")
        if not self.folder.scan():
            read_best(self.folder)
        self.fitted = self.folder.fitted()
        self.spec = self.fitted.spec
        self.tasks = self.spec.tasks or {self.fitted.target["column"]: self.config.task}
        self.forecasts = TASKS[self.config.task].forecasts
        check_code(self._given.get("model"), self.folder)
        if self._given.get("weights", self.config.weights) != self.config.weights and self.config.calibrate:
            log.info("The checkpoint and any calibration were chosen for the %s weights.", self.config.weights)
        if "beam_size" in self._given and (reason := why_inapplicable("beam_size", self.config)):
            raise InputError(f"--beam_size {reason}. Remove it.")
        reading, spec = settings_from(self._given), replace(self.spec, unrepaired=False)
        self._to_score = dataset.read_options(reading, spec, keep_gaps=True)
        self._to_predict = dataset.read_options(reading, to_predict := spec.for_prediction(), keep_gaps=True)
        self.identifiers = to_predict.named("identifier")
        self.config = replace(self.config, **self._given)

    def _check_model(self) -> None:
        stored, given = self.config.model, self._given.get("model")
        if models.is_code(stored) and not models.is_code(given):
            raise InputError(
                f"The model of {self.folder} is Python code, which a run folder never runs. If you trust that "
                f"file, add --model={stored} to the command."
            )
        if not models.is_code(stored) and given not in (None, stored):
            raise InputError(f"{self.folder} holds another model than {given}. Remove --model.")

    def selection(self) -> "StoredRun":
        """After --refit, the run that chose the length."""
        return StoredRun(self.folder.selection().path, self._given)

    def describe(self) -> str:
        return f"{self.folder} is {' and '.join(dict.fromkeys(self.tasks.values()))}"

    def check_generation(self) -> None:
        if not TASKS[self.config.task].causal:
            raise InputError(f"{self.folder} is a {self.config.task} run, not a language model. Use `trainer predict`.")

    def check_explanation(self, asked: str) -> None:
        if not TASKS[self.config.task].per_example:
            raise InputError(
                f"{asked} needs one answer for each row, such as a class or a number, but {self.describe()}."
            )
        if self.spec.file.trees:
            raise InputError(f"{asked} leaves out words, and the trees that {self.folder} reads need all of theirs.")

    def check_reasons(self) -> None:
        self.check_explanation("--reasons")
        if len(inputs := [self.spec.columns[name] for name in self.spec.encoders]) == 1 and inputs[0].shape:
            remedy = " `trainer explain` shows an image's regions." * (inputs[0].kind == "image")
            raise InputError(
                f"--reasons names columns and words, but {self.folder} reads one {inputs[0].kind}. Remove it.{remedy}"
            )

    def read(self, data: Any, echoed: tuple[str, ...] = ()) -> Table:
        """Rows to predict, read as the training data was. The `echoed` columns keep their spelling too."""
        return _read(data, replace(self._to_predict, echoed=echoed))

    def read_labelled(self, data: Any, on: str | None = None) -> Split:
        """Rows to score: those of the run's own split `on`, else of `data`, else of its own test split."""
        if on or data is None:
            return self.own_split(on or "test", data)
        if self.forecasts:
            return origins.newest(self._panel(data), self.config.horizon)
        return self.labelled(self.read_to_score(data))

    def read_history(self, data: Any) -> Split:
        """The origin after each series of `data`, which by default is the training data."""
        panel = self._panel(self.config.data if data is None else data)
        if empty := [panel.name(series) for series in range(panel.count) if panel.ends[series] == panel.starts[series]]:
            log.warning("No forecast is made for a series without any value: %s.", some(empty, 5))
        known = [name for name, entry in self.spec.encoders.items() if entry == "known"]
        return origins.future(panel, self.config.horizon, known)

    def _panel(self, data: Any) -> Panel:
        """The names of the series stay as they are spelt."""
        groups = {name: replace(self.spec.columns[name], kind=None) for name in self.spec.named("group")}
        spec = replace(self.spec, columns=self.spec.columns | groups, unrepaired=False)
        dates = tuple(name for name in spec.splitter.time if spec.columns[name].kind == "date")
        panel = loading.panel_of(_read(data, replace(self._to_score, spec=spec, echoed=dates)), spec)
        loading.note_gaps(panel)
        return panel

    def read_to_score(self, data: Any) -> Table:
        return _read(data, self._to_score)

    def labelled(self, table: Table) -> Split:
        split = dataset.scored_rows(table, self.spec)
        labelling.check_weighs_something(split, "given")
        labelling.check_no_placeholder(split, None, *next(iter(self.tasks.items())))
        return splitter.with_units(self.spec.splitter, self._history.mark(split, f"rows of {split.table.source}"))

    @functools.cached_property
    def _history(self) -> History:
        return history_of(self.folder)

    def own_split(self, name: str, data: Any = None, echoed: tuple[str, ...] = (), remedy: str = OTHER_DATA) -> Split:
        """The run's own validation or test rows, drawn again. `data` is where its training data now is."""
        config = self.record.config
        config = replace(config, encoding=self._given.get("encoding", config.encoding))
        if self.forecasts:
            echoed = self.spec.splitter.time
            if config.refit and name not in self.record.fingerprints:
                return self.selection().own_split(name, config.data if data is None else data, remedy=remedy)
        if name not in self.record.fingerprints:
            first = f" --refit trained on those rows; {self.folder.selection()} is the run that held them out."
            raise InputError(f"{self.folder} has no {name} split.{first * (config.refit and name != 'test')} {remedy}")
        mismatch = f"--on={name} takes its rows from the training data, which --data is not. Remove --on or --data."
        if data is not None:
            config = replace(config, data=parse("data", data))
        try:
            loaded = members.with_folds(config, load_data(config, self.folder, echoed))
        except InputError as error:
            if data is not None:
                raise InputError(f"{mismatch} Reading it as such gave: {error}") from None
            moved = f" If it has moved, say where, once: trainer {self.folder.flag()} --data=PATH."
            moved *= config.data != IN_MEMORY
            raise InputError(f"The run's own {name} split needs its data. {error}{moved} {remedy}") from None
        if loaded.fingerprints([name]) == {name: self.record.fingerprints[name]}:
            if name == "validation" and loaded.out_of_fold:
                log.info("These rows chose the mix. Each is answered out of fold, by the members that left it out.")
            return loaded.splits[name]
        if data is not None:
            raise InputError(mismatch)
        raise InputError(
            f"{getattr(config, f'{name}_data') or config.data} has changed since {self.folder} was trained, "
            f"so its {name} split cannot be drawn again. {remedy}"
        )


def _read(data: Any, options: ReadOptions) -> Table:
    return dataset.held_out_table(readers.read(parse("data", data) if isinstance(data, str | Path) else data, options))
