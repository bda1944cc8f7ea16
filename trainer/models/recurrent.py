"""The recurrent layer: any cell, one or both directions, as a loop or unrolled."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from trainer.models import initializers, scan
from trainer.models.cells import CELLS, Tensors


def default_starts(initializer: Mapping[str, Any], bias_initializer: Mapping[str, Any]) -> dict[str, Any]:
    """Beside the default initializer, the recurrent kernel is orthogonal. Any other serves for it too."""
    recurrent = {"type": "orthogonal"} if initializer["type"] == "xavier_uniform" else initializer
    return {"initializer": initializer, "bias_initializer": bias_initializer, "recurrent_initializer": recurrent}


class Direction(keras.Layer):
    """One pass from the first step to the last. A Keras layer holds the weights, and runs them on a GPU."""

    def __init__(self, cell: str, units: int, unroll: bool, starts: Mapping[str, Any], **options: Any) -> None:
        super().__init__(autocast=False, **options)
        self.rule, self.units, self.unroll = CELLS[cell], units, unroll
        self.native = False  # whether to call the Keras layer; see Network.use_cudnn
        self.core = self.rule.layer(
            units,
            return_sequences=True,
            return_state=True,
            name=cell,
            **initializers.for_layer(starts["initializer"], starts["bias_initializer"]),
            recurrent_initializer=initializers.create(starts["recurrent_initializer"]),
            **({"unit_forget_bias": starts["bias_initializer"]["type"] == "zeros"} if cell == "lstm" else {}),
        )

    def build(self, shape: Any) -> None:
        with keras.name_scope(self.name, caller=self):
            self.core.build(shape)

    def zero_state(self, batch: Any) -> Tensors:
        return [tf.zeros([batch, self.units])] * self.rule.states

    def call(self, x: tf.Tensor, state: Tensors | None = None, training: bool = False) -> Tensors:
        """x [batch, time, features] -> [outputs [batch, time, units], *the last state], in float32"""
        state = state or self.zero_state(x.shape[0] or tf.shape(x)[0])
        if self.native and not self.unroll:
            return [tf.cast(part, tf.float32) for part in self.core(x, initial_state=state)]
        own = self.core.cell
        parts = (tf.cast(weight.value, self.compute_dtype) for weight in (own.kernel, own.recurrent_kernel, own.bias))
        weights, xs = self.rule.join(*parts), tf.transpose(tf.cast(x, tf.float32), [1, 2, 0])
        state = list(map(tf.transpose, state))
        if self.unroll or x.shape[1] == 1:
            outputs, *last = scan.unrolled(self.rule, xs, state, weights)
        else:
            outputs, *last = scan.scan(self.rule, xs, state, weights, training)
        return [tf.transpose(outputs, [2, 0, 1]), *map(tf.transpose, last)]


class Recurrent(keras.Layer):
    def __init__(
        self,
        cell: str,
        units: int,
        starts: Mapping[str, Any],
        return_sequences: bool,
        bidirectional: bool = False,
        unroll: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(autocast=False, **options)
        names = ("forward", "backward") if bidirectional else ("forward",)
        self.directions = [Direction(cell, units, unroll, starts, name=name) for name in names]
        self.units, self.return_sequences = units, return_sequences

    def build(self, x_shape: Any) -> None:
        shape = x_shape
        if len(shape) not in (3, 4):
            raise ValueError("it reads a sequence or an image's rows, but its input is flat")
        for direction in self.directions:
            direction.build((None, shape[1], shape[2] * shape[3] if len(shape) == 4 else shape[2]))

    def compute_output_spec(self, x: Any, present: Any = None) -> Any:
        return keras.KerasTensor((*x.shape[: 2 if self.return_sequences else 1], self.units * len(self.directions)))

    def call(self, x: tf.Tensor, present: tf.Tensor | None = None, training: bool = False) -> tf.Tensor:
        """Padding comes last in both directions, so the loop needs no mask: what it computes there is unused."""
        if x.shape.rank == 4:  # an image, row by row
            x = tf.reshape(x, [-1, x.shape[1], x.shape[2] * x.shape[3]])
        lengths = None if present is None else tf.reduce_sum(tf.cast(present, tf.int32), axis=1)

        def turned(x: tf.Tensor, backward: int) -> tf.Tensor:
            return x if not backward else tf.reverse(x, [1]) if lengths is None else tf.reverse_sequence(x, lengths, 1)

        results = []
        for backward, direction in enumerate(self.directions):
            outputs, last, *_ = direction(turned(x, backward), training=training)
            if self.return_sequences:
                results.append(turned(outputs, backward))
            else:
                results.append(last if lengths is None else tf.gather(outputs, lengths - 1, batch_dims=1))
        return tf.concat(results, -1)
