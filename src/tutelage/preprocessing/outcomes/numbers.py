"""An outcome that is a measurement, modelled as normal once it is unskewed and standardised."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss

from tutelage.gp.arrays import Array, require
from tutelage.gp.likelihoods.normal import Normal
from tutelage.gp.mixture.predictive import PredictiveMixture
from tutelage.gp.mixture.quantiles import MergedMixture
from tutelage.preprocessing.encoding import standard_scores
from tutelage.preprocessing.labels import label_cells
from tutelage.preprocessing.values import LARGEST, refuse_cells, required_numbers

FARTHEST = 1e3  # standard deviations; a label that far out is wild, and how wild hardly matters
LARGEST_LOG = 70.0  # of a value over the spread
NODES, WEIGHTS = hermegauss(24)
WEIGHTS /= WEIGHTS.sum()


@dataclass(frozen=True)
class Numbers:
    """y ↦ (yeo_johnson((y − centre) / spread, power) − mean) / deviation.

    With a power from 0 to 2 this maps all numbers onto all numbers, so it can always be undone.
    A spread of zero stands for an outcome that never varied.
    """

    likelihood_type: ClassVar[type] = Normal
    latents: ClassVar[int] = 1

    centre: float = 0.0
    spread: float = 1.0
    power: float = 1.0
    mean: float = 0.0
    deviation: float = 1.0

    def __post_init__(self) -> None:
        require(self.spread >= 0 and self.deviation > 0, "the outcome's scale is not positive")
        require(0 <= self.power <= 2, "the outcome's power is out of range")

    @staticmethod
    def values(cells: pd.Series) -> Array:
        return required_numbers(cells, "an outcome")

    def read(self, y: Any, rows: pd.Index) -> Array:
        cells = label_cells(y, rows)
        values = self.values(cells)
        if not self.spread:
            fault = f"but the model has only seen {self.centre:g}, and knows no scale. Fit it again"
            refuse_cells(cells, values != self.centre, fault)
        return self.encode(values)

    def allows(self, encoded: Array) -> bool:
        return bool((np.abs(encoded) <= FARTHEST).all())

    def encode(self, values: Array) -> Array:
        spread = self.spread or 1.0
        scores = standard_scores(values, self.centre, spread, self.power, self.mean, self.deviation)
        return np.clip(scores, -FARTHEST, FARTHEST)

    def decode(self, encoded: Array) -> Array:
        unskewed = self.mean + self.deviation * encoded
        scores = unskewed if self.power == 1 else _undo_yeo_johnson(unskewed, self.power)
        with np.errstate(over="ignore"):
            values: Array = np.clip(self.centre + self.spread * scores, -LARGEST, LARGEST)
        return values

    def expectation(self, mixture: PredictiveMixture) -> Array:
        """The predictive mean in y's units, of shape (rows, 1)."""
        if self.power == 1:
            return self.decode(mixture.expectation())
        merged = MergedMixture.of(mixture)
        encoded = merged.means + np.sqrt(merged.variances + merged.dispersions) * NODES[:, None]
        return merged.average(WEIGHTS @ self.decode(encoded))[:, None]


def _undo_yeo_johnson(unskewed: Array, power: float) -> Array:
    """±((1 + p |t|)^(1 / p) − 1), where p is the power above zero and 2 − power below."""
    p = np.maximum(np.where(unskewed >= 0, power, 2 - power), 1e-9)
    logs = np.minimum(np.log1p(p * np.abs(unskewed)) / p, LARGEST_LOG)
    scores: Array = np.sign(unskewed) * np.expm1(logs)
    return scores
