import numpy as np
import pytest
from scipy import optimize, stats

from tutelage import teaching as t


@pytest.mark.parametrize("size", [1, 3, 4, 11])
def test_regression_with_room_for_its_responses_is_d_optimal(size):
    learner = t.BayesianRegression(np.zeros(3), [1, 0.5, 0.25], 1, max_norm=3, max_response=100)
    lesson = t.teach(learner, [2, 0, 0], size=size)
    precisions = [10, 2, 4] if size == 1 else [(7 + 9 * size) / 3] * 3
    at_the_mean = stats.norm.logpdf(0, scale=np.power(precisions, -0.5)).sum()
    assert lesson.loss == pytest.approx(-at_the_mean)
    assert lesson.optimal


def test_an_intercept_and_a_dose_take_two_rows_at_each_end():
    learner = t.BayesianRegression([0, 0], 100, 4, bounds=([1, 0], [1, 10]))
    lesson = t.teach(learner, [10, 2], size=4)
    assert sorted(lesson.examples[0].tolist()) == [[1, 0], [1, 0], [1, 10], [1, 10]]
    assert lesson.posterior.mean == pytest.approx([10, 2])
    assert lesson.optimal


@pytest.mark.parametrize("limits", [{}, {"max_response": 2}, {"max_norm": 2.5}], ids=str)
@pytest.mark.parametrize("effort", [{"size": 3}, {"cost": 0.4}], ids=str)
def test_rows_keep_to_their_bounds_and_beat_random_ones(limits, effort):
    low, high = [1, -1, 0], [1, 2, 3]
    learner = t.BayesianRegression([0, 0, 0], 2, 1, bounds=(low, high), **limits)
    lesson = t.teach(learner, [1, -1, 0.5], **effort)
    X, y = lesson.examples
    assert np.all((low <= X) & (high >= X))
    assert np.abs(y).max() <= limits.get("max_response", np.inf)
    assert np.linalg.norm(X, axis=1).max() <= limits.get("max_norm", np.inf) + 1e-9
    random = t.random_impedances(learner, [1, -1, 0.5], **{"size": lesson.size} | effort, draws=50)
    assert lesson.lower_bound <= lesson.impedance < random.min()


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        (([0, 5], [1, 2]), "feature 1 .* from 5 to 2"),
        (([0, 0, 0], 1), "a list of 2"),
        ((0, np.inf), "must be finite"),
        ((0, 0), "every feature at 0"),
        (3, "must be a pair"),
    ],
)
def test_faulty_bounds_are_refused(bounds, message):
    with pytest.raises(ValueError, match=message):
        t.BayesianRegression([0, 0], 1, 1, bounds=bounds)


def tight_problem(seed):
    rng, d = np.random.default_rng(seed), 2 + seed % 2
    mean, ranges = rng.normal(size=d), [(0.2, 3), (0.3, 2), (1, 4), (0.3, 1.5)]
    prior = mean.round(1), *(round(rng.uniform(*ends), 1) for ends in ranges)
    return prior, (2 * rng.normal(size=d)).round(1), int(rng.integers(2, 9))


@pytest.mark.parametrize("seed", [8, 20])
def test_a_tight_bound_on_responses_leaves_no_local_minimum(seed):
    # One descent from the D-optimal design stops short on these, by 0.03 and 0.07.
    (mean, var, noise, radius, height), target, n = tight_problem(seed)
    rng = np.random.default_rng(0)

    def loss(z):
        rows = z.reshape(n, 3)
        X = rows[:, :1] * np.c_[np.cos(rows[:, 1]), np.sin(rows[:, 1])]
        P = np.eye(2) / var + X.T @ X / noise
        miss = target - np.linalg.solve(P, mean / var + X.T @ rows[:, 2] / noise)
        return (miss @ P @ miss - np.log(np.linalg.det(P / (2 * np.pi)))) / 2

    box = [(0, radius), (-7, 7), (-height, height)] * n
    starts = rng.uniform(*np.transpose(box), (12, 3 * n))
    found = min(optimize.minimize(loss, start, bounds=box, tol=1e-6).fun for start in starts)
    lesson = t.teach(t.BayesianRegression(mean, var, noise, radius, height), target, size=n)
    assert found - 0.5 < lesson.lower_bound <= lesson.loss <= found + 1e-4
