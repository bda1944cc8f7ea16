import numpy as np
import pytest

from trainer.heads import thresholds


def calibrated(random, rows, centres):
    logits = random.normal(centres, 2, (rows, len(centres)))
    return logits, logits + random.logistic(size=logits.shape) > 0


def mean_f1(chosen, truth):
    return np.mean(2 * (chosen & truth).sum(axis=0) / (chosen.sum(axis=0) + truth.sum(axis=0)))


def test_with_plenty_of_examples_the_threshold_is_half_the_best_f1():
    """Lipton et al. 2014, for calibrated probabilities."""
    logits, truth = calibrated(np.random.default_rng(0), 100_000, [-5, 0])
    chosen = thresholds.choose(logits.T, truth.T, np.ones(len(truth)))
    for own, has, threshold in zip(logits.T, truth.T, chosen, strict=True):
        assert 1 / (1 + np.exp(-threshold)) == pytest.approx(mean_f1(own >= threshold, has) / 2, abs=0.04)


def test_a_small_split_beats_both_a_half_and_each_labels_own_best():
    random, centres = np.random.default_rng(0), np.linspace(-6, -2, 20)
    (logits, truth), (fresh, fresh_truth) = calibrated(random, 150, centres), calibrated(random, 20_000, centres)
    own = [max(z, key=lambda t: mean_f1(z >= t, has)) for z, has in zip(logits.T, truth.T, strict=True)]
    chosen = thresholds.choose(logits.T, truth.T, np.ones(150))
    assert mean_f1(fresh >= chosen, fresh_truth) > 0.02 + max(mean_f1(fresh >= t, fresh_truth) for t in (0, own))


@pytest.mark.parametrize("truth", [[False, False], [False, True]])
def test_examples_that_do_not_tell_leave_even_odds(truth):
    assert thresholds.choose([np.array([-6.0, 5])], [np.array(truth)], np.ones(2)) == pytest.approx([0])
