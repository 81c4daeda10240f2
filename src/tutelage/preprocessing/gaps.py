"""The values that an unknown input could have, given its row's others.

The inputs are joined by a Gaussian copula of a few factors. A measurement is drawn through its
quantiles, and a column's indicators as one choice, with their expected values as the chances.
Every row has the same random numbers, so its draws depend on that row alone.

A few rows with a gap are far noisier than the rest, and the members would chase that noise. So how
far such a gap moves a number is found apart, against the draws, and is drawn too.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.special import bdtrc, ndtr, ndtri
from sklearn.utils.extmath import randomized_svd

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, Mask, require_shapes
from tutelage.gp.mixture.draws import AHEAD, DRAWS, UNKNOWN, Drawn, Draws
from tutelage.gp.sampling import chunks
from tutelage.gp.summaries import LEAST_ROWS
from tutelage.gp.training.crossed import CodedRows, fit_shifts
from tutelage.parsing.dates import YEAR
from tutelage.preprocessing.dates import Outlook
from tutelage.preprocessing.encoding import TELLING_ROWS
from tutelage.preprocessing.training import Training
from tutelage.preprocessing.weights import people, spaced_copies

SAMPLE_ROWS, MOST_FACTORS, MOST_QUANTILES = 3_000, 32, 64
LEAST_OWN = 1e-3  # of an input's variance, that the others never explain
# A task is taken not to measure a column once its gaps would be this rare at a source with many.
RARE, MANY = 0.02, 0.9


@dataclass(frozen=True)
class Gaps:
    """Arrays have the inputs on their first axis. Those of a file before format 3 are empty."""

    columns: Indices
    heights: Array  # of an indicator, and zero for a measurement
    rates: Array  # of the indicator of a gap: their share at a source with many; and else zero
    # (inputs, quantiles): of a measurement, each the mean of five or more rows; and of the shift
    # that stands in for the indicator of a rare gap.
    quantiles: Array
    means: Array  # of the scores: a measurement's normal score, or an indicator as 0 or 1
    deviations: Array
    loadings: Array  # (inputs, factors): of the standardised scores
    years: float  # that the date which ends last spans
    outlook: Outlook | None = None  # for the dates that lie ahead

    def __post_init__(self) -> None:
        each = self.columns, self.heights, self.rates, self.means, self.deviations
        wide = (self.quantiles, "inputs quantiles"), (self.loadings, "inputs factors")
        require_shapes(*((array, "inputs") for array in each), *wide)
        is_sound = np.all(self.deviations > 0) and np.all(self._own > LEAST_OWN / 2)
        require(is_sound and self.quantiles.shape[1], "the inputs have no joint distribution")

    @classmethod
    def learn(cls, training: Training) -> "Gaps":
        encoder, rows = training.table.encoder, spaced_copies(training.weights, SAMPLE_ROWS)
        inputs, summaries = training.inputs[rows].astype(float), len(np.unique(rows)) // LEAST_ROWS
        heights = np.array([0.0 if item.scaling else item.height for item in encoder.inputs])
        rates, is_gap = np.zeros(len(heights)), np.zeros(inputs.shape, bool)
        for k in np.flatnonzero([item.marks_gap for item in encoder.inputs]):
            rates[k] = _high_rate(training.inputs[:, k] > 0, training)
            is_gap[:, encoder.columns == encoder.columns[k]] = inputs[:, [k]] > 0
            inputs[:, k] *= not encoder.inputs[k].doubts_gap  # then no draw is a gap
        count = int(np.clip(summaries, 1, MOST_QUANTILES))
        quantiles = np.zeros((len(heights), count), np.float32)
        for k in np.flatnonzero(heights == 0):
            quantiles[k] = _quantiles(inputs[~is_gap[:, k], k], count)
        scores = _scores(inputs, heights, quantiles)
        means, deviations = scores.mean(axis=0), np.maximum(scores.std(axis=0), 1e-3)
        factors = int(np.clip(summaries, 1, min(MOST_FACTORS, len(heights))))
        standard = (scores - means) / deviations / np.sqrt(len(rows))
        _, sizes, axes = randomized_svd(standard, factors, n_iter=2, random_state=0)
        # The correlations are shrunk as if by one independent row for each factor.
        own = max(factors / (factors + LEAST_ROWS * summaries), LEAST_OWN)
        loadings = (axes.T * sizes * np.sqrt(1 - own)).astype(np.float32)
        clock = max(encoder.spans.values(), key=lambda span: span.last, default=None)
        years = clock.length / YEAR if clock else 0.0
        gaps = cls(encoder.columns, heights, rates, quantiles, means, deviations, loadings, years)
        return gaps._with_shifts(training, rows)

    def _with_shifts(self, training: Training, sample: Indices) -> "Gaps":
        outcome, cases = training.table.outcome, people(training.weights)
        marks = np.flatnonzero(self.rates)
        counts = np.array([cases @ (training.inputs[:, k] > 0) for k in marks])
        marks = marks[(counts >= LEAST_ROWS) & (counts < TELLING_ROWS)]
        if not (marks.size and outcome.latents == 1 and outcome.likelihood.dispersion_range):
            return self

        def by_task(rows: Indices, weights: Array) -> CodedRows:
            seen = outcome.observations(training.labels[rows], training.offsets[rows], weights)
            return CodedRows(
                training.inputs[rows], 0 * rows, training.tasks[None, rows], 0 * rows, seen
            )

        is_gap = training.inputs[:, marks] > 0
        rows = np.flatnonzero(is_gap.any(axis=1))
        unknown = is_gap[rows] @ (self.columns[marks, None] == self.columns).astype(np.float32)
        inputs = np.where(unknown, UNKNOWN, training.inputs[rows])
        inputs[:, marks] = 0.0
        quantiles, parts = self.quantiles.copy(), chunks(len(rows), DRAWS * inputs.shape[1])
        quantiles[marks] = fit_shifts(
            outcome.likelihood,
            by_task(sample, np.ones(len(sample))),
            by_task(rows, cases[rows]),
            (own for part in parts for own in self._drawn(inputs[part], DRAWS).inputs),
            is_gap[rows].T,
            ndtr(_grid(quantiles.shape[1])),
        )
        return replace(self, quantiles=quantiles)

    def unmeasured(self, rows: Array) -> Indices:
        """The indicators of a gap in each column that a task with these rows hardly measures."""
        told = np.flatnonzero(self.rates * (len(rows) >= LEAST_ROWS))
        rates, gaps = self.rates[told], (rows[:, told] > 0).sum(axis=0)
        is_rare = bdtrc(gaps - 1, len(rows), rates) < RARE
        found: Indices = told[is_rare & (2 * gaps >= (1 + rates) * len(rows))]
        return found

    def draws(self, inputs: Array, unmeasured: Iterable[int] = ()) -> Draws:
        """A gap in an unmeasured column is unknown too, even as to whether it would be a gap."""
        for k in unmeasured:
            is_gap = (inputs[:, [k]] > 0) & (self.columns == self.columns[k])
            inputs = np.where(is_gap, UNKNOWN, inputs)
        return Draws(inputs, self._drawn)

    def _drawn(self, inputs: Array, count: int) -> Drawn:
        drawn = np.repeat(inputs[:, None], count, axis=1)
        shifts: Array = np.zeros((1, len(inputs), count))
        if self.outlook is not None:
            marks = inputs[:, self.outlook.inputs]
            is_marked = (marks >= AHEAD) & (marks < UNKNOWN)
            places = np.where(is_marked, marks - AHEAD, np.nan)
            dates, shifts = self.outlook.drawn(places, count, self.years)
            drawn[..., self.outlook.inputs] = np.where(is_marked[:, None], dates, marks[:, None])
        if (unknown := inputs == UNKNOWN).any():
            rare = np.flatnonzero(self.rates * self.quantiles.any(axis=1))
            for k, normals in zip(rare, _normals(len(rare))[::-1].T, strict=True):
                is_drawn = unknown[:, self.columns == self.columns[k]].any(axis=1)
                moved = is_drawn & ~unknown[:, k] & (inputs[:, k] > 0)
                steps = np.interp(normals, _grid(self.quantiles.shape[1]), self.quantiles[k])
                drawn[moved, :, k], shifts = 0.0, shifts + np.outer(moved, steps)
            scores = _scores(drawn[:, 0], self.heights, self.quantiles)
            scores = (scores - self.means) / self.deviations
            patterns, of_row = np.unique(unknown, axis=0, return_inverse=True)
            for number, pattern in enumerate(patterns):
                rows = np.flatnonzero(of_row == number)
                own = np.ix_(rows, np.arange(count), np.flatnonzero(pattern))
                drawn[own] = self._values(pattern, *self._given(pattern, scores[rows]))
        return Drawn(drawn, shifts)

    def _given(self, unknown: Mask, scores: Array) -> tuple[Array, Array]:
        """The unknown standard scores' means for each row, and the draws' distances from those."""
        seen, wanted = self.loadings[~unknown].astype(float), self.loadings[unknown].astype(float)
        weighted = seen.T / self._own[~unknown]
        gains = np.linalg.solve(np.eye(len(weighted)) + weighted @ seen, wanted.T)
        root = np.linalg.cholesky(wanted @ gains + np.diag(self._own[unknown]))
        return scores[:, ~unknown] @ (weighted.T @ gains), _normals(len(root)) @ root.T

    def _values(self, unknown: Mask, means: Array, steps: Array) -> Array:
        """Of shape (rows, draws, unknown inputs)."""
        own, values = np.flatnonzero(unknown), means[:, None] + steps
        columns, heights = self.columns[own], self.heights[own]
        for k in np.flatnonzero(heights == 0):
            grid = _grid(self.quantiles.shape[1])
            values[..., k] = np.interp(values[..., k], grid, self.quantiles[own[k]])
        chances = np.clip(self.means[own] + self.deviations[own] * means, 0.0, 1.0)
        for column in np.unique(columns[heights > 0]):
            choices = np.flatnonzero((columns == column) & (heights > 0))
            ends = np.cumsum(chances[:, choices], axis=1)
            ends /= np.maximum(ends[:, -1:], 1.0)
            lots = ndtr(-steps[:, choices[0]] / steps[:, choices[0]].std())
            chosen = np.diff(lots[:, None] < ends[:, None], axis=-1, prepend=False)
            is_gap = chosen[..., self.rates[own[choices]] > 0].any(axis=-1, keepdims=True)
            values[..., columns == column] *= ~is_gap
            values[..., choices] = chosen * heights[choices]
        return values

    @cached_property
    def _own(self) -> Array:
        """The share of each input's variance that is no factor's."""
        own: Array = 1 - (self.loadings.astype(float) ** 2).sum(axis=1)
        return own


def _high_rate(is_gap: Mask, training: Training) -> float:
    """Sources with nothing but gaps count only if there are enough to learn from."""
    rows, gaps = (np.bincount(training.tasks, training.weights * own) for own in (1, is_gap))
    counted = (gaps < rows) | (np.sum(gaps == rows) >= LEAST_ROWS)
    rates = (gaps + 0.5) / (rows + 1)
    high = np.quantile(rates, MANY, weights=rows * counted, method="inverted_cdf")
    return float(np.ceil(100 * high) / 100)


def _quantiles(values: Array, count: int) -> Array:
    if len(values) < LEAST_ROWS:
        return np.zeros(count)
    starts = np.linspace(0, len(values), min(count, len(values) // LEAST_ROWS) + 1).astype(np.intp)
    means = np.add.reduceat(np.sort(values), starts[:-1]) / np.diff(starts)
    return np.interp(_grid(count), _grid(len(means)), means)


def _scores(inputs: Array, heights: Array, quantiles: Array) -> Array:
    """A value that many rows share has the score of their middle."""
    scores, grid = inputs / np.where(heights > 0, heights, 1.0), _grid(quantiles.shape[1])
    for k in np.flatnonzero(heights == 0):
        values, own = inputs[:, k].astype(np.float32), quantiles[k]  # as precise as at fit
        scores[:, k] = (np.interp(values, own, grid) - np.interp(-values, -own[::-1], grid)) / 2
    return scores


@cache
def _grid(count: int) -> Array:
    """The normal score of the middle of each of `count` equal shares."""
    scores: Array = ndtri((np.arange(count) + 0.5) / count)
    return scores


@cache
def _normals(count: int) -> Array:
    """A Latin hypercube of shape (draws, count), whose columns are uncorrelated if they are few."""
    strata = np.tile(_grid(DRAWS) / _grid(DRAWS).std(), (count, 1))
    normals = np.random.default_rng(0).permuted(strata, axis=1)
    if 2 * count <= DRAWS:
        normals = np.linalg.solve(np.linalg.cholesky(normals @ normals.T / DRAWS), normals)
    return normals.T
