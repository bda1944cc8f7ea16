import errno
import json
import os

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from trainer.config.errors import InputError, RunError
from trainer.data import convert
from trainer.data.convert import write_records
from trainer.data.readers import read, read_arrays
from trainer.data.readers.tfrecord import manifest
from trainer.data.spec import CellFormat, ColumnSpec, FileFormat, TableSpec
from trainer.data.table import Column, ReadOptions, Source, Table

IMAGES = np.random.default_rng(0).integers(0, 256, (3, 2, 5, 3), np.uint8)


def named(kind, codes, levels):
    return Column(kind, np.array(codes, np.int32), np.array(levels, object))


def mixed():
    columns = {
        "size": Column("number", np.array([0.1, np.nan, 1e300])),
        "count": Column("number", np.array([3.0, 2.0**53, np.nan])),
        "never": Column("number", np.full(3, np.nan)),
        "when": Column("date", np.array([1.7e9 + 0.25, np.nan, -86400.0])),
        "code": named("category", [0, -1, 2], ["007", "1.50", "NA"]),
        "paid": named("boolean", [1, 0, 1], ["No", "Yes"]),
        "评论": named("text", [0, 0, -1], ["好\n吃"]),
        "photo": Column("image", IMAGES),
        "signal": Column("array", (IMAGES[..., 0] / 7).astype(np.float32)),
    }
    train = Table("mixed", columns, FileFormat(delimiter=";"))
    test = Table("mixed", {name: Column(it.kind, it.values[:1], it.levels) for name, it in columns.items()})
    return Source(train, test, test, "paid")


def assert_same(found, expected):
    assert found.target == expected.target
    for split in ("train", "validation", "test"):
        table, original = getattr(found, split), getattr(expected, split)
        assert (table is None) == (original is None)
        if table is not None:
            assert list(table.columns) == list(original.columns)
            assert table.spec() == original.spec()
            for column, twin in zip(table.columns.values(), original.columns.values(), strict=True):
                assert column.kind == twin.kind
                np.testing.assert_array_equal(column.values, twin.values, strict=True)
                np.testing.assert_array_equal(column.levels, twin.levels)


def round_trip(source, folder):
    write_records(source, folder)
    return read(str(folder), ReadOptions())


@pytest.mark.parametrize("shard_bytes", [1, 1 << 20])
def test_every_kind_comes_back(tmp_path, monkeypatch, shard_bytes):
    monkeypatch.setattr(convert, "SHARD_BYTES", shard_bytes)
    assert_same(round_trip(mixed(), tmp_path / "new/run [1]* 实验"), mixed())


def test_a_csv_file_comes_back(tmp_path):
    (tmp_path / "a.csv").write_text("town;price;day\nEly;1,1;2024-03-01\nRye;;2024-03-02\n;2,7;\n")
    source = read(str(tmp_path / "a.csv"), ReadOptions())
    assert_same(round_trip(source, tmp_path / "out"), source)


def test_vectors_and_label_sets_come_back(tmp_path):
    (tmp_path / "a.csv").write_text('embedding,tags\n"[0.5, 2]",red|gold\n,gold\n"[-1, 0.1]",\n')
    source = read(str(tmp_path / "a.csv"), ReadOptions(column_types={"embedding": "vector", "tags": "labels"}))
    converted = round_trip(source, tmp_path / "out")
    assert_same(converted, source)
    assert converted.train.spec() == source.train.spec()
    assert_same(read(str(tmp_path / "out"), ReadOptions(spec=source.train.spec())), source)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.floats(allow_infinity=False), st.text().map(str.strip)), min_size=1, max_size=5))
def test_any_numbers_and_strings_come_back(tmp_path_factory, rows):
    numbers, texts = zip(*rows, strict=True)
    levels = sorted(set(texts) - {""})
    codes = [levels.index(text) if text else -1 for text in texts]
    columns = {"z": Column("number", np.array(numbers)), "a": named("text", codes, levels)}
    source = Source(Table("random", columns))
    assert_same(round_trip(source, tmp_path_factory.mktemp("out")), source)


