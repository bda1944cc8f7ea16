"""Recurrent layers that write: a stack whose state is handed in and out, and a decoder with attention."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from trainer.config.settings import Config
from trainer.data.tokens import BOUNDARY, Vocabulary
from trainer.models import initializers
from trainer.models.cells import CELLS
from trainer.models.noise import Dropout
from trainer.models.recurrent import Direction, default_starts
from trainer.models.sequences import Embedding


def token_scores(config: Config, size: int, name: str) -> keras.Layer:
    starts = initializers.for_tokens(config.initializer, config.bias_initializer, size)
    return keras.layers.Dense(size, name=name, **starts)


class Stateful(keras.Layer):
    """The config's recurrent layers, forward only. All their states lie side by side in one [batch, width]."""

    def __init__(self, config: Config, **options: Any) -> None:
        super().__init__(autocast=False, **options)
        starts = default_starts(config.initializer, config.bias_initializer)
        self.stack = [
            Direction(config.model, units, starts, name=f"{config.model}_{number}")
            for number, units in enumerate(config.hidden_units, 1)
        ]
        self.dropout = Dropout(config.dropout)
        self.sizes = tuple(units for units in config.hidden_units for _ in range(CELLS[config.model].states))

    def build(self, shape: Any) -> None:
        for layer in self.stack:
            layer.build(shape)
            shape = (*shape[:2], layer.units)

    def compute_output_spec(self, x: Any, state: Any) -> Any:
        return keras.KerasTensor((*x.shape[:2], self.sizes[-1])), keras.KerasTensor(state.shape)

    def call(self, x: tf.Tensor, state: tf.Tensor, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        parts = tf.split(state, self.sizes, axis=1)
        after: list[tf.Tensor] = []
        for layer in self.stack:
            x, *last = layer(x, parts[len(after) :][: layer.rule.states], training=training)
            x = self.dropout(x, training=training)
            after += last
        return x, tf.concat(after, axis=1)


class Decoder(keras.Layer):
    """Attends to the encoder's memory after the recurrence (Luong et al. 2015, without input feeding).

    So in training, where every earlier token is known, attention is two products for the whole sequence.
    """

    def __init__(self, config: Config, vocabulary: Vocabulary, **options: Any) -> None:
        super().__init__(autocast=False, **options)
        self.recurrence = Stateful(config, name="recurrence")
        units = config.hidden_units[-1]

        def dense(name: str, units: int, **more: Any) -> keras.Layer:
            starts = initializers.for_layer(config.initializer, config.bias_initializer)
            return keras.layers.Dense(units, name=name, **starts, **more)

        start = initializers.for_embedding(config.initializer)
        self.embedding = Embedding(vocabulary.tokens, config.embedding_size, start, name="embedding")
        self.bridge = dense("bridge", sum(self.recurrence.sizes), activation="tanh")
        self.keys, self.values = dense("keys", units, use_bias=False), dense("values", units, use_bias=False)
        self.combine = dense("combine", units)
        self.logits = token_scores(config, len(vocabulary), "logits")
        self.dropout = Dropout(config.dropout)
        self._widths = config.embedding_size, units

    def build(self, memory_shape: Any) -> None:
        embedded, units = ((None, None, width) for width in self._widths)
        shapes = dict.fromkeys((self.bridge, self.keys, self.values), memory_shape)
        shapes |= {self.embedding: None, self.recurrence: embedded, self.combine: units, self.logits: units}
        for layer, shape in shapes.items():
            with keras.name_scope(layer.name, caller=layer):
                layer.build(shape)

    def compute_output_spec(self, memory: Any, present: Any, target: Any) -> Any:
        return keras.KerasTensor((None, None, self.logits.units))

    def begin(self, memory: tf.Tensor, present: tf.Tensor) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        """What every step attends to, and the first state."""
        share = tf.cast(present, memory.dtype)[..., None]
        state = self.bridge(tf.reduce_sum(memory * share, 1, keepdims=True) / tf.reduce_sum(share, 1, keepdims=True))
        context = {
            "keys": self.keys(memory) * self._widths[1] ** -0.25,
            "values": self.values(memory),
            "bias": (tf.cast(present, tf.float32)[:, None] - 1) * 1e9,
        }
        return context, tf.cast(state[:, 0], tf.float32)

    def advance(
        self, context: Mapping[str, tf.Tensor], state: tf.Tensor, previous: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """previous [batch * beams, time] -> (the logits of each next token, the last state)"""
        x = self.dropout(self.embedding(previous[..., None]), training=training)
        h, state = self.recurrence(x, state, training=training)
        keys = context["keys"]
        queries = tf.reshape(tf.cast(h, keys.dtype), [tf.shape(keys)[0], -1, h.shape[-1]])  # beams side by side
        weights = tf.nn.softmax(tf.cast(tf.matmul(queries, keys, transpose_b=True), tf.float32) + context["bias"])
        attended = tf.reshape(tf.cast(weights, keys.dtype) @ context["values"], tf.shape(h))
        return self.logits(self.dropout(tf.tanh(self.combine(h) + attended), training=training)), state

    def call(self, memory: tf.Tensor, present: tf.Tensor, target: tf.Tensor, training: bool = False) -> tf.Tensor:
        previous = tf.pad(target[:, :-1], [[0, 0], [1, 0]], constant_values=BOUNDARY)
        return self.advance(*self.begin(memory, present), previous, training)[0]


class Memory(keras.Layer):
    """Lays sequences of one width end to end, with a flag at each step that is not padding."""

    def __init__(self, **options: Any) -> None:
        super().__init__(autocast=False, **options)

    def compute_output_spec(self, parts: list[Any], present: dict[str, Any]) -> Any:
        return keras.KerasTensor((None, None, parts[0].shape[-1])), keras.KerasTensor((None, None), "bool")

    def call(self, parts: list[tf.Tensor], present: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        """A part is [batch, time, width], or [batch, width] for one step. `present` is by position."""
        parts = [tf.cast(x[:, None] if x.shape.rank == 2 else x, tf.float32) for x in parts]
        flags = [present.get(str(n), tf.ones(tf.shape(x)[:2], tf.bool)) for n, x in enumerate(parts)]
        return tf.concat(parts, 1), tf.concat(flags, 1)
