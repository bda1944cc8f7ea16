"""Table and text files as a source: one file, a folder of shards, or a folder with files for each split."""

import functools
import logging
from pathlib import Path

from trainer.config.errors import InputError
from trainer.data.readers import sequences
from trainer.data.readers.files import describe
from trainer.data.readers.sequences import rows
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
    return read_splits(path, groups, functools.partial(_read_files, path), options, lambda table: None)


def _read_files(root: Path, paths: list[Path], options: ReadOptions) -> Table:
    name = sequences.format_of(paths[0], options)
    if name == "plain" and not (options.task or options.spec) and len({path.parent for path in paths}) > 1:
        raise InputError(
            f"{root} has folders of texts. If they are classes, put the texts and their labels in "
            "a table. If they are all one running text, give --task=language_model."
        )
    if name:
        return sequences.read(name, paths, options)
    table = read_table(paths, options, root)
    return rows.with_lists_joined(table) if options.known_task == "tagging" else table
