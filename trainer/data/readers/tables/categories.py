"""Reads a column as categories, booleans or free text."""

import logging
import re
import unicodedata
from typing import Any

import numpy as np

from trainer.data.readers.tables.cells import Words
from trainer.data.readers.tables.spelling import BOOLEANS, MISSING, SHORT_BOOLEANS, is_number, without_zero_fraction
from trainer.data.spec import Kind

logger = logging.getLogger(__name__)

_FEW_LEVELS = 1000


def _respell(words: Words, spellings: list[str]) -> Words:
    levels, recode = np.unique(np.array(spellings, object), return_inverse=True)
    return Words(levels, np.append(recode, -1).astype(np.int32)[words.codes])


def na_is_a_code(words: Words) -> bool:
    """Among two-letter codes, NA is Namibia or North America."""
    others = [word for word in words.spellings[:_FEW_LEVELS] if word not in MISSING]
    return len(others) > 1 and all(re.fullmatch("[A-Z]{2}", word) for word in others)


def without_missing(words: Words, keep_na: bool) -> Words:
    missing = MISSING - {"NA"} if keep_na else MISSING
    return words.only(~np.fromiter(map(missing.__contains__, words.spellings), bool))


def with_plain_numbers(words: Words, decimal: str) -> Words:
    if all(word.isdecimal() for word in words.spellings):
        return words
    return _respell(words, [without_zero_fraction(word, decimal) for word in words.spellings])


def truth(word: str) -> bool | None:
    word = word.lower().removesuffix(".0")
    return BOOLEANS.get(word, SHORT_BOOLEANS.get(word))


def as_booleans(words: Words, notes: dict[str, Any]) -> Words:
    """Spells each truth value one way: as `notes` has it from training, else as most cells do."""
    for word in words.spellings[np.argsort(-words.counts(), kind="stable")]:
        if (value := truth(word)) is not None:
            notes.setdefault(str(value).lower(), word)
    return _respell(words, [notes.get(str(truth(word)).lower(), word) for word in words.spellings])


def infer_kind(words: Words) -> Kind:
    levels = words.spellings
    if len(levels) and all(word.lower() in BOOLEANS for word in levels):
        return "boolean"
    if len(levels) <= np.count_nonzero(words.codes >= 0) / 2:
        return "category"
    some = levels[:: len(levels) // _FEW_LEVELS + 1]
    # Chinese and Japanese have no spaces, and about two characters to a word.
    size = np.mean([len(word.split()) + len(re.findall("[\u3040-\u9fff]", word)) / 2 for word in some])
    return "text" if size >= 3 or np.mean([len(word) for word in some]) > 50 else "category"


def point_out_slips(source: str, name: str, words: Words) -> None:
    """Warns of categories that are probably one category typed two ways, or numbers with a unit."""
    levels = words.spellings[:_FEW_LEVELS].tolist()
    units = {word.lstrip("-+0123456789., ") if is_number(word[:1]) else None for word in levels}
    if len(levels) > 20 and len(units) == 1 and (unit := units.pop()):
        logger.warning("%s: column %r is read as categories. Remove %r to get numbers.", source, name, unit)
    seen: dict[str, str] = {}
    for word in levels if len(levels) < _FEW_LEVELS else []:
        twin = seen.setdefault(unicodedata.normalize("NFKC", word).casefold().replace("’", "'").rstrip("."), word)
        if twin != word and len(word) > 2:
            logger.warning("%s: column %r has both %r and %r, as two categories.", source, name, twin, word)
            return
