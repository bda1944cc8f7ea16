from datetime import UTC, datetime

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainer.config.errors import InputError
from trainer.data.readers.tables import column
from trainer.data.readers.tables.cells import Cells
from trainer.data.readers.tables.dates import parse_date
from trainer.data.readers.tables.spelling import parse_number

JANUARY_31 = datetime(2024, 1, 31, tzinfo=UTC).timestamp()
DAY = 86400


def one_column(words, delimiter=","):
    return f"x{delimiter}n\n" + "".join(f'"{word}"{delimiter}1\n' for word in words)


@pytest.mark.parametrize(
    ("words", "kind", "expected"),
    [
        (["0", "1", "1"], "number", [0, 1, 1]),
        (["1", " ", "NA", "?", "None", "-", "#DIV/0!", "nan"], "number", [1] + [None] * 7),
        (["$1,234.50", "(2.00)", "-$3", "１２", "1e20"], "number", [1234.5, -2, -3, 12, 1e20]),
        (["1,234", "12"], "number", [1234, 12]),
        (["1.234,5", "1.234", "1 000"], "number", [1234.5, 1234, 1000]),
        (["7%", "12.5 %"], "number", [0.07, 0.125]),
        (["0:05:11", "100:00:00.5", "-0:00:01"], "number", [311, 360000.5, -1]),
        (["17:30", "5:30 PM", "12:01 am"], "number", [63000, 63000, 60]),
        (["1970-02", "Feb 1970", "1970/02"], "date", [31 * DAY] * 3),
        (["0450", *map(str, range(95, 115))], "number", [450, *range(95, 115)]),
        (["02134", *map(str, range(90210, 90230))], "category", None),
        (["007", "08", *map(str, range(95, 105))], "category", None),
        (["02134", "90210"], "category", None),
        (["9007199254740993", "9007199254740992"], "category", None),
        (["250.1", "250.10", "V45", "V46", "E8"], "category", None),
        (["1_0", "2_0"], "category", None),
        (["1.2.10", "1.3.11"], "category", None),
        (["Yes", "No", "YES", "Yes", ""], "boolean", ["Yes", "No", "Yes", "Yes", None]),
        (["Brick", "None", "NA", "?", " Brick\xa0"], "category", ["Brick", "None", None, None, "Brick"]),
        (["NA", "ZA", "US", ""], "category", ["NA", "ZA", "US", None]),
        (["NA", "EMEA", "APAC", "LATAM"], "category", None),
        (["NA", "MALE", "FEMALE"], "category", [None, "MALE", "FEMALE"]),
        ([f"the parcel came after {days} days" for days in range(40)] * 3, "text", None),
        (["Self employed not incorporated", "Works for the state"] * 60, "category", None),
        (["e\u0301", "é"], "category", ["é", "é"]),
        (["a fine film", "not worth the ticket"], "text", None),
        (["很快，好吃，味道足", "没有送水没有送水"], "text", None),
        (["2024-01-31", "2024-01-31T02:00:00+02:00", "NA"], "date", [JANUARY_31, JANUARY_31, None]),
        (["31/01/2024", "01/02/2024"], "date", [JANUARY_31, JANUARY_31 + DAY]),
        (["1/31/24", "2/1/24 12:00 PM"], "date", [JANUARY_31, JANUARY_31 + 1.5 * DAY]),
        (["01.02.2024"], "date", [JANUARY_31 + DAY]),
        (["31 Jan 2024", "January 31, 2024", "2024年1月31日"], "date", [JANUARY_31] * 3),
    ],
)
@pytest.mark.parametrize("few_rows", [0, 1000])
def test_kinds_and_values(read, cells, monkeypatch, few_rows, words, kind, expected):
    monkeypatch.setattr(column, "_FEW_ROWS", few_rows)
    table = read(one_column(words))
    assert table.columns["x"].kind == kind
    assert cells(table)["x"] == (expected or words)


def test_one_late_cell_decides(read):
    numbers = [str(number) for number in range(5000)]
    with pytest.raises(InputError, match=r"line 5002, column 'x': 'about 5'.*--column_types=x:category"):
        read(one_column([*numbers, "about 5"]))


@pytest.mark.parametrize(
    "words", [["59:30", "1:02:03"], ["0,5", "1,5", "2,5", "1.25", "2.25"], ["31/01/2024", "01/31/2024"]]
)
def test_mixed_notations_are_refused(read, words):
    with pytest.raises(InputError, match="Write them all"):
        read(one_column(words))


def test_categories_keep_their_spelling_but_for_whole_numbers(read, cells):
    words = ["1.1", "1.10", "5%", "2.50", "12E3", "+4", "1,000"]
    table = read(one_column([*words, "3", "3.0", "3.00"]), column_types={"x": "category"})
    assert cells(table)["x"] == [*words, "3", "3", "3"]


def test_a_scale_that_ends_in_a_word_is_pointed_out(read, caplog):
    assert read(one_column(["0", "1", "2", "3+"] * 9)).columns["x"].kind == "category"
    assert "'3+'" in caplog.text


