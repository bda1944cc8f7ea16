"""A Keras model as a pure function of named values.

So one model serves raw and averaged weights and any number of shards, and its noise follows from a seed.
"""

import functools
import logging
import random
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from trainer.config.errors import InputError, suggest
from trainer.data import vectors
from trainer.models.recurrent import Direction
from trainer.models.sequences import Embedding, trimmed

log = logging.getLogger(__name__)

Values = Mapping[str, tf.Tensor]


@dataclass(frozen=True)
class Pass:
    """One forward pass in training."""

    outputs: Any
    activations: dict[str, tf.Tensor]  # by layer
    statistics: dict[str, tf.Tensor]  # new values of the variables that layers update themselves
    penalty: tf.Tensor | None  # from the regularizers of a user's model


def in_scope(name: str, scopes: Sequence[str]) -> bool:
    """`conv` covers conv_1/kernel and conv_2/bias; `dense_1` does not cover dense_10."""
    ends = [name[len(scope) :][:1] for scope in (scope.rstrip("/") for scope in scopes) if name.startswith(scope)]
    return any(not end.isalnum() for end in ends)


def check_scopes(flag: str, scopes: Sequence[str], names: Sequence[str]) -> None:
    for scope in scopes:
        if not any(in_scope(name, [scope]) for name in names):
            layers = dict.fromkeys(name.rpartition("/")[0] for name in names)
            raise InputError(f"--{flag}: no weights are under {scope!r}. {suggest(scope, layers)}")


def _wrap(layer: keras.Layer, around: Callable[[Callable[[], Any]], Any]) -> None:
    call = layer.call
    layer.call = functools.wraps(call)(lambda *arguments, **options: around(lambda: call(*arguments, **options)))


