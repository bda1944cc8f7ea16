"""Decimal marks, date orders and units: a column's own cells settle them, and no row's value depends on another."""

from datetime import UTC, datetime

import pytest

from trainer.config.errors import InputError

MILLIS = [1001 + 877 * row for row in range(30)]


def table(delimiter, **columns):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return "".join(delimiter.join(f'"{cell}"' for cell in row) + "\n" for row in rows)


def marked(mark):
    return [f"{value // 1000}{mark}{value % 1000:03}" for value in MILLIS]


def years(column):
    return [datetime.fromtimestamp(seconds, UTC).year for seconds in column]


@pytest.mark.parametrize("delimiter", ",\t|")
def test_no_column_changes_how_another_is_read(read, cells, delimiter):
    content = table(delimiter, options=["1,5"] * 30, y=marked("."))
    trained = read(content)
    assert cells(trained)["y"] == [value / 1000 for value in MILLIS]
    assert cells(read(content, spec=trained.spec(), keep_gaps=True)) == cells(trained)


def test_semicolons_settle_a_column_that_agrees_with_them(read, cells):
    found = cells(read(table(";", ratio=marked(","), count=[*marked(".")[1:], "850"])))
    assert found == {"ratio": [value / 1000 for value in MILLIS], "count": [*MILLIS[1:], 850]}


def test_a_file_with_semicolons_may_have_decimal_points(read, cells):
    assert cells(read(table(";", x=marked("."), other=["0.5"] * 30)))["x"] == [value / 1000 for value in MILLIS]
    for columns in [dict(x=marked("."), other=[1] * 30), dict(x=marked(","), other=["0.5"] * 30)]:
        with pytest.raises(InputError, match=r"column 'x'.*--decimal"):
            read(table(";", **columns))


@pytest.mark.parametrize(
    ("delimiter", "column"),
    [(";", marked(".")), (";", [*marked(",")[1:], "850"]), ("\t", marked(",")), ("\t", [*marked(".")[1:], "850"])],
)
def test_real_doubt_is_refused(read, delimiter, column):
    with pytest.raises(InputError, match=r"line 2, column 'x'.*--decimal=point or --decimal=comma"):
        read(table(delimiter, x=column, other=["0,5"] * 30))


def test_another_column_does_not_settle_a_date_order(read):
    with pytest.raises(InputError, match=r"column 'a'.*--date_order"):
        read("a,b\n01/02/2024,31/01/2024\n")


@pytest.mark.parametrize(
    ("trained", "other", "value", "twofold", "flag"),
    [("1.5", "2,5", 2.5, "1,234", "decimal"), ("31/01/1970", "01/30/1970", 29 * 86400, "01/02/1970", "date_order")],
)
def test_after_training_other_rows_can_only_cast_doubt(read, cells, trained, other, value, twofold, flag):
    spec = read(table(",", a=[trained], b=[trained])).spec()
    assert cells(read(table(",", a=[other, trained]), spec=spec))["a"][0] == value
    assert cells(read(table(",", a=[twofold]), spec=spec))["a"] == [1234 if flag == "decimal" else 31 * 86400]
    for columns in [dict(a=[twofold, other]), dict(a=[twofold], b=[other])]:
        with pytest.raises(InputError, match=f"line 2, column 'a': '{twofold}' can be read in two ways. Pass --{flag}"):
            read(table(",", **columns), spec=spec)


@pytest.mark.parametrize(("words", "named"), [(["59%", "0", "57"], "57"), (["$5", "7", "€6"], "€6")])
def test_a_column_has_one_unit(read, words, named):
    with pytest.raises(InputError, match=f"line 4, column 'x': '{named}' is not in"):
        read(table(",", x=words, n=[1] * 3))
    assert read(table(",", x=words, n=[1] * 3), column_types={"x": "number"}).columns["x"].kind == "number"
    assert len(read(table(",", x=words, n=[1] * 3), ignore_columns=("x",))) == 3
    spec = read(table(",", x=words[:2], n=[1] * 2)).spec()
    with pytest.raises(InputError, match=f"'{named}' is not in .*, as the column was in training"):
        read(table(",", x=[named], n=[1]), spec=spec)


def test_two_digit_years_are_past_unless_they_run_on_from_today(read, cells):
    now = datetime.now(UTC).year
    born, due = [now - 90, now - 60, now - 20, now - 1], [now - 1, now, now + 2, now + 15]
    content = table(",", **{name: [f"6/19/{year % 100:02}" for year in it] for name, it in dict(a=born, b=due).items()})
    trained = read(content)
    assert [years(column) for column in cells(trained).values()] == [born, due]
    both = f"6/19/{(now + 10) % 100:02}"
    later = cells(read(table(",", a=[both], b=[both]), spec=trained.spec()))
    assert [years(column) for column in later.values()] == [[now - 90], [now + 10]]


@pytest.mark.parametrize("unit", [" kg", "kg", " m2", "°C", " km/h", " months"])
def test_numbers_that_share_a_unit_are_numbers(read, cells, unit, caplog):
    table = read(f"x,n\n12.5{unit},1\nNA,2\n-3{unit},3\n")
    assert cells(table)["x"] == [12.5, None, -3] and not caplog.text
    assert cells(read(f"x,n\n7{unit},1\n8,2\n", spec=table.spec()))["x"] == [7, 8]
    assert cells(read(f"x;n\n1,5{unit};1\n2{unit};2\n"))["x"] == [1.5, 2]
    with pytest.raises(InputError, match="'7 lb' is not a number"):
        read("x,n\n7 lb,1\n", spec=table.spec())
    assert read(f"x,n\n36{unit},1\n60{unit},2\n", target="x").columns["x"].kind == "category"


@pytest.mark.parametrize("ends", [["A"], [" B"], ["th"], [".png"], [" kg", " g"]])
def test_codes_and_mixed_units_are_categories(read, ends, caplog):
    table = read("x,n\n" + "".join(f"{n}{ends[n % len(ends)]},{n}\n" for n in range(1, 31)))
    assert table.columns["x"].kind == "category" and not caplog.text
