"""The predictive mixture, weighted Gaussians over each row's latent values, and its quantiles.

Those of what is expected of a row leave out the noise of its own label.
"""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.special import ndtr, ndtri

from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.gp.likelihoods.base import Likelihood, NumericLikelihood
from tutelage.gp.likelihoods.interval import Interval
from tutelage.gp.sampling import chunks

# Components merge if their means lie in one step of this many of their own standard deviations, and
# their variances in one step of this ratio. No probability then moves by much over a thousandth.
MEAN_STEP, VARIANCE_STEP = 0.5, 1.6
LEAST_WEIGHT = 1e-9
# In normal scores: the farthest quantile, and the most that a last bracket may bend and span.
FARTHEST, MOST_BEND, WIDEST = 8.0, 0.006, 1.0
MOST_STEPS = 80
NODES = 16  # about how many numbers one component's CDF takes, which sets the size of a chunk


DRAWS = 512  # of the latent values at one row, where there are many classes
LEAST_VARIANCE = np.full((1, 1), 1e-12)


@dataclass(frozen=True)
class Components:
    """One member's part in the mixture."""

    likelihood: Likelihood
    weights: Array  # (components, rows)
    means: Array  # (latents, components, rows)
    variances: Array  # likewise
    dispersions: Array  # (components, rows), or one column for all


@dataclass(frozen=True)
class PredictiveMixture:
    """Over all the parts, each row's weights sum to one."""

    parts: tuple[Components, ...]

    def __len__(self) -> int:
        return int(self.parts[0].means.shape[-1])

    def expectation(self) -> Array:
        """Of shape (rows, outputs): each class's probability, or one column of means."""
        terms = [
            np.einsum(
                "cki,ki->ic", part.likelihood.expectation(part.means, part.variances), part.weights
            )
            for part in self.parts
        ]
        total: Array = sum(terms[1:], terms[0])
        return total

    def dispersions(self) -> Array:
        """Each row's mean one."""
        means: Array = np.sum([(p.weights * p.dispersions).sum(axis=0) for p in self.parts], axis=0)
        return means

    def shifted(self, offsets: Array) -> "PredictiveMixture":
        """With an offset added to each row's latent values."""
        return PredictiveMixture(tuple(replace(p, means=p.means + offsets) for p in self.parts))

    def of_latent(self, latent: int) -> "PredictiveMixture":
        own = slice(latent, latent + 1)
        parts = (replace(p, means=p.means[own], variances=p.variances[own]) for p in self.parts)
        return PredictiveMixture(tuple(parts))

    def known_at(self, latent: Array) -> "PredictiveMixture":
        """As it would be if each row's one latent value were known to be this."""
        ones, noise = np.ones((1, len(self))), self.dispersions()[None]
        known = latent[None, None], np.zeros((1, 1, len(self)))
        return PredictiveMixture((Components(self.parts[0].likelihood, ones, *known, noise),))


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
        """Of shape (rows, levels): the least values at which the CDF reaches the levels.

        Each is bisected until the CDF's normal score is straight across its bracket. A row's levels
        all start from one bracket, so they share their evaluations, and cannot cross.
        """
        ascending, positions = np.unique(levels, return_inverse=True)
        lows, highs = self.likelihood.bracket(self.means, self.variances, self.dispersions)
        ends = np.array(
            [np.minimum.reduceat(lows, self.starts), np.maximum.reduceat(highs, self.starts)]
        )
        rows = np.repeat(np.arange(len(self.starts)), len(ascending))
        wanted = np.tile(
            np.clip(ndtri(ascending), 0.1 - FARTHEST, FARTHEST - 0.1), len(self.starts)
        )
        scale = _Counts if self.likelihood.discrete else _Line
        ends, scores = ends[:, rows], np.repeat([[-FARTHEST], [FARTHEST]], len(rows), axis=1)
        open_ = np.arange(len(rows))
        for _ in range(MOST_STEPS):
            open_ = open_[scale.divisible(*ends[:, open_])]
            if not open_.size:
                break
            middle = scale.middle(*ends[:, open_])
            found = np.clip(self._scores(middle, rows[open_]), *scores[:, open_])
            (low, high), (below, above) = scale.stretch(ends[:, open_]), scores[:, open_]
            bend = found - below - (above - below) * (scale.stretch(middle) - low) / (high - low)
            side = (found >= wanted[open_]).astype(np.intp)
            ends[side, open_], scores[side, open_] = middle, found
            open_ = open_[(np.abs(bend) > MOST_BEND) | (above - below > WIDEST)]
        shares = (wanted - scores[0]) / np.maximum(scores[1] - scores[0], np.finfo(float).eps)
        roots: Array = scale.between(ends[0], ends[1], shares).reshape(-1, len(ascending))[
            :, positions
        ]
        return roots

    def _scores(self, values: Array, rows: Indices) -> Array:
        """The CDF as a normal score, evaluated once for each run of equal arguments."""
        firsts = np.append(True, (np.diff(values) != 0) | (np.diff(rows) != 0))
        below = np.clip(self.cdf(values[firsts], rows[firsts]), 0.0, 1.0)
        scores: Array = ndtri(below)[np.cumsum(firsts) - 1]
        return scores


