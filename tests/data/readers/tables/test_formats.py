import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import numpy as np
import pytest

from trainer.config.errors import InputError
from trainer.data.readers.memory import type_columns
from trainer.data.readers.tables import is_table, read_table
from trainer.data.readers.tables.cells import Cells
from trainer.data.table import ReadOptions


@pytest.fixture
def parquet(tmp_path):
    def parquet(query):
        duckdb.connect().sql(query).write_parquet(str(tmp_path / "made.parquet"))
        return (tmp_path / "made.parquet").read_bytes()

    return parquet


@pytest.fixture
def shards(tmp_path):
    def shards(*contents):
        paths = [tmp_path / f"part-{number}.csv" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content)
        return read_table(paths, ReadOptions())

    return shards


def test_parquet(read, cells, parquet):
    read(parquet("SELECT 1 AS other"), name="a 1.parquet")
    content = parquet(
        """SELECT 1 / 3 AS "x ""y", 'nan'::DOUBLE AS gap, true AS flag, '007' AS zip, 'é'.encode() AS bytes,
        TIMESTAMPTZ '1970-01-02 01:00:00+01' AS day, 9007199254740993 AS id, 5 AS __index_level_0__"""
    )
    assert cells(read(content, name="a [1]*.parquet")) == {
        'x "y': [1 / 3],
        "gap": [None],
        "flag": ["true"],
        "zip": ["007"],
        "bytes": ["é"],
        "day": [86400],
        "id": ["9007199254740993"],
    }
    with pytest.raises(InputError, match="not a valid Parquet file"):
        read(content[:-20])
    with pytest.raises(InputError, match=r"row 2, column 'x'.*infinite"):
        read(parquet("SELECT unnest([1, 'inf'::DOUBLE]) AS x"))


def test_json(read, cells):
    records = ['{"a": 1.5, "b/c": "x"}', "{}", '{"A": 7, "a": null, "b/c": "y"}']
    expected = {"a": [1.5, None, None], "b/c": ["x", None, "y"], "A": [None, None, 7]}
    assert cells(read("\n\n".join(records))) == cells(read(f"[{', '.join(records)}]")) == expected
    for line, message in [
        ('{"a": ', "not valid JSON"),
        ("[1]", "an object"),
        ('{"a": Infinity}', "infinite"),
    ]:
        with pytest.raises(InputError, match=f"line 3.*{message}"):
            read(f'{{"a": 1}}\n\n{line}\n')


def test_excel(read, cells, workbook):
    rows = [
        [],
        ["Report"],
        [None, "x", "zip", "day"],
        [None, 1.5e-12, "007", (25570,)],
        [],
        [None, 1 / 3, 12],
    ]
    content = workbook(Empty=[], Data=rows, Other=[["y"], [2]])
    assert cells(read(content)) == {"x": [1.5e-12, 1 / 3], "zip": ["007", "12"], "day": [86400, None]}
    assert cells(read(content, sheet="Other")) == {"y": [2]}
    with pytest.raises(InputError, match="Did you mean Other"):
        read(content, sheet="othr")
    with pytest.raises(InputError, match="sheet 'Data', row 7, column 'x'"):
        read(workbook(Data=[*rows, [None, "inf"]]))


def test_times_in_a_workbook_are_seconds(read, cells, workbook):
    content = workbook(Data=[["at", "took"], [(1 / 48, "time"), (0.05, "duration")], [(0, "time"), (2.5, "duration")]])
    assert cells(read(content)) == {"at": [1800, 0], "took": [4320, 216_000]}
    # Release 0.1.0 took them for dates in 1899, and its runs still expect that.
    table = read(content, column_types={"at": "date"})
    assert cells(table)["at"][0] == np.datetime64("1899-12-31T00:30:00").astype(int)
    assert cells(read(content, spec=table.spec())) == cells(table)


def test_merged_cells_have_the_merged_value(read, cells, workbook):
    rows = [["Sales by shop"], ["land", "city", "n"], ["Peru", "Lima", 1], [None, "Cusco", 2], ["Monaco", None, 4]]
    rows = [[], *([None, *row] for row in [*rows, ["Total", None, 7]])]
    assert cells(read(workbook(["B2:D2", "B4:B5", "B6:C6", "B7:C7"], Data=rows))) == {
        "land": ["Peru", "Peru", "Monaco"],
        "city": ["Lima", "Cusco", "Monaco"],
        "n": [1, 2, 4],
    }


