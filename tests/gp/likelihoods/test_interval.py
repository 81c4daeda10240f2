"""Labels that are intervals, against SciPy's truncated normal."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm, truncnorm

from tutelage.gp.likelihoods.interval import Interval, interval_targets

ENDS = [(-0.3, 0.8), (-np.inf, 0.1), (1.0, np.inf), (25.0, 25.5), (-np.inf, -30.0), (2.0, 2.001)]


@pytest.mark.parametrize("ends", ENDS)
@pytest.mark.parametrize(("mean", "variance", "noise"), [(0.2, 0.7, 0.3), (-1.0, 1e-3, 2.0)])
def test_the_tilted_moments_are_the_truncated_normals(ends, mean, variance, noise):
    targets = interval_targets(*np.array(ends)[:, None])
    tilt = Interval(tail=1e3).tilt(targets, *np.array([mean, variance, noise])[:, None, None])
    deviation = np.sqrt(variance + noise)
    noisy = truncnorm(*(np.array(ends) - mean) / deviation, mean, deviation)
    gain = variance / deviation**2  # f given z = f + noise is normal, with a mean linear in z
    precision, shift = tilt.site(mean, variance)
    found = 1 / (1 / variance + precision)
    assert found == pytest.approx(gain * noise + gain**2 * noisy.var(), rel=1e-5)
    assert found * (mean / variance + shift) == pytest.approx(mean + gain * (noisy.mean() - mean))
    inside = noisy.median()
    expected = norm.logpdf(inside, mean, deviation) - noisy.logpdf(inside)
    assert tilt.log_normaliser == pytest.approx(expected)


@pytest.mark.parametrize("ends", ENDS[:3])
def test_the_gradients_agree_with_central_differences(ends, differences):
    targets = interval_targets(*np.array(ends)[:, None])
    targets[-1] = 1.7

    def tilt(at):
        return Interval().tilt(targets, *np.array([at[0], at[1], np.exp(at[2])])[:, None, None])

    at = np.array([0.2, 0.7, -1.0])
    found = tilt(at).gradient, tilt(at).variance_gradient, tilt(at).dispersion_gradient
    expected = differences(lambda point: tilt(point).log_normaliser.item(), at)
    assert_allclose(np.ravel(found), expected, rtol=1e-5)


@pytest.mark.parametrize("mean", [-1e3, 1e3])
def test_an_interval_far_from_the_belief_has_a_finite_site(mean):
    belief = np.full((1, len(ENDS)), mean), np.full(1, 1e-8), np.full(1, 1e-5)
    precision, shift = (
        Interval().tilt(interval_targets(*np.transpose(ENDS)), *belief).site(mean, 1e-8)
    )
    assert np.isfinite([precision, shift]).all()
    assert precision.min() >= 0
