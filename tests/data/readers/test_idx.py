import gzip
import struct
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainer.config.errors import InputError
from trainer.data.readers import read
from trainer.data.table import ReadOptions

IMAGES = np.random.default_rng(0).integers(0, 256, (12, 4, 5), np.uint8)
LABELS = np.arange(12, dtype=np.uint8)[::-1]


def idx(values):
    return struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape) + values.tobytes()


def write_pair(folder, prefix="train", rows=12, separator="-", suffix=""):
    folder.mkdir(exist_ok=True)
    pack = gzip.compress if suffix else bytes
    (folder / f"{prefix}-labels{separator}idx1-ubyte{suffix}").write_bytes(pack(idx(LABELS[:rows])))
    images = folder / f"{prefix}-images{separator}idx3-ubyte{suffix}"
    images.write_bytes(pack(idx(IMAGES[:rows])))
    return images


def labels(table):
    return table.columns["label"].levels[table.columns["label"].values].tolist()


def test_mnist_ships_whole():
    source = read("mnist", ReadOptions())
    assert (len(source.train), source.validation, len(source.test)) == (60_000, None, 10_000)
    assert labels(source.train)[:5] == ["5", "0", "4", "1", "9"]
    assert labels(source.test)[:5] == ["7", "2", "1", "0", "4"]
    assert source.train.columns["image"].values.mean() / 255 == pytest.approx(0.1307, abs=1e-4)
    assert source.target == "label"
    found = {name: (column.kind, column.shape) for name, column in source.train.spec().columns.items()}
    assert found == {"image": ("image", (28, 28, 1)), "label": ("category", ())}


def test_reading_imports_nothing_heavy():
    code = (
        "import sys; from trainer.data.readers import read, ReadOptions; read('mnist', ReadOptions());"
        "print({'tensorflow', 'keras', 'PIL', 'pooch', 'duckdb', 'google.protobuf'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("separator", ["-", "."])
@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_folder_of_four_files(tmp_path, separator, suffix):
    folder = tmp_path / "run [1]* 实验"
    write_pair(folder, "train", 12, separator, suffix)
    write_pair(folder, "t10k", 3, separator, suffix)
    source = read(str(folder), ReadOptions())
    np.testing.assert_array_equal(source.train.columns["image"].values[..., 0], IMAGES)
    assert labels(source.train) == [str(label) for label in LABELS]
    assert source.train.columns["label"].levels[:4].tolist() == ["0", "1", "10", "11"]
    assert labels(source.test) == ["11", "10", "9"]


def test_packed_and_unpacked_copies_are_one_data_set(tmp_path):
    write_pair(tmp_path, suffix=".gz")
    write_pair(tmp_path, separator=".")
    write_pair(tmp_path / "train-images-idx3-ubyte")
    source = read(str(tmp_path), ReadOptions())
    assert (len(source.train), source.test) == (12, None)


def test_two_data_sets_in_a_folder_are_refused(tmp_path):
    write_pair(tmp_path, "digits-train")
    write_pair(tmp_path, "letters-train")
    with pytest.raises(InputError, match="more than one IDX data set"):
        read(str(tmp_path), ReadOptions())


def test_images_file_finds_its_own_labels_or_has_none(tmp_path):
    write_pair(tmp_path, "train")
    images = write_pair(tmp_path, "t10k", rows=3)
    assert labels(read(str(images), ReadOptions()).train) == ["11", "10", "9"]
    source = read(str(images.rename(tmp_path / "digits.bin")), ReadOptions())
    assert (source.target, list(source.train.columns)) == (None, ["image"])


def test_image_size_resizes_every_split(tmp_path):
    write_pair(tmp_path)
    write_pair(tmp_path, "t10k")
    source = read(str(tmp_path), ReadOptions(image_size=(8, 6)))
    assert source.test.columns["image"].values.shape == (12, 8, 6, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (idx(IMAGES)[:-1], "truncated.*240 bytes.*239"),
        (idx(IMAGES) + b"\0", "too long"),
        (b"", "header of an IDX file"),
        (b"<html>Not found</html>", "header of an IDX file"),
        (gzip.compress(idx(IMAGES))[:-20], "cut short"),
        (idx(IMAGES[:7]), "7 examples.*12 labels"),
        (idx(LABELS), "labels, not images"),
        (struct.pack(">4I", 0x803, 2**31, 28, 28), "limit"),
    ],
    ids=range(8),
)
def test_bad_files_are_named(tmp_path, content, message):
    write_pair(tmp_path).write_bytes(content)
    with pytest.raises(InputError, match=f"train-images-idx3-ubyte.*{message}"):
        read(str(tmp_path), ReadOptions())


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.booleans(), st.floats(0, 1, exclude_max=True))
def test_a_file_cut_anywhere_is_refused(tmp_path_factory, packed, fraction):
    images = write_pair(tmp_path_factory.mktemp("cut"), suffix=".gz" * packed)
    content = images.read_bytes()
    images.write_bytes(content[: int(len(content) * fraction)])
    with pytest.raises(InputError, match="train-images"):
        read(str(images), ReadOptions())
