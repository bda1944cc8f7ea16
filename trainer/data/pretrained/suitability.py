"""Tells the inputs that a pretrained model knows: photos, and natural language, English or not."""

import numpy as np
import regex

from trainer.data.splits import Split
from trainer.data.words import LONG_TEXT, count

LEAST_COLOUR_SIDE, LEAST_GREY_SIDE = 32, 96  # a smaller image is a digit, a glyph or an icon
SAMPLED, MOST_LETTERS = 500, 1000  # texts, and characters of each
LEAST_WORDS = 3  # in a text, on average; fewer make a name or a code
# The commonest English words make up a third of running text. Some also occur in other languages, but far less often.
FUNCTION_WORDS = frozenset(
    regex.findall(
        r"\w+",
        """the and of to a in is it that for on with as at by from this be are was were been have has had not but or
        an i you he she we they my your his her our their what how why when which who can will would do does""",
    )
)
SHARED_WORDS = frozenset(["a", "i", "in", "an", "as", "do", "on", "to", "was", "is", "of", "for", "at", "he", "we"])
LEAST_FUNCTION_SHARE, LEAST_ENGLISH_TEXTS = 0.12, 0.75


def are_photos(shape: tuple[int, ...]) -> bool:
    height, width, channels = shape
    return min(height, width) >= (LEAST_GREY_SIDE if channels == 1 else LEAST_COLOUR_SIDE)


def sample(split: Split, column: str) -> list[str]:
    return split.texts(column, most=SAMPLED)


def is_language(texts: list[str], alone: bool) -> bool:
    """Mostly letters, in several words. `alone` is whether texts are all that the model reads."""
    texts = [text[:MOST_LETTERS] for text in texts]
    words = regex.findall(r"\S+", joined := " ".join(texts))
    letters = len(regex.findall(r"[\p{L}\p{M}]", joined))
    english = is_english(texts)
    if not english and _are_codes(words):
        return False
    lone_letters = sum(len(word) == 1 and word.isascii() and word.isalpha() for word in words)  # as in a protein
    if not words or letters < 0.6 * sum(map(len, words)) or lone_letters > len(words) / 2:
        return False
    tokens = float(np.mean([count(regex.sub(r"[\p{P}\p{S}]", "", text), "word") for text in texts]))
    return tokens >= LEAST_WORDS and (alone or tokens >= LONG_TEXT or english)


def _are_codes(words: list[str]) -> bool:
    """Few letters, as in DNA; a few words over and over; or names from a program."""
    repeated = len(words) >= 500 and len(set(words)) < 60
    return repeated or len(set("".join(words))) < 8 or sum("_" in word for word in words) > len(words) / 3


def is_english(texts: list[str]) -> bool:
    """Where in doubt, as with mixed languages or bare keywords, it is not: a multilingual model reads English too."""
    by_text = [regex.findall(r"\p{Han}|[\p{L}\p{M}]+", text[:MOST_LETTERS].lower()) for text in texts]
    words = [word for own in by_text for word in own]
    sentences = [own for own in by_text if len(own) >= 8] or by_text
    english = sum(not (FUNCTION_WORDS - SHARED_WORDS).isdisjoint(own) for own in sentences)
    share = sum(word in FUNCTION_WORDS for word in words) / max(1, len(words))
    other_scripts = sum(not regex.search(r"\p{Latin}", "".join(own)) for own in by_text if own) > len(texts) / 20
    return not other_scripts and share >= LEAST_FUNCTION_SHARE and english >= LEAST_ENGLISH_TEXTS * len(sentences)
