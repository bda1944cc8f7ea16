"""The layer types of `layers:`, and the stacking of a list of them."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf

from trainer.config import kinds
from trainer.config.errors import InputError, suggest
from trainer.config.kinds import BOOLEAN, SHARE, Kind
from trainer.config.models import ACTIVATION, CELLS, INITIALIZER, Layer
from trainer.config.settings import Config
from trainer.models import initializers
from trainer.models.noise import Dropout
from trainer.models.recurrent import Recurrent, default_initializers
from trainer.models.sequences import Blank, Pool

RISING = ("relu", "leaky_relu", "relu6", "elu", "selu", "softplus", "sigmoid", "tanh", "linear")


@dataclass(frozen=True)
class Place:
    """What a layer may know of its surroundings."""

    config: Config
    axes: int  # of its input, between the batch and the channels: 2 for an image, 1 for a sequence, else 0
    sequence_wanted: bool  # whether a later layer reads along time
    token_mask: Any  # [batch, time], false at the padding; None unless the input is a text


@dataclass(frozen=True)
class LayerType:
    build: Callable[..., Any]  # (place, name=..., **parameters) -> what to apply to the input
    parameters: Mapping[str, Kind]
    required: tuple[str, ...] = ()
    reads_steps: bool = False


def _initializers(place: Place, given: dict[str, Any]) -> dict[str, Any]:
    """Takes the initializers out of a layer's parameters, with the run's as their defaults."""
    return {key: given.pop(key, getattr(place.config, key)) for key in ("initializer", "bias_initializer")}


def _spatial(place: Place, stem: str) -> Any:
    if place.axes not in (1, 2, 3):
        raise ValueError("it needs an image or a sequence, but its input is flat")
    return getattr(keras.layers, f"{stem}{place.axes}D")


def _dense(place: Place, **given: Any) -> keras.Layer:
    return keras.layers.Dense(**initializers.for_layer(**_initializers(place, given)), **given)


def _conv(place: Place, **given: Any) -> keras.Layer:
    layer = _spatial(place, "Conv")(**initializers.for_layer(**_initializers(place, given)), **given)
    if place.token_mask is None:
        return layer
    if given.get("padding") != "same" or given.get("strides", 1) != 1:
        raise ValueError("over texts it needs `padding: same` and a stride of 1")
    return lambda x: layer(Blank(name=f"{layer.name}_padding")(x, place.token_mask))


def _pool_first(conv: keras.Layer, pool: keras.Layer) -> None:
    """A maximum commutes with a bias and with an activation that only rises, so those wait for the pooling."""
    pooled = pool.call
    conv.call = lambda inputs: conv.convolution_op(inputs, conv.kernel)
    pool.call = lambda inputs: conv.activation(
        tf.nn.bias_add(pooled(inputs), conv.bias) if conv.use_bias else pooled(inputs)
    )


def _recurrent(cell: str, place: Place, **given: Any) -> keras.Layer:
    inits = default_initializers(**_initializers(place, given))
    inits["recurrent_initializer"] = given.pop("recurrent_initializer", inits["recurrent_initializer"])
    given.setdefault("return_sequences", place.sequence_wanted)
    layer: Any = Recurrent(cell, inits=inits, **given)
    if place.token_mask is not None and given.get("unroll"):
        raise ValueError("only sequences of one length can be unrolled")
    return layer if place.token_mask is None else functools.partial(layer, token_mask=place.token_mask)


def _of_one_length(build: Callable[..., Any]) -> Callable[..., Any]:
    """For the layers whose result would depend on how much padding a batch has."""

    def checked(place: Place, **given: Any) -> Any:
        if place.token_mask is not None:
            raise ValueError("it needs inputs of one length, and texts differ; pool them with global_max_pool first")
        return build(place, **given)

    return checked


def _pool(stem: str) -> LayerType:
    build = _of_one_length(lambda place, pool_size=2, **given: _spatial(place, stem)(pool_size, **given))
    return LayerType(build, _POOL, reads_steps=True)


def _global_pool(maximum: bool, place: Place, **given: Any) -> Any:
    if place.token_mask is not None:
        layer: Any = Pool(maximum, **given)
        return functools.partial(layer, token_mask=place.token_mask)
    return _spatial(place, "GlobalMaxPooling" if maximum else "GlobalAveragePooling")(**given)


def _window(value: Any) -> Any:
    sides = kinds.several(kinds.integer(1, 1024)).parse(value)
    return sides[0] if len(sides) == 1 else sides


_UNITS, _WINDOW, _PADDING = kinds.integer(1, 65536), Kind(_window, "N"), kinds.choice(("valid", "same"))
_INITIALIZERS = {"initializer": INITIALIZER, "bias_initializer": INITIALIZER}
_LINEAR = {"activation": ACTIVATION, "use_bias": BOOLEAN, **_INITIALIZERS}
_POOL = {"pool_size": _WINDOW, "strides": _WINDOW, "padding": _PADDING}
_CONV = {
    "filters": _UNITS,
    "kernel_size": _WINDOW,
    "strides": _WINDOW,
    "dilation_rate": _WINDOW,
    "padding": _PADDING,
}
_NORM = {"epsilon": kinds.number(above=0), "center": BOOLEAN, "scale": BOOLEAN}
_RECURRENT = {
    "units": _UNITS,
    **dict.fromkeys(("bidirectional", "unroll", "return_sequences"), BOOLEAN),
    **_INITIALIZERS,
    "recurrent_initializer": INITIALIZER,
}

LAYERS = {
    "dense": LayerType(_dense, {"units": _UNITS, **_LINEAR}, ("units",)),
    "conv": LayerType(_conv, _CONV | _LINEAR, ("filters", "kernel_size"), reads_steps=True),
    "max_pool": _pool("MaxPooling"),
    "avg_pool": _pool("AveragePooling"),
    "global_max_pool": LayerType(functools.partial(_global_pool, True), {}, reads_steps=True),
    "global_avg_pool": LayerType(functools.partial(_global_pool, False), {}, reads_steps=True),
    "flatten": LayerType(_of_one_length(lambda place, **given: keras.layers.Flatten(**given)), {}),
    "activation": LayerType(
        lambda place, **given: keras.layers.Activation(**given), {"activation": ACTIVATION}, ("activation",)
    ),
    "dropout": LayerType(lambda place, **given: Dropout(**given), {"rate": SHARE}, ("rate",)),
    # Keras's momentum of 0.99 leaves the statistics far behind in a run of a few hundred steps.
    "batch_norm": LayerType(
        _of_one_length(lambda place, **given: keras.layers.BatchNormalization(**{"momentum": 0.9} | given)),
        {"momentum": SHARE, **_NORM},
    ),
    "layer_norm": LayerType(lambda place, **given: keras.layers.LayerNormalization(**given), _NORM),
    **{
        cell: LayerType(functools.partial(_recurrent, cell), _RECURRENT, ("units",), reads_steps=True) for cell in CELLS
    },
}


def _name(value: Any) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", str(value)):
        raise ValueError(f"must be letters, digits and underscores, not {value!r}.")
    return str(value)


def _device(value: Any) -> str:
    name: str = kinds.DEVICE.parse(value)
    return name if ":" in name else f"{name}:0"


_ANY_LAYER = {"name": Kind(_name, "NAME"), "device": Kind(_device, "DEVICE")}


def _parse(position: int, spec: Layer) -> Layer:
    given = dict(spec)
    name = given.pop("type")
    if name not in LAYERS:
        raise InputError(f"Layer {position} has the unknown type {name!r}. {suggest(name, LAYERS)}")
    try:
        parsed = kinds.parse_keys(given, {**LAYERS[name].parameters, **_ANY_LAYER})
    except ValueError as error:
        raise InputError(f"Layer {position} ({name}) {error}") from None
    if missing := [key for key in LAYERS[name].required if key not in parsed]:
        raise InputError(f"Layer {position} ({name}) needs `{missing[0]}`.")
    return {"type": name, **parsed}


def named(specs: Sequence[Layer]) -> list[tuple[str, Layer]]:
    """The layers, checked. They are named by type and count: dense_1, dropout_1, dense_2."""
    counts: Counter[str] = Counter()
    layers = []
    for position, spec in enumerate(specs, 1):
        layer = _parse(position, spec)
        counts[layer["type"]] += 1
        layers.append((layer.pop("name", f"{layer['type']}_{counts[layer['type']]}"), layer))
    return layers


def stack(
    config: Config, x: Any, specs: Sequence[Layer], prefix: str = "", token_mask: Any = None, steps: bool = False
) -> Any:
    """Applies the layers in turn.

    `token_mask` marks the tokens of a text. With `steps`, the result must still have an output for each step.
    """
    layers, made = named(specs), []
    for position, (bare, layer) in enumerate(layers, 1):
        kind, name = layer["type"], prefix + bare
        parameters = {key: value for key, value in layer.items() if key not in ("type", "device")} | {"name": name}
        wanted = steps or any(LAYERS[later["type"]].reads_steps for _, later in layers[position:])
        place = Place(config, len(x.shape) - 2, wanted, token_mask if len(x.shape) == 3 else None)
        try:
            made.append(LAYERS[kind].build(place, **parameters))
            y = made[-1](x)
            if steps and len(y.shape) < 3:
                raise ValueError("this task needs an output at each step")
            if 0 in y.shape:
                raise ValueError("nothing of the input would be left")
        except ValueError as error:
            reason = next(line for line in str(error).splitlines() if line and "Exception encountered" not in line)
            reason = re.sub(r"\x1b\[\dm", "", reason).split(". ")[0].rstrip(".")
            raise InputError(
                f"Layer {position} ({name}) cannot take its input of shape {tuple(x.shape[1:])}: "
                f"{reason}. Change it, or the layers before it."
            ) from None
        x = y
    for (conv, first), (pool, second) in itertools.pairwise(zip(made, (layer for _, layer in layers), strict=True)):
        if (first["type"], second["type"]) == ("conv", "max_pool") and first.get("activation", "linear") in RISING:
            _pool_first(conv, pool)
    return x
