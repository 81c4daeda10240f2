import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tutelage.gp.likelihoods.censored import LINKS, Censored
from tutelage.gp.likelihoods.interval import interval_targets

# The first period, a narrow one, a wide one, two censored rows, and one censored at the start.
LOWER = np.array([-np.inf, 0.2, -1.0, 1.5, -3.0, -np.inf])
UPPER = np.array([-1.5, 0.2001, 0.7, np.inf, np.inf, np.inf])
TARGETS = interval_targets(LOWER, UPPER)
BELIEF = np.array([0.4, np.log(0.3), np.log(0.8)])  # mean, log variance and log dispersion
SCALE = np.sqrt(6) / np.pi
STANDARD = {
    "probit": stats.norm,
    "logit": stats.logistic(0, SCALE / np.sqrt(2)),
    "cloglog": stats.gumbel_l(np.euler_gamma * SCALE, SCALE),
}

pytestmark = pytest.mark.parametrize("link", LINKS)


def tilt(link, belief=BELIEF, targets=TARGETS):
    return Censored(link=link).tilt(targets, belief[:1], *np.exp(belief[1:, None]))


def test_a_link_is_its_distribution_with_mean_0_and_variance_1(link):
    values = np.linspace(-7, 7, 1000)
    found = Censored(link=link).cdf(values, np.zeros(1), np.zeros(1), np.ones(1))
    assert_allclose(found, STANDARD[link].cdf(values), atol=0.005)


def test_the_mass_is_the_mean_of_the_risks_between_the_ends(link):
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    latents = BELIEF[0] + np.exp(BELIEF[1] / 2) * nodes[:, None]
    low, high = (
        Censored(link=link).cdf(end, latents, np.zeros(1), np.exp(BELIEF[2:]))
        for end in (LOWER, UPPER)
    )
    expected = weights @ (high - low) / weights.sum()
    assert_allclose(np.exp(tilt(link).log_normaliser[0]), expected, rtol=1e-8)


@pytest.mark.parametrize("row", range(len(LOWER)))
def test_derivatives_agree_with_central_differences(link, row, differences):
    found = tilt(link)
    in_logs = found.gradient, found.variance_gradient * np.exp(BELIEF[1]), found.dispersion_gradient
    expected = differences(lambda at: tilt(link, at).log_normaliser[0, row], BELIEF)
    assert_allclose(np.array(in_logs)[:, 0, row], expected, rtol=1e-4, atol=1e-5)
    second = differences(lambda at: tilt(link, at).gradient[0, row], BELIEF)[0]
    assert found.curvature[0, row] == pytest.approx(-second, rel=1e-3, abs=1e-5)


@pytest.mark.parametrize("mean", [-1e4, -30.0, 0.0, 30.0, 1e4])
@pytest.mark.parametrize("variance", [1e-9, 1.0, 1e4])
@pytest.mark.parametrize("dispersion", [1e-5, 1.0])
def test_sites_are_finite_and_never_negative(link, mean, variance, dispersion):
    found = tilt(link, np.array([mean, np.log(variance), np.log(dispersion)]))
    precision, shift = found.site(mean, variance)
    assert np.isfinite([precision, shift, found.log_normaliser]).all()
    assert precision.min() >= 0


@pytest.mark.parametrize("side", [-1, 1])
def test_the_wilder_a_time_the_less_it_pulls(link, side, differences):
    ends = side * np.array([10.0, 100.0, 1000.0])
    targets = interval_targets(ends, ends + 0.1)
    pulls = tilt(link, targets=targets).gradient[0]
    assert (np.diff(side * pulls) < 0).all()
    expected = differences(lambda at: tilt(link, at, targets).log_normaliser[0, 0], BELIEF)[0]
    assert pulls[0] == pytest.approx(expected, rel=1e-4)
