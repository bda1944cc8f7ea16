import math
import zipfile
from xml.sax.saxutils import escape

import pytest

from trainer.data.readers.tables import read_table
from trainer.data.table import ReadOptions


@pytest.fixture(autouse=True)
def scratch_is_cleaned(tmp_path_factory, monkeypatch):
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("TRAINER_CACHE", str(cache))
    yield
    assert not list(cache.iterdir())


@pytest.fixture
def read(tmp_path):
    """Writes text or bytes to a file, and reads it as a table."""

    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table([path], ReadOptions(**options))

    return read


@pytest.fixture
def cells():
    """A table as lists of numbers and strings, with None for missing."""

    def listed(column):
        if column.levels is None:
            return [None if math.isnan(value) else value for value in column.values.tolist()]
        assert column.levels.tolist() == sorted(set(column.levels.tolist()))
        return [None if code < 0 else column.levels[code] for code in column.values]

    return lambda table: {name: listed(column) for name, column in table.columns.items()}


@pytest.fixture
def workbook(tmp_path):
    """The bytes of an .xlsx file, from a list of rows for each sheet."""

    def cell(place, value):
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        if isinstance(value, tuple):  # (serial number, how it is shown), by default as a date
            style = ["date", "time", "duration"].index([*value, "date"][1]) + 1
            return f'<c r="{place}" s="{style}"><v>{value[0]}</v></c>'
        return "" if value is None else f'<c r="{place}"><v>{value!r}</v></c>'

    def workbook(merged=(), **sheets):
        path = tmp_path / "book.zip"
        space = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

        def links(kind, targets):
            tags = (f'<Relationship Id="{key}" Type="{space}/{kind}" Target="{to}"/>' for key, to in targets)
            return f"<Relationships>{''.join(tags)}</Relationships>"

        with zipfile.ZipFile(path, "w") as book:
            listing = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
            book.writestr("_rels/.rels", links("officeDocument", [("book", "xl/workbook.xml")]))
            book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{space}"><sheets>{listing}</sheets></workbook>')
            book.writestr(
                "xl/_rels/workbook.xml.rels", links("worksheet", [(n, f"worksheets/{n}.xml") for n in sheets])
            )
            book.writestr(
                "xl/styles.xml",
                '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="20"/><xf numFmtId="46"/>'
                "</cellXfs></styleSheet>",
            )
            for name, rows in sheets.items():
                data = "".join(
                    f'<row r="{r}">{"".join(cell(f"{chr(65 + c)}{r}", v) for c, v in enumerate(row))}</row>'
                    for r, row in enumerate(rows, 1)
                )
                ranges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
                content = f"<sheetData>{data}</sheetData><mergeCells>{ranges}</mergeCells>"
                book.writestr(f"xl/worksheets/{name}.xml", f"<worksheet>{content}</worksheet>")
        return path.read_bytes()

    return workbook
