"""Files in a data set's folder that are not shards of it."""

import bz2
import gzip
import logging
import lzma
import zipfile
from dataclasses import replace

import duckdb
import pytest
from PIL import Image

from trainer.config.errors import InputError
from trainer.data.convert import write_records
from trainer.data.readers import read, read_arrays
from trainer.data.table import ReadOptions


def write(path, start=0, rows=4, town="Ely"):
    """A table in the format of its suffix, whose column y counts from `start`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    columns = f"y, (y / 7)::FLOAT AS x, '{town}' || y % 2 AS town, y % 2 = 0 AS even"
    duckdb.connect().execute(f"COPY (SELECT {columns} FROM range({start}, {start + rows}) AS rows(y)) TO '{path}'")
    return path


def counted(folder):
    return read(str(folder), ReadOptions()).train.columns["y"].values.tolist()


@pytest.fixture(autouse=True)
def messages(caplog):
    caplog.set_level(logging.INFO)


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
def test_a_compressed_copy_is_skipped(tmp_path, caplog, suffix, module):
    (tmp_path / f"a.csv{suffix}").write_bytes(module.compress(write(tmp_path / "a.csv").read_bytes()))
    write(tmp_path / "b.csv.gz", 4)
    assert counted(tmp_path) == list(range(8))
    assert f"skipping 1 duplicate file (a.csv{suffix})" in caplog.text


@pytest.mark.parametrize("unpacked", ["train.csv", "train.csv/train.csv", "train/train.csv"])
def test_an_archive_beside_its_unpacked_file_is_skipped(tmp_path, unpacked):
    with zipfile.ZipFile(tmp_path / "train.csv.zip", "w") as archive:
        archive.write(write(tmp_path / unpacked), "train.csv")
    assert counted(tmp_path) == [0, 1, 2, 3]


@pytest.mark.parametrize("copy", ["a.parquet", "a.snappy.parquet", "a.jsonl", "a.tsv"])
def test_a_copy_in_another_format_is_skipped(tmp_path, caplog, copy):
    write(tmp_path / "a.csv")
    write(tmp_path / copy)
    assert counted(tmp_path) == [0, 1, 2, 3]
    assert f"1 duplicate file ({copy})" in caplog.text


@pytest.mark.parametrize("change", [{"start": 2}, {"rows": 5}, {"town": "Rye"}])
@pytest.mark.parametrize("name", ["a.csv.gz", "a.parquet"])
def test_one_name_for_different_rows_is_refused(tmp_path, name, change):
    write(tmp_path / "a.csv")
    write(tmp_path / name, **change)
    with pytest.raises(InputError, match=rf"a\.csv and .*{name} have the same name but different rows"):
        counted(tmp_path)


def test_a_compressed_copy_of_records_is_skipped(tmp_path):
    (shard,) = write_records(read_arrays({"y": [1, 2], "z": [3, 4]}, ReadOptions()), tmp_path)
    shard.with_name(f"{shard.name}.gz").write_bytes(gzip.compress(shard.read_bytes()))
    assert counted(tmp_path) == [1, 2]


def test_files_of_two_splits_are_not_copies(tmp_path):
    for start, split in enumerate(["train", "test"]):
        write(tmp_path / f"a.{split}.csv", start)
    assert counted(tmp_path) == [0, 1, 2, 3]


def test_equal_files_in_two_partitions_are_both_read(tmp_path):
    write(tmp_path / "day=1/a.csv", rows=2)
    write(tmp_path / "day=2/a.csv", rows=2)
    assert counted(tmp_path) == [0, 1, 0, 1]


@pytest.mark.parametrize("scratch", ["_temporary/0/task_1", "day=1/_tmp.-ext-1", "_old", "$RECYCLE.BIN"])
def test_a_scratch_folder_is_skipped(tmp_path, caplog, scratch):
    for folder in ("day=1", scratch, ".ipynb_checkpoints"):
        write(tmp_path / folder / "part-0.parquet")
    assert counted(tmp_path) == [0, 1, 2, 3]
    assert "skipping 1 scratch folder" in caplog.text


def test_pictures_are_neither_copies_nor_scratch(tmp_path):
    for name in ("_temple/1.png", "_temple/1.jpg", "_background_/_DSC1.png", "_temporary/1.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("L", (2, 2), len(name)).save(tmp_path / name)
    labels = read(str(tmp_path), ReadOptions()).train.columns["label"]
    assert labels.levels[labels.values].tolist() == ["_background_", "_temple", "_temple"]


@pytest.mark.parametrize("table", [".", "train"])
def test_a_delta_table_is_refused(tmp_path, table):
    write(tmp_path / table / "part-0.parquet")
    (tmp_path / table / "_delta_log").mkdir()
    with pytest.raises(InputError, match=r"is a Delta table.*plain Parquet"):
        counted(tmp_path)


@pytest.mark.parametrize(("name", "start"), [("a.csv.gz", 0), ("a.csv.gz", 4), ("tmp/_tmp/b.csv", 0)])
def test_a_spec_may_ask_for_every_file(tmp_path, name, start):
    spec = replace(read(str(write(tmp_path / "a.csv")), ReadOptions()).train.spec(), unrepaired=True)
    write(tmp_path / name, start)
    (tmp_path / "_delta_log").mkdir()
    found = read(str(tmp_path), ReadOptions(spec=spec)).train.columns["y"].values
    assert found.tolist() == [0, 1, 2, 3, *range(start, start + 4)]
