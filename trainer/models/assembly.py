"""Joins the input layers, the hidden layers and an output layer into one Keras model."""

from typing import Any

import keras

from trainer.config import models
from trainer.config.errors import InputError
from trainer.config.settings import Config
from trainer.data.schema import Schema
from trainer.models import custom, initializers, layers
from trainer.models.inputs import widen

SIDE_UNITS = 128  # the layer that a table's columns pass through where they stand beside an image or a series


def join(parts: list[Any], name: str) -> Any:
    return parts[0] if len(parts) == 1 else keras.layers.Concatenate(name=name)(parts)


def output_layer(config: Config, units: int) -> keras.Layer:
    starts = initializers.for_layer(config.initializer, config.bias_initializer)
    return keras.layers.Dense(units, name="output", **starts)


def to_vector(config: Config, schema: Schema, outputs: int) -> tuple[dict[str, Any], Any]:
    """The model's inputs, and one flat vector computed from all of them."""
    inputs, shaped, flat = widen(config, schema)
    if not shaped and config.model in ("cnn", *models.CELLS):
        raise InputError(
            f"--model={config.model} reads images, text or series, but this table has other kinds of "
            "columns. Use --model=mlp."
        )
    if models.is_code(config.model) and len(shaped) > 1:
        raise InputError(f"Your own model takes one input, but the data has {len(shaped)}. Use --ignore_columns.")
    vectors = []
    for position, (name, x) in enumerate((shaped or {"columns": join(flat, "columns")}).items()):
        prefix = f"{name}_" if position else ""
        if models.is_code(config.model):
            x = custom.apply(config.model, x, outputs)
        else:
            x = layers.stack(config, x, models.layers_of(config), prefix)
        vectors.append(x if len(x.shape) == 2 else keras.layers.Flatten(name=f"{prefix}flatten")(x))
    if shaped and flat:
        side = join(flat, "columns")
        vectors.append(side if config.model == "softmax" else keras.layers.Dense(SIDE_UNITS, "relu", name="side")(side))
    return inputs, join(vectors, "joined")


def finish(inputs: dict[str, Any], outputs: Any) -> keras.Model:
    try:
        return keras.Model(inputs, outputs)
    except ValueError as error:  # a `name` in `layers` that another part of the model has
        raise InputError(f"{error} Give that layer another name.") from None


def many_to_one(config: Config, schema: Schema, outputs: int) -> keras.Model:
    """A user's model that already ends in the right number of outputs gets no further layer."""
    inputs, x = to_vector(config, schema, outputs)
    complete = models.is_code(config.model) and x.shape[-1] == outputs
    return finish(inputs, x if complete else output_layer(config, outputs)(x))
