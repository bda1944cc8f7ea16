"""A Tree-LSTM (Tai et al. 2015) with dynamic batching (Looks et al. 2017).

The nodes of all the trees in a batch are sorted by depth. One loop then climbs from the deepest level to the
roots, with one product per level, so a single graph serves every shape of tree.
"""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from trainer.config.settings import Config
from trainer.data.tokens import PAD
from trainer.models import initializers


def product(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """In the type of `b`, with a float32 result."""
    return tf.cast(tf.cast(a, b.dtype) @ b, tf.float32)


class TreeLSTM(keras.Layer):
    """A node's first child is its left one. Its other children, summed, are its right one."""

    def __init__(self, config: Config, units: int, **options: Any) -> None:
        super().__init__(autocast=False, **options)
        self.units = units
        self._initializers: Callable[[], dict[str, Any]] = lambda: initializers.for_layer(
            config.initializer, config.bias_initializer
        )

    def build(self, x_shape: Any) -> None:
        gates = 5 * self.units  # input, candidate, output, and forgetting for each side
        self.kernel = self.add_weight((x_shape[-1], gates), self._initializers()["kernel_initializer"], name="kernel")
        self.tree_kernel = self.add_weight(
            (2 * self.units, gates), self._initializers()["kernel_initializer"], name="tree_kernel"
        )
        self.bias = self.add_weight((gates,), self._initializers()["bias_initializer"], name="bias", autocast=False)

    def compute_output_spec(self, x: Any, nodes: Any) -> Any:
        return keras.KerasTensor((*x.shape[:2], self.units))

    def call(self, x: tf.Tensor, nodes: tf.Tensor) -> tf.Tensor:
        """x [batch, nodes, features] and nodes [batch, nodes, (word, depth)] -> [batch, nodes, units]"""
        places = tf.cast(tf.where(tf.not_equal(nodes[..., 0], PAD)), tf.int32)
        order, sizes, slots = _levels(tf.gather_nd(nodes[..., 1], places))
        places, levels, units = tf.gather(places, order), tf.size(sizes) - 1, self.units
        kernel, tree_kernel = (tf.cast(w.value, self.compute_dtype) for w in (self.kernel, self.tree_kernel))
        inputs = product(tf.gather_nd(x, places), kernel) + self.bias
        inputs, slots = (_by_level(values, sizes) for values in (inputs, slots))

        def climb(depth: tf.Tensor, h: tf.Tensor, c: tf.Tensor, outputs: tf.TensorArray) -> Any:
            def of_children(values: tf.Tensor) -> tf.Tensor:
                sides = tf.math.unsorted_segment_sum(values, slots.read(depth + 1), 2 * sizes[depth])
                return tf.reshape(sides, [-1, 2 * units])

            z = tf.reshape(inputs.read(depth), [-1, 5 * units]) + product(of_children(h), tree_kernel)
            i, g, o, forget = tf.split(z, [units, units, units, 2 * units], axis=1)
            left, right = tf.split(tf.sigmoid(forget + 1) * of_children(c), 2, axis=1)
            c = tf.sigmoid(i) * tf.tanh(g) + left + right
            h = tf.sigmoid(o) * tf.tanh(c)
            return depth - 1, h, c, outputs.write(depth, h)

        nothing, level = tf.zeros([0, units]), tf.TensorShape([None, units])
        outputs = tf.TensorArray(tf.float32, levels, infer_shape=False, element_shape=level)
        invariants = (tf.TensorShape([]), level, level, tf.TensorShape(None))
        start = (levels - 1, nothing, nothing, outputs)
        outputs = tf.while_loop(lambda depth, *_: depth >= 0, climb, start, shape_invariants=invariants)[3]
        spread = tf.scatter_nd(places, outputs.concat(), [tf.shape(x)[0], tf.shape(x)[1], units])
        return tf.ensure_shape(spread, [*x.shape[:2], units])


def _levels(depths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """From the depths of all nodes in bracket order: their order by level, each level's size (the last is
    empty), and each node's slot in the level above, which is twice its parent's place there, plus its side."""
    count = tf.size(depths, tf.int64)
    keys = tf.cast(depths, tf.int64) * count + tf.range(count)
    order = tf.argsort(keys)
    keys, depths = tf.gather(keys, order), tf.gather(depths, order)
    sizes = tf.math.unsorted_segment_sum(tf.ones_like(depths), depths, depths[-1] + 2)
    # A parent is the last node before its child that is one level up.
    parents = tf.maximum(tf.searchsorted(keys, keys - count) - 1, 0)
    side = tf.cast(order != tf.gather(order, parents) + 1, tf.int32)
    place = parents - tf.gather(tf.cumsum(sizes, exclusive=True), tf.gather(depths, parents))
    return order, sizes, 2 * place + side


def _by_level(values: tf.Tensor, sizes: tf.Tensor) -> tf.TensorArray:
    shape = [None, *values.shape[1:]]
    return tf.TensorArray(values.dtype, tf.size(sizes), infer_shape=False, element_shape=shape).split(values, sizes)
