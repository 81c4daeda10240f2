"""Beliefs over two weights, so that the exact posterior can be had on a grid."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from tutelage.gp.basis import Features
from tutelage.gp.conditioning import Beliefs, condition


@pytest.fixture
def beliefs():
    covariances = np.array([[[1.0, 0.3], [0.3, 0.5]], [[0.2, -0.1], [-0.1, 1.5]]])
    return Beliefs(np.array([[0.8, -0.4], [-1.0, 0.5]]), covariances, np.array([0.5, 3.0]))


def labelled(rows, rng):
    features = Features(rng.normal(size=(rows, 2)), rng.uniform(0, 0.5, rows))
    return features, np.sign(features.phi[:, 0] + rng.normal(size=rows))


def exact(beliefs, which, features, signs):
    axis = np.linspace(-7, 7, 141)
    z = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    w = beliefs.means[which] + z @ np.linalg.cholesky(beliefs.covariances[which]).T
    spread = np.sqrt(1 + beliefs.amplitudes[which] * features.unexplained)
    mass = norm.cdf(signs * (w @ features.phi.T) / spread).prod(axis=1)
    mass *= np.prod(norm.pdf(z) * (axis[1] - axis[0]), axis=1)
    mean = np.average(w, axis=0, weights=mass)
    return mean, np.cov(w.T, aweights=mass, bias=True), np.log(mass.sum())


@pytest.mark.parametrize(("rows", "tolerance"), [(1, 2e-3), (2, 0.02), (6, 0.02), (40, 0.01)])
def test_the_posterior_and_the_evidence_agree_with_quadrature(beliefs, rows, tolerance, rng):
    features, signs = labelled(rows, rng)
    update = condition(beliefs, features, signs)
    for which in range(2):
        mean, covariance, log_evidence = exact(beliefs, which, features, signs)
        assert_allclose(update.after.means[which], mean, atol=tolerance)
        assert_allclose(update.after.covariances[which], covariance, atol=tolerance)
        assert update.log_evidence[which] == pytest.approx(log_evidence, abs=tolerance)


def test_a_row_that_comes_again_and_again_agrees_with_quadrature(beliefs):
    features, signs = Features(np.tile([1.0, 0.5], (200, 1)), np.zeros(200)), np.ones(200)
    update = condition(beliefs, features, signs)
    for which in range(2):
        mean, _, log_evidence = exact(beliefs, which, features, signs)
        assert_allclose(update.means[which], mean, atol=0.05)
        assert update.log_evidence[which] == pytest.approx(log_evidence, abs=0.2)


def test_each_belief_may_have_its_own_signs(beliefs, rng):
    features, signs = labelled(6, rng)
    update = condition(beliefs, features, np.array([signs, -signs]))
    assert_allclose(update.means[1], exact(beliefs, 1, features, -signs)[0], atol=0.02)


def test_the_order_of_the_rows_changes_nothing(beliefs, rng):
    features, signs = labelled(6, rng)
    forward = condition(beliefs, features, signs).after
    backward = condition(beliefs, features[::-1], signs[::-1]).after
    assert_allclose(backward.means, forward.means)
    assert_allclose(backward.covariances, forward.covariances)


def test_no_rows_change_nothing(beliefs, rng):
    update = condition(beliefs, *labelled(0, rng))
    assert_allclose(update.after.means, beliefs.means)
    assert_allclose(update.after.covariances, beliefs.covariances)
    assert_allclose(update.log_evidence, 0)
