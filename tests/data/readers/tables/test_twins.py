"""Reading a test or prediction file like the training file."""

import json
from dataclasses import replace

import pytest

from trainer.config.errors import InputError
from trainer.data.spec import ColumnSpec, TableSpec

TRAINING = (
    "zip;price;day;member;land;churn\n"
    "02134;1,5;31/01/1970;Yes;NA;yes\n90210;2;01/02/1970;No;US;no\n10001;3;02/02/1970;No;ZA;no\n"
)
ROW = {"zip": ["90210"], "price": [1234], "day": [86400 * 31], "member": ["Yes"], "land": ["NA"]}


@pytest.fixture
def spec(read):
    return TableSpec.from_json(json.loads(json.dumps(read(TRAINING).spec("churn").to_json())))


@pytest.mark.parametrize(
    "content",
    [
        "zip;price;day;member;land\n90210;1.234;01/02/1970;Yes;NA\n",
        "Land,Member,Day,Price,ZIP\nNA,TRUE,1970-02-01,1234,90210.0\n",
        "90210;1.234;01/02/1970;yes;NA\n",
        '{"zip": 90210, "price": 1234.0, "day": "01/02/1970", "member": true, "land": "NA"}',
    ],
)
def test_one_row_is_read_as_in_training(read, cells, spec, content):
    assert cells(read(content, spec=spec, keep_gaps=True)) == ROW


def test_another_dialect_has_its_own_decimal_mark(read, cells, spec):
    assert cells(read("zip,price\n1,1.234\n", spec=spec, keep_gaps=True))["price"] == [1.234]


def test_blank_columns_keep_their_kinds(read, spec):
    table = read("zip,price,day,member,land,churn\n,,,,,\n", spec=spec, keep_gaps=True)
    assert len(table) == 1
    assert [it.kind for it in table.columns.values()] == [it.kind for it in spec.columns.values()]


@pytest.mark.parametrize("name", ["price", "day", "member"])
def test_a_cell_of_another_kind_is_refused_unless_unused(read, cells, spec, name):
    content = f"zip,{name}\n1,\n2,maybe\n"
    with pytest.raises(InputError, match=f"line 3, column '{name}': 'maybe'"):
        read(content, spec=spec, keep_gaps=True)
    spec.columns[name] = ColumnSpec(None)
    assert cells(read(content, spec=spec, keep_gaps=True))[name] == [None, "maybe"]


def test_extra_columns_are_never_refused(read, spec):
    assert len(read("zip,a,b\n1,inf,03/04/2024\n2,1,\n", spec=spec, keep_gaps=True)) == 2


def test_an_unseen_label_is_kept(read, cells, spec):
    assert cells(read("zip,churn\n1,yes.\n2,NO\n", spec=spec, keep_gaps=True))["churn"] == ["yes.", "no"]


def test_rows_keep_their_positions(read, cells, spec):
    assert cells(read("zip,price\n,\n1,2\nNA,NA\n\n,\n3,4\n,\n", spec=spec, keep_gaps=True))["price"] == [
        None,
        2,
        None,
        None,
        4,
    ]


def test_a_headerless_file_may_lack_the_target(read, cells):
    spec = read("a,1,5,\nb,2,6,\n").spec("1")
    for content in ["3,7\n", "3,7,\n"]:
        assert cells(read(content, spec=spec, keep_gaps=True)) == {"2": [3], "3": [7]}
    with pytest.raises(InputError, match="no header and 1 column"):
        read("3\n", spec=spec, keep_gaps=True)


@pytest.mark.parametrize("ids", [["12E3", "1.10", "+4912", "3.0"], ["2024-01-05", "01/02/2024"], ["inf", "NA", None]])
def test_identifiers_keep_their_spelling(read, cells, ids):
    spec = TableSpec({"id": ColumnSpec(None, "identifier"), "x": ColumnSpec("number")})
    table = read("id,x\n" + "".join(f"{word or ''},1\n" for word in ids), spec=spec, keep_gaps=True)
    assert (table.columns["id"].kind, cells(table)["id"]) == ("text", ids)


@pytest.mark.parametrize(("last", "rows"), [("Sum;3,5", 3), ("Sum;1,5", 4), ("Sum;", 4)])
def test_a_last_row_is_totals_only_if_it_adds_up(read, spec, caplog, last, rows):
    assert len(read(f"zip;price\na;1,5\nb;2\nc;\n{last}\n", spec=spec, keep_gaps=True)) == rows
    assert "the last row" in caplog.text


def test_empty_last_rows_are_counted(read, spec, caplog):
    caplog.set_level("INFO")
    assert len(read("zip,price\n1,2\n,\n3,4\n,\n", spec=spec, keep_gaps=True)) == 3
    assert "1 empty row(s) at the end" in caplog.text


@pytest.mark.parametrize("saved_in", ["utf-8", "cp1252"])
def test_a_test_file_beside_one_in_a_code_page_may_be_utf_8(read, cells, saved_in):
    content = "town,n\nZürich,1\nGenève,2\n"
    spec = read(content.encode("cp1252"), encoding="cp1252").spec()
    twin = read(content.encode(saved_in), "test.csv", encoding="cp1252", spec=spec, keep_gaps=True)
    assert cells(twin)["town"] == ["Zürich", "Genève"]


def test_a_run_that_began_on_unrepaired_rows_gets_them_again(read, cells, workbook):
    quotes = 'text\tn\n"a\t1\nb\t2\nc"\t3\nd\t4\n'
    merged = workbook(["A2:A3"], Data=[["land", "n"], ["Peru", 1], [None, 2]])
    for content, name, expected in ((quotes, "text", ["a\t1\nb\t2\nc", "d"]), (merged, "land", ["Peru", None])):
        spec = replace(read(content, "data.tsv").spec(), unrepaired=True)
        assert cells(read(content, "data.tsv", spec=spec))[name] == expected
