"""Pretrained models of images. They take bytes of any one size, and resize and normalize them themselves."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from trainer.data.pretrained.folder import ModelFolder, Weights
from trainer.data.table import Array
from trainer.models.backbones.base import SCOPE, Backbone, TransformerBackbone
from trainer.models.transformer import layer_norm

BATCH_NORM_EPSILON = 1e-5  # PyTorch's


class ImageBackbone(Backbone):
    def __init__(self, model: ModelFolder, size: list[int], tuned: int = 0, name: str = SCOPE) -> None:
        """`size` is the height and width that the model is to see."""
        self.size = size
        super().__init__(model, tuned, name)

    def block_operations(self, inputs: tf.Tensor) -> Any:
        return self.source.image_operations(self.size)

    def normalized(self, images: tf.Tensor) -> tf.Tensor:
        """Which also gives a grey image three channels."""
        x = tf.cast(images, tf.float32)
        if x.shape[1:3] != self.size:
            x = tf.image.resize(x, self.size)
        mean, deviation = self.source.pixel_statistics
        return (x - mean) / deviation


class VisionTransformer(ImageBackbone, TransformerBackbone):
    """An image's features are its class token and the mean of its patches."""

    @property
    def width(self) -> int:
        return 2 * self.source.number("hidden_size")

    @property
    def _grid(self) -> list[int]:
        return [side // self.source.stride for side in self.size]

    def read_outer(self) -> Weights:
        """The learnt positions are resized to these images' grid of patches."""
        outer = super().read_outer()
        first, rest = outer["positions"][0, :1], outer["positions"][0, 1:]
        side = math.isqrt(len(rest))
        down, across = (_bicubic(side, count) for count in self._grid)
        rest = np.einsum("yi,xj,ijc->yxc", down, across, rest.reshape(side, side, -1), optimize=True)
        positions = np.concatenate([first, rest.reshape(-1, first.shape[1])], dtype=np.float32)
        return outer | {"positions": positions, "patches": outer["patches"].transpose(2, 3, 1, 0)}

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        outer = self.outer
        x = tf.nn.conv2d(self.normalized(images), outer["patches"], self.source.stride, "VALID")
        x = tf.reshape(tf.nn.bias_add(x, outer["patches_bias"]), [-1, math.prod(self._grid), x.shape[3]])
        x = tf.concat([tf.tile(outer["class_token"], [tf.shape(x)[0], 1, 1]), x], 1) + outer["positions"]
        x = layer_norm(self.refine(x, training), outer, "final_norm", self.source.epsilon)
        return tf.concat([x[:, 0], tf.reduce_mean(x[:, 1:], 1)], 1)


def _bicubic(old: int, new: int) -> Array:
    """[new, old]: resizes one axis as PyTorch does, by Keys's kernel with a = -0.75 and with the edges repeated."""
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    d = np.abs(centres - taps)
    shares = np.where(d <= 1, (1.25 * d - 2.25) * d * d + 1, -0.75 * (((d - 5) * d + 8) * d - 4))
    return np.asarray((shares[..., None] * np.eye(old)[taps.clip(0, old - 1)]).sum(1))


class ResNet(ImageBackbone):
    """An image's features are the mean of the last feature map. Batch normalization keeps its pretrained statistics,
    and so is folded into the convolution before it."""

    @property
    def width(self) -> int:
        return self.source.numbers("hidden_sizes")[-1]

    @property
    def _places(self) -> list[tuple[int, int]]:
        """Each block's stage, and its position in that."""
        return [(stage, place) for stage, count in enumerate(self.source.numbers("depths")) for place in range(count)]

    def _read_convolution(self, name: str, start: str) -> Weights:
        read = self.source.read(self.source.architecture.block, start)
        scale = read["scale"] / np.sqrt(read["variance"] + BATCH_NORM_EPSILON)
        kernel = read["kernel"].transpose(2, 3, 1, 0) * scale
        return {name: kernel, f"{name}_bias": read["scale_bias"] - read["mean"] * scale}

    def read_outer(self) -> Weights:
        return self._read_convolution("stem", "embedder.embedder.")

    def read_block(self, number: int) -> Weights:
        start = "encoder.stages.{}.layers.{}.".format(*self._places[number])
        parts = {f"conv_{n + 1}": f"{start}layer.{n}." for n in range(3 if self.source.bottleneck else 2)}
        parts |= {"shortcut": f"{start}shortcut."} if self.source.holds(f"{start}shortcut.") else {}
        return {key: it for name, own in parts.items() for key, it in self._read_convolution(name, own).items()}

    def call(self, images: tf.Tensor) -> tf.Tensor:
        x = tf.nn.relu(_convolve(tf.cast(self.normalized(images), self.compute_dtype), self.outer, "stem", 2))
        x = tf.nn.max_pool2d(_padded(x, 1), 3, 2, "VALID")  # zeros are below no ReLU's output
        names = ["conv_1", "conv_2", "conv_3"] if self.source.bottleneck else ["conv_1", "conv_2"]
        for (stage, place), weights in zip(self._places, self.blocks, strict=True):
            y, stride = x, 2 if stage and not place else 1
            for name in names[:-1]:
                y = tf.nn.relu(_convolve(y, weights, name, stride if name == names[-2] else 1))
            shortcut = _convolve(x, weights, "shortcut", stride) if "shortcut" in weights else x
            x = tf.nn.relu(_convolve(y, weights, names[-1], 1) + shortcut)
        return tf.reduce_mean(tf.cast(x, tf.float32), [1, 2])


def _padded(x: tf.Tensor, margin: int) -> tf.Tensor:
    return tf.pad(x, [[0, 0], [margin, margin], [margin, margin], [0, 0]]) if margin else x


def _convolve(x: tf.Tensor, weights: Any, name: str, stride: int) -> tf.Tensor:
    """With a stride, TensorFlow's SAME would pad the two sides unequally, unlike PyTorch."""
    kernel, bias = (tf.cast(weights[key], x.dtype) for key in (name, f"{name}_bias"))
    x, padding = (x, "SAME") if stride == 1 else (_padded(x, kernel.shape[0] // 2), "VALID")
    return tf.nn.bias_add(tf.nn.conv2d(x, kernel, stride, padding), bias)


def image_backbone(model: ModelFolder, size: list[int], tuned: int = 0, name: str = SCOPE) -> ImageBackbone:
    return (ResNet if model.architecture.convolutional else VisionTransformer)(model, size, tuned, name)
