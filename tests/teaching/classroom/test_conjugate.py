"""Classes of conjugate learners, against brute force and a general optimiser."""

from itertools import count, product

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import betaln, gammaln

from tutelage import teaching as t
from tutelage.teaching.solvers import counts as count_solver

OPTIONS = [{"cost": 0.15}, {"cost": 3}, {"size": 1}, {"size": 13}]


def dirichlet_losses(alphas, counts, target):
    after = alphas + counts[:, None]
    return gammaln(after).sum(-1) - gammaln(after.sum(-1)) - (after - 1) @ np.log(target)


def least_over_counts(alphas, weights, target, combine, options, most):
    counts = np.indices(most).reshape(len(most), -1).T
    sizes = counts.sum(axis=1)
    counts = counts[sizes == options.get("size", sizes)]
    losses = combine(dirichlet_losses(alphas, counts, target), weights)
    return np.min(losses + options.get("cost", 0) * counts.sum(axis=1))


def categorical_class(seed, categories, goal):
    rng = np.random.default_rng(seed)
    alphas, weights = rng.uniform(0.3, 7, (4, categories)), rng.uniform(0.1, 1, 4)
    room = t.Classroom(map(t.DirichletCategorical, alphas), weights, goal)
    return room, alphas, weights, rng.dirichlet([4] * categories)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_a_beta_class_equals_brute_force(seed, goal, combine, options):
    _, alphas, weights, target = categorical_class(seed, 2, goal)
    room = t.Classroom([t.BetaBernoulli(a, b) for b, a in alphas], weights, goal)
    lesson = t.teach(room, target[1], **options)
    best = least_over_counts(alphas, weights, target, combine, options, (80, 80))
    assert (lesson.impedance, lesson.optimal) == (pytest.approx(best), True)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("seed", range(6))
def test_a_dirichlet_class_equals_brute_force(seed, goal, combine, options):
    room, alphas, weights, target = categorical_class(seed, 3, goal)
    lesson = t.teach(room, target, **options)
    best = least_over_counts(alphas, weights, target, combine, options, (32, 32, 32))
    assert (lesson.impedance, lesson.optimal) == (pytest.approx(best), True)


