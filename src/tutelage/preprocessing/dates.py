"""What a date or a time says: its place in the year, week and day, and in the span of `fit`.

Past that span, its place is in doubt, and earlier dates stand for it.
"""

from dataclasses import dataclass

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array, require_shapes
from tutelage.gp.summaries import LEAST_ROWS
from tutelage.parsing.dates import DAY, YEAR
from tutelage.parsing.values import Kind

# Each period, and a moment since 1970 at which its first wave peaks: mid-January, Saturday evening
# and midnight. One cut of that wave then parts winter, the weekend or the night from the rest.
CYCLES = {YEAR: 14.0 * DAY, 7.0 * DAY: 2.75 * DAY, 1.0 * DAY: 0.0}
LEAST_TURNS = 0.9  # that the dates must span, since part of a cycle cannot be told from a trend
LEAST_SPREAD = 0.01  # of the phases, as one less the length of their mean

POINTS, FIRST_ORIGIN = 64, 42  # forecasts are tried within the last third of the span
FARTHEST = 100.0  # spans ahead
# Each rule's window and whether it drifts, with what its error is multiplied by. The level has
# wandered, has changed for good, or keeps to a trend.
RULES = {(4.0, False): 1.0, (0.5, False): 2.0, (1.0, True): 8.0}


@dataclass(frozen=True)
class Span:
    """Holds a date within those of `fit`, since no member can be trusted beyond them."""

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

    def ahead(self, moments: Array) -> Array:
        """How far each lies past the end, in spans."""
        return np.minimum((moments - self.last) / max(self.last - self.first, 1.0), FARTHEST)


@dataclass(frozen=True)
class Outlook:
    """How one date input goes on. Time is counted in spans.

    A date h ahead is like one of the last `window` × h, and has drifted since.
    """

    input: int
    scores: Array  # (points,): the input, at even steps over the span
    window: float
    drifts: Array  # (latents,)

    def __post_init__(self) -> None:
        require_shapes((self.scores, "points"), (self.drifts, "latents"), points=POINTS)

    @classmethod
    def learn(cls, position: int, scores: Array, curve: Array) -> "Outlook":
        """By which rule best forecasts the model's own curve, of shape (latents, points).

        What has risen often falls back, so any rule but the first must do far better than it.
        """
        origin, ahead = np.mgrid[FIRST_ORIGIN:POINTS, 1:POINTS]
        origin, ahead = (part[origin + ahead < POINTS] for part in (origin, ahead))
        totals = np.cumsum(np.insert(curve, 0, 0.0, axis=1), axis=1)
        slopes = np.zeros_like(curve)  # of the line through the curve up to each point
        for last in range(FIRST_ORIGIN, POINTS):
            slopes[:, last] = np.polyfit(np.arange(last + 1), curve[:, : last + 1].T, 1)[0]

        def error(window: float, drifts: bool) -> float:
            count = np.minimum(np.ceil(window * ahead).astype(np.intp), origin + 1)
            level = (totals[:, origin + 1] - totals[:, origin + 1 - count]) / count
            moved = drifts * slopes[:, origin] * (ahead + (count - 1) / 2)
            return float(np.mean((level + moved - curve[:, origin + ahead]) ** 2))

        errors = [handicap * error(*rule) for rule, handicap in RULES.items()]
        window, drifts = list(RULES)[np.argmin(errors)]
        return cls(position, scores, window, drifts * slopes[:, -1] * (POINTS - 1))

    def drawn(self, ahead: Array, count: int) -> tuple[Array, Array]:
        """Inputs of shape (rows, draws), and how far each latent value has moved since."""
        shares = (np.arange(count) + 0.5) / count
        back = np.minimum(self.window * ahead, 1.0)[:, None] * shares
        # A drift is damped, so that it adds at most a span's worth, and may be half as much again.
        since = back + (ahead / (1 + ahead))[:, None] * (0.5 + shares)
        inputs = np.interp(1 - back, np.linspace(0, 1, POINTS), self.scores)
        return inputs, self.drifts[:, None, None] * since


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
