"""What a head is: all that differs between kinds of target, so that the engine never has to ask."""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import keras
import numpy as np
import tensorflow as tf

from trainer.config.errors import InputError
from trainer.config.settings import Config
from trainer.config.tasks import METRICS
from trainer.data import storage
from trainer.data.batches import FOLD, Examples
from trainer.data.dataset import Dataset
from trainer.data.splits import Split
from trainer.data.table import Array
from trainer.encoders.inputs import Encoders
from trainer.heads.intervals import Estimate, deal_parts
from trainer.heads.residuals import Predicted
from trainer.heads.sampling import Sampler
from trainer.models import assembly, ensemble
from trainer.models.network import Network, Values

Scores = dict[str, Any]
Outputs = Mapping[str, Array]  # what `infer` gave, for all the examples of a split
Calibration = Sequence[float]  # what a head fits on the validation split, such as a temperature; empty for none


@dataclass(frozen=True)
class Target:
    """What a head fitted on the training split. Its fields are JSON values, stored with the run."""

    column: str

    @property
    def meaning(self) -> Any:
        """What the output layer's units stand for. Runs of one task can share that layer if this is equal."""
        return None


T = TypeVar("T", bound=Target)


@dataclass(frozen=True)
class Losses:
    """Sums over a batch."""

    objective: tf.Tensor  # what is minimized
    curves: dict[str, tf.Tensor]  # `loss`, without smoothing or class weights, and any other training curve


@dataclass(frozen=True)
class Measured:
    scores: Scores
    # Of each score that has an interval, and as TARGET/SCORE for one of several targets. Most scoring needs none.
    estimates: Callable[[], dict[str, Estimate]]

    @functools.cached_property
    def _estimates(self) -> dict[str, Estimate]:
        return self.estimates()

    def replicates(self, units: Array | None) -> dict[str, list[float]]:
        """Of the scores that can rank runs, which those of a single target cannot."""
        ranking = {name: estimate for name, estimate in self._estimates.items() if name in METRICS}
        parts = deal_parts(np.arange(len(ranking["loss"].mass)) if units is None else units)
        return {name: estimate.replicates(parts) for name, estimate in ranking.items()}

    def with_intervals(self, units: Array | None) -> Scores:
        scores = copy.deepcopy(self.scores)
        for key, estimate in self._estimates.items():
            target, _, name = key.rpartition("/")
            own = scores["targets"][target] if target else scores
            low, high = estimate.interval(units)
            own.setdefault("intervals", {})[name] = [min(low, own[name]), max(high, own[name])]  # in spite of rounding
        return scores


@dataclass(frozen=True)
class Review:
    """How a split was answered, for TensorBoard."""

    errors: Array  # per example, more for a worse answer and 0 for a right one
    truth: Array | None = None  # where there are classes, per example or token; negative for an unseen one
    predicted: Array | None = None
    probabilities: Array | None = None  # [examples, classes]
    members: Array | None = None  # [examples, classes], where an example may be in any number of classes
    labels: Sequence[str] = ()  # of the classes, if they are not the head's
    targets: Mapping[str, "Review"] = field(default_factory=dict)  # where there are several


