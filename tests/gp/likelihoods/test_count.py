"""The negative binomial, against SciPy's distribution and adaptive quadrature."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import minimize_scalar
from scipy.stats import nbinom, norm, poisson

from tutelage.gp.likelihoods.count import Count


def counts_at(latent, dispersion):
    return 1 / dispersion, 1 / (1 + dispersion * np.exp(latent))


def tilted_moments(count, mean, variance, dispersion):
    """The log normaliser, the mean and the variance."""

    def log_mass(f):
        return nbinom.logpmf(count, *counts_at(f, dispersion)) + norm.logpdf(f, mean, variance**0.5)

    mode = minimize_scalar(
        lambda f: -log_mass(f), bounds=(mean - 5, mean + 5), options={"xatol": 1e-9}
    ).x
    width = min(variance, dispersion + 1 / max(count, 1e-3)) ** 0.5
    total, first, second = (
        quad(
            lambda z, n=n: z**n * np.exp(log_mass(mode + width * z) - log_mass(mode)),
            -14,
            14,
            epsabs=1e-7,
            epsrel=1e-6,
        )[0]
        for n in range(3)
    )
    shift = first / total
    return (
        log_mass(mode) + np.log(width * total),
        mode + width * shift,
        width**2 * (second / total - shift**2),
    )


@pytest.mark.parametrize("count", [0, 1, 7, 600, 1_000_000])
@pytest.mark.parametrize(
    ("variance", "dispersion"), [(0.01, 0.05), (1.0, 1e-5), (0.5, 2.0), (3.0, 0.3)]
)
def test_the_tilted_moments_agree_with_quadrature(count, variance, dispersion):
    mean = np.log(count + 1) - 0.4
    log_normaliser, tilted_mean, tilted_variance = tilted_moments(count, mean, variance, dispersion)
    tilt = Count().tilt(np.array([[count], [1.0]]), *np.array([[mean], [variance], [dispersion]]))
    precision, shift = tilt.site(mean, variance)
    found_variance = 1 / (1 / variance + precision)
    assert tilt.log_normaliser == pytest.approx(log_normaliser, abs=1e-3)
    assert found_variance == pytest.approx(tilted_variance, rel=5e-3)
    found_mean = found_variance * (mean / variance + shift)
    assert found_mean == pytest.approx(tilted_mean, abs=2e-3 * tilted_variance**0.5)


def test_the_least_dispersion_is_the_poisson():
    counts, least = np.arange(12.0), np.array(Count.dispersion_range[0])
    found = (
        Count()
        .at_point(np.array([counts, np.ones(12)]), np.log(np.full(12, 3.5)), least)
        .log_normaliser
    )
    assert found == pytest.approx(poisson.logpmf(counts, 3.5), abs=1e-4)


@pytest.mark.parametrize("count", [0, 3, 600, 1_000_000])
@pytest.mark.parametrize("variance", [1e-4, 0.02, 0.3, 4.0])
@pytest.mark.parametrize("dispersion", [1e-5, 0.1, 5.0])
def test_the_cdf_agrees_with_a_fine_grid(count, variance, dispersion):
    mean, z = np.log(count + 1) - 0.5 * variance**0.5, np.linspace(-7, 7, 14_001)
    below = nbinom.cdf(count, *counts_at(mean + variance**0.5 * z, dispersion))
    found = Count().cdf(*np.array([[count], [mean], [variance], [dispersion]], dtype=float))
    assert found == pytest.approx(np.average(below, weights=norm.pdf(z)), abs=1e-3)
