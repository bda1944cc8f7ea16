"""Pretrained transformers in three stages: a stem makes a sequence, blocks refine it, and pooling sums it up."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import tensorflow as tf

from trainer.data.pretrained.folder import ModelFolder, Weights
from trainer.data.table import Array
from trainer.models.transformer import Block, layer_norm

BATCH_TOKENS = 2048  # the most in one pass over texts


def _frozen(weights: Weights) -> dict[str, tf.Variable]:
    return {name: tf.Variable(values, trainable=False, name=name) for name, values in weights.items()}


class Backbone(ABC):
    width: int  # of an example's features

    def __init__(self, model: ModelFolder) -> None:
        outer, blocks = model.weights()
        self.outer, self.layers = _frozen(self._adapted(outer)), list(map(_frozen, blocks))
        self.block = Block(model.number("num_attention_heads"), model.epsilon, model.architecture.norm_first)

    def _adapted(self, outer: Weights) -> Weights:
        return outer

    @property
    def resources(self) -> list[Any]:
        return [variable for weights in (self.outer, *self.layers) for variable in weights.values()]

    @abstractmethod
    def stem(self, inputs: tf.Tensor) -> tf.Tensor:
        """[batch, time, width]"""

    def blocks(self, x: tf.Tensor) -> tf.Tensor:
        for weights in self.layers:
            x = self.block(x, weights)
        return x

    @abstractmethod
    def pool(self, x: tf.Tensor) -> tf.Tensor: ...

    def features(self, raw: tf.Tensor) -> tf.Tensor:
        """[examples, width], from pixels or texts."""
        return self.pool(self.blocks(self.stem(raw)))


class ImageBackbone(Backbone):
    """An image's features are its class token and the mean of its patches."""

    def __init__(self, model: ModelFolder, shape: list[int]) -> None:
        self._patch = model.number("patch_size")
        self._grid = [side // self._patch for side in shape[:2]]
        self._mean, self._deviation = model.pixel_statistics
        super().__init__(model)
        self.width = 2 * self.outer["positions"].shape[1]

    def _adapted(self, outer: Weights) -> Weights:
        """The learnt positions are resized to these images' grid of patches."""
        first, rest = outer["positions"][0, :1], outer["positions"][0, 1:]
        side = math.isqrt(len(rest))
        down, across = (_bicubic(side, count) for count in self._grid)
        rest = np.einsum("yi,xj,ijc->yxc", down, across, rest.reshape(side, side, -1), optimize=True)
        positions = np.concatenate([first, rest.reshape(-1, first.shape[1])], dtype=np.float32)
        return outer | {"positions": positions, "patches": outer["patches"].transpose(2, 3, 1, 0)}

    def stem(self, inputs: tf.Tensor) -> tf.Tensor:
        x = (tf.cast(inputs, tf.float32) - self._mean) / self._deviation  # which also gives a grey image three channels
        x = tf.nn.bias_add(tf.nn.conv2d(x, self.outer["patches"], self._patch, "VALID"), self.outer["patches_bias"])
        x = tf.reshape(x, [-1, math.prod(self._grid), x.shape[3]])
        return tf.concat([tf.tile(self.outer["class_token"], [tf.shape(x)[0], 1, 1]), x], 1) + self.outer["positions"]

    def pool(self, x: tf.Tensor) -> tf.Tensor:
        x = layer_norm(x, self.outer, "final_norm", self.block.epsilon)
        return tf.concat([x[:, 0], tf.reduce_mean(x[:, 1:], 1)], 1)


def _bicubic(old: int, new: int) -> Array:
    """[new, old]: resizes one axis as PyTorch does, by Keys's kernel with a = -0.75 and with the edges repeated."""
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    d = np.abs(centres - taps)
    shares = np.where(d <= 1, (1.25 * d - 2.25) * d * d + 1, -0.75 * (((d - 5) * d + 8) * d - 4))
    return np.asarray((shares[..., None] * np.eye(old)[taps.clip(0, old - 1)]).sum(1))


class TextBackbone(Backbone):
    """A text's features are the mean of its tokens. A text too long for one pass is read in equal pieces."""

    def __init__(self, model: ModelFolder) -> None:
        from trainer.data.pretrained.tokenizers import TOKENIZERS

        super().__init__(model)
        kind, described = model.tokenizer
        self.tokenizer, self._piece = TOKENIZERS[kind](described), model.most_tokens - 2
        self._first_position = model.architecture.first_position
        self.width = self.outer["positions"].shape[1]

    @property
    def resources(self) -> list[Any]:
        return [*super().resources, self.tokenizer.resource]

    def stem(self, inputs: tf.Tensor) -> tf.Tensor:
        x = (
            tf.gather(self.outer["tokens"], inputs)
            + self.outer["positions"][self._first_position :][: tf.shape(inputs)[1]]
        )
        x = x + self.outer["segments"][0] if "segments" in self.outer else x
        return layer_norm(x, self.outer, "first_norm", self.block.epsilon)

    def pool(self, x: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(x, 1)

    def features(self, raw: tf.Tensor) -> tf.Tensor:
        ids = self.tokenizer(raw)
        lengths = tf.cast(ids.row_lengths(), tf.int32)
        counts = tf.maximum(1, (lengths + self._piece - 1) // self._piece)
        numbers = tf.ragged.range(counts)  # of each text's pieces
        texts = numbers.value_rowids()
        length, count = tf.gather(lengths, texts), tf.gather(counts, texts)
        sizes = length // count + tf.cast(numbers.values < length % count, tf.int32)
        sums = tf.math.segment_sum(self._read(ids.values, sizes), texts)
        return tf.ensure_shape(sums / tf.cast(counts, tf.float32)[:, None], [None, self.width])

    def _read(self, ids: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
        """The features of consecutive pieces of `ids`. Each pass takes pieces of one size, so no text is padded."""
        starts, order = tf.cumsum(sizes, exclusive=True), tf.argsort(sizes, stable=True)
        ordered = tf.gather(sizes, order)

        def one_pass(done: tf.Tensor, passes: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
            size = ordered[done]
            most = tf.maximum(1, BATCH_TOKENS // (size + 2))
            end = done + tf.reduce_sum(tf.cast(ordered[done : done + most] == size, tf.int32))
            batch = tf.gather(ids, tf.gather(starts, order[done:end])[:, None] + tf.range(size))
            batch = tf.pad(batch, [[0, 0], [1, 0]], constant_values=self.tokenizer.first)
            batch = tf.pad(batch, [[0, 0], [0, 1]], constant_values=self.tokenizer.last)
            return end, passes.write(passes.size(), self.pool(self.blocks(self.stem(batch))))

        empty = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False, element_shape=[None, self.width])
        _, passes = tf.while_loop(lambda done, _: done < tf.size(order), one_pass, (0, empty), parallel_iterations=1)
        return tf.gather(passes.concat(), tf.math.invert_permutation(order))
