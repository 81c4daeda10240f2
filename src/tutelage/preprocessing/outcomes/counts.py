"""An outcome that is a count of events, perhaps in an exposure such as person-years."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tutelage.gp.arrays import Array
from tutelage.gp.likelihoods.count import Count
from tutelage.gp.mixture.predictive import PredictiveMixture
from tutelage.preprocessing.labels import label_cells
from tutelage.preprocessing.values import refuse_cells, required_numbers

LARGEST_COUNT = 1e9
WILD_SHARE = 0.01  # of rows, whose counts the typical rate leaves out


@dataclass(frozen=True)
class Counts:
    """The log of a row's mean is its latent value, plus its log exposure, plus `log_rate`."""

    likelihood_type: ClassVar[type] = Count
    latents: ClassVar[int] = 1

    log_rate: float = 0.0

    @classmethod
    def learn(cls, counts: Array, log_exposures: Array, weights: Array) -> "Counts":
        """The pooled rate of all but the rows with the highest, which may be wild."""
        top = log_exposures.max()
        exposures = np.exp(np.maximum(log_exposures - top, -500.0))
        rates = counts / exposures
        highest = np.quantile(rates, 1 - WILD_SHARE, weights=weights, method="inverted_cdf")
        kept = weights * (rates <= (highest or np.inf))
        return cls(float(np.log((kept @ counts + 0.5) / (kept @ exposures)) - top))

    @staticmethod
    def values(cells: pd.Series) -> Array:
        counts = required_numbers(cells, "a count")
        refuse_cells(cells, counts < 0, "but a count cannot be negative")
        refuse_cells(
            cells,
            counts % 1 > 0,
            "but a count must be whole. For a rate, give the count and its exposure",
        )
        advice = "Treat the outcome as a number"
        refuse_cells(cells, counts > LARGEST_COUNT, f"past the largest count, 10^9. {advice}")
        return counts

    def read(self, y: Any, rows: pd.Index) -> Array:
        return self.values(label_cells(y, rows))

    def allows(self, encoded: Array) -> bool:
        return bool(((encoded >= 0) & (encoded % 1 == 0)).all())

    def decode(self, encoded: Array) -> Array:
        return encoded

    def expectation(self, mixture: PredictiveMixture) -> Array:
        """The predictive mean, of shape (rows, 1)."""
        return mixture.expectation()


def read_log_exposures(cells: pd.Series) -> Array:
    exposures = required_numbers(cells, "an exposure")
    refuse_cells(cells, exposures <= 0, "but an exposure must be positive")
    return np.log(exposures)
