"""Runs a cell over time.

The batch is the last axis here. A processor then multiplies up to twice as fast, since the large operand is
read as it lies, and the gates are cut apart without a copy. Keras's loop computes the weights' gradient in one
small product per step; here one large product follows the loop. States stay float32, whatever the products' type.
"""

from typing import Any

import tensorflow as tf

from trainer.models.cells import Cell, Tensors


def _product(weights: tf.Tensor, x: tf.Tensor, **options: bool) -> tf.Tensor:
    return tf.cast(tf.matmul(weights, tf.cast(x, weights.dtype), **options), tf.float32)


def unrolled(cell: Cell, xs: tf.Tensor, state: Tensors, weights: tf.Tensor) -> Tensors:
    """As `scan`, with every step written out."""
    outputs, ones = [], tf.ones_like(state[0][:1])
    for x in tf.unstack(xs):
        state, _ = cell.forward(_product(weights, tf.concat([x, state[0], ones], 0), transpose_a=True), state)
        outputs.append(state[0])
    return [tf.stack(outputs), *state]


def scan(cell: Cell, xs: tf.Tensor, state: Tensors, weights: tf.Tensor, training: bool) -> Tensors:
    """xs [time, inputs, batch] and the cell's joined weights -> [outputs [time, units, batch], *the last state]"""
    if not training:
        return _forward(cell, xs, state, weights, saving=False)[0]

    @tf.custom_gradient
    def differentiable(xs: tf.Tensor, state: Tensors, weights: tf.Tensor) -> Any:
        results, (operands, *saved) = _forward(cell, xs, state, weights, saving=True)

        def gradient(d_outputs: tf.Tensor, *d_last: tf.Tensor) -> Any:
            dxs, d_first, dzs = _backward(cell, saved, tf.convert_to_tensor(d_outputs), list(d_last), weights)
            left, right = (_side_by_side(array, weights.dtype) for array in (operands, dzs))
            return dxs.stack(), d_first, tf.matmul(left, right, transpose_b=True)

        return results, gradient

    return list(differentiable(xs, state, weights))


def _side_by_side(array: tf.TensorArray, dtype: tf.DType) -> tf.Tensor:
    """time x [rows, batch] -> [rows, time * batch]"""
    return tf.reshape(tf.transpose(tf.cast(array.stack(), dtype), [1, 0, 2]), [array.element_shape[0], -1])


def _shaped_like(values: Tensors, models: Tensors) -> Tensors:
    return [tf.ensure_shape(value, model.shape) for value, model in zip(values, models, strict=True)]


def _arrays(steps: tf.Tensor, heights: list[int], batch: int | None) -> list[tf.TensorArray]:
    return [tf.TensorArray(tf.float32, steps, element_shape=[height, batch]) for height in heights]


def _forward(cell: Cell, xs: tf.Tensor, first: Tensors, weights: tf.Tensor, saving: bool) -> tuple[Tensors, Any]:
    steps, (units, batch) = tf.shape(xs)[0], first[0].shape
    transposed, ones = tf.transpose(weights), tf.ones_like(first[0][:1])

    def step(t: tf.Tensor, state: Tensors, arrays: list[tf.TensorArray]) -> Any:
        operand = tf.concat([xs[t], state[0], ones], 0)
        state, kept = cell.forward(_product(transposed, operand), state)
        values = zip(arrays, [state[0], operand, *kept], strict=False)
        return t + 1, _shaped_like(state, first), [array.write(t, value) for array, value in values]

    arrays = _arrays(steps, [units] + [weights.shape[0], *[units] * cell.saved] * saving, batch)
    _, last, (outputs, *saved) = tf.while_loop(lambda t, *_: t < steps, step, (0, first, arrays))
    return [tf.ensure_shape(outputs.stack(), [xs.shape[0], units, batch]), *last], saved


def _backward(
    cell: Cell, saved: list[tf.TensorArray], d_outputs: tf.Tensor, d_last: Tensors, weights: tf.Tensor
) -> Any:
    steps, (units, batch) = tf.shape(d_outputs)[0], d_last[0].shape
    kernel, recurrent = weights[: -units - 1], weights[-units - 1 : -1]

    def step(t: tf.Tensor, dxs: tf.TensorArray, d_state: Tensors, dzs: tf.TensorArray) -> Any:
        dz, d_old = cell.backward([array.read(t) for array in saved], [d_state[0] + d_outputs[t], *d_state[1:]])
        through_z = _product(recurrent, dz)
        d_state = [through_z if d_old[0] is None else through_z + d_old[0], *d_old[1:]]
        return t - 1, dxs.write(t, _product(kernel, dz)), _shaped_like(d_state, d_last), dzs.write(t, dz)

    dxs, dzs = _arrays(steps, list(kernel.shape), batch)
    return tf.while_loop(lambda t, *_: t >= 0, step, (steps - 1, dxs, d_last, dzs))[1:]
