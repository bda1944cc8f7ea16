"""The layers of an ensemble. Its members run side by side, as one batch of matrix products, and share no weight that
could carry a row to a member that leaves it out. Their activations are [batch, members, units]."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from trainer.config.ensembles import VARIANTS, Variant, members_of, variants_of
from trainer.config.settings import Config
from trainer.data.batches import FOLD
from trainer.models import assembly, initializers
from trainer.models.noise import Noise, random_bits

GATE_PACE = 6.0  # a gate moves this many times as fast as a weight


def build(config: Config, inputs: assembly.Inputs, outputs: int) -> keras.Model:
    """Added inputs come last, so that the earlier run's weights keep their rows."""
    encoded = sorted(inputs.values(), key=lambda each: each.added)
    views = {v.name: [view for each in encoded for view in each.views_for(v)] for v in variants_of(config.ensemble)}
    x: Any = views
    for depth, units in enumerate(config.hidden_units, 1):
        x = (FirstDense if depth == 1 else Dense)(config, units, name=f"dense_{depth}")(x)
        x = Dropout(config, name=f"dropout_{depth}")(x) if config.dropout else x
    fold = keras.Input([1], dtype="int8", name=FOLD, optional=True)
    return assembly.finish(inputs, Output(config, outputs, name="output")(x, fold), **{FOLD: fold})


def _products(x: tf.Tensor, kernels: Any) -> tf.Tensor:
    """[batch, members, inputs] and [members, inputs, units] -> [batch, members, units]"""
    return tf.transpose(tf.matmul(tf.transpose(x, [1, 0, 2]), kernels), [1, 0, 2])


def _drawn(initializer: Mapping[str, Any], members: int, *shape: int) -> Any:
    """Each member's weights, as a layer of its own would draw them."""
    return tf.stack([initializers.create(initializer)(shape, "float32") for _ in range(members)])


class Dense(keras.Layer):
    def __init__(self, config: Config, units: int, name: str) -> None:
        super().__init__(name=name)
        self._config, self.units, self.activation = config, units, keras.activations.get(config.activation)

    def build(self, shape: Any) -> None:
        self.kernel = self._add("kernel", self._config.initializer, shape[-1], self.units)
        self.bias = self._add("bias", self._config.bias_initializer, self.units)

    def _add(self, name: str, initializer: Mapping[str, Any], *shape: int) -> keras.Variable:
        members = self._config.ensemble
        return self.add_weight((members, *shape), lambda *_, dtype: _drawn(initializer, members, *shape), name=name)

    def compute_output_spec(self, x: Any) -> Any:
        return keras.KerasTensor((None, self._config.ensemble, self.units), "float32")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return self.activation(_products(x, self.kernel) + self.bias)


class FirstDense(Dense):
    """Takes each variant's views of the inputs. Its members share a view of [batch, width], in one plain product, and
    each has its own part of a view of [batch, members, width]."""

    def build(self, shapes: Mapping[str, Sequence[Any]]) -> None:
        self._kernels: dict[str, dict[str, keras.Variable]] = {}
        for variant, members in variants_of(self._config.ensemble).items():
            shared, own = (sum(shape[-1] for shape in shapes[variant.name] if len(shape) == rank) for rank in (2, 3))
            self._kernels[variant.name] = self._add_kernels(variant, members, shared, own)
        self.bias = self._add("bias", self._config.bias_initializer, self.units)

    def _add_kernels(self, variant: Variant, members: int, shared: int, own: int) -> dict[str, keras.Variable]:
        def drawn(rows: slice, axes: list[int]) -> Any:
            whole = (self._config.initializer, members, shared + own, self.units)
            return lambda *_, dtype: tf.transpose(_drawn(*whole)[:, rows], axes)

        weights: dict[str, Any] = {
            "kernel": ((shared, members, self.units), drawn(slice(shared), [1, 0, 2])),
            "gates": ((shared * variant.gated, members, 1), "zeros"),
            "own_kernel": ((members, own, self.units), drawn(slice(shared, None), [0, 1, 2])),
        }
        return {
            name: self.add_weight(shape, initializer, name=f"{variant.name}_{name}")
            for name, (shape, initializer) in weights.items()
            if 0 not in shape
        }

    def call(self, views: Mapping[str, Sequence[tf.Tensor]]) -> tf.Tensor:
        sums = [self._sum(views[name], **weights) for name, weights in self._kernels.items()]
        return self.activation(tf.concat(sums, 1) + self.bias)

    def _sum(self, views: Sequence[tf.Tensor], kernel: Any = None, gates: Any = None, own_kernel: Any = None) -> Any:
        shared, own = ([view for view in views if view.shape.rank == rank] for rank in (2, 3))
        parts = [] if own_kernel is None else [_products(tf.concat(own, 2), own_kernel)]
        if kernel is not None:
            gated = kernel if gates is None else kernel * (1 + GATE_PACE * gates)
            product = tf.matmul(tf.concat(shared, 1), tf.reshape(gated, [kernel.shape[0], -1]))
            parts.append(tf.reshape(product, [-1, *kernel.shape[1:]]))
        return sum(parts[1:], parts[0])


