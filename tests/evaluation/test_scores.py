import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from tutelage.evaluation.outcomes.classes import Classes
from tutelage.evaluation.outcomes.numbers import LEVELS, crps


def scikit_learn_scores(p, y, ranked):
    classes = range(p.shape[1])
    ranked = [k for k in ranked if 0 < np.mean(y == k) < 1]

    def macro(metric, over):
        return np.mean([metric(y == k, p[:, k]) for k in over]) if over else np.nan

    return [
        metrics.log_loss(y, p, labels=classes),
        macro(metrics.mean_squared_error, classes),
        metrics.accuracy_score(y, p.argmax(axis=1)),
        macro(metrics.roc_auc_score, ranked),
        macro(metrics.average_precision_score, ranked),
    ]


@settings(max_examples=12)
@given(seed=st.integers(0, 999), classes=st.integers(2, 4), positive=st.sampled_from([None, 0, 1]))
def test_scores_are_scikit_learns_with_ties_and_absent_classes(study_of, seed, classes, positive):
    rng = np.random.default_rng(seed)
    tasks = rng.permutation(np.repeat([0, 1, 2, 3], [1, 2, 4, 30]))
    y = rng.integers(classes, size=len(tasks))
    votes = rng.integers(1, 4, (len(tasks), classes))
    p = votes / votes.sum(axis=1, keepdims=True)
    ranked = range(classes) if positive is None else [positive]
    weights = rng.integers(1, 3, len(tasks))
    copies = (np.flatnonzero(tasks == t).repeat(weights[tasks == t]) for t in range(4))
    expected = [scikit_learn_scores(p[rows], y[rows], ranked) for rows in copies]
    outcome = Classes(np.arange(classes), positive)
    tallies = study_of(outcome, p, y, tasks, 1.0 * weights).tallies["own"]
    np.testing.assert_allclose(np.transpose([tallies[s.key] for s in outcome.scores]), expected)


def test_a_probability_of_zero_is_floored():
    assert Classes(np.arange(2)).peer_losses(
        np.array([[1.0, 0.0]]), np.array([1])
    ) == pytest.approx(np.log(10_000))


def test_crps_from_the_grid_is_near_a_normals_closed_form():
    z = np.linspace(-3, 3, 13)
    exact = z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - 1 / np.sqrt(np.pi)
    np.testing.assert_allclose(crps(stats.norm.ppf(LEVELS)[None], z), exact, rtol=3e-3)


@pytest.mark.parametrize("mean", [0.01, 0.3, 20])
def test_crps_from_the_grid_is_near_the_sum_for_a_count_however_rare(mean):
    k, count = np.arange(80), stats.poisson(mean)
    exact = ((count.cdf(k) - (k >= k[:, None])) ** 2).sum(axis=1)
    found = crps(count.ppf(LEVELS)[None], k)
    assert count.pmf(k) @ found == pytest.approx(count.pmf(k) @ exact, rel=2e-3)
