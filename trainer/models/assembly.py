"""Joins the input layers, the hidden layers and an output layer into one Keras model."""

from collections.abc import Iterable
from typing import Any

import keras

from trainer.config import models
from trainer.config.errors import InputError
from trainer.config.settings import Config
from trainer.data.schema import Schema
from trainer.models import custom, initializers, layers
from trainer.models.decoder import Memory
from trainer.models.inputs import widen
from trainer.models.noise import Dropout
from trainer.models.sequences import Pool
from trainer.models.trees import TreeLSTM

SIDE_UNITS = 128  # the layer that a table's columns pass through where they stand beside an image or a series


def join(parts: list[Any], name: str) -> Any:
    return parts[0] if len(parts) == 1 else keras.layers.Concatenate(name=name)(parts)


def output_layer(config: Config, units: int) -> keras.Layer:
    starts = initializers.for_layer(config.initializer, config.bias_initializer)
    return keras.layers.Dense(units, name="output", **starts)


def _prefixes(names: Iterable[str]) -> dict[str, str]:
    """Each shaped input gets its own copy of the layers. The first keeps their plain names."""
    return {name: f"{name}_" if position else "" for position, name in enumerate(names)}


def to_vector(config: Config, schema: Schema, outputs: int) -> tuple[dict[str, Any], Any]:
    """The model's inputs, and one flat vector computed from all of them."""
    made = widen(config, schema)
    if config.model in ("softmax", "mlp") or models.is_code(config.model):  # these take a text as its mean token
        made.flat += [Pool(False, name=f"{name}_mean")(made.shaped.pop(name), p) for name, p in made.present.items()]
    if not made.shaped and config.model in ("cnn", *models.CELLS):
        raise InputError(
            f"--model={config.model} reads images, text or series, but this table has other kinds of "
            "columns. Use --model=mlp."
        )
    if models.is_code(config.model) and len(made.shaped) > 1:
        raise InputError(f"Your own model takes one input, but the data has {len(made.shaped)}. Use --ignore_columns.")
    vectors, shaped = [], made.shaped or {"columns": join(made.flat, "columns")}
    for name, prefix in _prefixes(shaped).items():
        present = made.present.get(name)
        if models.is_code(config.model):
            x = custom.apply(config.model, shaped[name], outputs)
        else:
            specs = models.layers_of(config, "fixed" if present is None else "text")
            x = layers.stack(config, shaped[name], specs, prefix, present)
        if len(x.shape) > 2:
            x = (
                keras.layers.Flatten(name=f"{prefix}flatten")(x)
                if present is None
                else Pool(True, name=f"{prefix}pool")(x, present)
            )
        vectors.append(x)
    if made.shaped and made.flat:
        side = join(made.flat, "columns")
        vectors.append(side if config.model == "softmax" else keras.layers.Dense(SIDE_UNITS, "relu", name="side")(side))
    return made.inputs, join(vectors, "joined")


def to_memory(config: Config, schema: Schema) -> tuple[dict[str, Any], Any, Any]:
    """The inputs, a sequence for a decoder to attend to, and where that is not padding.

    It has a step for each token, each step of a series and each row of an image, and one for the other columns.
    """
    made, specs = widen(config, schema), models.layers_of(config, "steps")
    parts = [
        layers.stack(config, made.shaped[name], specs, prefix, made.present.get(name), steps=True)
        for name, prefix in _prefixes(made.shaped).items()
    ]
    if made.flat:
        width = parts[0].shape[-1] if parts else config.hidden_units[-1]
        parts.append(keras.layers.Dense(width, "relu", name="side")(join(made.flat, "columns")))
    present = {str(position): made.present[name] for position, name in enumerate(made.shaped) if name in made.present}
    memory, flags = Memory(name="memory")(parts, present)
    return made.inputs, memory, flags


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


def many_to_many(config: Config, schema: Schema, outputs: int) -> keras.Model:
    if models.is_code(config.model):
        raise InputError("Your own model cannot be told where a text's padding is. For tagging, list `layers`.")
    made = widen(config, schema)
    x = layers.stack(
        config, made.shaped["text"], models.layers_of(config, "steps"), "", made.present["text"], steps=True
    )
    return finish(made.inputs, output_layer(config, outputs)(x))


def tree(config: Config, schema: Schema, outputs: int) -> keras.Model:
    """An output for each node."""
    made = widen(config, schema)
    x = made.shaped["tree"]
    for number, units in enumerate(config.hidden_units, 1):
        x = TreeLSTM(config, units, name=f"tree_lstm_{number}")(x, made.inputs["tree"])
        x = Dropout(config.dropout, name=f"dropout_{number}")(x)
    return finish(made.inputs, output_layer(config, outputs)(x))
