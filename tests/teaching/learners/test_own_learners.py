"""Users' own families, learners, efforts and losses."""

import math
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.special import betaln

from tutelage import teaching as t


class BetaGeometric(t.ExponentialFamily):
    def __init__(self, a, b):
        super().__init__(b, a, t.Domain(0, integer=True))

    def statistics(self, examples):
        return examples

    def natural(self, target):
        return np.log1p(-target)

    def log_partition(self, theta):
        return -np.log(-np.expm1(theta))

    def prior_log_partition(self, lambda1, lambda2):
        return betaln(lambda2, lambda1)

    def log_base(self, theta):
        return self.log_partition(theta)

    def log_jacobian(self, target):
        return -np.log1p(-target)

    def sample(self, target, size, rng):
        return rng.geometric(target, size) - 1


class NormalGamma(t.ExponentialFamily):
    """Two statistics, and an A0 that raises outside its domain."""

    def statistics(self, examples):
        return np.column_stack([examples, examples**2])

    def natural(self, target):
        return np.array([target[0] * target[1], -target[1] / 2])

    def log_partition(self, theta):
        return -(theta[0] ** 2) / (4 * theta[1]) - math.log(-2 * theta[1]) / 2

    def prior_log_partition(self, lambda1, lambda2):
        shape, rate = (lambda2 + 3) / 2, (lambda1[1] - lambda1[0] ** 2 / lambda2) / 2
        return math.lgamma(shape) - shape * math.log(rate) + math.log(math.pi / 2 / lambda2) / 2

    def log_jacobian(self, target):
        return math.log(target[1] / 2)

    def sample(self, target, size, rng):
        return rng.normal(target[0], target[1] ** -0.5, size)


class Tally:
    """No more than the protocol: a belief in each word, by how often it was seen."""

    exchangeable = True

    def __init__(self, seen=()):
        self.seen = Counter(seen)

    def update(self, examples):
        return Tally(self.seen + Counter(word for sentence in examples for word in sentence))

    def log_density(self, target):
        return math.log((self.seen[target] + 1) / (self.seen.total() + 10))


@pytest.mark.parametrize(("a", "b", "target"), [(3, 2, 0.2), (1, 9, 0.8), (2, 2, 0.05)])
def test_a_family_of_counts_equals_brute_force(a, b, target):
    n, s = np.mgrid[1:60, :900]
    best = np.min(0.03 * n - stats.beta.logpdf(target, a + n, b + s))
    lesson = t.teach(BetaGeometric(a, b), target, cost=0.03)
    published = t.teach(BetaGeometric(a, b), target, cost=0.03, method="two_step")
    assert lesson.impedance == pytest.approx(best)
    assert best - 0.02 < published.lower_bound <= lesson.lower_bound + 1e-9 <= best + 2e-9
    assert best - 1e-9 <= published.impedance < best + 0.05
    assert published.examples.min() >= 0


def test_a_family_of_two_statistics_reaches_its_ideal():
    lesson = t.teach(NormalGamma([1, 3], 1), (2, 0.5), size=12)
    # The ideal posterior has its mean at 2, and shape / rate = 0.5 with shape = (13 + 3) / 2.
    ideal = stats.norm.logpdf(2, 2, (13 * 0.5) ** -0.5) + stats.gamma.logpdf(0.5, 8, scale=1 / 16)
    assert lesson.loss == pytest.approx(-ideal)
    assert lesson.optimal


@pytest.mark.parametrize("size", [4, 10, 25])
def test_a_family_whose_ideal_scatter_is_negative_still_finds_its_best_point(size):
    # The prior is too wide for any scatter to help, so every example is the same x.
    x = np.linspace(-20, 20, 400_001)
    kappa, first, second = 1 + size, 1 + size * x, 300 + size * x**2
    of_mean = stats.norm.logpdf(2, first / kappa, (kappa * 0.5) ** -0.5)
    of_precision = stats.gamma.logpdf(0.5, (kappa + 3) / 2, scale=2 / (second - first**2 / kappa))
    lesson = t.teach(NormalGamma([1, 300], 1), (2, 0.5), size=size)
    assert lesson.loss == pytest.approx(-(of_mean + of_precision).max(), abs=1e-4)


def test_a_relaxation_that_stops_short_proves_nothing():
    class Careless(BetaGeometric):
        def relax(self, problem, n):
            return np.zeros(1), self.loss_after(problem.target, n, np.zeros(1))

    lesson = t.teach(Careless(3, 2), 0.2, size=5)
    assert (lesson.lower_bound, lesson.optimal) == (None, False)


def test_a_family_has_a_bound_on_a_pool():
    pool = np.random.default_rng(0).geometric(0.3, 60) - 1
    lesson = t.teach(BetaGeometric(3, 2), 0.2, pool=pool, size=8)
    best = -stats.beta.logpdf(0.2, 11, 2 + np.arange(200)).max()
    assert best - 0.01 < lesson.lower_bound <= best + 1e-9
    assert lesson.loss == pytest.approx(best)


