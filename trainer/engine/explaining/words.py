"""Which words move a text's answer: each is left out in turn."""

import collections
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from trainer.data.table import Array, Column
from trainer.data.words import WORD
from trainer.engine.explaining.variants import Swap, Variants, column_like

# A text with more distinct words than `PARTS` loses them in that many runs. The search goes on in those that matter.
PARTS, KEPT_PARTS = 24, 6
CHUNK_CHARACTERS = 200_000  # of the changed texts that are read at once
MOST_LABELS, MOST_WORDS = 12, 10
LEAST_SHARE = 0.2  # of the evidence for a label's strongest word; weaker ones are not listed

Effects = dict[str, Array]  # by word, each target's strength without it


class _Text:
    def __init__(self, row: int, text: str) -> None:
        self.row = row
        parts: list[str] = WORD.split(text)  # what lies before a word, its spaces, the word, and so on
        self._between, self._spelt = parts[::3], list(map(str.__add__, parts[1::3], parts[2::3]))
        self._words = [word.lower() for word in parts[2::3]]
        self.candidates = list(dict.fromkeys(self._words))

    def parts(self) -> list[list[str]]:
        words, count = self.candidates, min(PARTS, len(self.candidates))
        return [words[n * len(words) // count : (n + 1) * len(words) // count] for n in range(count)]

    def without(self, words: Sequence[str]) -> str:
        gone = set(words)
        kept = ("" if word in gone else spelt for word, spelt in zip(self._words, self._spelt, strict=True))
        return ("".join(map(str.__add__, self._between, kept)) + self._between[-1]).strip()


def cost(text: str) -> int:
    """About how many characters the model reads to explain a text."""
    return len(text) * min(1 + len(text) // 6, 3 * PARTS)


def texts_of(column: Column) -> list[str]:
    assert column.levels is not None
    return [column.levels[code] if code >= 0 else "" for code in column.values.tolist()]


def word_effects(
    variants: Variants, name: str, rows: Sequence[int], show: Callable[[int], None] = lambda done: None
) -> list[tuple[int, Effects]]:
    """For each of the rows, its words. Of a long text, only the strongest. `show` is told how many are done."""
    texts, found = texts_of(variants.rows.table.columns[name]), list[tuple[int, Effects]]()
    costs = np.cumsum([cost(texts[row]) for row in rows])
    for chunk in np.split(np.array(rows, int), np.flatnonzero(np.diff(costs // CHUNK_CHARACTERS)) + 1):
        found += _search(variants, name, [_Text(row, texts[row]) for row in chunk.tolist()])
        show(len(found))
    return found


def _search(variants: Variants, name: str, texts: list[_Text]) -> Iterator[tuple[int, Effects]]:
    column, units = variants.rows.table.columns[name], np.array([outcome.unit for outcome in variants.outcomes])
    while texts := [text for text in texts if text.candidates]:
        parts = [text.parts() for text in texts]
        counts = list(map(len, parts))
        changed = [text.without(part) for text, own in zip(texts, parts, strict=True) for part in own]
        source = variants.model.encode({name: column_like(column, np.array(changed, object))})
        origins = np.repeat([text.row for text in texts], counts)
        [strengths] = variants.strengths_after([Swap([name], origins, np.arange(len(changed)), source)])
        for text, own, after in zip(texts, parts, np.split(strengths, np.cumsum(counts)), strict=False):
            if len(own) == len(text.candidates):
                yield text.row, dict(zip(text.candidates, after, strict=True))
                text.candidates = []
            else:
                moved = (np.abs(after - variants.strengths[text.row]) / units).max(axis=1)
                text.candidates = [word for n in np.sort(np.argsort(-moved)[:KEPT_PARTS]) for word in own[n]]


def strongest(variants: Variants, name: str, effects: Sequence[tuple[int, Effects]], target: int) -> dict[str, Any]:
    """For each label, the words that raise it and those that lower it, with their mean effect on its strength.

    The effect is that of one occurrence, or "the" would lead in long texts. A word ranks higher if it has that effect
    in many texts. Of many labels, those that most texts were given.
    """
    found: dict[int, dict[str, list[float]]] = collections.defaultdict(lambda: collections.defaultdict(list))
    subjects, outcome = variants.subjects[target], variants.outcomes[target]
    texts = texts_of(variants.rows.table.columns[name])
    for row, own in effects:
        counts = collections.Counter(word.lower() for _, word in WORD.findall(texts[row]))
        for word, without in own.items():
            found[subjects[row]][word].append((variants.strengths[row, target] - without[target]) / counts[word])

    def ranked(words: dict[str, list[float]], sign: int) -> dict[str, float]:
        evidence = {word: sign * sum(each) / np.sqrt(len(each) + 3) for word, each in words.items()}
        least = LEAST_SHARE * max(map(abs, evidence.values()))
        best = sorted((word for word in words if evidence[word] > least), key=lambda word: -evidence[word])
        return {word: float(np.mean(words[word])) for word in best[:MOST_WORDS]}

    commonest = collections.Counter(subjects[row] for row, _ in effects).most_common(MOST_LABELS)
    return {outcome.labels[n]: {"raises": ranked(found[n], 1), "lowers": ranked(found[n], -1)} for n, _ in commonest}
