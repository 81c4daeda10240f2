"""Quantiles of the predictive mixture of a number or a count."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import ndtri

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.likelihoods.base import NumericLikelihood
from tutelage.gp.mixture.predictive import PredictiveMixture
from tutelage.gp.sampling import chunks

# Components merge if their means lie in one step of this many of their own standard deviations, and
# their variances in one step of this ratio. No probability then moves by much over a thousandth.
MEAN_STEP, VARIANCE_STEP = 0.5, 1.6
LEAST_WEIGHT = 1e-9
ROOT_TOLERANCE = 1e-9
NODES = 16  # about how many numbers one component's CDF takes, which sets the size of a chunk


@dataclass(frozen=True)
class MergedMixture:
    """Each row's mixture, with like components merged, so that few are left however many sources.

    The arrays list the first row's components, then the second's, and so on.
    """

    likelihood: NumericLikelihood
    starts: Indices  # (rows,): the position of each row's first component
    weights: Array
    means: Array
    variances: Array
    dispersions: Array

    @classmethod
    def of(cls, mixture: PredictiveMixture) -> "MergedMixture":
        """Merging keeps each row's latent mean and variance."""
        likelihood = mixture.parts[0].likelihood
        assert isinstance(likelihood, NumericLikelihood)
        stacks = [
            np.broadcast_arrays(part.weights, part.means[0], part.variances[0], part.dispersions)
            for part in mixture.parts
        ]
        every = np.concatenate(stacks, axis=1, dtype=float).mT  # (4, rows, components)
        kept = every[0] > LEAST_WEIGHT
        rows, (weights, means, variances, dispersions) = np.nonzero(kept)[0], every[:, kept]

        noise = likelihood.noise(means, dispersions)
        width = np.round(np.log(variances + noise) / np.log(VARIANCE_STEP))
        place = np.round(means / (MEAN_STEP * np.minimum(VARIANCE_STEP ** (width / 2), 1.0)))
        keys = np.array([np.round(3 * noise / (variances + noise)), place, width, rows])
        order = np.lexsort(keys)
        firsts = np.append(True, np.diff(keys[:, order]).any(axis=0))
        groups = np.empty_like(order)
        groups[order] = np.cumsum(firsts) - 1

        totals = np.bincount(groups, weights)

        def averaged(values: Array) -> Array:
            average: Array = np.bincount(groups, weights * values) / totals
            return average

        mean = averaged(means)
        owners = rows[order[firsts]]
        return cls(
            likelihood,
            np.searchsorted(owners, np.arange(len(mixture))),
            totals / np.bincount(owners, totals)[owners],
            mean,
            averaged(variances + (means - mean[groups]) ** 2),
            averaged(dispersions),
        )

    def average(self, values: Array) -> Array:
        """For each row, from a value for each component."""
        means: Array = np.add.reduceat(self.weights * values, self.starts)
        return means

    def cdf(self, values: Array, rows: Indices) -> Array:
        """The probability of an outcome up to each value, at the row given beside it."""
        sizes = np.diff(self.starts, append=len(self.weights))[rows]
        below = np.empty(len(values))
        for part in chunks(len(values), NODES * int(sizes.max(initial=1))):
            firsts = np.cumsum(sizes[part]) - sizes[part]
            at = np.repeat(self.starts[rows[part]] - firsts, sizes[part])
            at += np.arange(len(at))
            each = self.likelihood.cdf(
                np.repeat(values[part], sizes[part]),
                *(self.means[at], self.variances[at], self.dispersions[at]),
            )
            below[part] = np.add.reduceat(self.weights[at] * each, firsts)
        return below

    def quantiles(self, levels: Array) -> Array:
        """Of shape (rows, levels): the least values at which the CDF reaches the levels."""
        ascending, positions = np.unique(levels, return_inverse=True)
        # A mixture's quantile lies between the least and the greatest of its components'.
        lows, highs = self.likelihood.bracket(
            ascending[:, None], self.means, self.variances, self.dispersions
        )
        low = np.minimum.reduceat(lows, self.starts, axis=1)
        high = np.maximum.reduceat(highs, self.starts, axis=1)
        wanted, rows = np.broadcast_arrays(ascending[:, None], np.arange(len(self.starts)))
        solve = self._bisect if self.likelihood.discrete else self._find_roots
        roots = solve(low.ravel(), high.ravel(), wanted.ravel(), rows.ravel()).reshape(low.shape)
        found: Array = np.maximum.accumulate(roots)[
            positions
        ].T  # so that not even rounding crosses
        return found

    def _find_roots(self, low: Array, high: Array, levels: Array, rows: Indices) -> Array:
        def excess(values: Array, scores: Array, rows: Indices) -> Array:
            """In normal scores, where the CDF is nearly a straight line."""
            gaps: Array = ndtri(np.clip(self.cdf(values, rows), 1e-300, 1 - 1e-16)) - scores
            return gaps

        tolerances = {"xatol": ROOT_TOLERANCE, "fatol": ROOT_TOLERANCE}
        result = find_root(excess, (low, high), args=(ndtri(levels), rows), tolerances=tolerances)
        # Where rounding gives both ends one sign, the nearer of them is the root.
        nearer = np.where(result.f_bracket[0] >= 0, low, high)
        roots: Array = np.where(result.success, result.x, nearer)
        return roots

    def _bisect(self, low: Array, high: Array, levels: Array, rows: Indices) -> Array:
        """Over whole numbers, each in (low, high]. Levels share the values that they try."""
        while (open_ := np.flatnonzero(high - low > 1)).size:
            middle = np.floor((low[open_] + high[open_]) / 2)
            tried, which = np.unique(rows[open_] + 1j * middle, return_inverse=True)
            reached = self.cdf(tried.imag, tried.real.astype(np.intp))[which] >= levels[open_]
            high[open_[reached]], low[open_[~reached]] = middle[reached], middle[~reached]
        return high
