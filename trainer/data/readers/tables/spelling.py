"""How missing values, booleans, numbers and lists are spelt in a cell."""

import ast
import datetime
import json
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np


def _in_any_case(*words: str) -> frozenset[str]:
    return frozenset(form for word in words for form in (word, word.lower(), word.upper(), word.title()))


# Missing in any column. "Na" is sodium and "Nan" a name, so these are matched as they stand.
MISSING = frozenset(["", "?", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "NULL", "null", "<NA>", "\\N", "#N/A"])
SPREADSHEET_ERRORS = frozenset(["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"])
# Missing among numbers and dates, where they cannot be a category.
NOT_A_VALUE = MISSING | _in_any_case(
    *("na", "n/a", "n.a.", "nan", "-nan", "null", "none", "nil", "missing", "-", "--", "–", "—", "."),
    *SPREADSHEET_ERRORS,
)
BOOLEANS = {"yes": True, "no": False, "true": True, "false": False}
SHORT_BOOLEANS = {"y": True, "n": False, "t": True, "f": False, "on": True, "off": False, "1": True, "0": False}
# In lower case. A column is inferred from the first kind alone, but may then hold any of these.
TRUTHS = {word + end: value for word, value in (BOOLEANS | SHORT_BOOLEANS).items() for end in ("", ".0")}
EXACT_INTEGERS = 2**53
CELL = "$cell"  # stands for the column in a piece of SQL

PADDING = " \t\r\n\u3000\u200b\0"
NO_BREAK_SPACE = "\xa0"

_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans("−’\u202f", "-' ")
_CURRENCY = r"(?:(?:R|US|[AC])?\$|[€£¥￥₹₩₽₺])"
_NUMBER = {
    mark: re.compile(
        rf"(?P<sign>[-+]?)(?:{_CURRENCY} ?(?P<late_sign>-?))?(?=[{point}]?\d)"
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+"
        rf"|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}})"  # as in India: 12,34,567
        rf"(?:[{point}](?P<fraction>\d*))?(?:[eE](?P<power>[-+]?\d{{1,4}}))?(?: ?(?P<unit>%|{_CURRENCY}))?"
    )
    for mark, point, group in [("point", ".", ","), ("comma", ",", ".")]
}
_INFINITY = re.compile(r"[-+]?(?:inf|infinity|∞)", re.IGNORECASE)
_INTEGER = re.compile(r"[-+]?[0-9]+")
# Three zeros after the other mark are thousands. TensorFlow takes these patterns too, so they cannot look ahead.
ZERO_FRACTION = {
    mark: rf"(0|-?[1-9][0-9]*)(?:[{point}]0+|[{other}](?:00?|0000+))"
    for mark, point, other in [("point", ".", ","), ("comma", ",", ".")]
}
_UNIT = re.compile(rf"%|{_CURRENCY}")
_CLOCK = re.compile(r"(-?)(\d\d?|\d{3,4}(?=:..:)):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?\s?([ap]m)?", re.IGNORECASE)
_UNGROUP = str.maketrans("", "", ",. '")


def normalize(cell: str) -> str:
    """With ordinary spaces for no-break ones, and with accents composed (NFC)."""
    return unicodedata.normalize("NFC", cell.replace(NO_BREAK_SPACE, " "))


def clean(cell: str) -> str:
    """Normalized and trimmed."""
    return (cell if cell.isascii() else normalize(cell)).strip(PADDING)


def spell(value: Any) -> str:
    """A Python or NumPy value as a file's cell would hold it."""
    match value:
        case None:
            return ""
        case bytes():
            return value.decode(errors="backslashreplace")
        case float() | np.floating():
            return "" if math.isnan(value) else str(value).removesuffix(".0")
        case np.datetime64():
            return "" if np.isnat(value) else str(np.datetime_as_string(value, unit="auto"))
        case np.timedelta64() | datetime.timedelta():
            return spell(float(value / np.timedelta64(1, "s")))
        case np.ndarray():
            return spell(value.tolist())
        case list() | tuple() | set() | frozenset():
            items = list(value) if isinstance(value, Sequence) else sorted(value, key=str)
            return json.dumps(items, ensure_ascii=False, default=_as_json)
    return str(value)


def _as_json(item: Any) -> Any:
    return item.tolist() if isinstance(item, np.ndarray | np.generic) else str(item)


