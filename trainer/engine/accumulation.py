"""Gradient accumulation: a shard that is too large for a pretrained model's backward pass goes through it in parts."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from trainer.config.finetuning import OPERATIONS_PER_BYTE
from trainer.models.backbones.base import rounded_up
from trainer.models.network import Network, Values

MOST_BYTES = {True: 200 << 20, False: 4 << 30}  # of activations in one pass, on a CPU and on a GPU


def accumulated(network: Network, on_cpu: bool, compute: Callable[..., Any]) -> Callable[..., Any]:
    """`compute` gives a `ShardResult`. So does the result, whose gradients and curves are summed over the parts."""

    def dense(*arguments: Any) -> Any:
        result = compute(*arguments)
        return result._replace(gradients={name: tf.convert_to_tensor(it) for name, it in result.gradients.items()})

    traced = _shared(dense)

    def in_parts(values: Values, batch: Values, count: tf.Tensor, loss_scale: tf.Tensor, seed: tf.Tensor) -> Any:
        rows = tf.shape(next(iter(batch.values())))[0]
        kept = sum(
            max(1, layer.tuned) * layer.block_operations(batch[name]) for name, layer in network.backbones.items()
        )
        most = tf.maximum(1, tf.cast(tf.minimum(MOST_BYTES[on_cpu] * OPERATIONS_PER_BYTE / kept, 1e6), tf.int32))
        parts = tf.minimum(rounded_up((rows + most - 1) // most, 1), rows)

        def part(number: tf.Tensor) -> Any:
            own = tf.range(rows * number // parts, rows * (number + 1) // parts)
            taken = {name: _of_any_length(tf.gather(array, own)) for name, array in batch.items()}
            return traced(values, taken, count, loss_scale, seed + tf.cast([number, 0], tf.int64))

        def add(number: tf.Tensor, *totals: Any) -> tuple[Any, ...]:
            result = part(number)
            return number + 1, *tf.nest.map_structure(tf.add, totals, (result.gradients, result.curves))

        first = part(tf.constant(0))
        start = tf.constant(1), first.gradients, first.curves
        _, gradients, curves = tf.while_loop(lambda number, *_: number < parts, add, start, parallel_iterations=1)
        return first._replace(gradients=gradients, curves=curves)

    return _shared(in_parts)


def _shared(function: Callable[..., Any]) -> Callable[..., Any]:
    """TensorFlow prepares it once, and not again for each place that calls it."""
    shared: Callable[..., Any] = tf.function(function, autograph=False, experimental_attributes={"_noinline": True})
    return shared


def _of_any_length(rows: tf.Tensor) -> tf.Tensor:
    """So that all the parts share one trace."""
    return tf.compat.v1.placeholder_with_default(rows, [None, *rows.shape[1:]])
