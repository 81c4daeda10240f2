"""From a table's values to a kernel's inputs: indicators, numbers with little skew, and cycles."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from tutelage import _limits as limits
from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.gp.mixture.draws import AHEAD, UNKNOWN
from tutelage.gp.summaries import LEAST_ROWS
from tutelage.parsing.values import filled_rows
from tutelage.preprocessing.columns import MOST_INDICATORS, OTHER, Column
from tutelage.preprocessing.dates import POINTS, Span, Wave, waves_of
from tutelage.preprocessing.schema import Schema
from tutelage.preprocessing.weights import people, spaced_copies

# From this many gaps, or rows of unlisted categories, the members learn for themselves what the
# other cells say of such rows and how noisy they are. From fewer they learn at most their level.
TELLING_ROWS = 50

# Standard scores stop here. No kernel sees a difference, and single precision stays finite.
FARTHEST = 50.0
# Rows are encoded in chunks of about this many inputs, so that temporary arrays stay small.
CHUNK_CELLS = 2**16
_GAP = np.inf  # stands for NaN in comparisons; no value that was read is infinite

Parameter = float | Array  # of one column, or of each

SAMPLE_ROWS = 2_000
POWERS = np.linspace(-1.0, 3.0, 21)  # Yeo-Johnson powers to choose among; 1 changes nothing
# Two values lie as far apart as two categories do, however rare one of them is.
TWO_VALUE_GAP = np.sqrt(2.0)


@dataclass(frozen=True)
class Scaling:
    """x ↦ (yeo_johnson((x − centre) / spread, power) − mean) / deviation."""

    centre: float
    spread: float
    power: float = 1.0
    mean: float = 0.0
    deviation: float = 1.0

    def __post_init__(self) -> None:
        require(self.spread > 0 and self.deviation > 0, "a column's scale is not positive")
        require(POWERS[0] <= self.power <= POWERS[-1], "a column's power is out of range")

    @classmethod
    def learn(cls, present: Array, weights: Array) -> "Scaling":
        """From a column's values, which are not all equal and not missing."""
        low, high = float(present.min()), float(present.max())
        cases = people(weights)
        if min(cases @ (present != low), cases @ (present != high)) < LEAST_ROWS:
            # Exact figures would give the few other cells away.
            gap = 2.0 ** np.round(np.log2(high - low))
            return cls(
                float(np.round(2 * (low + high) / gap) * gap / 4), float(gap / TWO_VALUE_GAP)
            )
        if np.all((present == low) | (present == high)):
            return cls(low / 2 + high / 2, (high - low) / TWO_VALUE_GAP)
        sample = spaced_values(present, weights)
        centre = float(np.median(sample))
        # The typical distance of those that differ: outliers and many zeros hardly move it.
        distances = np.abs(sample[sample != centre] - centre)
        if not distances.size:
            return cls(centre, high - low)
        spread = 1.5 * float(np.median(distances))
        z = _bounded(sample, centre, spread)
        candidates = yeo_johnson(z, POWERS[:, None])
        # The normal log likelihood of each candidate, with its Jacobian.
        jacobian = (POWERS - 1) * np.mean(np.sign(z) * np.log1p(np.abs(z)))
        best = int(np.argmax(jacobian - np.log(np.std(candidates, axis=1))))
        chosen = candidates[best]
        return cls(centre, spread, float(POWERS[best]), float(chosen.mean()), float(chosen.std()))

    def __call__(self, values: Array) -> Array:
        return standard_scores(values, *astuple(self))


def spaced_values(values: Array, weights: Array) -> Array:
    if np.ptp(weights) == 0:  # sorting is several times faster than finding the order
        return np.sort(values)[spaced_copies(weights, SAMPLE_ROWS)]
    order = np.argsort(values)
    return values[order[spaced_copies(weights[order], SAMPLE_ROWS)]]


def standard_scores(
    values: Array,
    centre: Parameter,
    spread: Parameter,
    power: Parameter,
    mean: Parameter,
    deviation: Parameter,
) -> Array:
    """What a `Scaling` with these fields gives."""
    unskewed = yeo_johnson(_bounded(values, centre, spread), power)
    return _bounded(unskewed, mean, deviation)


