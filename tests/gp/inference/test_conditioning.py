"""Gaussians over two weights, so that the exact posterior can be had on a grid."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from tutelage.gp.bases.base import Features
from tutelage.gp.inference import conditioning
from tutelage.gp.inference.gaussians import Gaussians
from tutelage.gp.likelihoods.classes import Probit
from tutelage.gp.likelihoods.interval import Interval, interval_targets
from tutelage.gp.rows import Observations


@pytest.fixture
def gaussians():
    covariances = np.array([[[1.0, 0.3], [0.3, 0.5]], [[0.2, -0.1], [-0.1, 1.5]]])
    means, amplitudes = np.array([[[0.8, -0.4], [-1.0, 0.5]]]), np.array([[0.5, 3.0]])
    return Gaussians(means, covariances[None], np.arange(2), amplitudes, np.ones(2))


def condition(gaussians, features, signs):
    return conditioning.condition(Probit(), gaussians, features, Observations.of(signs[None]))


def labelled(rows, rng):
    features = Features(rng.normal(size=(rows, 2)), rng.uniform(0, 0.5, rows))
    return features, np.sign(features.phi[:, 0] + rng.normal(size=rows))


def exact(gaussians, which, features, signs):
    axis = np.linspace(-7, 7, 141)
    z = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    w = gaussians.means[0, which] + z @ np.linalg.cholesky(gaussians.covariances[0, which]).T
    spread = np.sqrt(1 + gaussians.amplitudes[0, which] * features.unexplained)
    mass = norm.cdf(signs * (w @ features.phi.T) / spread).prod(axis=1)
    mass *= np.prod(norm.pdf(z) * (axis[1] - axis[0]), axis=1)
    mean = np.average(w, axis=0, weights=mass)
    return mean, np.cov(w.T, aweights=mass, bias=True), np.log(mass.sum())


@pytest.mark.parametrize(("rows", "tolerance"), [(1, 2e-3), (2, 0.02), (6, 0.02), (40, 0.01)])
def test_the_posterior_and_the_evidence_agree_with_quadrature(gaussians, rows, tolerance, rng):
    features, signs = labelled(rows, rng)
    update = condition(gaussians, features, signs)
    for which in range(2):
        mean, covariance, log_evidence = exact(gaussians, which, features, signs)
        assert_allclose(update.after.means[0, which], mean, atol=tolerance)
        assert_allclose(update.after.covariances[0, which], covariance, atol=tolerance)
        assert update.log_evidence[which] == pytest.approx(log_evidence, abs=tolerance)


def test_a_row_that_comes_again_and_again_agrees_with_quadrature(gaussians):
    features, signs = Features(np.tile([1.0, 0.5], (200, 1)), np.zeros(200)), np.ones(200)
    update = condition(gaussians, features, signs)
    for which in range(2):
        mean, _, log_evidence = exact(gaussians, which, features, signs)
        assert_allclose(update.means[0, which], mean, atol=0.05)
        assert update.log_evidence[which] == pytest.approx(log_evidence, abs=0.2)


def test_a_prior_mean_acts_as_a_known_part_of_the_function(gaussians, rng):
    features, signs = labelled(6, rng)
    known = np.array([0.7, -0.2])
    moved = replace(gaussians, means=gaussians.means - known)
    found = condition(moved, replace(features, prior_means=(features.phi @ known)[None]), signs)
    assert_allclose(found.means + known, condition(gaussians, features, signs).means, atol=1e-3)


def test_the_order_of_the_rows_changes_nothing(gaussians, rng):
    features, signs = labelled(6, rng)
    forward = condition(gaussians, features, signs).after
    backward = condition(gaussians, features[::-1], signs[::-1]).after
    assert_allclose(backward.means, forward.means)
    assert_allclose(backward.covariances, forward.covariances)


def test_no_rows_change_nothing(gaussians, rng):
    update = condition(gaussians, *labelled(0, rng))
    assert_allclose(update.after.means, gaussians.means)
    assert_allclose(update.after.covariances, gaussians.covariances)
    assert_allclose(update.log_evidence, 0)


@pytest.mark.parametrize("likelihood", [Probit(), Interval()])
def test_many_rows_may_share_one_run_of_ep(gaussians, likelihood, rng):
    features, signs = labelled(600, rng)
    features = replace(
        features, unexplained=features.unexplained / 5, prior_means=features.phi[:, 1:].T
    )
    targets = signs[None] if likelihood == Probit() else interval_targets(signs, signs)
    observations = Observations(targets, np.ones(600), rng.normal(0, 0.2, 600))
    given = likelihood, replace(gaussians, dispersions=np.array([0.4, 0.8])), features, observations
    found, expected = conditioning.condition_together(*given), conditioning.condition(*given)
    assert_allclose(found.means, expected.means, atol=0.01)
    assert_allclose(found.after.covariances, expected.after.covariances, atol=5e-4)
    assert_allclose(found.log_evidence, expected.log_evidence, atol=0.05)


def test_starting_from_earlier_sites_ends_in_the_same_place(gaussians, rng):
    features, signs = labelled(30, rng)
    given = Probit(), gaussians, features, Observations.of(signs[None])
    found = conditioning.condition(
        *given, known=condition(gaussians, features[:29], signs[:29]).sites
    )
    assert_allclose(found.means, conditioning.condition(*given).means, atol=2e-3)
