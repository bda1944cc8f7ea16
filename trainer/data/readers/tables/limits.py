"""The largest tables that are read. Each limit is far above ordinary data."""

from pathlib import Path

from trainer.config.errors import InputError

COLUMNS = 10_000
CELL_CHARACTERS = 1_000_000
LINE_BYTES = 16_000_000
UNPACKED_BYTES = 1_000_000_000  # any file may unpack to this much, and a larger one to
UNPACKED_RATIO = 200  # this many times its own size


def check_width(source: object, columns: int) -> None:
    if columns > COLUMNS:
        raise InputError(f"{source} has {columns:,} columns; the limit is {COLUMNS:,}. Save wider data as .npz.")


def check_unpacked(path: Path, size: int) -> None:
    if size > UNPACKED_BYTES and size > (limit := max(UNPACKED_BYTES, UNPACKED_RATIO * path.stat().st_size)):
        raise InputError(
            f"{path} unpacks to more than {limit / 1e9:,.1f} GB, the limit for a file of its size. "
            "If it is not damaged, save it as an uncompressed CSV file."
        )
