"""Text files that are one example each, in a folder for each class."""

import unicodedata
from pathlib import Path

from trainer import terminal
from trainer.data.readers import columns, files, sequences
from trainer.data.readers.folders import ClassFolder, divide
from trainer.data.readers.sequences import rows
from trainer.data.readers.splits import read_splits
from trainer.data.readers.tables.text import open_text
from trainer.data.table import ReadOptions, Source, Table

_SAMPLE_FILES = 9


def read(folder: Path, claimed: list[Path], options: ReadOptions) -> Source | None:
    """None unless the folder holds classes of prose, or texts for a model that was trained on such a folder."""
    paths = [path for path in claimed if files.suffix_of(path) == ".txt"]
    if len(paths) <= len(claimed) / 2 or not (options.file.documents if options.spec else _are_prose(paths, options)):
        return None
    splits = divide(folder, paths, "text")
    if not options.spec and all(len(split.subfolders()) < 2 for split in splits.values()):
        return None
    return read_splits(folder, splits, lambda split, options: _read_split(folder, split, options), options)


def _are_prose(paths: list[Path], options: ReadOptions) -> bool:
    """Whether most of a sample would be taken for running text, although that is not the task."""
    if options.causal or len({path.parent for path in paths}) < 2:
        return False
    sample = paths[:: len(paths) // _SAMPLE_FILES + 1]
    alone = ReadOptions(encoding=options.encoding, delimiter=options.delimiter)
    return [sequences.format_of(path, alone) for path in sample].count("plain") > len(sample) / 2


def _read_split(root: Path, split: ClassFolder, options: ReadOptions) -> Table:
    source, target = str(root.joinpath(*split.files[0][: split.depth])), columns.target_name(options)
    opened = (open_text(root.joinpath(*parts), options) for parts in terminal.tracked("files", split.files))
    table = {"text": rows.text_column([unicodedata.normalize("NFC", "".join(it.blocks())).strip() for it in opened])}
    if any(labels := split.labels()):
        table[target] = columns.named_labels(source, labels, options)
    table["file"] = rows.text_column(["/".join(parts) for parts in split.files])
    return rows.table(source, table, "text", None, target, documents=True, encoding=options.encoding)
