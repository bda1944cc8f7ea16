import bz2
import csv
import gzip
import io
import lzma
import zipfile

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from trainer.config.errors import InputError
from trainer.data.readers.tables import limits, text

PLAIN = "size,city,count\n1.5,New York,3\n2.25,Oslo,40\n,Oslo,5\n"
EXPECTED = {"size": [1.5, 2.25, None], "city": ["New York", "Oslo", "Oslo"], "count": [3, 40, 5]}


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


SAME = {
    "plain": PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "mixed line ends": PLAIN.replace("\n", "\r\n", 2),
    "no last line end": PLAIN.strip(),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "padded": PLAIN.replace(",", " ,  "),
    "padded quotes": PLAIN.replace("New York", '"New York"').replace(",", " ,  "),
    "spaces": 'size city  count\n  1.5 "New York" 3\n2.25\tOslo 40 \nNA Oslo 5\n',
    "title": "Sales, by city\n\n" + PLAIN,
    "padded title": "Sales,,\n,,\n" + PLAIN,
    "comments": "# one\n# two, three\n" + PLAIN,
    "sep line": "sep=;\n" + PLAIN.replace(",", ";"),
    "empty rows": PLAIN.replace("3\n", "3\n\n   \n,,\n") + ",,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in PLAIN.splitlines()),
    "last comma in rows": PLAIN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "last comma in header": PLAIN.replace("\n", ",\n", 1),
    "totals": PLAIN + "Total,,48\n",
    "bom": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(PLAIN.encode()),
    "bzip2": bz2.compress(PLAIN.encode()),
    "xz": lzma.compress(PLAIN.encode()),
    "zip": zipped(data=PLAIN),
}


@pytest.mark.parametrize("form", SAME)
def test_files_as_people_save_them(read, cells, form):
    assert cells(read(SAME[form])) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32", "gb18030"])
def test_blocks_never_cut_a_character(read, cells, monkeypatch, encoding):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 501)
    words = [f"北京上海不是{number}" for number in range(200)]
    content = "city,n\r\n" + "".join(f"{word},1\r\n" for word in words)
    assert cells(read(content.encode(encoding), encoding=encoding))["city"] == words


@pytest.mark.parametrize(
    ("encoding", "words"),
    [("cp1252", ["Zürich", "Besançon"]), ("gb18030", ["北京", "上海"])],
)
def test_a_code_page_is_refused_until_it_is_named(read, cells, encoding, words):
    content = "city,n\nOslo,1\n" + "".join(f"{word},2\n" for word in words)
    with pytest.raises(InputError, match=r"line 3: this is not utf-8.*--encoding=cp1252.*--encoding=gb18030"):
        read(content.encode(encoding))
    table = read(content.encode(encoding), encoding=encoding)
    assert cells(table)["city"][1:] == words
    for later in (encoding, "utf-8", "utf-16"):
        assert cells(read(content.encode(later), spec=table.spec()))["city"][1:] == words


def test_a_fault_is_placed_in_any_block(read, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 50)
    for fault in (b"\xe9", b"\0"):
        with pytest.raises(InputError, match=r"line 302\b.*is not.* text"):
            read(b"a,b\r\n" + "é,1\r\n".encode() * 300 + fault + b",2\r\n")


def test_a_byte_order_mark_overrules_the_flag_and_utf_16_needs_one_of_them(read, cells):
    assert cells(read("é\nü\n".encode("utf-8-sig"), encoding="cp1252")) == {"é": ["ü"]}
    with pytest.raises(InputError, match=r"line 1.*--encoding"):
        read(PLAIN.encode("utf-16-le"))
    assert cells(read(PLAIN.encode("utf-16-le"), encoding="utf-16-le")) == EXPECTED


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1,a\n2,b\n", {"1": [1, 2], "2": ["a", "b"]}),
        ("|junk\n1, a\n2, ?\n", {"1": [1, 2], "2": ["a", None]}),
        ("1,,,\n2,3,4,5\n", {"1": [1, 2], "2": [None, 3], "3": [None, 4], "4": [None, 5]}),
        ("Sales report,\n,\n1,a\n2,b\n", {"1": [1, 2], "2": ["a", "b"]}),
        ("name,\nAl,x\nBo,y\n", {"name": ["Al", "Bo"], "2": ["x", "y"]}),
        ("no,yes\n1,2\n", {"no": [1], "yes": [2]}),
        ("0,1,2\n.5,7,8\n", {"0": [0.5], "1": [7], "2": [8]}),
        ("1,2,3,4\n4,1,1,2\n", {"1": [1, 4], "2": [2, 1], "3": [3, 1], "4": [4, 2]}),
        ("price\n1,5\n2,25\n", {"price": [1.5, 2.25]}),
        ("1,5;2,5\n3,5;4,5\n", {"1": [1.5, 3.5], "2": [2.5, 4.5]}),
        ("land,2019,2020\nPeru,5,7\n", {"land": ["Peru"], "2019": [5], "2020": [7]}),
        ("a,a,a_2,\n1,2,3,4\n", {"a": [1], "a_3": [2], "a_2": [3], "4": [4]}),
        ("a,A,b\n1,2,\n", {"a": [1], "A": [2], "b": [None]}),
        ('"it\'s ""x""","two\nlines"\n1,2\n', {'it\'s "x"': [1], "two lines": [2]}),
        ("x\ty\nr1\t1\t2\nr2\t3\t4\n", {"1": ["r1", "r2"], "x": [1, 3], "y": [2, 4]}),
        ("city\nNew York\nOslo\n", {"city": ["New York", "Oslo"]}),
        ('t\tn\n"Hi" he said\t1\n"oh\t2\n', {"t": ['"Hi" he said', '"oh'], "n": [1, 2]}),
        ("tags,n\na;b,1\nc;d,2\n", {"tags": ["a;b", "c;d"], "n": [1, 2]}),
    ],
)
def test_headers_and_delimiters(read, cells, content, expected):
    assert cells(read(content)) == expected


