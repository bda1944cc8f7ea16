import gzip

import pytest

from trainer.config.errors import InputError


def table(delimiter, odd):
    """The texts of 600 rows, some of them `odd`, and a file that holds them with no quoting."""
    texts = [odd.get(row, f"parcel {row} came") for row in range(600)]
    return texts, f"text{delimiter}n\n" + "".join(f"{text}{delimiter}{row}\n" for row, text in enumerate(texts))


@pytest.mark.parametrize(
    "odd",
    [
        {300: '"was it late', 500: 'a screen of 27"'},
        {3: '"was it late', 4: 'a screen of 27"'},
        {598: '"never closed'},
        {400: '"Hi" he said'},
        {250: 'a screen of 27"', 260: 'and one of 32"'},
    ],
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_stray_quotes_between_tabs_are_text(read, cells, odd, pack):
    texts, content = table("\t", odd)
    assert cells(read(pack(content.encode()))) == {"text": texts, "n": list(range(600))}


@pytest.mark.parametrize("delimiter", ",;|")
@pytest.mark.parametrize("first", [0, 300])
def test_stray_quotes_that_would_swallow_rows_are_refused(read, delimiter, first):
    _, content = table(delimiter, {first: '"was it late', first + 150: 'a screen of 27"', 590: f'"a{delimiter} b"'})
    with pytest.raises(InputError, match=f"line {first + 2}: quotes join 151 lines"):
        read(content)


def test_a_few_lines_that_may_be_one_cell_are_pointed_out(read, caplog):
    assert len(read(table(",", {300: '"was it late', 301: 'a screen of 27"'})[1])) == 599
    assert "line 302: quotes join 2 lines" in caplog.text


@pytest.mark.parametrize("delimiter", ",\t")
def test_quoted_line_breaks_stay_in_their_cell(read, cells, caplog, delimiter):
    odd = {5: '"Dear Al,\n\nthanks"', 300: f'"one{delimiter} two\nthree"', 400: '"a ""b"""'}
    found = cells(read(table(delimiter, odd)[1]))["text"]
    assert (len(found), found[5], found[400]) == (600, "Dear Al,\n\nthanks", 'a "b"')
    assert "quote" not in caplog.text.replace("test_quote", "")
