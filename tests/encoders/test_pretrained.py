"""The pretrained models compute what `transformers` does on PyTorch."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tests import pretrained
from trainer.config.architectures import ARCHITECTURES
from trainer.config.errors import InputError
from trainer.data.pretrained import cache, hub
from trainer.data.pretrained.tokenizers import TOKENIZERS
from trainer.models.backbones import ImageBackbone, TextBackbone

ANSWERS = json.loads(Path(__file__).with_name("pretrained_answers.json").read_text())
REAL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def reading(kind):
    return [name for name, architecture in ARCHITECTURES.items() if architecture.reads == kind]


def tiny(folder, kind):
    return hub.find(str(pretrained.write_model(folder / kind, kind)))


def downloaded(get, name):
    try:
        return get(name)
    except InputError as error:
        pytest.skip(str(error))


def ids_by(tokenizer, texts=pretrained.TEXTS):
    return [[tokenizer.first, *ids, tokenizer.last] for ids in tokenizer(tf.constant(texts)).to_list()]


def assert_reads_texts_as(backbone, expected):
    texts = tf.constant(pretrained.TEXTS)
    assert ids_by(backbone.tokenizer) == expected["ids"]
    by_word = [ids or [backbone.tokenizer.unknown] for ids in expected["words"]]
    assert backbone.tokenizer.words(tf.constant(pretrained.SPLIT)).to_list() == by_word
    np.testing.assert_allclose(backbone.features(texts)[:, :16], expected["features"], atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", reading("image"))
def test_image_features_at_the_models_own_size_and_at_another(tmp_path, kind):
    model = tiny(tmp_path, kind)
    assert model.image_size == pretrained.IMAGE_SIZES[0]
    for size, expected in zip(pretrained.IMAGE_SIZES, ANSWERS[kind], strict=True):
        found = ImageBackbone(model, [*size, 3]).features(pretrained.images(size))
        np.testing.assert_allclose(found, expected, atol=1e-4, rtol=0)


def test_a_grey_image_is_read_as_three_equal_channels(tmp_path):
    backbone, grey = ImageBackbone(tiny(tmp_path, "dinov2"), [16, 16, 1]), pretrained.images((16, 16))[..., :1]
    np.testing.assert_array_equal(backbone.features(grey), backbone.features(grey.repeat(3, axis=3)))


@pytest.mark.parametrize("kind", reading("text"))
def test_token_ids_and_text_features(tmp_path, kind):
    assert_reads_texts_as(TextBackbone(tiny(tmp_path, kind)), ANSWERS[kind])


def test_byte_level_bpe_splits_at_spaces_and_contractions(tmp_path):
    kind, described = tiny(tmp_path, "roberta").tokenizer
    assert ids_by(TOKENIZERS[kind](described), pretrained.SPACED) == ANSWERS["roberta"]["spaced"]


def test_a_real_model():
    model = downloaded(hub.with_weights, REAL)
    assert (model.licence, len(model.revision), model.most_tokens) == ("apache-2.0", 40, 256)
    assert_reads_texts_as(TextBackbone(model), ANSWERS[REAL])


def test_a_real_sentencepiece_tokenizer():
    kind, described = downloaded(hub.find, MULTILINGUAL).tokenizer
    assert ids_by(TOKENIZERS[kind](described)) == ANSWERS[MULTILINGUAL]


def test_a_long_text_is_the_mean_of_its_pieces(tmp_path):
    words = np.random.default_rng(0).choice(pretrained.WORDS[:8], 50)  # a piece holds 22
    texts = [" ".join(part) for part in (words[:17], words, words[17:34], words[34:])]
    first, whole, *rest = TextBackbone(tiny(tmp_path, "bert")).features(tf.constant(texts)).numpy()
    np.testing.assert_allclose(whole, np.mean([first, *rest], axis=0), atol=1e-5)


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
