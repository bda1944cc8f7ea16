"""The pretrained models compute what `transformers` does on PyTorch."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tests import pretrained
from tests.support import with_hub
from trainer.config.architectures import ARCHITECTURES
from trainer.data.pretrained import cache, hub
from trainer.data.pretrained.folder import ModelFolder
from trainer.data.pretrained.tokenizers import tokenizer_of
from trainer.encoders.finetuned import FinetunedTextEncoder, FinetunedWordEncoder
from trainer.models.backbones import texts
from trainer.models.backbones.images import image_backbone
from trainer.models.backbones.texts import TextBackbone, WordBackbone

ANSWERS = json.loads(Path(__file__).with_name("pretrained_answers.json").read_text())
REAL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def reading(kind):
    return [name for name, architecture in ARCHITECTURES.items() if architecture.reads == kind]


def tiny(folder, kind):
    return hub.find(str(pretrained.write_model(folder / kind, kind)))


def downloaded(name, weights):
    """In another process, since this one is kept from the Hub."""
    code = f"from trainer.data.pretrained import hub; m = hub.find({name!r}); {weights} and hub.fetch_weights(m)"
    done = subprocess.run([sys.executable, "-c", f"{code}; print(m.path)"], env=with_hub(), capture_output=True)
    if b"Unavailable: " in done.stderr:
        pytest.skip(done.stderr.decode().splitlines()[-1])
    assert done.returncode == 0, done.stderr
    return ModelFolder(name, Path(done.stdout.decode().strip()))


def ids_by(tokenizer, texts=pretrained.TEXTS):
    return [[tokenizer.first, *ids, tokenizer.last] for ids in tokenizer(tf.constant(texts)).to_list()]


def encoder(kind, model, columns=("text",)):
    return kind(list(columns), model.name, None, {}, folder=model.path)


def features(model, texts, tuned=0, training=False):
    reader = encoder(FinetunedTextEncoder, model)
    return TextBackbone(model, reader.ends, tuned)(reader.encode({"text": tf.constant(texts)}), training=training)


def assert_reads_texts_as(model, expected):
    tokenizer = tokenizer_of(model)
    assert ids_by(tokenizer) == expected["ids"]
    by_word = [ids or [tokenizer.unknown] for ids in expected["words"]]
    assert tokenizer.words(tf.constant(pretrained.SPLIT)).to_list() == by_word
    np.testing.assert_allclose(features(model, pretrained.TEXTS)[:, :16], expected["features"], atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", [*reading("image"), "resnet-basic"])
def test_image_features_at_the_models_own_size_and_at_another(tmp_path, kind):
    model = tiny(tmp_path, kind)
    assert model.image_size == pretrained.IMAGE_SIZES[0]
    for tuned, (size, expected) in enumerate(zip(pretrained.IMAGE_SIZES, ANSWERS[kind], strict=True)):
        found = image_backbone(model, list(size), tuned)(pretrained.images(size))
        np.testing.assert_allclose(found, expected, atol=1e-4, rtol=0)


def test_a_grey_image_is_read_as_three_equal_channels(tmp_path):
    backbone, grey = image_backbone(tiny(tmp_path, "dinov2"), [16, 16]), pretrained.images((16, 16))[..., :1]
    np.testing.assert_array_equal(backbone(grey), backbone(grey.repeat(3, axis=3)))


@pytest.mark.parametrize("kind", reading("text"))
def test_token_ids_and_text_features(tmp_path, kind):
    assert_reads_texts_as(tiny(tmp_path, kind), ANSWERS[kind])


def test_texts_are_read_alike_in_training_and_in_many_passes(tmp_path, monkeypatch):
    model, expected = tiny(tmp_path, "bert"), ANSWERS["bert"]["features"]
    np.testing.assert_allclose(features(model, pretrained.TEXTS, 1, training=True), expected, atol=1e-4)
    monkeypatch.setattr(texts, "PASS_TOKENS", 30)
    np.testing.assert_allclose(features(model, pretrained.TEXTS), expected, atol=1e-4)


def test_byte_level_bpe_splits_at_spaces_and_contractions(tmp_path):
    assert ids_by(tokenizer_of(tiny(tmp_path, "roberta")), pretrained.SPACED) == ANSWERS["roberta"]["spaced"]


def test_a_real_model():
    model = downloaded(REAL, weights=True)
    assert (model.licence, len(model.revision), model.most_tokens) == ("apache-2.0", 40, 256)
    assert_reads_texts_as(model, ANSWERS[REAL])


def test_a_real_sentencepiece_tokenizer():
    assert ids_by(tokenizer_of(downloaded(MULTILINGUAL, weights=False))) == ANSWERS[MULTILINGUAL]


def test_a_long_text_is_the_mean_of_its_pieces(tmp_path):
    words = np.random.default_rng(0).choice(pretrained.WORDS[:8], 50)  # a piece holds 22
    texts = [" ".join(part) for part in (words[:17], words, words[17:34], words[34:])]
    first, whole, *rest = features(tiny(tmp_path, "bert"), texts).numpy()
    np.testing.assert_allclose(whole, np.average([first, *rest], axis=0, weights=[19, 19, 18]), atol=1e-5)


def test_several_texts_are_joined_by_the_separator(tmp_path):
    reader = encoder(FinetunedTextEncoder, tiny(tmp_path, "bert"), "ab")
    ids = reader.encode({"a": tf.constant(["the food", ""]), "b": tf.constant(["good", "bad"])})[..., 0].numpy()
    spelt = [[pretrained.VOCABULARY[it - 1] for it in row if it] for row in ids]
    assert spelt == [["the", "food", "[SEP]", "good"], ["[SEP]", "bad"]]


def test_a_word_is_the_mean_of_its_tokens_and_its_case(tmp_path):
    model = tiny(tmp_path, "bert")
    reader = encoder(FinetunedWordEncoder, model)
    sentences = [pretrained.TAGGED, "", "12 good", " ".join(["good"] * 30)]  # the last takes two pieces
    vectors = WordBackbone(model, reader.ends)(reader.encode({"text": tf.constant(sentences)})).numpy()
    np.testing.assert_allclose(vectors[0, :4, : pretrained.WIDTH], ANSWERS["bert"]["tagged"], atol=1e-4)
    assert vectors[0, :4, pretrained.WIDTH :].argmax(1).tolist() == [3, 1, 4, 2]
    assert vectors[2, :2, pretrained.WIDTH :].argmax(1).tolist() == [0, 1]
    assert not vectors[1].any()
    np.testing.assert_allclose(vectors[3, :15], vectors[3, 15:], atol=1e-5)


def test_the_cache_survives_damage_and_drops_what_was_unused_for_longest(tmp_path, monkeypatch):
    monkeypatch.setenv("TRAINER_CACHE", str(tmp_path))
    files = {name: tmp_path / "features" / f"{name}.npz" for name in "abc"}
    for age, name in enumerate(files):
        cache.cached(name, lambda: np.ones(1000))
        os.utime(files[name], (age, age))
    assert cache.cached("a", lambda: np.zeros(1000)).all()
    monkeypatch.setattr(cache, "MOST_BYTES", 20_000)
    cache.trim()
    assert [name for name, path in files.items() if path.exists()] == ["a", "c"]
    content = files["a"].read_bytes()
    files["a"].write_bytes(content[:4000] + b"?" + content[4001:])
    assert not cache.cached("a", lambda: np.zeros(1000)).any()
    monkeypatch.setenv("TRAINER_CACHE", str(files["a"]))  # where nothing can be written
    assert cache.cached("a", lambda: np.ones(1000)).all()