class _Line:
    """How a bracket of real numbers is divided."""

    @staticmethod
    def stretch(values: Array) -> Array:
        """The scale on which the CDF's normal score is nearly straight."""
        return values

    @staticmethod
    def divisible(low: Array, high: Array) -> Mask:
        return high - low > 1e-12 * np.maximum(np.abs(low), np.abs(high))

    @staticmethod
    def middle(low: Array, high: Array) -> Array:
        return (low + high) / 2

    @staticmethod
    def between(low: Array, high: Array, shares: Array) -> Array:
        return np.minimum(low + shares * (high - low), high)


class _Counts:
    """Likewise for whole numbers, where a quantile lies above the lower end, which may be −1."""

    @staticmethod
    def stretch(values: Array) -> Array:
        logs: Array = np.log(values + 1.5)
        return logs

    @staticmethod
    def divisible(low: Array, high: Array) -> Mask:
        return high - low > 1

    @staticmethod
    def middle(low: Array, high: Array) -> Array:
        middle: Array = np.minimum(_Counts.between(low, high, np.array(0.5)), high - 1)
        return middle

    @staticmethod
    def between(low: Array, high: Array, shares: Array) -> Array:
        exact = (low + 1.5) * ((high + 1.5) / (low + 1.5)) ** shares - 1.5
        whole: Array = np.clip(np.ceil(exact), low + 1, high)
        return whole


def latent_quantiles(mixture: PredictiveMixture, levels: Array) -> Array:
    """Of the one latent function, of shape (rows, levels).

    The members err in different ways, and their blend cancels much of that. So each part keeps its
    own spread, but is centred on the blend.
    """
    totals = [(part.weights * part.means).sum(axis=1) for part in mixture.parts]
    centres = [
        total / part.weights.sum(axis=0) for total, part in zip(totals, mixture.parts, strict=True)
    ]
    plain = partial(replace, likelihood=Interval(), dispersions=LEAST_VARIANCE)
    parts = (
        plain(part, means=part.means + sum(totals) - centre)
        for part, centre in zip(mixture.parts, centres, strict=True)
    )
    return MergedMixture.of(PredictiveMixture(tuple(parts))).quantiles(levels)


def risk_interval(mixture: PredictiveMixture, coverage: float) -> Array:
    """For each class's probability, of shape (rows, classes, 2)."""
    levels = np.array([1 - coverage, 1 + coverage]) / 2
    if len(mixture.parts[0].means) == 1:
        scores = latent_quantiles(mixture, levels)
        ends = ndtr(np.stack([-scores[:, ::-1], scores], axis=1))
    else:
        width = DRAWS * len(mixture.parts[0].means)
        risks = (_drawn_risks(mixture, rows) for rows in chunks(len(mixture), width, least=1))
        ends = np.concatenate([_sample_quantiles(drawn, levels) for drawn in risks])
    return stretched_to(ends, mixture.expectation())


def stretched_to(ends: Array, means: Array) -> Array:
    """The mean of a very skewed risk can lie outside its central interval, which then stretches."""
    return np.stack([np.minimum(ends[..., 0], means), np.maximum(ends[..., 1], means)], axis=-1)


def _drawn_risks(mixture: PredictiveMixture, rows: slice) -> Array:
    """Of shape (classes, rows, draws). Every row has the same random numbers."""
    weights = np.vstack([part.weights[:, rows] for part in mixture.parts])
    # Systematic sampling: each component gets a run of the draws, as long as its weight.
    ends = np.round(DRAWS * np.cumsum(weights, axis=0) / weights.sum(axis=0)).astype(np.intp)
    counts = np.diff(ends, axis=0, prepend=0).T
    components = np.tile(np.arange(len(weights)), len(counts))
    drawn = np.repeat(components, counts.ravel()).reshape(len(counts), DRAWS)
    normals = _normals(len(mixture.parts[0].means))
    risks, first = np.empty((len(normals), *drawn.shape)), 0
    for part in mixture.parts:
        row, draw = np.nonzero((first <= drawn) & (drawn < first + len(part.weights)))
        at = np.s_[:, drawn[row, draw] - first, rows.start + row]
        latents = part.means[at] + np.sqrt(part.variances[at]) * normals[:, draw]
        risks[:, row, draw] = part.likelihood.expectation(latents, np.zeros(1))
        first += len(part.weights)
    return risks


def _sample_quantiles(drawn: Array, levels: Array) -> Array:
    drawn.sort(axis=-1)
    places = np.minimum((levels * DRAWS).astype(np.intp), DRAWS - 1)
    return drawn[..., places].swapaxes(0, 1)


@cache
def _normals(latents: int) -> Array:
    """A Latin hypercube of standard normal draws, of shape (latents, draws)."""
    strata = np.tile(ndtri((np.arange(DRAWS) + 0.5) / DRAWS), (latents, 1))
    return np.random.default_rng(0).permuted(strata, axis=1)
