import numpy as np
from scipy import stats

from tutelage import teaching as t


def test_a_bounded_mean_with_strong_correlations_meets_the_conditions_for_a_least():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        turns = stats.ortho_group.rvs(8, size=2, random_state=rng)
        cov, noise = (turn * np.geomspace(1e-3, 1e3, 8) @ turn.T for turn in turns)
        target = rng.normal(0, 2, 8)
        lesson = t.teach(t.NormalMean(np.zeros(8), cov, noise, (-1, 1)), target, size=1)
        (x,) = lesson.examples
        gradient = np.linalg.solve(noise, cov @ np.linalg.solve(cov + noise, x) - target)
        assert lesson.optimal
        # The loss is convex, so no point in the box gains more than its tangent does.
        assert gradient @ x + np.abs(gradient).sum() < 1e-5
