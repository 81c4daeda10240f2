"""From a table's values to the inputs of a kernel."""

from dataclasses import dataclass

import numpy as np

from tutelage import _limits as limits
from tutelage.gp.arrays import Array, Indices, Mask, require
from tutelage.preprocessing.scaling import TWO_VALUE_GAP, Scaling
from tutelage.preprocessing.schema import Schema


@dataclass(frozen=True)
class Input:
    """One input of the kernel: a scaled number, a level's indicator or, with neither, a gap's."""

    column: int
    scaling: Scaling | None = None
    level: int | None = None
    height: float = 1.0  # of an indicator

    def __call__(self, values: Array) -> Array:
        if self.scaling is not None:
            return np.nan_to_num(self.scaling(values), nan=0.0, copy=False)
        marked = np.isnan(values) if self.level is None else values == self.level
        heights: Array = self.height * marked
        return heights


@dataclass(frozen=True)
class Encoder:
    inputs: tuple[Input, ...]

    def __post_init__(self) -> None:
        require(self.inputs, "there are no inputs")

    @classmethod
    def learn(cls, schema: Schema, values: Array) -> "Encoder":
        inputs: list[Input] = []
        for position, column in enumerate(schema.columns):
            present = values[~np.isnan(values[:, position]), position]
            if present.size and present.min() < present.max():
                if column.kind == "category":
                    inputs += [Input(position, level=level) for level in range(len(column.levels))]
                else:
                    inputs.append(Input(position, Scaling.learn(present)))
            if 0 < present.size < len(values):
                inputs.append(Input(position, height=TWO_VALUE_GAP))
        limits.require_at_most(
            len(inputs), limits.FEATURES, "features, counting each category", "Drop some columns."
        )
        # Where no column varies, one blank input leaves a model of the class shares.
        return cls(tuple(inputs) or (Input(0, height=0.0),))

    @property
    def columns(self) -> Indices:
        """The column behind each input."""
        return np.array([item.column for item in self.inputs])

    @property
    def numeric(self) -> Mask:
        """Which inputs are measurements, not indicators."""
        return np.array([item.scaling is not None for item in self.inputs])

    def __call__(self, values: Array) -> Array:
        """Inputs of shape (rows, inputs), from the values that the schema read."""
        encoded = np.empty((len(values), len(self.inputs)))
        for position, item in enumerate(self.inputs):
            encoded[:, position] = item(values[:, item.column])
        return encoded
