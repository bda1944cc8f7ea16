"""Reads and changes variables where they live: on their own device, and on this replica's copy."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import tensorflow as tf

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
