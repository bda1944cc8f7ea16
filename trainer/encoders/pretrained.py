"""What the encoders of a pretrained model share, frozen or fine-tuned: its files, and how it takes images or texts."""

import functools
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import tensorflow as tf

from trainer.config.errors import SetupError
from trainer.config.settings import Config
from trainer.data.pretrained import suitability
from trainer.data.pretrained.folder import ModelFolder
from trainer.data.splits import Split
from trainer.data.table import Array, Table
from trainer.encoders.base import Encoder

if TYPE_CHECKING:
    from trainer.data.pretrained.tokenizers import Tokenizer

log = logging.getLogger(__name__)

MOST_UNKNOWN = 0.2  # the share of unknown tokens beyond which the model is taken not to know the language


@dataclass(frozen=True)
class PretrainedEncoder(Encoder):
    name: str
    revision: str | None
    checksums: dict[str, str]  # of the model's files
    folder: Path = field(default=Path(), compare=False, kw_only=True)  # where they are now, which is not stored

    @classmethod
    def of(cls, config: Config, columns: list[str], *more: Any) -> Self:
        model = ModelFolder(config.pretrained, Path(config.pretrained_folder))
        return cls(columns, model.name, model.revision, model.checksums(), *more, folder=model.path)

    @functools.cached_property
    def model(self) -> ModelFolder:
        return ModelFolder(self.name, self.folder)

    def to_json(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.compare}

    @property
    def files(self) -> Mapping[str, Path]:
        return {name: self.folder / name for name in self.checksums}

    def with_files_in(self, folder: Path) -> Self:
        found = ModelFolder(self.name, folder).checksums()
        if damaged := [name for name, checksum in self.checksums.items() if found.get(name) != checksum]:
            source = f"{self.name} at revision {self.revision}" if self.revision else self.name
            raise SetupError(
                f"{folder / damaged[0]} is damaged or missing. Nothing was changed. Restore it from a copy, or "
                f"from {source}."
            )
        return replace(self, folder=folder)


@dataclass(frozen=True)
class ImageReader(PretrainedEncoder):
    shape: list[int]  # of a raw image
    size: list[int]  # the height and width that the model sees
    dtype = "uint8"

    @classmethod
    def fit(cls, train: Split, columns: list[str], config: Config, inputs: int) -> Self:
        blank = cls.of(config, columns, list(train.table.columns[columns[0]].values.shape[1:]), [])
        return replace(blank, size=list(blank.model.size_for(blank.shape[:2], bool(config.image_size))))

    @property
    def raw_shape(self) -> list[int]:
        return self.shape

    def invent(self, random: np.random.Generator, rows: int) -> dict[str, Array]:
        return {self.columns[0]: random.integers(0, 256, (rows, *self.shape), np.uint8)}


@dataclass(frozen=True)
class TextReader(PretrainedEncoder):
    dtype = "string"

    @classmethod
    def fit(cls, train: Split, columns: list[str], config: Config, inputs: int) -> Self:
        """Warns of a language that the model cannot spell, before minutes are spent on it."""
        encoder = cls.of(config, columns)
        for name in columns:
            texts = [text[: suitability.MOST_LETTERS] for text in suitability.sample(train, name)]
            ids = encoder.tokenizer(tf.constant(texts, tf.string)).values.numpy()
            if (unknown := np.count_nonzero(ids == encoder.tokenizer.unknown)) > MOST_UNKNOWN * len(ids):
                log.warning(
                    "%s cannot read %s of the tokens in %r. Choose a model for that language, or a multilingual one.",
                    encoder.name,
                    f"{unknown / len(ids):.0%}",
                    name,
                )
        return encoder

    @functools.cached_property
    def tokenizer(self) -> "Tokenizer":
        from trainer.data.pretrained.tokenizers import tokenizer_of

        with tf.init_scope():
            return tokenizer_of(self.model)

    @property
    def ends(self) -> tuple[int, int]:
        return self.tokenizer.first, self.tokenizer.last

    @staticmethod
    def texts_by_code(table: Table, column: str) -> Array:
        """Each distinct text once, and last the empty one, which a missing value's code of -1 picks."""
        levels = table.columns[column].levels
        assert levels is not None
        return np.array([*levels.tolist(), ""], object)

    def invent(self, random: np.random.Generator, rows: int) -> dict[str, Array]:
        words = ["the", "food", "was", "not", "good", "Café", "Zyzzyva's", "12.50", "很好吃", "!"]
        lengths = [600 if row == 8 else row % 9 for row in range(rows)]  # one text takes several pieces
        return {name: np.array([" ".join(random.choice(words, n)) for n in lengths], object) for name in self.columns}
