"""Table files as a source: one file, a folder of shards, or a folder with a file for each split."""

from pathlib import Path

from trainer.data.readers import files
from trainer.data.readers.splits import group_by_split, read_splits
from trainer.data.table import ReadOptions, Source


def claims(path: Path) -> bool:
    return not path.is_dir() or bool(_shards(path))


def read(path: Path, options: ReadOptions) -> Source:
    from trainer.data.readers.tables import read_table

    parts = group_by_split(path, _shards(path)) if path.is_dir() else {"train": [path]}
    return read_splits(path, parts, read_table, options, find_target=lambda table: None)


def _shards(folder: Path) -> list[Path]:
    from trainer.data.readers.tables import is_table

    return list(filter(is_table, files.walk(folder)))
