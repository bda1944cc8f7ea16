"""How missing values, booleans and numbers are spelt in a cell."""

import math
import re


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
SHORT_BOOLEANS = {"y": True, "n": False, "t": True, "f": False, "1": True, "0": False}
EXACT_INTEGERS = 2**53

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
_WHOLE = {mark: re.compile(rf"(0|-?[1-9][0-9]*)[{point}]0+") for mark, point in [("point", "."), ("comma", ",")]}
_CLOCK = re.compile(r"(-?)(\d\d?|\d{3,4}(?=:..:)):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?\s?([ap]m)?", re.IGNORECASE)
_UNGROUP = str.maketrans("", "", ",. '")


def parse_number(word: str, decimal: str) -> float | None:
    """Reads 1234.5, 1,234.50, $5, (5.00) and 12%, given the decimal mark: "point" or "comma"."""
    if not word.isascii():
        word = word.translate(_TO_ASCII)
    owed = word.startswith("(") and word.endswith(")")
    match = _NUMBER[decimal].fullmatch(word[1:-1] if owed else word)
    if not match:
        return math.inf if _INFINITY.fullmatch(word) else None
    sign, late_sign, whole, fraction, power, unit = match.groups("")
    exponent = int(power or 0) - 2 * (unit == "%")
    value = float(f"{whole.translate(_UNGROUP)}.{fraction}e{exponent}")
    return -value if owed or "-" in (sign, late_sign) else value


def parse_quantity(word: str, decimal: str) -> float | None:
    """A number, or the seconds in a duration or a time of day: 0:05:11, 17:30, 5:30 PM."""
    if not (match := _CLOCK.fullmatch(word)):
        return parse_number(word, decimal)
    sign, hour, minute, second, half = match.groups("")
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    seconds = 3600 * hours + 60 * int(minute) + float(second.replace(",", ".") or 0)
    return -seconds if sign else seconds


def is_number(word: str) -> bool:
    return word.isdecimal() or any(parse_number(word, decimal) is not None for decimal in _NUMBER)


def is_code(word: str) -> bool:
    """Whether these are digits that a number would not keep: 007, or an integer too long for float64."""
    if not _INTEGER.fullmatch(word):
        return False
    return (word[0] == "0" and len(word) > 1) or len(word) > 17 or abs(int(word)) > EXACT_INTEGERS


def without_zero_fraction(word: str, decimal: str) -> str:
    """As a category, 3.0 and 3.00 are 3. All else keeps its spelling, so 1.1 and 1.10 differ."""
    match = _WHOLE[decimal].fullmatch(word)
    return match[1] if match else word


def plain_number_sql(cell: str, decimal: str | None) -> str:
    """SQL for the numbers that need no closer look, and NULL for all other cells."""
    tests = [f"contains({cell}, '{character}')" for character in ("_" if decimal == "point" else "_.")]
    # A leading zero. Trimming is slow, so it is kept for cells that start with more than one space.
    tests.append(f"{cell} BETWEEN '00' AND '0:' OR {cell} BETWEEN ' 00' AND ' 0:'")
    tests.append(f"if({cell} < ' !', ltrim({cell}, ' \t') BETWEEN '00' AND '0:', false)")
    digits = f"replace({cell}, ',', '.')" if decimal == "comma" else cell
    return f"if({' OR '.join(tests)}, NULL, TRY_CAST({digits} AS DOUBLE))"
