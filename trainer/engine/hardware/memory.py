"""Refuses a run that cannot fit in memory, by counting, before any weight is allocated.

The counts were set against measured peaks, and err on the low side.
"""

import math
from typing import Any

import keras

from trainer.config.errors import InputError
from trainer.config.models import model_of
from trainer.config.optimizers import OPTIMIZERS
from trainer.config.request import spell
from trainer.config.settings import Config
from trainer.data.batches import Examples
from trainer.engine.hardware.context import DistributedContext
from trainer.models.network import Network
from trainer.models.recurrent import Direction

FLOAT = 4  # bytes
PER_OUTPUT = 2  # numbers held for each that a layer gives, with those of the backward pass
PER_RECURRENT_UNIT = 8  # outputs at each step, for the gates and states


def check(config: Config, network: Network, examples: Examples, context: DistributedContext, memory: int) -> None:
    """`network` needs no weights. A GPU holds the batch itself, and reports by itself when it is full."""
    state = 1 + len(OPTIMIZERS[config.optimizer].slots(config)) + bool(config.moving_average_decay)
    weights = FLOAT * network.parameters() * (2 * state + 1)  # with a checkpoint's copy, and the gradients
    if weights > memory:
        largest = max(network.weights, key=lambda name: math.prod(network.weights[name].shape))
        raise InputError(
            f"The model has {network.parameters():,} parameters, and its largest part is {largest}. "
            f"{_need(weights, memory)} Lower {_settings_of(config, largest)}."
        )
    outputs = {layer.name: _outputs(layer, examples) for layer in network.model.layers}
    per_example = FLOAT * PER_OUTPUT * sum(outputs.values()) / context.size
    if context.plan.on_cpu and (total := weights + per_example * config.batch_size) > memory:
        widest = max(outputs, key=outputs.__getitem__)
        fitting = max(1, int((memory - weights) / per_example / 2))
        raise InputError(
            f"--batch_size={config.batch_size} is too large for this model and data. {_need(total, memory)} "
            f"Use a --batch_size of at most {fitting}, or lower {_settings_of(config, widest)}."
        )


def _need(needed: float, memory: int) -> str:
    return f"Training needs about {needed / 1e9:,.1f} GB of memory, and {memory / 1e9:,.1f} GB is available."


def _outputs(layer: keras.Layer, examples: Examples) -> int:
    """How many numbers a layer gives for the longest example."""
    written = examples.arrays.get("target") if layer.name == "output" else None
    lengths = [examples.arrays[name].shape[1] for name in examples.padded]
    longest = written.shape[1] if written is not None and written.ndim > 1 else max(lengths, default=1)
    node: Any = layer._inbound_nodes[-1]
    count = sum(math.prod(side or longest for side in output.shape[1:]) for output in node.outputs)
    units = sum(part.units for part in layer._flatten_layers() if isinstance(part, Direction))
    return int(count + (units and PER_RECURRENT_UNIT * units * (node.input_tensors[0].shape[1] or longest)))


def _settings_of(config: Config, part: str) -> str:
    """The settings that size a weight or a layer."""
    if "embedding" in part and config.variable_length:
        names = ["embedding_size", "vocabulary_size"]
    elif config.layers is not None:
        return f"the size of {part.partition('/')[0]} in `layers`, or of the layer before it"
    elif "conv" in part:
        names = ["filters", "kernel_size"]
    else:
        names = [name for name in ("hidden_units", "filters") if name in model_of(config).settings]
        names += ["vocabulary_size"] * (part.startswith("output") and config.variable_length)
    names += ["image_size"] * bool(config.image_size)
    return " or ".join(spell(name, getattr(config, name)) for name in names) or "the size of the inputs"
