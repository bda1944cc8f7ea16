"""Invented rows to check an export on. Their cells are untidy, as those of real files are."""

import json
import unicodedata
from collections.abc import Callable
from typing import cast

import numpy as np

from trainer.api.predictor import Predictor
from trainer.data.batches import Examples
from trainer.data.forecasting import origins
from trainer.data.forecasting.clock import Clock
from trainer.data.forecasting.panel import Keys, lay_out
from trainer.data.readers.tables.spelling import MISSING, NO_BREAK_SPACE, PADDING
from trainer.data.table import Array, Column, Table
from trainer.engine.inference import Arrays
from trainer.heads.forecast import Forecast

ROWS = 33
SERIES = " series"  # no column of a file has this name, since names are trimmed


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


def forecast(model: Predictor) -> tuple[Arrays, Arrays]:
    """Raw histories by column, with gaps, and the model's forecasts once they are laid out as a table's are."""
    random, spec, config = np.random.default_rng(0), model.run.spec, model.run.config
    head, clock, past = cast(Forecast, model.head), Clock(**spec.clock), config.window + 1
    steps, time = past + config.horizon, next(iter(spec.splitter.time), None)
    cells = head.encoders.invent(random, ROWS * steps)
    cells |= {name: np.repeat(cells[name][::steps], steps) for name, it in spec.encoders.items() if it == "static"}
    if time:
        cells[time] = np.tile(clock.later(np.array([clock.phase]), np.array([0]), np.arange(steps)), ROWS)
    for name, size in zip(head.target.columns, head.target.sizes, strict=True):
        blank = np.isin(np.arange(ROWS * steps) % steps, [1, *range(past, steps)])
        cells[name] = np.where(blank, np.nan, size * random.normal(1, 0.2, ROWS * steps))
    columns = {SERIES: Column("number", np.repeat(np.arange(float(ROWS)), steps))}
    for name, values in cells.items():
        levels, codes = np.unique(values, return_inverse=True) if values.dtype == object else (None, values)
        columns[name] = Column(str(spec.columns[name].kind), codes, levels)
    keys = Keys(tuple(head.target.columns), (SERIES,), time)
    panel = lay_out(Table("the invented rows", columns), keys, list(spec.encoders), clock)
    examples = head.examples({"train": origins.future(panel, config.horizon, [])})["train"]
    raw = {name: cells[name].reshape(ROWS, steps) for name in head.raw_specs()}
    raw |= {name: raw[name][:, :past] for name in raw if spec.encoders.get(name) != "known"}
    raw |= {name: raw[name][:, -1] for name, it in head.raw_specs().items() if it.shape.rank == 1}
    return raw, head.by_column(model.answers(examples))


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
