"""Makes the tables that the seq2seq recipes in configs/ read, from the data as it is published.

python -m scripts.sequence_tables cmudict cmudict.dict cmudict.tsv
python -m scripts.sequence_tables multi30k FOLDER OUTPUT_FOLDER
python -m scripts.sequence_tables digits mnist digits.npz
"""

import csv
import gzip
import re
import sys
from pathlib import Path

import numpy as np

from trainer.data import readers
from trainer.data.table import ReadOptions


def write(path, header, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter="\t").writerows([header, *rows])


def cmudict(source, output):
    """Each word's first pronunciation, without stress. So no word is in two splits, and only one answer counts."""
    entries = (line.partition("#")[0].split() for line in Path(source).read_text(encoding="utf-8").splitlines())
    rows = [(word, re.sub(r"\d", "", " ".join(phonemes))) for word, *phonemes in entries if not word.endswith(")")]
    write(output, ("word", "phonemes"), rows)


def multi30k(source, output):
    Path(output).mkdir(exist_ok=True)
    for split, stem in (("train", "train"), ("val", "val"), ("test", "test_2016_flickr")):
        sides = (gzip.decompress(Path(source, f"{stem}.{side}.gz").read_bytes()).decode() for side in ("en", "de"))
        lines = ([" ".join(line.split()) for line in side.strip("\n").split("\n")] for side in sides)
        write(Path(output, f"{split}.tsv"), ("english", "german"), zip(*lines, strict=True))


def digits(source, output):
    """Each image with its digit's name."""
    names = np.array(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])
    data, arrays = readers.read(source, ReadOptions()), {}
    for split, table in (("train", data.train), ("test", data.test)):
        arrays |= {f"x_{split}": table.columns["image"].values, f"y_{split}": names[table.columns["label"].values]}
    np.savez(output, **arrays)


if __name__ == "__main__":
    tables = {"cmudict": cmudict, "multi30k": multi30k, "digits": digits}
    if len(sys.argv) != 4 or sys.argv[1] not in tables:
        sys.exit(__doc__)
    tables[sys.argv[1]](*sys.argv[2:])
