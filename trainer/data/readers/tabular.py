"""Table files as a source: one file, a folder of shards, or a folder with files for each split."""

import logging
from pathlib import Path

from trainer.data.readers.files import describe
from trainer.data.readers.splits import group_by_split, read_splits
from trainer.data.table import ReadOptions, Source

log = logging.getLogger(__name__)


def claims(file: Path) -> bool:
    from trainer.data.readers.tables import is_table

    return is_table(file)


def read(path: Path, claimed: list[Path], options: ReadOptions) -> Source:
    from trainer.data.readers.tables import read_table

    groups = group_by_split(path, claimed)
    for paths in groups.values():
        if len(paths) > 1:
            log.info("Joining %s as one table.", describe([file.relative_to(path) for file in paths], "file"))
    return read_splits(path, groups, read_table, options, lambda table: None)
