"""A pretrained model as a layer: a stem, and a stack of blocks of which the top ones may train."""

from abc import ABC, abstractmethod
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras.src.backend.common.stateless_scope import in_stateless_scope

from trainer.data.pretrained.folder import ModelFolder, Weights
from trainer.models.transformer import Block

SCOPE = "pretrained"  # what the names of these layers start with


def rounded_up(count: tf.Tensor, per_doubling: int) -> tf.Tensor:
    """To one of a few sizes. oneDNN keeps code for each shape of product that it meets, up to 600 MB in each thread."""
    steps = tf.constant([1 << power for power in range(24)])
    step = tf.reduce_max(tf.where(steps * per_doubling <= count, steps, 1))
    return (count + step - 1) // step * step


def _frozen(weights: Weights) -> dict[str, tf.Variable]:
    return {name: tf.Variable(values, trainable=False, name=name) for name, values in weights.items()}


class Backbone(keras.Layer, ABC):
    """Only the top `tuned` blocks are Keras weights. The rest never change, so no checkpoint holds them."""

    def __init__(self, model: ModelFolder, tuned: int = 0, name: str = SCOPE) -> None:
        super().__init__(name=name, autocast=False)
        self.source, self.tuned = model, tuned
        first = model.depth - tuned
        if not in_stateless_scope():  # where only the shapes are wanted
            self.outer = _frozen(self.read_outer())
            self._lower = [_frozen(self.read_block(number)) for number in range(first)]
        self._upper = [self._added(number) for number in range(first, model.depth)]

    def _added(self, number: int) -> dict[str, keras.Variable]:
        return {
            name: self.add_weight(
                values.shape, keras.initializers.Constant(values), autocast=False, name=f"block_{number + 1}_{name}"
            )
            for name, values in self.read_block(number).items()
        }

    @property
    @abstractmethod
    def width(self) -> int:
        """Of its output."""

    def read_outer(self) -> Weights:
        """The weights before and after the blocks."""
        return self.source.read(self.source.architecture.outer)

    @abstractmethod
    def read_block(self, number: int) -> Weights: ...

    @abstractmethod
    def block_operations(self, inputs: tf.Tensor) -> Any:
        """Of one block's forward pass over one of these examples."""

    @property
    def frozen(self) -> list[tf.Variable]:
        return [variable for weights in (self.outer, *self._lower) for variable in weights.values()]

    @property
    def blocks(self) -> list[dict[str, tf.Tensor]]:
        """The weights of each, from the bottom up."""
        upper = ({name: it.value for name, it in weights.items()} for weights in self._upper)
        return [{name: tf.convert_to_tensor(it) for name, it in weights.items()} for weights in (*self._lower, *upper)]

    def compute_output_spec(self, inputs: Any, training: bool = False) -> Any:
        return keras.KerasTensor((None, self.width), "float32")


class TransformerBackbone(Backbone):
    def read_block(self, number: int) -> Weights:
        """Queries, keys and values come from one matrix."""
        kind = self.source.architecture
        weights = self.source.read(kind.block, f"{kind.blocks}.{number}.")
        for part in ("", "_bias"):
            three = [weights.pop(name + part) for name in ("query", "key", "value")]
            weights[f"query_key_value{part}"] = np.concatenate(three)
        return weights

    def refine(self, x: tf.Tensor, training: bool, present: tf.Tensor | None = None) -> tf.Tensor:
        """[batch, time, width] through all the blocks."""
        model = self.source
        block = Block(
            model.number("num_attention_heads"), model.epsilon, model.architecture.norm_first, self.compute_dtype
        )
        return block.stack(x, self.blocks, present, training)
