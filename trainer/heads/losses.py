"""Cross-entropy, for one label per example or one per token."""

import tensorflow as tf

from trainer.heads.base import Losses


def cross_entropy(logits: tf.Tensor, ids: tf.Tensor, smoothing: float = 0) -> tuple[tf.Tensor, tf.Tensor]:
    """[..., classes] and [...] -> the loss with label smoothing, and without it."""
    classes = logits.shape[-1]
    flat, flat_ids = tf.reshape(logits, [-1, classes]), tf.reshape(ids, [-1])
    if smoothing:
        wanted = tf.one_hot(flat_ids, classes, 1 - smoothing + smoothing / classes, smoothing / classes)
        objective = tf.nn.softmax_cross_entropy_with_logits(wanted, flat)
        margin = tf.gather(flat, flat_ids, batch_dims=1) - tf.reduce_mean(flat, 1)
        plain = tf.stop_gradient(objective - smoothing * margin)
    else:
        objective = plain = tf.nn.sparse_softmax_cross_entropy_with_logits(flat_ids, flat)
    return tf.reshape(objective, tf.shape(ids)), tf.reshape(plain, tf.shape(ids))


def summed(
    logits: tf.Tensor,
    ids: tf.Tensor,
    smoothing: float,
    counted: tf.Tensor | None = None,
    class_weights: tf.Tensor | None = None,
    row_weights: tf.Tensor | None = None,
) -> Losses:
    """Over the places where `counted` holds, which is all by default."""
    share = 1.0 if counted is None else tf.cast(counted, tf.float32)
    if row_weights is not None:
        share *= row_weights if ids.shape.rank == 1 else row_weights[:, None]
    ids = tf.maximum(ids, 0)
    objective, plain = cross_entropy(logits, ids, smoothing)
    if class_weights is not None:
        objective *= tf.gather(class_weights, ids)
    right = tf.cast(tf.argmax(logits, -1, tf.int32) == ids, tf.float32)
    curves = {"loss": tf.reduce_sum(plain * share), "accuracy": tf.reduce_sum(right * share)}
    return Losses(tf.reduce_sum(objective * share), curves)


def per_row(logits: tf.Tensor, ids: tf.Tensor, counted: tf.Tensor) -> tf.Tensor:
    """Each sequence's summed loss."""
    return tf.reduce_sum(tf.where(counted, cross_entropy(logits, tf.maximum(ids, 0))[1], 0.0), axis=1)