def yeo_johnson(z: Array, power: Parameter) -> Array:
    """±((1 + |z|)^p − 1) / p, where p is the power above zero and 2 − power below."""
    p = np.where(z >= 0, power, 2 - power)
    p[np.abs(p) < 1e-9] = 1e-9  # the limit at zero, log(1 + |z|), to nine digits
    transformed: Array = np.sign(z) * np.expm1(p * np.log1p(np.abs(z))) / p
    return transformed


def _bounded(values: Array, centre: Parameter, spread: Parameter) -> Array:
    """Standard scores, held where their sixth powers still fit in a float."""
    with np.errstate(over="ignore"):
        scores: Array = np.clip((values - centre) / spread, -1e30, 1e30)
    return scores


AS_IT_IS = Scaling(0.0, 1.0)


@dataclass(frozen=True)
class Effects:
    """What each level of a coded column does to one latent value, in standard scores."""

    means: Array  # (levels + 1,): the last is that of any other code
    shifts: Array  # (sources,): added at each, so that its own labels do not count twice

    def __call__(self, values: Array) -> Array:
        codes = np.nan_to_num(values).astype(np.intp)
        return np.where(np.isnan(values), np.nan, self.means[codes])

    def fixed_for(self, source: int | None) -> "Effects":
        shift = self.shifts[source] if source is not None and len(self.shifts) else 0.0
        return Effects(self.means + shift, self.shifts[:0])


@dataclass(frozen=True)
class Input:
    """One input of the kernel: a scaled number or rank, or the indicator of a level or a gap."""

    column: int
    scaling: Scaling | None = None
    level: int | None = None  # with no scaling either, the input marks a missing cell
    height: float = 1.0  # of an indicator
    derived: Span | Wave | Effects | None = None  # what is scaled, if not the value itself
    at_gap: float = 0.0  # what an indicator of a level reads there
    # Whether a gap, and a category that is not listed, leave it unknown and so averaged over.
    doubts_gap: bool = False
    doubts_other: bool = False
    usual_at: tuple[int, ...] = ()  # of a gap: the sources where most rows had one

    @property
    def marks_gap(self) -> bool:
        return self.scaling is None and self.level is None and self.height > 0


