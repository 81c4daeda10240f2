"""Reading a survival y: how long each row was followed, and what ended that."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tutelage._words import listed, quoted, require
from tutelage.gp.arrays import Array, Indices
from tutelage.parsing.values import as_text, refuse_cells, required_numbers

NO_EVENT = "0"
MOST_CAUSES = 20
_IN_A_UNIT = "but a time is a number, such as the days since the row's start"
_TRUTHS = {"false": NO_EVENT, "true": "1"}


class FollowUp(NamedTuple):
    """One row's label, as yet unchecked."""

    time: Any
    cause: str | None  # None if the row is censored, and empty if its event is missing

    def __str__(self) -> str:
        return f"{'censored' if self.cause is None else self.cause} at {self.time}"


def event_text(value: Any) -> str:
    """The text by which events compare. True is 1, and false is 0."""
    text = "" if pd.isna(value) else as_text(value)
    return _TRUTHS.get(text.lower(), text)


def follow_up(y: Any, censored: Any = None) -> pd.Series:
    """A `FollowUp` for each row of y. `censored` is the event that marks a censored row."""
    columns: Any = getattr(y, "columns", getattr(getattr(y, "dtype", None), "names", None))
    if columns is None:
        cells = y if isinstance(y, pd.Series) else pd.Series(y if np.ndim(y) == 1 else [None])
        is_read = all(isinstance(cell, FollowUp) for cell in cells)
        require(is_read, f"{_FORMS}, not {'None' if y is None else 'a ' + type(y).__name__}.")
        return cells.rename(cells.name or "time")
    event, time = "event", "time"
    if not {event, time} <= set(columns):
        is_structured = isinstance(y, np.ndarray) and len(columns) == 2
        require(is_structured, f"{_FORMS}, but its columns are {listed(columns)}.")
        event, time = columns
    codes, events = pd.factorize(np.asarray(y[event]))
    marker = NO_EVENT if censored is None else event_text(censored)
    causes = [None if text == marker else text for text in map(event_text, events)]
    pairs = map(FollowUp, np.asarray(y[time]), np.array([*causes, ""], dtype=object)[codes])
    index = y.index if isinstance(y, pd.DataFrame) else None
    return pd.Series(np.fromiter(pairs, object, len(codes)), index, name="time")


_FORMS = (
    "y must be a frame with the columns 'time' and 'event', or a structured array of events and "
    "times as in scikit-survival"
)


def causes_of(cells: pd.Series) -> tuple[str, ...]:
    """Those that occur, sorted."""
    causes = sorted({cell.cause for cell in cells if cell.cause})
    require(causes, "No row has an event, so there is no risk to learn. Check which are censored.")
    require(
        len(causes) <= MOST_CAUSES,
        f"The events have {len(causes):,} causes, and the limit is {MOST_CAUSES}. Merge the rare "
        "ones, and check that the time and the event are not swapped.",
    )
    return tuple(causes)


def require_censoring_known(cells: pd.Series, censored: Any) -> None:
    """Refuse events such as 1 and 2, or alive and dead, one of which may mean censored."""
    events = {cell.cause for cell in cells} - {""}
    if None in events or not events:
        return
    found = listed(sorted(events))
    require(
        censored is not None or len(events) == 1,
        f"The events are {found}, and none is 0 or false. Say which of them marks a censored row, "
        "with censored= or --censored. If no row is censored, give 0.",
    )
    require(
        censored is None or event_text(censored) == NO_EVENT,
        f"{quoted(censored)} should mark a censored row, but the events are {found}.",
    )


def times_and_codes(cells: pd.Series, causes: tuple[str, ...]) -> tuple[Array, Indices]:
    """A code is 0 for a censored row, and otherwise counts the causes from 1."""
    given = pd.Series([cell.time for cell in cells], cells.index, name=cells.name)
    refuse_cells(given, np.full(len(given), given.dtype.kind in "mM"), _IN_A_UNIT)
    times = required_numbers(given, "a time")
    refuse_cells(given, times < 0, "but a time cannot be negative")
    events = pd.Series([cell.cause for cell in cells], cells.index, object, "event")
    refuse_cells(events, (events == "").to_numpy(), "but every row needs an event, or is censored")
    known = {cause: code for code, cause in enumerate((None, *causes))}
    codes = np.array([known.get(event, -1) for event in events], dtype=np.intp)
    refuse_cells(events, codes < 0, f"but the model knows only censored rows and {listed(causes)}")
    return times, codes


def read_times(times: Any, last: float, name: str = "times") -> Array:
    """The times at which a risk is wanted, where follow-up ends at `last`."""
    given = np.atleast_1d(times)
    is_list = given.ndim == 1 and given.size and given.dtype.kind in "fiu"
    require(
        is_list and (given >= 0).all(),
        f"{name} must be from 0 up, in the unit of the times at fit, not {times!r}.",
    )
    require(
        given.max() <= last,
        f"The time {given.max():g} is past the last follow-up, which ends by {last:g}, so no risk "
        "is known there. Choose an earlier one, in the same unit.",
    )
    return given.astype(float)
