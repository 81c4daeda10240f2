"""Three or more classes in a declared order: one latent value, cut into an interval for each."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logit, ndtr, ndtri

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, require_shapes
from tutelage.gp.likelihoods.classes import LEAST_PROBABILITY
from tutelage.gp.likelihoods.interval import Interval, interval_targets
from tutelage.gp.mixture.predictive import PredictiveMixture, latent_quantiles, stretched_to
from tutelage.gp.training.transform_fit import learn_cuts
from tutelage.outcomes.base import LabelledRows, Outcome
from tutelage.outcomes.classes import Classes

LEVELS = (np.arange(100) + 0.5) / 100  # of the latent value, at which a class's risk is found


@dataclass(frozen=True)
class OrderedClasses(Classes):
    likelihoods: ClassVar[tuple[type, ...]] = (Interval,)

    ranks: Indices  # (classes,): the place of each of the sorted values in the declared order
    cuts: Array  # (classes − 1,), ascending
    sizes: Array  # (classes,): the rows of each at fit, which say how sure the cuts are

    def __post_init__(self) -> None:
        super().__post_init__()
        require_shapes((self.cuts, "cuts"), (self.sizes[1:], "cuts"), cuts=len(self.values) - 1)
        require(self.sizes.min() > 0, "a class has no rows")
        is_order = np.array_equal(np.sort(self.ranks), np.arange(len(self.values)))
        require(is_order and (np.diff(self.cuts) > 0).all(), "the classes are not in an order")

    @classmethod
    def of(cls, cells: pd.Series, weights: Array) -> tuple[Outcome, Array]:
        """Plain classes, unless the cells are an ordered categorical with three that occur."""
        plain, labels = Classes.of(cells, weights)
        assert isinstance(plain, Classes)
        is_ordered = isinstance(cells.dtype, pd.CategoricalDtype) and cells.dtype.ordered
        if not is_ordered or len(plain.values) < 3:
            return plain, labels
        codes = cells.cat.codes.to_numpy()[np.unique(labels, return_index=True)[1]]
        sizes = np.bincount(labels.astype(np.intp), weights).astype(float)
        ranks, cuts = np.argsort(np.argsort(codes)), np.arange(len(codes) - 1.0)
        return cls(plain.values, ranks, cuts, sizes), labels

    def learned(self, rows: LabelledRows) -> Self:
        ranks = self.ranks[rows.labels.astype(np.intp)].astype(float)
        return replace(self, cuts=learn_cuts(rows.inputs, rows.tasks, ranks, rows.weights))

    @property
    def latents(self) -> int:
        return 1

    @property
    def declared(self) -> NDArray[Any]:
        return self.values[np.argsort(self.ranks)]

    def targets(self, labels: Array, offsets: Array) -> Array:
        ranks, ends = self.ranks[labels.astype(np.intp)], np.r_[-np.inf, self.cuts, np.inf]
        return interval_targets(ends[ranks], ends[ranks + 1])

    def expectation(self, mixture: PredictiveMixture) -> Array:
        return self._chances(self._at_most(mixture))

    def interval(self, mixture: PredictiveMixture, coverage: float) -> Array:
        """A middle class's risk rises and falls with the latent value, so it is sampled."""
        latents = latent_quantiles(mixture, LEVELS)[..., None]
        deviations = np.sqrt(mixture.dispersions())[:, None, None]
        risks = self._chances(ndtr((self.cuts - latents) / deviations))
        # The cuts are only as sure as the classes' shares, whose logs have the variance 1 / size.
        errors = np.random.default_rng(0).permuted(
            np.tile(ndtri(LEVELS), (len(self.sizes), 1)), axis=1
        )
        risks *= np.exp(errors.T / np.sqrt(self.sizes + 1))
        risks /= risks.sum(axis=-1, keepdims=True)
        ends = np.quantile(risks, [(1 - coverage) / 2, (1 + coverage) / 2], axis=1, method="hazen")
        return stretched_to(np.moveaxis(ends, 0, -1), self.expectation(mixture))

    def compared(self, mixture: PredictiveMixture) -> Array:
        """The log odds of lying above a cut, averaged over the cuts."""
        below = np.clip(self._at_most(mixture), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        log_odds: Array = -logit(below).mean(axis=1, keepdims=True)
        return log_odds

    def information(self, mixture: PredictiveMixture) -> Array:
        """That of a shift in the proportional odds model."""
        cubes: Array = (self.expectation(mixture) ** 3).sum(axis=1, keepdims=True)
        return (1 - cubes) / 3

    @property
    def unit(self) -> str:
        return "log odds of a higher class"

    def _at_most(self, mixture: PredictiveMixture) -> Array:
        """The probability of lying below each cut, of shape (rows, cuts)."""
        total = np.zeros((len(mixture), len(self.cuts)))
        for part in mixture.parts:
            deviations = np.sqrt(part.variances[0] + part.dispersions)
            for column, cut in zip(total.T, self.cuts, strict=True):
                column += (part.weights * ndtr((cut - part.means[0]) / deviations)).sum(axis=0)
        return total

    def _chances(self, at_most: Array) -> Array:
        chances = np.maximum(np.diff(at_most, prepend=0.0, append=1.0), LEAST_PROBABILITY)
        shares: Array = chances[..., self.ranks] / chances.sum(axis=-1, keepdims=True)
        return shares
