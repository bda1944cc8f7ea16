"""Chooses how much each variant of an ensemble counts, by the loss on the validation rows (Caruana et al. 2004)."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from trainer.config.settings import Config
from trainer.data.batches import FOLD, Examples
from trainer.data.table import Array
from trainer.engine.hardware.context import DistributedContext
from trainer.engine.inference import Arrays, Inference
from trainer.heads import Head
from trainer.models import ensemble
from trainer.models.network import Network, Values
from trainer.models.scopes import in_scope

MIX = "output/mix"  # the name of that weight
ROUNDS = 12
MOST_ROWS = 20_000  # that the choice goes by


def chooses_mix(config: Config) -> bool:
    """A run that takes over another's output layer keeps its mix, which was chosen on more rows."""
    inherits = config.init_from and not in_scope(MIX, config.checkpoint_exclude_scopes)
    return config.ensemble > 1 and not inherits


class Mixer:
    def __init__(self, network: Network, head: Head[Any], context: DistributedContext) -> None:
        self._network, self._head, self._context = network, head, context
        self.inference = Inference(network, head, context, self._by_variant)
        self._losses = tf.function(self._losses_after_each, autograph=False)

    def __call__(self, values: Values, examples: Examples, between: Callable[[int], None]) -> tuple[Array, Arrays]:
        """The mix, and the outputs under it."""
        by_variant = self.inference(values, examples, between)
        mix = self._context.from_chief(lambda: self._choose(by_variant, examples))
        return mix, {"output": ensemble.mixed(by_variant, mix).numpy()}

    def _by_variant(self, values: Values, batch: Values) -> dict[str, tf.Tensor]:
        with self._network.activations.recording() as activations:
            self._network.infer(values, batch)
        *_, hidden, _ = activations.values()
        with self._network.using(values):
            return dict(self._network.model.get_layer("output").by_variant(hidden, batch.get(FOLD)))

    def _choose(self, by_variant: Arrays, examples: Examples) -> Array:
        """Each variant starts with one vote, and each round gives one more to the variant that helps most."""
        chosen = slice(None, None, -(-len(examples) // MOST_ROWS))
        targets = self._head.targets_in(examples.for_training().arrays)
        batch = {name: tf.constant(array[examples.rows[chosen]]) for name, array in targets.items()}
        outputs = {name: tf.constant(array[chosen]) for name, array in by_variant.items()}
        votes = np.ones(by_variant["weights"].shape[1], np.float32)
        for _ in range(ROUNDS):
            votes[np.argmin(self._losses(outputs, batch, tf.constant(votes)))] += 1
        return np.asarray(votes / votes.sum())

    def _losses_after_each(self, outputs: Values, batch: Values, votes: tf.Tensor) -> tf.Tensor:
        mixes = [votes + vote for vote in np.eye(votes.shape[0], dtype=np.float32)]
        return tf.stack([self._head.losses(ensemble.mixed(outputs, mix), batch).curves["loss"] for mix in mixes])
