"""CIFAR-10's binary archive. A record is a label byte, then the red, green and blue planes of 32x32."""

import tarfile
from pathlib import Path

import numpy as np

from trainer.data.readers.columns import coded
from trainer.data.readers.splits import read_splits
from trainer.data.readers.tensors import tensor_table
from trainer.data.table import ReadOptions, Source, Table

ARCHIVE = "cifar-10-binary.tar.gz"
CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
BATCHES = {"train": [f"data_batch_{number}.bin" for number in range(1, 6)], "test": ["test_batch.bin"]}
RECORD = np.dtype([("label", np.uint8), ("planes", np.uint8, (3, 32, 32))])


def read(folder: Path, claimed: list[Path], options: ReadOptions) -> Source:
    path = folder / ARCHIVE
    with tarfile.open(path) as archive:
        batches = {Path(member.name).name: file.read() for member in archive if (file := archive.extractfile(member))}

    def read_batches(names: list[str], options: ReadOptions) -> Table:
        records = np.frombuffer(b"".join(batches.pop(name) for name in names), RECORD)
        images = np.ascontiguousarray(np.moveaxis(records["planes"], 1, 3))
        return tensor_table(str(path), images, coded(records["label"], CLASSES), options)

    return read_splits(path, BATCHES, read_batches, options)
