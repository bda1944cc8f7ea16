"""Turns a file, plain or compressed, into blocks of text."""

import codecs
import io
import itertools
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import charset_normalizer

from trainer.config.errors import InputError
from trainer.data.readers import files
from trainer.data.readers.tables import limits

_BLOCK_BYTES = 1 << 18  # larger ones leave the processor's cache
SAMPLE_BLOCKS = 16  # from which the encoding, the dialect and the header are told
# With Cyrillic, Japanese or Korean among the candidates, French and Chinese files are mistaken for them.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "gb18030", "big5"]
_LINE_END = re.compile(rb"[\r\n](?:\0\0\0|\0)?")  # in UTF-16 and UTF-32 too
_CONTROLS = re.compile(r"[\x01-\x08\x0e-\x19]")


@dataclass(frozen=True)
class Text:
    path: Path
    start: str  # enough whole lines to tell the format by
    rest: Iterator[str]
    plain: bool  # as `is_plain` has it

    def as_file(self, scratch: Path, skipped: int = 0) -> Path:
        """Makes `scratch` the text in UTF-8, less its first `skipped` lines."""
        if self.plain and not skipped:
            with suppress(OSError):  # not every file system has links
                scratch.symlink_to(self.path.absolute())
                return scratch
        with scratch.open("w", encoding="utf-8", newline="") as file:
            file.writelines(self.start.split("\n", skipped)[skipped:])
            file.writelines(self.rest)
        return scratch


def _unpack(path: Path, stack: ExitStack) -> IO[bytes]:
    file = stack.enter_context(files.open_unpacked(path))
    is_zip = file.read(4) == b"PK\x03\x04"
    file.seek(0)
    if not is_zip:
        return file
    archive = zipfile.ZipFile(file)
    members = [m for m in archive.infolist() if not m.is_dir() and not Path(m.filename).name.startswith(".")]
    if len(members) != 1:
        raise InputError(f"{path} holds {len(members)} files, not one table. Unpack it and choose among them.")
    limits.check_unpacked(path, members[0].file_size)
    return archive.open(members[0])


def read_bytes(path: Path) -> Iterator[bytes]:
    """The unpacked contents, in blocks that end where lines do."""
    size = 0
    try:
        with ExitStack() as stack:
            file = _unpack(path, stack)
            rest = b""
            while fresh := file.read(_BLOCK_BYTES):
                size += len(fresh)
                limits.check_unpacked(path, size)
                block = rest + fresh
                end = _LINE_END.match(block, max(block.rfind(b"\n"), block.rfind(b"\r"), 0))
                cut = len(block) if len(fresh) < _BLOCK_BYTES else end.end() if end else 0
                rest = block[cut:]
                if len(rest) > limits.LINE_BYTES:
                    raise InputError(f"{path} has a line over the limit of {limits.LINE_BYTES:,} bytes.")
                if cut:
                    yield block[:cut]
            yield rest
    except (OSError, RuntimeError, zipfile.BadZipFile, *files.UNPACKING_ERRORS) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def is_plain(path: Path) -> bool:
    """Whether the file's bytes are its text in UTF-8 as they stand, with nothing for `read_text` to change."""
    decode = codecs.getincrementaldecoder("utf_8")().decode
    with path.open("rb") as file, suppress(UnicodeError):
        while block := file.read(_BLOCK_BYTES):
            long_line = len(block) == _BLOCK_BYTES and b"\n" not in block
            if long_line or b"\r" in block or b"\0" in block or "\ufeff" in decode(block):
                return False
        return not decode(b"", final=True)
    return False


def _not_a_table(path: Path) -> InputError:
    return InputError(
        f"{path} is not a table: it is neither text, Parquet nor Excel. If it is text, give its --encoding."
    )


def guess_encoding(path: Path, expected: str | None) -> str:
    """UTF-8 where that fits, then the training file's encoding, then the likeliest."""
    sample = b"".join(itertools.islice((block for block in read_bytes(path) if not block.isascii()), SAMPLE_BLOCKS))
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=[*_ENCODINGS, expected or "utf_8"], threshold=10, preemptive_behaviour=False
    )
    fitting = [name for match in matches for name in match.could_be_from_charset]
    if not fitting:
        raise _not_a_table(path)
    return min(fitting, key=lambda name: (name != "utf_8", name != expected))


def read_text(path: Path, encoding: str) -> Iterator[str]:
    """The text in blocks, with plain line ends and without byte-order marks or NUL padding."""
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"--encoding={encoding} is not known. Try utf-8, utf-16, cp1252 or gb18030.") from None
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line = 1
    try:
        for block in read_bytes(path):
            text = decoder.decode(block)
            start = text[:4096]
            if line == 1 and len(_CONTROLS.findall(start)) > len(start) / 50:
                raise _not_a_table(path)
            line += text.count("\n")
            yield text.replace("\ufeff", "").replace("\0", "")
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].count(b"\n")
        raise InputError(f"{path}, line {line}: this is not {encoding} text. Give its --encoding.") from error