@pytest.mark.parametrize("options", [{"cost": 0.1}, {"size": 9}], ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_a_pool_of_categories_equals_brute_force(seed, goal, combine, options):
    room, alphas, weights, target = categorical_class(seed, 4, goal)
    pool = np.repeat([0, 1, 3], [9, 2, 12])
    lesson = t.teach(room, target, pool=pool, **options)
    best = least_over_counts(alphas, weights, target, combine, options, (10, 3, 1, 13))
    assert (lesson.impedance, lesson.optimal) == (pytest.approx(best), True)
    assert len(set(lesson.indices)) == lesson.size


@pytest.mark.parametrize("seed", range(4))
def test_a_proof_that_is_cut_short_claims_only_a_true_bound(seed, monkeypatch):
    room, _, _, target = categorical_class(seed, 4, "worst")
    exact = t.teach(room, target, cost=0.1)
    monkeypatch.setattr(count_solver, "_PROOF_WORK", 0)
    lesson = t.teach(room, target, cost=0.1)
    assert exact.impedance - 0.2 < lesson.lower_bound <= exact.impedance + 1e-9
    assert not lesson.optimal or lesson.impedance == pytest.approx(exact.impedance)


@pytest.mark.parametrize("options", [{"cost": 0.2}, {"size": 4}], ids=str)
@pytest.mark.parametrize(
    "family", ["bernoulli", "categorical", "poisson", "exponential", "normal_mean", "gaussian"]
)
def test_the_default_is_proved_and_never_worse_than_two_steps(make, family, goal, options):
    cases = [make(family, seed) for seed in range(3)]
    room, target = t.Classroom([case.learner for case in cases], goal=goal), cases[0].target
    published, exact = (t.teach(room, target, method=m, **options) for m in ("two_step", "auto"))
    assert exact.optimal
    assert exact.impedance - 0.5 < published.lower_bound <= exact.impedance + 1e-8
    assert exact.impedance <= published.impedance + 1e-8


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("family", ["exponential", "normal_mean", "gaussian", "regression"])
def test_no_general_optimiser_finds_better_points(make, family, goal, combine, size):
    cases, rng = [make(family, seed) for seed in range(3)], np.random.default_rng(0)
    pupils, target = [case.learner for case in cases], cases[0].target
    box, shape = {
        "exponential": ([(0, 50)], lambda z: z),
        "normal_mean": ([(-1.5, 1.5)] * 2, lambda z: z.reshape(-1, 2)),
        "gaussian": ([(-9, 9)] * 2, lambda z: z.reshape(-1, 2)),
        "regression": (
            [(0, 1.5), (-7, 7), (-3, 3)],
            lambda z: (np.c_[np.cos(z[1::3]), np.sin(z[1::3])] * z[::3, None], z[2::3]),
        ),
    }[family]

    def loss(z):
        return combine([-pupil.update(shape(z)).log_density(target) for pupil in pupils])

    start = rng.uniform(*np.transpose(box * size)) / 2
    found = optimize.minimize(loss, start, bounds=box * size, method="SLSQP").fun
    lesson = t.teach(t.Classroom(pupils, goal=goal), target, size=size)
    assert lesson.lower_bound <= lesson.loss <= found + 1e-6


def test_normal_pupils_on_either_side_are_met_in_the_middle():
    room = t.Classroom([t.NormalMean(-2, 1, 1), t.NormalMean(4, 1, 1)], goal="worst")
    lesson = t.teach(room, 0, size=2)
    assert lesson.examples == pytest.approx([-0.5, -0.5])
    assert lesson.loss == pytest.approx(-stats.norm.logpdf(1, scale=3**-0.5))


def test_an_effort_function_sees_the_sum_that_one_learner_would(goal, combine):
    room, alphas, weights, target = categorical_class(0, 3, goal)
    lesson = t.teach(room, target, size=6, effort=lambda n, s: 0.2 * s[2] ** 2)
    counts = np.array([c for c in product(range(7), repeat=3) if sum(c) == 6])
    scores = combine(dirichlet_losses(alphas, counts, target), weights) + 0.2 * counts[:, 2] ** 2
    assert lesson.impedance == pytest.approx(scores.min())


def test_within_takes_the_fewest_examples_for_the_class(goal, combine):
    a, b = np.array([[1, 6, 2], [9, 2, 2]])

    def least_loss(n):
        ones = np.arange(n + 1)[:, None]
        belief = stats.beta(a + ones, b + n - ones)
        return combine(-np.log(belief.cdf(0.55) - belief.cdf(0.25))).min()

    fewest = next(n for n in count() if least_loss(n) <= -np.log(0.9))
    room = t.Classroom(map(t.BetaBernoulli, a, b), goal=goal)
    for options in ({}, {"pool": [0, 1] * 60}):
        lesson = t.teach(room, 0.4, within=0.15, confidence=0.9, **options)
        assert (lesson.size, lesson.loss) == (fewest, pytest.approx(least_loss(fewest)))
    pairs = t.Classroom(map(t.DirichletCategorical, np.c_[b, a]), goal=goal)
    assert t.teach(pairs, [0.6, 0.4], within=0.15, confidence=0.9).size == fewest


@pytest.mark.parametrize("options", [{"size": 3, "words": 4}, {"cost": 0.9, "word_cost": 0.6}])
def test_naive_bayes_against_brute_force(goal, combine, options):
    rng = np.random.default_rng(1)
    of_class, of_word = rng.uniform(0.5, 3, (3, 2)), rng.uniform(0.5, 3, (3, 2, 2))
    target = [0.3, 0.7], [[0.8, 0.2], [0.25, 0.75]]
    counts = np.indices([6] * 6).reshape(6, -1).T
    documents, words = counts[:, :2], counts[:, 2:].reshape(-1, 2, 2)
    losses = dirichlet_losses(of_class, documents, target[0])
    losses += sum(dirichlet_losses(of_word[:, c], words[:, c], target[1][c]) for c in range(2))
    n, length = documents.sum(axis=1), words.sum(axis=(1, 2))
    allowed = np.all((documents > 0) | ~words.any(axis=2), axis=1)
    allowed &= (n == options.get("size", n)) & (length == options.get("words", length))
    scores = combine(losses) + options.get("cost", 0) * n + options.get("word_cost", 0) * length
    lesson = t.teach(
        t.Classroom(map(t.NaiveBayes, of_class, of_word), goal=goal), target, **options
    )
    assert lesson.impedance == pytest.approx(scores[allowed].min())
    assert lesson.lower_bound <= scores[allowed].min() + 1e-9
    assert lesson.optimal or goal == "worst"


class Geometric(t.ExponentialFamily):
    """Failures before a success, counted in `unit`s, with a Beta(a, b) belief."""

    def __init__(self, a, b, unit=1):
        super().__init__(b, a, t.Domain(0, integer=True))
        self.unit = unit

    def statistics(self, examples):
        return examples * self.unit

    def natural(self, p):
        return np.log1p(-p)

    def log_partition(self, theta):
        return -np.log(-np.expm1(theta))

    def prior_log_partition(self, lambda1, lambda2):
        return betaln(lambda2, lambda1) if min(lambda1, lambda2) > 0 else np.inf

    def log_base(self, theta):
        return self.log_partition(theta)

    def log_jacobian(self, p):
        return -np.log1p(-p)

    def sample(self, p, size, rng):
        return rng.geometric(p, size) - 1


@pytest.mark.parametrize("options", [{"cost": 0.3}, {"size": 5}], ids=str)
def test_a_class_of_a_users_own_family(goal, combine, options):
    a, b = np.array([[4, 1], [1, 30]])
    lesson = t.teach(t.Classroom(map(Geometric, a, b), goal=goal), 0.2, **options)
    n, s = np.indices((30, 150)).reshape(2, -1, 1)
    scores = combine(options.get("cost", 0) * n - stats.beta.logpdf(0.2, a + n, b + s))
    best = scores[((n > 0) & (n == options.get("size", n))).ravel()].min()
    assert lesson.impedance == pytest.approx(best)
    assert best - 0.1 < lesson.lower_bound <= best + 1e-8


def test_pupils_whose_statistics_differ_are_refused():
    with pytest.raises(ValueError, match="must share its statistics"):
        t.teach(t.Classroom([Geometric(1, 1), Geometric(1, 1, unit=2)]), 0.2, size=2)
