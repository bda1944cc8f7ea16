"""A Keras model as a pure function of named values.

So one model serves raw and averaged weights and any number of shards, and its noise follows from a seed.
"""

import random
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras.src.backend.common import global_state

from trainer.models import precision
from trainer.models.activations import ActivationRecorder
from trainer.models.backbones.base import SCOPE, Backbone
from trainer.models.sequences import trimmed

_BUILDING = threading.Lock()  # first weights are drawn from a random state that all threads share

Values = Mapping[str, tf.Tensor]


@dataclass(frozen=True)
class Pass:
    """One forward pass in training."""

    outputs: Any
    activations: dict[str, tf.Tensor]  # by layer
    statistics: dict[str, tf.Tensor]  # new values of the variables that layers update themselves
    penalty: tf.Tensor | None  # from the regularizers of a user's model


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Keras starts afresh in this thread, so that unnamed layers are numbered alike each time.

    `clear_session` would do that for every thread, and break one that is tracing. The caller's state is put back.
    """
    with _BUILDING:
        own = vars(global_state.GLOBAL_STATE_TRACKER)
        callers = random.getstate(), np.random.get_state(), dict(own)
        try:
            own.clear()
            keras.utils.set_random_seed(seed)
            yield
        finally:
            random.setstate(callers[0])
            np.random.set_state(callers[1])
            own.clear()
            own.update(callers[2])


class Network:
    def __init__(self, build: Callable[[], keras.Model], seed: int, scope: Callable[[], Any] = nullcontext) -> None:
        """The weights are made within `scope()`."""
        with _seeded(seed), scope():
            self.model = build()
        self.layers: list[keras.Layer] = self.model._flatten_layers(include_self=False)
        self.weights: dict[str, keras.Variable] = {}
        for variable in self.model.weights:
            name = variable.path
            while name in self.weights:
                name += "_"
            self.weights[name] = variable
        self._seeds = [variable for variable in self.model.variables if variable.name == "seed_generator_state"]
        self.activations = ActivationRecorder(self.leaves())
        precision.enable(self.layers)

    @property
    def variables(self) -> dict[str, tf.Variable]:
        return {name: variable.value for name, variable in self.weights.items()}

    @property
    def trainable(self) -> dict[str, tf.Variable]:
        return {name: variable.value for name, variable in self.weights.items() if variable.trainable}

    @property
    def constraints(self) -> dict[str, Any]:
        return {name: v.constraint for name, v in self.weights.items() if v.trainable and v.constraint}

    @property
    def has_sequences(self) -> bool:
        """Whether any input differs in length from batch to batch."""
        return any(spec.shape[1] is None for spec in self.model.input.values())

    @property
    def backbones(self) -> dict[str, Backbone]:
        """The pretrained models that run in it, by the input that each reads."""
        return {it.name.removeprefix(f"{SCOPE}_"): it for it in self.layers if isinstance(it, Backbone)}

    def names_in(self, layer: keras.Layer) -> list[str]:
        own = {id(variable) for variable in layer.weights}
        return [name for name, variable in self.weights.items() if id(variable) in own]

    def batch_statistics(self) -> dict[str, float]:
        """The moving means and variances that training updates, each with its momentum."""
        return {
            name: layer.momentum
            for layer in self.layers
            if isinstance(layer, keras.layers.BatchNormalization) and layer.trainable
            for name in self.names_in(layer)
            if name.endswith(("moving_mean", "moving_variance"))
        }

    def layer_names(self, names: Iterable[str] | None = None) -> list[str]:
        """The layers that hold some variables, by default all of them."""
        return list(dict.fromkeys(name.rpartition("/")[0] for name in (self.weights if names is None else names)))

    def outline(self) -> list[dict[str, Any]]:
        return [
            {
                "name": layer.name,
                "shape": list(tf.nest.flatten(layer._inbound_nodes[-1].outputs)[0].shape[1:]),
                "scopes": self.layer_names(self.names_in(layer)),
                "parameters": sum(int(np.prod(weight.shape)) for weight in layer.weights),
            }
            for layer in self.model.layers
        ]

    def parameters(self) -> int:
        return sum(int(np.prod(variable.shape)) for variable in self.weights.values())

    def leaves(self, model: keras.Model | None = None) -> list[keras.Layer]:
        """The layers in their order, with those of a user's own model in its place."""
        layers = [layer for layer in (model or self.model).layers if not isinstance(layer, keras.layers.InputLayer)]
        return [
            leaf for layer in layers for leaf in (self.leaves(layer) if isinstance(layer, keras.Model) else [layer])
        ]

    @contextmanager
    def using(self, values: Values, seed: tf.Tensor | None = None) -> Iterator[keras.StatelessScope]:
        """Within this, the model and its layers compute with `values`. `seed` is two int64."""
        mapping = [(self.weights[name], value) for name, value in values.items()]
        if seed is not None:
            mapping += [(state, seed + (position << 20) * 1021) for position, state in enumerate(self._seeds)]
        with keras.StatelessScope(mapping, collect_losses=True) as scope:
            yield scope

    def inputs(self, batch: Values, model: keras.Model | None = None) -> dict[str, tf.Tensor]:
        """What the model, or a part of it, takes from a batch. A sequence is cut to the longest that is there, and
        an optional input that the batch lacks is None."""
        return {
            name: trimmed(batch[name]) if spec.shape[1] is None else batch.get(name)
            for name, spec in (model or self.model).input.items()
        }

    def infer(self, values: Values, batch: Values) -> Any:
        with self.using(values):
            return self.model(self.inputs(batch), training=False)

    def train(self, values: Values, batch: Values, seed: tf.Tensor, dtype: str = "float32") -> Pass:
        """`dtype` is the type of the products."""
        with self.using(values, seed) as scope, self.activations.recording() as activations:
            with precision.computing_in(dtype):
                outputs = self.model(self.inputs(batch), training=True)
            penalties = [tf.cast(loss, tf.float32) for loss in self.model.losses]
        now = {name: scope.get_current_value(v) for name, v in self.weights.items() if not v.trainable}
        return Pass(
            tf.nest.map_structure(lambda output: tf.cast(output, tf.float32), outputs),
            activations,
            {name: value for name, value in now.items() if value is not None and value is not values.get(name)},
            tf.add_n(penalties) if penalties else None,
        )
