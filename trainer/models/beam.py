"""Beam search as one TensorFlow loop. Greedy decoding is a beam of one."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from trainer.data.tokens import BOUNDARY, PAD

NEVER = -1e9
# (state [batch * beams, width], the last tokens [batch * beams, 1]) -> (logits [batch * beams, 1, tokens], state)
Advance = Callable[[tf.Tensor, tf.Tensor], tuple[tf.Tensor, tf.Tensor]]


def search(advance: Advance, state: tf.Tensor, beams: int, most_steps: int) -> tf.Tensor:
    """[batch, time] ids, padded, without the closing boundary. The best mean log-probability per token wins.

    A finished beam can only add padding, at no cost, so an example is not affected by those that go on.
    """
    batch, width = tf.shape(state)[0], state.shape[1]

    def step(ids: tf.Tensor, scores: tf.Tensor, state: tf.Tensor) -> Any:
        logits, state = advance(state, tf.reshape(ids[..., -1], [-1, 1]))
        size = logits.shape[-1]
        log_p = tf.reshape(tf.nn.log_softmax(logits), [batch, beams, size])
        writing = log_p + tf.cast(tf.range(size) < BOUNDARY, tf.float32) * NEVER  # neither padding nor unknown
        options = tf.where(_finished(ids)[..., None], tf.one_hot(PAD, size, 0.0, NEVER), writing)
        scores, chosen = tf.math.top_k(tf.reshape(scores[..., None] + options, [batch, -1]), beams)
        ids, state = (
            tf.gather(x, chosen // size, batch_dims=1) for x in (ids, tf.reshape(state, [batch, beams, width]))
        )
        return tf.concat([ids, (chosen % size)[..., None]], 2), scores, tf.reshape(state, [-1, width])

    ids, scores, _ = tf.while_loop(
        lambda ids, *_: ~tf.reduce_all(_finished(ids)),
        step,
        (
            tf.fill([batch, beams, 1], BOUNDARY),
            tf.one_hot(tf.zeros([batch], tf.int32), beams, 0.0, NEVER),
            tf.repeat(state, beams, 0),
        ),
        shape_invariants=tuple(map(tf.TensorShape, ([None, beams, None], [None, beams], [None, width]))),
        maximum_iterations=most_steps,
    )
    lengths = tf.reduce_sum(tf.cast(ids[..., 1:] != PAD, tf.float32), axis=2)
    best = tf.gather(ids[..., 1:], tf.argmax(scores / tf.maximum(lengths, 1), axis=1), batch_dims=1)
    return tf.where(best == BOUNDARY, PAD, best)


def _finished(ids: tf.Tensor) -> tf.Tensor:
    return tf.reduce_any(ids[..., 1:] == BOUNDARY, axis=2)
