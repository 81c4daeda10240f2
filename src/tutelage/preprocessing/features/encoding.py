"""From a table's values to the inputs of a kernel."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from tutelage import _limits as limits
from tutelage.gp.arrays import Array, Indices, Mask, require
from tutelage.preprocessing.features.scaling import TWO_VALUE_GAP, Scaling, standard_scores
from tutelage.preprocessing.features.schema import Schema
from tutelage.preprocessing.values import filled_rows

# Standard scores stop here. No kernel sees a difference, and single precision stays finite.
FARTHEST = 50.0
# Rows are encoded in chunks of about this many inputs, so that temporary arrays stay small.
CHUNK_CELLS = 2**16
_GAP = np.inf  # stands for NaN in comparisons; no value that was read is infinite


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
