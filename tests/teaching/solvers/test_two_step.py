from itertools import product

import numpy as np
import pytest
from scipy import stats

from tutelage import teaching as t


def compositions(total, parts):
    return (s for s in product(range(total + 1), repeat=parts) if sum(s) == total)


def brute_lessons(family, n):
    if family == "poisson":
        return (np.array([s] + [0] * (n - 1))[:n] for s in range(60 if n else 1))
    kinds = 2 if family == "bernoulli" else 3
    return (np.repeat(np.arange(kinds), s) for s in compositions(n, kinds))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("family", ["bernoulli", "categorical", "poisson"])
def test_counts_equal_brute_force(make, family, seed):
    case = make(family, seed)
    least = [min(map(case.loss, brute_lessons(family, n))) for n in range(13)]
    for n in (1, 2, 7):
        assert t.teach(case.learner, case.target, size=n).loss == pytest.approx(least[n])
    lesson = t.teach(case.learner, case.target, cost=0.45)
    assert lesson.size < 12
    assert lesson.impedance == pytest.approx(min(least + 0.45 * np.arange(13)))


@pytest.mark.parametrize("method", ["auto", "two_step"])
@pytest.mark.parametrize(
    ("learner", "target"),
    [
        (t.BetaBernoulli(300, 700), 0.3),
        (t.DirichletCategorical([100, 300, 600]), [0.1, 0.3, 0.6]),
        (t.GammaPoisson(400, 200), 2),
        (t.GammaExponential(400, 200), 2),
        (t.NormalMean(1, 0.001, 1), 1),
        (t.NormalInverseWishart([1, 2], 500, 500, 500), ([1, 2], 1)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_prior_at_the_target_is_left_alone(learner, target, method):
    lesson = t.teach(learner, target, cost=0.1, method=method)
    assert lesson.size == 0
    assert lesson.optimal or method == "two_step"
    assert lesson.impedance == pytest.approx(-learner.log_density(target))


def test_one_far_example_pays_where_the_relaxed_size_is_negative():
    learner = t.NormalMean(0, 0.01, 1)  # 1 / (2 cost) − 1 / 0.01 < 0
    lesson = t.teach(learner, 1, cost=0.1)
    assert lesson.examples == pytest.approx([101])
    assert lesson.loss == pytest.approx(-stats.norm.logpdf(0, scale=101**-0.5))
    assert lesson.optimal
    assert t.teach(learner, 1, cost=0.1, method="two_step").size == 0
