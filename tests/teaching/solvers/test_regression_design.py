import numpy as np
import pytest
from scipy import stats

from tutelage import teaching as t


@pytest.mark.parametrize("size", [1, 3, 4, 11])
def test_regression_with_room_for_its_responses_is_d_optimal(size):
    learner = t.BayesianRegression(np.zeros(3), [1, 0.5, 0.25], 1, max_norm=3, max_response=100)
    lesson = t.teach(learner, [2, 0, 0], size=size)
    precisions = [10, 2, 4] if size == 1 else [(7 + 9 * size) / 3] * 3
    at_the_mean = stats.norm.logpdf(0, scale=np.power(precisions, -0.5)).sum()
    assert lesson.loss == pytest.approx(-at_the_mean)
    assert lesson.optimal
