"""The solvers against brute force, and at the edges of their problems."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy import optimize, stats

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


@pytest.mark.parametrize("size", [1, 3, 4, 11])
def test_regression_with_room_for_its_responses_is_d_optimal(size):
    learner = t.BayesianRegression(np.zeros(3), [1, 0.5, 0.25], 1, max_norm=3, max_response=100)
    lesson = t.teach(learner, [2, 0, 0], size=size)
    precisions = [10, 2, 4] if size == 1 else [(7 + 9 * size) / 3] * 3
    at_the_mean = stats.norm.logpdf(0, scale=np.power(precisions, -0.5)).sum()
    assert lesson.loss == pytest.approx(-at_the_mean)
    assert lesson.optimal


def naive_bayes_tables(case, most):
    """The least loss of each class's words by their number, and the loss of each set of labels."""
    learner, (classes, words) = case.learner, case.target
    of_words = [
        [
            min(-stats.dirichlet.logpdf(target, alpha + s) for s in compositions(w, 2))
            for w in range(most + 1)
        ]
        for alpha, target in zip(learner.word_alpha, words, strict=True)
    ]
    labels = (s for n in range(7) for s in compositions(n, 3))
    return of_words, {s: -stats.dirichlet.logpdf(classes, learner.class_alpha + s) for s in labels}


@pytest.mark.parametrize("seed", range(4))
def test_documents_equal_brute_force(make, seed):
    case = make("naive_bayes", seed)
    of_words, of_labels = naive_bayes_tables(case, 12)
    lessons = np.array(
        [
            (sum(s), sum(w), loss + sum(of_words[c][w[c]] for c in range(3)))
            for s, loss in of_labels.items()
            for w in product(*(range(13 if documents else 1) for documents in s))
        ]
    )
    sizes, lengths, losses = lessons.T
    for options in [
        {"cost": 0.9, "word_cost": 0.3},
        {"size": 1, "word_cost": 0.3},
        {"size": 1, "words": 9},
        {"size": 2, "words": 12},
        {"size": 5, "words": 4},
        {"size": 2, "words": 0},
        {"cost": 0.9, "words": 7},
    ]:
        allowed = (sizes == options.get("size", sizes)) & (lengths == options.get("words", lengths))
        scores = losses + options.get("cost", 0) * sizes + options.get("word_cost", 0) * lengths
        lesson = t.teach(case.learner, case.target, **options)
        assert lesson.impedance == pytest.approx(scores[allowed].min())
        assert lesson.examples[0].sum() == options.get("words", lesson.examples[0].sum())
        assert lesson.optimal


@pytest.mark.parametrize("seed", range(6))
def test_items_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    table = np.unique(rng.random((300, 12)) < rng.uniform(0.3, 0.5), axis=0)
    learner, target = t.ConceptClass(table), len(table) // 2
    agrees = table == table[target]
    least = np.log(
        [
            min(agrees[:, list(items)].all(axis=1).sum() for items in combinations(range(12), k))
            for k in range(13)
        ]
    )
    assert t.teaching_dimension(table, target) == np.argmin(least)
    for k in (1, 2, 3, 4, 5, 12, 15):
        lesson = t.teach(learner, target, size=k)
        assert (lesson.size, lesson.optimal) == (k, True)
        assert lesson.loss == pytest.approx(least[min(k, 12)])
    for cost in (0.001, 0.5, 0.75, 0.9):
        best = min(least + cost * np.arange(13))
        assert t.teach(learner, target, cost=cost).impedance == pytest.approx(best)


def test_the_dimension_of_a_class_is_that_of_its_hardest_concept():
    table = np.unique(np.random.default_rng(0).integers(3, size=(60, 6)), axis=0)
    subsets = [list(items) for k in range(7) for items in combinations(range(6), k)]
    each = [
        next(len(s) for s in subsets if (table[:, s] == concept[s]).all(axis=1).sum() == 1)
        for concept in table
    ]
    assert t.teaching_dimension(table) == max(each)
    assert t.teaching_dimension([[0, 1]]) == 0


def test_a_cover_cut_short_is_whole_but_not_proved():
    table = np.random.default_rng(0).integers(2, size=(1000, 100))
    lesson = t.teach(t.ConceptClass(table), 0, cost=1e-4, time_limit=0)
    assert (table[:, lesson.examples[0]] == table[0, lesson.examples[0]]).all(axis=1).sum() == 1
    assert not lesson.optimal
    assert lesson.lower_bound < lesson.impedance
    assert "time limit" in lesson.note


def test_discrete_models_equal_brute_force():
    models = [stats.poisson(rate) for rate in (1, 3, 6)]
    lesson = t.teach(t.ModelChoice(models, bounds=(0, 7)), 1, size=3)
    likelihoods = np.array([model.pmf(range(8)) for model in models])
    joint = likelihoods[:, list(product(range(8), repeat=3))].prod(axis=2)
    assert lesson.loss == pytest.approx(-np.log(np.max(joint[1] / joint.sum(axis=0))))
    assert lesson.optimal


