"""Cells as people and programs really spell them."""

import json
import unicodedata

# Latin, Vietnamese with two marks, Hangul, Cyrillic, Japanese with a voicing mark, Greek and plain ASCII
WORDS = ["Zürich", "café", "Việt", "tệ", "dở", "서울", "한국", "плохой", "がっこう", "ἄλφα", "good", "item"]
MISSING = ["", "?", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "NULL", "null", "<NA>", "\\N", "#N/A"]
NEARLY_MISSING = ["Na", "None", "-", "??", "N/A N/A"]
PADS = ["", " ", "  ", "\t", "\xa0", "\u3000", "\u200b", " \u200b\xa0", "\u2003", "\u202f"]


def decomposed(text, random):
    """In part or in full, and with the dot below sometimes after the circumflex."""
    text = "".join(unicodedata.normalize("NFD", letter) if random.random() < 0.7 else letter for letter in text)
    return text.replace("\u0323\u0302", random.choice(["\u0323\u0302", "\u0302\u0323"]))


def respelt(cell, random, pads=PADS):
    """The same value, spelt another way."""
    cell = "".join(random.choice(" \xa0") if letter == " " else letter for letter in decomposed(cell, random))
    return random.choice(pads) + cell + random.choice(pads)


def untidy(cell, random):
    """The same value or a like one, or a word for a missing one."""
    other = [
        random.choice(MISSING),
        random.choice(NEARLY_MISSING),
        cell.upper(),
        cell + random.choice([".0", ".00", ".000", ",0", ",00", ",000", ",0000", "."]),
        json.dumps(cell.split(), ensure_ascii=random.random() < 0.5),
    ]
    return respelt(random.choice(other) if random.random() < 0.5 else cell, random)
