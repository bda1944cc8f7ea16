"""The unit that follows every number of a column, as in 12 kg."""

import re
from collections.abc import Iterable

# After a space, any short word is a unit but a lone capital. With no space, only these are: 12A and 3rd are codes.
_JOINED = "[kmµ]?g|[kcmµn]?m[23²³]?|m?l|m?s|min|h|lbs?|oz|ft|mph|km/h|°[CF]?|[kKMGT]B|cc|k?Wh?|[kMG]?Hz|hp|px|kcal"
_WITH_UNIT = re.compile(
    rf"[-+−]?[\d.,]*\d(?: ?({_JOINED})| (?![A-Z]$|(?i:[ap]m)$)([^\W\d_]{{1,12}}[23]?(?:/\w{{1,4}})?))"
)


def shared_unit(cells: Iterable[str]) -> str | None:
    units = {match and (match[1] or match[2]) for match in map(_WITH_UNIT.fullmatch, cells)}
    return units.pop() if len(units) == 1 else None
