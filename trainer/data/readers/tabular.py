"""Table and text files as a source: one file, a folder of shards, or a folder with files for each split."""

import functools
import logging
from pathlib import Path

from trainer.data.readers import sequences
from trainer.data.readers.files import describe, suffix_of
from trainer.data.readers.sequences import documents
from trainer.data.readers.splits import group_by_split, read_splits
from trainer.data.readers.tables import is_table, read_table
from trainer.data.table import ReadOptions, Source, Table

log = logging.getLogger(__name__)


def claims(file: Path) -> bool:
    return is_table(file) or _is_annotated(file)


def _is_annotated(file: Path) -> bool:
    return sequences.format_of(file, ReadOptions()) not in (None, "plain")


def read(path: Path, claimed: list[Path], options: ReadOptions) -> Source:
    if path.is_dir() and (source := documents.read(path, claimed, options)):
        return source
    groups = group_by_split(path, _without_raw_text(path, claimed))
    for paths in groups.values():
        if len(paths) > 1:
            log.info("Joining %s as one table.", describe([file.relative_to(path) for file in paths], "file"))
    return read_splits(path, groups, functools.partial(_read_files, path), options, lambda table: None)


def _without_raw_text(root: Path, paths: list[Path]) -> list[Path]:
    """A treebank has each split twice: annotated, and as raw text in a .txt file."""
    raw = [path.relative_to(root) for path in paths if suffix_of(path) == ".txt"]
    others = [path for path in paths if suffix_of(path) != ".txt"]
    if not (raw and others) or _is_annotated(root / raw[0]) or not _is_annotated(others[0]):
        return paths
    log.info("Reading the annotated files in %s; skipping %s.", root, describe(raw, "raw text"))
    return others


def _read_files(root: Path, paths: list[Path], options: ReadOptions) -> Table:
    if name := sequences.format_of(paths[0], options):
        return sequences.read(name, paths, options)
    return read_table(paths, options, root)
