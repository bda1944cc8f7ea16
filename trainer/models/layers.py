"""The layer types of `layers:`, and the stacking of a list of them."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import keras

from trainer.config import kinds
from trainer.config.errors import InputError, suggest
from trainer.config.kinds import BOOLEAN, SHARE, Kind
from trainer.config.models import ACTIVATION, CELLS, INITIALIZER, Layer
from trainer.config.settings import Config
from trainer.models import initializers
from trainer.models.noise import Dropout
from trainer.models.recurrent import Recurrent

MOST_PARAMETERS = 1_000_000_000


@dataclass(frozen=True)
class Place:
    """What a layer may know of its surroundings."""

    config: Config
    axes: int  # of its input, between the batch and the channels: 2 for an image, 1 for a sequence, else 0
    sequence_wanted: bool  # whether a later layer reads along time


@dataclass(frozen=True)
class LayerType:
    build: Callable[..., keras.Layer]  # (place, name=..., **parameters)
    parameters: Mapping[str, Kind]
    required: tuple[str, ...] = ()
    reads_steps: bool = False


def _starts(place: Place, given: dict[str, Any]) -> dict[str, Any]:
    """Takes the initializers out of a layer's parameters, with the run's as their defaults."""
    return {key: given.pop(key, getattr(place.config, key)) for key in ("initializer", "bias_initializer")}


def _spatial(place: Place, stem: str) -> Any:
    if place.axes not in (1, 2, 3):
        raise ValueError("it needs an image or a sequence, but its input is flat")
    return getattr(keras.layers, f"{stem}{place.axes}D")


def _dense(place: Place, **given: Any) -> keras.Layer:
    return keras.layers.Dense(**initializers.for_layer(**_starts(place, given)), **given)


def _conv(place: Place, **given: Any) -> keras.Layer:
    return _spatial(place, "Conv")(**initializers.for_layer(**_starts(place, given)), **given)


def _recurrent(cell: str, place: Place, **given: Any) -> keras.Layer:
    starts = _starts(place, given)
    usual = starts["initializer"]["type"] == "xavier_uniform"
    recurrent = given.pop("recurrent_initializer", {"type": "orthogonal"} if usual else starts["initializer"])
    given.setdefault("return_sequences", place.sequence_wanted)
    return Recurrent(cell, starts=starts | {"recurrent_initializer": recurrent}, **given)


def _pool(stem: str, parameters: Mapping[str, Kind], **defaults: Any) -> LayerType:
    return LayerType(lambda place, **given: _spatial(place, stem)(**defaults | given), parameters, reads_steps=True)


def _window(value: Any) -> Any:
    sides = kinds.several(kinds.integer(1, 1024)).parse(value)
    return sides[0] if len(sides) == 1 else sides


_UNITS, _WINDOW, _PADDING = kinds.integer(1, 65536), Kind(_window, "N"), kinds.choice(("valid", "same"))
_STARTS = {"initializer": INITIALIZER, "bias_initializer": INITIALIZER}
_LINEAR = {"activation": ACTIVATION, "use_bias": BOOLEAN, **_STARTS}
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
    **_STARTS,
    "recurrent_initializer": INITIALIZER,
}

LAYERS = {
    "dense": LayerType(_dense, {"units": _UNITS, **_LINEAR}, ("units",)),
    "conv": LayerType(_conv, _CONV | _LINEAR, ("filters", "kernel_size"), reads_steps=True),
    "max_pool": _pool("MaxPooling", _POOL, pool_size=2),
    "avg_pool": _pool("AveragePooling", _POOL, pool_size=2),
    "global_max_pool": _pool("GlobalMaxPooling", {}),
    "global_avg_pool": _pool("GlobalAveragePooling", {}),
    "flatten": LayerType(lambda place, **given: keras.layers.Flatten(**given), {}),
    "activation": LayerType(
        lambda place, **given: keras.layers.Activation(**given), {"activation": ACTIVATION}, ("activation",)
    ),
    "dropout": LayerType(lambda place, **given: Dropout(**given), {"rate": SHARE}, ("rate",)),
    # Keras's momentum of 0.99 leaves the statistics far behind in a run of a few hundred steps.
    "batch_norm": LayerType(
        lambda place, momentum=0.9, **given: keras.layers.BatchNormalization(momentum=momentum, **given),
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


def _parse(position: int, spec: Layer) -> Layer:
    given = dict(spec)
    name = given.pop("type")
    if name not in LAYERS:
        raise InputError(f"Layer {position} has the unknown type {name!r}. {suggest(name, LAYERS)}")
    try:
        parsed = kinds.parse_keys(given, {**LAYERS[name].parameters, "name": Kind(_name, "NAME")})
    except ValueError as error:
        raise InputError(f"Layer {position} ({name}) {error}") from None
    if missing := [key for key in LAYERS[name].required if key not in parsed]:
        raise InputError(f"Layer {position} ({name}) needs `{missing[0]}`.")
    return {"type": name, **parsed}


def stack(config: Config, x: Any, specs: Sequence[Layer], prefix: str = "") -> Any:
    """Applies the layers in turn. They are named by type and count: dense_1, dropout_1, dense_2."""
    layers = [_parse(position, spec) for position, spec in enumerate(specs, 1)]
    counts: Counter[str] = Counter()
    for position, layer in enumerate(layers, 1):
        kind = layer["type"]
        counts[kind] += 1
        name = prefix + layer.get("name", f"{kind}_{counts[kind]}")
        parameters = {key: value for key, value in layer.items() if key != "type"} | {"name": name}
        place = Place(config, len(x.shape) - 2, any(LAYERS[later["type"]].reads_steps for later in layers[position:]))
        try:
            if x.shape[-1] * parameters.get("units", 1) > MOST_PARAMETERS:
                raise ValueError(f"it would have more than {MOST_PARAMETERS:,} weights")
            y = LAYERS[kind].build(place, **parameters)(x)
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
    return x
