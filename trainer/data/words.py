"""Where words begin and end. It needs no TensorFlow, since defaults count tokens before that may start."""

from collections.abc import Callable
from typing import TypeVar

import regex

Text = TypeVar("Text")

LONG_TEXT = 10  # words; beside other columns, a shorter text is a bag of words and leaves the model a table's

# Scripts that are written without spaces give one token per character, as punctuation and symbols do.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_JOINERS = "\u200c\u200d"
_ALONE = rf"(▁?(?:[{_UNSPACED}]|[^\p{{L}}\p{{N}}\p{{M}}\t\n\f\r ▁{_JOINERS}])\p{{M}}*)"
# The spaces before a word, and the word as a reader would name it: with its apostrophes, or a lone symbol.
_LETTERS = rf"(?:(?![{_UNSPACED}])[\p{{L}}\p{{N}}\p{{M}}{_JOINERS}])+"
WORD = regex.compile(rf"( ?)({_LETTERS}(?:['\u2019]{_LETTERS})*|(?=[{_UNSPACED}\p{{S}}!?])\X)")


def set_apart(text: Text, reversible: bool, replace: Callable[[Text, str, str], Text]) -> Text:
    """With spaces between the `word` tokenizer's tokens. `replace` is TensorFlow's or Python's, by pattern."""
    return replace(replace(text, r"[\p{Z}\t\r]+", " ▁" if reversible else " "), _ALONE, r" \1 ")


def _replace(text: str, pattern: str, new: str) -> str:
    return str(regex.sub(pattern, new, text))


def split(text: str) -> list[str]:
    """The `word` tokenizer's tokens."""
    return set_apart(text, False, _replace).split()


def count(text: str, tokenizer: str, reversible: bool = False) -> int:
    """How many tokens `tokens.split` makes of a text."""
    if tokenizer == "char":
        return len(text)
    if tokenizer == "word":
        text = set_apart(text, reversible, _replace)
    return len(text.encode(errors="replace").split()) + reversible * text.count("\n")  # bytes: ASCII spaces alone
