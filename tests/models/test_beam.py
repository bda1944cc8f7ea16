import itertools

import numpy as np
import pytest
import tensorflow as tf

from trainer.data.tokens import BOUNDARY
from trainer.models import beam

TOKENS, STEPS = 5, 4  # so two words and the boundary can be written


@pytest.mark.parametrize("seed", range(4))
def test_greedy_follows_the_likeliest_and_a_wide_beam_finds_the_best(seed):
    """The model is a table by example, position and last token. The state holds the first two."""
    log_p = tf.nn.log_softmax(np.random.default_rng(seed).normal(0, 2, (3, STEPS, TOKENS, TOKENS)).astype("f")).numpy()

    def advance(state, last):
        return tf.gather_nd(log_p, tf.concat([tf.cast(state, tf.int32), last], 1))[:, None], state + [0, 1]  # noqa: RUF005

    def decode(beams):
        rows = beam.search(advance, tf.constant([[0.0, 0], [1, 0], [2, 0]]), beams, STEPS).numpy()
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
