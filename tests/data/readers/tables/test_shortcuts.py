"""Numbers that are parsed as they load, and files that are read where they lie, give what the careful way does."""

import os

import pytest

from trainer.config.errors import InputError
from trainer.data.readers.tables import clean, delimited
from trainer.data.readers.tables.dialect import HEAD_ROWS

NUMBERS = [str(100 + row) for row in range(HEAD_ROWS + 50)]


def table(*late):
    return "word,n\n" + "".join(f"w{row % 3},{cell}\n" for row, cell in enumerate([*NUMBERS, *late]))


LATE_CELLS = [
    *("1.5", "-2e3", "+7", ".5", " 8 ", '"9"', "", " ", "NA", "?", "nan", "inf", "1e999", "9007199254740993"),
    *("1_2", "0x1F", "012", " 012", "\t012", '"012"', "-012", "12%", '"1,234"', '"1,5"', "1 2", "1e", "true", "１２"),
]


@pytest.mark.parametrize("late", LATE_CELLS)
def test_a_cell_below_the_first_rows_is_read_as_from_text(read, cells, monkeypatch, late):
    def outcome():
        try:
            return cells(read(table(late)))
        except InputError as error:
            return str(error)

    quick = outcome()
    monkeypatch.setattr(delimited, "clean_columns", lambda *_: {})
    assert quick == outcome()


@pytest.mark.parametrize("block", [1, 2, 3, 1000])
def test_codes_are_found_wherever_a_block_ends(read, cells, monkeypatch, block):
    monkeypatch.setattr(clean, "_BLOCK_BYTES", block)
    assert cells(read(table("012")))["n"] == [*NUMBERS, "012"]
    with pytest.raises(InputError, match="line 252, column 'n': '1_2' is not a number"):
        read(table("1_2"))


def test_clean_numbers_keep_their_spelling_as_categories(read, cells):
    found = read("a,b\n1.10,2\n1.1,3\n", column_types={"1": "category"})
    assert cells(found) == {"a": ["1.10", "1.1"], "b": [2, 3]}


@pytest.mark.parametrize("name", ["a[1]*.csv", "not-packed.csv.gz", os.fsdecode(b"caf\xe9.csv")])
def test_a_file_is_read_in_place_whatever_its_name(read, cells, tmp_path, name):
    content = 'size (in"),"b ""c"""\n1,x\n2,y\n'
    assert cells(read(content, name)) == {'size (in")': [1, 2], 'b "c"': ["x", "y"]}
    assert (tmp_path / name).read_text() == content
