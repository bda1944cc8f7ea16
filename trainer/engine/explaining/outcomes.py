"""Each target's answers as numbers that can be compared: its probabilities, or its value."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from trainer.config.tasks import TASKS
from trainer.data.batches import Examples
from trainer.data.table import Array
from trainer.heads.base import Head, Outputs
from trainer.heads.multitarget import Multitarget, Part

TINY = 1e-30  # the least probability that a softmax is taken to give


class Outcome(ABC):
    """Its `values` are [rows, labels]. A row's subject is the position of the label that its explanation is about."""

    output: ClassVar[str] = "probabilities"  # of the head's answer
    score_name: ClassVar[str] = "loss"

    def __init__(self, head: Any, part: Part | None) -> None:
        self.head, self._part = head, part
        self.name: str = head.target.column
        self.suffix = f"_{self.name}" if part else ""  # of its columns in predictions

    @property
    def labels(self) -> list[str]:
        return list(self.head.labels)

    @property
    def phrases(self) -> list[str]:
        """How a sentence names each label."""
        return [f"class {label}" if label.isdecimal() else label for label in self.labels]

    @property
    def subject(self) -> int | None:
        """That of all rows, if they share one."""
        return None

    @property
    def unit(self) -> float:
        """What makes its strengths and scores comparable with another target's."""
        return 1.0

    def values(self, answer: Outputs) -> Array:
        own = self._part.answer(answer) if self._part else answer
        return own[self.output].reshape(-1, len(self.labels))

    def subjects(self, values: Array) -> Array:
        return values.argmax(axis=1) if self.subject is None else np.full(len(values), self.subject)

    def truths(self, examples: Examples) -> tuple[Array, Array]:
        """Each example's target, and whether it has one that can be scored."""
        arrays = examples.take(examples.rows)
        own = self._part.arrays(arrays) if self._part else arrays
        truth, scorable = self._truths(own)
        return truth, scorable & (own.get("known", 1) > 0)

    def _truths(self, arrays: Mapping[str, Array]) -> tuple[Array, Array]:
        return arrays["target"], np.ones(len(arrays["target"]), bool)

    @abstractmethod
    def strengths(self, values: Array, subjects: Array) -> Array:
        """Each row's answer on a scale where effects add up: the log-odds of its subject, or its value."""

    def change(self, before: Array, after: Array) -> Array:
        """Between two strengths, in the answer's own units. It is exact for probabilities near 1 too."""
        return np.asarray(np.sinh((after - before) / 2) / (2 * np.cosh(after / 2) * np.cosh(before / 2)))

    @abstractmethod
    def losses(self, values: Array, truths: Array) -> Array: ...

    def score(self, mean_loss: float) -> tuple[float, float]:
        """The score, and its derivative by the mean loss."""
        return mean_loss, 1.0


class Classes(Outcome):
    @property
    def subject(self) -> int | None:
        positive: int | None = self.head.positive
        return positive

    def _truths(self, arrays: Mapping[str, Array]) -> tuple[Array, Array]:
        return arrays["target"], arrays["target"] >= 0

    def strengths(self, values: Array, subjects: Array) -> Array:
        own = np.arange(values.shape[1]) == subjects[:, None]
        others = np.where(own, 0, values).sum(axis=1, dtype=float)  # 1 - p would be 0 for a sure answer
        return np.asarray(np.log(values[own].astype(float) + TINY) - np.log(others + TINY))

    def losses(self, values: Array, truths: Array) -> Array:
        return np.asarray(-np.log(values[np.arange(len(values)), truths].astype(float) + TINY))


class LabelSets(Outcome):
    def _clipped(self, values: Array) -> Array:
        return np.asarray(values.astype(float).clip(TINY, 1 - np.finfo(np.float32).epsneg))

    def strengths(self, values: Array, subjects: Array) -> Array:
        own = self._clipped(values[np.arange(len(values)), subjects])
        return np.asarray(np.log(own / (1 - own)))

    def losses(self, values: Array, truths: Array) -> Array:
        values = self._clipped(values)
        return np.asarray(-np.log(np.where(truths > 0, values, 1 - values)).sum(axis=1))


class Quantity(Outcome):
    """Its losses are squared errors in standard deviations, which cannot overflow."""

    output, score_name = "prediction", "rmse"

    @property
    def labels(self) -> list[str]:
        return [self.name]

    @property
    def phrases(self) -> list[str]:
        return ["the prediction"]

    @property
    def subject(self) -> int:
        return 0

    @property
    def unit(self) -> float:
        return float(self.head.target.deviation)

    def _truths(self, arrays: Mapping[str, Array]) -> tuple[Array, Array]:
        return arrays["truth"], np.ones(len(arrays["truth"]), bool)

    def strengths(self, values: Array, subjects: Array) -> Array:
        return values[:, 0].astype(float)

    def change(self, before: Array, after: Array) -> Array:
        return np.asarray(after - before)

    def losses(self, values: Array, truths: Array) -> Array:
        return np.asarray(((values[:, 0] - truths) / self.unit).clip(-1e50, 1e50) ** 2)

    def score(self, mean_loss: float) -> tuple[float, float]:
        root = math.sqrt(mean_loss)
        return root * self.unit, self.unit / (2 * root or 1)


def outcomes_of(head: Head[Any]) -> list[Outcome]:
    def outcome(own: Head[Any], part: Part | None) -> Outcome:
        task = TASKS[own.config.task]
        return (Quantity if task.quantity else Classes if task.classes else LabelSets)(own, part)

    return [outcome(part.head, part) for part in head.parts] if isinstance(head, Multitarget) else [outcome(head, None)]