@dataclass(frozen=True)
class Encoder:
    inputs: tuple[Input, ...]
    farthest: float = FARTHEST

    def __post_init__(self) -> None:
        require(self.inputs, "there are no inputs")
        limits.require_at_most(
            len(self.inputs),
            limits.FEATURES,
            "features, counting each category",
            "Drop some columns.",
        )

    @classmethod
    def learn(
        cls,
        schema: Schema,
        values: Array,
        weights: Array,
        tasks: Indices,
        *,
        leaves_codes: bool = False,
    ) -> "Encoder":
        """With no labels, a coded column has only indicators of its commonest levels, or none."""
        inputs: list[Input] = []
        for position, column in enumerate(schema.columns):
            filled = filled_rows(values[:, position])
            present, own = values[filled, position], list[Input]()
            varies = present.size and present.min() < present.max()
            if varies and not (column.coded and leaves_codes):
                own = _inputs_of(column, position, present, weights[filled])
            count, gap = 0.0, list[Input]()
            if 0 < present.size < len(values):
                count, gap = _gap_input(position, np.isnan(values[:, position]), weights, tasks)
            if count >= TELLING_ROWS or not gap:
                own = [replace(item, at_gap=0.0) for item in own]
            inputs += [replace(item, doubts_gap=count < TELLING_ROWS) for item in own]
            inputs += [replace(item, doubts_gap=count < LEAST_ROWS) for item in gap]
        # Where no column varies, one blank input leaves a model of the labels alone.
        return cls(tuple(inputs) or (Input(0, height=0.0),))

    def require_fits(self, schema: Schema, sources: int) -> None:
        require(
            0 <= self.columns.min() <= self.columns.max() < len(schema.columns), "no such column"
        )
        require(all(j < sources for item in self.inputs for j in item.usual_at), "no such source")
        for k, effects in self._effects.items():
            column = schema.columns[self.inputs[k].column]
            shapes = effects.means.shape, effects.shifts.shape
            fits = shapes in [((len(column.levels) + 1,), (count,)) for count in (0, sources)]
            require(fits and column.coded and column.kind == "category", "the codes do not fit")

    @cached_property
    def columns(self) -> Indices:
        """The column behind each input."""
        return np.array([item.column for item in self.inputs])

    @property
    def numeric(self) -> Mask:
        """Which inputs are measurements, not indicators."""
        return np.array([item.scaling is not None for item in self.inputs])

    @property
    def derived(self) -> Mask:
        """Which come from the calendar or from labels, and say nothing of what a task is like."""
        return np.array([item.derived is not None for item in self.inputs])

    @property
    def plain_numbers(self) -> Indices:
        """The measurements that are not derived."""
        return np.flatnonzero(self.numeric & ~self.derived)

    @cached_property
    def spans(self) -> dict[int, Span]:
        """By input."""
        return {k: i.derived for k, i in enumerate(self.inputs) if isinstance(i.derived, Span)}

    def over_spans(self) -> Array:
        """Each date's input, at even steps from its first date to its last."""
        scores = [
            (self.inputs[k].scaling or AS_IT_IS)(np.linspace(own.first, own.last, POINTS))
            for k, own in self.spans.items()
        ]
        return np.clip(scores, -self.farthest, self.farthest)

    def usual_gaps(self, source: int | None) -> Indices:
        """The indicators of a gap in the columns where most of this source's rows had one."""
        return np.array(self._usual_gaps.get(source, ()), dtype=np.intp)

    def marks(self, values: Array, source: int | None = None) -> Array | None:
        """For each input, its mark if it is in doubt, and else zero; or None if no input is."""
        by_gap, by_other = self._doubts
        is_gap = np.isnan(values)
        if not (is_gap.any() or by_other.size or self.spans):
            return None
        is_gap[:, self.columns[self.usual_gaps(source)]] = False
        unknown = is_gap[:, self.columns] & by_gap
        unknown[:, by_other] |= values[:, self.columns[by_other]] == OTHER
        marks: Array = UNKNOWN * unknown
        if self.spans:
            places = np.array([s.place(values[:, self.columns[k]]) for k, s in self.spans.items()])
            is_marked = (places > 1).any(axis=0) & ~np.isnan(places)
            marks[:, list(self.spans)] += np.where(is_marked, AHEAD + places.clip(0), 0.0).T
        return marks if marks.any() else None

    def marked(self, values: Array, source: int | None = None) -> Array:
        """The inputs, with its mark in place of each one in doubt."""
        inputs, marks = self.at_source(self(values), source), self.marks(values, source)
        return inputs if marks is None else np.where(marks, marks, inputs)

    def at_source(self, inputs: Array, source: int | None) -> Array:
        """The inputs of rows that are all of this source, or of none."""
        if source is None or not self._effects:
            return inputs
        shifts = np.zeros(len(self.inputs))
        for k, effects in self._effects.items():
            shifts[k] = effects.shifts[source] if len(effects.shifts) else 0.0
        return inputs + shifts

    def fixed_for(self, source: int | None) -> "Encoder":
        """For one task, and with nothing of any other."""
        inputs = [replace(item, usual_at=()) for item in self.inputs]
        usual = self.columns[self.usual_gaps(source)]
        for k in np.flatnonzero(np.isin(self.columns, usual)).tolist():
            inputs[k] = replace(inputs[k], doubts_gap=False)
        for k, effects in self._effects.items():
            inputs[k] = replace(inputs[k], derived=effects.fixed_for(source))
        return replace(self, inputs=tuple(inputs))

    def __call__(self, values: Array, precision: DTypeLike = np.float64) -> Array:
        """Inputs of shape (rows, inputs), from the values that the schema read."""
        encoded = np.empty((len(values), len(self.inputs)), precision)
        step = CHUNK_CELLS // len(self.inputs) + 1
        for start in range(0, len(values), step):
            rows = slice(start, start + step)
            self._arrays.encode(values[rows], encoded[rows])
        return encoded

    @cached_property
    def _arrays(self) -> "_InputArrays":
        return _InputArrays(self.inputs, self.farthest)

    @cached_property
    def _effects(self) -> dict[int, Effects]:
        return {k: i.derived for k, i in enumerate(self.inputs) if isinstance(i.derived, Effects)}

    @cached_property
    def _doubts(self) -> tuple[Mask, Indices]:
        by_gap, by_other = np.array([(i.doubts_gap, i.doubts_other) for i in self.inputs]).T
        return by_gap, np.flatnonzero(by_other)

    @cached_property
    def _usual_gaps(self) -> dict[int | None, list[int]]:
        found = defaultdict[int | None, list[int]](list)
        for k, item in enumerate(self.inputs):
            for source in item.usual_at:
                found[source].append(k)
        return found


