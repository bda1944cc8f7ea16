"""Applies gradients with the kernel that config/optimizers.py names for each optimizer."""

from collections.abc import Collection, Mapping

import tensorflow as tf

from trainer.config.optimizers import OPTIMIZERS
from trainer.config.settings import Config
from trainer.optimizers.variables import Tensors, assign, at, beside, descend


def clip(gradients: Tensors, most: float, norm: tf.Tensor) -> Tensors:
    return dict(zip(gradients, tf.clip_by_global_norm(list(gradients.values()), most, norm)[0], strict=True))


class Optimizer:
    def __init__(self, config: Config, weights: Mapping[str, tf.Variable], pretrained: Collection[str] = ()) -> None:
        """The `pretrained` weights follow the same schedule at their own rate."""
        self._pretrained = pretrained
        self._config, self._weights, self._rule = config, weights, OPTIMIZERS[config.optimizer]
        self._slots = {
            name: {
                slot: beside(weight, tf.fill(weight.shape, float(start)))
                for slot, start in self._rule.slots(config).items()
            }
            for name, weight in weights.items()
        }
        # The kernel's `var` is then the offset from `origin`.
        self._origins = {}
        if self._rule.rebuilds and config.keep_initial_weights:
            for name, weight in weights.items():
                self._origins[name] = beside(weight, weight)
                self._slots[name]["var"] = beside(weight, tf.zeros_like(weight))

    @property
    def variables(self) -> dict[str, tf.Variable]:
        """By their names in a checkpoint."""
        prefix = self._config.optimizer
        slots = {f"{name}/{prefix}/{slot}": v for name, own in self._slots.items() for slot, v in own.items()}
        return slots | {f"{name}/{prefix}/origin": origin for name, origin in self._origins.items()}

    def _decays(self, name: str) -> bool:
        return self._config.weight_decay > 0 and self._weights[name].shape.rank > 1 and not name.endswith("/bias")

    def penalized(self, gradients: Tensors) -> Tensors:
        """Adds the gradient of the L2 penalty, weight_decay / 2 * sum(w ** 2)."""
        if self._rule.decoupled:
            return gradients
        penalized = dict(gradients)
        for name in filter(self._decays, gradients):
            with at(self._weights[name], name):
                penalized[name] += self._config.weight_decay * self._weights[name]
        return penalized

    def apply(self, gradients: Tensors, rate: tf.Tensor, count: tf.Tensor) -> None:
        """`count` is the number of this update, from 1, as an int64."""
        kernel = getattr(tf.raw_ops, self._rule.kernel)
        if not self._rule.whole_count:
            count = tf.cast(count, tf.float32)
        for name, gradient in gradients.items():
            weight, config = self._weights[name], self._config
            with at(weight, name):
                own = rate * (config.finetune_learning_rate / config.peak_rate) if name in self._pretrained else rate
                if self._rule.decoupled and self._decays(name):
                    descend(weight, own * config.weight_decay, weight)
                handles = {slot: variable.handle for slot, variable in ({"var": weight} | self._slots[name]).items()}
                kernel(**handles, **self._rule.arguments(config, own, gradient, count))
                if name in self._origins:
                    assign(weight, self._origins[name] + self._slots[name]["var"])
