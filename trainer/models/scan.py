"""Runs a cell over time.

Keras's loop computes the kernels' gradients in one small product per step. Here the way back only collects
each step's gradient, and one large product follows. States stay float32, whatever the products' type.
"""

from typing import Any

import tensorflow as tf

from trainer.models.cells import Cell, Tensors


def product(a: tf.Tensor, b: tf.Tensor, **options: bool) -> tf.Tensor:
    """In the type of `b`, with a float32 result."""
    return tf.cast(tf.matmul(tf.cast(a, b.dtype), b, **options), tf.float32)


def advance(cell: Cell, x: tf.Tensor, state: Tensors, kernel: tf.Tensor, bias: tf.Tensor | None) -> Any:
    h = product(state[0], kernel)
    return cell.forward(x, h if bias is None else h + bias, state)


def unrolled(cell: Cell, xs: tf.Tensor, state: Tensors, kernel: tf.Tensor, bias: tf.Tensor | None) -> Tensors:
    """As `scan`, with every step written out."""
    outputs = []
    for x in tf.unstack(xs):
        state, _ = advance(cell, x, state, kernel, bias)
        outputs.append(state[0])
    return [tf.stack(outputs), *state]


def scan(
    cell: Cell, xs: tf.Tensor, state: Tensors, kernel: tf.Tensor, bias: tf.Tensor | None, training: bool
) -> Tensors:
    """xs [time, batch, gates * units] -> [outputs [time, batch, units], *the last state]"""
    if not training:
        outputs, last, _ = _forward(cell, xs, state, kernel, bias, saved=0)
        return [outputs, *last]

    @tf.custom_gradient
    def differentiable(xs: tf.Tensor, state: Tensors, kernel: tf.Tensor, bias: Tensors) -> Any:
        outputs, last, saved = _forward(cell, xs, state, kernel, bias[0] if bias else None, cell.saved)

        def gradient(d_outputs: tf.Tensor, *d_last: tf.Tensor) -> Any:
            dxs, dhs, d_first = _backward(cell, saved, tf.convert_to_tensor(d_outputs), list(d_last), kernel)
            before = tf.reshape(tf.concat([state[0][None], outputs[:-1]], 0), [-1, kernel.shape[0]])
            dhs = tf.reshape(dhs, [-1, kernel.shape[1]])
            d_kernel = tf.matmul(tf.cast(before, kernel.dtype), tf.cast(dhs, kernel.dtype), transpose_a=True)
            return dxs, d_first, d_kernel, [tf.reduce_sum(dhs, 0) for _ in bias]

        return [outputs, *last], gradient

    return list(differentiable(xs, state, kernel, [] if bias is None else [bias]))


def _shaped_like(values: Tensors, models: Tensors) -> Tensors:
    return [tf.ensure_shape(value, model.shape) for value, model in zip(values, models, strict=True)]


def _forward(cell: Cell, xs: tf.Tensor, first: Tensors, kernel: tf.Tensor, bias: tf.Tensor | None, saved: int) -> Any:
    steps = tf.shape(xs)[0]

    def step(t: tf.Tensor, state: Tensors, arrays: list[tf.TensorArray]) -> Any:
        state, kept = advance(cell, xs[t], state, kernel, bias)
        values = [state[0], *kept][: len(arrays)]
        return t + 1, _shaped_like(state, first), [a.write(t, v) for a, v in zip(arrays, values, strict=True)]

    arrays = [tf.TensorArray(tf.float32, steps, element_shape=first[0].shape) for _ in range(1 + saved)]
    _, last, arrays = tf.while_loop(lambda t, *_: t < steps, step, (0, first, arrays))
    return tf.ensure_shape(arrays[0].stack(), [xs.shape[0], *first[0].shape]), last, arrays[1:]


def _backward(cell: Cell, saved: list[tf.TensorArray], d_outputs: tf.Tensor, d_last: Tensors, kernel: tf.Tensor) -> Any:
    steps, transposed = tf.shape(d_outputs)[0], tf.transpose(kernel)
    same = False  # whether x and h have one gradient, as they do where they are simply added

    def step(t: tf.Tensor, d_state: Tensors, dxs: tf.TensorArray, dhs: tf.TensorArray) -> Any:
        nonlocal same
        dx, dh, d_old = cell.backward([array.read(t) for array in saved], [d_state[0] + d_outputs[t], *d_state[1:]])
        through_h = product(dh, transposed)
        d_state = [through_h if d_old[0] is None else through_h + d_old[0], *d_old[1:]]
        same = dh is dx
        return t - 1, _shaped_like(d_state, d_last), dxs.write(t, dx), dhs if same else dhs.write(t, dh)

    arrays = [tf.TensorArray(tf.float32, steps, element_shape=[d_outputs.shape[1], kernel.shape[1]]) for _ in "xh"]
    _, d_first, dxs, dhs = tf.while_loop(lambda t, *_: t >= 0, step, (steps - 1, d_last, *arrays))
    stacked = dxs.stack()
    return stacked, stacked if same else dhs.stack(), d_first
