"""The one loop that writes text: greedy, with beams, or by sampling."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from trainer.data.tokens import BOUNDARY, PAD

NEVER = -1e9

Cache = Any  # tensors in any nesting, each [batch * beams, ...], with None in its shape for an axis that grows
# (cache, the last tokens [batch * beams]) -> (the logits of the next [batch * beams, vocabulary], cache)
Step = Callable[[Cache, tf.Tensor], tuple[tf.Tensor, Cache]]
Perturb = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # (the step's number, its scores) -> the scores to choose by


class Beams(NamedTuple):
    ids: tf.Tensor  # [batch, beams, time], from the token that was given
    scores: tf.Tensor  # [batch, beams]
    cache: Cache


def decode(
    step: Step,
    cache: Cache,
    first: tf.Tensor,
    steps: int | tf.Tensor,
    beams: int = 1,
    ends: bool = True,
    perturb: Perturb = lambda number, scores: scores,
) -> Beams:
    """Extends the tokens `first` [batch] by at most `steps`, keeping the likeliest `beams`. One beam is greedy.

    With `ends`, the boundary token finishes a beam. It can then only add padding, at no cost, so an example is
    not affected by those that go on. Neither padding nor the unknown token is ever chosen otherwise.
    """
    batch = tf.shape(first)[0]

    def finished(ids: tf.Tensor) -> tf.Tensor:
        return tf.reduce_any(ids[..., 1:] == BOUNDARY, axis=2) & ends

    def extend(ids: tf.Tensor, scores: tf.Tensor, cache: Cache) -> Any:
        logits, cache = step(cache, tf.reshape(ids[..., -1], [-1]))
        size = logits.shape[-1]
        log_p = tf.reshape(tf.nn.log_softmax(logits), [batch, beams, size])
        writing = perturb(tf.shape(ids)[2] - 1, log_p + tf.cast(tf.range(size) < BOUNDARY, tf.float32) * NEVER)
        options = tf.where(finished(ids)[..., None], tf.one_hot(PAD, size, 0.0, NEVER), writing)
        scores, chosen = tf.math.top_k(tf.reshape(scores[..., None] + options, [batch, -1]), beams)
        if beams > 1:
            parents = tf.reshape(chosen // size + beams * tf.range(batch)[:, None], [-1])
            ids = tf.gather(ids, chosen // size, batch_dims=1)
            cache = tf.nest.map_structure(lambda part: tf.gather(part, parents), cache)
        return tf.concat([ids, (chosen % size)[..., None]], 2), scores, cache

    start = (
        tf.tile(first[:, None, None], [1, beams, 1]),
        tf.one_hot(tf.zeros([batch], tf.int32), beams, 0.0, NEVER),
        tf.nest.map_structure(lambda part: tf.repeat(part, beams, 0), cache),
    )
    shapes = (
        tf.TensorShape([None, beams, None]),
        tf.TensorShape([None, beams]),
        tf.nest.map_structure(lambda part: tf.TensorShape([None, *part.shape[1:]]), cache),
    )
    return Beams(
        *tf.while_loop(lambda ids, *_: ~tf.reduce_all(finished(ids)), extend, start, shapes, maximum_iterations=steps)
    )


def best_answers(beams: Beams) -> tf.Tensor:
    """[batch, time] ids, padded, without the closing boundary. The best mean log-probability per token wins."""
    ids = beams.ids[..., 1:]
    lengths = tf.reduce_sum(tf.cast(ids != PAD, tf.float32), axis=2)
    best = tf.gather(ids, tf.argmax(beams.scores / tf.maximum(lengths, 1), axis=1), batch_dims=1)
    return tf.where(best == BOUNDARY, PAD, best)


def sampling(noise: tf.Tensor, top_k: tf.Tensor) -> Perturb:
    """Samples among the `top_k` likeliest by the Gumbel-max trick.

    `noise` is [steps, vocabulary]: Gumbel draws times the temperature.
    """

    def perturb(number: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        def likeliest() -> tf.Tensor:
            return tf.where(scores < tf.math.top_k(scores, top_k).values[..., -1:], NEVER, scores)

        return tf.cond(top_k < scores.shape[-1], likeliest, lambda: scores) + noise[number]

    return perturb
