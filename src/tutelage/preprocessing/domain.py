"""A column's domain: the values that `fit` saw, and those that a new task ordinarily brings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tutelage._words import counted, listed, quoted, require
from tutelage.gp.arrays import Array, Indices
from tutelage.parsing.values import LARGEST, filled_rows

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
