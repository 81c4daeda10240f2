"""Zhu's (2013) problems, and the teaching dimension of singletons."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from tutelage import teaching as t

GAUSSIAN = (np.ones(3), 1, 2.00001, 1e-5 * np.eye(3))
STANDARD = (np.zeros(3), np.eye(3))


@pytest.mark.parametrize("c", [0.01, 0.1, 0.2])
def test_a_threshold_takes_two_points_c_apart(c):
    lesson = t.teach(t.Threshold(), 0.4, effort=t.Separation(c))
    assert lesson.examples[0] == pytest.approx([0.4 - c / 2, 0.4 + c / 2])
    assert list(lesson.examples[1]) == [-1, 1]
    assert lesson.impedance == pytest.approx(np.log(c) + 1)
    assert lesson.optimal


@pytest.mark.parametrize(("d", "c"), [(1, 0.1), (0.5, 0.01), (2, 0.5), (1, 1), (0.5, 2)])
def test_of_two_normals_one_is_taught_from_the_far_bound(d, c):
    models = [stats.norm(mean, np.sqrt(0.5)) for mean in (-0.25, 0.25)]
    lesson = t.teach(t.ModelChoice(models, bounds=(-d, d)), 0, cost=c)
    scores = [np.log1p(np.exp(-n * d)) + c * n for n in range(100)]
    assert lesson.examples == pytest.approx([-d] * int(np.argmin(scores)))
    assert lesson.impedance == pytest.approx(min(scores))
    assert lesson.optimal
    assert (lesson.size == 0) == (c >= d)


@pytest.mark.parametrize("method", ["auto", "two_step"])
def test_the_three_categories(method):
    alpha, target = np.array([6, 3, 1]), [0.1, 0.3, 0.6]
    lesson = t.teach(t.DirichletCategorical(alpha), target, cost=0.3, method=method)
    assert list(np.bincount(lesson.examples)) == [0, 2, 8]
    best = min(
        0.3 * sum(counts) - stats.dirichlet.logpdf(target, alpha + counts)
        for counts in product(range(4), range(7), range(14))
    )
    assert lesson.impedance == pytest.approx(best)
    assert best == pytest.approx(2.6457, abs=1e-4)
    assert lesson.optimal == (method == "auto")


def test_samples_of_the_three_categories_teach_worse():
    learner, target = t.DirichletCategorical([6, 3, 1]), [0.1, 0.3, 0.6]
    in_proportion = t.impedance(learner, target, np.repeat([0, 1, 2], [1, 3, 6]), cost=0.3)
    assert in_proportion == pytest.approx(3 - stats.dirichlet.logpdf(target, [7, 6, 7]))
    assert in_proportion == pytest.approx(4.5064, abs=1e-4)
    counts = np.array([(a, b, 10 - a - b) for a in range(11) for b in range(11 - a)])
    chances = stats.multinomial.pmf(counts, 10, target)
    scores = np.array([3 - stats.dirichlet.logpdf(target, learner.alpha + s) for s in counts])
    mean = chances @ scores
    exact = mean, np.sqrt(chances @ (scores - mean) ** 2)
    assert exact == pytest.approx((4.957, 1.870), abs=1e-3)
    random = t.random_impedances(learner, target, 10, cost=0.3, draws=4000)
    assert (random.mean(), random.std()) == pytest.approx(exact, abs=0.1)


@pytest.mark.parametrize(
    ("method", "diagonal", "score"), [("two_step", 4.634, 6.168), ("auto", 5, 6.150)]
)
def test_a_gaussian_is_taught_by_a_tetrahedron(gaussian_oracle, method, diagonal, score):
    lesson = t.teach(t.NormalInverseWishart(*GAUSSIAN), STANDARD, cost=1, method=method)
    x = lesson.examples
    assert x.shape == (4, 3)
    assert x.sum(axis=0) == pytest.approx([-1, -1, -1])
    assert x.T @ x == pytest.approx((diagonal + 1) * np.eye(3) - 1, abs=1e-3)
    assert abs(np.linalg.det(x[1:] - x[0])) > 1
    assert lesson.impedance == pytest.approx(gaussian_oracle(*GAUSSIAN, STANDARD)(x) + 4)
    assert lesson.impedance == pytest.approx(score, abs=1e-3)
    assert lesson.optimal == (method == "auto")


def test_random_gaussian_points_teach_worse():
    random = t.random_impedances(t.NormalInverseWishart(*GAUSSIAN), STANDARD, 4, cost=1, draws=2000)
    assert (random.mean(), random.std()) == pytest.approx((14.5, 4.2), abs=0.3)


def test_at_a_higher_cost_the_priors_offset_supplies_the_third_direction(gaussian_oracle):
    lesson = t.teach(t.NormalInverseWishart(*GAUSSIAN), STANDARD, cost=1.5)
    assert lesson.size == 3
    assert gaussian_oracle(*GAUSSIAN, STANDARD)(lesson.examples) + 4.5 == pytest.approx(
        7.720, abs=1e-3
    )
    assert lesson.lower_bound < lesson.impedance
    assert not lesson.optimal


@pytest.mark.parametrize("n", [1, 4, 40])
def test_singletons_and_the_empty_concept(n):
    table = np.eye(n + 1, n, dtype=bool)
    assert t.teaching_dimension(table, 0) == 1
    assert t.teaching_dimension(table, n) == t.teaching_dimension(table) == n
    cost = 0.99 * np.log(2) / (n + 1)
    for concept, size in [(0, 1), (n, n)]:
        lesson = t.teach(t.ConceptClass(table), concept, cost=cost)
        assert (lesson.size, lesson.loss, lesson.optimal) == (size, 0, True)
