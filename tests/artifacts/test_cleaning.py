"""The export's cleaning gives each cell as the reader does."""

import json
import random
import sys
import unicodedata

import pytest
import tensorflow as tf

from tests.untidy import WORDS, untidy
from trainer.artifacts.cleaning import cleaned
from trainer.artifacts.normalization import composed
from trainer.data import labels, readers
from trainer.data.spec import CellFormat, ColumnSpec, TableSpec
from trainer.data.table import ReadOptions

FORMATS = {
    "plain": CellFormat(keep_zeros=True),
    "point": CellFormat(decimal="point"),
    "comma": CellFormat(decimal="comma"),
    "region": CellFormat(keep_na=True, keep_zeros=True),
    "tokens": CellFormat(tokens=True),
    "prompt": CellFormat(),
    "plain again": CellFormat(keep_zeros=True),
}


def spec_of(formats):
    columns = {name: ColumnSpec("text", "input", format) for name, format in formats.items()}
    return TableSpec(columns, encoders={name: "prompt" if name == "prompt" else "text" for name in formats})


def texts(tensor):
    return [text.decode() for text in tensor.numpy()]


def test_composing_agrees_with_python_on_every_character_and_on_shuffled_marks():
    draw = random.Random(0)
    characters = map(chr, range(sys.maxunicode + 1))
    odd = [c for c in characters if unicodedata.combining(c) or not unicodedata.is_normalized("NFD", c)]
    others, cases = [c for c in odd if not "가" <= c <= "힣"], ["", "\u0301", "a", "\u0301\0\u0301"]
    extras = [*map(chr, range(0x300, 0x346)), *"\u1161\u11a8\u0dcf\u0dca\u0cd5a"]
    for character in odd + others * 3:
        first, *rest = unicodedata.normalize("NFD", character)
        more = rest + draw.choices(extras, k=draw.randrange(4))
        cases += [character, first + "".join(rest), first + "".join(draw.sample(more, len(more)))]
    assert texts(composed(tf.constant(cases))) == [unicodedata.normalize("NFC", case) for case in cases]


def test_cells_are_cleaned_as_the_reader_cleans_them():
    draw, spec = random.Random(0), spec_of(FORMATS)
    values = [*WORDS, "3", "0", "-12", "007", "1.1", "a  b\nc", "\0a\r\n", " ".join(WORDS)]
    lists = [
        "[]",
        "[1, 2]",
        '["New York","is"]',
        "['it\\'s', \"a\", ]",
        "['\\xe9\\n']",
        "[a]",
        '["a"] ["b"]',
        '[["a"]]',
    ]
    lists += [json.dumps(["😀", 'a"b', "\\u00e9", "\\", "", "é ü", "/", "a,", "]"])]
    cells = [untidy(draw.choice(values), draw) for _ in range(3000)] + lists
    table = readers.read(dict.fromkeys(FORMATS, cells), ReadOptions(spec=spec)).train
    found = cleaned(dict.fromkeys(FORMATS, tf.constant(cells)), spec)
    for name in FORMATS:
        assert texts(found[name]) == labels.spell_rows(table.columns[name]), name


@pytest.mark.parametrize(
    ("name", "cell", "expected"),
    [
        ("plain", "\u200b Vie\u0302\u0323t\xa0Nam\u3000", "Việt Nam"),
        ("plain", " N/A", ""),
        ("plain", "3.00", "3.00"),
        ("point", "3.00", "3"),
        ("comma", "3.000", "3.000"),
        ("region", "NA", "NA"),
        ("tokens", '["New York", "caf\\u00e9"]', "New\xa0York café"),
        ("prompt", "? \u1112\u1161\u11ab\xa0\n", "? 한 \n"),
    ],
)
def test_known_cells(name, cell, expected):
    assert texts(cleaned({name: tf.constant([cell])}, spec_of(FORMATS))[name]) == [expected]