def test_tensorflow_reads_the_records(tmp_path):
    shards = write_records(mixed(), tmp_path)
    assert [path.name.split("-")[0] for path in shards] == ["train", "validation", "test"]
    spec = {
        "size": tf.io.FixedLenFeature([], tf.float32, -1),
        "count": tf.io.FixedLenFeature([], tf.int64, -1),
        "code": tf.io.FixedLenFeature([], tf.string, ""),
        "photo": tf.io.FixedLenFeature([], tf.string),
        "photo/shape": tf.io.FixedLenFeature([3], tf.int64),
        "signal": tf.io.FixedLenFeature([2, 5], tf.float32),
    }
    parsed = tf.io.parse_example(list(tf.data.TFRecordDataset(str(shards[0]))), spec)
    np.testing.assert_allclose(parsed["size"][:2], [0.1, -1])
    assert parsed["count"].numpy().tolist() == [3, 2**53, -1]
    assert parsed["code"].numpy().tolist() == [b"007", b"", b"NA"]
    photos = tf.reshape(tf.io.decode_raw(parsed["photo"], tf.uint8), [3, *parsed["photo/shape"][0]])
    np.testing.assert_array_equal(photos, IMAGES)
    np.testing.assert_allclose(parsed["signal"], IMAGES[..., 0] / 7, rtol=1e-6)


def test_one_shard_is_read_with_the_manifest(tmp_path):
    table = read(str(write_records(mixed(), tmp_path)[-1]), ReadOptions()).train
    assert (len(table), table.columns["when"].kind) == (1, "date")


def test_converted_images_are_named_as_in_training(tmp_path):
    write_records(read_arrays({"x": IMAGES, "y": [4, 5, 4]}, ReadOptions()), tmp_path)
    spec = TableSpec({"photo": ColumnSpec("image", shape=(2, 5, 3)), "digit": ColumnSpec("category", "target")})
    source = read(str(tmp_path), ReadOptions(spec=spec))
    assert (source.target, source.train.spec("digit")) == ("digit", spec)


def test_converted_images_keep_their_tones(tmp_path):
    on_black = Column("image", IMAGES, format=CellFormat(background=0))
    table = round_trip(Source(Table("drawings", {"image": on_black})), tmp_path).train
    assert table.columns["image"].format.background == 0
    assert len(read(str(tmp_path), ReadOptions(spec=table.spec())).train) == 3
    on_white = Table("drawings", {"image": Column("image", IMAGES)}).spec()
    with pytest.raises(InputError, match="another background"):
        read(str(tmp_path), ReadOptions(spec=on_white))


def test_values_survive_without_the_manifest(tmp_path):
    write_records(mixed(), tmp_path)
    (tmp_path / manifest.NAME).unlink()
    columns = read(str(tmp_path), ReadOptions()).train.columns
    for name in ("size", "photo", "signal"):
        np.testing.assert_array_equal(columns[name].values, mixed().train.columns[name].values)


def test_a_shard_cut_between_records_is_noticed(tmp_path):
    (shard,) = write_records(read_arrays(IMAGES, ReadOptions()), tmp_path)
    shard.write_bytes(shard.read_bytes()[: shard.stat().st_size // 3])
    with pytest.raises(InputError, match="has 1 records, but was written with 3"):
        read(str(tmp_path), ReadOptions())


@pytest.mark.parametrize("output", [".", "mine.txt", "mine.txt/below"])
def test_existing_files_are_left_alone(tmp_path, output):
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(InputError, match="--output"):
        write_records(mixed(), tmp_path / output)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_full_disk_leaves_nothing(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(RunError, match="No space left"):
        write_records(mixed(), tmp_path / "new/out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"code": {"kind": "category"', '"code": {"kind": "Category"', "no longer matches .* in code"),
        ('"code": {"kind": "category"', '"code": {"kind": "number"', "no longer matches .* in code"),
        ('"size": {"kind": "number"', '"size": {"kind": "category"', "no longer matches .* in size"),
        ('.tfrecord": 3', '.tfrecord": null', "was written with None"),
    ],
)
def test_an_edited_manifest_is_refused(tmp_path, old, new, message):
    write_records(mixed(), tmp_path)
    path = tmp_path / manifest.NAME
    path.write_text(json.dumps(json.loads(path.read_text())).replace(old, new))
    with pytest.raises(InputError, match=message):
        read(str(tmp_path), ReadOptions())


def test_a_manifest_of_version_1_is_read(tmp_path):
    write_records(Source(Table("t", {"land": named("category", [0, 1], ["NA", "US"])})), tmp_path)
    layout = {"delimiter": ";", "decimal": "comma", "notes": {"land": {"keep_na": True}}, "kinds": {"land": "category"}}
    split = {"shards": {"train-00000-of-00001.tfrecord": 2}, "kinds": layout["kinds"], "unused_levels": {}}
    old = {"version": 1, "splits": {"train": split | {"layout": layout}}, "target": None}
    (tmp_path / manifest.NAME).write_text(json.dumps(old))
    table = read(str(tmp_path), ReadOptions()).train
    land = table.columns["land"]
    assert (land.levels.tolist(), land.format.keep_na, table.file.delimiter) == (["NA", "US"], True, ";")
