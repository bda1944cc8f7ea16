import numpy as np
import pytest

from trainer.data import storage
from trainer.data.splits import Split
from trainer.data.table import Column, Table
from trainer.encoders.bins import Bins, Number
from trainer.encoders.numbers import Numbers
from trainer.heads import metrics


def test_auc_is_the_share_of_pairs_in_order():
    random = np.random.default_rng(0)
    scores, positive = random.integers(0, 5, 60), random.random(60) < 0.3
    pairs = [(a > b) + (a == b) / 2 for a in scores[positive] for b in scores[~positive]]
    assert metrics.auc(scores, positive) == pytest.approx(np.mean(pairs))
    assert metrics.auc(scores, positive & False) is None


def test_f1():
    labels, predicted = np.array([0, 0, 1, 1, 1, -1]), np.array([0, 1, 1, 1, 0, 1])
    assert metrics.f1(labels, predicted, 2, positive=1) == pytest.approx(4 / 7)
    assert metrics.f1(labels, predicted, 3, positive=None) == pytest.approx((1 / 2 + 4 / 7) / 2)


@pytest.mark.parametrize("truth", [0.4, 1, 3])
def test_the_temperature_is_recovered(truth):
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (20_000, 4))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    assert metrics.temperature(logits * truth, labels) == pytest.approx(truth, rel=0.03)


def test_a_few_faultless_examples_do_not_make_a_model_certain():
    assert metrics.temperature(np.array([[2.0, 0], [0, 2], [2, 0]]), np.array([0, 1, 0])) > 0.8


def test_numbers_are_encoded_by_their_quantiles():
    values = np.append(np.exp(np.arange(101.0) / 5), np.nan)
    feature = Number.fit(Split(Table("t", {"x": Column("number", values)}), np.arange(102)), "x", bins=4)
    bins = Bins([feature], "bins")

    def encode(values):
        return Numbers(["x"], [feature]).encode({"x": values})

    middle = (values[25] + values[50]) / 2
    found = np.array(bins(encode(np.array([values[0], middle, 1e15, np.nan]))))
    progress = found[:3, :4] + feature.means
    np.testing.assert_allclose(progress, [[0, 0, 0, 0], [1, 0.5, 0, 0], [1, 1, 1, 1]], atol=1e-4)
    assert found[3].tolist() == [0, 0, 0, 0, 1]
    np.testing.assert_allclose(np.mean(bins(encode(values[:-1])), axis=0), 0, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 7])
def test_scores_in_chunks_are_those_of_the_whole(classes, monkeypatch):
    random = np.random.default_rng(0)
    values, labels = random.integers(-2, 3, (300, classes)).astype("f"), random.integers(-1, min(classes, 6), 300)
    log_p = metrics.log_softmax(values / np.float32(2))
    ranked = {1: log_p[:, 1] - log_p[:, 0]} if classes == 2 else dict(enumerate(log_p.T[:6]))
    pairs = [np.sign(s[labels == c, None] - s[labels != c]) for c, s in ranked.items()]
    monkeypatch.setattr(storage, "IN_MEMORY_BYTES", 2000)
    logits = metrics.Logits(values, np.float32(2))
    predicted, log_likelihood = logits.predicted_and_log_likelihood(labels)
    assert predicted.tolist() == values.argmax(axis=1).tolist()
    assert logits.aucs(labels, log_likelihood) == pytest.approx([(signs.mean() + 1) / 2 for signs in pairs])


def test_the_temperature_follows_the_examples_that_weigh_something():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (2000, 3))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    labels[1000:] = 0
    weights = np.repeat([1e-9, 0], 1000)
    assert metrics.temperature(logits, labels, weights) == metrics.temperature(logits[:1000], labels[:1000])
