"""One feature column: the kind and domain that `fit` finds, and the reading of later cells.

Its domain is the values that `fit` saw, and those that a new task ordinarily brings.
"""

import math
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tutelage._words import counted, listed, notice, quoted, require
from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.gp.summaries import LEAST_ROWS
from tutelage.parsing import dates
from tutelage.parsing.text import loosest_form, match_levels, matching
from tutelage.parsing.values import (
    LARGEST,
    MOST_NUMBERED_LEVELS,
    SMALLEST,
    Kind,
    Notation,
    as_numbers,
    as_text,
    filled_rows,
    has_zone,
    is_converted,
    is_nested,
    kind_of,
    seconds_of,
    seconds_since_1970,
    text_codes,
)
from tutelage.preprocessing.weights import people

MOST_INDICATORS = 64  # a column with more categories than this is one of codes
OTHER, GAP = -1, -2  # as positions among the levels: a category that is not listed, and none
NOTED_SHARE = 0.25  # of the rows, in codes that recur but are too rare to count
MOST_REMEMBERED = 1_000  # of an ordered column's levels
# Later rows usually have later dates, so no date is far out within this many seconds.
DATE_MARGIN = 20 * dates.YEAR

_NUMBERS = (float, int, np.floating, np.integer, np.bool_)
_ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:.*)?"
# What text may really hold: its shape, and the function of pandas that converts it.
_MEASUREMENTS = {
    "numbers": (r"[+-]?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?", "to_numeric"),
    "dates": (r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([T ].*)?", "to_datetime"),
    "times": (r"\d+:\d\d(:\d\d)?( ?[AaPp][Mm])?", "to_timedelta"),
}

# A number is far out if it lies this many times the width of a column's range beyond that range.
RANGE_WIDTHS = 3.0
# Heavy tails, and tasks that differ, multiply that margin by at most this.
MOST_WIDENING = 30.0
MOST_COLUMNS_NAMED = 5


@dataclass(frozen=True)
class Range:
    """Round bounds on a column's values at `fit`, and how far past them is still usual."""

    low: float
    high: float
    margin: float

    def __post_init__(self) -> None:
        require(self.low < self.high and self.margin >= 0, "a column's range is empty")

    @classmethod
    def learn(cls, values: Array, tasks: Indices, least_margin: float = 0.0) -> "Range | None":
        """None for a column that is empty or constant, which the model does not use."""
        present = filled_rows(values)
        values, tasks = values[present], tasks[present]
        if not values.size or values.min() == values.max():
            return None
        low, high = float(values.min()), float(values.max())
        lower, upper = np.quantile(values, [0.05, 0.95])
        # The range is widened by as much as it exceeds twice the bulk, or the other tasks' range.
        narrowest = min(2 * (upper - lower), _narrowest_without_a_task(values, tasks), high - low)
        widening = (high - low) / max(narrowest, (high - low) / MOST_WIDENING)
        margin = max(RANGE_WIDTHS * (high - low) * float(widening), least_margin)
        # An extreme is somebody's cell, so each is rounded outward.
        step = 10.0 ** math.floor(math.log10(high - low)) / 2
        low, high = step * math.floor(low / step), step * math.ceil(high / step)
        return cls(low, high, min(margin, LARGEST))

    def could_hold(self, values: Array) -> bool:
        """Whether these values are of the same magnitude as the column's, within a factor of 2."""
        largest = float(np.nanmax(np.abs(values), initial=0.0))
        return max(self.low, -self.high) / 2 <= largest <= 2 * max(-self.low, self.high)


def _narrowest_without_a_task(values: Array, tasks: Indices) -> float:
    lows, highs = np.full((2, tasks.max() + 2), [[np.inf], [-np.inf]])
    np.minimum.at(lows, tasks, values)
    np.maximum.at(highs, tasks, values)
    lows, highs = np.sort(lows), np.sort(highs)
    return float(min(highs[-2] - lows[0], highs[-1] - lows[1]) if lows[1] < np.inf else np.inf)


def has_closed_levels(codes: Indices, tasks: Indices) -> bool:
    """Whether a new task should bring no new category, to judge by the tasks of `fit`.

    It would if half of them have a category of their own, as with the names of staff. So it would
    if the column describes the task, as its country does, and any task is alone in its category.
    """
    present = codes >= 0
    width = codes.max() + 1
    task, level = np.divmod(np.unique((tasks[present] + 1) * width + codes[present]), max(width, 1))
    count = len(np.unique(task))
    if count < 2:
        return count == 1
    alone = len(np.unique(task[np.bincount(level)[level] == 1]))
    describes_task = len(task) == count < present.sum()
    return alone == 0 if describes_task else alone < max(2, count / 2)


@dataclass(frozen=True)
class OutOfDomain:
    """The cells of one column that are unlike any at `fit`."""

    column: str
    rows: Indices  # positions in the frame
    fault: str

    def describe(self, first_row: str) -> str:
        count = counted(len(self.rows), "row")
        return f"Column {quoted(self.column)} has {count} {self.fault}; the first is {first_row}."


def domain_message(found: Sequence[OutOfDomain], first_rows: Sequence[str]) -> str:
    """One message for all the columns."""
    named = zip(found[:MOST_COLUMNS_NAMED], first_rows, strict=False)
    sentences = [item.describe(row) for item, row in named]
    if rest := found[MOST_COLUMNS_NAMED:]:
        sentences.append(f"Likewise {listed(item.column for item in rest)}.")
    return " ".join([*sentences, "Check for a typo, a code for missing, or another unit."])


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    ordered: bool = False  # whether `levels` are ranks: all that were declared, in their order
    coded: bool = False  # whether there are too many for an indicator each; the commonest is first
    closed: bool = False  # whether a category that `fit` never saw deserves a warning
    names_tasks: bool = False  # whether each level is of one task, and each task of one level
    range: Range | None = None
    notation: Notation = field(default_factory=Notation)

    @classmethod
    def learn(cls, cells: pd.Series, tasks: Indices, weights: Array) -> "Column":
        """From a column's cells at `fit`, and each row's task and weight."""
        kind, notation = kind_of(cells), Notation()
        if kind == "number" and pd.api.types.infer_dtype(cells).startswith("timedelta"):
            notation = Notation(dates.HOURS_MINUTES)
        # An empty column has no type to go by, and a category without levels can read any cell.
        if kind == "category" or cells.isna().all():
            codes, texts = text_codes(cells)
            if (found := _ordered_values(cells, texts)) is None:
                return cls._learn_levels(cells, codes, texts, tasks, weights)
            kind, notation = found
        notation = Notation(zoned=has_zone(cells)) if kind == "date" else notation
        margin = DATE_MARGIN if kind == "date" else 0.0
        seen = Range.learn(as_numbers(cells, kind, notation), tasks, margin)
        return cls(cells.name, kind, range=seen, notation=notation)

    @classmethod
    def _learn_levels(
        cls, cells: pd.Series, codes: Indices, texts: list[str], tasks: Indices, weights: Array
    ) -> "Column":
        if texts and isinstance(cells.dtype, pd.CategoricalDtype) and cells.dtype.ordered:
            declared = tuple(dict.fromkeys(filter(None, map(as_text, cells.dtype.categories))))
            if len(declared) <= MOST_REMEMBERED:
                return cls(cells.name, "category", declared, ordered=True, closed=True)
        counts = np.bincount(codes + 1, people(weights), len(texts) + 1)[1:]
        levels, coded = listed_levels(texts, counts), len(texts) > MOST_INDICATORS
        # The share of rows in the other categories estimates the chance of one that is not listed.
        is_listed = counts[counts < LEAST_ROWS].sum() < 0.01 * counts.sum()
        closed = bool(is_listed and has_closed_levels(codes, tasks))
        levels = levels if coded else tuple(sorted(levels))
        share = counts[(counts > 1) & (counts < LEAST_ROWS)].sum() / max(counts.sum(), 1)
        if coded and share > NOTED_SHARE:
            notice(
                f"In column {cells.name!r}, {share:.0%} of the rows have a code that under "
                f"{LEAST_ROWS} rows have. Such a code gets no effect, so that the model names "
                "nobody. If the codes matter, merge them into larger groups."
            )
        pairs = np.unique(tasks[codes >= 0].astype(np.int64) * len(texts) + codes[codes >= 0])
        names_tasks = len(pairs) == len(texts) == len(np.unique(pairs // max(len(texts), 1))) > 1
        return cls(cells.name, "category", levels, False, coded, closed, names_tasks)

    def hiding_other_tasks(self, cells: pd.Series) -> "Column":
        """With no name of a task but those of these cells."""
        if not self.names_tasks:
            return self
        own, levels = self.read(cells)[0], enumerate(self.levels)
        hidden = (name if k in own else f"(other {k + 1})" for k, name in levels)
        return replace(self, levels=tuple(hidden))

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each known category's position in `levels`."""
        return {level: position for position, level in enumerate(self.levels)}

    @cached_property
    def _forms(self) -> set[Hashable]:
        return set(map(loosest_form, self.levels))

    def read(self, cells: pd.Series) -> tuple[Array, Mask | None]:
        """Numbers or positions in `levels`, NaN where missing; and any rows of a new category.

        A new category of an ordered column has no rank, and so reads as missing.
        """
        if self.kind == "date" and {self.notation.zoned, has_zone(cells)} == {True, False}:
            then, now = ("a", "none") if self.notation.zoned else ("no", "one")
            notice(
                f"The times in column {self.name!r} had {then} time zone at fit, and now have "
                f"{now}. One with a zone is read in UTC, and one without as it stands, so they may "
                "be hours off. Give them as they were at fit."
            )
        if self.kind != "category":
            return as_numbers(cells, self.kind, self.notation), None
        codes, texts = text_codes(cells)
        pairs = {text: text for text in texts if text in self.positions}
        others = [text for text in texts if text not in pairs] if self.levels else []
        if alike := [text for text in others if loosest_form(text) in self._forms]:
            pairs |= match_levels(alike, self.positions, converted=is_converted(cells))
        unknown = np.nan if self.ordered else OTHER
        found = [self.positions[pairs[text]] if text in pairs else unknown for text in texts]
        values = np.append(found, np.nan)[codes]
        if len(pairs) == len(texts) or not self.closed:
            return values, None
        return values, np.append([text not in pairs for text in texts], False)[codes]

    def plain_value(self, cell: Any, markers: Collection[float] = ()) -> float | None:
        """What `read` gives for one cell, or None if it needs parsing, matching or an error."""
        if cell is None or cell is pd.NA or cell is pd.NaT:
            return np.nan
        is_number = isinstance(cell, _NUMBERS) and not isinstance(cell, np.timedelta64)
        if is_number and (cell != cell or cell in markers):
            return np.nan
        if self.kind == "category":
            # Past 2**53, a float may be a whole number that lost its last digits.
            is_exact = isinstance(cell, str) or (is_number and abs(float(cell)) < 2**53)
            return self.positions.get(as_text(cell)) if is_exact else None
        if self.kind == "date" and isinstance(cell, pd.Timestamp):
            is_alike = self.notation.zoned in (None, cell.tzinfo is not None)
            return float(seconds_of(cell.to_datetime64())) if is_alike else None
        if self.kind == "number" and is_number and abs(float(cell)) <= LARGEST:
            return float(cell) if abs(float(cell)) >= SMALLEST else 0.0
        return None

    def out_of_domain(self, cells: pd.Series, marked: Mask) -> OutOfDomain:
        """The finding that the marked cells are new categories, or numbers far out."""
        rows = np.flatnonzero(marked)
        if self.range is None:
            new = listed(text_codes(cells.iloc[rows])[1], 4)
            return OutOfDomain(
                self.name, rows, f"in categories that the model has not learned: {new}"
            )
        (first,) = as_numbers(cells.iloc[rows[:1]], self.kind, self.notation)
        low, high, value = map(self._in_words, (self.range.low, self.range.high, first))
        fault = f"far outside the values at fit ({low} to {high}), such as {value}"
        return OutOfDomain(self.name, rows, fault)

    def _in_words(self, value: float) -> str:
        if self.kind == "date":
            return str(np.datetime64(int(value), "s").astype("datetime64[D]"))
        if self.kind == "time":
            return f"{int(value // dates.HOUR):02}:{int(value % dates.HOUR // dates.MINUTE):02}"
        if self.notation.unit == "%":
            return f"{100 * value:g}%"
        return f"{value:g}{' s' if self.notation.unit in dates.DURATION_UNITS else ''}"


def listed_levels(texts: Sequence[str], counts: Array | Indices) -> tuple[str, ...]:
    """The commonest first. A text that few rows have may be a name or a remark, and is left out."""
    ranked = sorted((-counts[k], texts[k]) for k in np.flatnonzero(counts >= LEAST_ROWS).tolist())
    return tuple(text for _, text in ranked)


def _ordered_values(cells: pd.Series, texts: list[str]) -> tuple[Kind, Notation] | None:
    """What a column of text holds, if every cell is plainly a date, a time or a duration."""
    if not texts or isinstance(cells.dtype, pd.CategoricalDtype):
        return None
    if all(map(dates.is_time_of_day, texts)):
        return "time", Notation()
    if all(map(dates.is_duration, texts)) and (unit := dates.duration_unit(texts)):
        return "number", Notation(unit)
    if any(map(str.isdigit, texts[0])) and _are_dates(texts):
        return "date", Notation()
    if is_nested(cells):
        notice(
            f"Column {cells.name!r} holds lists or records, whose text is read as categories. "
            "Give each of their parts a column of its own, or drop it."
        )
    _warn_of_measurements(texts, cells.name)
    return None


def _are_dates(texts: list[str]) -> bool:
    """Whether all are dates with their year in full, and with no doubt of day and month."""
    if matching(texts, _ISO_DATE).all():
        return bool(seconds_since_1970(pd.Series(texts)).notna().all())
    shaped = matching(texts, dates.WHOLE) | dates.are_partial(texts)
    if not shaped.any() or not (shaped | matching(texts, dates.YEAR_ALONE)).all():
        return False
    has_year = matching(texts, f".*{dates.FULL_YEAR}.*")
    return bool(has_year.all() and dates.parse_dates(pd.Series(texts)).notna().all())


def _warn_of_measurements(distinct: list[str], name: str) -> None:
    """One typo or "?" makes a reader take a measurement for text, which is read as categories."""
    if len(distinct) <= MOST_NUMBERED_LEVELS or all(map(str.isdigit, distinct)):
        return
    texts = pd.Series(distinct)
    for what, (shape, function) in _MEASUREMENTS.items():
        fits = texts.str.fullmatch(shape)
        if fits.sum() > max(MOST_NUMBERED_LEVELS, 0.9 * len(texts)):
            stray = "" if fits.all() else f", but for such as {texts[~fits].iloc[0]!r}"
            notice(
                f"Column {name!r} is text, and so is read as categories, yet it holds "
                f"{what}{stray}. Convert it with pandas.{function}, or give it a categorical type."
            )