@pytest.mark.parametrize(("form", "remedy"), [("{} kg", "x:number"), ("0{}", None), ("-{}.5", "x:number")])
def test_numbers_in_declared_strings_are_pointed_out(read, caplog, tmp_path, form, remedy):
    duckdb.sql("SELECT unnest(?) AS x", params=[list(map(form.format, range(30)))]).write_parquet(str(tmp_path / "x"))
    assert read((tmp_path / "x").read_bytes()).columns["x"].kind == "category"
    assert remedy in caplog.text if remedy else not caplog.text


def test_a_category_typed_two_ways_is_pointed_out(read, caplog):
    read(one_column(["Oslo", "oslo", "Oslo"]))
    assert "'Oslo' and 'oslo'" in caplog.text


@pytest.mark.parametrize(
    ("word", "flag", "values"),
    [
        ("1.234", "decimal", {"point": 1.234, "comma": 1234}),
        ("1,234", "decimal", {"point": 1234, "comma": 1.234}),
        ("01/02/2024", "date_order", {"dmy": JANUARY_31 + DAY, "mdy": JANUARY_31 - 29 * DAY}),
    ],
)
def test_ambiguity_names_the_flag_that_settles_it(read, cells, word, flag, values):
    content = one_column([word], ";")
    with pytest.raises(InputError, match=f"line 2, column 'x': '{word}'.*--{flag}="):
        read(content)
    for style, value in values.items():
        assert cells(read(content, **{flag: style}))["x"] == [value]


def test_column_types(read, cells):
    table = read("a,b,c\n3,20240131,1\n3.0,,0\n007,,1\n", column_types={"a": "category", "2": "date", "c": "boolean"})
    assert cells(table) == {"a": ["3", "3", "007"], "b": [JANUARY_31, None, None], "c": ["1", "0", "1"]}
    assert cells(read("a\n007\n", column_types={"a": "number"})) == {"a": [7]}
    with pytest.raises(InputError, match="Did you mean zip"):
        read("zip\n1\n", column_types={"zipp": "category"})
    with pytest.raises(InputError, match="line 2, column 'a': 'x' is not a number"):
        read("a,b\nx,1\n", column_types={"a": "number"})


def test_many_levels_are_fetched_in_slices(read, cells, monkeypatch):
    monkeypatch.setattr(column, "_LEVELS_AT_ONCE", 7)
    monkeypatch.setattr(column, "_FEW_ROWS", 0)
    words = [f"id{number}" for number in range(50)]
    assert cells(read(one_column([*words, "?"])))["x"] == [*words, None]


def test_a_wide_table_keeps_its_columns_apart(read, cells):
    table = {f"c{i}": [f"w{i}", None] if i % 7 == 0 else [i + 0.5, i] for i in range(100)}
    rows = [table, *zip(*table.values(), strict=True)]
    assert cells(read("\n".join(",".join(str(cell or "") for cell in row) for row in rows))) == table


def test_a_wider_table_needs_no_more_queries(read, monkeypatch):
    def queries(width):
        asked = []
        with monkeypatch.context() as patch:
            for name, method in [("fetch", Cells.fetch), ("arrays", Cells.arrays)]:
                patch.setattr(Cells, name, lambda *given, method=method: asked.append(1) or method(*given))
            rows = [[f"c{n}" for n in range(width)], *(["red", "$5", "7", "2024-01-31"] * (width // 4),) * 3]
            assert len(read("".join(",".join(row) + "\n" for row in [rows[0], [""] * width, *rows[1:]]))) == 3
        return len(asked)

    assert queries(480) <= queries(240)


@settings(derandomize=True, deadline=None)
@given(st.integers(-(10**12), 10**12), st.sampled_from(["{:.2f}", "{:,.2f}", "${:,.2f}", "{:,.2f} €"]))
def test_formatted_numbers(cents, form):
    word = form.format(cents / 100)
    assert parse_number(word, "point") == cents / 100
    assert parse_number(word.translate(str.maketrans(".,", ",.")), "comma") == cents / 100


@settings(derandomize=True, deadline=None)
@given(
    st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)),
    st.sampled_from(["%Y/%m/%d %H:%M:%S", "%d.%m.%Y %H:%M:%S", "%a, %d %b %Y %I:%M:%S %p", "%B %d, %Y %X"]),
)
def test_formatted_dates(moment, form):
    assert parse_date(moment.strftime(form), "dmy") == moment.replace(microsecond=0, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("period", "first_day"),
    [("1990Q1", "1990-01-01"), ("2024-Q4", "2024-10-01"), ("2020-W01", "2019-12-30"), ("2020-W53", "2020-12-28")],
)
def test_a_quarter_or_week_stands_for_its_first_day(period, first_day):
    assert parse_date(period, "dmy") == datetime.fromisoformat(first_day).replace(tzinfo=UTC).timestamp()
