import numpy as np
import pytest

from trainer.config.errors import InputError
from trainer.data.convert import write_records
from trainer.data.readers import read, read_arrays
from trainer.data.readers.splits import splits_named
from trainer.data.spec import ColumnSpec, TableSpec
from trainer.data.table import ReadOptions


@pytest.mark.parametrize(
    ("data", "advice"),
    [
        ("minst", "Did you mean mnist"),
        ("Fashion-MNIST", "Did you mean fashion_mnist"),
        ("sales/custmers.csv", "Did you mean sales/customers.csv"),
        ("sale/customers.csv", "Did you mean sales"),
        ("zzz", "one of: mnist, fashion_mnist, cifar10"),
        ("", "one of: mnist"),
    ],
)
def test_a_missing_path_gets_the_nearest_name(tmp_path, monkeypatch, data, advice):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sales").mkdir()
    (tmp_path / "sales/customers.csv").touch()
    with pytest.raises(InputError, match=advice):
        read(data, ReadOptions())


def test_a_folder_with_no_data(tmp_path):
    (tmp_path / "README.txt").write_text("Nothing yet")
    with pytest.raises(InputError, match="holds no data"):
        read(str(tmp_path), ReadOptions())


def write_tables(folder, names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(f"size,age\n{number},7\n{number},8\n")


def sizes(table):
    return table.columns["size"].values.tolist()


def test_table_shards_are_joined_in_order(tmp_path):
    write_tables(tmp_path, ["part-0.csv", "part-1.csv", ".hidden.csv"])
    source = read(str(tmp_path), ReadOptions())
    assert (sizes(source.train), source.test, source.target) == ([0, 0, 1, 1], None, None)


def test_table_files_named_for_splits(tmp_path, caplog):
    write_tables(tmp_path, ["train/a.csv", "cars_dev.csv", "Test.csv", "latest_submission.csv"])
    source = read(str(tmp_path), ReadOptions())
    assert [sizes(table) for table in (source.train, source.validation, source.test)] == [
        [0, 0],
        [1, 1],
        [2, 2],
    ]
    assert "latest_submission.csv" in caplog.text


def test_a_test_file_is_never_joined_to_unnamed_ones(tmp_path):
    write_tables(tmp_path, ["cars.csv", "test.csv"])
    with pytest.raises(InputError, match=r"cars\.csv"):
        read(str(tmp_path), ReadOptions())


def folder_of(folder, contents, **options):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return read(str(folder), ReadOptions(**options))


def words(table, name):
    column = table.columns[name]
    return [None if code < 0 else column.levels[code] for code in column.values]


def test_shards_are_in_natural_order(tmp_path):
    write_tables(tmp_path, ["part-1.csv", "part-2.csv", "part-10.csv"])
    assert sizes(read(str(tmp_path), ReadOptions()).train) == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        (["blood_test_jan.csv", "staff_training_mar.csv"], [None, None]),
        (["cars_train_v2.csv", "cars_test_v2.csv"], ["train", "test"]),
        (["wnut17train.conll", "emerging.dev.conll", "ptb.test.txt.gz"], ["train", "validation", "test"]),
        (["a_TRAIN-00001-of-00002.gz", "Split-eval", "adult.test"], ["train", "validation", "test"]),
        (["env=dev", "split=test"], [None, "test"]),
    ],
)
def test_names_that_give_a_split(names, splits):
    assert list(map(splits_named(names).get, names)) == splits


def test_partition_folders_are_columns(tmp_path):
    root = tmp_path / "run=1"
    contents = {
        "year=2023/town=St%20Ives/a.csv": "size,age\n1,2\n,\n3,4\n",
        "year=2024/town=__HIVE_DEFAULT_PARTITION__/a.csv": "size,age\n5,6\n",
    }
    table = folder_of(root, contents).train
    assert list(table.columns) == ["size", "age", "year", "town"]
    assert table.columns["year"].values.tolist() == [2023, 2023, 2024]
    assert words(table, "town") == ["St Ives", "St Ives", None]
    one_year = read(str(root / "year=2024"), ReadOptions(spec=table.spec())).train
    assert [it.kind for it in one_year.columns.values()] == [it.kind for it in table.columns.values()]
    assert words(read(str(root), ReadOptions(column_types={"3": "category"})).train, "year")[0] == "2023"


def test_shards_of_two_dialects_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"a\.csv and .*b\.csv.*--decimal=point"):
        folder_of(tmp_path, {"a.csv": "size;y\n0,5;b\n", "b.csv": "size,y\n1.250,b\n"})
    assert sizes(folder_of(tmp_path, {"a.csv": "size;y\n0.5;b\n"}, decimal="point").train) == [0.5, 1.25]


def test_a_column_that_is_empty_in_training_takes_anything(tmp_path):
    source = folder_of(tmp_path, {"train.csv": "size,note\n1,\n2,\n", "test.csv": "size,note\n3,late\n"})
    assert words(source.test, "note") == ["late"]


@pytest.mark.parametrize(("target", "names"), [("3", ["1", "2"]), ("1", ["2", "3"])])
def test_a_headerless_test_split_may_lack_the_target(tmp_path, target, names):
    source = folder_of(tmp_path, {"train.csv": "1,5,7\n2,9,4\n", "test.csv": "3,8\n"}, target=target)
    assert list(source.test.columns) == names


def test_an_unlabelled_split_is_kept_and_converted(tmp_path):
    source = read_arrays({"x_train": np.eye(3), "y_train": [1, 2, 3], "x_test": np.eye(3)[:2]}, ReadOptions())
    write_records(source, tmp_path)
    for each in (source, read(str(tmp_path), ReadOptions())):
        assert (len(each.test), list(each.test.columns), each.target) == (2, ["1", "2", "3"], "label")


def test_dicts_are_rows():
    table = read([{"x": 1, "y": "a"}, {"y": "b", "x": 2}, {"x": 3}], ReadOptions()).train
    assert (table.columns["x"].values.tolist(), words(table, "y")) == ([1, 2, 3], ["a", "b", None])


def test_converted_columns_are_typed_again(tmp_path):
    write_records(read_arrays({"id": [7, 8], "day": ["2024-01-05", None]}, ReadOptions()), tmp_path)
    assert read(str(tmp_path), ReadOptions(column_types={"1": "category"})).train.columns["id"].kind == "category"
    spec = TableSpec(dict.fromkeys(["id", "day"], ColumnSpec(None, "identifier")))
    table = read(str(tmp_path), ReadOptions(spec=spec)).train
    assert (words(table, "id"), words(table, "day")) == (["7", "8"], ["2024-01-05", None])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.conllu", "1\tHi\thi\tINTJ\tUH\t_\t0\troot\t_\t_\n\n" * 2),
        ("a.txt", "(3 (2 a) (4 gem))\n(1 (2 a) (0 bore))\n"),
        ("a.txt", "  It was late. \n\nNobody came to the door that night\nor after\n"),
    ],
)
def test_converted_sequences_come_back(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    source = read(str(tmp_path / name), ReadOptions())
    write_records(source, tmp_path / "out")
    table = read(str(tmp_path / "out"), ReadOptions()).train
    assert table.file.task
    assert table.file == source.train.file
    assert all(words(table, column) == words(source.train, column) for column in source.train.columns)
