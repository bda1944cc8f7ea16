"""Frames, dicts and lists give what the same rows in a file do."""

import csv
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from trainer.config.errors import InputError
from trainer.data.readers import read
from trainer.data.table import ReadOptions

PLUS_TWO = timezone(timedelta(hours=2))
ROWS = {
    "size": [1.5, None, 3.0],
    "count": [1, None, 3],
    "id": [2**60 + 1, None, 5],
    "member": [True, False, None],
    "when": [datetime(1970, 1, 2, 2, tzinfo=PLUS_TWO), None, datetime(1970, 1, 1, 2, tzinfo=PLUS_TWO)],
    "day": [date(1970, 1, 3), date(1970, 1, 1), None],
    "wait": [timedelta(minutes=1), None, timedelta(0)],
    "cost": [Decimal("1.25"), None, Decimal("2.50")],
    "price": ["$1,200.50", " NA", "$3"],
    "words": [["a", "dog"], None, ["cat"]],
}
EXPECTED = {
    "size": ("number", [1.5, None, 3]),
    "count": ("number", [1, None, 3]),
    "id": ("category", [str(2**60 + 1), None, "5"]),
    "member": ("boolean", ["True", "False", None]),
    "when": ("date", [86400, None, 0]),
    "day": ("date", [2 * 86400, 0, None]),
    "wait": ("number", [60, None, 0]),
    "cost": ("number", [1.25, None, 2.5]),
    "price": ("number", [1200.5, None, 3]),
    "words": ("text", ["a dog", None, "cat"]),
}
FORMS = {
    "dict": lambda rows: rows,
    "rows": lambda rows: pa.table(rows).to_pylist(),
    "arrow": pa.table,
    "polars": pl.DataFrame,
    "lazy polars": lambda rows: pl.DataFrame(rows).lazy(),
    "pandas of arrow types": lambda rows: pa.table(rows).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas": lambda rows: pd.DataFrame(rows).assign(
        id=pd.array(rows["id"], "Int64"),
        count=pd.array(rows["count"], "Int8"),
        member=pd.array(rows["member"], "boolean"),
    ),
}


def contents(data, **options):
    def listed(column):
        if column.levels is None:
            return [None if np.isnan(value) else value for value in column.values.tolist()]
        return [None if code < 0 else column.levels[code] for code in column.values]

    return {name: (it.kind, listed(it)) for name, it in read(data, ReadOptions(**options)).train.columns.items()}


@pytest.mark.parametrize("form", FORMS)
def test_typed_columns_keep_their_types(form):
    data = FORMS[form](ROWS)
    assert contents(data) == EXPECTED
    assert contents(data, spec=read(ROWS, ReadOptions()).train.spec(), keep_gaps=True) == EXPECTED


def test_one_row_of_single_values():
    found = contents({name: values[0] for name, values in ROWS.items()}, spec=read(ROWS, ReadOptions()).train.spec())
    assert found == {name: (kind, values[:1]) for name, (kind, values) in EXPECTED.items()}


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"zip": pd.Categorical(["10", "NA", None])}),
        pl.DataFrame({"zip": pl.Series(["10", "NA", None], dtype=pl.Categorical)}),
        pa.table({"zip": pa.array(["10", "NA", None]).dictionary_encode()}),
    ],
)
def test_declared_categories(data):
    assert contents(data) == {"zip": ("category", ["10", "NA", None])}


def test_an_index_counts_unless_it_only_numbers_the_rows():
    frame = pd.DataFrame({0: [1.0, 2.0], "key": [7, 9]})
    assert list(contents(frame.iloc[::-1])) == list(contents(frame.set_index("key", drop=False))) == ["0", "key"]
    assert contents(frame.set_index("key"))["key"] == ("number", [7, 9])
    days = pd.date_range(datetime(1970, 1, 1, tzinfo=UTC), periods=2)
    assert contents(frame.set_index(days))["index"] == ("date", [0, 86400])


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table])
def test_a_frame_of_numbers_under_one_name_is_a_vector(frame):
    table = read({"v": frame({"a": [1.5, 3.0], "b": [2.0, 4.0]}), "y": ["a", "b"]}, ReadOptions()).train
    assert table.columns["v"].values.tolist() == [[1.5, 2], [3, 4]]


def test_cells_that_hold_images():
    images = np.arange(32, dtype=np.uint8).reshape(2, 4, 4)
    table = read(pd.DataFrame({"scan": list(images), "y": ["a", "b"]}), ReadOptions()).train
    np.testing.assert_array_equal(table.columns["scan"].values, images[..., None])


def test_x_and_y_are_columns_if_one_is_the_target():
    assert list(contents({"x": [1, 2], "y": [3, 4]}, target="y")) == ["x", "y"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "two columns called 'a'"),
        (pd.DataFrame({"a": []}), "no rows"),
        ([], "no rows"),
        ({"a": [1, 2], "b": [1]}, "a has 2 values, but b has 1"),
        ({"a": [1.0, np.inf], "b": [1, 2]}, "row 2, column 'a': 'inf' is infinite"),
        (object(), "is not data"),
    ],
)
def test_bad_data_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        read(data, ReadOptions())


def test_no_other_library_is_loaded():
    code = """import sys; from trainer.data import readers, table
readers.read([{"a": 1, "b": "2024-01-31"}], table.ReadOptions())
assert not {"pandas", "polars", "pyarrow"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)


CELLS = {
    "n": ["1.5", " 2", "1,234", "(3)", "5%", "NA", "", "-", "1e3", "007", "１２"],
    "day": ["31/01/2024", "01/02/24", "2024-03-04 05:06:07", "5 Jan 2024", "?"],
    "city": ["Zürich", "Zu\u0308rich\xa0", "N/A", "None", "3.0", "\u200bOslo"],
    "member": ["Yes", "no", "TRUE", "1.0", "0", "null"],
}


@settings(derandomize=True, deadline=None, max_examples=15, suppress_health_check=list(HealthCheck))
@given(st.lists(st.fixed_dictionaries({name: st.sampled_from(it) for name, it in CELLS.items()}), min_size=1))
def test_a_row_alone_is_read_as_in_a_file(tmp_path, rows):
    spec = read({name: cells[:2] for name, cells in CELLS.items()}, ReadOptions()).train.spec()
    with (tmp_path / "rows.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([CELLS, *([row[name] for name in CELLS] for row in rows)])
    whole = contents(tmp_path / "rows.csv", spec=spec, keep_gaps=True)
    for position, row in enumerate(rows):
        alone = contents([row], spec=spec, keep_gaps=True)
        assert alone == {name: (kind, [values[position]]) for name, (kind, values) in whole.items()}