class Network:
    def __init__(self, build: Callable[[], keras.Model], seed: int, scope: Callable[[], Any] = nullcontext) -> None:
        """The weights are made within `scope()`."""
        keras.backend.clear_session(free_memory=False)  # so unnamed layers are numbered alike each time
        callers = random.getstate(), np.random.get_state()
        try:
            keras.utils.set_random_seed(seed)
            with scope():
                self.model = build()
        finally:
            random.setstate(callers[0])
            np.random.set_state(callers[1])
        self.layers: list[keras.Layer] = self.model._flatten_layers(include_self=False)
        self._variables: dict[str, keras.Variable] = {}
        for variable in self.model.weights:
            name = variable.path
            while name in self._variables:
                name += "_"
            self._variables[name] = variable
        self._seeds = [variable for variable in self.model.variables if variable.name == "seed_generator_state"]
        self._watching = threading.local()
        for layer in self.leaves():
            _wrap(layer, functools.partial(self._watched, layer.name))

    @property
    def variables(self) -> dict[str, tf.Variable]:
        return {name: variable.value for name, variable in self._variables.items()}

    @property
    def trainable(self) -> dict[str, tf.Variable]:
        return {name: variable.value for name, variable in self._variables.items() if variable.trainable}

    @property
    def constraints(self) -> dict[str, Any]:
        return {name: v.constraint for name, v in self._variables.items() if v.trainable and v.constraint}

    def names_in(self, layer: keras.Layer) -> list[str]:
        own = {id(variable) for variable in layer.weights}
        return [name for name, variable in self._variables.items() if id(variable) in own]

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
        return list(dict.fromkeys(name.rpartition("/")[0] for name in (self._variables if names is None else names)))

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
        return sum(int(np.prod(variable.shape)) for variable in self._variables.values())

    def use_cudnn(self) -> None:
        """Hands recurrences to Keras's layers, which call cuDNN on a GPU."""
        for layer in self.layers:
            if isinstance(layer, Direction):
                layer.native = True

    def share_statistics(self) -> None:
        """Makes batch normalization see the batch of all replicas."""
        for layer in self.layers:
            if isinstance(layer, keras.layers.BatchNormalization):
                layer.synchronized = True

    def leaves(self, model: keras.Model | None = None) -> list[keras.Layer]:
        """The layers in their order, with those of a user's own model in its place."""
        layers = [layer for layer in (model or self.model).layers if not isinstance(layer, keras.layers.InputLayer)]
        return [
            leaf for layer in layers for leaf in (self.leaves(layer) if isinstance(layer, keras.Model) else [layer])
        ]

    def move(self, layer: keras.Layer, device: str) -> None:
        """Puts a layer's weights and operations on a device."""

        def there(call: Callable[[], Any]) -> Any:
            with tf.device(device):
                return call()

        _wrap(layer, there)
        with tf.device(device):
            for variable in layer.weights:
                variable._initialize(variable.numpy())

    def load_vectors(self, path: str) -> None:
        """Starts each embedding from a file's vectors, for the tokens that it has."""
        layers = [layer for layer in self.layers if isinstance(layer, Embedding)]
        known = vectors.read(path, {word.lstrip("▁") for layer in layers for word in layer.words()})
        if not known:
            raise InputError(f"--embeddings: {path} has none of the training split's tokens. Check the file.")
        for layer in layers:
            rows = {row: known[bare] for row, word in enumerate(layer.words()) if (bare := word.lstrip("▁")) in known}
            values = layer.embeddings.numpy()
            values[list(rows)] = np.reshape(list(rows.values()), (-1, values.shape[1]))
            layer.embeddings.assign(values)
            log.info("vectors    %s of the %s tokens of %s", f"{len(rows):,}", f"{len(values):,}", layer.name)

    def freeze_outside(self, scopes: Sequence[str]) -> None:
        """A layer with nothing in scope is frozen whole, so batch normalization keeps its statistics."""
        check_scopes("trainable_scopes", scopes, list(self.trainable))
        for layer in self.layers:
            if layer.weights and not any(in_scope(name, scopes) for name in self.names_in(layer)):
                layer.trainable = False
        for name, variable in self._variables.items():
            variable.trainable = variable.trainable and in_scope(name, scopes)

    @contextmanager
    def using(self, values: Values, seed: tf.Tensor | None = None) -> Iterator[keras.StatelessScope]:
        """Within this, the model and its layers compute with `values`. `seed` is two int64."""
        mapping = [(self._variables[name], value) for name, value in values.items()]
        if seed is not None:
            mapping += [(state, seed + (position << 20) * 1021) for position, state in enumerate(self._seeds)]
        with keras.StatelessScope(mapping, collect_losses=True) as scope:
            yield scope

    def inputs(self, batch: Values, model: keras.Model | None = None) -> dict[str, tf.Tensor]:
        """What the model, or a part of it, takes from a batch. A sequence is cut to the longest that is there."""
        return {
            name: trimmed(batch[name]) if spec.shape[1] is None else batch[name]
            for name, spec in (model or self.model).input.items()
        }

    def infer(self, values: Values, batch: Values) -> Any:
        with self.using(values):
            return self.model(self.inputs(batch), training=False)

    @contextmanager
    def watching(self) -> Iterator[dict[str, tf.Tensor]]:
        """Yields a mapping that gets each layer's output, as this thread traces it."""
        self._watching.outputs, self._watching.graph = {}, tf.compat.v1.get_default_graph()
        try:
            yield self._watching.outputs
        finally:
            self._watching.graph = None

    def _watched(self, name: str, call: Callable[[], Any]) -> Any:
        result = call()
        if getattr(self._watching, "graph", None) is tf.compat.v1.get_default_graph():  # and so not inside a loop
            first = next(iter(tf.nest.flatten(result)), None)
            if isinstance(first, tf.Tensor) and first.dtype.is_floating:
                self._watching.outputs[name] = first
        return result

    def train(self, values: Values, batch: Values, seed: tf.Tensor) -> Pass:
        with self.using(values, seed) as scope, self.watching() as activations:
            outputs = self.model(self.inputs(batch), training=True)
            penalties = [tf.cast(loss, tf.float32) for loss in self.model.losses]
        now = {name: scope.get_current_value(v) for name, v in self._variables.items() if not v.trainable}
        return Pass(
            tf.nest.map_structure(lambda output: tf.cast(output, tf.float32), outputs),
            activations,
            {name: value for name, value in now.items() if value is not None and value is not values.get(name)},
            tf.add_n(penalties) if penalties else None,
        )

    @contextmanager
    def computing_in(self, precision: str) -> Iterator[None]:
        layers = self.layers if precision != "float32" else []
        policies = [layer.dtype_policy for layer in layers]
        for layer in layers:
            layer.dtype_policy = f"mixed_{precision}"
        try:
            yield
        finally:
            for layer, policy in zip(layers, policies, strict=True):
                layer.dtype_policy = policy
