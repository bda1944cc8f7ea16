"""Free text. A list of tokens is the text of those tokens with spaces between them."""

import re

import numpy as np

from trainer.data.readers.kinds import categories
from trainer.data.readers.kinds.raw import Context, RawColumn, spread
from trainer.data.readers.tables.spelling import parse_list
from trainer.data.storage import stored
from trainer.data.table import Column


def parse(raw: RawColumn, context: Context) -> Column:
    cells, format = categories.levels(raw, context, tokens=not context.is_trained(raw.name) and _holds_lists(raw))
    return stored("text", cells.codes, cells.levels, format)


def infer(raw: RawColumn, context: Context) -> Column | None:
    if _holds_lists(raw):
        return parse(raw, context)
    cells, _ = categories.levels(raw, context)
    levels, rows = len(cells.levels), np.count_nonzero(cells.codes >= 0)
    if not levels:
        return None
    some = cells.levels[:: levels // categories.FEW_LEVELS + 1]
    # Chinese and Japanese have no spaces, and about two characters to a word.
    words = np.mean([len(level.split()) + len(re.findall("[\u3040-\u9fff]", level)) / 2 for level in some])
    if words < 3 and np.mean([len(level) for level in some]) <= 50:
        return None
    # Sentences may repeat, as when several people rate each. But classes can have long names, so a target needs both.
    signs = [words >= 5 and levels >= 30, levels >= 100 and levels > rows / 10]
    is_text = levels > rows / 2 or (all(signs) if raw.name in context.targets else any(signs))
    return parse(raw, context) if is_text else None


def _holds_lists(raw: RawColumn) -> bool:
    sample = spread(raw.sample)
    return bool(sample) and all(parse_list(cell) is not None for cell in sample)
