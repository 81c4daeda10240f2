"""What a date or a time says: where it lies in the span of `fit`, and in the year, week and day."""

from dataclasses import dataclass

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array
from tutelage.gp.summaries import LEAST_ROWS
from tutelage.parsing.dates import DAY, YEAR
from tutelage.parsing.values import Kind

# Each period, and a moment since 1970 at which its first wave peaks: mid-January, Saturday evening
# and midnight. One cut of that wave then parts winter, the weekend or the night from the rest.
CYCLES = {YEAR: 14.0 * DAY, 7.0 * DAY: 2.75 * DAY, 1.0 * DAY: 0.0}
LEAST_TURNS = 0.9  # that the dates must span, since part of a cycle cannot be told from a trend
LEAST_SPREAD = 0.01  # of the phases, as one less the length of their mean


@dataclass(frozen=True)
class Span:
    """Holds a date within those of `fit`, so that no trend is followed past what was seen."""

    first: float
    last: float

    def __post_init__(self) -> None:
        require(self.first <= self.last, "a span of dates is empty")

    @classmethod
    def learn(cls, ordered: Array) -> "Span":
        """Each end is the mean of five rows, so that it is nobody's date."""
        return cls(float(ordered[:LEAST_ROWS].mean()), float(ordered[-LEAST_ROWS:].mean()))

    def __call__(self, moments: Array) -> Array:
        return np.clip(moments, self.first, self.last)


@dataclass(frozen=True)
class Wave:
    period: float
    peak: float

    def __call__(self, moments: Array) -> Array:
        return np.cos(2 * np.pi * ((moments - self.peak) % self.period) / self.period)


def waves_of(kind: Kind, moments: Array) -> list[Wave]:
    """Two waves, a quarter turn apart, for each cycle that these moments both span and resolve."""
    if kind not in ("date", "time"):
        return []
    distinct = np.unique(moments)
    waves: list[Wave] = []
    span = np.inf if kind == "time" else distinct[-1] - distinct[0]
    for period in CYCLES if kind == "date" else [1.0 * DAY]:
        pair = Wave(period, CYCLES[period]), Wave(period, CYCLES[period] + period / 4)
        spread = 1 - np.hypot(*(wave(moments).mean() for wave in pair))
        # The first of each month falls on any weekday, but says nothing of weekdays.
        is_resolved = np.diff(distinct).min() <= period / 2 and spread > LEAST_SPREAD
        waves += pair if is_resolved and span >= LEAST_TURNS * period else ()
    return waves
