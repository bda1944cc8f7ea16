"""The other ways in which an ensemble's members see numbers, beside their bins."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from trainer.config.ensembles import Variant, variants_of
from trainer.encoders.bins import Bins, Number, Ranges

DEVIATION = 1.48  # of a normal distribution, in median distances from its median
LIMIT = 3.0  # of a z-score within the training range
FREQUENCY = 0.5  # the deviation of the first frequencies, in periods for each unit of the z-score


def views(numbers: Sequence[Number], scaled: Any, size: int, name: str) -> dict[Variant, list[Any]]:
    """What each variant of an ensemble gets. `name` has a place for each layer's own."""
    smooth, found = Smooth(numbers, name.format("smooth"))(scaled), {}
    for variant, members in variants_of(size).items():
        found[variant] = [smooth]
        if bins := min(variant.bins, variant.total_bins // len(numbers)):
            coarser = [number.with_bins(bins) for number in numbers]
            found[variant].append(Bins(coarser, name.format(variant.name), variant.bin_scale)(scaled))
        if waves := min(variant.waves, variant.total_waves // len(numbers)):
            found[variant].append(Waves(numbers, members, waves, name.format(variant.name))(scaled))
    return found


class Curves(Ranges):
    """Functions of each number's z-score. Beyond the training range, each goes on as bins do: along the line from its
    value in the middle of the range through its value at the end."""

    def function(self, z: tf.Tensor) -> tf.Tensor:
        return z

    def spread(self, values: tf.Tensor) -> tf.Tensor:
        """From [batch, numbers] to what `function` takes."""
        return values

    def call(self, numbers: tf.Tensor) -> tf.Tensor:
        """A gap counts as the median."""
        (low, high), (lower, upper) = self._ends.clip(-1e9, 1e9), self._halves.clip(0, 1e9)
        x = tf.where(tf.math.is_nan(numbers), 0.0, self._within_reach(numbers))
        marks = self.function(self.spread(_z_score(tf.constant(np.array([low, low + lower, high - upper, high])))))
        inside = self.function(self.spread(_z_score(tf.minimum(tf.maximum(x, low), high))))
        below, above = self.spread(tf.maximum(low - x, 0) / lower), self.spread(tf.maximum(x - high, 0) / upper)
        marks = tf.stop_gradient(marks)  # next to no training row is beyond the range
        return inside + below * (marks[0] - marks[1]) + above * (marks[3] - marks[2])


def _z_score(scaled: tf.Tensor) -> tf.Tensor:
    """Limited smoothly, as in RealMLP (Holzmüller et al. 2024)."""
    z = scaled * (1 / DEVIATION)
    return z * tf.math.rsqrt(1 + tf.square(z * (1 / LIMIT)))


class Smooth(Curves):
    """The z-scores themselves."""

    def __init__(self, numbers: Sequence[Number], name: str) -> None:
        super().__init__(numbers, len(numbers), name)

    def call(self, numbers: tf.Tensor) -> tf.Tensor:
        return self._with_gaps(super().call(numbers), numbers)


class Waves(Curves):
    """Periodic functions (Gorishniy et al. 2022), as [batch, members, waves]. A wave is made of two parabolas, which
    are close to a sine and much quicker."""

    def __init__(self, numbers: Sequence[Number], members: int, each: int, name: str) -> None:
        super().__init__(numbers, 0, name)
        self._copies = np.repeat(np.eye(len(numbers), dtype=np.float32), each, axis=1)
        self._shape = (members, len(numbers) * each)

    def build(self, shape: Any) -> None:
        normal, uniform = keras.initializers.RandomNormal(stddev=FREQUENCY), keras.initializers.RandomUniform(0, 1)
        self.frequencies = self.add_weight(self._shape, normal, name="frequencies", autocast=False)
        self.phases = self.add_weight(self._shape, uniform, name="phases", autocast=False)

    def spread(self, values: tf.Tensor) -> tf.Tensor:
        """By a product, since XLA would compute the values again for each element of a gather."""
        return tf.matmul(values, self._copies)[:, None]

    def function(self, z: tf.Tensor) -> tf.Tensor:
        periods = z * self.frequencies + self.phases
        offset = periods - tf.floor(periods) - 0.5
        return 8 * offset * (1 - 2 * tf.abs(offset))