class Head(ABC, Generic[T]):
    target_type: type[T]
    curves: ClassVar[tuple[str, ...]] = ("loss",)  # those of `Losses`
    scoring_batch: ClassVar[int | None] = None  # examples per call in scoring, where the training batch does not suit
    # Batches are grouped by length, so in a mean over each batch a short text's tokens weigh most. With this, a mean
    # loss is divided by the average batch's count.
    tokens_weigh_alike: ClassVar[bool] = False
    echoes_inputs: ClassVar[bool] = False  # whether predictions make sense only beside their inputs
    carried = 0  # the width of the model's `carry` input and output: a state that passes from batch to batch

    def __init__(self, config: Config, encoders: Encoders, target: T) -> None:
        self.config, self.encoders, self.target = config, encoders, target

    @classmethod
    @abstractmethod
    def fit_target(cls, config: Config, train: Split, column: str) -> T: ...

    @abstractmethod
    def build(self) -> keras.Model: ...

    @abstractmethod
    def losses(self, outputs: Any, batch: Values) -> Losses:
        """If the batch has a `weight`, each row counts by it."""

    @abstractmethod
    def measure(self, outputs: Outputs, examples: Examples, calibration: Calibration, detail: bool) -> Measured:
        """With `detail`, the scores of each class too."""

    @abstractmethod
    def answer(self, outputs: Values, calibration: Calibration) -> dict[str, tf.Tensor]:
        """An exported model's outputs, in the user's own labels or units."""

    @abstractmethod
    def describe(self) -> str: ...

    @classmethod
    def fit(cls, config: Config, dataset: Dataset) -> Self:
        target = cls.fit_target(config, dataset.train, dataset.target)
        head = cls(config, Encoders.fit(config, dataset), target)
        return head if dataset.spec.plain_loss else head.tuned(dataset.train)

    def tuned(self, train: Split) -> Self:
        """With what it chooses from the inputs and the target together, such as its loss."""
        return self

    @classmethod
    def from_json(cls, config: Config, encoders: list[dict[str, Any]], target: Mapping[str, Any], files: Path) -> Self:
        """`files` is where the run keeps those of its encoders."""
        return cls(config, Encoders.from_json(encoders).with_files_in(files), cls.target_type(**target))

    def inherited_target(self, earlier: T) -> T | None:
        """The target that suits an earlier run's output layer on this data, if any does."""
        return replace(earlier, column=self.target.column)

    @property
    def labels(self) -> list[str]:
        """What an answer's `probabilities` are of."""
        return []

    @property
    def takes_threshold(self) -> bool:
        """Whether `config.threshold` decides any of its answers."""
        return False

    def check_threshold(self) -> None:
        if self.config.threshold is not None and not self.takes_threshold:
            raise InputError(
                f"--threshold needs two classes or a set of labels, but this run predicts {self.describe()}. Remove it."
            )

    @property
    def unit(self) -> float:
        """What a difference between two numeric answers is measured against."""
        return 1.0

    def examples(self, splits: Mapping[str, Split]) -> dict[str, Examples]:
        tables = {id(split.table): split.table for split in splits.values()}
        fitted_on = splits["train"].table if "train" in splits else None
        inputs = {key: self.encoders.examples(table, table is not fitted_on) for key, table in tables.items()}
        return {
            name: replace(
                self.encode(split, inputs[id(split.table)]).weighted(split.weights),
                overlap=split.overlap,
                units=split.units,
            )
            for name, split in splits.items()
        }

    def score(self, outputs: Outputs, examples: Examples, calibration: Calibration, detail: bool = False) -> Scores:
        return self.measure(outputs, examples, calibration, detail).scores

    def report(
        self,
        outputs: Outputs,
        examples: Examples,
        calibration: Calibration,
        detail: bool = False,
        intervals: bool = False,
        measured: Measured | None = None,
    ) -> Scores:
        """The scores of all the examples, unless those are `measured` already. If the model has met some before: how
        many, and the others' scores."""
        measured = measured or self.measure(outputs, examples, calibration, detail)
        scores = measured.with_intervals(examples.units) if intervals else measured.scores
        if examples.overlap is None:
            return scores
        scores["overlap"] = int(examples.overlap.sum())
        new, weights = ~examples.overlap, examples.weights
        if (new if weights is None else weights[new]).any():
            theirs = {name: storage.where(values, new) for name, values in outputs.items()}
            rest = self.report(theirs, examples.where(new), calibration, detail, intervals)
            scores["without_overlap"] = {name: value for name, value in rest.items() if value == value}  # not NaN
        return scores

    def encode(self, split: Split, inputs: Examples) -> Examples:
        """The split's rows of the encoded `inputs`, with their `target`. A head may override `examples` instead."""
        raise NotImplementedError

    def infer(self, network: Network, values: Values, batch: Values) -> dict[str, tf.Tensor]:
        return {"output": network.infer(values, batch)}

    def training_losses(self, outputs: Any, batch: Values) -> Losses:
        """Of what the model gives in training."""
        return self.losses(outputs, batch)

    def targets_in(self, arrays: Mapping[str, Any]) -> dict[str, Any]:
        """The arrays that the loss may need, which are all but the model's inputs."""
        return {name: array for name, array in arrays.items() if name not in (*self.encoders.by_input, FOLD)}

    def calibrate(self, outputs: Outputs, examples: Examples) -> Calibration:
        return []

    @property
    def quantities(self) -> dict[str, str]:
        """The targets whose predictions can have bounds, each with the suffix of its columns."""
        return {}

    def predicted(self, outputs: Outputs, examples: Examples, calibration: Calibration) -> dict[str, Predicted]:
        """Each of the `quantities` that the examples have."""
        return {}

    def review(self, outputs: Outputs, examples: Examples, calibration: Calibration) -> Review | None:
        """None where examples have no answers to be read one by one."""
        return None

    def charts(self, outputs: Outputs, examples: Examples, calibration: Calibration) -> dict[str, dict[str, Array]]:
        """By tag, the lines of some forecasts, as `charts.forecast` takes them."""
        return {}

    def sampler(self, network: Network, values: Values) -> Sampler | None:
        """Draws texts of the model's own, if it can go on from a prompt."""
        return None

    def columns(self, answer: Outputs, probabilities: bool = False) -> dict[str, Array]:
        """What `predict` writes. With `probabilities`, that of each label too, where the task has them."""
        return {"prediction": answer["prediction"]}

    def description(self, calibration: Calibration) -> dict[str, Any]:
        """What an exported model tells of its outputs."""
        return {"labels": self.labels} if self.labels else {}

    @property
    def joined_outputs(self) -> list[str]:
        """The outputs that only spell out others as text. A format that cannot join strings goes without them."""
        return []

    def output_units(self, answer: Outputs) -> dict[str, float]:
        """For each output, what a difference in it is measured against."""
        return dict.fromkeys(answer, self.unit)

    def margins(self, answer: Outputs, calibration: Calibration) -> dict[str, Array]:
        """For the outputs that are choices, by how much the probabilities must move to change each."""
        if "probabilities" not in answer:
            return {}
        return {"prediction": np.ptp(np.sort(answer["probabilities"])[:, -2:], axis=1) / 2}


class ExampleHead(Head[T]):
    """Answers from one vector that sums up the example."""

    @property
    @abstractmethod
    def units(self) -> int:
        """The width of the output layer."""

    def build(self) -> keras.Model:
        build = ensemble.build if self.config.ensemble > 1 else assembly.many_to_one
        return build(self.config, self.encoders.build(self.config), self.units)

    def training_losses(self, outputs: Any, batch: Values) -> Losses:
        """Each member of an ensemble learns by its own loss, from the rows outside its fold. Curves are their mean."""
        if (size := self.config.ensemble) == 1:
            return self.losses(outputs, batch)
        each = {name: tf.repeat(array, size, axis=0) for name, array in self.targets_in(batch).items()}
        if FOLD in batch:
            trains = ensemble.trains(size, batch[FOLD])
            shares = tf.reshape(trains / tf.reduce_mean(trains, 1, keepdims=True), [-1])
            each["weight"] = shares * each.get("weight", 1.0)
        summed = self.losses(tf.reshape(outputs, [-1, self.units]), each)
        return Losses(summed.objective, {name: curve / size for name, curve in summed.curves.items()})
