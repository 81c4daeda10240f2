"""What is compared between tasks, column by column: level, missing cells and category shares."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tutelage.gp.arrays import Array, Indices, require, require_shapes
from tutelage.preprocessing.columns import OTHER
from tutelage.preprocessing.schema import Schema
from tutelage.preprocessing.values import filled_rows


@dataclass(frozen=True)
class RowSummary:
    """Numbers stay unskewed here, since the skew transform would shrink a far value."""

    means: Array  # (columns,)
    inverse_deviations: Array  # (columns,); zero for categories and constants
    coded_columns: Indices  # with `codes`, each category whose share is compared
    codes: Indices
    farthest: float = 12.0  # standard deviations, so that one wild cell cannot move a mean far
    share_height: float = 4.0  # a share that goes from none to all counts as this many deviations

    def __post_init__(self) -> None:
        require_shapes((self.means, "columns"), (self.inverse_deviations, "columns"))
        require_shapes((self.coded_columns, "codes"), (self.codes, "codes"))
        require(np.isin(self.coded_columns, np.arange(len(self.means))).all(), "no such column")

    @classmethod
    def learn(cls, schema: Schema, columns: Iterable[Array], weights: Array) -> "RowSummary":
        means, inverse_deviations = np.zeros((2, len(schema.columns)))
        coded: list[tuple[int, int]] = []
        for position, (column, values) in enumerate(zip(schema.columns, columns, strict=True)):
            filled = filled_rows(values)
            present, own = values[filled], weights[filled]
            if column.kind == "category":
                coded += [(position, code) for code in range(OTHER, len(column.levels))]
            elif present.size and present.min() < present.max():
                unit = np.abs(present).max()  # so that no square overflows or vanishes
                mean = np.average(present / unit, weights=own)
                variance = np.average((present / unit - mean) ** 2, weights=own)
                means[position] = unit * mean
                inverse_deviations[position] = 1 / unit / np.sqrt(variance)
        coded_columns, codes = np.array(coded, dtype=np.intp).reshape(-1, 2).T
        return cls(means, inverse_deviations, coded_columns, codes)

    @cached_property
    def columns(self) -> Indices:
        """The column behind each entry of a summary."""
        every = np.arange(len(self.means))
        return np.concatenate([every, every, self.coded_columns])

    def __call__(self, values: Array) -> Array:
        """A summary of each row. A batch's is the mean of its rows'."""
        missing = np.isnan(values)
        with np.errstate(over="ignore"):
            scores = np.where(missing, 0.0, (values - self.means) * self.inverse_deviations)
        shares = np.hstack([missing, values[:, self.coded_columns] == self.codes])
        return np.hstack(
            [np.clip(scores, -self.farthest, self.farthest), self.share_height * shares]
        )
