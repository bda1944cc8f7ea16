"""The exponential moving average of the weights."""

from collections.abc import Mapping

import tensorflow as tf

from trainer.config.settings import Config
from trainer.optimizers.variables import assign, at, beside, descend

SUFFIX = "/ExponentialMovingAverage"  # after a weight's name in a checkpoint


class MovingAverage:
    """shadow -= (1 - decay) * (shadow - weight), after each update.

    Zero-debiasing starts from 0 and divides by the total share given to weights so far (`mass`, which is
    1 - decay ** updates without the ramp). Dividing each move by `mass` gives the same value, and keeps the
    shadows ready for use at every step.
    """

    def __init__(self, config: Config, weights: Mapping[str, tf.Variable]) -> None:
        self._config, self._weights = config, weights
        self.shadows = {name: beside(weight, weight) for name, weight in weights.items()}
        self._mass = tf.Variable(0.0 if config.moving_average_zero_debias else 1.0, trainable=False)

    @property
    def variables(self) -> dict[str, tf.Variable]:
        """By their names in a checkpoint."""
        return {name + SUFFIX: shadow for name, shadow in self.shadows.items()} | {"average_mass": self._mass}

    def update(self, count: tf.Tensor) -> None:
        """`count` is the number of updates so far, TensorFlow's `num_updates`."""
        share = tf.constant(1 - self._config.moving_average_decay)
        if self._config.moving_average_ramp:
            share = tf.maximum(share, 9 / (10 + tf.cast(count, tf.float32)))
        mass = self._mass + share * (1 - self._mass)
        assign(self._mass, mass)
        for name, shadow in self.shadows.items():
            with at(shadow, name):
                descend(shadow, share / mass, shadow - self._weights[name])