def test_a_target_outside_a_family_is_refused():
    with pytest.raises(ValueError, match="no finite density"):
        t.teach(BetaGeometric(3, 2), 1.5, cost=0.1)


def test_any_learner_is_taught_from_a_pool():
    pool = [["a", "b"], ["b"], ["a", "a", "c"], ["c", "c", "c", "a"]]
    lesson = t.teach(Tally(), "a", pool=pool, size=2)
    assert lesson.indices.tolist() == [2, 0]
    assert lesson.losses == pytest.approx(-np.log([3 / 13, 4 / 15]))
    assert lesson.optimal
    assert t.impedance(Tally(), "a", pool[:1], cost=1) == pytest.approx(1 - np.log(2 / 12))
    assert t.random_impedances(Tally(), "a", 2, pool=pool, draws=50).min() == lesson.impedance
    with pytest.raises(ValueError, match="Give a pool"):
        t.teach(Tally(), "a", size=2)


def test_an_effort_of_the_sums_equals_brute_force():
    def effort(n, s):
        return 0.02 * n + 0.01 * s**2

    best = min(
        effort(n, s) - stats.beta.logpdf(0.2, 6 + s, 3 + n - s)
        for n in range(50)
        for s in range(min(n, 5) + 1)
    )
    lesson = t.teach(t.BetaBernoulli(6, 3), 0.2, effort=effort)
    assert lesson.impedance == pytest.approx(best)
    assert (lesson.lower_bound, lesson.optimal) == (None, False)
    assert (
        t.impedance(t.BetaBernoulli(6, 3), 0.2, lesson.examples, effort=effort) == lesson.impedance
    )
    assert t.teach(t.BetaBernoulli(6, 3), 0.2, effort=effort, size=9).optimal


@pytest.mark.parametrize("method", ["auto", "two_step"])
@pytest.mark.parametrize("family", ["categorical", "poisson", "exponential", "normal_mean"])
def test_a_linear_effort_function_does_as_a_cost_does(make, family, method):
    case = make(family, 1)
    by_cost = t.teach(case.learner, case.target, cost=0.2, method=method)
    by_function = t.teach(case.learner, case.target, effort=lambda n, s: 0.2 * n, method=method)
    assert by_function.impedance == pytest.approx(by_cost.impedance, abs=1e-4)


@pytest.mark.parametrize(
    "learner", [t.GammaPoisson(1, 1), t.NormalMean(0, 1, 1), BetaGeometric(3, 2)]
)
def test_the_sum_of_a_single_statistic_is_a_number(learner):
    charged = t.impedance(learner, 0.5, [4, 5], effort=lambda n, s: math.sqrt(s))
    assert charged - t.impedance(learner, 0.5, [4, 5]) == pytest.approx(3)


def test_a_gaussians_effort_sees_the_plain_sums():
    x = np.array([[1.0, 2], [3, 5]])
    seen = []
    learner = t.NormalInverseWishart([7, -4], 1, 3, 1)
    t.impedance(learner, ([0, 0], 1), x, effort=lambda n, s: seen.append(s) or 0)
    assert seen[0] == pytest.approx([4, 7, 10, 17, 17, 29])


def test_a_pool_takes_any_loss_any_effort_and_a_cost_for_each_row():
    rng = np.random.default_rng(0)
    pool, costs = rng.normal(2, 2, 8), rng.uniform(0, 0.2, 8)

    def effort(examples):
        return 0.01 * np.sum(examples**2)

    effort.exchangeable = True
    lesson = t.teach(
        t.NormalMean(0, 1, 1),
        None,
        pool=pool,
        cost=costs,
        loss=lambda posterior: abs(posterior.mean - 2),
        effort=effort,
    )
    subsets = (list(rows) for n in range(9) for rows in combinations(range(8), n))
    best = min(
        abs(pool[s].sum() / (1 + len(s)) - 2) + costs[s].sum() + 0.01 * pool[s] @ pool[s]
        for s in subsets
    )
    assert (lesson.impedance, lesson.optimal) == (pytest.approx(best), True)


def test_a_large_pool_keeps_points_apart_round_a_threshold():
    x = np.linspace(0, 1, 2001)
    pool = x, np.where(x >= 0.4, 1, -1)
    lesson = t.teach(t.Threshold(), 0.4, pool=pool, effort=t.Separation(0.1))
    assert lesson.impedance == pytest.approx(np.log(0.1) + 1)
    assert lesson.lower_bound is None


def test_sparse_documents_teach_as_dense_ones_do(make):
    case = make("naive_bayes", 0, rows=40)
    packed = sparse.csr_matrix(case.pool[0]), case.pool[1]
    dense, thin = (
        t.teach(case.learner, case.target, pool=pool, cost=0.1, word_cost=0.05)
        for pool in (case.pool, packed)
    )
    assert thin.indices.tolist() == dense.indices.tolist()
    assert thin.losses == pytest.approx(dense.losses)
    assert thin.lower_bound == pytest.approx(dense.lower_bound, abs=0.01)
