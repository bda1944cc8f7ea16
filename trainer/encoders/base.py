"""What an encoder is: everything about one of the model's inputs, from raw cells to its first layers."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from trainer import terminal
from trainer.config.errors import InputError
from trainer.config.settings import Config
from trainer.data import storage
from trainer.data.splits import Split, present
from trainer.data.table import Array, Table
from trainer.models.assembly import Encoded

log = logging.getLogger(__name__)

Raw = Mapping[str, tf.Tensor]  # by column, each [rows, *raw_shape]
CHUNK_CELLS = 1 << 22
BLANKS: dict[str, tuple[Any, Any]] = {"string": ("", object), "uint8": (128, np.uint8)}


@dataclass(frozen=True)
class Encoder(ABC):
    """Its fields are what was fitted on the training split, and are stored with the run.

    `encode` makes compact arrays, which stay on the device. The layers of `build` widen them inside the step.
    """

    columns: list[str]

    input_name: ClassVar[str]  # of the model's input; a second one of its kind gets a number
    dtype: ClassVar[str] = "float64"  # of the raw values
    padded: ClassVar[bool] = False  # whether it gives [rows, time, ids], with zeros after each sequence's end

    @classmethod
    @abstractmethod
    def fit(cls, train: Split, columns: list[str], config: Config, inputs: int) -> Self:
        """`inputs` is the number of columns that the model reads in all."""

    @abstractmethod
    def encode(self, raw: Raw) -> tf.Tensor:
        """From cleaned cells, in TensorFlow operations, so that an exported model holds it."""

    @abstractmethod
    def encode_table(self, table: Table) -> Array:
        """What `encode` gives for a table's rows, whose cells the reader has already cleaned."""

    @abstractmethod
    def build(self, config: Config, name: str) -> Encoded: ...

    @abstractmethod
    def invent(self, random: np.random.Generator, rows: int) -> dict[str, Array]:
        """Plausible raw values, odd ones included, to check an export on."""

    def typical(self) -> dict[str, tuple[Array, Array]]:
        """For each column, raw values to compare a cell with, and how common each was in training.

        By default a blank: no text, a grey image, or zeros.
        """
        blank = np.full([1, *self.raw_shape], *BLANKS.get(self.dtype, (0, self.dtype)))
        return dict.fromkeys(self.columns, (blank, np.ones(1)))

    @property
    def sources(self) -> list[str]:
        """Of an encoder of several columns, the column behind each position on the second axis of its result."""
        return self.columns

    @property
    def raw_shape(self) -> list[int]:
        return []

    @property
    def resources(self) -> list[Any]:
        """The lookup tables and frozen variables that `encode` uses."""
        return []

    @property
    def files(self) -> Mapping[str, Path]:
        """By name, the files that the run must keep for it."""
        return {}

    def with_files_in(self, folder: Path) -> Self:
        """Reading its `files` from where the run keeps them."""
        return self

    def check(self, table: Table, new: bool) -> None:
        """Refuses what cannot be encoded, and warns of what would be lost. `new` is false for the training table."""
        for name in self.columns:
            column = table.columns[name]
            found = "string" if column.levels is not None else column.values.dtype.name
            if (found, list(column.values.shape[1:])) != (self.dtype, self.raw_shape):
                raise InputError(
                    f"{table.source}: {name!r} holds {found} of shape {column.values.shape[1:]}, "
                    f"but the model takes {self.dtype} of shape {tuple(self.raw_shape)}."
                )
            if len(table) >= 10 and not present(column).any():
                log.warning("%s: %r is empty in every row.", table.source, name)
            storage.release(column.values)

    def addition(self, train: Split, config: Config, inputs: int) -> Self | None:
        """For a run that starts from another's weights: an encoder of what is new in its data, if anything is."""
        return None

    @property
    def grows(self) -> bool:
        """Whether an addition is merged into this encoder, and does not become an input of its own."""
        return self.padded

    def merged(self, addition: Self) -> Self:
        """An encoder that knows what both do. This one's ids stay as they are."""
        raise NotImplementedError

    def contents(self) -> str:
        """What an addition holds, for the log."""
        raise NotImplementedError

    def beside_columns(self) -> Self:
        """As it suits a model that also reads a table's numbers or categories."""
        return self

    def for_log_output(self) -> Self:
        """As it suits a model whose output is the log of its answer."""
        return self

    def tokens(self, encoded: Array) -> list[list[str]] | None:
        """Each encoded example's tokens for TensorBoard, if it has any."""
        return None

    def to_json(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        return cls(**values)


def stacked_chunks(table: Table, columns: list[str]) -> Iterator[Array]:
    """[rows, columns], some rows at a time."""
    arrays = [table.columns[name].values for name in columns]
    size = max(1, CHUNK_CELLS // len(columns))
    for start in range(0, len(table), size):
        yield np.array([values[start : start + size] for values in arrays]).T
        for array in arrays:
            storage.release(array)


def in_chunks(table: Table, columns: list[str], encode: Callable[[dict[str, Array]], Array], width: int = 1) -> Array:
    """Encodes some rows at a time, into a scratch file if the result is large. A cell gives about `width` numbers."""
    arrays = {name: table.columns[name].values for name in columns}
    size = max(1, CHUNK_CELLS // (len(columns) * width))
    if len(table) <= size:
        return encode(arrays)
    first = encode({name: values[:1] for name, values in arrays.items()})
    encoded = storage.allocate((len(table), *first.shape[1:]), first.dtype)
    with terminal.progress("encoding", len(table)) as update:
        for start in range(0, len(table), size):
            rows = slice(start, start + size)
            encoded[rows] = encode({name: values[rows] for name, values in arrays.items()})
            for array in (encoded, *arrays.values()):
                storage.release(array)
            update(start, "")
    return encoded


class Widening(keras.Layer):
    """An encoder's first layer. It gives float32 of a known shape, whatever the precision of the layers after it."""

    def __init__(self, shape: Sequence[int], name: str) -> None:
        super().__init__(name=name, autocast=False)
        self._shape = tuple(shape)

    def compute_output_spec(self, x: Any) -> Any:
        return keras.KerasTensor((None, *self._shape), "float32")
