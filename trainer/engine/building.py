"""Builds a head's network for the devices that it will run on, in training and in prediction alike."""

from typing import Any

import keras

from trainer.config.models import model_of
from trainer.engine.hardware import placement
from trainer.engine.hardware.context import DistributedContext
from trainer.heads import Head
from trainer.models.network import Network
from trainer.models.recurrent import Direction


def blueprint(head: Head[Any]) -> Network:
    """The network's layers and shapes. No weight is allocated, except by a user's own code, which may need them."""
    if model_of(head.config).own_code:
        return Network(head.build, head.config.seed)
    return Network(head.build, head.config.seed, lambda: keras.StatelessScope(initialize_variables=False))


def build_network(head: Head[Any], context: DistributedContext) -> Network:
    spread = context.plan.strategy == "model_parallel"
    network = Network(head.build, head.config.seed, placement.on_host if spread else context.scope)
    if spread:
        placement.place(head.config, network, context.names)
    for layer in network.layers:
        if isinstance(layer, keras.layers.BatchNormalization) and context.replicas > 1:
            layer.synchronized = True  # it then sees the batch of all replicas
        if isinstance(layer, Direction) and context.plan.device[0].startswith("gpu"):
            layer.native = True  # Keras's own layer calls cuDNN
    return network
