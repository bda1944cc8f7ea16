"""Turns a file, plain or compressed, into text."""

import codecs
import io
import itertools
import os
import zipfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

from trainer import terminal
from trainer.config.errors import InputError
from trainer.data.readers import files
from trainer.data.readers.tables import limits
from trainer.data.table import ReadOptions

ZIP_MAGIC = b"PK\x03\x04"
_BLOCK_CHARACTERS = 1 << 18  # larger ones leave the processor's cache
_HEAD_BYTES = 1 << 14
_START_BLOCKS = 16
_BYTE_ORDER_MARKS = {
    "utf_32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),  # first, as one starts like UTF-16's
    "utf_16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf_8": (codecs.BOM_UTF8,),
}


class NotTextError(InputError):
    """A file's bytes are not text in its encoding."""


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str

    def blocks(self) -> Iterator[str]:
        """The text, with plain line ends and no byte-order marks. Each block but the last ends a line."""
        size = self.path.stat().st_size // 1000
        with _unpacked(self.path) as (file, descriptor), terminal.progress("reading", size) as update:
            stream = io.TextIOWrapper(file, self.encoding)
            try:
                while block := stream.read(_BLOCK_CHARACTERS):
                    block += (rest := stream.readline(limits.LINE_BYTES))
                    if "\0" in block:
                        raise self._not_text()
                    if len(rest) == limits.LINE_BYTES:
                        raise InputError(f"{self.path} has a line of over {limits.LINE_BYTES:,} bytes.")
                    limits.check_unpacked(self.path, file.tell())
                    update(os.lseek(descriptor, 0, os.SEEK_CUR) // 1000, "kB")
                    yield block.replace("\ufeff", "")
            except UnicodeError as error:
                raise self._not_text() from error

    def _not_text(self) -> NotTextError:
        line = 1
        with _unpacked(self.path) as (file, _), suppress(UnicodeError):
            lines = enumerate(io.TextIOWrapper(file, self.encoding, "replace"), 1)
            line = next((number for number, text in lines if "\ufffd" in text or "\0" in text), line)
        return NotTextError(
            f"{self.path}, line {line}: this is not {codecs.lookup(self.encoding).name} text, or it has a NUL byte. "
            "Give the file's encoding, such as --encoding=cp1252 (Western European), --encoding=gb18030 (Chinese) "
            "or --encoding=utf-16-le."
        )

    def lines(self) -> Iterator[str]:
        return itertools.chain.from_iterable(map(io.StringIO, self.blocks()))

    def head(self) -> str:
        """Enough text to tell the format by. Bytes that do not decode are no error here."""
        return _first_bytes(self.path).decode(self.encoding, "replace").lstrip("\ufeff")

    @cached_property
    def start(self) -> str:
        """Enough whole lines to find the delimiter and the header in."""
        return "".join(itertools.islice(self.blocks(), _START_BLOCKS))

    def as_file(self, scratch: Path) -> Path:
        """Makes `scratch` the text in UTF-8: a link, if the file is that already."""
        with self.path.open("rb") as file, suppress(OSError):  # not every file system has links
            if all(file.read(len(block)) == block for block in map(str.encode, self.blocks())) and not file.read(1):
                scratch.symlink_to(self.path.absolute())
                return scratch
        with scratch.open("w", encoding="utf-8", newline="") as copy:
            copy.writelines(self.blocks())
        return scratch


def open_text(path: Path, options: ReadOptions) -> TextFile:
    """A file is in the encoding that its byte-order mark or --encoding says, or else in UTF-8.

    Beside a training file in a code page, another file may be in that one or in UTF-8.
    """
    start = _first_bytes(path)
    marked = next((name for name, marks in _BYTE_ORDER_MARKS.items() if start.startswith(marks)), None)
    text = TextFile(path, marked or options.encoding or "utf_8")
    try:
        "".encode(text.encoding)
    except LookupError:
        raise InputError(f"--encoding={text.encoding} is not known. Try utf-8, utf-16, cp1252 or gb18030.") from None
    trained = options.file.encoding
    may_differ = not options.encoding or (options.encoding == trained and options.keep_gaps)  # not the training file
    if not marked and may_differ and trained and trained not in _BYTE_ORDER_MARKS:
        text = TextFile(path, "utf_8")
        try:
            deque(text.blocks(), maxlen=0)
        except NotTextError:
            return TextFile(path, trained)
    return text


def _first_bytes(path: Path) -> bytes:
    with _unpacked(path) as (file, _):
        return file.read(_HEAD_BYTES)


@contextmanager
def _unpacked(path: Path) -> Iterator[tuple[IO[bytes], int]]:
    """The contents, and the descriptor of the file that holds them."""
    try:
        with files.open_unpacked(path) as file:
            if files.head(path, 4) != ZIP_MAGIC:
                yield file, file.fileno()
                return
            archive = zipfile.ZipFile(file)
            members = [m for m in archive.infolist() if not m.is_dir() and Path(m.filename).name[0] != "."]
            if len(members) != 1:
                raise InputError(f"{path} holds {len(members)} files, not one table. Unpack it and choose one.")
            yield archive.open(members[0]), file.fileno()
    except (OSError, RuntimeError, zipfile.BadZipFile, *files.UNPACKING_ERRORS) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error
