"""A baseline that knows the pooled truth is set against the exact prediction for its task."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from tutelage.evaluation.baselines import SuppliedScore, predict_split
from tutelage.evaluation.folds import Split
from tutelage.evaluation.outcomes.base import Score
from tutelage.evaluation.outcomes.classes import Classes
from tutelage.evaluation.outcomes.numbers import Counts, Numbers

TASKS, ROWS, TAU = 400, 40, 0.8
GRID = TAU * stats.norm.ppf((np.arange(200) + 0.5) / 200)  # equally likely intercepts


@pytest.fixture
def sites(rows_of):
    """The first 20 tasks are held out, and the last row of each is scored."""

    def simulate(draw, labels):
        rng, tasks = np.random.default_rng(0), np.arange(TASKS).repeat(ROWS)
        x = rng.normal(0, 0.7, len(tasks))
        rows = rows_of(x, draw(rng, x + rng.normal(0, TAU, TASKS)[tasks]), tasks)
        place = np.where(tasks < 20, np.arange(len(x)) % ROWS, -1)
        parts = place < 0, (place >= 0) & (place < labels), place == ROWS - 1
        split = Split(*(rows.take(np.flatnonzero(part)) for part in parts))
        return x, split

    return simulate


def posterior(likelihood, x, labelled):
    """Each held-out task's weights on the grid."""
    each = likelihood(labelled.targets[:, None], x[labelled.positions, None] + GRID)
    joint = each.reshape(20, len(labelled) // 20, len(GRID)).prod(axis=1)
    return joint / joint.sum(axis=1, keepdims=True)


def test_classes(sites):
    x, split = sites(lambda rng, eta: rng.binomial(1, expit(eta)), 10)
    pooled = expit(x[:, None] + GRID).mean(axis=1)
    score = SuppliedScore(Score(np.column_stack([1 - pooled, pooled])))
    found = predict_split(score, split, Classes(np.arange(2)))
    weights = posterior(lambda y, eta: stats.bernoulli.pmf(y, expit(eta)), x, split.labelled)
    exact = (weights * expit(x[split.test.positions, None] + GRID)).sum(axis=1)
    np.testing.assert_allclose(found[:, 1], exact, atol=0.02)


@pytest.mark.parametrize("labels", [0, 3])
def test_numbers(sites, labels):
    x, split = sites(lambda rng, eta: rng.normal(eta), labels)
    found = predict_split(SuppliedScore(Score(x)), split, Numbers())
    errors = (split.labelled.targets - x[split.labelled.positions]).reshape(20, labels)
    variance = 1 / (labels + 1 / TAU**2)
    mean = x[split.test.positions] + variance * errors.sum(axis=1)
    np.testing.assert_allclose(found[:, 0], mean, atol=0.08)  # τ is estimated, not known
    exact = stats.norm.interval(0.9, mean, np.sqrt(1 + variance))
    np.testing.assert_allclose(found[:, -2:].T, exact, atol=0.15)


@pytest.mark.parametrize("labels", [0, 6])
def test_counts(sites, labels):
    def size_and_chance(eta):
        return 4, 4 / (4 + np.exp(eta + 1.5))

    x, split = sites(lambda rng, eta: rng.negative_binomial(*size_and_chance(eta)) * 1.0, labels)
    found = predict_split(SuppliedScore(Score(np.exp(x + 1.5 + TAU**2 / 2))), split, Counts())
    weights = posterior(
        lambda y, eta: stats.nbinom.pmf(y, *size_and_chance(eta)), x, split.labelled
    )
    eta = x[split.test.positions, None] + GRID
    np.testing.assert_allclose(found[:, 0], (weights * np.exp(eta + 1.5)).sum(axis=1), rtol=0.08)
    assert (found[:, 1:] % 1 == 0).all()
    upper = found[:, -1:]
    reached = (weights * stats.nbinom.cdf(upper, *size_and_chance(eta))).sum(axis=1)
    assert reached.mean() == pytest.approx(0.955, abs=0.02)
