import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from tutelage.gp.bases.linear import LinearBasis
from tutelage.gp.likelihoods.classes import Probit, signs_of
from tutelage.gp.likelihoods.interval import Interval, interval_targets
from tutelage.gp.rows import Observations, TaskRows
from tutelage.gp.training.held_out import SampleFit
from tutelage.gp.training.kernel_fit import first_basis
from tutelage.gp.training.optimiser import FAR_BEHIND, Adam, Optimiser

ROWS = 1200


def started(scores_of, classes=2, kernel=True):
    """On labels that are the highest of some noisy scores, and the true log density of two."""
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(ROWS, 6))
    scores = scores_of(inputs)
    noisy = scores + rng.normal(size=scores.shape)
    signs = signs_of(noisy > 0 if classes == 2 else noisy.argmax(axis=1), classes)
    basis = first_basis(inputs, 40, rng) if kernel else LinearBasis()
    given = inputs, TaskRows(np.arange(ROWS) // 300, 4), Observations.of(signs), basis
    truth = norm.logcdf(signs[0] * scores).sum() if classes == 2 else None
    return Optimiser.start(Probit(), *given, 1, rng), truth


def crossed(inputs):
    return 2 * inputs[:, 0] * inputs[:, 1]


@pytest.mark.parametrize(("scores_of", "classes"), [(crossed, 2), (lambda inputs: 2 * inputs, 6)])
def test_it_stops_where_many_more_sweeps_would_gain_little(scores_of, classes):
    fit, _ = started(scores_of, classes)
    fit.run(300)
    assert 5 < fit.adam.count < 60
    stopped = SampleFit.of(fit).left_out_total()
    for _ in range(15):
        fit.run(3, slowing=True)
    assert SampleFit.of(fit).left_out_total() < stopped + 0.01 * ROWS


def test_a_fit_that_cannot_catch_the_truth_stops_sooner():
    (alone, truth), (racing, _) = (started(crossed, kernel=False) for _ in range(2))
    alone.run(30)
    racing.run(30, rival=truth)
    assert racing.adam.count <= 3 < alone.adam.count


def test_a_fit_that_starts_far_behind_but_can_catch_up_is_left_alone():
    (alone, _), (racing, _) = (started(crossed) for _ in range(2))
    first = SampleFit.of(started(crossed)[0]).left_out_total()
    alone.run(30)
    last = SampleFit.of(alone).left_out_total()
    racing.run(30, rival=last)
    assert first < last - 2 * FAR_BEHIND * ROWS
    assert racing.adam.count == alone.adam.count


def test_adam_moves_coordinates_of_very_unequal_steepness_alike():
    adam, point, top = Adam(), np.zeros(2), np.array([1.0, -1.0])
    for rate in np.linspace(0.2, 0.01, 40):
        point += rate * adam.direction(np.array([1.0, 1e4]) * (top - point))
    assert_allclose(point, top, atol=0.05)


def test_it_goes_on_while_the_noise_moves_though_the_evidence_hardly_does():
    """As with amounts that are mostly zero, where the mean of the rest hangs on the noise."""
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(10_000, 2))
    scores, floor = 0.3 * inputs[:, 0] + rng.normal(size=10_000), 1.8
    targets = interval_targets(np.where(scores > floor, scores, -np.inf), scores.clip(floor))
    given = inputs, TaskRows(np.arange(10_000) // 2_500, 4), Observations.of(targets)
    fit = Optimiser.start(Interval(), *given, LinearBasis(), 1, rng)
    fit.run(200)
    assert fit.adam.count < 100
    assert np.exp(fit.dispersions.centre) == pytest.approx(1, abs=0.1)
