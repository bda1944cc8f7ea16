"""The built-in models as lists of layers, with what must be known of each before TensorFlow loads."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from trainer.config import kinds
from trainer.config.kinds import Kind

Layer = dict[str, Any]
# What a stack does: sum up an input of fixed size, or a text of any length, or give an output at each step.
Use = Literal["fixed", "text", "steps"]

_SCALAR = re.compile(r"true|false|-?(0|[1-9]\d{0,30})(\.\d+)?(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
CELLS = ("rnn", "gru", "lstm")
ACTIVATION = kinds.choice(
    ("relu", "leaky_relu", "relu6", "elu", "selu", "gelu", "silu", "softplus", "sigmoid", "tanh", "linear")
)

_ANY, _POSITIVE = kinds.number(), kinds.number(above=0)
INITIALIZER = kinds.variant(
    {
        "zeros": {},
        "ones": {},
        "constant": {"value": _ANY},
        "normal": {"mean": _ANY, "stddev": _POSITIVE},
        "truncated_normal": {"mean": _ANY, "stddev": _POSITIVE},
        "uniform": {"minval": _ANY, "maxval": _ANY},
        "uniform_unit_scaling": {"factor": _POSITIVE},
        "gamma": {"alpha": _POSITIVE, "beta": _POSITIVE},
        "xavier_uniform": {},
        "xavier_normal": {},
        "he_uniform": {},
        "he_normal": {},
        "orthogonal": {"gain": _POSITIVE},
    }
)


def _dropout(config: Any) -> list[Layer]:
    return [{"type": "dropout", "rate": config.dropout}] if config.dropout else []


def _activated(config: Any, layer: Layer) -> list[Layer]:
    if config.batch_norm:
        activation = {"type": "activation", "activation": config.activation}
        return [layer | {"use_bias": False}, {"type": "batch_norm"}, activation]
    return [layer | {"activation": config.activation}]


def _dense(config: Any) -> list[Layer]:
    layers: list[Layer] = []
    for units in config.hidden_units:
        layers += [*_activated(config, {"type": "dense", "units": units}), *_dropout(config)]
    return layers


def _mlp(config: Any, use: Use) -> list[Layer]:
    return [{"type": "flatten"}] * (use == "fixed") + _dense(config)


def _cnn(config: Any, use: Use) -> list[Layer]:
    layers: list[Layer] = []
    for filters in config.filters:
        convolution = {"type": "conv", "filters": filters, "kernel_size": config.kernel_size, "padding": "same"}
        layers += _activated(config, convolution)
        layers += [{"type": "max_pool", "pool_size": 2, "padding": "same"}] if use == "fixed" else _dropout(config)
    return layers + [{"type": "global_max_pool"}] * (use == "text") + _mlp(config, use)


def _recurrent(config: Any, use: Use) -> list[Layer]:
    options = {"type": config.model, "bidirectional": config.bidirectional, "unroll": config.unroll}
    layers = [layer for units in config.hidden_units for layer in (options | {"units": units}, *_dropout(config))]
    if use == "text":
        layers.insert(len(layers) - len(_dropout(config)), {"type": "global_max_pool"})
    return layers


@dataclass(frozen=True)
class Family:
    """Models that train and run alike."""

    name: str  # as the recipes and the optimizers' rates have it
    dense: bool = False  # whether it takes its input as one flat vector
    recurrent: bool = False
    least_shard: int = 1  # examples; below this a core spends its time starting operations


DENSE = Family("dense", dense=True)
CONVOLUTIONAL = Family("convolutional", least_shard=8)
PRETRAINED = Family("pretrained", least_shard=8)  # for the plan of any model above one that runs at each step
RECURRENT = Family("recurrent", recurrent=True, least_shard=16)


@dataclass(frozen=True)
class ModelEntry:
    layers: Callable[[Any, Use], list[Layer]]  # (config, use) -> the hidden layers
    family: Family
    settings: tuple[str, ...] = ()  # those that apply to it and not to every model
    pace: float = 1.0  # times the family's learning rate
    linear: bool = False  # whether it is the output layer alone
    pools_text: bool = False  # whether it takes a text as the mean of its embeddings
    reads_ngrams: bool = False  # whether it takes a text as the set of its n-grams
    needs_order: bool = False  # whether it can read only images, series and texts
    decodes: bool = False  # whether it can write text
    own_code: bool = False
    encoder: str | None = None  # if it reads one column and nothing else, the encoder for that
    head: str | None = None  # in place of the task's


def _no_layers(config: Any, use: Use) -> list[Layer]:
    return []


def _cell(pace: float = 1.0) -> ModelEntry:
    settings = (*_HIDDEN, "bidirectional", "unroll")
    return ModelEntry(_recurrent, RECURRENT, settings, pace, needs_order=True, decodes=True)


_HIDDEN = ("hidden_units", "dropout")
_ACTIVATED = (*_HIDDEN, "activation", "batch_norm")
MODELS = {
    "softmax": ModelEntry(_no_layers, DENSE, pace=2.0, linear=True, pools_text=True),
    "mlp": ModelEntry(_mlp, DENSE, _ACTIVATED, pools_text=True),
    "ngrams": ModelEntry(_no_layers, DENSE, ("dropout",), reads_ngrams=True, needs_order=True),
    "cnn": ModelEntry(_cnn, CONVOLUTIONAL, (*_ACTIVATED, "filters", "kernel_size"), needs_order=True),
    "rnn": _cell(pace=0.25),  # a plain recurrence explodes at a gated one's rate
    "gru": _cell(),
    "lstm": _cell(),
    "tree_lstm": ModelEntry(_no_layers, RECURRENT, _HIDDEN, encoder="tree", head="trees:TreeClassification"),
}
_OWN_CODE = ModelEntry(_no_layers, CONVOLUTIONAL, pools_text=True, own_code=True)


def models_with(setting: str) -> tuple[str, ...]:
    return tuple(name for name, model in MODELS.items() if setting in model.settings)


def is_code(model: str | None) -> bool:
    """Whether `model` is FILE.py:function."""
    return model is not None and re.fullmatch(r".+\.py:\w+", model) is not None


def model_of(config: Any) -> ModelEntry:
    """The entry of a built-in model, or one that describes `layers` or a user's own model."""
    if config.layers is None:
        return _OWN_CODE if is_code(config.model) else MODELS[config.model]
    types = {layer["type"] for layer in config.layers}
    family = RECURRENT if types & {*CELLS} else CONVOLUTIONAL if "conv" in types else DENSE
    return ModelEntry(lambda config, use: list(config.layers), family)


