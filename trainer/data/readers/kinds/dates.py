"""Dates and times, as seconds since 1970 in UTC."""

import functools
import re
from datetime import UTC, datetime

import numpy as np

from trainer.data.readers.kinds.quantities import Notation, Quantities
from trainer.data.readers.kinds.raw import Context, RawColumn, spread
from trainer.data.readers.tables.dates import is_date, parse_date
from trainer.data.spec import CellFormat
from trainer.data.storage import stored
from trainer.data.table import Array, Column

_YEAR_SECONDS = 365.2425 * 86400


def parse(raw: RawColumn, context: Context) -> Column:
    return _column(*_read(raw, context))


def infer(raw: RawColumn, context: Context) -> Column | None:
    sample = spread(raw.sample)
    if sum(is_date(cell) and not cell.isdecimal() for cell in sample) < len(sample) / 2:
        return None
    dates, last_year = _read(raw, context)
    return None if dates.is_other_kind() else _column(dates, last_year)


def _read(raw: RawColumn, context: Context) -> tuple[Quantities, int]:
    trained = context.options.column(raw.name)
    last_year = trained.format.last_year if trained.kind else _last_year(raw.sample)
    return Quantities(raw, _notation(last_year), context, trained.format.date_order), last_year


def _column(dates: Quantities, last_year: int) -> Column:
    return stored("date", dates.checked(), format=CellFormat(date_order=dates.style, last_year=last_year))


@functools.cache
def _notation(last_year: int) -> Notation:
    parse_cell = functools.partial(parse_date, last_year=last_year)
    return Notation("date", "date_order", ("dmy", "mdy"), parse_cell, _guess, "dmy")


def _guess(ambiguous: Array, others: Array) -> str | None:
    """01.02.2024 has the day first."""
    return "dmy" if all(re.match(r"\D*\d\d?\.", cell) for cell in ambiguous) else None


def _last_year(sample: list[str]) -> int:
    """Two-digit years are in the past. But recent dates with no old ones beside them may run on, as due dates do."""
    now = datetime.now(UTC).year
    seconds = [parse_date(cell, "dmy", now) or parse_date(cell, "mdy", now) for cell in spread(sample, 200)]
    ages = now - 1970 - np.array(seconds, np.float64) // _YEAR_SECONDS
    return now + 30 if (ages < 10).any() and not ((ages >= 50) & (ages < 70)).any() else now
