"""One time step of each recurrent cell, forward and backward, with Keras's weights and order of gates.

A state is a list of [batch, units] tensors, the output first. `x` is the step's share of the input's
product, bias included, and `h` the product of the last output with the recurrent kernel.
"""

from collections.abc import Callable
from dataclasses import dataclass

import keras
import tensorflow as tf

Tensors = list[tf.Tensor]


@dataclass(frozen=True)
class Cell:
    layer: type[keras.Layer]  # holds the weights, and runs on cuDNN where that applies
    states: int
    saved: int  # how many tensors a step keeps for its way back
    forward: Callable[[tf.Tensor, tf.Tensor, Tensors], tuple[Tensors, Tensors]]  # (x, h, state) -> state, saved
    # (saved, gradient of the new state) -> gradients of x, of h, and of the old state apart from its way via h
    backward: Callable[[Tensors, Tensors], tuple[tf.Tensor, tf.Tensor, list[tf.Tensor | None]]]


def _sigmoid_back(y: tf.Tensor, dy: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.SigmoidGrad(y=y, dy=dy)


def _tanh_back(y: tf.Tensor, dy: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.TanhGrad(y=y, dy=dy)


def _rnn(x: tf.Tensor, h: tf.Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
    output = tf.tanh(x + h)
    return [output], [output]


def _rnn_back(saved: Tensors, d: Tensors) -> tuple[tf.Tensor, tf.Tensor, list[tf.Tensor | None]]:
    dz = _tanh_back(saved[0], d[0])
    return dz, dz, [None]


def _gru(x: tf.Tensor, h: tf.Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
    (x_keep, x_reset, x_new), (h_keep, h_reset, h_new) = tf.split(x, 3, 1), tf.split(h, 3, 1)
    keep, reset = tf.sigmoid(x_keep + h_keep), tf.sigmoid(x_reset + h_reset)
    new = tf.tanh(x_new + reset * h_new)
    difference = state[0] - new
    return [new + keep * difference], [keep, reset, new, h_new, difference]


def _gru_back(saved: Tensors, d: Tensors) -> tuple[tf.Tensor, tf.Tensor, list[tf.Tensor | None]]:
    keep, reset, new, h_new, difference = saved
    d_old = d[0] * keep
    d_new = _tanh_back(new, d[0] - d_old)
    d_gates = [_sigmoid_back(keep, d[0] * difference), _sigmoid_back(reset, d_new * h_new)]
    return tf.concat([*d_gates, d_new], 1), tf.concat([*d_gates, d_new * reset], 1), [d_old]


def _lstm(x: tf.Tensor, h: tf.Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
    i, f, g, o = tf.split(x + h, 4, 1)
    i, f, g, o = tf.sigmoid(i), tf.sigmoid(f), tf.tanh(g), tf.sigmoid(o)
    memory = f * state[1] + i * g
    squashed = tf.tanh(memory)
    return [o * squashed, memory], [i, f, g, o, state[1], squashed]


def _lstm_back(saved: Tensors, d: Tensors) -> tuple[tf.Tensor, tf.Tensor, list[tf.Tensor | None]]:
    i, f, g, o, old_memory, squashed = saved
    dm = d[1] + _tanh_back(squashed, d[0] * o)
    gates = [_sigmoid_back(i, dm * g), _sigmoid_back(f, dm * old_memory), _tanh_back(g, dm * i)]
    dz = tf.concat([*gates, _sigmoid_back(o, d[0] * squashed)], 1)
    return dz, dz, [None, dm * f]


CELLS = {
    "rnn": Cell(keras.layers.SimpleRNN, 1, 1, _rnn, _rnn_back),
    "gru": Cell(keras.layers.GRU, 1, 5, _gru, _gru_back),
    "lstm": Cell(keras.layers.LSTM, 2, 6, _lstm, _lstm_back),
}
