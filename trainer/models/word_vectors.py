"""Starts a model's embeddings from pretrained word vectors."""

import logging

import numpy as np

from trainer.config.errors import InputError
from trainer.data import vectors
from trainer.models.network import Network
from trainer.models.sequences import Embedding

log = logging.getLogger(__name__)


def load(network: Network, path: str) -> None:
    """The tokens that the file lacks keep their initial vectors."""
    layers = [layer for layer in network.layers if isinstance(layer, Embedding)]
    known = vectors.read(path, {word.lstrip("▁") for layer in layers for word in layer.words()})
    if not known:
        raise InputError(f"--embeddings: {path} has none of the training split's tokens. Check the file.")
    for layer in layers:
        rows = {row: known[bare] for row, word in enumerate(layer.words()) if (bare := word.lstrip("▁")) in known}
        values = layer.embeddings.numpy()
        values[list(rows)] = np.reshape(list(rows.values()), (-1, values.shape[1]))
        layer.embeddings.assign(values)
        log.info("vectors    %s of the %s tokens of %s", f"{len(rows):,}", f"{len(values):,}", layer.name)
