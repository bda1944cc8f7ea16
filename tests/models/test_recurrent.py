"""Our cells and loop against Keras's layers: values and gradients."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from trainer.models.cells import CELLS
from trainer.models.recurrent import Recurrent
from trainer.models.scan import WIDE_BATCH

NORMAL = {"type": "normal", "stddev": 0.5}
STARTS = dict.fromkeys(("initializer", "bias_initializer", "recurrent_initializer"), NORMAL)


def values_and_gradients(layer, x, counted=1.0, **options):
    variables = [weight.value for weight in layer.trainable_weights]
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = layer(x, training=True, **options) * counted
        loss = tf.reduce_sum(tf.sin(3 * y))
    return [y, *tape.gradient(loss, [x, *variables])]


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize(
    ("batch", "sequences", "both_ways", "unroll"),
    [(WIDE_BATCH, False, True, False), (3, True, True, False), (3, True, True, True), (3, False, False, True)],
)
def test_against_keras(cell, batch, sequences, both_ways, unroll):
    x = tf.constant(np.random.default_rng(0).normal(size=(batch, 5, 4)), tf.float32)
    ours = Recurrent(cell, 6, STARTS, sequences, both_ways, unroll)
    theirs = CELLS[cell].layer(6, return_sequences=sequences)
    theirs = keras.layers.Bidirectional(theirs) if both_ways else theirs
    ours.build(x.shape)
    theirs.build(x.shape)
    theirs.set_weights(ours.get_weights())

    expected = values_and_gradients(theirs, x)
    found = tf.function(values_and_gradients, autograph=False)(ours, x)
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5 * np.abs(b).max())
    np.testing.assert_allclose(ours(x), expected[0], atol=1e-5)
    for direction in ours.directions:
        direction.native = True  # the path that a GPU takes
    np.testing.assert_allclose(ours(x), expected[0], atol=1e-5)


@pytest.mark.parametrize(("cell", "sequences"), [("rnn", True), ("gru", False), ("lstm", True)])
def test_padding_changes_nothing(cell, sequences):
    """Through this much padding, a gradient that was let grow would overflow."""
    random, lengths = np.random.default_rng(0), [1, 4]
    x = tf.constant(random.normal(size=(2, 400, 4)), tf.float32)
    token_mask = tf.sequence_mask(lengths, 400)
    counted = tf.cast(token_mask, tf.float32)[..., None] if sequences else 1.0
    ours = Recurrent(cell, 6, STARTS | {"recurrent_initializer": {"type": "orthogonal", "gain": 4}}, sequences, True)
    theirs = keras.layers.Bidirectional(CELLS[cell].layer(6, return_sequences=sequences))
    ours.build(x.shape)
    theirs.build((None, None, 4))
    theirs.set_weights(ours.get_weights())

    alone = [values_and_gradients(theirs, x[row : row + 1, :length]) for row, length in enumerate(lengths)]
    y, dx, *d_weights = tf.function(values_and_gradients, autograph=False)(ours, x, counted, token_mask=token_mask)
    for direction in ours.directions:
        direction.native = True
    for found, part in ((y, 0), (dx, 1), (ours(x[:, :7], token_mask=token_mask[:, :7]), 0)):
        for row, length in enumerate(lengths):
            own = found[row, :length] if found.ndim == 3 else found[row]
            np.testing.assert_allclose(own, alone[row][part][0], rtol=1e-3, atol=1e-4)
    assert not dx[~token_mask].numpy().any()
    for found, *shares in zip(d_weights, *(each[2:] for each in alone), strict=True):
        np.testing.assert_allclose(found, sum(shares), rtol=1e-3, atol=1e-3)
