"""Applies gradients with the kernel that config/optimizers.py names for each optimizer."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import tensorflow as tf

from trainer.config.optimizers import OPTIMIZERS
from trainer.config.settings import Config

Tensors = dict[str, tf.Tensor]


def descend(variable: tf.Variable, rate: tf.Tensor | float, direction: tf.Tensor) -> None:
    """variable -= rate * direction, in one pass, on this replica's copy."""
    tf.raw_ops.ResourceApplyGradientDescent(var=variable.handle, alpha=rate, delta=direction)


def assign(variable: tf.Variable, value: tf.Tensor) -> None:
    """Sets this replica's copy."""
    tf.raw_ops.AssignVariableOp(resource=variable.handle, value=value)


@contextmanager
def at(variable: tf.Variable, name: str) -> Iterator[None]:
    """Operations in here run on the variable's device, and bear its name."""
    with tf.device(variable.device), tf.name_scope(re.sub(r"[^A-Za-z0-9./]+", "_", name).strip("_/")):
        yield


def beside(variable: tf.Variable, value: tf.Tensor) -> tf.Variable:
    with tf.device(variable.device):
        return tf.Variable(value, trainable=False)


def snapshot(variables: Mapping[str, tf.Variable]) -> Tensors:
    """Their values, each left on its own device. TensorFlow copies a variable before it changes one that is held."""
    values = {}
    for name, variable in variables.items():
        with at(variable, name):
            values[name] = variable.read_value()
    return values


def clip(gradients: Tensors, most: float, norm: tf.Tensor) -> Tensors:
    return dict(zip(gradients, tf.clip_by_global_norm(list(gradients.values()), most, norm)[0], strict=True))


class Optimizer:
    def __init__(self, config: Config, weights: Mapping[str, tf.Variable]) -> None:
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
        return self._config.weight_decay > 0 and self._weights[name].shape.rank > 1

    def penalized(self, gradients: Tensors) -> Tensors:
        """Adds the gradient of the L2 penalty, weight_decay / 2 * sum(w ** 2)."""
        if self._config.optimizer == "adamw":
            return gradients
        penalized = dict(gradients)
        for name in filter(self._decays, gradients):
            with at(self._weights[name], name):
                penalized[name] += self._config.weight_decay * self._weights[name]
        return penalized

    def apply(self, gradients: Tensors, rate: tf.Tensor, count: tf.Tensor) -> None:
        """`count` is the number of this update, from 1, as an int64."""
        kernel = getattr(tf.raw_ops, self._rule.kernel)
        if self._config.optimizer != "adagrad_da":
            count = tf.cast(count, tf.float32)
        for name, gradient in gradients.items():
            weight = self._weights[name]
            with at(weight, name):
                if self._config.optimizer == "adamw" and self._decays(name):
                    descend(weight, rate * self._config.weight_decay, weight)
                handles = {slot: variable.handle for slot, variable in ({"var": weight} | self._slots[name]).items()}
                kernel(**handles, **self._rule.arguments(self._config, rate, gradient, count))
                if name in self._origins:
                    assign(weight, self._origins[name] + self._slots[name]["var"])