def truth(cell: str) -> bool | None:
    return TRUTHS.get(cell.lower())


def parse_list(cell: str) -> list[Any] | None:
    """The items of a flat list, as JSON or Python writes it."""
    if cell[:1] + cell[-1:] != "[]":
        return None
    try:
        items = json.loads(cell)
    except (ValueError, RecursionError):
        try:  # Python would join the strings of NumPy's ['a' 'b'] into one
            items = None if re.search(r"'\s+'", cell) else ast.literal_eval(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None
    is_flat = isinstance(items, list) and all(isinstance(item, str | int | float | None) for item in items)
    return items if is_flat else None


def spaced(tokens: Sequence[str]) -> str:
    """A space inside a token becomes a no-break space, at which nothing splits a tagger's text."""
    text = " ".join(tokens)
    return text if text.count(" ") < len(tokens) else " ".join(token.replace(" ", NO_BREAK_SPACE) for token in tokens)


def join_tokens(cell: str) -> str:
    """Turns ["a", "dog"] into `a dog`, and leaves other cells as they are."""
    tokens = parse_list(cell)
    return cell if tokens is None else spaced(list(map(str, tokens)))


def unit_of(cell: str) -> str:
    """A number's currency or percent sign, or nothing."""
    match = _UNIT.search(cell.translate(_TO_ASCII).replace("￥", "¥") if not cell.isascii() else cell)
    return match[0].replace("US$", "$") if match else ""


def parse_number(cell: str, decimal: str) -> float | None:
    """Reads 1234.5, 1,234.50, $5, (5.00) and 12%, given the decimal mark: "point" or "comma"."""
    if not cell.isascii():
        cell = cell.translate(_TO_ASCII)
    owed = cell.startswith("(") and cell.endswith(")")
    match = _NUMBER[decimal].fullmatch(cell[1:-1] if owed else cell)
    if not match:
        return math.inf if _INFINITY.fullmatch(cell) else None
    sign, late_sign, whole, fraction, power, unit = match.groups("")
    exponent = int(power or 0) - 2 * (unit == "%")
    value = float(f"{whole.translate(_UNGROUP)}.{fraction}e{exponent}")
    return -value if owed or "-" in (sign, late_sign) else value


def parse_quantity(cell: str, decimal: str) -> float | None:
    """A number, or the seconds in a duration or a time of day: 0:05:11, 17:30, 5:30 PM."""
    if not (match := _CLOCK.fullmatch(cell)):
        return parse_number(cell, decimal)
    sign, hour, minute, second, half = match.groups("")
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    seconds = 3600 * hours + 60 * int(minute) + float(second.replace(",", ".") or 0)
    return -seconds if sign else seconds


def is_number(cell: str) -> bool:
    return cell.isdecimal() or any(parse_number(cell, decimal) is not None for decimal in _NUMBER)


def is_code(cell: str) -> bool:
    """Whether these are digits that a number would not keep: 007, or an integer too long for float64."""
    if not _INTEGER.fullmatch(cell):
        return False
    return (cell[0] == "0" and len(cell) > 1) or len(cell) > 17 or abs(int(cell)) > EXACT_INTEGERS


def without_zero_fraction(cell: str, decimal: str) -> str:
    """As a category, 3.0 and 3.00 are 3. All else keeps its spelling, so 1.1 and 1.10 differ."""
    match = cell.endswith("0") and re.fullmatch(ZERO_FRACTION[decimal], cell)
    return match[1] if match else cell


def plain_number_sql(decimal: str | None) -> str:
    """SQL for the numbers that need no closer look, and NULL for all other cells."""
    tests = [f"contains({CELL}, '{character}')" for character in ("_" if decimal == "point" else "_.")]
    # A leading zero. Trimming is slow, so it is kept for cells that start with more than one space.
    tests.append(f"{CELL} BETWEEN '00' AND '0:' OR {CELL} BETWEEN ' 00' AND ' 0:'")
    tests.append(f"if({CELL} < ' !', ltrim({CELL}, ' \t') BETWEEN '00' AND '0:', false)")
    digits = f"replace({CELL}, ',', '.')" if decimal == "comma" else CELL
    return f"if({' OR '.join(tests)}, NULL, TRY_CAST({digits} AS DOUBLE))"
