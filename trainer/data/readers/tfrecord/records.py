"""The TFRecord container, and the `tf.train.Example` messages in it, without TensorFlow.

A record is its length (8 bytes), the length's checksum (4), its content, and the content's checksum (4).
"""

import functools
import itertools
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import google_crc32c

from trainer.config.errors import InputError
from trainer.data.readers import files

HEADER_BYTES = 12
MAX_RECORD_BYTES = 1 << 30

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


def _checksum(content: bytes) -> bytes:
    """CRC-32C, rotated and offset as TensorFlow masks it."""
    crc = google_crc32c.value(content)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def starts_a_record(header: bytes) -> bool:
    return len(header) == HEADER_BYTES and _checksum(header[:8]) == header[8:]


def frame(content: bytes) -> bytes:
    length = len(content).to_bytes(8, "little")
    return length + _checksum(length) + content + _checksum(content)


def examples(path: Path) -> Iterator[Any]:
    """Each record's features, by name."""
    from google.protobuf.message import DecodeError

    parse = example_class().FromString
    for number, content in enumerate(_contents(path), 1):
        try:
            example = parse(content)
        except DecodeError:
            example = None
        if example is None or example.feature_lists:
            raise InputError(
                f"{path}: record {number:,} is not a tf.train.Example. Write the data with that message; "
                "SequenceExample and others are not read."
            )
        yield example.features.feature


def _contents(path: Path) -> Iterator[bytes]:
    def damaged(cause: object) -> InputError:
        return InputError(f"{path}: record {number:,} is damaged: {cause}. Copy or write the file again.")

    with files.open_unpacked(path) as file:
        for number in itertools.count(1):
            try:
                if not (header := file.read(HEADER_BYTES)):
                    return
                if not starts_a_record(header):
                    raise damaged("its header is cut short or fails its checksum")
                if (length := int.from_bytes(header[:8], "little")) > MAX_RECORD_BYTES:
                    raise InputError(
                        f"{path}: record {number:,} passes the limit of {MAX_RECORD_BYTES >> 30} GiB. "
                        "Write one example per record."
                    )
                content, checksum = file.read(length), file.read(4)
            except files.UNPACKING_ERRORS as error:
                raise damaged(error) from error
            if checksum != _checksum(content):
                raise damaged("the file ends inside it" if len(checksum) < 4 else "it fails its checksum")
            yield content