class Dropout(Noise):
    """For the members whose variant has it."""

    def __init__(self, config: Config, name: str) -> None:
        super().__init__(name=name)
        self._rates = np.array([[config.dropout * VARIANTS[it.variant].dropout] for it in members_of(config.ensemble)])

    def disturb(self, x: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        kept = random_bits(tf.shape(x), seed) >= (self._rates * 2**32).astype(np.uint32)
        return x * (tf.cast(kept, x.dtype) * tf.constant(1 / (1 - self._rates), x.dtype))


class Output(Dense):
    """In training, each member's outputs. Else their mean, in which the variants count by the `mix`.

    `fold` is [batch, 1]. A row of a fold is answered only by the members that left it out. One with -1 is by all.
    """

    def __init__(self, config: Config, units: int, name: str) -> None:
        super().__init__(config, units, name)
        self.activation = keras.activations.linear
        variants, self._folds = np.array(members_of(config.ensemble), np.int8).T
        belongs = variants[:, None] == np.unique(variants)
        self._parts = (belongs / belongs.sum(0)).astype(np.float32)  # [members, variants]: of each in its variant

    def build(self, x_shape: Any, fold_shape: Any = None) -> None:
        super().build(x_shape)
        self.mix = self.add_weight(self._parts.shape[1:], "ones", name="mix", trainable=False)

    def compute_output_spec(self, x: Any, fold: Any = None, training: bool = False) -> Any:
        return keras.KerasTensor((None, self.units), "float32")

    def call(self, x: tf.Tensor, fold: tf.Tensor | None = None, training: bool = False) -> tf.Tensor:
        outputs = super().call(x)
        if training:
            return outputs
        weights = self._answering(fold) * tf.reduce_sum(self.mix * self._parts, 1)
        return tf.reduce_sum(outputs * (weights / tf.reduce_sum(weights, 1, keepdims=True))[:, :, None], 1)

    def by_variant(self, x: tf.Tensor, fold: tf.Tensor | None) -> dict[str, tf.Tensor]:
        """What `mixed` needs to give this layer's answer for any mix."""
        weights = (self._answering(fold) * tf.ones_like(x[:, :, 0]))[:, :, None] * self._parts
        return {"sums": tf.matmul(weights, super().call(x), transpose_a=True), "weights": tf.reduce_sum(weights, 1)}

    def _answering(self, fold: tf.Tensor | None) -> tf.Tensor:
        if fold is None:
            return tf.ones([1, len(self._folds)])
        return tf.cast((fold == self._folds) | (fold < 0), tf.float32)


def mixed(by_variant: Mapping[str, tf.Tensor], mix: tf.Tensor) -> tf.Tensor:
    """[rows, variants, units] and [rows, variants] -> [rows, units]"""
    return tf.reduce_sum(by_variant["sums"] * mix[:, None], 1) / tf.matmul(by_variant["weights"], mix[:, None])


def trains(size: int, fold: tf.Tensor) -> tf.Tensor:
    """[batch, members]: 1 where the member learns from the row, else 0."""
    return tf.cast(fold != np.array([member.fold for member in members_of(size)], np.int8), tf.float32)