def test_a_search_among_unknown_densities_claims_no_proof():
    models = [stats.t(3), stats.norm()]
    lesson = t.teach(t.ModelChoice(models, bounds=(0, 5)), 1, size=2)
    assert lesson.examples == pytest.approx([1, 1], abs=1e-4)  # where (3 + x²)² exp(−x²/2) peaks
    assert not lesson.optimal


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize(("target", "c"), list(product([0.03, 0.31, 0.5, 0.9], [0.05, 0.3, 2])))
def test_a_threshold_beats_every_set_on_a_grid(target, c, size):
    grid = np.unique([*np.linspace(0, 1, 41), target, target - 1e-9])
    x = np.array(list(combinations(grid, size)))
    widths = np.where(x >= target, x, 1).min(axis=1) - np.where(x < target, x, 0).max(axis=1)
    best = np.min(np.log(widths) + c / np.diff(x).min(axis=1))
    lesson = t.teach(t.Threshold(), target, effort=t.Separation(c), size=size)
    assert best - 0.25 < lesson.impedance <= best + 1e-9
    assert 0 <= lesson.examples[0].min() < lesson.examples[0].max() <= 1


def test_near_an_end_two_points_on_one_side_beat_a_shifted_pair():
    lesson = t.teach(t.Threshold(), 0.02, effort=t.Separation(0.1))
    assert lesson.examples[0] == pytest.approx([0.02, 1])
    assert lesson.impedance == pytest.approx(np.log(0.02) + 0.1 / 0.98)
    shifted = t.impedance(t.Threshold(), 0.02, ([0, 0.1], [-1, 1]), effort=t.Separation(0.1))
    assert lesson.impedance < shifted == pytest.approx(np.log(0.1) + 1)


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


def test_no_scatter_is_added_to_a_scale_that_is_already_too_wide(gaussian_oracle):
    prior, target = (np.zeros(2), 1, 3, np.diag([500, 0.1])), (np.zeros(2), np.eye(2))
    lesson = t.teach(t.NormalInverseWishart(*prior), target, size=6)
    assert lesson.examples.T @ lesson.examples == pytest.approx(np.diag([0, 8.9]), abs=1e-9)
    assert lesson.loss == pytest.approx(gaussian_oracle(*prior, target)(lesson.examples))
    assert lesson.optimal


@pytest.mark.parametrize("size", [1, 2, 4])
def test_fewer_points_than_dimensions(gaussian_oracle, size):
    prior, target = (np.ones(6), 1, 7, 0.1 * np.eye(6)), (np.zeros(6), np.eye(6))
    learner = t.NormalInverseWishart(*prior)
    lesson, published = (
        t.teach(learner, target, size=size, method=m) for m in ("auto", "two_step")
    )
    assert lesson.examples.shape == (size, 6)
    assert lesson.loss == pytest.approx(gaussian_oracle(*prior, target)(lesson.examples))
    assert lesson.lower_bound < lesson.loss <= published.loss + 1e-9


@pytest.mark.parametrize(("shift", "unit"), [(0, 1), (1e7, 1), (0, np.geomspace(1e-6, 1e6, 12))])
def test_a_gaussian_reaches_its_ideal_wherever_it_lies(shift, unit):
    rng = np.random.default_rng(0)
    cov, units = np.cov(rng.normal(size=(12, 40))), np.outer(unit, unit)
    mean = shift + 0.1 * unit * rng.normal(size=12)
    learner = t.NormalInverseWishart(np.full(12, shift), 1, 13, np.eye(12) * units)
    posterior = t.teach(learner, (mean, cov * units), size=30).posterior
    assert (posterior.mean - mean) / unit == pytest.approx(0, abs=1e-7)
    assert posterior.scale / units == pytest.approx(43 * cov, abs=1e-6)


def test_a_bound_among_models_is_never_below_the_cost():
    learner = t.ModelChoice([stats.norm(k) for k in range(9)], bounds=(-9, 19))
    assert t.teach(learner, 4, cost=0.001, time_limit=0).lower_bound >= 0.001


def test_a_bounded_mean_with_strong_correlations_meets_the_conditions_for_a_least():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        turns = stats.ortho_group.rvs(8, size=2, random_state=rng)
        cov, noise = (turn * np.geomspace(1e-3, 1e3, 8) @ turn.T for turn in turns)
        target = rng.normal(0, 2, 8)
        lesson = t.teach(t.NormalMean(np.zeros(8), cov, noise, (-1, 1)), target, size=1)
        (x,) = lesson.examples
        slopes = np.linalg.solve(noise, cov @ np.linalg.solve(cov + noise, x) - target)
        assert lesson.optimal
        # The loss is convex, so no point in the box gains more than its tangent does.
        assert slopes @ x + np.abs(slopes).sum() < 1e-5


def test_a_point_that_rules_out_the_other_model_is_proved_without_a_caution():
    learner = t.ModelChoice([stats.uniform(0, 1), stats.uniform(0, 2)], bounds=(0, 2))
    lesson = t.teach(learner, 1, cost=0.1)
    assert (lesson.impedance, lesson.optimal, lesson.note) == (0.1, True, "")
