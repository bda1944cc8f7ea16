"""One number per example. The model learns it standardized or as a log; scores and answers are in the user's units."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import tensorflow as tf

from trainer.config.errors import InputError, some
from trainer.config.settings import Config
from trainer.data import outliers
from trainer.data.batches import Examples
from trainer.data.splits import Split
from trainer.data.table import Array
from trainer.heads import tweedie
from trainer.heads.base import Calibration, ExampleHead, Losses, Measured, Outputs, Review, Scores, Target
from trainer.heads.intervals import Estimate
from trainer.heads.residuals import Predicted
from trainer.models.network import Values

log = logging.getLogger(__name__)

ANY = (-outliers.NO_LIMIT, outliers.NO_LIMIT)
LOG_LIMIT = 30.0  # on the log of a mean, so that float32 holds the loss
SKEWED_REACH = 30  # times the greatest skewed target in training: no answer is greater, and a target that is, is wild


@dataclass(frozen=True)
class Scale(Target):
    mean: float  # this and the deviation take each outlier as the end of the usual range
    deviation: float
    usual: Sequence[float] = ANY  # the least and the greatest target that are no outliers
    limits: Sequence[float] = ANY  # beyond which a target is an outlier
    never_negative: bool = False
    power: float | None = None  # of the Tweedie deviance; None for the squared error
    baseline: float | None = None  # the training mean, where `mean` is an earlier run's
    log_floor: float = -LOG_LIMIT  # the deviance takes a lower log of the mean as this


class Regression(ExampleHead[Scale]):
    """The output is the standardized target or, with a `power`, the log of the answer over the training mean."""

    target_type = Scale

    @classmethod
    def fit_target(cls, config: Config, train: Split, column: str) -> Scale:
        train = _counted(train, column)
        values = train.values(column)
        if values.min() == values.max():
            raise InputError(
                f"{train.table.source}: the target {column!r} is {values[0]:g} in every "
                "training row, so there is nothing to learn. Check --target."
            )
        low, high = outliers.usual_range(values, outliers.few(len(values)))
        below, above = outliers.Extent(low, high).widened(1)
        below = float((values[values < low] / 2 + low / 2).max(initial=max(below, ANY[0])))
        above = float((values[values > high] / 2 + high / 2).min(initial=min(above, ANY[1])))
        mean, deviation = _moments(values.clip(low, high), train.weights)
        return Scale(column, mean, deviation, [low, high], [below, above], never_negative=low >= 0)

    def tuned(self, train: Split) -> Self:
        target, (_, high) = self.target, self.target.usual
        train = _counted(train, target.column)
        power = target.never_negative and tweedie.choose_power(train, target.column, high, self.encoders.columns)
        if not power:
            return self
        values = train.values(target.column)
        above = float((values[values > high] / 2).min(initial=high * SKEWED_REACH))
        limits = [target.limits[0], max(above, target.limits[1])]
        target = replace(
            target, power=power, limits=limits, log_floor=tweedie.log_floor(values / target.mean, -LOG_LIMIT)
        )
        return type(self)(self.config, self.encoders.for_log_output(), target)

    def inherited_target(self, earlier: Scale) -> Scale | None:
        """The output keeps its meaning, and the rest is this data's."""
        if earlier.power and not self.target.never_negative:
            return None
        kept = replace(self.target, mean=earlier.mean, deviation=earlier.deviation, power=earlier.power)
        return replace(kept, baseline=self.target.mean)

    def describe(self) -> str:
        target = self.target
        if target.power:
            return f"the value of {target.column}, which is skewed: log link, Tweedie loss of power {target.power:g}"
        return f"the value of {target.column}{', never negative' * target.never_negative}: squared error"

    def encode(self, split: Split, inputs: Examples) -> Examples:
        """The loss takes an outlier as the end of the usual range. The other scores take the `truth`."""
        target = self.target
        truth = split.table.columns[target.column].values
        values = np.where(np.isnan(truth), target.mean, truth)
        rows = self._outliers(split, truth)
        values[rows] = values[rows].clip(target.usual[0], target.usual[1])
        with np.errstate(over="ignore"):
            scaled = values.clip(0) / target.mean if target.power else (values - target.mean) / target.deviation
        return inputs.with_targets(split.rows, {"target": scaled.clip(-1e15, 1e15).astype(np.float32), "truth": truth})

    def _outliers(self, split: Split, values: Array) -> Array:
        """Names them, and returns their rows. Many targets beyond the limits are a change in the data instead."""
        (below, above), own = self.target.limits, values[split.rows]
        rows = split.rows[(own < below) | (own > above)]
        if not 0 < len(rows) <= max(3, 2 * outliers.few(len(split))):
            return rows[:0]
        log.warning(
            "%s: %r is %s, far outside its usual range of %.6g to %.6g. The loss takes such a target as the end of "
            "that range; other scores take it as it is. If it is a mistake, correct the cell or leave it blank.",
            split.table.source, self.target.column, some((f"{values[row]:.10g} in row {row + 1}" for row in rows), 5),
            *self.target.usual,
        )  # fmt: skip
        return rows

    @property
    def units(self) -> int:
        return 1

    @property
    def unit(self) -> float:
        return self.target.usual[1] if self.target.power else self.target.deviation

    def losses(self, outputs: tf.Tensor, batch: Values) -> Losses:
        if power := self.target.power:
            each = tweedie.deviance(
                batch["target"], tf.clip_by_value(outputs[:, 0], self.target.log_floor, LOG_LIMIT), power, tf.exp
            )
        else:
            each = tf.square(outputs[:, 0] - batch["target"])
        loss = tf.reduce_sum(each * batch["weight"] if "weight" in batch else each)
        return Losses(loss, {"loss": loss})

    def _predictions(self, output: Any, calibration: Calibration, library: Any = np) -> Any:
        """In NumPy or in TensorFlow."""
        target = self.target
        if not target.power:
            values = output * target.deviation + target.mean
            return library.maximum(values, 0.0) if target.never_negative else values
        most = math.log(SKEWED_REACH * target.usual[1] / target.mean)
        return library.exp(library.minimum(_calibrated(output, calibration), most)) * target.mean

    def calibrate(self, outputs: Outputs, examples: Examples) -> Calibration:
        if not self.target.power:
            return []
        weights = np.ones(len(examples)) if examples.weights is None else examples.weights
        log_mean = outputs["output"][:, 0].astype(np.float64).clip(self.target.log_floor, LOG_LIMIT)
        weights = weights * (log_mean > self.target.log_floor)  # those at the floor say nothing of the slope
        if not weights.any():
            return []
        return tweedie.calibration(examples["target"].astype(np.float64), log_mean, weights, self.target.power)

    def measure(self, outputs: Outputs, examples: Examples, calibration: Calibration, detail: bool) -> Measured:
        target = self.target
        weights = np.ones(len(examples)) if examples.weights is None else examples.weights
        counted = weights > 0
        weights, truth = weights[counted], examples["truth"][counted]
        output, scaled = (
            outputs["output"][counted, 0].astype(np.float64),
            examples["target"][counted].astype(np.float64),
        )
        deviation = _moments(truth, weights)[1]

        def of(predictions: Array | float) -> Scores:
            rmse = _root_mean_square(errors := predictions - truth, weights)
            r2 = {"r2": 1 - (rmse / deviation) * (rmse / deviation)} if truth.min() < truth.max() else {}
            return {"rmse": rmse, "mae": float(np.abs(errors) @ (weights / weights.sum())), **r2}

        if target.power:
            each = tweedie.deviance(
                scaled, _calibrated(output, calibration).clip(self.target.log_floor, LOG_LIMIT), target.power
            )
        else:
            each = (output - scaled) ** 2
        predictions = self._predictions(output, calibration)
        scores = {
            "examples": len(examples),
            "loss": float(np.average(each, weights=weights)),
            **of(predictions),
            "baseline": of(target.mean if target.baseline is None else target.baseline),
        }

        def estimates() -> dict[str, Estimate]:
            loss = Estimate.ratio(each, None, weights, is_share=False)
            found = {"loss": loss} | _estimates(predictions - truth, truth, weights)
            return {name: estimate.among(counted) for name, estimate in found.items()}

        return Measured(scores, estimates)

    @property
    def quantities(self) -> dict[str, str]:
        return {self.target.column: ""}

    def predicted(self, outputs: Outputs, examples: Examples, calibration: Calibration) -> dict[str, Predicted]:
        """A Tweedie distribution's variance grows as the `power` of its mean."""
        target, predictions = self.target, self._predictions(outputs["output"][:, 0].astype(np.float64), calibration)
        power, least = (target.power or 0) / 2, 0 if target.never_negative else -math.inf
        return {target.column: Predicted(examples, predictions, examples["truth"], power, least)}

    def review(self, outputs: Outputs, examples: Examples, calibration: Calibration) -> Review:
        predictions = self._predictions(outputs["output"][:, 0].astype(np.float64), calibration)
        return Review(np.nan_to_num(np.abs(predictions - examples["truth"]) / self.target.deviation))

    def answer(self, outputs: Values, calibration: Calibration) -> dict[str, tf.Tensor]:
        """In float32, unless that would blur the target or could not hold it."""
        mean, deviation = self.target.mean, self.target.deviation
        narrow = abs(mean) <= 100 * deviation and 1e-15 < deviation < 1e30
        output = tf.cast(outputs["output"][:, 0], tf.float32 if narrow else tf.float64)
        return {"prediction": self._predictions(output, calibration, tf)}


