"""The fewest examples that put enough belief near the target."""

from itertools import count

import numpy as np
import pytest
from scipy import stats

from tutelage import teaching as t

SUMS = np.linspace(0, 400, 8001)
CASES = {
    "sceptic": (t.BetaBernoulli(2, 18), 0.3, 0.1, lambda n, s: stats.beta(2 + s, 18 + n - s)),
    "rare": (t.BetaBernoulli(1, 1), 0.02, 0.05, lambda n, s: stats.beta(1 + s, 1 + n - s)),
    "poisson": (t.GammaPoisson(9, 2), 1.5, 0.4, lambda n, s: stats.gamma(9 + s, scale=1 / (2 + n))),
    "waits": (
        t.GammaExponential(2, 1),
        0.5,
        0.2,
        lambda n, s: stats.gamma(2 + n, scale=1 / (1 + s)),
    ),
    "normal": (
        t.NormalMean(0, 1, 1),
        2,
        0.5,
        lambda n, s: stats.norm(s / (1 + n), (1 + n) ** -0.5),
    ),
}


@pytest.mark.parametrize("confidence", [0.5, 0.95])
@pytest.mark.parametrize("name", CASES)
def test_no_fewer_examples_would_do(name, confidence):
    learner, target, within, belief = CASES[name]

    def mass(n, s):
        return np.diff(belief(n, s).cdf([[target - within], [target + within]]), axis=0).max()

    def sums(n):
        if name in ("sceptic", "rare"):
            return np.arange(n + 1)
        return 0 if not n else np.arange(200) if name == "poisson" else SUMS

    fewest = next(n for n in count() if mass(n, sums(n)) >= confidence)
    lesson = t.teach(learner, target, within=within, confidence=confidence)
    assert lesson.size == fewest
    reached = mass(fewest, lesson.examples.sum())
    assert reached >= mass(fewest, sums(fewest)) - 1e-12
    assert np.exp(-lesson.loss) == pytest.approx(reached)
    assert np.exp(-lesson.losses[0]) == pytest.approx(mass(1, lesson.examples[0]))
    assert t.impedance(learner, target, lesson.examples, within=within) == lesson.impedance
    assert "never a sample size" in lesson.note


def test_a_prior_that_is_sure_enough_needs_nothing():
    assert t.teach(t.BetaBernoulli(300, 700), 0.3, within=0.1).size == 0


def test_bounded_examples_take_longer_to_move_a_mean():
    lesson = t.teach(t.NormalMean(0, 0.01, 1, bounds=(-2, 2)), 1, within=0.3)
    n = np.arange(1, 200)
    belief = stats.norm(np.minimum(2 * n / (100 + n), 1), (100 + n) ** -0.5)
    assert lesson.examples.tolist() == [2] * n[belief.cdf(1.3) - belief.cdf(0.7) >= 0.95][0]


@pytest.mark.parametrize(
    ("target", "within", "points"), [(0.5, 0.1, [0.4, 0.6]), (0.05, 0.1, [0.15]), (0.5, 0.49, [])]
)
def test_a_threshold_takes_at_most_two(target, within, points):
    assert t.teach(t.Threshold(), target, within=within).examples[0] == pytest.approx(points)
