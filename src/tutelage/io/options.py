"""What a user may say about a file that the file itself leaves open."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class DecimalMark(StrEnum):
    POINT = "."
    COMMA = ","


class OutcomeKind(StrEnum):
    CLASSES = "classes"
    NUMBER = "number"
    COUNT = "count"
    TIME = "time"


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line flag of the same name; None lets the file decide."""

    encoding: str | None = None
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    header_row: int | None = None
    sheet: str | None = None
    missing: Sequence[str] | None = None
    match_case: bool = False
