"""Draws text from a language model."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from trainer.data import tokens
from trainer.data.tokens import BOUNDARY
from trainer.encoders.text import TextEncoder
from trainer.models import decoding
from trainer.models.network import Network, Values

TOKENS_PER_CALL = 16  # few enough that the text still streams


class Sampler:
    """The network takes `text` and the `carry` that it last gave, which is the decoding loop's cache."""

    def __init__(self, network: Network, values: Values, encoder: TextEncoder) -> None:
        self._network, self._values, self._encoder = network, values, encoder
        self._width, size = network.model.input["carry"].shape[1], len(encoder.words)
        self._pieces = tokens.join(encoder.vocabulary.spell(tf.range(size))[:, None], encoder.tokenizer).numpy()
        carry, ids = tf.TensorSpec([None, self._width]), tf.TensorSpec([None, None], tf.int32)
        self._read = tf.function(self._advance, autograph=False).get_concrete_function(carry, ids)
        draws = tf.TensorSpec([1], tf.int32), tf.TensorSpec([TOKENS_PER_CALL, size]), tf.TensorSpec([], tf.int32)
        self._draw = tf.function(self._decode, autograph=False).get_concrete_function(carry, *draws)

    def _advance(self, carry: tf.Tensor, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        outputs = self._network.infer(self._values, {"text": ids[..., None], "carry": carry})
        return outputs["logits"][:, -1], tf.ensure_shape(outputs["carry"], [None, self._width])

    def _decode(self, carry: tf.Tensor, last: tf.Tensor, noise: tf.Tensor, top_k: tf.Tensor) -> decoding.Beams:
        def step(carry: tf.Tensor, last: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return self._advance(carry, last[:, None])

        return decoding.decode(step, carry, last, TOKENS_PER_CALL, ends=False, perturb=decoding.sampling(noise, top_k))

    def __call__(self, prompt: str, temperature: float, top_k: int, seed: int) -> Iterator[str]:
        """Token after token, without end. A temperature of 0 takes the likeliest."""
        random, size = np.random.default_rng(seed), len(self._pieces)
        ids, carry = self._encoder.encode_texts(tf.constant([prompt]))[..., 0], tf.zeros([1, self._width])
        if ids.shape[1] > 1:
            _, carry = self._read(carry, ids[:, :-1])
        while True:
            noise = np.pad(
                temperature * random.gumbel(size=(TOKENS_PER_CALL, size - BOUNDARY)), [(0, 0), (BOUNDARY, 0)]
            )
            kept = tf.constant(min(top_k or size, size), tf.int32)
            drawn = self._draw(carry, ids[:, -1], tf.constant(noise, tf.float32), kept)
            ids, carry = drawn.ids[:, 0], drawn.cache
            yield from (piece.decode() for piece in self._pieces[ids.numpy()[0, 1:]])
