"""The data of a sweep, read once for all its trials."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from trainer.api.data import load_data
from trainer.artifacts.folder import RunFolder
from trainer.config.defaults import DataShape, derive
from trainer.config.errors import SetupError
from trainer.config.settings import Config, Settings
from trainer.data import shape
from trainer.data.dataset import Dataset


class SharedData:
    """Of the settings that may be searched, only the model has a say in how data is read."""

    def __init__(self, trials: Sequence[RunFolder] = ()) -> None:
        """A resumed sweep keeps the split of the `trials` that it has."""
        self._trials = [trial for trial in trials if trial.has_begun()]
        self._by_model: dict[str | None, Dataset] = {}
        self._shapes: dict[tuple[str | None, str | None], DataShape] = {}

    @property
    def first(self) -> Dataset:
        return next(iter(self._by_model.values()))

    def load(self, config: Settings, folder: RunFolder | None = None) -> Dataset:
        if config.model not in self._by_model:
            data = self._read(config)
            alike = (other for other in self._by_model.values() if other.inputs == data.inputs)
            self._by_model[config.model] = next(alike, data)
        return self._by_model[config.model]

    def _read(self, config: Settings) -> Dataset:
        for trial in self._trials:
            with suppress(SetupError):  # a damaged trial is reported when its turn comes
                if trial.record().given["model"] == config.model:
                    return load_data(config, trial)
        data = load_data(config, None)
        is_shared = not self._trials or self._trials[0].fitted().spec.splitter == data.spec.splitter
        return data if is_shared else load_data(config, self._trials[0])

    def derive(self, config: Settings) -> Config:
        data, key = self.load(config), (config.model, config.tokenizer)
        if key not in self._shapes:
            self._shapes[key] = shape.of(config, data)
        return derive(replace(config, task=data.task), self._shapes[key])
