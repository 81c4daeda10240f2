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


def box_mass(alpha, target, within):
    """Of three categories, by quadrature over the first: given it, the second is a scaled Beta."""
    low, high = np.maximum(target - within, 0), np.minimum(target + within, 1)
    first = low[0] + (high[0] - low[0]) * (np.arange(400) + 0.5) / 400
    ends = np.maximum(low[1], 1 - first - high[2]), np.minimum(high[1], 1 - first - low[2])
    a, b, c = np.moveaxis(np.asarray(alpha, dtype=float)[..., None], -2, 0)
    below, above = (stats.beta.cdf(end / (1 - first), b, c) for end in ends)
    inner = np.maximum(above - below, 0) * stats.beta.pdf(first, a, b + c)
    return inner.mean(axis=-1) * (high[0] - low[0])


@pytest.mark.parametrize("caps", [None, (9, 1, 30)])
def test_categories_take_the_fewest_counts_that_bring_all_near(caps):
    alpha, target = np.array([6, 3, 1]), np.array([0.2, 0.3, 0.5])
    pool = {} if caps is None else {"pool": np.repeat([0, 1, 2], caps)}
    lesson = t.teach(t.DirichletCategorical(alpha), target, within=0.2, confidence=0.6, **pool)
    counts = np.indices(np.add(caps or [lesson.size] * 3, 1)).reshape(3, -1).T
    counts = counts[counts.sum(axis=1) <= lesson.size]
    masses, fewer = box_mass(alpha + counts, target, 0.2), counts.sum(axis=1) < lesson.size
    assert masses[fewer].max() < 0.6 <= masses.max()
    assert np.exp(-lesson.loss) == pytest.approx(masses.max(), abs=1e-4)
    assert lesson.optimal


def test_two_categories_are_a_beta():
    lesson = t.teach(t.DirichletCategorical([18, 2]), [0.7, 0.3], within=0.1)
    assert np.bincount(lesson.examples).tolist() == [38, 21]


def test_the_mass_of_many_categories_agrees_with_sampling():
    alpha = np.array([30, 12, 0.6, 45, 20, 9])
    target = alpha / alpha.sum()
    draws = np.random.default_rng(0).dirichlet(alpha, 100_000)
    loss = t.impedance(t.DirichletCategorical(alpha), target, [], within=0.05)
    assert np.exp(-loss) == pytest.approx(np.mean(np.abs(draws - target).max(1) <= 0.05), abs=0.005)


@pytest.mark.parametrize("name", ["poisson", "waits", "normal"])
def test_a_pool_gives_its_fewest_rows_that_are_enough(name):
    learner, target, _, belief = CASES[name]
    pool, within = learner.sample(target, 10, np.random.default_rng(0)), 0.45 * target
    subsets = np.indices([2] * 10).reshape(10, -1).T
    n = subsets.sum(axis=1)
    masses = np.diff(belief(n, subsets @ pool).cdf([[target - within], [target + within]]), axis=0)[
        0
    ]
    confidence = 0.9 * masses.max()
    lesson = t.teach(learner, target, within=within, confidence=confidence, pool=pool)
    assert len(set(lesson.indices)) == lesson.size == n[masses >= confidence].min()
    assert np.exp(-lesson.loss) == pytest.approx(masses[n == lesson.size].max())
    assert lesson.optimal


def test_a_threshold_takes_the_rows_that_hold_it_in():
    x = np.array([0.1, 0.38, 0.43, 0.55, 0.7, 0.9])
    lesson = t.teach(t.Threshold(), 0.5, within=0.1, pool=(x, np.sign(x - 0.5)))
    assert (lesson.indices.tolist(), lesson.loss) == ([2, 3], 0)
