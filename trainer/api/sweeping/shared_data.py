"""The data of a sweep, read once for all its trials."""

from dataclasses import replace

from trainer.api.data import load_data
from trainer.artifacts.folder import RunFolder
from trainer.config.defaults import DataShape, derive
from trainer.config.settings import Config, Settings
from trainer.data import shape
from trainer.data.dataset import Dataset


class SharedData:
    """Of the settings that may be searched, only the model has a say in how data is read."""

    def __init__(self) -> None:
        self._by_model: dict[str | None, Dataset] = {}
        self._shapes: dict[tuple[str | None, str | None], DataShape] = {}

    @property
    def first(self) -> Dataset:
        return next(iter(self._by_model.values()))

    def load(self, config: Settings, folder: RunFolder | None = None) -> Dataset:
        if config.model not in self._by_model:
            data = load_data(config, folder)
            alike = (other for other in self._by_model.values() if other.inputs == data.inputs)
            self._by_model[config.model] = next(alike, data)
        return self._by_model[config.model]

    def derive(self, config: Settings) -> Config:
        data, key = self.load(config), (config.model, config.tokenizer)
        if key not in self._shapes:
            self._shapes[key] = shape.of(config, data)
        return derive(replace(config, task=data.task), self._shapes[key])
