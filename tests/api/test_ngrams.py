"""--model=ngrams, which is the default for few or long texts."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

import trainer
from tests.problems import write_tags
from tests.support import assert_same_bits, results, tensors, write_csv
from trainer.config.errors import InputError
from trainer.encoders import ngrams
from trainer.encoders.ngrams import NgramEncoder
from trainer.models.bags import TfIdf

FILLER = [f"word{n}" for n in range(20)]


def write_documents(path, endings=("not good but bad", "not bad but good")):
    """Only the order of the last words tells the label, and they come after more than 512 others."""
    random, rows = np.random.default_rng(0), range(120)
    texts = [" ".join([*random.choice(FILLER[:4], 520), endings[row % 2]]) for row in rows]
    prices = random.random(len(rows)).round(3)
    return write_csv(path, {"text": texts, "price": prices, "label": [("bad", "good")[row % 2] for row in rows]})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("documents")
    data = write_documents(folder / "documents.csv")
    trainer.train(data=data, target="label", logdir=folder / "run", max_steps=100, save_every=40, learning_rate=0.02)
    return folder / "run"


def test_a_document_is_read_to_its_end_by_predict_and_by_an_export(run, tmp_path):
    assert results(run)["test"]["accuracy"] == 1
    texts = ["word1 " * 30_000 + "Not bad but good", "word2 not good but bad", "", "好 \0 qqq"]
    expected = trainer.predict(run, {"text": texts, "price": [0.5] * 4})
    assert expected["prediction"][:2] == ["good", "bad"]
    serve = tf.saved_model.load(trainer.export(run, tmp_path / "served")["path"])
    for text, probability in zip(texts, expected["probability"], strict=True):  # alone, with no padding
        answer = serve.signatures["serving_default"](text=tf.constant([text]), price=tf.constant([0.5], tf.float64))
        assert answer["probabilities"].numpy().max() == pytest.approx(probability, abs=1e-5)


def test_a_resume_is_bit_for_bit(run, tmp_path):
    resumed = shutil.copytree(run, tmp_path / "resumed")
    (resumed / "checkpoints" / "ckpt-100.json").unlink()
    trainer.train(logdir=resumed, summaries=False)
    assert_same_bits(tensors(resumed), tensors(run))


@pytest.mark.usefixtures("graphs_as_traced")
def test_init_from_learns_new_ngrams_and_keeps_the_model(run, train, tmp_path):
    settings = dict(data=write_documents(tmp_path / "new.csv", ("awful", "superb")), target="label", init_from=run)
    later = train(**settings, max_steps=60, learning_rate=0.02)
    texts = {"text": ["superb", "awful", "not bad but good", "not good but bad"], "price": [0.5] * 4}
    assert trainer.predict(later, texts)["prediction"] == ["good", "bad"] * 2
    with pytest.raises(InputError, match="shares no weights"):
        train(**settings, model="lstm")


def test_what_it_cannot_do_is_refused(train, customers, tmp_path):
    for settings, message in [
        (dict(data=customers, target="churn"), "reads text, and this data has none"),
        (write_tags(tmp_path), "cannot tag"),
        (dict(data=customers, target="churn", max_length=99), "--max_length does not apply"),
    ]:
        with pytest.raises(InputError, match=message):
            train(**settings, model="ngrams")


def test_the_kinds_of_ngrams():
    found = NgramEncoder(["text"], "word", True, 9, [], [], spelt=True).ngrams(tf.constant(["A café, 很好", ""]))
    assert [[ngram.decode() for ngram in kind[0].numpy()] for kind in found] == [
        ["a", "café", ",", "很", "好"],
        ["<s> a", "a café", "café ,", ", 很", "很 好", "好 </s>"],
        [" <caf", " café", " afé>"],
        [", 很 好"],
    ]


@pytest.mark.usefixtures("graphs_as_traced")
def test_weights_are_tf_idf_and_a_huge_text_keeps_its_commonest_ngrams(train, tmp_path, monkeypatch):
    monkeypatch.setattr(ngrams, "LEAST_WIDTH", 1)
    monkeypatch.setattr(ngrams, "WIDTH_OVER_MEAN", 1)
    data = write_csv(tmp_path / "t.csv", {"text": ["a a b", "a c", "a b d"], "y": [0.5, 1.5, 2.5]})
    alone = dict(validation_fraction=0, test_fraction=0, column_types="text:text", task="regression")
    run = train(data=data, target="y", max_steps=1, **alone)
    (stored,) = json.loads((run / "fitted.json").read_text())["encoders"]
    encoder = NgramEncoder.from_json(stored["fitted"])
    ids = encoder.encode_texts(tf.constant(["q b b q a q", "a a b d a c a b"]))
    short, huge = encoder.tokens(ids.numpy())
    assert short == ["\n", "a", "b"]
    assert huge[:5] == ["\n", "<s> a", "a", "a b", "b"] and len(huge) == 1 + encoder.max_length < 12
    idf = np.array([1, 1, 1 + np.log(4 / 3)])  # 1 + log((1 + texts) / (1 + texts with it)), and 1 for the start
    weights = TfIdf(encoder.idf)(ids)[0].numpy()
    np.testing.assert_allclose(weights, np.pad(idf / np.linalg.norm(idf), (0, len(huge) - 3)), atol=0.01)
