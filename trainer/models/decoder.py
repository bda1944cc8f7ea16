"""Recurrent layers that write: a stack whose state is handed in and out, and a decoder with attention."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from trainer.config.settings import Config
from trainer.data.tokens import BOUNDARY, Vocabulary
from trainer.models import initializers
from trainer.models.cells import CELLS
from trainer.models.decoding import Cache
from trainer.models.noise import Dropout
from trainer.models.recurrent import Direction, default_initializers
from trainer.models.sequences import Embedding


def token_scores(config: Config, size: int, name: str) -> keras.Layer:
    inits = initializers.for_tokens(config.initializer, config.bias_initializer, size)
    return keras.layers.Dense(size, name=name, **inits)


class Stateful(keras.Layer):
    """The config's recurrent layers, forward only. The cache is a list of each layer's states."""

    def __init__(self, config: Config, **options: Any) -> None:
        super().__init__(autocast=False, **options)
        inits = default_initializers(config.initializer, config.bias_initializer)
        self.stack = [
            Direction(config.model, units, inits, name=f"{config.model}_{number}")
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

    def init_cache(self, state: tf.Tensor) -> Cache:
        """From all the states side by side, [batch, width]."""
        parts = iter(tf.split(state, self.sizes, axis=1))
        return [[next(parts) for _ in range(layer.rule.states)] for layer in self.stack]

    def advance(self, x: tf.Tensor, cache: Cache, training: bool = False) -> tuple[tf.Tensor, Cache]:
        after = []
        for layer, states in zip(self.stack, cache, strict=True):
            x, *last = layer(x, states, training=training)
            x = self.dropout(x, training=training)
            after.append(last)
        return x, after

    def call(self, x: tf.Tensor, state: tf.Tensor, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        """With the states side by side, as a checkpoint holds them."""
        x, cache = self.advance(x, self.init_cache(state), training)
        return x, tf.concat(tf.nest.flatten(cache), axis=1)


class Decoder(keras.Layer):
    """Attends to the encoder's memory after the recurrence (Luong et al. 2015, without input feeding).

    So in training, where every earlier token is known, attention is two products for the whole sequence.
    """

    def __init__(self, config: Config, vocabulary: Vocabulary, **options: Any) -> None:
        super().__init__(autocast=False, **options)
        self.recurrence = Stateful(config, name="recurrence")
        units = config.hidden_units[-1]

        def dense(name: str, units: int, **more: Any) -> keras.Layer:
            inits = initializers.for_layer(config.initializer, config.bias_initializer)
            return keras.layers.Dense(units, name=name, **inits, **more)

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

    def compute_output_spec(self, memory: Any, token_mask: Any, target: Any) -> Any:
        return keras.KerasTensor((None, None, self.logits.units))

    def init_cache(self, memory: tf.Tensor, token_mask: tf.Tensor) -> tuple[dict[str, tf.Tensor], Cache]:
        """What every step attends to, which all beams share, and the first cache."""
        share = tf.cast(token_mask, memory.dtype)[..., None]
        state = self.bridge(tf.reduce_sum(memory * share, 1, keepdims=True) / tf.reduce_sum(share, 1, keepdims=True))
        context = {
            "keys": self.keys(memory) * self._widths[1] ** -0.25,
            "values": self.values(memory),
            "bias": (tf.cast(token_mask, tf.float32)[:, None] - 1) * 1e9,
        }
        return context, self.recurrence.init_cache(tf.cast(state[:, 0], tf.float32))

    def step(self, context: Mapping[str, tf.Tensor], cache: Cache, last: tf.Tensor) -> tuple[tf.Tensor, Cache]:
        logits, cache = self._advance(context, cache, last[:, None])
        return logits[:, 0], cache

    def _advance(
        self, context: Mapping[str, tf.Tensor], cache: Cache, previous: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, Cache]:
        """previous [batch * beams, time] -> (the logits of each next token, the cache)"""
        x = self.dropout(self.embedding(previous[..., None]), training=training)
        h, cache = self.recurrence.advance(x, cache, training)
        keys = context["keys"]
        queries = tf.reshape(tf.cast(h, keys.dtype), [tf.shape(keys)[0], -1, h.shape[-1]])  # beams side by side
        weights = tf.nn.softmax(tf.cast(tf.matmul(queries, keys, transpose_b=True), tf.float32) + context["bias"])
        attended = tf.reshape(tf.cast(weights, keys.dtype) @ context["values"], tf.shape(h))
        return self.logits(self.dropout(tf.tanh(self.combine(h) + attended), training=training)), cache

    def call(self, memory: tf.Tensor, token_mask: tf.Tensor, target: tf.Tensor, training: bool = False) -> tf.Tensor:
        previous = tf.pad(target[:, :-1], [[0, 0], [1, 0]], constant_values=BOUNDARY)
        return self._advance(*self.init_cache(memory, token_mask), previous, training)[0]


class Memory(keras.Layer):
    """Lays sequences of one width end to end, and their masks."""

    def __init__(self, **options: Any) -> None:
        super().__init__(autocast=False, **options)

    def compute_output_spec(self, parts: list[Any], token_mask: dict[str, Any]) -> Any:
        return keras.KerasTensor((None, None, parts[0].shape[-1])), keras.KerasTensor((None, None), "bool")

    def call(self, parts: list[tf.Tensor], token_mask: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        """A part is [batch, time, width], or [batch, width] for one step. `token_mask` is by position."""
        parts = [tf.cast(x[:, None] if x.shape.rank == 2 else x, tf.float32) for x in parts]
        masks = [token_mask.get(str(n), tf.ones(tf.shape(x)[:2], tf.bool)) for n, x in enumerate(parts)]
        return tf.concat(parts, 1), tf.concat(masks, 1)