def test_small_shards_load_in_one_query_and_lose_their_own_totals(shards, cells, monkeypatch):
    appends, append = [], Cells.append
    monkeypatch.setattr(Cells, "append", lambda *given: appends.append(1) or append(*given))
    table = shards(*(f"k,n\na,{n}\n,\nb,1\nc,2\nTotal,{n + 3}\n" for n in range(30)))
    assert cells(table)["n"] == [value for n in range(30) for value in (n, 1, 2)]
    assert len(appends) == 2  # the first shard, which gives the names, and all the others


def test_parquet_and_json_shards_load_together_and_keep_their_places(tmp_path, cells, parquet):
    def shards(contents):
        paths = [tmp_path / f"k={number}" / "part" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
        return cells(read_table(paths, ReadOptions(), tmp_path))

    def as_json(values):
        return "".join(f'{{"x": {value}}}\n' for value in values).encode().replace(b"inf", b"Infinity") + b"\n"

    def as_parquet(values):
        kind = "INTEGER" if values == [4] else "DOUBLE"
        return parquet(f"SELECT unnest({list(map(str, values))}::{kind}[]) AS x")

    for write in (as_json, as_parquet):
        groups = [[1], [2.5, 3], [4], [5.5], [6, 7]]
        assert shards(list(map(write, groups))) == {
            "x": [1, 2.5, 3, 4, 5.5, 6, 7],
            "k": [0, 1, 1, 2, 3, 4, 4],
        }
        with pytest.raises(InputError, match=r"k=2/part, (line|row) 2, column 'x'"):
            shards(list(map(write, [[1], [2, 3], [5, np.inf], [6]])))
        with pytest.raises(InputError, match="k=2/part"):
            shards([write([1]), write([2]), write([3])[:-3], write([5])])


def test_a_whole_number_is_the_same_category_in_every_format(read, cells, parquet, workbook):
    for content in [
        "x\n3.0\n25.00\n",
        '{"x": "3"}\n{"x": 25}',
        parquet("SELECT unnest([3, 25]::DOUBLE[]) AS x"),
        parquet("SELECT unnest([3, 25]::DECIMAL(9, 2)[]) AS x"),
        workbook(Data=[["x"], [3.0], [25]]),
    ]:
        assert cells(read(content, column_types={"x": "category"})) == {"x": ["3", "25"]}


def test_shards_are_typed_together(shards, cells):
    table = shards("a,b\n1,5\n", "b,a\n6,007\n", "a,b\n", "3,7\n")
    assert cells(table) == {"a": ["1", "007", "3"], "b": [5, 6, 7]}


def test_a_faulty_shard_is_named(shards):
    with pytest.raises(InputError, match=r"part-1.csv, line 3, column 'b'"):
        shards("a,b\n1,5\n,\n", "a,b\n2,6\n3,inf\n")
    with pytest.raises(InputError, match="only one has the column 'b'"):
        shards("a,b\n1,5\n", "a,c\n2,6\n")


def test_columns_in_memory(cells):
    columns = {
        "x": np.array([1.5, np.nan]),
        "n": [3, None],
        "s": ['a,"\r\nb', None],
        "id": np.array([2**60, 1]),
    }
    with ThreadPoolExecutor() as pool:
        table = pool.submit(type_columns, "memory", columns, ReadOptions()).result()
    assert cells(table) == {
        "x": [1.5, None],
        "n": [3, None],
        "s": ['a,"\r\nb', None],
        "id": [str(2**60), "1"],
    }
    twin = type_columns("memory", {"s": np.array([3.0, np.nan])}, ReadOptions(spec=table.spec()))
    assert cells(twin) == {"s": ["3", None]}
    with pytest.raises(InputError, match="memory, row 2, column 'x'"):
        type_columns("memory", {"x": np.array([1, np.inf])}, ReadOptions())


def test_is_table():
    assert all(is_table(Path(name)) for name in ["a.CSV", "a.tsv.gz", "part-0.snappy.parquet", "a.xlsx"])
    assert not any(is_table(Path(name)) for name in ["_SUCCESS", ".a.csv", "~$a.xlsx", "a.gz", "README.txt"])


def test_importing_is_cheap():
    code = "import sys, trainer.data.readers.tables; assert not {'duckdb', 'tensorflow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n{"a": 1},\n{"a": 2 "b": 3}\n]', """line 3: this is not valid JSON, at '{"a": 2 "b": 3}'"""),
        ('// export\n[\n{"a": 1}\n]', "line 1: this is not valid JSON, at '// export'"),
    ],
)
def test_a_fault_in_json_is_shown(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, "data.json")


def test_json_cells_lose_nul_padding(read, cells):
    assert cells(read('{"a": "x\\u0000\\u0000"}\n{"a": "x"}\n')) == {"a": ["x", "x"]}
