"""Runs a cell over time.

Inside the loop the batch is the last axis. A processor then multiplies up to twice as fast, since the large operand
is read as it lies, and the gates are cut apart without a copy. States stay float32, whatever the products' type.

An input's last feature is 1, for the bias. Padding is all zeros, that feature too, which leaves a zero state at zero
in every cell. So padding may come first, as it does in a batch that is read from its end.
"""

import functools
from dataclasses import dataclass
from typing import Any

import tensorflow as tf
from tensorflow.python.ops import list_ops

from trainer.models.cells import Cell, Parts

# With a wide batch and weights that stay in the cache, each step adds its share to the weights' gradient.
# Otherwise one product over all steps follows the loop.
WIDE_BATCH, CACHED_WEIGHTS = 64, 1 << 17


@dataclass(frozen=True)
class Scan:
    """Each way to run takes x [batch, time, inputs], a state of [units, batch] and the cell's joined weights.

    It returns [outputs [batch, time, units], *the last state].
    """

    cell: Cell
    padding_first: bool
    last_only: bool  # whether the outputs go unused

    def unrolled(self, x: tf.Tensor, state: Parts, weights: tf.Tensor) -> Parts:
        outputs = []
        for step in tf.unstack(_batch_last(x)):
            state, _ = self.cell.forward(_product(weights, tf.concat([step, state[0]], 0), transpose_a=True), state)
            outputs.append(state[0])
        return [_batch_first(tf.stack(outputs)), *state]

    def inferring(self, x: tf.Tensor, state: Parts, weights: tf.Tensor) -> Parts:
        return self._forward(x, state, weights, saving=False)[0]

    def training(self, x: tf.Tensor, state: Parts, weights: tf.Tensor) -> Parts:
        @tf.custom_gradient
        def differentiable(x: tf.Tensor, state: Parts, weights: tf.Tensor) -> Any:
            results, saved = self._forward(x, state, weights, saving=True)
            return results, functools.partial(self._backward, x, weights, *saved)

        return list(differentiable(x, state, weights))

    def _forward(self, x: tf.Tensor, first: Parts, weights: tf.Tensor, saving: bool) -> tuple[Parts, Any]:
        """Also returns each step's operand, and one stack of all that the cell keeps for the backward pass."""
        xs, transposed, (units, batch) = _batch_last(x), tf.transpose(weights), first[0].shape

        def step(t: tf.Tensor, state: Parts, outputs: Any, saved: list[Any]) -> Any:
            operand = tf.concat([tf.gather(xs, t), state[0]], 0)
            state, kept = self.cell.forward(_product(transposed, operand), state)
            if saving:
                saved = [saved[0].write(t, operand), functools.reduce(list_ops.tensor_list_push_back, kept, saved[1])]
            return t + 1, _shaped_like(state, first), outputs.write(t, state[0]), saved

        steps, saved = tf.shape(x)[1], []
        if saving:
            stack = list_ops.empty_tensor_list(first[0].shape, tf.float32, steps * self.cell.saved)
            saved = [_array(steps, weights.shape[0], batch), stack]
        start = 0, first, _array(steps, units, batch), saved
        _, last, outputs, saved = tf.while_loop(lambda t, *_: t < steps, step, start)
        return [_batch_first(tf.ensure_shape(outputs.stack(), [x.shape[1], units, batch])), *last], saved

    def _backward(
        self, x: tf.Tensor, weights: tf.Tensor, operands: Any, stack: tf.Tensor, d_outputs: Any, *d_ends: tf.Tensor
    ) -> tuple[tf.Tensor, Parts, tf.Tensor]:
        """The gradients of x, the first state and the weights."""
        d_outputs, token_mask, d_last = _batch_last(d_outputs), _batch_last(x[..., -1:]), list(d_ends)
        steps, (units, batch) = tf.shape(x)[1], d_last[0].shape
        kernel, recurrent = weights[:-units], weights[-units:]
        stepwise = (batch or 0) >= WIDE_BATCH and weights.shape.num_elements() <= CACHED_WEIGHTS

        def step(t: tf.Tensor, dxs: Any, d_state: Parts, gathered: Any, stack: tf.Tensor) -> Any:
            kept: Parts = []
            for _ in range(self.cell.saved):
                stack, value = list_ops.tensor_list_pop_back(stack, tf.float32)
                kept.insert(0, tf.ensure_shape(value, [units, batch]))
            d_output = d_state[0] if self.last_only else d_state[0] + tf.gather(d_outputs, t)
            if self.padding_first:  # else it would grow without bound through the padding
                d_output *= tf.gather(token_mask, t)
            dz, d_old = self.cell.backward(kept, [d_output, *d_state[1:]])
            through_z = _product(recurrent, dz)
            d_state = [through_z if d_old[0] is None else through_z + d_old[0], *d_old[1:]]
            if stepwise:
                gathered += _product(tf.cast(dz, weights.dtype), operands.read(t), transpose_b=True)
            else:
                gathered = gathered.write(t, dz)
            return t - 1, dxs.write(t, _product(kernel, dz)), _shaped_like(d_state, d_last), gathered, stack

        gathered = tf.zeros(weights.shape[::-1]) if stepwise else _array(steps, weights.shape[1], batch)
        start = steps - 1, _array(steps, kernel.shape[0], batch), d_last, gathered, stack
        _, dxs, d_first, gathered, _ = tf.while_loop(lambda t, *_: t >= 0, step, start)
        if stepwise:
            d_weights = tf.cast(tf.transpose(gathered), weights.dtype)
        else:
            d_weights = tf.matmul(*(_side_by_side(a, weights.dtype) for a in (operands, gathered)), transpose_b=True)
        return _batch_first(dxs.stack()), d_first, d_weights


def _product(a: tf.Tensor, b: tf.Tensor, **options: bool) -> tf.Tensor:
    return tf.cast(tf.matmul(a, tf.cast(b, a.dtype), **options), tf.float32)


def _batch_last(x: tf.Tensor) -> tf.Tensor:
    return tf.transpose(x, [1, 2, 0])


def _batch_first(xs: tf.Tensor) -> tf.Tensor:
    return tf.transpose(xs, [2, 0, 1])


def _shaped_like(values: Parts, models: Parts) -> Parts:
    return [tf.ensure_shape(value, model.shape) for value, model in zip(values, models, strict=True)]


def _array(steps: tf.Tensor, height: int, batch: int | None) -> tf.TensorArray:
    return tf.TensorArray(tf.float32, steps, element_shape=[height, batch])


def _side_by_side(array: tf.TensorArray, dtype: tf.DType) -> tf.Tensor:
    """time x [rows, batch] -> [rows, time * batch]"""
    return tf.reshape(tf.transpose(tf.cast(array.stack(), dtype), [1, 0, 2]), [array.element_shape[0], -1])
