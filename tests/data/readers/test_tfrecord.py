import gzip
import io

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from trainer.config.errors import InputError
from trainer.data.readers import read
from trainer.data.readers.tfrecord import features
from trainer.data.spec import ColumnSpec, TableSpec
from trainer.data.table import ReadOptions

PLAIN = ReadOptions()
GREY = np.random.default_rng(0).integers(0, 256, (3, 16, 16, 1), np.uint8)
COLOUR = np.random.default_rng(1).integers(0, 256, (3, 8, 8, 3), np.uint8)


def feature(value):
    if value is None:
        return tf.train.Feature()
    values = value.ravel().tolist() if isinstance(value, np.ndarray) else [value]
    kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])]
    return tf.train.Feature(**{kind: {"value": values}})


def write(path, rows, compression=""):
    path.parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for row in rows:
            example = tf.train.Example(features={"feature": {name: feature(row[name]) for name in row}})
            writer.write(example.SerializeToString())
    return path


def load(tmp_path, rows, options=PLAIN):
    return read(str(write(tmp_path / "实验 [1]*", rows)), options)


def cells(table, name):
    column = table.columns[name]
    if column.levels is None:
        return [None if np.isnan(value) else value for value in column.values]
    return [column.levels[code] if code >= 0 else None for code in column.values]


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def test_table_features_with_gaps(tmp_path):
    rows = [
        {"fare": 1.5, "town": None},
        {"town": "北京".encode(), "time": 2**40 + 1},
        {"fare": 2.25, "town": b"Ely"},
    ]
    source = load(tmp_path, rows)
    assert source.target is None
    assert cells(source.train, "fare") == [1.5, None, 2.25]
    assert cells(source.train, "time") == [None, 2**40 + 1, None]
    assert cells(source.train, "town") == [None, "北京", "Ely"]


def test_gzipped_shards_in_split_folders(tmp_path, caplog):
    for number, name in enumerate(["Split-train/a-0-of-2.gz", "Split-train/a-1-of-2.gz", "Split-eval/a-0-of-2.gz"]):
        write(tmp_path / name, [{"size": number + 0.5, "label": number + 5}], "GZIP")
    source = read(str(tmp_path), PLAIN)
    assert (cells(source.train, "size"), cells(source.validation, "size")) == ([0.5, 1.5], [2.5])
    assert source.target == "label"
    assert "only 1 of the 2 shards of Split-eval" in caplog.text


@pytest.mark.parametrize("name", ["a.tfrecord", "a.tfrecord.zlib", "no_suffix"])
def test_zlib(tmp_path, name):
    numbers = np.random.default_rng(0).integers(0, 2**40, (30, 1000))
    path = write(tmp_path / name, [{"signal": row, "label": 1} for row in numbers], "ZLIB")
    np.testing.assert_allclose(read(str(tmp_path), PLAIN).train.columns["features"].values, numbers, rtol=1e-6)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="record 30 is damaged"):
        read(str(path), PLAIN)


@pytest.mark.parametrize("start", [b"\x78\x01", b"\x1f\x8b\x08"])
def test_a_length_that_looks_like_a_compression(tmp_path, start):
    length = int.from_bytes(start, "little")
    overhead = write(tmp_path / "a", [{"a": b"a" * length}]).stat().st_size - 16 - length
    path = write(tmp_path / "a.tfrecord", [{"a": b"a" * (length - overhead)}])
    assert path.read_bytes().startswith(start)
    assert len(read(str(path), PLAIN).train) == 1


@pytest.mark.parametrize(
    ("images", "encode"),
    [
        (COLOUR, lambda image: {"image/encoded": png(image), "image/format": b"png"}),
        (COLOUR, lambda image: {"image_raw": image.tobytes()}),
        (GREY, lambda image: {"data": image.tobytes()}),
        (GREY, lambda image: {"pixels": image}),
        (GREY.reshape(3, 8, 32, 1), lambda image: {"img": image.tobytes(), "height": 8, "width": 32}),
        (COLOUR[:, :2], lambda image: {"image": image, "height": 2, "width": 8, "depth": 3}),
    ],
)
def test_images(tmp_path, monkeypatch, images, encode):
    monkeypatch.setenv("TRAINER_CACHE", str(tmp_path))
    monkeypatch.setattr(features, "BUFFER_BYTES", 4)
    rows = [{**encode(image), "image_class": 7 + row} for row, image in enumerate(images)]
    source = load(tmp_path, rows)
    assert (set(source.train.columns), source.target) == ({"image", "image_class"}, "image_class")
    assert source.train.columns["image"].kind == "image"
    np.testing.assert_array_equal(source.train.columns["image"].values, images)
    assert load(tmp_path, rows, ReadOptions(image_size=(5, 6))).train.columns["image"].values.shape[1:3] == (5, 6)


@pytest.mark.parametrize("encode", [lambda image: image, np.ndarray.tobytes])
def test_float_pixels(tmp_path, encode):
    floats = (GREY / 255 - 0.5).astype(np.float32)
    table = load(tmp_path, [{"image": encode(image)} for image in floats]).train
    np.testing.assert_array_equal(table.columns["features"].values, floats)


