import pytest

from trainer.config.errors import InputError
from trainer.data.readers import read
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
