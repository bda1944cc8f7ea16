"""The record format of TFRecord files and TensorBoard's event files. It needs neither TensorFlow nor NumPy.

A record is its length (8 bytes), the length's checksum (4), its content, and the content's checksum (4).
"""

import struct
from collections.abc import Iterator
from typing import IO

import google_crc32c

HEADER_BYTES = 12
MAX_RECORD_BYTES = 1 << 30


class DamagedRecordError(Exception):
    pass


def _checksum(content: bytes) -> bytes:
    """CRC-32C, rotated and offset as TensorFlow masks it."""
    crc = google_crc32c.value(content)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def is_header(header: bytes) -> bool:
    return _checksum(header[:8]) == header[8:]


def frame(content: bytes) -> bytes:
    length = len(content).to_bytes(8, "little")
    return length + _checksum(length) + content + _checksum(content)


def records(file: IO[bytes]) -> Iterator[bytes]:
    while header := file.read(HEADER_BYTES):
        if not is_header(header):
            raise DamagedRecordError("its header is cut short or fails its checksum")
        if (length := int.from_bytes(header[:8], "little")) > MAX_RECORD_BYTES:
            raise DamagedRecordError(f"its length passes the limit of {MAX_RECORD_BYTES >> 30} GiB for one example")
        content, checksum = file.read(length), file.read(4)
        if checksum != _checksum(content):
            raise DamagedRecordError("the file ends inside it" if len(checksum) < 4 else "it fails its checksum")
        yield content
