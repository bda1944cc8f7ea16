"""Invented rows to check an export on. Their cells are untidy, as those of real files are."""

import json
import unicodedata
from collections.abc import Callable

import numpy as np

from trainer.api.predictor import Predictor
from trainer.data.batches import Examples
from trainer.data.readers.tables.spelling import MISSING, NO_BREAK_SPACE, PADDING
from trainer.data.table import Array, Column, Table
from trainer.engine.inference import Arrays

ROWS = 33


def answered(model: Predictor) -> tuple[Arrays, Arrays]:
    """Raw values by column, and the model's answers once the reader has cleaned those that are strings."""
    random, spec, encoders = np.random.default_rng(0), model.run.spec, model.head.encoders
    raw = encoders.invent(random, ROWS)
    strings = {name: _untidy(raw[name], spec.encoders[name], random) for name in raw if raw[name].dtype == object}
    columns = {name: Column(str(spec.columns[name].kind), raw[name]) for name in raw if name not in strings}
    if strings:
        columns |= model.run.read([{name: strings[name][row] for name in strings} for row in range(ROWS)]).columns
    table = Table("the invented rows", columns)
    encoded = {name: encoder.encode_table(table) for name, encoder in encoders.by_input.items()}
    return raw | strings, model.answers(Examples(encoded, np.arange(ROWS)))


def _untidy(cells: Array, reading: str, random: np.random.Generator) -> Array:
    """Each way of spelling a cell takes its turn."""
    missing, turn = sorted(MISSING), int(random.integers(100))
    ways: list[Callable[[str], str]] = [
        lambda cell: cell,
        lambda cell: unicodedata.normalize("NFD", cell),
        lambda cell: cell.replace(" ", NO_BREAK_SPACE) + NO_BREAK_SPACE,
        lambda cell: PADDING + unicodedata.normalize("NFD", cell) + PADDING[::-1],
        lambda cell: missing[random.integers(len(missing))],
        str.upper,
        lambda cell: cell + ".00" if cell.isdecimal() and reading != "boolean" else cell,
    ]
    if reading in ("text", "words", "pretrained_text", "pretrained_words"):
        ways.append(lambda cell: json.dumps(cell.split()))
    return np.array([ways[(row + turn) % len(ways)](cell) for row, cell in enumerate(cells)], object)
