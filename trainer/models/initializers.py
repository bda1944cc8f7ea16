"""Initializers by name. Their parameters are declared in config/models.py."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np
from keras import initializers

MANY_TOKENS = 256


@keras.saving.register_keras_serializable("trainer")
class Gamma(initializers.Initializer):
    """`beta` is the inverse scale, as in tf.random.gamma: the mean is alpha / beta."""

    def __init__(self, alpha: float = 1.0, beta: float = 20.0) -> None:
        self.alpha, self.beta = alpha, beta

    def __call__(self, shape: Any, dtype: Any = None) -> Any:
        return keras.random.gamma(shape, self.alpha, dtype) / self.beta

    def get_config(self) -> dict[str, float]:
        return {"alpha": self.alpha, "beta": self.beta}


INITIALIZERS: dict[str, Callable[..., Any]] = {
    "zeros": initializers.Zeros,
    "ones": initializers.Ones,
    "constant": functools.partial(initializers.Constant, value=0.1),
    "normal": initializers.RandomNormal,
    "truncated_normal": initializers.TruncatedNormal,
    "uniform": initializers.RandomUniform,
    "uniform_unit_scaling": lambda factor=1.0: initializers.VarianceScaling(factor**2, "fan_in", "uniform"),
    "gamma": Gamma,
    "xavier_uniform": initializers.GlorotUniform,
    "xavier_normal": initializers.GlorotNormal,
    "he_uniform": initializers.HeUniform,
    "he_normal": initializers.HeNormal,
    "orthogonal": initializers.Orthogonal,
}


def create(spec: Mapping[str, Any]) -> Any:
    """A new one each time: a Keras initializer repeats its values when it is used twice."""
    return INITIALIZERS[spec["type"]](**{key: value for key, value in spec.items() if key != "type"})


def for_layer(initializer: Mapping[str, Any], bias_initializer: Mapping[str, Any]) -> dict[str, Any]:
    return {"kernel_initializer": create(initializer), "bias_initializer": create(bias_initializer)}


def for_tokens(initializer: Mapping[str, Any], bias_initializer: Mapping[str, Any], size: int) -> dict[str, Any]:
    """For a layer that scores a vocabulary, whose tokens are sorted by frequency after its three special ones.

    With many tokens, zero biases give way to Zipf's law. Else the layers below saturate in learning how common
    each token is, and a translator is left blind to its source.
    """
    inits = for_layer(initializer, bias_initializer)
    if size > MANY_TOKENS and bias_initializer["type"] == "zeros":
        inits["bias_initializer"] = lambda shape, dtype: -np.log(np.maximum(np.arange(size, dtype=dtype) - 2, 1))
    return inits


def for_embedding(initializer: Mapping[str, Any], stddev: float = 0.1) -> Any:
    """The run's initializer if it has a scale of its own. The others would scale by the vocabulary's size."""
    scaled = initializer["type"] in ("normal", "truncated_normal", "uniform")
    return create(initializer if scaled else {"type": "normal", "stddev": stddev})
