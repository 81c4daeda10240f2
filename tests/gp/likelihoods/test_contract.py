"""What inference relies on, for every likelihood."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax, softmax

from tutelage.gp.likelihoods.classes import Probit, Softmax, signs_of
from tutelage.gp.likelihoods.count import Count
from tutelage.gp.likelihoods.interval import Interval, interval_targets
from tutelage.gp.rows import Observations

# Each likelihood with some labels. The last of the numbers and of the counts is wild.
LABELS = {
    Probit(): np.array([0.0, 1, 1, 0, 1]),
    Interval(): np.array([-1.2, 0, 0.4, 2.5, 60]),
    Count(): np.array([0.0, 1, 3, 12, 40_000]),
}
BELIEF = np.array([0.4, np.log(0.3), np.log(0.2)])  # mean, log variance and log dispersion


@pytest.fixture(params=LABELS, ids=lambda likelihood: type(likelihood).__name__)
def likelihood(request):
    return request.param


@pytest.fixture(params=[Interval(), Count()], ids=["Interval", "Count"])
def numeric(request):
    return request.param


def targets_of(likelihood, labels):
    if likelihood == Probit():
        return signs_of(labels, 2)
    if isinstance(likelihood, Count):
        return np.array([labels, np.ones(len(labels))])[:, None]
    return interval_targets(labels, labels)


def spread(belief, rows=5):
    mean, log_variance, log_dispersion = belief[:, None, None] * np.ones(rows)
    return mean, np.exp(log_variance), np.exp(log_dispersion)


def tilt(likelihood, belief=BELIEF):
    return likelihood.tilt(targets_of(likelihood, LABELS[likelihood]), *spread(belief))


@pytest.mark.parametrize("row", range(5))
def test_gradients_agree_with_central_differences(likelihood, row, differences):
    found = tilt(likelihood)
    in_dispersion = np.broadcast_to(found.dispersion_gradient, (1, 5))
    gradients = [found.gradient, found.variance_gradient * np.exp(BELIEF[1]), in_dispersion]
    expected = differences(lambda at: tilt(likelihood, at).log_normaliser[0, row], BELIEF)
    exact = slice(2 if (likelihood, row) == (Count(), 4) else 3)  # a wild count's last is scaled
    assert_allclose(np.array(gradients)[exact, 0, row], expected[exact], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("row", range(4))
def test_the_curvature_is_the_second_derivative_unless_the_label_is_wild(
    likelihood, row, differences
):
    second = differences(lambda at: tilt(likelihood, at).gradient[0, row], BELIEF)[0]
    assert tilt(likelihood).curvature[0, row] == pytest.approx(-second, rel=1e-4)


@pytest.mark.parametrize("mean", [-30.0, 0.0, 30.0])
@pytest.mark.parametrize("variance", [1e-9, 1.0, 100.0])
def test_sites_are_finite_and_never_negative(likelihood, mean, variance):
    belief = np.array([mean, np.log(variance), np.log(1e-3)])
    precision, shift = tilt(likelihood, belief).site(mean, variance)
    assert np.isfinite([precision, shift]).all()
    assert precision.min() >= 0


def test_a_known_latent_value_is_the_limit_of_a_narrow_belief(likelihood):
    belief = np.array([0.4, -16.0, -1.0])
    mean, _, dispersion = spread(belief)
    point = likelihood.at_point(targets_of(likelihood, LABELS[likelihood]), mean, dispersion)
    for name in ("log_normaliser", "gradient", "curvature"):
        assert_allclose(getattr(point, name), getattr(tilt(likelihood, belief), name), rtol=1e-2)


def test_a_row_does_not_depend_on_the_others(likelihood):
    targets = targets_of(likelihood, LABELS[likelihood])
    alone = [likelihood.tilt(targets[..., [i]], *spread(BELIEF, 1)).gradient for i in range(5)]
    assert_allclose(np.hstack(alone), tilt(likelihood).gradient, rtol=1e-12)


def test_the_baseline_has_one_mean_for_each_latent(likelihood):
    observations = Observations.of(targets_of(likelihood, LABELS[likelihood]))
    assert likelihood.baseline(observations, 0.5).shape == (1, 1)


def test_the_softmax_is_exact_at_a_known_latent_value(differences):
    latent, likelihood = np.array([[0.3], [-1.0], [2.0]]), Softmax(1.0)
    targets = signs_of(np.array([1.0]), 3)
    found = likelihood.at_point(targets, latent, np.ones(1))
    assert found.log_normaliser.sum() == pytest.approx(log_softmax(latent)[1, 0])
    assert_allclose(found.gradient, differences(lambda at: log_softmax(at)[1, 0], latent))
    assert_allclose(found.curvature, softmax(latent) * (1 - softmax(latent)))


@pytest.mark.parametrize("classes", [Probit(), Softmax()], ids=["Probit", "Softmax"])
@pytest.mark.parametrize("variance", [1e-9, 1.0, 100.0])
def test_many_classes_have_probabilities_and_proper_sites(classes, variance):
    mean, variances = np.array([[0.3], [-30.0], [2.0]]) * np.ones(3), np.full((3, 3), variance)
    given = signs_of(np.arange(3.0), 3), mean, variances, np.ones(1)
    probabilities = classes.expectation(mean, variances)[:, 0]
    assert probabilities.sum() == pytest.approx(1)
    assert_allclose(np.exp(classes.log_density(*given)), probabilities)
    precision, shift = classes.tilt(*given).site(mean, variances)
    assert np.isfinite(shift).all()
    assert precision.min() >= 0


def test_the_density_sums_to_the_cdf_and_to_the_mean(numeric):
    step = 1.0 if numeric.discrete else 1e-3
    values = np.arange(0.0, 300) if numeric.discrete else np.arange(-6, 6, step)
    belief = spread(BELIEF, len(values))
    exact = type(numeric)(tail=1e3)
    masses = step * np.exp(exact.log_density(targets_of(numeric, values), *belief))
    assert_allclose(numeric.cdf(values, *belief)[0], masses.cumsum(), atol=5e-4)
    assert masses @ values == pytest.approx(numeric.expectation(*belief[:2])[0, 0], rel=1e-4)


@pytest.mark.parametrize("belief", [BELIEF, np.array([-4.0, -9, 3]), np.array([9.0, -9, -9])])
def test_the_bracket_holds_nearly_every_outcome(numeric, belief):
    low, high = numeric.bracket(*spread(belief))
    assert (numeric.cdf(high, *spread(belief)) > 1 - 1e-9).all()
    assert (low < 0 if numeric.discrete else numeric.cdf(low, *spread(belief)) < 1e-9).all()


def test_the_wilder_a_label_the_less_it_pulls(numeric):
    found = numeric.tilt(targets_of(numeric, np.array([1e3, 1e5, 1e7, 1e9])), *spread(BELIEF, 4))
    assert (np.diff(found.gradient) < 0).all()
    assert found.dispersion_gradient.max() <= numeric.tail**2 / 2