def test_records_are_named_and_scaled_as_in_training(tmp_path):
    spec = TableSpec({"image": ColumnSpec("image", shape=(16, 16, 1)), "label": ColumnSpec("category", "target")})
    source = load(tmp_path, [{"floats": image / 255, "class": 3} for image in GREY], ReadOptions(spec=spec))
    np.testing.assert_array_equal(source.train.columns["image"].values, GREY)
    assert cells(source.train, source.target) == ["3"] * 3


@pytest.mark.parametrize("name", ["embedding", "image_embedding", "pixel_histogram"])
@pytest.mark.parametrize(
    "encode", [lambda row: row / 256, lambda row: row, lambda row: (row / 256).astype("f4").tobytes()]
)
def test_a_list_of_square_length_is_a_vector(tmp_path, name, encode):
    rows = np.random.default_rng(0).integers(0, 256, (3, 1024))
    (column,) = load(tmp_path, [{name: encode(row)} for row in rows]).train.columns.values()
    assert column.values.shape == (3, 1024)


@pytest.mark.parametrize(("kind", "name"), [("array", "features"), ("image", "image")])
def test_a_stored_shape_is_kept(tmp_path, kind, name):
    spec = TableSpec({name: ColumnSpec(kind, "input", shape=(16, 16, 1))})
    rows = [{"values": image, "tokens": np.arange(2 + row)} for row, image in enumerate(GREY)]
    np.testing.assert_array_equal(load(tmp_path, rows, ReadOptions(spec=spec)).train.columns[name].values, GREY)


def test_a_list_that_the_model_does_not_read_is_not_fitted_to_its_input(tmp_path):
    spec = TableSpec({"image": ColumnSpec("image", "input", shape=(16, 16, 1))})
    rows = [{"image": image, "box": np.array([0.1, 0.2, 0.8, 0.9])} for image in GREY]
    np.testing.assert_array_equal(load(tmp_path, rows, ReadOptions(spec=spec)).train.columns["image"].values, GREY)


def test_lists(tmp_path, caplog):
    rows = [{"signal": np.array([1.0, 2, 3]), "tokens": np.arange(2 + row), "label": np.eye(3)[row]} for row in (2, 0)]
    table = load(tmp_path, rows).train
    assert (table.columns["features"].values.tolist(), cells(table, "label")) == ([[1, 2, 3]] * 2, ["2", "0"])
    assert "leaving out 1 feature (tokens)" in caplog.text


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        (1.0, b"one", "holds image as bytes_list"),
        (png(COLOUR[0]), png(COLOUR[0])[:90], r"\(image\) is not a readable image"),
        (png(COLOUR[0]), None, r"\(image\) is not a readable image"),
        (GREY[0].tobytes(), GREY[0].tobytes()[1:], "has 255 values of image"),
    ],
    ids=range(4),
)
def test_a_bad_value_is_named_with_its_place(tmp_path, good, bad, message):
    write(tmp_path / "a.tfrecord", [{"image": good}] * 2)
    write(tmp_path / "b.tfrecord", [{"image": good}, {"image": bad}])
    with pytest.raises(InputError, match=rf"b\.tfrecord: record 2 {message}"):
        read(str(tmp_path), PLAIN)


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        (1.0, np.inf, "row 2, column 'size'.* is infinite"),
        (np.ones(2), np.array([1, -np.inf]), r"size.*\[1, 1\] is -inf"),
    ],
)
def test_an_infinite_value_is_named(tmp_path, good, bad, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, [{"size": good}, {"size": bad}])


@pytest.mark.parametrize(
    "content",
    [b"plain text", tf.train.SequenceExample(feature_lists={"feature_list": {"a": {}}}).SerializeToString()],
)
def test_other_messages_are_refused(tmp_path, content):
    with tf.io.TFRecordWriter(str(tmp_path / "a.tfrecord")) as writer:
        writer.write(content)
    with pytest.raises(InputError, match=r"record 1 is not a tf\.train\.Example"):
        read(str(tmp_path), PLAIN)


def test_empty_and_cut_files(tmp_path):
    path = write(tmp_path / "a.tfrecord", [])
    with pytest.raises(InputError, match="no records"):
        read(str(path), PLAIN)
    path.write_bytes(gzip.compress(write(path, [{"a": 1}] * 3).read_bytes())[:-6])
    with pytest.raises(InputError, match="record 4 is damaged"):
        read(str(path), PLAIN)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.data())
def test_any_damage_names_its_record(tmp_path_factory, data):
    path = write(tmp_path_factory.mktemp("damage") / "a.tfrecord", [{"a": 1}] * 3)
    content = bytearray(path.read_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    record, offset = divmod(place, len(content) // 3)
    content[place] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content[:place] if offset and data.draw(st.booleans()) else content)
    with pytest.raises(InputError, match=f"record {record + 1} is damaged"):
        read(str(path), PLAIN)
