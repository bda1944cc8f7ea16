"""The `tf.train.Example` messages in a TFRecord file, read without TensorFlow."""

import functools
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from trainer.config.errors import InputError
from trainer.data import framing
from trainer.data.readers import files

ZLIB_HEADERS = (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")

# Field numbers and types from TensorFlow's example.proto and feature.proto.
SCHEMA = """
name: "example.proto" syntax: "proto3"
message_type { name: "BytesList" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_BYTES } }
message_type { name: "FloatList" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_FLOAT } }
message_type { name: "Int64List" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_INT64 } }
message_type {
  name: "Feature" oneof_decl { name: "kind" }
  field { name: "bytes_list" number: 1 type: TYPE_MESSAGE type_name: ".BytesList" oneof_index: 0 }
  field { name: "float_list" number: 2 type: TYPE_MESSAGE type_name: ".FloatList" oneof_index: 0 }
  field { name: "int64_list" number: 3 type: TYPE_MESSAGE type_name: ".Int64List" oneof_index: 0 }
}
message_type {
  name: "Features"
  field {
    name: "feature" number: 1 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".Features.FeatureEntry"
  }
  nested_type {
    name: "FeatureEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING }
    field { name: "value" number: 2 type: TYPE_MESSAGE type_name: ".Feature" }
  }
}
message_type {
  name: "Example"
  field { name: "features" number: 1 type: TYPE_MESSAGE type_name: ".Features" }
  field { name: "feature_lists" number: 2 type: TYPE_BYTES }  # only a SequenceExample has these
}
"""


@functools.cache
def example_class() -> Any:
    """Built in a pool of its own, so that it never meets TensorFlow's descriptors."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(text_format.Parse(SCHEMA, descriptor_pb2.FileDescriptorProto()).SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


def is_tfrecord(path: Path) -> bool:
    try:
        with _open(path) as file:
            return framing.is_header(file.read(framing.HEADER_BYTES))
    except files.UNPACKING_ERRORS:
        return False


def examples(path: Path) -> Iterator[Any]:
    """Each record's features, by name."""
    from google.protobuf.message import DecodeError

    parse, number = example_class().FromString, 1
    try:
        with _open(path) as file:
            for example in map(parse, framing.records(file)):
                if example.feature_lists:
                    raise DecodeError
                yield example.features.feature
                number += 1
    except DecodeError as error:
        raise InputError(
            f"{path}: record {number:,} is not a tf.train.Example. Write the data with that message; "
            "SequenceExample and others are not read."
        ) from error
    except (framing.DamagedRecordError, *files.UNPACKING_ERRORS) as error:
        raise InputError(f"{path}: record {number:,} is damaged: {error}. Copy or write the file again.") from error


def _open(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        start = file.read(framing.HEADER_BYTES)
    if framing.is_header(start):  # a record's length can look like the mark of a compression
        return path.open("rb")
    return io.BufferedReader(_ZlibFile(path)) if start.startswith(ZLIB_HEADERS) else files.open_unpacked(path)


class _ZlibFile(io.RawIOBase):
    """The standard library has no file object for zlib streams."""

    def __init__(self, path: Path) -> None:
        self._file, self._zlib = path.open("rb"), zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = b""
        while not (content or self._zlib.eof):
            packed = self._zlib.unconsumed_tail or self._file.read(1 << 16)
            content = self._zlib.decompress(packed, len(buffer))
            if not (packed or content):
                raise EOFError("the file ends inside its compressed data")
        buffer[: len(content)] = content
        return len(content)

    def close(self) -> None:
        self._file.close()
