"""Joins the encoders' outputs, the hidden layers and an output layer into one Keras model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import keras

from trainer.config.ensembles import Variant
from trainer.config.errors import InputError
from trainer.config.models import layers_of, model_of
from trainer.config.settings import Config
from trainer.models import custom, initializers, layers
from trainer.models.decoder import Memory
from trainer.models.sequences import Pool

SIDE_UNITS = 128  # the layer that a table's columns pass through where they stand beside an image or a series


@dataclass(frozen=True)
class Encoded:
    """What an encoder hands to the model, as Keras tensors."""

    input: Any
    values: Any  # floats: [batch, width] if flat, else [batch, *steps or sides, channels]
    token_mask: Any = None  # [batch, time], false at the padding, if examples differ in length
    added: bool = False  # whether a run added it to the inputs of the run that it started from
    pooled: bool = False  # whether it is a text that is already one vector, and so not among a table's columns
    views: Mapping[Variant, list[Any]] | None = None  # in place of the values, where an ensemble's members differ

    def views_for(self, variant: Variant) -> list[Any]:
        return [self.values] if self.views is None else self.views[variant]

    @property
    def flat(self) -> bool:
        return len(self.values.shape) == 2 and not self.pooled


Inputs = Mapping[str, Encoded]


def join(parts: list[Any], name: str) -> Any:
    return parts[0] if len(parts) == 1 else keras.layers.Concatenate(name=name)(parts)


def output_layer(config: Config, units: int) -> keras.Layer:
    return keras.layers.Dense(
        units, name="output", **initializers.for_layer(config.initializer, config.bias_initializer)
    )


def _prefixes(names: Iterable[str]) -> dict[str, str]:
    """Each input that is not flat gets its own copy of the layers. The first keeps their plain names."""
    return {name: f"{name}_" if position else "" for position, name in enumerate(names)}


def _flat_and_shaped(inputs: Inputs, pool_texts: bool = False) -> tuple[list[Any], dict[str, Encoded]]:
    """Added inputs come last, so that the earlier run's weights keep their rows."""
    flat = [encoded.values for encoded in inputs.values() if encoded.flat and not encoded.added]
    shaped = {name: encoded for name, encoded in inputs.items() if not encoded.flat}
    for name, encoded in inputs.items():
        if pool_texts and encoded.token_mask is not None:
            flat.append(Pool(False, name=f"{name}_mean")(shaped.pop(name).values, encoded.token_mask))
    return flat + [encoded.values for encoded in inputs.values() if encoded.added], shaped


def _hidden(config: Config, encoded: Encoded, prefix: str, outputs: int) -> Any:
    """The hidden layers over one input, down to a flat vector."""
    if model_of(config).own_code:
        x = custom.apply(config.model, encoded.values, outputs)
    else:
        specs = layers_of(config, "fixed" if encoded.token_mask is None else "text")
        x = layers.stack(config, encoded.values, specs, prefix, encoded.token_mask)
    if len(x.shape) == 2:
        return x
    if encoded.token_mask is None:
        return keras.layers.Flatten(name=f"{prefix}flatten")(x)
    return Pool(True, name=f"{prefix}pool")(x, encoded.token_mask)


def to_vector(config: Config, inputs: Inputs, outputs: int) -> Any:
    """One flat vector computed from all the inputs."""
    model = model_of(config)
    flat, shaped = _flat_and_shaped(inputs, model.pools_text)
    if model.needs_order and not shaped:
        raise InputError(
            f"--model={config.model} reads images, text or series, but this table has other kinds of "
            "columns. Use --model=mlp."
        )
    if model.own_code and len(shaped) > 1:
        raise InputError(f"Your own model takes one input, but the data has {len(shaped)}. Use --ignore_columns.")
    if not shaped:
        return _hidden(config, Encoded(None, join(flat, "columns")), "", outputs)
    vectors = [_hidden(config, shaped[name], prefix, outputs) for name, prefix in _prefixes(shaped).items()]
    if flat:
        side = join(flat, "columns")
        vectors.append(side if model.linear else keras.layers.Dense(SIDE_UNITS, "relu", name="side")(side))
    return join(vectors, "joined")


def to_steps(config: Config, encoded: Encoded, prefix: str = "") -> Any:
    """A vector for each step of one input."""
    if model_of(config).own_code:
        raise InputError("Your own model cannot be told where a text's padding is. For tagging, list `layers`.")
    return layers.stack(config, encoded.values, layers_of(config, "steps"), prefix, encoded.token_mask, steps=True)


def to_memory(config: Config, inputs: Inputs) -> tuple[Any, Any]:
    """A sequence for a decoder to attend to, and its mask.

    It has a step for each token, each step of a series and each row of an image, and one for the other columns.
    """
    flat, shaped = _flat_and_shaped(inputs)
    parts = [to_steps(config, shaped[name], prefix) for name, prefix in _prefixes(shaped).items()]
    if flat:
        width = parts[0].shape[-1] if parts else config.hidden_units[-1]
        parts.append(keras.layers.Dense(width, "relu", name="side")(join(flat, "columns")))
    masks = {str(position): e.token_mask for position, e in enumerate(shaped.values()) if e.token_mask is not None}
    memory, token_mask = Memory(name="memory")(parts, masks)
    return memory, token_mask


def finish(inputs: Inputs, outputs: Any, **more_inputs: Any) -> keras.Model:
    try:
        return keras.Model({name: encoded.input for name, encoded in inputs.items()} | more_inputs, outputs)
    except ValueError as error:  # a `name` in `layers` that another part of the model has
        raise InputError(f"{error} Give that layer another name.") from None


def many_to_one(config: Config, inputs: Inputs, outputs: int) -> keras.Model:
    """A user's model that already ends in the right number of outputs gets no further layer."""
    x = to_vector(config, inputs, outputs)
    complete = model_of(config).own_code and x.shape[-1] == outputs
    return finish(inputs, x if complete else output_layer(config, outputs)(x))
