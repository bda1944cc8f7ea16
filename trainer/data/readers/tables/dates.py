"""How dates and times are spelt in a cell."""

import re
from datetime import UTC, date, datetime, timedelta

from trainer.data.readers.tables.spelling import CELL

_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d+)?(Z|\+00(:00)?)?)?"
# The seconds of ISO dates and times in UTC, and NULL for all other cells.
PLAIN_DATE_SQL = f"if(regexp_full_match({CELL}, '{_ISO}'), epoch(TRY_CAST({CELL} AS TIMESTAMP)), NULL)"
_MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)
_FORMS = [
    re.compile(_WEEKDAY + form + _TIME)
    for form in [
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<first>\d\d?)[-/](?P<next>\d\d?)[-/](?P<year>\d{4}|\d\d)",
        r"(?P<first>\d\d?)\. ?(?P<next>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<first>\d\d)\.(?P<next>\d\d)\.(?P<year>\d\d)",  # padded, unlike version 1.2.10
        r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- /]?(?P<month>[a-z]{3,9})[.,]?[- /]?(?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3,9})\.?[- ](?P<day>\d\d?)(?:st|nd|rd|th)?,?[- ](?P<year>\d{4})",
        r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
    ]
] + [
    re.compile(form + _TIME)
    for form in [  # a month, quarter or week stands for its first day
        r"(?P<year>(?:1[89]|20)\d\d)[- ]?(?:q(?P<quarter>[1-4])|w(?P<week>[0-4]\d|5[0-3]))",
        r"(?P<year>(?:1[89]|20)\d\d)[-/](?P<month>\d\d)",
        r"(?P<month>[a-z]{3,9})\.?[- ](?P<year>\d{4})",
        r"(?P<year>\d{4})年(?P<month>\d\d?)月",
    ]
]


def parse_date(word: str, order: str, last_year: int = 2068) -> float | None:
    """Seconds since 1970. `order`, "dmy" or "mdy", settles 01/02/2024. A time with no zone is in UTC.

    A year of two digits is in the century that ends with `last_year`.
    """
    word = word.lower().replace("\u202f", " ")
    match = next(filter(None, (form.fullmatch(word) for form in _FORMS)), None)
    if not match:
        return None
    part = match.groupdict("")
    if "first" in part:
        part["day"], part["month"] = (part["first"], part["next"])[:: 1 if order == "dmy" else -1]
    if part.get("week"):
        monday = date.fromisocalendar(int(part["year"]), 1, 1) + timedelta(weeks=int(part["week"]) - 1)
        part |= {"year": str(monday.year), "month": str(monday.month), "day": str(monday.day)}
    elif part.get("quarter"):
        part["month"] = str(3 * int(part["quarter"]) - 2)
    year, hour = int(part["year"]), int(part["hour"] or 0)
    if len(part["year"]) == 2:
        year = last_year - (last_year - year) % 100
    if part["half"]:
        hour = hour % 12 + 12 * (part["half"] == "pm")
    try:
        month = MONTHS.get(part["month"]) or int(part["month"])
        moment = datetime(year, month, int(part.get("day", 1)), hour, int(part["minute"] or 0), tzinfo=UTC)
    except ValueError:
        return None
    zone = 3600 * int(part["zone_hours"] or 0) + 60 * int(part["zone_minutes"] or 0)
    seconds = float(part["second"].replace(",", ".") or 0)
    return moment.timestamp() + seconds + (zone if part["sign"] == "-" else -zone)


def is_date(word: str) -> bool:
    return any(parse_date(word, order) is not None for order in ("dmy", "mdy"))
