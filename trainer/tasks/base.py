"""What a task is: all that differs between kinds of problem, so that the engine never has to ask."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import keras
import tensorflow as tf

from trainer.config.settings import Config
from trainer.data.batches import Examples
from trainer.data.dataset import Dataset
from trainer.data.schema import Schema
from trainer.data.splits import Split
from trainer.data.table import Array
from trainer.models.network import Network, Values

Scores = dict[str, Any]
Outputs = Mapping[str, Array]  # what `infer` gave, for all the examples of a split


@dataclass(frozen=True)
class Losses:
    """Sums over a batch."""

    objective: tf.Tensor  # what is minimized
    curves: dict[str, tf.Tensor]  # `loss`, without smoothing or weights, and any other training curve


@dataclass(frozen=True)
class Review:
    """How a split was answered, for TensorBoard."""

    errors: Array  # per example, more for a worse answer and 0 for a right one
    truth: Array | None = None  # where there are classes, per example or token; negative for an unseen one
    predicted: Array | None = None
    probabilities: Array | None = None  # [examples, classes]


class Task(ABC):
    curves: ClassVar[tuple[str, ...]] = ("loss",)  # those of `Losses`
    scoring_batch: ClassVar[int | None] = None  # examples per call in scoring, where the training batch does not suit
    # Batches are grouped by length, so in a mean over each batch a short text's tokens weigh most. With this, a mean
    # loss is divided by the average batch's count.
    tokens_weigh_alike: ClassVar[bool] = False
    echoes_inputs: ClassVar[bool] = False  # whether predictions make sense only beside their inputs
    carried = 0  # the width of the model's `carry` input and output: a state that passes from batch to batch

    def __init__(self, config: Config, schema: Schema, target: Mapping[str, Any]) -> None:
        self.config, self.schema, self.target = config, schema, target

    @classmethod
    @abstractmethod
    def fit_target(cls, config: Config, dataset: Dataset) -> dict[str, Any]:
        """What to know of the target, as JSON values, from the training split."""

    @abstractmethod
    def build(self) -> keras.Model: ...

    @abstractmethod
    def losses(self, outputs: Any, batch: Values) -> Losses: ...

    @abstractmethod
    def score(self, outputs: Outputs, examples: Examples, temperature: float, detail: bool = False) -> Scores: ...

    @abstractmethod
    def answer(self, outputs: Values, temperature: float) -> dict[str, tf.Tensor]:
        """An exported model's outputs, in the user's own labels or units."""

    @abstractmethod
    def describe(self) -> str: ...

    def inherited_target(self, earlier: Mapping[str, Any]) -> dict[str, Any] | None:
        """The target that suits an earlier run's output layer on this data, if any does."""
        return {**earlier, "column": self.target["column"]}

    @property
    def labels(self) -> list[str]:
        """What an answer's `probabilities` are of."""
        return list(self.target.get("labels", ()))

    def infer(self, network: Network, values: Values, batch: Values) -> dict[str, tf.Tensor]:
        return {"output": network.infer(values, batch)}

    def calibrate(self, outputs: Outputs, examples: Examples) -> float:
        """The temperature that suits the validation split."""
        return 1.0

    def review(self, outputs: Outputs, examples: Examples, temperature: float) -> Review | None:
        """None where examples have no answers to be read one by one."""
        return None

    def compose(self, network: Network, values: Values) -> str | None:
        """A text of the model's own, if it writes any."""
        return None

    def columns(self, answer: Outputs) -> dict[str, Array]:
        """What `predict` writes."""
        return {"prediction": answer["prediction"]}

    def examples(self, splits: Mapping[str, Split]) -> dict[str, Examples]:
        tables = {id(split.table): split.table for split in splits.values()}
        fitted_on = splits["train"].table if "train" in splits else None
        inputs = {key: self.schema.encode_table(table, table is not fitted_on) for key, table in tables.items()}
        return {name: self.encode(split, inputs[id(split.table)]) for name, split in splits.items()}

    def encode(self, split: Split, inputs: Mapping[str, Array]) -> Examples:
        """Adds the `target` to the encoded inputs of the split's table."""
        raise NotImplementedError
