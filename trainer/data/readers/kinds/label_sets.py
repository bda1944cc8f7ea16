"""Sets of labels, such as `red|gold` or `["red", "gold"]`. Each level is a set's labels, joined by the separator."""

import re

from trainer.config.errors import InputError
from trainer.config.tasks import TASKS
from trainer.data.label_sets import UNKNOWN
from trainer.data.readers.kinds.raw import Context, Distinct, RawColumn
from trainer.data.readers.tables.spelling import MISSING, clean, is_number, parse_list, spell
from trainer.data.spec import CellFormat
from trainer.data.storage import stored
from trainer.data.table import Column

SEPARATORS = "|;,"
_USUAL_FRACTIONS = {"0", "5", "25", "50", "75"}
_LEAST_PAIRS = 10


def parse(raw: RawColumn, context: Context) -> Column:
    cells = raw.distinct.without(MISSING)
    separator = context.options.column(raw.name).format.separator or _separator(raw, cells)
    # Where rows hold real lists, the empty set is one too, so a null is missing.
    has_lists = not context.delimiter and all(parse_list(cell) is not None for cell in cells.levels)
    sets = Distinct.of(
        [
            UNKNOWN if cell in MISSING else separator.join(dict.fromkeys(_labels(cell, separator)))
            for cell in raw.distinct.levels
        ]
        + [UNKNOWN * (has_lists and len(cells.levels) > 0)],
        raw.distinct.codes % (len(raw.distinct.levels) + 1),
    )
    sets = sets.only(sets.counts() > 0)
    return stored("labels", sets.codes, sets.levels, CellFormat(keep_zeros=True, separator=separator))


def infer(raw: RawColumn, context: Context) -> Column | None:
    """Only a target is taken for sets of labels unasked, and only if no given task claims it.

    A task claims a lone target. Among several, it claims only the joined labels that it can predict.
    """
    task = context.options.task
    kinds = TASKS[task].target_kinds if task else ()
    if raw.name not in context.targets or "category" in kinds:
        return None
    if task and len(context.targets) == 1:
        return parse(raw, context) if "labels" in kinds else None
    if not any(re.search(rf"^\[|[{SEPARATORS}]", cell) for cell in raw.sample):
        return None
    if "labels" in kinds:
        return parse(raw, context)
    cells = raw.distinct.without(MISSING)
    lists = [parse_list(cell) for cell in cells.levels]
    if None not in lists:
        return None if any(isinstance(it, float) for items in lists for it in items or ()) else parse(raw, context)
    separator = _separator(raw, cells)
    if not _are_combined([_labels(cell, separator) for cell in cells.levels]):
        return None
    if all(map(is_number, cells.levels)) and _are_decimals(raw, cells, context.options.decimal):
        return None
    return parse(raw, context)


def _labels(cell: str, separator: str) -> list[str]:
    items = parse_list(cell)
    parts = cell.split(separator.strip(" ") or None) if items is None else map(spell, items)
    return list(filter(None, map(clean, parts)))


def _separator(raw: RawColumn, cells: Distinct) -> str:
    """How the cells join their labels. Lists get a separator that none of their labels contains."""
    lists = [parse_list(cell) for cell in cells.levels]
    if None not in lists:
        if any(marks := [len(items or ()) > 2 and set(items or ()) <= {0, 1} for items in lists]):
            raise InputError(f"{raw.quote(cells, marks)} marks labels with 0 and 1. List each row's labels by name.")
        text = "".join(spell(item) for items in lists for item in items or ())
        return next((mark for mark in SEPARATORS if mark not in text), "\x1f")
    for mark in SEPARATORS:
        if joined := [cell for cell in cells.levels if mark in cell]:
            return f"{mark} " if all(f"{mark} " in cell for cell in joined) else mark
    return " " if _are_combined([cell.split() for cell in cells.levels]) else SEPARATORS[0]


def _are_combined(sets: list[list[str]]) -> bool:
    """Whether the same labels come first in some cells and last in others, unlike the parts of `Paris, France`."""
    firsts, lasts = ({labels[end] for labels in sets if labels} for end in (0, -1))
    several = [labels for labels in sets if len(labels) > 1]
    leading = sum(labels[0] in lasts for labels in several)
    trailing = sum(labels[-1] in firsts for labels in several)
    return min(leading, trailing) > len(several) / 2


def _are_decimals(raw: RawColumn, cells: Distinct, decimal: str | None) -> bool:
    """Tells 4,11 the number from 4,11 the labels: no set repeats a label, and most are sorted or have only one."""
    if decimal:
        return decimal == "comma" or not any(re.fullmatch(r"\d+,\d\d?", cell) for cell in cells.levels)
    if not all(re.fullmatch(r"\d+(,(0|[1-9]\d*))?", cell) for cell in cells.levels):
        return True
    is_pair = ["," in cell for cell in cells.levels]
    pairs = [cell.split(",") for cell in cells.levels[is_pair]]
    if any(first == second for first, second in pairs) or {second for _, second in pairs} <= _USUAL_FRACTIONS:
        return True
    counts = cells.counts()
    is_sorted = all(int(first) < int(second) for first, second in pairs)
    if len(pairs) >= _LEAST_PAIRS and (is_sorted or counts[is_pair].sum() < 0.7 * counts.sum()):
        return False
    raise InputError(
        f"{raw.quote(cells, is_pair)} may be a number or a set of labels. Pass --decimal=comma or --task=multilabel."
    )
