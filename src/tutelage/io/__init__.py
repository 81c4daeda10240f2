"""Users' files as the rows that a model takes: `formats` gives cells, and the rest gives values.

What a file leaves open, such as its decimal mark, is settled here or refused. A `ValueError` names
the file, the place and the fix. Each repair is reported in a warning.

This module holds what a user may say of a file, and imports nothing slow, for the sake of `--help`.
"""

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
