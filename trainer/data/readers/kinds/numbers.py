"""Numbers, with durations and times of day as seconds."""

import functools
import logging

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers.kinds.quantities import Notation, Quantities
from trainer.data.readers.kinds.raw import Context, RawColumn, spread
from trainer.data.readers.tables.spelling import is_code, is_number, parse_quantity, unit_of
from trainer.data.readers.tables.units import shared_unit
from trainer.data.roles import MOST_INFERRED_CLASSES
from trainer.data.spec import CellFormat
from trainer.data.storage import stored
from trainer.data.table import Array, Column

logger = logging.getLogger(__name__)

_SHARE_OF_CODES = 0.1
_LEAST_EVIDENCE = 10  # distinct cells


def parse(raw: RawColumn, context: Context) -> Column:
    trained = context.options.column(raw.name)
    unit = trained.format.unit if trained.kind else shared_unit(raw.sample)
    numbers = _read(raw, context, unit)
    if trained.kind and trained.format.unit:
        _checked_unit(numbers, trained.format.unit)
    elif not trained.kind:
        _check_times(numbers)
    return stored(
        "number", numbers.checked(), format=trained.format if trained.kind else CellFormat(numbers.style, unit=unit)
    )


def infer(raw: RawColumn, context: Context) -> Column | None:
    """What most of a sample is. The whole column then has to bear it out."""
    sample = spread(raw.sample)
    if (raw.declared and sample) or sum(map(is_code, sample)) > len(sample) / 4:
        return None
    may_be_classes = raw.name in context.targets and len(set(raw.sample)) <= MOST_INFERRED_CLASSES
    unit = shared_unit(raw.sample) if shared_unit(sample) and not may_be_classes else None
    plain = sum(is_number(cell) or parse_quantity(cell, "point") is not None for cell in sample)
    if plain < len(sample) / 2 and not unit:
        return None
    numbers = _read(raw, context, unit)
    if _are_codes(numbers) or numbers.is_other_kind():
        return None
    _check_times(numbers)
    return stored("number", numbers.checked(), format=CellFormat(numbers.style, unit=_checked_unit(numbers) or unit))


def _read(raw: RawColumn, context: Context, unit: str | None) -> Quantities:
    """Files with semicolons have either decimal mark. One with commas between its cells is expected to have points."""
    delimiter, trained = context.delimiter, context.options.column(raw.name).format.decimal
    usual = None if delimiter == ";" else "point"
    expected = usual if delimiter == "," != context.options.file.delimiter else trained or usual
    suffix = unit if unit and not unit_of(unit) else ""  # currencies and % are part of any number's spelling
    return Quantities(raw, _notation(delimiter, context.is_trained(raw.name), suffix), context, expected)


@functools.cache
def _notation(delimiter: str | None, trained: bool, suffix: str) -> Notation:
    def without_suffix(cell: str, decimal: str) -> float | None:
        return parse_quantity(cell.removesuffix(suffix).rstrip(), decimal)

    def guess(ambiguous: Array, others: Array) -> str | None:
        """The mark in 1.234 groups thousands if 850 stands beside it."""
        if trained or (delimiter != "," and len(ambiguous) < _LEAST_EVIDENCE):
            return None
        grouped = ((np.abs(others) >= 100) & (np.abs(others) < 1000)).any()
        return "point" if ("." in ambiguous[0]) != grouped else "comma"

    usual = "comma" if delimiter == ";" else "point"
    return Notation("number", "decimal", ("point", "comma"), without_suffix if suffix else parse_quantity, guess, usual)


def _are_codes(numbers: Quantities) -> bool:
    """One 0450 among prices is a slip. Codes show in a fair share of such cells, or in one width for all."""
    cells, values = numbers.cells, numbers.values
    if not any(coded := [is_code(cell) for cell in cells.levels]):
        return False
    rows = cells.rows(coded)
    others = values[~rows & ~np.isnan(values)]
    if rows.sum() >= _SHARE_OF_CODES * (rows.sum() + len(others)):
        return True
    width, *more = {len(cell) for cell in cells.levels[coded]}
    if more or others.min() < 1 or (others % 1).any() or (np.log10(others) // 1 != width - 1).any():
        return False
    message = "%s is as wide as the other cells, so they are read as codes (--column_types=%s:number overrides)."
    logger.info(message, numbers.raw.quote(cells, coded), numbers.raw.name)
    return True


def _check_times(numbers: Quantities) -> None:
    colons = [cell.count(":") for cell in numbers.cells.levels]
    if 1 in colons and 2 in colons:
        raise InputError(
            f"{numbers.raw.quote(numbers.cells, np.equal(colons, 1))} may be hours or minutes, among times with "
            f"seconds. Write them all as 0:05:11, or pass --column_types={numbers.raw.name}:category."
        )


def _checked_unit(numbers: Quantities, trained: str | None = None) -> str | None:
    """The column's currency or percent sign: that of training, or else the first. Raises at a cell in another."""
    raw, cells = numbers.raw, numbers.cells
    units = [unit_of(cell) for cell in cells.levels]
    if not (trained or any(units)):
        return None
    unit: str = trained or units[cells.codes[cells.first_row(list(map(bool, units)))]]
    if any(others := [found not in ("", unit) for found in units]):
        cell = raw.quote(cells, others)
    # Beside percentages, 0.57 is a share, but 57 may be 57% or 5700%.
    elif unit == "%" and (bare := ~cells.rows(list(map(bool, units))) & (np.abs(numbers.values) > 1)).any():
        cell = f"{raw.place(row := int(bare.argmax()))}: '{numbers.values[row]:g}'"
    else:
        return unit
    if trained:
        raise InputError(f"{cell} is not in {unit}, as the column was in training. Write it in that unit.")
    raise InputError(
        f"{cell} is not in {unit}, as other cells of the column are. Write them all in one unit, or pass "
        f"--column_types={raw.name}:number to read them as they stand."
    )
