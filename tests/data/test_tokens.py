import gzip

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from trainer.config.errors import InputError
from trainer.data import tokens, vectors, words
from trainer.data.batches import Examples, Order


def split(text, *how):
    return [token.decode() for token in tokens.split(tf.constant([text]), *how).to_list()[0]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It's 4.5%,\xa0naïve!", "It ' s 4 . 5 % , naïve !"),
        ("很好吃，iPhone15も好き。", "很 好 吃 ， iPhone15 も 好 き 。"),
        ("Привет мир", "Привет мир"),
        ("नमस्ते दुनिया", "नमस्ते दुनिया"),
        ("안녕 세상", "안녕 세상"),
        ("กินข้าว", "กิ น ข้ า ว"),
        ("می\u200cخواهم", "می\u200cخواهم"),
        ("", ""),
    ],
)
def test_words_in_any_script(text, expected):
    assert split(text, "word") == expected.split()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text("ab,.'好é-\n😀", min_size=1, max_size=5), max_size=5), st.sampled_from(["word", "char"]))
def test_reversible_tokens_give_the_text_back(words, tokenizer):
    text = " ".join(words)
    assert tokens.join(tf.constant(split(text, tokenizer, True), tf.string), tokenizer).numpy().decode() == text


def test_spellings():
    found = tokens.spellings(tf.constant(["Überall", "B-52"])).numpy().astype(object)
    assert [part.decode() for part in found[0]] == [
        "überall",
        " -l",
        " -ll",
        " -all",
        " -rall",
        " üb-",
        " übe-",
        " =Xx",
    ]
    assert found[1, -1] == b" =X-d"


def test_bucketing_keeps_each_pass_whole_and_cuts_the_padding():
    lengths = np.random.default_rng(0).integers(1, 50, 1003)
    text = (np.arange(50) < lengths[:, None])[..., None].astype(np.int32)
    rows = Order(Examples({"text": text}, np.arange(1003), ("text",)), 10, seed=1).rows(0, 301)
    assert (np.sort(rows.ravel()[: 3 * 1003].reshape(3, -1)) == np.arange(1003)).all()
    assert lengths[rows].max(axis=1).mean() < 1.15 * lengths.mean()


@pytest.mark.parametrize("header", ["", "3 2\n"])
def test_vectors(tmp_path, header):
    path = tmp_path / "vectors.gz"
    path.write_bytes(gzip.compress(f"{header}Cat 1 2 \r\ncat 3 4\r\nDog -1e-1 6\r\nbad 1 x\r\n".encode()))
    found = vectors.read(str(path), {"cat", "dog", "emu"})
    assert {word: vector.tolist() for word, vector in found.items()} == {"cat": [3, 4], "dog": [pytest.approx(-0.1), 6]}
    with pytest.raises(InputError, match=f"line {4 + bool(header)} is not a word and 2 numbers"):
        vectors.read(str(path), {"bad"})


@pytest.mark.parametrize("reversible", [False, True])
@pytest.mark.parametrize("tokenizer", ["word", "char", "space"])
def test_counting_without_tensorflow_agrees_with_splitting(tokenizer, reversible):
    texts = ["", "It's a_b, 3.5!\n", " two \n\n lines\r\n", "नमस्ते दुनिया", "今日は ไทยง่าย", "a\xa0b\tc\u200dd 🙂"]
    lengths = tokens.split(tf.constant(texts), tokenizer, reversible).row_lengths().numpy().tolist()
    assert [words.count(text, tokenizer, reversible) for text in texts] == lengths
