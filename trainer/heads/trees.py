"""One class per tree, learnt from every node that has a label."""

from dataclasses import replace
from typing import cast

import keras
import numpy as np
import tensorflow as tf

from trainer.data import labels
from trainer.data.batches import Examples
from trainer.data.splits import Split
from trainer.data.table import Array
from trainer.data.tokens import lookup_table
from trainer.encoders.trees import TreeEncoder
from trainer.heads import losses, metrics
from trainer.heads.base import Calibration, Losses, Measured, Outputs
from trainer.heads.classification import Classification
from trainer.heads.intervals import Estimate
from trainer.models import assembly
from trainer.models.network import Network, Values
from trainer.models.noise import Dropout
from trainer.models.trees import TreeLSTM


class TreeClassification(Classification):
    """Scores are the roots', with `node_accuracy` over all the nodes whose label is one of the classes."""

    def encode(self, split: Split, inputs: Examples) -> Examples:
        examples, tree = super().encode(split, inputs), cast(TreeEncoder, self.encoders.only)
        texts = np.array(labels.spell_rows(split.table.columns[tree.column]), object)[split.rows]
        found = tree.nodes(tf.constant(texts, tf.string))[1]
        ids = lookup_table(self.labels, np.arange(len(self.labels)), -1).lookup(found.flat_values)
        nodes: Array = np.full(inputs.arrays["tree"].shape[:2], -1, np.int32)
        nodes[split.rows] = found.with_flat_values(ids).to_tensor(-1, shape=[len(split), nodes.shape[1]])
        nodes[:, 0] = examples.arrays["target"]
        return replace(examples, arrays=examples.arrays | {"nodes": nodes}, counts=(nodes >= 0).sum(axis=1))

    def build(self) -> keras.Model:
        """An output for each node."""
        config, inputs = self.config, self.encoders.build(self.config)
        x = inputs["tree"].values
        for number, units in enumerate(config.hidden_units, 1):
            x = TreeLSTM(config, units, name=f"tree_lstm_{number}")(x, inputs["tree"].input)
            x = Dropout(config.dropout, name=f"dropout_{number}")(x)
        return assembly.finish(inputs, assembly.output_layer(config, self.units)(x))

    def losses(self, outputs: tf.Tensor, batch: Values) -> Losses:
        ids = batch["nodes"][:, : tf.shape(outputs)[1]]
        smoothing = self.config.label_smoothing
        return losses.summed(outputs, ids, smoothing, ids >= 0, self.class_weights(), batch.get("weight"))

    def infer(self, network: Network, values: Values, batch: Values) -> dict[str, tf.Tensor]:
        logits = network.infer(values, batch)
        if "nodes" not in batch:
            return {"output": logits[:, 0]}
        hits = tf.argmax(logits, -1, tf.int32) == batch["nodes"][:, : tf.shape(logits)[1]]
        return {"output": logits[:, 0], "hits": tf.reduce_sum(tf.cast(hits, tf.int32), axis=1)}

    def measure(self, outputs: Outputs, examples: Examples, calibration: Calibration, detail: bool) -> Measured:
        counts = np.count_nonzero(examples["nodes"] >= 0, axis=1)
        nodes = Estimate.ratio(outputs["hits"], counts, examples.given_weights)
        roots = super().measure(outputs, examples, calibration, detail)
        accuracy = metrics.mean(outputs["hits"], examples.given_weights, counts)
        return Measured(
            roots.scores | {"node_accuracy": accuracy}, lambda: roots.estimates() | {"node_accuracy": nodes}
        )
