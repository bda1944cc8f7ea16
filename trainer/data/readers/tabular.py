"""Table and text files as a source: one file, a folder of shards, or a folder with files for each split."""

import logging
from pathlib import Path

from trainer.data.readers import sequences
from trainer.data.readers.files import describe
from trainer.data.readers.splits import group_by_split, read_splits
from trainer.data.readers.tables import is_table, read_table
from trainer.data.table import ReadOptions, Source, Table

log = logging.getLogger(__name__)


def claims(file: Path) -> bool:
    return is_table(file) or sequences.format_of(file, ReadOptions()) not in (None, "plain")


def read(path: Path, claimed: list[Path], options: ReadOptions) -> Source:
    groups = group_by_split(path, claimed)
    for paths in groups.values():
        if len(paths) > 1:
            log.info("Joining %s as one table.", describe([file.relative_to(path) for file in paths], "file"))

    def read_files(paths: list[Path], options: ReadOptions) -> Table:
        name = sequences.format_of(paths[0], options)
        return sequences.read(name, paths, options) if name else read_table(paths, options, path)

    return read_splits(path, groups, read_files, options, lambda table: None)
