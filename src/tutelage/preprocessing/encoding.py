"""From a table's values to the inputs of a kernel: indicators, and numbers with little skew."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from tutelage import _limits as limits
from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.parsing.values import filled_rows
from tutelage.preprocessing.schema import Schema
from tutelage.preprocessing.weights import spaced_copies

Parameter = float | Array  # of one column, or of each

SAMPLE_ROWS = 2_000
POWERS = np.linspace(-1.0, 3.0, 21)  # Yeo-Johnson powers to choose among; 1 changes nothing
# Two values lie as far apart as two categories do, however rare one of them is.
TWO_VALUE_GAP = np.sqrt(2.0)

# Standard scores stop here. No kernel sees a difference, and single precision stays finite.
FARTHEST = 50.0
# Rows are encoded in chunks of about this many inputs, so that temporary arrays stay small.
CHUNK_CELLS = 2**16
_GAP = np.inf  # stands for NaN in comparisons; no value that was read is infinite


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
        if np.all((present == low) | (present == high)):
            return cls(low / 2 + high / 2, (high - low) / TWO_VALUE_GAP)
        sample = _spaced_values(present, weights)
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


def _spaced_values(values: Array, weights: Array) -> Array:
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


@dataclass(frozen=True)
class Input:
    """One input of the kernel: a scaled number or rank, or the indicator of a level or a gap."""

    column: int
    scaling: Scaling | None = None
    level: int | None = None  # with no scaling either, the input marks a missing cell
    height: float = 1.0  # of an indicator


@dataclass(frozen=True)
class Encoder:
    inputs: tuple[Input, ...]
    farthest: float = FARTHEST

    def __post_init__(self) -> None:
        require(self.inputs, "there are no inputs")

    @classmethod
    def learn(cls, schema: Schema, values: Array, weights: Array) -> "Encoder":
        inputs: list[Input] = []
        for position, column in enumerate(schema.columns):
            filled = filled_rows(values[:, position])
            present = values[filled, position]
            if present.size and present.min() < present.max():
                if column.kind == "category" and not column.ordered:
                    inputs += [Input(position, level=level) for level in range(len(column.levels))]
                else:
                    inputs.append(Input(position, Scaling.learn(present, weights[filled])))
            if 0 < present.size < len(values):
                inputs.append(Input(position, height=TWO_VALUE_GAP))
        limits.require_at_most(
            len(inputs), limits.FEATURES, "features, counting each category", "Drop some columns."
        )
        # Where no column varies, one blank input leaves a model of the labels alone.
        return cls(tuple(inputs) or (Input(0, height=0.0),))

    @property
    def columns(self) -> Indices:
        """The column behind each input."""
        return np.array([item.column for item in self.inputs])

    @property
    def numeric(self) -> Mask:
        """Which inputs are measurements, not indicators."""
        return np.array([item.scaling is not None for item in self.inputs])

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
        indicators = [item for item in inputs if item.scaling is None]
        self.levels = np.array([_GAP if item.level is None else item.level for item in indicators])
        self.heights = np.array([item.height for item in indicators])

    def encode(self, values: Array, out: Array) -> None:
        if self.scaled.size:
            scores = standard_scores(values[:, self.scaled_columns], *self.scalings)
            out[:, self.scaled] = np.where(
                np.isnan(scores), 0.0, scores.clip(-self.farthest, self.farthest)
            )
        if self.indicators.size:
            codes = np.where(np.isnan(values), _GAP, values)[:, self.indicator_columns]
            out[:, self.indicators] = self.heights * (codes == self.levels)
