"""Dynamic loss scaling, which keeps small gradients from vanishing in float16 (Micikevicius et al. 2018)."""

from collections.abc import Callable

import tensorflow as tf

from trainer.optimizers.variables import assign

FACTOR, CALM = "loss_scale/factor", "loss_scale/calm_steps"  # in a checkpoint
FIRST, MOST, CALM_STEPS = 2.0**15, 2.0**24, 2000


class LossScale:
    """A step whose gradients overflow is skipped, and halves the factor. CALM_STEPS without one double it."""

    def __init__(self) -> None:
        self.factor, self._calm = (tf.Variable(value, trainable=False) for value in (FIRST, 0.0))

    @property
    def variables(self) -> dict[str, tf.Variable]:
        return {FACTOR: self.factor, CALM: self._calm}

    def guarded(self, norm: tf.Tensor, update: Callable[[], None]) -> tf.Tensor:
        """Returns the gradients' norm, or 0 for a skipped step. At a factor of 1 nothing is skipped, so that
        a run that has diverged fails."""
        factor, finite = self.factor.read_value(), tf.math.is_finite(norm)
        tf.cond(finite | (factor <= 1), update, lambda: None)
        calm = tf.where(finite, self._calm + 1, 0.0)
        factor *= tf.where(finite, tf.where(calm < CALM_STEPS, 1.0, 2.0), 0.5)
        assign(self.factor, tf.clip_by_value(factor, 1, MOST))
        assign(self._calm, calm % CALM_STEPS)
        return tf.where(finite, norm, 0.0)
