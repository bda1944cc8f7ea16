"""The recurrent layer: any cell, one or both directions, as a loop or unrolled."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from trainer.models import initializers
from trainer.models.cells import CELLS, Parts
from trainer.models.scan import Scan


def default_initializers(initializer: Mapping[str, Any], bias_initializer: Mapping[str, Any]) -> dict[str, Any]:
    """Beside the default initializer, the recurrent kernel is orthogonal. Any other serves for it too."""
    recurrent = {"type": "orthogonal"} if initializer["type"] == "xavier_uniform" else initializer
    return {"initializer": initializer, "bias_initializer": bias_initializer, "recurrent_initializer": recurrent}


class Direction(keras.Layer):
    """One pass over the steps. A Keras layer holds the weights, and runs them on a GPU."""

    def __init__(
        self,
        cell: str,
        units: int,
        inits: Mapping[str, Any],
        unroll: bool = False,
        from_end: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(autocast=False, **options)
        self.rule, self.units, self.unroll, self.from_end = CELLS[cell], units, unroll, from_end
        self.native = False  # whether to call the Keras layer; see engine/building.py
        self.core = self.rule.layer(
            units,
            return_sequences=True,
            return_state=True,
            name=cell,
            **initializers.for_layer(inits["initializer"], inits["bias_initializer"]),
            recurrent_initializer=initializers.create(inits["recurrent_initializer"]),
            **({"unit_forget_bias": inits["bias_initializer"]["type"] == "zeros"} if self.rule.forgets else {}),
        )

    def build(self, shape: Any) -> None:
        with keras.name_scope(self.name, caller=self):
            self.core.build(shape)

    def zero_state(self, batch: Any) -> Parts:
        return [tf.zeros([batch, self.units])] * self.rule.states

    def call(
        self,
        x: tf.Tensor,
        state: Parts | None = None,
        token_mask: tf.Tensor | None = None,
        last_only: bool = False,
        training: bool = False,
    ) -> Parts:
        """x [batch, time, features] -> [outputs [batch, time, units], *the last state], in float32

        Only a pass from the end needs `token_mask`. The other meets the padding last, where its outputs go unused.
        With `last_only`, no gradient may come back through the outputs.
        """
        state = state or self.zero_state(x.shape[0] or tf.shape(x)[0])
        if self.native and not self.unroll:
            outputs, *last = self.core(self._turned(x, token_mask), initial_state=state)
            return [tf.cast(part, tf.float32) for part in (self._turned(outputs, token_mask), *last)]
        own = self.core.cell
        parts = (tf.cast(weight.value, self.compute_dtype) for weight in (own.kernel, own.recurrent_kernel, own.bias))
        x = tf.cast(x, tf.float32)
        x = tf.concat([x, tf.ones_like(x[..., :1])], 2)
        if token_mask is not None:
            x *= tf.cast(token_mask, tf.float32)[..., None]
        scan = Scan(self.rule, token_mask is not None, last_only)
        run = scan.unrolled if self.unroll or x.shape[1] == 1 else scan.training if training else scan.inferring
        outputs, *last = run(self._turned(x), list(map(tf.transpose, state)), self.rule.join(*parts))
        return [self._turned(outputs), *map(tf.transpose, last)]

    def _turned(self, x: tf.Tensor, token_mask: tf.Tensor | None = None) -> tf.Tensor:
        """In the order of this pass. With `token_mask`, the padding stays last, as cuDNN needs."""
        if not self.from_end:
            return x
        return tf.reverse(x, [1]) if token_mask is None else tf.reverse_sequence(x, _lengths(token_mask), 1)


def _lengths(token_mask: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(token_mask, tf.int32), axis=1)


class Recurrent(keras.Layer):
    def __init__(
        self,
        cell: str,
        units: int,
        inits: Mapping[str, Any],
        return_sequences: bool,
        bidirectional: bool = False,
        unroll: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(autocast=False, **options)
        names = ("forward", "backward") if bidirectional else ("forward",)
        self.directions = [Direction(cell, units, inits, unroll, name == "backward", name=name) for name in names]
        self.units, self.return_sequences = units, return_sequences

    def build(self, x_shape: Any) -> None:
        shape = x_shape
        if len(shape) not in (3, 4):
            raise ValueError("it reads a sequence or an image's rows, but its input is flat")
        for direction in self.directions:
            direction.build((None, shape[1], shape[2] * shape[3] if len(shape) == 4 else shape[2]))

    def compute_output_spec(self, x: Any, token_mask: Any = None) -> Any:
        return keras.KerasTensor((*x.shape[: 2 if self.return_sequences else 1], self.units * len(self.directions)))

    def call(self, x: tf.Tensor, token_mask: tf.Tensor | None = None, training: bool = False) -> tf.Tensor:
        if x.shape.rank == 4:  # an image, row by row
            x = tf.reshape(x, [-1, x.shape[1], x.shape[2] * x.shape[3]])
        results, last_only = [], not self.return_sequences and token_mask is None
        for direction in self.directions:
            skipped = token_mask if direction.from_end else None
            outputs, last, *_ = direction(x, token_mask=skipped, last_only=last_only, training=training)
            if self.return_sequences:
                results.append(outputs)
            elif token_mask is None:
                results.append(last)
            elif direction.from_end:
                results.append(outputs[:, 0])
            else:
                results.append(tf.gather(outputs, _lengths(token_mask) - 1, batch_dims=1))
        return tf.concat(results, -1)