def _calibrated(log_mean: Any, calibration: Calibration) -> Any:
    shift, slope = calibration or (0.0, 1.0)
    return shift + slope * log_mean


def _estimates(errors: Array, truth: Array, weights: Array) -> dict[str, Estimate]:
    """Of errors that are scaled first, so that a float holds their squares."""
    size = float(np.abs(errors).max()) or 1.0
    squares = Estimate.ratio(np.square(errors / size), None, weights, is_share=False)
    found = {
        "rmse": replace(squares, shown=lambda value: np.sqrt(value) * size),
        "mae": Estimate.ratio(np.abs(errors / size), None, weights, is_share=False, shown=lambda value: value * size),
    }
    if truth.min() < truth.max():
        mean, deviation = _moments(truth, weights)
        variance = Estimate.ratio(np.square((truth - mean) / deviation), None, weights)  # 1, in these units
        scale = (size / deviation) * (size / deviation)
        influence = squares.influence - squares.value * variance.influence
        found["r2"] = replace(squares, influence=influence, shown=lambda value: 1 - value * scale)
    return found


def _counted(split: Split, column: str) -> Split:
    """The rows that have this target and weigh something."""
    known = ~np.isnan(split.values(column))
    return split.where(known if split.weights is None else known & (split.weights > 0))


def _moments(values: Array, weights: Array | None) -> tuple[float, float]:
    """The mean and the standard deviation."""
    size = float(np.abs(values).max()) or 1.0
    mean = float(np.average(values / size, weights=weights)) * size
    return mean, _root_mean_square(values - mean, weights)


def _root_mean_square(values: Array, weights: Array | None) -> float:
    """Even where the squares are too large for a float."""
    size = float(np.abs(values).max()) or 1.0
    return math.sqrt(np.average((values / size) ** 2, weights=weights)) * size
