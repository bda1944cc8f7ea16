"""The other ways in which an ensemble's members see numbers, beside their bins."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from trainer.config.ensembles import Variant, variants_of
from trainer.data.table import Array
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

    def _continued(self, function: Callable[[tf.Tensor], tf.Tensor], numbers: tf.Tensor, sources: Array) -> tf.Tensor:
        """`function` takes [batch, 1, sources]. A gap counts as the median."""

        def spread(values: Any) -> tf.Tensor:
            return tf.gather(values, sources, axis=1)[:, None]

        (low, high), (lower, upper) = self._ends.clip(-1e9, 1e9), self._halves.clip(0, 1e9)
        x = tf.where(tf.math.is_nan(numbers), 0.0, self._within_reach(numbers))
        landmarks = function(spread(_z_score(np.array([low, low + lower, high - upper, high]))))
        inside = function(spread(_z_score(tf.minimum(tf.maximum(x, low), high))))
        below, above = spread(tf.maximum(low - x, 0) / lower), spread(tf.maximum(x - high, 0) / upper)
        return inside + below * (landmarks[0] - landmarks[1]) + above * (landmarks[3] - landmarks[2])


def _z_score(scaled: Any) -> Any:
    """Limited smoothly, as in RealMLP (Holzmüller et al. 2024). In NumPy or in TensorFlow."""
    z = scaled / DEVIATION
    return z / (1 + (z / LIMIT) * (z / LIMIT)) ** 0.5


class Smooth(Curves):
    """The z-scores themselves."""

    def __init__(self, numbers: Sequence[Number], name: str) -> None:
        super().__init__(numbers, len(numbers), name)

    def call(self, numbers: tf.Tensor) -> tf.Tensor:
        return self._with_gaps(self._continued(lambda z: z, numbers, np.arange(numbers.shape[1]))[:, 0], numbers)


class Waves(Curves):
    """Periodic functions (Gorishniy et al. 2022), as [batch, members, waves]. A wave is made of two parabolas, which
    are close to a sine and much quicker."""

    def __init__(self, numbers: Sequence[Number], members: int, each: int, name: str) -> None:
        super().__init__(numbers, 0, name)
        self._sources = np.repeat(np.arange(len(numbers), dtype=np.int32), each)
        self._shape = (members, len(self._sources))

    def build(self, shape: Any) -> None:
        normal, uniform = keras.initializers.RandomNormal(stddev=FREQUENCY), keras.initializers.RandomUniform(0, 1)
        self.frequencies = self.add_weight(self._shape, normal, name="frequencies", autocast=False)
        self.phases = self.add_weight(self._shape, uniform, name="phases", autocast=False)

    def call(self, numbers: tf.Tensor) -> tf.Tensor:
        return self._continued(self._waves, numbers, self._sources)

    def _waves(self, z: tf.Tensor) -> tf.Tensor:
        periods = z * self.frequencies + self.phases
        offset = periods - tf.floor(periods) - 0.5
        return 8 * offset * (1 - 2 * tf.abs(offset))
