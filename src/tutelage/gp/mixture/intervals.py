"""Intervals for what is expected of a row, which leave out the noise of its own label."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy.special import ndtr, ndtri

from tutelage.gp.arrays import Array
from tutelage.gp.likelihoods.interval import Interval
from tutelage.gp.mixture.predictive import MergedMixture, PredictiveMixture
from tutelage.gp.sampling import chunks

DRAWS = 512  # of the latent values at one row, where there are many classes
LEAST_VARIANCE = np.full((1, 1), 1e-12)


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
