import numpy as np
import pytest
from scipy.special import expit, logit

from tutelage.evaluation.statistics import Groups, regression
from tutelage.evaluation.statistics.ranking import net_benefit
from tutelage.evaluation.statistics.regression import BINOMIAL, NORMAL, POISSON, Points


def calibration_curve(family, y, predicted, tasks):
    return regression.calibration_curve(
        family, Points.of_rows(y, predicted, tasks.weights, tasks.codes)
    )


def tasks_of(tasks, rows):
    return Groups(np.arange(tasks).repeat(rows), np.ones(tasks * rows))


@pytest.mark.parametrize(
    ("family", "draw"),
    [
        (BINOMIAL, lambda rng, mean: rng.binomial(1, mean)),
        (POISSON, lambda rng, mean: rng.poisson(mean)),
        (NORMAL, lambda rng, mean: rng.normal(mean, 0.2)),
    ],
)
def test_the_curve_follows_a_bent_truth(family, draw):
    def truth(predicted):
        x = family.link(predicted)
        return family.mean(0.3 + 0.6 * x + 0.1 * x**2)

    rng = np.random.default_rng(0)
    predicted = family.mean(rng.uniform(-2, 2, 40_000))
    curve = calibration_curve(family, draw(rng, truth(predicted)), predicted, tasks_of(20, 2000))
    np.testing.assert_allclose(curve.observed, truth(curve.predicted), atol=0.03, rtol=0.03)


@pytest.mark.parametrize("between", [0, 0.7])
def test_the_band_covers_even_where_a_tasks_rows_err_together(between):
    rng, tasks, hits = np.random.default_rng(0), tasks_of(25, 60), []
    effects = between * np.random.default_rng(1).normal(size=(4000, 1))
    for _ in range(150):
        x = rng.normal(size=1500)
        y = rng.random(1500) < expit(x + between * rng.normal(size=25)[tasks.codes])
        curve = calibration_curve(BINOMIAL, y * 1.0, expit(x), tasks)
        truth = expit(logit(curve.predicted[::10]) + effects).mean(axis=0)
        hits.append((curve.low[::10] < truth) & (truth < curve.high[::10]))
    assert 0.92 <= np.mean(hits) <= 0.98


@pytest.mark.parametrize(
    "risks", [np.full(40, 0.3), np.linspace(0, 1, 40), np.repeat([0, 1.0], 20)]
)
def test_one_prediction_or_separated_classes_still_give_a_curve(risks):
    curve = calibration_curve(BINOMIAL, np.repeat([0.0, 1.0], 20), risks, tasks_of(2, 20))
    assert np.isfinite(curve).all()
    assert curve.observed[-1] == pytest.approx(0.5 if np.ptp(risks) == 0 else 1, abs=0.02)


def test_net_benefit_by_hand():
    events, risks = np.array([True, False, True, False]), np.array([0.9, 0.5, 0.2, 0.1])
    found = net_benefit(events, risks, np.array([1, 2, 3, 4.0]), np.array([0, 0.2, 0.5, 0.95]))
    np.testing.assert_allclose(found, [0.4, 0.4 - 0.2 / 4, 0.1 - 0.2, 0])
