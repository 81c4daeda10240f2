"""Quantiles of mixtures with many components, against SciPy's distributions, unmerged."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import nbinom, norm

from tutelage.gp.likelihoods.count import Count
from tutelage.gp.likelihoods.interval import Interval
from tutelage.gp.mixture.predictive import Components, MergedMixture, PredictiveMixture

LEVELS = np.array([0.9, 0.001, 0.05, 0.5, 0.3, 0.999])


def drawn(likelihood, rng, components=150, centres=(-2.0, 0.0, 1.0, 5.0)):
    shape = components, len(centres)
    return Components(
        likelihood,
        rng.dirichlet(np.ones(components), len(centres)).T,
        np.array(centres) + rng.normal(0, 0.5, (1, *shape)),
        rng.lognormal(-3, 0.5, (1, *shape)),
        rng.lognormal(-1.5, 0.5, (components, 1)),
    )


def merged(part):
    return MergedMixture.of(PredictiveMixture((part,)))


def test_a_normal_mixtures_quantiles_have_their_levels(rng):
    part = drawn(Interval(), rng)
    quantiles = merged(part).quantiles(LEVELS).T[:, None]
    each = norm.cdf(quantiles, part.means, np.sqrt(part.variances + part.dispersions))
    assert_allclose(
        (part.weights * each).sum(axis=1).T, np.tile(LEVELS, (4, 1)), atol=1.5e-3, rtol=0
    )
    assert len(merged(part).weights) < part.weights.size / 2


def test_one_component_has_its_own_quantiles(rng):
    part = drawn(Interval(), rng, components=1)
    expected = norm.ppf(
        LEVELS[:, None], part.means[0], np.sqrt(part.variances[0] + part.dispersions)
    )
    assert_allclose(merged(part).quantiles(LEVELS), expected.T, atol=1e-8)


def test_a_counts_quantile_is_the_least_whole_number_that_reaches_its_level(rng):
    part = drawn(Count(), rng, components=40)
    quantiles = merged(part).quantiles(LEVELS).T
    z = norm.ppf((np.arange(100) + 0.5) / 100)[:, None, None, None]
    means = np.exp(part.means + np.sqrt(part.variances) * z)

    def cdf(counts):
        each = nbinom.cdf(counts[:, None], 1 / part.dispersions, 1 / (1 + part.dispersions * means))
        return (part.weights * each.mean(axis=0)).sum(axis=1).T

    assert_array_equal(quantiles % 1, 0)
    assert (cdf(quantiles) > LEVELS - 2e-3).all()
    assert (cdf(quantiles - 1) < LEVELS + 2e-3).all()


@pytest.mark.parametrize("likelihood", [Interval(), Count()], ids=["normal", "count"])
def test_quantiles_never_cross_even_between_distant_modes(likelihood):
    means = np.array([[[-3.0], [12.0]]])
    part = Components(
        likelihood, np.full((2, 1), 0.5), means, 0 * means + 1e-6, np.full((2, 1), 1e-4)
    )
    levels = np.r_[1e-12, 0.5 + 1e-12 * np.arange(-5, 6), 1 - 1e-12]
    quantiles = merged(part).quantiles(levels)
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles) >= 0).all()
