"""Model parallelism: which layer lives on which device."""

import bisect
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from trainer.config.errors import SetupError
from trainer.config.settings import Config
from trainer.models import layers
from trainer.models.activations import wrap_call
from trainer.models.decoder import Stateful
from trainer.models.network import Network

log = logging.getLogger(__name__)


def balanced(sizes: Sequence[int], devices: int) -> list[int]:
    """Cuts the layers into consecutive runs, with the largest as small as can be and no device idle."""

    def fill(limit: int) -> list[int]:
        places, device, load = [], 0, 0
        for position, size in enumerate(sizes):
            scarce = sum(map(bool, sizes[position:])) < devices - device
            if size and load and (load + size > limit or scarce):
                device, load = device + 1, 0
            load += size
            places.append(device)
        return places

    limits = range(max(sizes), sum(sizes) + 1)
    return fill(limits[bisect.bisect_left(limits, True, key=lambda limit: fill(limit)[-1] < devices)])


def _as_listed(config: Config, network: Network, parts: list[keras.Layer], devices: Sequence[str]) -> list[str] | None:
    """A layer without a `device` stays with the one before it."""
    listed = {name: layer["device"] for name, layer in layers.named(config.layers or ()) if "device" in layer}
    if not listed:
        return None
    for name, device in listed.items():
        if device not in devices:
            raise SetupError(
                f"The layer {name} asks for the device {device}, but the run has {', '.join(devices)}. "
                "Change it, or --device."
            )
    prefixes = ["", *(f"{name}_" for name in network.model.input)]  # each shaped input has its own copy
    wanted = {prefix + name: device for name, device in listed.items() for prefix in prefixes}
    places = [next(iter(listed.values()))]
    for layer in parts:
        places.append(wanted.get(layer.name, places[-1]))
    return places[1:]


def on_host() -> Any:
    """Where the weights are made, since no one GPU may have room for them all."""
    return tf.device("/cpu:0")


def _move(layer: keras.Layer, device: str) -> None:
    """Puts a layer's weights and operations on a device."""

    def there(call: Callable[[], Any]) -> Any:
        with tf.device(device):
            return call()

    wrap_call(layer, there)
    with tf.device(device):
        for variable in layer.weights:
            variable._initialize(variable.numpy())


def place(config: Config, network: Network, names: Mapping[str, str]) -> None:
    """`names` has TensorFlow's name for each device."""
    devices = list(names)
    parts = [part for layer in network.leaves() for part in (layer.stack if isinstance(layer, Stateful) else [layer])]
    sizes = [layer.count_params() if layer.built else 0 for layer in parts]
    places = _as_listed(config, network, parts, devices) or [devices[n] for n in balanced(sizes, len(devices))]
    for layer, device in zip(parts, places, strict=True):
        _move(layer, names[device])
    for device in devices:
        own = {layer.name: size for layer, size, at in zip(parts, sizes, places, strict=True) if at == device}
        log.info("%-10s %s (%s parameters)", device, ", ".join(own) or "no layer", f"{sum(own.values()):,}")
