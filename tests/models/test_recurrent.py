"""Our cells and loop against Keras's layers: values and gradients."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from trainer.models.cells import CELLS
from trainer.models.recurrent import Recurrent

NORMAL = {"type": "normal", "stddev": 0.5}
STARTS = dict.fromkeys(("initializer", "bias_initializer", "recurrent_initializer"), NORMAL)


def values_and_gradients(layer, x, **options):
    variables = [weight.value for weight in layer.trainable_weights]
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = layer(x, training=True, **options)
        loss = tf.reduce_sum(tf.sin(3 * y))
    return [y, *tape.gradient(loss, [x, *variables])]


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize(
    ("sequences", "both_ways", "unroll"), [(False, False, False), (True, True, False), (False, True, True)]
)
def test_against_keras(cell, sequences, both_ways, unroll):
    x = tf.constant(np.random.default_rng(0).normal(size=(3, 5, 4)), tf.float32)
    ours = Recurrent(cell, 6, STARTS, sequences, both_ways, unroll)
    theirs = CELLS[cell].layer(6, return_sequences=sequences)
    theirs = keras.layers.Bidirectional(theirs) if both_ways else theirs
    ours.build(x.shape)
    theirs.build(x.shape)
    theirs.set_weights(ours.get_weights())

    expected = values_and_gradients(theirs, x)
    found = tf.function(values_and_gradients, autograph=False)(ours, x)
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(ours(x), expected[0], atol=1e-5)
    for direction in ours.directions:
        direction.native = True  # the path that a GPU takes
    np.testing.assert_allclose(ours(x), expected[0], atol=1e-5)
