"""Image files: a folder per class, perhaps under a folder per split, or loose images with no labels."""

from pathlib import Path

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers import pixels
from trainer.data.readers.columns import coded, make_table, named_labels, target_name
from trainer.data.readers.folders import ClassFolder, divide
from trainer.data.readers.splits import read_splits
from trainer.data.readers.tensors import trained_input
from trainer.data.table import ReadOptions, Source, Table


def claims(file: Path) -> bool:
    return file.suffix.lower() in pixels.SUFFIXES


def read(path: Path, claimed: list[Path], options: ReadOptions) -> Source:
    if options.spec and not trained_input(options):
        raise InputError(f"{path} holds images, but the model was trained on a table. Give a table.")
    root = path if path.is_dir() else path.parent

    def read_folder(folder: ClassFolder, options: ReadOptions) -> Table:
        return _read_folder(str(path.joinpath(*folder.files[0][: folder.depth])), root, folder, options)

    return read_splits(path, divide(path, claimed, "image"), read_folder, options)


def _read_folder(source: str, root: Path, folder: ClassFolder, options: ReadOptions) -> Table:
    from trainer.data.readers.decoding import Picture, decode_all

    def picture(row: int) -> Picture:
        file = root.joinpath(*folder.files[row])
        return str(file), file

    name = trained_input(options) or "image"
    columns = {name: decode_all(source, len(folder.files), picture, options.columns.get(name), options)}
    if any(labels := folder.labels()):
        columns[target_name(options)] = named_labels(source, labels, options)
    names = ["/".join(parts) for parts in folder.files]
    columns["file"] = coded(np.arange(len(names)), names, "text", trim=False)
    return make_table(source, columns, options)
