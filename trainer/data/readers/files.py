"""Finding, naming and unpacking a data set's files."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from trainer.config.errors import InputError, some

GZIP_MAGIC = b"\x1f\x8b\x08"
UNPACKING_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError)
SYSTEM_FILES = {"__MACOSX", "Thumbs.db", "desktop.ini", "@eaDir"}


def entries(folder: Path) -> list[Path]:
    """A folder's entries in order of name, without hidden and system files."""
    paths = (path for path in folder.iterdir() if path.name[0] != "." and path.name not in SYSTEM_FILES)
    return sorted(paths, key=lambda path: path.name)


def describe(names: Sequence[object], noun: str) -> str:
    """A count with examples: `5 images (a.png, b.png, c.png and 2 more)`."""
    return f"{len(names):,} {noun}{'' if len(names) == 1 else 's'} ({some(names, 3)})"


def source_of(paths: Sequence[Path]) -> str:
    """How messages name the shards of one set."""
    return str(paths[0]) + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")


def suffix_of(path: Path) -> str:
    """The suffix in lower case, ignoring .gz, .bz2 and .xz."""
    return Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())).suffix


def open_unpacked(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        start = file.read(10)
    if start.startswith(GZIP_MAGIC):
        return cast(IO[bytes], gzip.open(path))
    if re.match(rb"BZh\d1AY&SY", start):
        return bz2.open(path)
    return lzma.open(path) if start.startswith(b"\xfd7zXZ") else path.open("rb")


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except UNPACKING_ERRORS as error:
        raise InputError(f"{path} is cut short or damaged ({error}). Copy or download it again.") from error


def head(path: Path, size: int) -> bytes:
    """A file's first bytes, decompressed. A pipe gives none, because it can be read only once."""
    if not path.is_file():
        return b""
    with naming_damage(path), open_unpacked(path) as file:
        return file.read(size)
