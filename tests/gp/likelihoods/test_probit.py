import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.stats import norm

from tutelage.gp.inference.ep import Marginals, Sites, match_moments
from tutelage.gp.likelihoods.classes import Probit, probability
from tutelage.gp.rows import Observations


def tilt(sign, mean, variance):
    return Probit().tilt(sign, mean, variance, 1.0)


beliefs = pytest.mark.parametrize(
    ("sign", "mean", "variance"), [(1.0, 0.3, 0.5), (-1.0, 2.0, 4.0), (1.0, -3.0, 0.1)]
)


def integral(function, mean, variance):
    return quad(lambda z: function(mean + np.sqrt(variance) * z) * norm.pdf(z), -9, 9)[0]


@beliefs
def test_the_chance_of_a_label_agrees_with_quadrature(sign, mean, variance):
    chance = integral(lambda f: norm.cdf(sign * f), mean, variance)
    assert probability(sign * mean, variance) == pytest.approx(chance)
    assert tilt(sign, mean, variance).log_normaliser == pytest.approx(np.log(chance))


@beliefs
def test_a_tilt_agrees_with_central_differences(sign, mean, variance, differences):
    found, at = tilt(sign, mean, variance), np.array([mean, variance])
    first = differences(lambda belief: tilt(sign, *belief).log_normaliser, at)
    assert_allclose([found.gradient, found.variance_gradient], first, rtol=1e-6)
    second = differences(lambda belief: tilt(sign, *belief).gradient, at)
    assert found.curvature == pytest.approx(-second[0])


@beliefs
def test_a_site_gives_its_cavity_the_tilted_moments(sign, mean, variance):
    noise, old = 0.7, Sites(np.array(0.4), np.array(-0.2))
    zeroth, first, second = (
        integral(lambda f, n=n: f**n * norm.cdf(sign * f / np.sqrt(1 + noise)), mean, variance)
        for n in range(3)
    )

    def times_cavity(site):
        precision = 1 / variance + site.precision
        return (mean / variance + site.shift) / precision, 1 / precision

    new = match_moments(
        Probit(), Observations(sign, 1.0, 0.0), Marginals(*times_cavity(old), noise, 1.0), old
    ).sites
    expected = first / zeroth, second / zeroth - (first / zeroth) ** 2
    assert_allclose(times_cavity(new), expected, rtol=1e-6)


def test_the_far_tails_are_quadratic_on_one_side_and_flat_on_the_other():
    found = tilt(np.ones(2), np.array([-300.0, 300.0]), np.zeros(2))
    assert_allclose(found.gradient, [300, 0], rtol=1e-4, atol=1e-100)
    assert_allclose(found.curvature, [1, 0], rtol=1e-4, atol=1e-100)
