"""An outcome that is any number: a rising function of its latent value plus normal noise.

That function is learned, so skew, bounds and piles of zeros need no flag.
"""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from tutelage._words import notice, quoted, require
from tutelage.gp.arrays import Array, require_shapes
from tutelage.gp.likelihoods.interval import Interval, interval_targets
from tutelage.gp.likelihoods.transform import Transform
from tutelage.gp.mixture.predictive import MergedMixture, PredictiveMixture, latent_quantiles
from tutelage.gp.training.transform_fit import learn_transform
from tutelage.outcomes.base import LabelledRows, Outcome, label_cells
from tutelage.parsing.values import refuse_cells, required_numbers

# One label gets a note if it holds this share of the total, and this many times its due.
NOTED_SHARE, NOTED_TIMES = 0.1, 20


class Numeric(Outcome):
    """What numbers and counts share."""

    takes_exposure = True

    @staticmethod
    def values(cells: pd.Series) -> Array:
        return required_numbers(cells, "an outcome")

    @classmethod
    def of(cls, cells: pd.Series, weights: Array) -> tuple[Outcome, Array]:
        values = cls.values(cells)
        _note_a_dominant_label(cells, values, weights)
        return cls(), values

    def read(self, y: Any, rows: pd.Index) -> Array:
        return self.values(label_cells(y, rows))

    @abstractmethod
    def quantiles(self, mixture: PredictiveMixture, offsets: Array, levels: Array) -> Array:
        """Of each row's outcome at its own offset, of shape (rows, levels)."""

    def interval(self, mixture: PredictiveMixture, coverage: float) -> Array:
        ends = latent_quantiles(mixture, np.array([1 - coverage, 1 + coverage]) / 2).T
        return np.stack([self.expectation(mixture.known_at(end)) for end in ends], axis=-1)


@dataclass(frozen=True)
class Numbers(Numeric):
    """y = exp(exposure_power × offset) × transform(f + exposure_slope × offset + noise).

    An exposure may thus scale an amount, or make one likelier. The mean is proportional to it in
    either case, and is found at the typical exposure, where the offset is zero.

    A few labels may be *wild*: far from all the rest, for no reason that the columns show. They
    shape no row's function, and every row has the same chance of one.
    """

    likelihoods: ClassVar[tuple[type, ...]] = (Interval,)

    transform: Transform = field(default_factory=lambda: Transform.linear(0.0, 1.0))
    log_rate: float = 0.0
    exposure_slope: float = 0.0
    exposure_power: float = 1.0
    wild_shares: Array = field(default_factory=lambda: np.zeros(2))  # below, and above
    wild_means: Array = field(default_factory=lambda: np.zeros(2))

    def __post_init__(self) -> None:
        require_shapes((self.wild_shares, "sides"), (self.wild_means, "sides"), sides=2)
        require(self.wild_shares.min() >= 0 and self.wild_shares.sum() < 1, "a share is no share")

    def learned(self, rows: LabelledRows) -> Self:
        logs, weights = rows.log_exposures, rows.weights
        # The rate at this exposure gives the right total, to first order, even if rates vary.
        typical = float(np.average(logs, weights=weights * np.exp(logs - logs.max())))
        offsets = logs - typical if np.ptp(logs) else np.zeros(len(logs))
        found = learn_transform(rows.inputs, rows.tasks, rows.labels, weights, offsets)
        sides = weights * (found.wild == np.array([[-1], [1]]))
        shares = sides.sum(axis=1) / weights.sum()
        totals = sides / (weights @ np.exp(offsets)) @ rows.labels
        means = np.divide(totals, shares, out=np.zeros(2), where=shares > 0)
        return replace(
            self,
            transform=found.transform,
            log_rate=-typical,
            exposure_slope=found.slope,
            exposure_power=found.power,
            wild_shares=shares,
            wild_means=np.array(
                [float(f"{mean:.2g}") for mean in means]
            ),  # so it is nobody's label
        )

    def read(self, y: Any, rows: pd.Index) -> Array:
        cells, (least, most) = label_cells(y, rows), self.transform.values[[0, -1]]
        values = self.values(cells)
        if least == most and not self.log_rate:
            fault = f"but the model has only seen {least:g}, and knows no scale. Fit it again"
            refuse_cells(cells, values != least, fault)
        return values

    def allows(self, labels: Array) -> bool:
        return True

    def targets(self, labels: Array, offsets: Array) -> Array:
        rates = labels * np.exp(-self.exposure_power * offsets)
        return interval_targets(*self.transform.interval(rates))

    def expectation(self, mixture: PredictiveMixture) -> Array:
        if self.transform.is_linear:
            usual = self.transform(mixture.expectation())
        else:
            merged = MergedMixture.of(mixture)
            deviations = np.sqrt(merged.variances + merged.dispersions)
            usual = merged.average(self.transform.mean(merged.means, deviations))[:, None]
        means: Array = (1 - self.wild_shares.sum()) * usual + self.wild_shares @ self.wild_means
        return means

    def quantiles(self, mixture: PredictiveMixture, offsets: Array, levels: Array) -> Array:
        below, above = self.wild_shares
        usual = np.clip((levels - below) / (1 - below - above), 1e-15, 1 - 1e-15)
        merged = MergedMixture.of(mixture.shifted(self.exposure_slope * offsets))
        values = self.transform(merged.quantiles(usual))
        values = np.where(levels <= below, np.minimum(values, self.wild_means[0]), values)
        values = np.where(levels >= 1 - above, np.maximum(values, self.wild_means[1]), values)
        scaled: Array = values * np.exp(self.exposure_power * offsets)[:, None]
        return scaled

    def information(self, mixture: PredictiveMixture) -> Array:
        """One over the square of what a deviation of the noise does to the mean."""
        centres, deviations = mixture.expectation()[:, 0], np.sqrt(mixture.dispersions())
        low, high = (
            self.expectation(mixture.known_at(centres + side * deviations)) for side in (-1, 1)
        )
        precisions: Array = np.maximum((high - low) / 2, 1e-100) ** -2.0
        return precisions

    @property
    def unit(self) -> str:
        return "the outcome's units"


def _note_a_dominant_label(cells: pd.Series, values: Array, weights: Array) -> None:
    parts = weights * (np.abs(values) / max(np.abs(values).max(), np.finfo(float).tiny))
    row, total = int(np.argmax(parts)), parts.sum()
    if parts[row] > total * max(NOTED_SHARE, NOTED_TIMES * weights[row] / weights.sum()):
        notice(
            f"One label, {values[row]:g} in row {cells.index.tolist()[row]!r} of "
            f"{quoted(cells.name)}, holds {parts[row] / total:.0%} of the total, and predicted "
            "means allow for it. If it is a mistake, correct it or leave its row out."
        )
