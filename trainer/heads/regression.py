"""One number per example. The model learns it standardized; scores and answers are in the user's units."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from trainer.config.errors import InputError
from trainer.config.settings import Config
from trainer.data.batches import Examples
from trainer.data.splits import Split
from trainer.data.table import Array
from trainer.heads.base import Calibration, ExampleHead, Losses, Outputs, Review, Scores, Target
from trainer.models.network import Values


@dataclass(frozen=True)
class Scale(Target):
    mean: float
    deviation: float


class Regression(ExampleHead[Scale]):
    """The loss is the standardized squared error."""

    target_type = Scale

    @classmethod
    def fit_target(cls, config: Config, train: Split, column: str) -> Scale:
        values = train.values(column)
        if values.min() == values.max():
            raise InputError(
                f"{train.table.source}: the target {column!r} is {values[0]:g} in every "
                "training row, so there is nothing to learn. Check --target."
            )
        return Scale(column, float(values.mean()), float(values.std()))

    def describe(self) -> str:
        return f"the value of {self.target.column}"

    def encode(self, split: Split, inputs: Examples) -> Examples:
        values = split.table.columns[self.target.column].values
        target = ((values - self.target.mean) / self.target.deviation).astype(np.float32)
        return inputs.with_targets(split.rows, {"target": target})

    @property
    def units(self) -> int:
        return 1

    @property
    def unit(self) -> float:
        return self.target.deviation

    def losses(self, outputs: tf.Tensor, batch: Values) -> Losses:
        loss = tf.reduce_sum(tf.square(outputs[:, 0] - batch["target"]))
        return Losses(loss, {"loss": loss})

    def score(self, outputs: Outputs, examples: Examples, calibration: Calibration, detail: bool = False) -> Scores:
        truth, unit = examples["target"].astype(np.float64), self.target.deviation

        def of(errors: Array) -> Scores:
            squared = float(np.mean(errors**2))
            r2 = {"r2": 1 - squared / float(truth.var())} if truth.min() < truth.max() else {}
            return {"rmse": squared**0.5 * unit, "mae": float(np.abs(errors).mean()) * unit, **r2}

        errors = outputs["output"][:, 0] - truth
        return {
            "examples": len(truth),
            "loss": float(np.mean(errors**2)),
            **of(errors),
            "baseline": of(truth),
        }

    def review(self, outputs: Outputs, examples: Examples, calibration: Calibration) -> Review:
        return Review(np.abs(outputs["output"][:, 0] - examples["target"]))

    def answer(self, outputs: Values, calibration: Calibration) -> dict[str, tf.Tensor]:
        """In float32, unless the target is so far from zero that this would blur it."""
        mean, deviation = self.target.mean, self.target.deviation
        standardized = tf.cast(outputs["output"][:, 0], tf.float64 if abs(mean) > 100 * deviation else tf.float32)
        return {"prediction": standardized * deviation + mean}
