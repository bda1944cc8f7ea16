"""Pretrained word vectors in GloVe's or word2vec's text format, compressed or not."""

import io
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers import files
from trainer.data.table import Array


def _lines(path: str) -> Iterator[tuple[int, str]]:
    """Without word2vec's first line, which gives the count and the width."""
    try:
        with files.naming_damage(Path(path)), io.TextIOWrapper(files.open_unpacked(Path(path)), "utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                sizes = number == 1 and len(parts := line.split()) == 2 and all(map(str.isdecimal, parts))
                if line.strip() and not sizes:
                    yield number, line.rstrip().replace("\t", " ")
    except OSError as error:
        raise InputError(f"--embeddings: cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise InputError(f"--embeddings: {path} is not UTF-8 text. Save the vectors in the text format.") from None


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
                raise InputError(f"{path}, line {number} is not a word and {size} numbers. Mend the line.") from None
            exact[word] = folded[word.lower()] = vector
    return {word: vector for word, vector in (folded | exact).items() if word in words}
