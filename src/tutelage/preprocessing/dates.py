"""What a date or a time says: its place in the year, week and day, and in the span of `fit`.

Past that span, its place is in doubt, and earlier dates stand for it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, Mask, require_shapes
from tutelage.gp.summaries import LEAST_ROWS
from tutelage.parsing.dates import DAY, YEAR
from tutelage.parsing.values import Kind

# Each period, and a moment since 1970 at which its first wave peaks: mid-January, Saturday evening
# and midnight. One cut of that wave then parts winter, the weekend or the night from the rest.
CYCLES = {YEAR: 14.0 * DAY, 7.0 * DAY: 2.75 * DAY, 1.0 * DAY: 0.0}
LEAST_TURNS = 0.9  # that the dates must span, since part of a cycle cannot be told from a trend
LEAST_SPREAD = 0.01  # of the phases, as one less the length of their mean

POINTS, FIRST_ORIGIN = 64, 42  # forecasts are tried within the last third of the span
FARTHEST = 3.0  # spans ahead, past which the outlook stays as it is
MOST_PLACE = 100.0
SEASON_VARIANCES = np.geomspace(1e-4, 0.25, 30)  # of its weights, among which the evidence chooses
LEAST_NOISE = 1e-10  # of a curve about its season, as a variance
GOLDEN = (np.sqrt(5) - 1) / 2  # its multiples shuffle the draws evenly
USUAL_SHARES = 0.05, 0.95  # a date is a stray if it lies as far outside these as they lie apart
# Each rule's window and whether it drifts, with what its error is multiplied by. The level has
# wandered, has changed for good, or keeps to a trend.
RULES = {(4.0, False): 1.0, (0.5, False): 2.0, (1.0, True): 8.0}


@dataclass(frozen=True)
class Span:
    """Holds a date to the last of `fit`, since no member can be trusted beyond it."""

    first: float
    last: float

    def __post_init__(self) -> None:
        require(self.first <= self.last, "a span of dates is empty")

    @classmethod
    def learn(cls, ordered: Array) -> "Span":
        """Each end is the mean of five rows, so that it is nobody's date."""
        usual = ordered[~cls(*np.quantile(ordered, USUAL_SHARES)).is_stray(ordered)]
        return cls(float(usual[:LEAST_ROWS].mean()), float(usual[-LEAST_ROWS:].mean()))

    @property
    def length(self) -> float:
        return max(self.last - self.first, 1.0)

    def __call__(self, moments: Array) -> Array:
        return np.minimum(moments, self.last)

    def is_stray(self, moments: Array) -> Mask:
        """As a mistyped year is, or 1970 for a date that was not known."""
        is_far: Mask = np.abs(self.place(moments) - 0.5) > 1.5
        return is_far & (self.first < self.last)

    def place(self, moments: Array) -> Array:
        """From 0 at the first date to 1 at the last, and on from there."""
        return np.clip((moments - self.first) / self.length, -1.5, MOST_PLACE)


