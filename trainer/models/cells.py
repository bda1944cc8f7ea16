"""One time step of each recurrent cell, forward and backward, with Keras's weights and order of gates.

A state is a list of [units, batch] tensors, the output first. `z` is the step's one product: that of the
cell's joined weights with its input, a row of ones and its last output.
"""

from collections.abc import Callable
from dataclasses import dataclass

import keras
import tensorflow as tf

Parts = list[tf.Tensor]


def _stacked(kernel: tf.Tensor, recurrent: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    return tf.concat([kernel, bias[None], recurrent], 0)


@dataclass(frozen=True)
class Cell:
    layer: type[keras.Layer]  # holds the weights, and runs on cuDNN where that applies
    states: int
    saved: int  # how many tensors a step keeps for the backward pass
    forward: Callable[[tf.Tensor, Parts], tuple[Parts, Parts]]  # (z, state) -> state, saved
    # (saved, gradient of the new state) -> gradients of z, and of the old state apart from its way through z
    backward: Callable[[Parts, Parts], tuple[tf.Tensor, list[tf.Tensor | None]]]
    join: Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor] = _stacked  # -> [inputs + 1 + units, rows of z]
    forgets: bool = False  # whether it has a forget gate, whose bias starts at 1


def _sigmoid_backward(y: tf.Tensor, dy: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.SigmoidGrad(y=y, dy=dy)


def _tanh_backward(y: tf.Tensor, dy: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.TanhGrad(y=y, dy=dy)


def _rnn(z: tf.Tensor, state: Parts) -> tuple[Parts, Parts]:
    output = tf.tanh(z)
    return [output], [output]


def _rnn_backward(saved: Parts, d: Parts) -> tuple[tf.Tensor, list[tf.Tensor | None]]:
    return _tanh_backward(saved[0], d[0]), [None]


def _gru_join(kernel: tf.Tensor, recurrent: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    """The reset gate scales only the state's share of the candidate, so the two shares get columns of their own."""
    units = recurrent.shape[0]

    def of_input(weights: tf.Tensor) -> tf.Tensor:
        return tf.concat([weights, tf.zeros_like(weights[..., :units])], -1)

    def of_state(weights: tf.Tensor) -> tf.Tensor:
        return tf.concat([weights[..., :-units], tf.zeros_like(weights[..., :units]), weights[..., -units:]], -1)

    return _stacked(of_input(kernel), of_state(recurrent), of_input(bias[0]) + of_state(bias[1]))


def _gru(z: tf.Tensor, state: Parts) -> tuple[Parts, Parts]:
    keep, reset, x_new, h_new = tf.split(z, 4)
    keep, reset = tf.sigmoid(keep), tf.sigmoid(reset)
    new = tf.tanh(x_new + reset * h_new)
    difference = state[0] - new
    return [new + keep * difference], [keep, reset, new, h_new, difference]


def _gru_backward(saved: Parts, d: Parts) -> tuple[tf.Tensor, list[tf.Tensor | None]]:
    keep, reset, new, h_new, difference = saved
    d_old = d[0] * keep
    d_new = _tanh_backward(new, d[0] - d_old)
    d_gates = [_sigmoid_backward(keep, d[0] * difference), _sigmoid_backward(reset, d_new * h_new)]
    return tf.concat([*d_gates, d_new, d_new * reset], 0), [d_old]


def _lstm(z: tf.Tensor, state: Parts) -> tuple[Parts, Parts]:
    i, f, g, o = tf.split(z, 4)
    i, f, g, o = tf.sigmoid(i), tf.sigmoid(f), tf.tanh(g), tf.sigmoid(o)
    memory = f * state[1] + i * g
    squashed = tf.tanh(memory)
    return [o * squashed, memory], [i, f, g, o, state[1], squashed]


def _lstm_backward(saved: Parts, d: Parts) -> tuple[tf.Tensor, list[tf.Tensor | None]]:
    i, f, g, o, old_memory, squashed = saved
    dm = d[1] + _tanh_backward(squashed, d[0] * o)
    gates = [_sigmoid_backward(i, dm * g), _sigmoid_backward(f, dm * old_memory), _tanh_backward(g, dm * i)]
    return tf.concat([*gates, _sigmoid_backward(o, d[0] * squashed)], 0), [None, dm * f]


CELLS = {
    "rnn": Cell(keras.layers.SimpleRNN, 1, 1, _rnn, _rnn_backward),
    "gru": Cell(keras.layers.GRU, 1, 5, _gru, _gru_backward, _gru_join),
    "lstm": Cell(keras.layers.LSTM, 2, 6, _lstm, _lstm_backward, forgets=True),
}
