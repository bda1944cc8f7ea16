"""Reading a test or prediction file like the training file."""

import json

import pytest

from trainer.config.errors import InputError

TRAINING = (
    "zip;price;day;member;land;churn\n"
    "02134;1,5;31/01/1970;Yes;NA;yes\n90210;2;01/02/1970;No;US;no\n10001;3;02/02/1970;No;ZA;no\n"
)
ROW = {"zip": ["90210"], "price": [1234], "day": [86400 * 31], "member": ["Yes"], "land": ["NA"]}


@pytest.fixture
def like(read):
    return json.loads(json.dumps(read(TRAINING).layout)) | {"target": "churn"}


@pytest.mark.parametrize(
    "content",
    [
        "zip;price;day;member;land\n90210;1.234;01/02/1970;Yes;NA\n",
        "Land,Member,Day,Price,ZIP\nNA,TRUE,1970-02-01,1234,90210.0\n",
        "90210;1.234;01/02/1970;yes;NA\n",
        '{"zip": 90210, "price": 1234.0, "day": "01/02/1970", "member": true, "land": "NA"}',
    ],
)
def test_one_row_is_read_as_in_training(read, cells, like, content):
    assert cells(read(content, like=like)) == ROW


def test_another_dialect_has_its_own_decimal_mark(read, cells, like):
    assert cells(read("zip,price\n1,1.234\n", like=like))["price"] == [1.234]


def test_blank_columns_keep_their_kinds(read, like):
    table = read("zip,price,day,member,land,churn\n,,,,,\n", like=like)
    assert (table.layout["kinds"], len(table)) == (like["kinds"], 1)


@pytest.mark.parametrize("name", ["price", "day", "member"])
def test_a_cell_of_another_kind_is_refused_unless_unused(read, cells, like, name):
    content = f"zip,{name}\n1,\n2,maybe\n"
    with pytest.raises(InputError, match=f"line 3, column '{name}': 'maybe'"):
        read(content, like=like)
    like["kinds"][name] = None
    assert cells(read(content, like=like))[name] == [None, "maybe"]


def test_extra_columns_are_never_refused(read, like):
    assert len(read("zip,a,b\n1,inf,03/04/2024\n2,1,\n", like=like | {"date_order": None})) == 2


def test_an_unseen_label_is_kept(read, cells, like):
    assert cells(read("zip,churn\n1,yes.\n2,NO\n", like=like))["churn"] == ["yes.", "no"]


def test_rows_keep_their_positions(read, cells, like):
    assert cells(read("zip,price\n,\n1,2\nNA,NA\n\n,\n3,4\n,\n", like=like))["price"] == [
        None,
        2,
        None,
        None,
        4,
    ]


def test_a_headerless_file_may_lack_the_target(read, cells):
    like = read("a,1,5,\nb,2,6,\n").layout | {"target": "1"}
    for content in ["3,7\n", "3,7,\n"]:
        assert cells(read(content, like=like)) == {"2": [3], "3": [7]}
    with pytest.raises(InputError, match="no header and 1 column"):
        read("3\n", like=like)


@pytest.mark.parametrize("ids", [["12E3", "1.10", "+4912", "3.0"], ["2024-01-05", "01/02/2024"], ["inf", "NA", None]])
def test_identifiers_keep_their_spelling(read, cells, ids):
    like = {"kinds": {"id": None, "x": "number"}, "verbatim": ["id"]}
    table = read("id,x\n" + "".join(f"{word or ''},1\n" for word in ids), like=like)
    assert (table.columns["id"].kind, cells(table)["id"]) == ("text", ids)


@pytest.mark.parametrize(("last", "rows"), [("Sum;3,5", 3), ("Sum;1,5", 4), ("Sum;", 4)])
def test_a_last_row_is_totals_only_if_it_adds_up(read, like, caplog, last, rows):
    assert len(read(f"zip;price\na;1,5\nb;2\nc;\n{last}\n", like=like)) == rows
    assert "the last row" in caplog.text


def test_empty_last_rows_are_counted(read, like, caplog):
    caplog.set_level("INFO")
    assert len(read("zip,price\n1,2\n,\n3,4\n,\n", like=like)) == 3
    assert "1 empty row(s) at the end" in caplog.text