@dataclass(frozen=True)
class Outlook:
    """How the dates go on. A row's dates move together, so the time between them is kept.

    Time is counted in spans of the *clock*, the date that ends last. A row h ahead is like one of
    the last `window` × h, and has drifted and wandered since. What part of a year shows may as well
    be a season, so there every other draw has moved along the yearly wave that fits the curve.
    """

    inputs: Indices  # (dates,)
    scores: Array  # (dates, points): each input, at even steps over its span
    lengths: Array  # (dates,): of those spans
    curve: Array  # (latents, points): the model's own, over the clock's span
    window: float
    drifts: Array  # (latents,): in a span
    wanders: Array  # (latents,): the variance that a span adds

    def __post_init__(self) -> None:
        each = (self.inputs, "dates"), (self.lengths, "dates"), (self.scores, "dates points")
        rates = (self.drifts, "latents"), (self.wanders, "latents")
        require_shapes(*each, *rates, (self.curve, "latents points"), points=POINTS)
        require(np.all(self.lengths > 0) and np.all(self.wanders >= 0), "an outlook is impossible")

    @classmethod
    def learn(cls, inputs: Indices, scores: Array, lengths: Array, curve: Array) -> "Outlook":
        """By which rule best forecasts the model's own curve, of shape (latents, points).

        What has risen often falls back, so any rule but the first must do far better than it.
        """
        origin, ahead = np.mgrid[FIRST_ORIGIN:POINTS, 1:POINTS]
        origin, ahead = (part[origin + ahead < POINTS] for part in (origin, ahead))
        totals = np.cumsum(np.insert(curve, 0, 0.0, axis=1), axis=1)
        slopes = np.zeros_like(curve)  # of the line through the curve up to each point
        for last in range(FIRST_ORIGIN, POINTS):
            slopes[:, last] = np.polyfit(np.arange(last + 1), curve[:, : last + 1].T, 1)[0]

        def errors(window: float, drifts: bool) -> Array:
            count = np.minimum(np.ceil(window * ahead).astype(np.intp), origin + 1)
            level = (totals[:, origin + 1] - totals[:, origin + 1 - count]) / count
            moved = drifts * slopes[:, origin] * (ahead + (count - 1) / 2)
            squares: Array = np.mean((level + moved - curve[:, origin + ahead]) ** 2, axis=1)
            return squares

        window, drifts = min(RULES, key=lambda rule: RULES[rule] * errors(*rule).mean())
        rates = drifts * slopes[:, -1], errors(window, drifts) / ahead.mean()
        return cls(inputs, scores, lengths, curve, window, *(rate * (POINTS - 1) for rate in rates))

    def drawn(self, places: Array, count: int, years: float) -> tuple[Array, Array]:
        """Inputs of shape (rows, draws, dates), and how far each latent value has moved since.

        `places` is of shape (rows, dates), with NaN for a date that is to be left alone. The
        clock's span is this many `years`.
        """
        shares = (np.arange(count) + 0.5) / count
        ahead = np.fmax.reduce((places - 1) * self.lengths, axis=1, initial=0.0)[:, None]
        room = np.fmin.reduce(places * self.lengths - ahead, axis=1, initial=1.0)[:, None]
        back = np.minimum(self.window * ahead, room.clip(0.0)) * shares
        earlier = places[:, None] - (ahead + back)[..., None] / self.lengths
        # A drift may die out, or go on a little faster than it has.
        ahead = np.minimum(ahead, FARTHEST)
        since = back + (1 - shares) * ahead / (1 + ahead) / 2 + shares * 1.3 * ahead
        normals = ndtri(shares[np.argsort(np.arange(count) * GOLDEN % 1)])
        means = self.drifts[:, None, None] * since
        variances = self.wanders[:, None, None] * ahead + 0 * since
        if years < LEAST_TURNS:
            # The members smooth the curve, so the wave parts from the rule by up to twice as much.
            strengths = shares[::2] + shares[1::2]
            turns = _year_waves(years * ahead) - _year_waves(-years * back[:, ::2])
            for k, curve in enumerate(self.curve):
                weights, covariance = _season(curve, years)
                means[k, :, ::2] += strengths * (turns @ weights - means[k, :, ::2])
                variances[k, :, ::2] += np.sum(turns @ covariance * turns, axis=-1)
        return at_places(self.scores, earlier), means + np.sqrt(variances) * normals


def _year_waves(years: Array) -> Array:
    return np.stack([np.cos(2 * np.pi * years), np.sin(2 * np.pi * years)], axis=-1)


def _season(curve: Array, years: float) -> tuple[Array, Array]:
    """The posterior of the yearly waves' weights, in a curve that is otherwise an AR(1) process."""

    def residuals(table: Array) -> Array:
        waves, values = np.hsplit(table - table.mean(axis=0), [2])
        left: Array = (values - waves @ np.linalg.lstsq(waves, values)[0])[:, 0]
        return left

    table = np.column_stack([_year_waves(np.linspace(-years, 0, POINTS)), curve])
    left = residuals(table)
    table = table[1:] - table[:-1] * (left[1:] @ left[:-1]) / (left @ left + LEAST_NOISE)
    noise = residuals(table).var() + LEAST_NOISE
    gram, shift = np.hsplit(np.cov(table.T, bias=True)[:2] * len(table) / noise, [2])
    precisions = gram + np.eye(2) / SEASON_VARIANCES[:, None, None]
    weights = np.linalg.solve(precisions, shift)[..., 0]
    evidence = weights @ shift[:, 0] - np.log(np.linalg.det(precisions) * SEASON_VARIANCES**2)
    return weights[evidence.argmax()], np.linalg.inv(precisions[evidence.argmax()])


def at_places(scores: Array, places: Array) -> Array:
    """The inputs of dates at these places in their spans. The dates are along the last axis."""
    each = zip(np.moveaxis(places, -1, 0), scores, strict=True)
    return np.stack([np.interp(own, np.linspace(0, 1, POINTS), at) for own, at in each], axis=-1)


@dataclass(frozen=True)
class Wave:
    period: float
    peak: float
    step: float = 1.0  # a day, where `fit` saw no time of day

    def __call__(self, moments: Array) -> Array:
        turns = (moments - moments % self.step - self.peak) % self.period / self.period
        return np.cos(2 * np.pi * turns)


def waves_of(kind: Kind, moments: Array) -> list[Wave]:
    """Two waves, a quarter turn apart, for each cycle that these moments both span and resolve."""
    if kind not in ("date", "time"):
        return []
    distinct = np.unique(moments)
    waves, step = list[Wave](), 1.0 if (distinct % DAY).any() else float(DAY)
    span = np.inf if kind == "time" else distinct[-1] - distinct[0]
    for period in CYCLES if kind == "date" else [1.0 * DAY]:
        pair = [Wave(period, CYCLES[period] + turn * period, step) for turn in (0.0, 0.25)]
        spread = 1 - np.hypot(*(wave(moments).mean() for wave in pair))
        # The first of each month falls on any weekday, but says nothing of weekdays.
        is_resolved = np.diff(distinct).min() <= period / 2 and spread > LEAST_SPREAD
        waves += pair if is_resolved and span >= LEAST_TURNS * period else []
    return waves