@pytest.mark.parametrize("cell", ['say "hi" , ok', '" , a', 'a, " , b', 'a "b" \nc" , d', 'a\n"b" , c'])
def test_spaces_within_a_quoted_cell_stay_where_those_around_it_go(read, cells, cell):
    quoted = '"' + cell.replace('"', '""') + '"'
    content = f'a,b,n\n  {quoted}  , "" , 1\n  "x" ,  {quoted} , 2\n'
    assert cells(read(content)) == {"a": [cell, "x"], "b": [None, cell], "n": [1, 2]}


def test_flags_overrule_the_guesses(read, cells):
    assert cells(read("a,b\nc,d\n", header=False)) == {"1": ["a", "c"], "2": ["b", "d"]}
    assert cells(read("7,9\n1,2\n", header=True)) == {"7": [1], "9": [2]}
    assert cells(read("a:b\n1:2\n", delimiter=":")) == {"a": [1], "b": [2]}


@pytest.mark.parametrize("content", ["text\nyes, please\nno, thanks\n", 'text\n"yes, please"\nno, thanks\n'])
def test_one_column_is_known_by_its_training_name(read, cells, content):
    spec = read("text,y\nfine,1\nbad,0\n").spec("y")
    assert cells(read(content, spec=spec)) == {"text": ["yes, please", "no, thanks"]}


@pytest.mark.parametrize("delimiter", ",;:")
def test_one_row_is_cut_as_the_training_file_was(read, cells, delimiter):
    spec = read(delimiter.join(["a|b", "1", "x\nc", "2", "y\n"]), delimiter=delimiter, header=False).spec("3")
    assert cells(read(f"a|b{delimiter}7\n", spec=spec)) == {"1": ["a|b"], "2": [7]}


def test_a_name_is_not_a_glob(read, cells):
    read("other\n1\n", name="a 1.csv")
    assert cells(read(PLAIN, name="a [1]*'.csv")) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3\n4,5\n", "line 3: found 1 cell"),
        ("a,b\n1,2,3\n", "line 2"),
        ("1,2,3\n4,5\n6,7,8\n", "line 2"),
        ("1,2\n3,4,5\n6,7,8\n", "line 1"),
        ("a,b,c\n1,2\n3,4\n", "line 2"),
        ('title\na,b\n1,"x\ny"\n\n2,z,9\n3,w\n', "line 6: found 3 cell"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3: a quote is not closed"),
        ('a,b\n1,"x\ny"\n\n-inf,z\n', "line 5, column 'a': '-inf' is infinite"),
        ("a,b\n1e999,2\n", "line 2, column 'a'.*infinite"),
        ('a,b\n1,x\n2,"Hi" he said\n', "line 3: a quote is not closed, or text follows it"),
        ("a;b,1\nc;d,2\n", "both ';' and ','.*--delimiter"),
        ("x,1\n2,3\n4,5\n", "--header or --noheader"),
        (bytes(range(256)) * 9, "not utf-8 text"),
        (gzip.compress(PLAIN.encode())[:-12], "cannot be read"),
        (zipped(a=PLAIN, b=PLAIN), "holds 2 files"),
        ("1," * limits.COLUMNS + "1\n", "10,001 columns"),
        ("a,b\n1,x\n2," + "y" * 1_000_001, "line 3, column 'b'.*limit"),
    ],
    ids=lambda value: repr(value[:20]) if isinstance(value, str) else "bytes",  # an archive holds the time
)
def test_refusals_name_the_file_and_the_place(read, content, message):
    with pytest.raises(InputError, match=f"data.csv.*{message}"):
        read(content)


def test_unpacked_size_is_limited(read, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more than"):
        read(gzip.compress(b"1,2\n" * 1_000_000))


def test_the_length_of_a_line_is_limited(read, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 50)
    monkeypatch.setattr(limits, "LINE_BYTES", 1000)
    with pytest.raises(InputError, match="a line of over 1,000 bytes"):
        read("a,b\n1," + "x" * 2000)


def test_wrong_encodings_are_named(read):
    with pytest.raises(InputError, match="line 3: this is not utf-8"):
        read(b"a\nb\n\xe9\n", encoding="utf-8")
    with pytest.raises(InputError, match="--encoding=klingon"):
        read(PLAIN, encoding="klingon")


@settings(derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    rows=st.lists(
        st.tuples(st.floats(-1e15, 1e15), st.text("ab ,;\t|\"'\né北", max_size=6).map("<{}>".format)),
        min_size=1,
        max_size=8,
    ),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_comes_back(read, cells, rows, delimiter, quoting):
    assume(delimiter != "\t" or not any({"\t", "\n"} <= set(word) for _, word in rows))  # like stray quotes
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter, quoting=quoting).writerows([("x", "word"), *rows])
    numbers, words = map(list, zip(*rows, strict=True))
    assert cells(read(buffer.getvalue(), decimal="point")) == {"x": numbers, "word": words}


@pytest.mark.parametrize("gap", ["NaN", "n/a", "#DIV/0!"])
def test_a_first_row_with_a_missing_value_is_no_header(read, cells, gap):
    assert cells(read(f"dull\t{gap}\nfun\t1\nslow\t0\n")) == {"1": ["dull", "fun", "slow"], "2": [None, 1, 0]}


def test_curly_and_straight_apostrophes_are_pointed_out(read, caplog):
    read("name,n\n" + "O'Neil,1\nO’Neil,2\n" * 3)
    assert "as two categories" in caplog.text
