"""Pretrained word vectors in GloVe's or word2vec's text format, compressed or not."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers.tables.text import NotTextError, open_text
from trainer.data.table import Array, ReadOptions


def _lines(path: str) -> Iterator[tuple[int, str]]:
    """Without word2vec's first line, which gives the count and the width."""
    try:
        for number, line in enumerate(open_text(Path(path), ReadOptions()).lines(), 1):
            sizes = number == 1 and len(parts := line.split()) == 2 and all(map(str.isdecimal, parts))
            if line.strip() and not sizes:
                yield number, line.rstrip().replace("\t", " ")
    except NotTextError:
        raise InputError(f"--embeddings: {path} is not UTF-8 text. Save the vectors in the text format.") from None
    except InputError as error:
        raise InputError(f"--embeddings: {error}") from None


def width(path: str) -> int:
    _, line = next(_lines(path), (0, ""))
    if " " not in line:
        raise InputError(f"--embeddings: {path} holds no vectors. Each line must be a word and its numbers.")
    return line.count(" ")


def read(path: str, words: Collection[str]) -> dict[str, Array]:
    """The vectors of those words. A lower-case word takes another spelling's if it has none of its own."""
    size, exact, folded = width(path), {}, {}
    for number, line in _lines(path):
        first = line.partition(" ")[0]
        if first in words or (first.lower() in words and first.lower() not in folded):
            word, *numbers = line.rsplit(" ", size)
            try:
                vector = np.array(numbers, np.float32).reshape(size)
                if not np.isfinite(vector).all():
                    raise ValueError
            except ValueError:
                raise InputError(f"{path}, line {number} is not a word and {size} numbers. Fix the line.") from None
            exact[word] = folded[word.lower()] = vector
    return {word: vector for word, vector in (folded | exact).items() if word in words}