def _inputs_of(column: Column, position: int, present: Array, weights: Array) -> list[Input]:
    """Of a column whose values vary."""
    if column.kind == "category" and not column.ordered:
        levels = min(len(column.levels), MOST_INDICATORS)
        shares = np.bincount(present.astype(np.intp) - OTHER, weights, levels + 1) / weights.sum()
        doubts = bool(people(weights) @ (present == OTHER) < TELLING_ROWS)
        return [
            Input(position, level=k, at_gap=round(float(shares[k + 1]), 2), doubts_other=doubts)
            for k in range(levels)
        ]
    span = Span.learn(spaced_values(present, weights)) if column.kind == "date" else None
    waves = waves_of(column.kind, present if span is None else present[~span.is_stray(present)])
    cycles = (Input(position, AS_IT_IS, derived=wave) for wave in waves)
    return [Input(position, Scaling.learn(present, weights), derived=span), *cycles]


def _gap_input(
    position: int, is_gap: Mask, weights: Array, tasks: Indices
) -> tuple[float, list[Input]]:
    """How many cases show what a gap in this column means; and its indicator, if it has one.

    A task with nothing but gaps is one case, since its rows share whatever else sets it apart.
    """
    cases = people(weights)
    rows, gaps = np.bincount(tasks, cases), np.bincount(tasks, cases * is_gap)
    usual = tuple(np.flatnonzero((gaps >= LEAST_ROWS) & (2 * gaps > rows)).tolist())
    count = float(np.where(gaps == rows, np.minimum(gaps, 1), gaps).sum())
    indicator = Input(position, height=TWO_VALUE_GAP, usual_at=usual)
    return count, [indicator] if gaps.sum() >= LEAST_ROWS else []


class _InputArrays:
    """The inputs' parameters side by side, so that all inputs of one sort are encoded at once."""

    def __init__(self, inputs: Sequence[Input], farthest: float) -> None:
        self.farthest = farthest
        columns = np.array([item.column for item in inputs])
        scalings = [astuple(item.scaling) for item in inputs if item.scaling is not None]
        is_scaled = np.array([item.scaling is not None for item in inputs])
        self.scaled, self.indicators = np.flatnonzero(is_scaled), np.flatnonzero(~is_scaled)
        self.scaled_columns, self.indicator_columns = columns[is_scaled], columns[~is_scaled]
        self.scalings = np.array(scalings).T
        derived = (item.derived for item in inputs if item.scaling is not None)
        self.derived = [(k, function) for k, function in enumerate(derived) if function]
        indicators = [item for item in inputs if item.scaling is None]
        self.levels = np.array([_GAP if item.level is None else item.level for item in indicators])
        self.heights = np.array([item.height for item in indicators])
        self.at_gaps = np.array([item.at_gap for item in indicators])

    def encode(self, values: Array, out: Array) -> None:
        if self.scaled.size:
            numbers = values[:, self.scaled_columns]
            for k, function in self.derived:
                numbers[:, k] = function(numbers[:, k])
            scores = standard_scores(numbers, *self.scalings)
            out[:, self.scaled] = np.where(
                np.isnan(scores), 0.0, scores.clip(-self.farthest, self.farthest)
            )
        if self.indicators.size:
            codes = np.where(np.isnan(values), _GAP, values)[:, self.indicator_columns]
            found = self.heights * (codes == self.levels)
            out[:, self.indicators] = found + self.at_gaps * (codes == _GAP)
