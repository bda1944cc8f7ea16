import itertools

import numpy as np
import pytest
import tensorflow as tf

from trainer.data.tokens import BOUNDARY
from trainer.models import decoding

TOKENS, STEPS = 5, 4  # so two words and the boundary can be written


@pytest.mark.parametrize("seed", range(4))
def test_greedy_follows_the_likeliest_and_a_wide_beam_finds_the_best(seed):
    """The model is a table by example, position and last token. The cache holds the first two."""
    log_p = tf.nn.log_softmax(np.random.default_rng(seed).normal(0, 2, (3, STEPS, TOKENS, TOKENS)).astype("f")).numpy()

    def step(cache, last):
        example, (position,) = cache["example"], cache["position"]
        return tf.gather_nd(log_p, tf.stack([example, position, last], 1)), cache | {"position": [position + 1]}

    def decode(beams):
        cache = {"example": tf.range(3), "position": [tf.zeros(3, tf.int32)]}
        rows = decoding.best_answers(decoding.decode(step, cache, tf.fill([3], BOUNDARY), STEPS, beams)).numpy()
        return [row[row > 0].tolist() for row in rows]

    def mean_log_p(table, words):
        path = [BOUNDARY, *words, BOUNDARY][: STEPS + 1]
        return np.mean([table[step, a, b] for step, (a, b) in enumerate(itertools.pairwise(path))])

    def greedy(table):
        path = [BOUNDARY]
        while len(path) <= STEPS and BOUNDARY not in path[1:]:
            path.append(table[len(path) - 1, path[-1], BOUNDARY:].argmax() + BOUNDARY)
        return [token for token in path if token != BOUNDARY]

    every = [list(words) for length in range(STEPS + 1) for words in itertools.product((3, 4), repeat=length)]
    assert decode(1) == list(map(greedy, log_p))
    assert decode(len(every)) == [max(every, key=lambda words: mean_log_p(table, words)) for table in log_p]


@pytest.mark.parametrize("top_k", [TOKENS, 2])
def test_sampling_follows_the_tempered_probabilities(top_k):
    logits, steps, temperature = np.array([9, 9, 0.0, 1, 2], "f"), 3000, 0.7
    noise = tf.constant(temperature * np.random.default_rng(0).gumbel(size=(steps, TOKENS)), tf.float32)
    perturb = decoding.sampling(noise, tf.constant(top_k))
    drawn = tf.function(decoding.decode, autograph=False)(
        lambda cache, last: (tf.constant(logits[None]), cache), [], tf.constant([BOUNDARY]), steps, 1, False, perturb
    )
    weights = np.exp(logits / temperature) * (np.arange(TOKENS) >= max(BOUNDARY, TOKENS - top_k))
    shares = np.bincount(drawn.ids[0, 0, 1:], minlength=TOKENS) / steps
    assert shares == pytest.approx(weights / weights.sum(), abs=0.025)
