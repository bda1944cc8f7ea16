"""The part of a table that one file holds."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from trainer.config.errors import InputError
from trainer.data.readers.tables import limits
from trainer.data.readers.tables.header import settle_names
from trainer.data.spec import FileFormat
from trainer.data.table import ReadOptions


@dataclass(frozen=True)
class Part:
    path: Path
    names: list[str]
    place: Callable[[int], str]  # names the file and line of one of its own rows
    file: FileFormat = field(default_factory=FileFormat)
    rows: slice = field(default_factory=lambda: slice(0))  # among the cells, once it is loaded
    strings: Collection[str] = ()  # the columns that its schema declares to hold strings
    sparse: bool = False  # it names only the columns that it has values for

    @property
    def spreadsheet(self) -> bool:
        """Whether it may have empty rows and a row of totals."""
        return self.file.header is not None

    @property
    def unnamed(self) -> set[str]:
        """The columns that are known by position only."""
        return {name for position, name in enumerate(self.names, 1) if re.sub(r"_\d+$", "", name) == str(position)}

    def check_columns(self, first: "Part") -> None:
        differing = (set(first.names) ^ set(self.names)) - first.unnamed - self.unnamed
        if differing and not self.sparse:
            raise InputError(
                f"{self.path} and {first.path} are not parts of one table: only one has the column "
                f"{min(differing)!r}. Name one file, or keep each table in a folder of its own."
            )


def name_columns(source: object, given: Sequence[str], options: ReadOptions) -> list[str]:
    if not given:
        raise InputError(f"{source} is empty.")
    limits.check_width(source, len(given))
    return settle_names(source, given, options.columns)
