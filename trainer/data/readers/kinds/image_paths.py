"""Cells that name image files. Relative paths start from the table's folder, or for a frame the current one,
or else from one of its subfolders."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers import pixels
from trainer.data.readers.kinds.raw import Context, RawColumn, spread
from trainer.data.table import Column


def parse(raw: RawColumn, context: Context) -> Column:
    from trainer.data.readers.decoding import Picture, decode_all

    cells = raw.distinct
    if (blank := cells.codes < 0).any():
        raise InputError(f"{raw.place(int(blank.argmax()))} names no image. Fill in the cell, or remove the row.")
    files = _files(context.folder, cells.levels.tolist())
    if any(missing := [not os.path.isfile(file) for file in files]):  # noqa: PTH113 - false for any bad name
        raise InputError(
            f"{raw.quote(cells, missing)} is not a file. Paths start from {context.folder.absolute()}, or from the "
            "only subfolder that has the file. Fix the cell, or remove the row."
        )

    def picture(row: int) -> Picture:
        return str(file := files[cells.codes[row]]), file

    trained = context.options.column(raw.name)
    column = decode_all(context.source, len(cells.codes), picture, trained if trained.kind else None, context.options)
    return replace(column, paths=cells.levels[cells.codes])


def infer(raw: RawColumn, context: Context) -> Column | None:
    sample = spread(raw.sample)
    if not names_images(sample) or raw.name in context.targets or context.unused:
        return None
    found = np.mean([os.path.isfile(file) for file in _files(context.folder, sample)])  # noqa: PTH113
    return parse(raw, context) if found > 0.5 else None


def names_images(cells: Sequence[str]) -> bool:
    return (
        sum("." in cell and f".{cell.rpartition('.')[2].lower()}" in pixels.SUFFIXES for cell in cells) > len(cells) / 2
    )


def _files(folder: Path, cells: Sequence[str]) -> list[Path]:
    """A file that is not at its path may be in one subfolder, up to two deep. A table from Windows has backslashes."""
    paths = [Path(cell.replace("\\", "/")) for cell in cells]
    below: dict[Path, list[Path]] = {path: [] for path in paths if not os.path.isfile(folder / path)}  # noqa: PTH113
    for parts in {len(path.parts) for path in below if not path.is_absolute()}:
        for file in (file for depth in (1, 2) for file in folder.glob("/".join("*" * (depth + parts)))):
            below.get(Path(*file.parts[-parts:]), []).append(file)
    return [below[path][0] if len(below.get(path, ())) == 1 else folder / path for path in paths]
