import numpy as np
import pytest
from scipy import optimize

from tutelage import teaching as t


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize(
    "family", ["exponential", "normal_mean", "gaussian", "regression", "model_choice"]
)
def test_no_general_optimiser_finds_better_points(make, family, size):
    case, rng = make(family, size), np.random.default_rng(0)
    box, shape = {
        "exponential": ([(0, 50)], lambda z: z),
        "normal_mean": ([(-1.5, 1.5)] * 2, lambda z: z.reshape(-1, 2)),
        "gaussian": ([(-9, 9)] * 2, lambda z: z.reshape(-1, 2)),
        "model_choice": ([(-2, 2)], lambda z: z),
        "regression": (
            [(0, 1.5), (-7, 7), (-3, 3)],
            lambda z: (np.c_[np.cos(z[1::3]), np.sin(z[1::3])] * z[::3, None], z[2::3]),
        ),
    }[family]
    starts = rng.uniform(*np.transpose(box * size), (3, len(box) * size))
    found = min(
        optimize.minimize(lambda z: case.loss(shape(z)), start, bounds=box * size, tol=1e-7).fun
        for start in starts
    )
    lesson = t.teach(case.learner, case.target, size=size)
    assert lesson.lower_bound <= lesson.loss <= found + 1e-6


def test_made_up_examples_keep_to_their_bounds():
    regression = t.BayesianRegression([0, 0], 0.1, 1, max_norm=2, max_response=1)
    X, y = t.teach(regression, [3, -1], size=5).examples
    assert np.linalg.norm(X, axis=1).max() <= 2 + 1e-12
    assert np.abs(y).max() == pytest.approx(1)
    points = t.teach(t.NormalMean([0, 0], 1, 1, bounds=([0, -1], [2, 1])), [5, -5], size=3).examples
    assert points.tolist() == [[2, -1]] * 3
