"""One number per example. The model learns it standardized; scores and answers are in the user's units."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from trainer.config.errors import InputError
from trainer.config.settings import Config
from trainer.data.batches import Examples
from trainer.data.dataset import Dataset
from trainer.data.splits import Split
from trainer.data.table import Array
from trainer.models import assembly
from trainer.models.network import Values
from trainer.tasks.base import Losses, Outputs, Review, Scores, Task


class Regression(Task):
    """The target holds its `mean` and `deviation` in training. The loss is the standardized squared error."""

    @classmethod
    def fit_target(cls, config: Config, dataset: Dataset) -> dict[str, Any]:
        values = dataset.train.values(dataset.target)
        if values.min() == values.max():
            raise InputError(
                f"{dataset.train.table.source}: the target {dataset.target!r} is {values[0]:g} in every "
                "training row, so there is nothing to learn. Check --target."
            )
        return {"column": dataset.target, "mean": float(values.mean()), "deviation": float(values.std())}

    def describe(self) -> str:
        return f"the value of {self.target['column']}"

    def encode(self, split: Split, inputs: Mapping[str, Array]) -> Examples:
        values = split.table.columns[self.target["column"]].values
        target = ((values - self.target["mean"]) / self.target["deviation"]).astype(np.float32)
        return Examples({**inputs, "target": target}, split.rows)

    def build(self) -> keras.Model:
        return assembly.many_to_one(self.config, self.schema, 1)

    def losses(self, outputs: tf.Tensor, batch: Values) -> Losses:
        loss = tf.reduce_sum(tf.square(outputs[:, 0] - batch["target"]))
        return Losses(loss, {"loss": loss})

    def score(self, outputs: Outputs, examples: Examples, temperature: float, detail: bool = False) -> Scores:
        truth, unit = examples["target"].astype(np.float64), self.target["deviation"]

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

    def review(self, outputs: Outputs, examples: Examples, temperature: float) -> Review:
        return Review(np.abs(outputs["output"][:, 0] - examples["target"]))

    def answer(self, outputs: Values, temperature: float) -> dict[str, tf.Tensor]:
        """In float32, unless the target is so far from zero that this would blur it."""
        mean, deviation = self.target["mean"], self.target["deviation"]
        standardized = tf.cast(outputs["output"][:, 0], tf.float64 if abs(mean) > 100 * deviation else tf.float32)
        return {"prediction": standardized * deviation + mean}
