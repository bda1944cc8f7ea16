"""fastText's format: a text on each line, among words such as `__label__spam` that give its labels."""

import re

from trainer.data.readers import columns
from trainer.data.readers.sequences import rows
from trainer.data.table import ReadOptions, Table

_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def looks_like(head: list[str]) -> bool:
    lines = [line for line in head if line.strip()]
    return sum(bool(_LABEL.search(line)) for line in lines) > len(lines) / 2 and bool(_LABEL.search(lines[0]))


def read(source: str, lines: rows.Lines, options: ReadOptions) -> Table:
    """Several labels are joined by bars, as in a table's cell."""
    found = [(_LABEL.sub("", line).strip(), "|".join(_LABEL.findall(line))) for _, line in lines if line.strip()]
    texts, labels = zip(*found, strict=True)
    target = columns.target_name(options)
    table = {"text": rows.text_column(texts), target: columns.named_labels(source, labels, options)}
    return rows.table(source, table, "text", None, target)
