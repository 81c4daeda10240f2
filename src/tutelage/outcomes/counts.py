"""An outcome that is a count of events, perhaps in an exposure such as person-years."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from tutelage.gp.arrays import Array
from tutelage.gp.likelihoods.count import LARGEST_LOG, Count
from tutelage.gp.likelihoods.transform import mean_excess
from tutelage.gp.mixture.predictive import MergedMixture, PredictiveMixture
from tutelage.outcomes.base import LabelledRows
from tutelage.outcomes.numbers import Numeric
from tutelage.parsing.values import refuse_cells, required_numbers

LARGEST_COUNT = 1e9
WILD_SHARE = 0.01  # of rows, whose counts the typical rate leaves out
SURE = 4.0  # standard deviations


@dataclass(frozen=True)
class Counts(Numeric):
    """The log of a row's mean is its latent value plus its offset.

    The mean of exp f is huge wherever f is unsure. So past the highest rate that the labels show,
    the mean goes on along its tangent.
    """

    likelihoods: ClassVar[tuple[type, ...]] = (Count,)
    exposure_slope = 1.0

    log_rate: float = 0.0
    highest: float = LARGEST_LOG  # as a latent value

    def learned(self, rows: LabelledRows) -> Self:
        """`log_rate` is the pooled rate of all but the rows with the highest, which may be wild."""
        counts, weights, top = rows.labels, rows.weights, rows.log_exposures.max()
        exposures = np.exp(np.maximum(rows.log_exposures - top, -500.0))
        rates = counts / exposures
        usual = np.quantile(rates, 1 - WILD_SHARE, weights=weights, method="inverted_cdf")
        kept = weights * (rates <= (usual or np.inf))
        rate = (kept @ counts + 0.5) / (kept @ exposures)
        # One event in a short exposure shows little, so each rate is shrunk by an event.
        highest = np.ceil(10 * np.log((counts + 1) / (rate * exposures + 1)).max()) / 10
        return replace(self, log_rate=float(np.log(rate) - top), highest=max(float(highest), 0.0))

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

    def allows(self, labels: Array) -> bool:
        return bool(((labels >= 0) & (labels % 1 == 0) & (labels <= LARGEST_COUNT)).all())

    def targets(self, labels: Array, offsets: Array) -> Array:
        return np.array([labels, np.ones(len(labels))])[:, None]

    def expectation(self, mixture: PredictiveMixture) -> Array:
        total = np.zeros(len(mixture))
        for part in mixture.parts:
            mean, variance = part.means[0], np.maximum(part.variances[0], 1e-30)
            # A higher rate is believed as far as it is sure, as after a task's own labels.
            deviation = np.sqrt(variance)
            top = np.clip(mean + 1 - SURE * deviation, self.highest, LARGEST_LOG)
            below = np.exp(mean + variance / 2 + log_ndtr((top - mean - variance) / deviation))
            above = np.exp(log_ndtr((mean - top) / deviation)) + mean_excess(mean, deviation, top)
            total += (part.weights * (below + np.exp(top) * above)).sum(axis=0)
        return total[:, None]

    def quantiles(self, mixture: PredictiveMixture, offsets: Array, levels: Array) -> Array:
        return MergedMixture.of(mixture.shifted(offsets)).quantiles(levels)

    def compared(self, mixture: PredictiveMixture) -> Array:
        return np.log(np.maximum(self.expectation(mixture), 1e-300))

    def information(self, mixture: PredictiveMixture) -> Array:
        means = mixture.expectation()
        return means / (1 + mixture.dispersions()[:, None] * means)

    @property
    def unit(self) -> str:
        return "log rate"
