"""Turns a file, plain or compressed, into text."""

import codecs
import io
import itertools
import os
import zipfile
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from trainer import terminal
from trainer.config.errors import InputError
from trainer.data.readers import files
from trainer.data.readers.tables import limits
from trainer.data.table import ReadOptions

ZIP_MAGIC = b"PK\x03\x04"
_BLOCK_BYTES = 1 << 18  # larger ones leave the processor's cache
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
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self.encoding)(), translate=True)
        done, rest = 0, ""
        for block in itertools.chain(_read_bytes(self.path), [b""]):
            try:
                text = rest + decoder.decode(block, final=not block).replace("\ufeff", "")
            except UnicodeError as error:
                before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
                line = self._line_after(done) + max(before.count(b"\n"), before.count(b"\r"))
                raise NotTextError(
                    f"{self.path}, line {line}: this is not {codecs.lookup(self.encoding).name} text. Give the file's "
                    "encoding, such as --encoding=cp1252 (Western European) or --encoding=gb18030 (Chinese)."
                ) from error
            if "\0" in text:
                line = self._line_after(done) + text.partition("\0")[0].count("\n")
                raise NotTextError(
                    f"{self.path}, line {line} has a NUL byte, so this is not text. Remove such bytes "
                    "or, if it is UTF-16 with no byte-order mark, give --encoding=utf-16-le."
                )
            end = text.rfind("\n") + 1 if block else len(text)
            rest = text[end:]
            if end:
                done += 1
                yield text[:end]
            elif len(rest) > limits.LINE_BYTES:
                raise InputError(
                    f"{self.path}, line {self._line_after(done)} is over {limits.LINE_BYTES:,} bytes long."
                )

    def _line_after(self, blocks: int) -> int:
        """Counting takes time, so lines are counted only for a message."""
        return 1 + sum(block.count("\n") for block in itertools.islice(self.blocks(), blocks))

    def lines(self) -> Iterator[str]:
        return itertools.chain.from_iterable(map(io.StringIO, self.blocks()))

    def head(self) -> str:
        """Enough text to tell the format by. Bytes that do not decode are no error here."""
        return next(_read_bytes(self.path), b"")[:_HEAD_BYTES].decode(self.encoding, "replace").lstrip("\ufeff")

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

    A file for a trained model may also be in the encoding of its training file.
    """
    start = next(_read_bytes(path), b"")
    marked = next((name for name, marks in _BYTE_ORDER_MARKS.items() if start.startswith(marks)), None)
    text = TextFile(path, marked or options.encoding or "utf_8")
    try:
        "".encode(text.encoding)
    except LookupError:
        raise InputError(f"--encoding={text.encoding} is not known. Try utf-8, utf-16, cp1252 or gb18030.") from None
    trained = options.file.encoding
    if not (marked or options.encoding) and trained and trained not in _BYTE_ORDER_MARKS:
        try:
            deque(text.blocks(), maxlen=0)
        except NotTextError:
            return TextFile(path, trained)
    return text


def _read_bytes(path: Path) -> Iterator[bytes]:
    """The unpacked contents, in blocks."""
    try:
        with ExitStack() as stack:
            file = stack.enter_context(files.open_unpacked(path))
            descriptor = file.fileno()
            if files.head(path, 4) == ZIP_MAGIC:
                archive = zipfile.ZipFile(file)
                members = [m for m in archive.infolist() if not m.is_dir() and Path(m.filename).name[0] != "."]
                if len(members) != 1:
                    raise InputError(f"{path} holds {len(members)} files, not one table. Unpack it and choose one.")
                file = archive.open(members[0])
            update = stack.enter_context(terminal.progress("reading", path.stat().st_size // 1000))
            while block := file.read(_BLOCK_BYTES):
                limits.check_unpacked(path, file.tell())
                update(os.lseek(descriptor, 0, os.SEEK_CUR) // 1000, "kB")
                yield block
    except (OSError, RuntimeError, zipfile.BadZipFile, *files.UNPACKING_ERRORS) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error
