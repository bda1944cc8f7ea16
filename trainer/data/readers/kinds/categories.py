"""Categories, and how the levels of any column of strings are cleaned."""

import logging
import re
import unicodedata
from dataclasses import dataclass
from typing import Self

from trainer.data.readers.kinds.raw import Context, Distinct, RawColumn
from trainer.data.readers.tables.spelling import MISSING, is_number, join_tokens, normalize, without_zero_fraction
from trainer.data.readers.tables.units import shared_unit
from trainer.data.spec import CellFormat
from trainer.data.storage import stored
from trainer.data.table import Column

logger = logging.getLogger(__name__)

FEW_LEVELS = 1000
_MISSING_BUT_NA = MISSING - {"NA"}
_REGIONS = re.compile("emea|apac|apj|latam|mena|anz|eu|euw|eur|europe|asia|oce|oceania", re.IGNORECASE)


@dataclass(frozen=True)
class Respelling:
    """What is done to a column's cells once they are clean. An exported model does the same."""

    missing: frozenset[str]
    lists: bool  # whether a list becomes the text of its items
    decimal: str | None  # the mark by which 3.0 is 3, unless the two differ
    separator: str | None  # that joins a list's items, if they are labels and not tokens

    @classmethod
    def of(cls, format: CellFormat, aligned: bool, decimal: str | None = None) -> Self:
        return cls(
            _MISSING_BUT_NA if format.keep_na else MISSING,
            format.tokens or aligned or format.separator is not None,
            None if format.keep_zeros else decimal or format.decimal or "point",
            format.separator,
        )


def parse(raw: RawColumn, context: Context) -> Column:
    cells, format = levels(raw, context)
    return stored("category", cells.codes, cells.levels, format)


def infer(raw: RawColumn, context: Context) -> Column:
    column = parse(raw, context)
    if column.levels is not None and not context.options.spec:
        _point_out_slips(context.source, raw.name, column.levels[:FEW_LEVELS].tolist(), raw.name in context.targets)
    return column


def levels(raw: RawColumn, context: Context, tokens: bool = False) -> tuple[Distinct, CellFormat]:
    """The cells without the missing ones, each spelt one way. With `tokens`, training takes lists for sentences."""
    trained = context.options.column(raw.name)
    format = trained.format if trained.kind else _format(raw, context, tokens)
    if context.options.spec and context.options.spec.is_prompt(raw.name):
        return raw.strings(normalize), format
    rules = Respelling.of(format, context.options.aligned, context.options.decimal)
    cells = raw.distinct.without(rules.missing)
    if rules.lists:
        cells = cells.mapped(join_tokens)
    if decimal := rules.decimal:
        cells = cells.mapped(lambda level: without_zero_fraction(level, decimal))
    return cells, format


def _format(raw: RawColumn, context: Context, tokens: bool) -> CellFormat:
    found = raw.distinct.levels
    keep_na = bool((found == "NA").any()) if raw.declared else _na_is_a_place(found[:FEW_LEVELS].tolist())
    # Among other codes, 250.1 and 250.10 differ.
    keep_zeros = not all(is_number(level) or (level in MISSING and not (keep_na and level == "NA")) for level in found)
    decimal = None if keep_zeros else context.options.decimal or ("comma" if context.delimiter == ";" else "point")
    return CellFormat(decimal, keep_na=keep_na, keep_zeros=keep_zeros, tokens=tokens)


def _na_is_a_place(found: list[str]) -> bool:
    """Among two-letter codes or the world's regions, NA is Namibia or North America."""
    others = [level for level in found if level not in MISSING]
    codes = len(others) > 1 and all(re.fullmatch("[A-Z]{2}", level) for level in others)
    return codes or sum(bool(_REGIONS.fullmatch(level)) for level in others) > len(others) / 5


def _point_out_slips(source: str, name: str, found: list[str], is_target: bool) -> None:
    """Warns of categories that are probably numbers, or one category typed two ways. Classes ignore case."""
    if len(found) > 20 and (all(map(is_number, found)) or shared_unit(found)) and not "".join(found).isdecimal():
        message = "%s: column %r is read as categories. For numbers, pass --column_types=%s:number."
        logger.warning(message, source, name, name)
    seen: dict[str, str] = {}
    for level in found if len(found) < FEW_LEVELS else []:
        twin = seen.setdefault(unicodedata.normalize("NFKC", level).casefold().replace("’", "'").rstrip("."), level)
        if twin != level and len(level) > 2 and not (is_target and twin.lower() == level.lower()):
            logger.warning("%s: column %r has both %r and %r, as two categories.", source, name, twin, level)
            return
