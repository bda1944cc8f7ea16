"""Pretrained models of texts. A text that is too long for one pass is read whole, in equal pieces."""

from typing import Any

import keras
import tensorflow as tf

from trainer.config.finetuning import MOST_BYTES, OPERATIONS_PER_BYTE
from trainer.data.pretrained.folder import ModelFolder
from trainer.data.tokens import PAD
from trainer.models.backbones.base import SCOPE, TransformerBackbone, rounded_up
from trainer.models.transformer import layer_norm

PASS_TOKENS = 2048  # the most in one pass, outside training
CASES = 5  # the ways in which a word may be capitalized


def _sizes(ragged: tf.RaggedTensor) -> tf.Tensor:
    return tf.cast(ragged.row_lengths(), tf.int32)


class TextBackbone(TransformerBackbone):
    """[batch, time, 1] -> [batch, width]: the mean of a text's tokens. The ids count from 1, with 0 as padding."""

    def __init__(self, model: ModelFolder, ends: tuple[int, int], tuned: int = 0, name: str = SCOPE) -> None:
        """`ends` are the ids that the model takes before and after a text."""
        super().__init__(model, tuned, name)
        self._ends = ends

    @property
    def width(self) -> int:
        return self.source.number("hidden_size")

    def block_operations(self, inputs: tf.Tensor) -> Any:
        longest = tf.reduce_max(tf.math.count_nonzero(inputs, [1, 2], dtype=tf.float32)) + 2
        return longest * self.source.token_operations(tf.minimum(longest, self.source.most_tokens))

    def call(self, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        if training:  # one huge text must not exhaust the memory
            each = self.tuned * self.source.token_operations(self.source.most_tokens) / OPERATIONS_PER_BYTE
            ids = ids[:, : max(self.source.most_tokens, int(MOST_BYTES / each))]
        return self.features(tf.RaggedTensor.from_tensor(ids[..., 0], padding=PAD) - 1, training)

    def features(self, ids: tf.RaggedTensor, training: bool = False) -> tf.Tensor:
        """From the tokenizer's [texts, ids]."""
        pieces, owners = self._pieces(ids)
        sums = tf.math.segment_sum(self._states(pieces, training), tf.gather(owners, pieces.value_rowids()))
        counts = tf.cast(tf.math.segment_sum(_sizes(pieces), owners), tf.float32)
        return tf.ensure_shape(sums / counts[:, None], [None, self.source.number("hidden_size")])

    def _pieces(self, ids: tf.RaggedTensor) -> tuple[tf.RaggedTensor, tf.Tensor]:
        """[pieces, ids] with their ends, and the text that each belongs to."""
        lengths, most = _sizes(ids), self.source.most_tokens - 2
        counts = tf.maximum(1, (lengths + most - 1) // most)
        numbers = tf.ragged.range(counts)
        owners = numbers.value_rowids()
        length, count = tf.gather(lengths, owners), tf.gather(counts, owners)
        sizes = length // count + tf.cast(numbers.values < length % count, tf.int32)
        inner = tf.RaggedTensor.from_row_lengths(ids.values, tf.cast(sizes, tf.int64), validate=False)
        first, last = (tf.fill([tf.size(sizes), 1], end) for end in self._ends)
        return tf.concat([first, inner, last], 1), owners

    def _states(self, pieces: tf.RaggedTensor, training: bool) -> tf.Tensor:
        """[tokens, width], in the order of `pieces.values`. Outside training, each pass takes some pieces of about
        one length, so that little is padded and memory is bounded."""
        sizes, starts = _sizes(pieces), tf.cast(pieces.row_starts(), tf.int32)
        if training:
            return self._pass(pieces.values, starts, sizes, training)[0]
        order = tf.argsort(sizes, direction="DESCENDING", stable=True)

        def one_pass(done: tf.Tensor, *gathered: tf.TensorArray) -> tuple[Any, ...]:
            most = tf.maximum(1, PASS_TOKENS // self._padded_length(sizes[order[done]]))
            chosen = order[done : done + most]
            spare = [[0, tf.minimum(most, rounded_up(tf.size(chosen), 2)) - tf.size(chosen)]]
            found = self._pass(pieces.values, *(tf.pad(tf.gather(it, chosen), spare) for it in (starts, sizes)))
            return done + most, *(array.write(array.size(), part) for array, part in zip(gathered, found, strict=True))

        kinds = (tf.float32, [None, self.source.number("hidden_size")]), (tf.int32, [None])
        empty = (tf.TensorArray(kind, 0, dynamic_size=True, infer_shape=False, element_shape=s) for kind, s in kinds)
        _, states, places = tf.while_loop(
            lambda done, *_: done < tf.size(order), one_pass, (0, *empty), parallel_iterations=1
        )
        return tf.gather(states.concat(), tf.math.invert_permutation(places.concat()))

    def _padded_length(self, longest: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Training has three times as many products for each length, so it takes fewer lengths."""
        return tf.minimum(rounded_up(longest + longest % 2, 4 if training else 8), self.source.most_tokens)

    def _pass(
        self, ids: tf.Tensor, starts: tf.Tensor, sizes: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The states of some pieces' tokens, and where those stand in `ids`."""
        outer, steps = self.outer, tf.range(self._padded_length(tf.reduce_max(sizes), training))
        present = steps < sizes[:, None]
        places = tf.where(present, starts[:, None] + steps, 0)
        x = tf.gather(outer["tokens"], tf.gather(ids, places))
        x += tf.gather(outer["positions"], steps + self.source.architecture.first_position)
        x = x + outer["segments"][0] if "segments" in outer else x
        x = self.refine(layer_norm(x, outer, "first_norm", self.source.epsilon), training, present)
        return tf.boolean_mask(x, present), tf.boolean_mask(places, present)


class WordBackbone(TextBackbone):
    """[batch, words, ids] -> [batch, words, width]. A word's first id is its case, and the others are its tokens.

    A word's vector is the mean of its tokens, and its case, which an uncased model cannot see.
    """

    def compute_output_spec(self, inputs: Any, training: bool = False) -> Any:
        return keras.KerasTensor((None, None, self.width + CASES), "float32")

    def block_operations(self, inputs: tf.Tensor) -> Any:
        return super().block_operations(inputs[..., 1:])

    def call(self, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        present, (batch, words) = ids[..., 1:] != PAD, tf.unstack(tf.shape(ids)[:2])
        flat, lengths = tf.boolean_mask(ids[..., 1:], present) - 1, tf.math.count_nonzero(present, [1, 2])
        pieces, _ = self._pieces(tf.RaggedTensor.from_row_lengths(flat, lengths, validate=False))
        inner = tf.ragged.range(pieces.row_starts() + 1, pieces.row_limits() - 1).values
        states = tf.gather(self._states(pieces, training), inner)
        owners = tf.where(tf.reshape(present, [batch * words, -1]))[:, 0]
        vectors = tf.reshape(tf.math.unsorted_segment_mean(states, owners, batch * words), [batch, words, self.width])
        return tf.concat([vectors, tf.one_hot(ids[..., 0] - 1, CASES)], -1)