def layers_of(config: Any, use: Use = "fixed") -> list[Layer]:
    """The hidden layers; none for a user's own model."""
    return model_of(config).layers(config, use)


def _model(value: Any) -> str:
    name: str = kinds.TEXT.parse(value)
    if is_code(name):
        file, _, function = name.rpartition(":")
        return f"{kinds.PATH.parse(file)}:{function}"
    if ".py" in name:
        raise ValueError(f"must name the function too, as in FILE.py:function, not {name!r}.")
    return str(kinds.choice(MODELS).parse(name))


def _layers(value: Any) -> tuple[Layer, ...]:
    """Checks the outline. Each layer's parameters are checked by its entry in models/layers.py."""
    if not isinstance(value, list | tuple):
        raise ValueError("must be a list in a config file, with entries such as {type: dense, units: 128}.")
    layers = [{"type": layer} if isinstance(layer, str) else layer for layer in value]
    for position, layer in enumerate(layers, 1):
        if not isinstance(layer, Mapping) or not isinstance(layer.get("type"), str):
            raise ValueError(f"needs a `type` in entry {position}, as in {{type: dense, units: 128}}.")
    # As they will be stored, so that a tuple or a NumPy number from Python equals itself on resuming.
    plain = json.loads(json.dumps(list(map(dict, layers)), default=str, skipkeys=True))
    return tuple(_typed(layer) | {"type": layer["type"].lower()} for layer in plain)


def _typed(value: Any) -> Any:
    """Numbers and booleans in place of their text, so that a layer is the same however it was spelt."""
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_typed, value))
    return json.loads(value.lower()) if isinstance(value, str) and _SCALAR.fullmatch(value) else value


MODEL = Kind(_model, "NAME", tuple(MODELS))
LAYERS = Kind(_layers, "LIST")
