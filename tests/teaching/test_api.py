"""Problems with no answer, options out of place, and sizes past the limits."""

import numpy as np
import pytest
from scipy import stats

from tutelage import teaching as t

COIN, DIE = t.BetaBernoulli(1, 1), t.DirichletCategorical([1, 1, 1])
PLANE, NORMALS = t.NormalInverseWishart([0, 0], 1, 3, 1), [stats.norm(0), stats.norm(1)]
TEXT, TOPICS = t.NaiveBayes([1, 1], [1, 1]), ([0.5, 0.5], [[0.2, 0.8], [0.6, 0.4]])
LINE, THIRDS = t.BayesianRegression([0], 1, 1, 1, 9), [0.2, 0.3, 0.5]


@pytest.mark.parametrize(
    ("learner", "target", "options", "message"),
    [
        (COIN, 0.3, {}, "no effort and no size"),
        (COIN, 0.3, {"cost": 0}, "no effort and no size"),
        (t.Threshold(), 0.3, {"cost": 1}, "always be closer"),
        (t.Threshold(), 0.3, {"effort": t.Separation(1), "size": 1}, "at least two"),
        (t.BayesianRegression([0], 1, 1, max_norm=1), [1], {"cost": 1}, "max_response"),
        (t.ModelChoice(NORMALS), 0, {"cost": 1}, "bounds"),
        (TEXT, TOPICS, {"cost": 1}, "word_cost"),
        (TEXT, TOPICS, {"size": 0, "words": 3}, "need a document"),
        (COIN, 0, {"cost": 1}, "target must lie strictly between 0 and 1"),
        (COIN, 1.0000001, {"cost": 1}, r"but it is 1\.0000001\.$"),
        (COIN, 0.3, {"size": 2.0000001}, r"but it is 2\.0000001\.$"),
        (COIN, 0.3, {"size": 1, "pool": [0, 1 + 1e-9]}, r"0 to 1, but pool\[1\] is 1\.000000001"),
        (DIE, [0.2, 0.3, 0.5000012], {"cost": 1}, r"sum to 1, not 1\.0000012\."),
        (t.Threshold(0, 0.9999999), 0.99999995, {"size": 1}, r"between 0 and 0\.9999999\."),
        (COIN, np.nan, {"cost": 1}, "target must be finite"),
        (DIE, [0, 0.5, 0.5], {"cost": 1}, r"zero .* target\[0\] is 0"),
        (DIE, [1, 3, 6], {"cost": 1}, "sum to 1, not 10"),
        (DIE, [0.5, 0.5], {"cost": 1}, r"shape \(3,\)"),
        (PLANE, ([0, 0], [[1, 2], [2, 1]]), {"cost": 1}, "positive definite"),
        (PLANE, ([0, 0], [[1, 0.5], [0, 1]]), {"cost": 1}, "symmetric"),
        (t.Threshold(), 1, {"within": 0.1}, "strictly between 0 and 1"),
        (t.ConceptClass([[0], [1]]), 2, {"cost": 1}, "target must be below 2"),
        (t.ConceptClass([[0], [1]]).update(([0], [1])), 0, {"cost": 1}, "no probability"),
        (t.NormalMean(0, 1, 1, (0, 1)), 2, {"within": 0.1}, "inside the bounds"),
        (COIN, 0.3, {"cost": -1}, "cost must not be negative"),
        (COIN, 0.3, {"cost": [1, 2]}, "with a pool"),
        (COIN, 0.3, {"size": 2.5}, "size must be whole"),
        (COIN, 0.3, {"effort": 0.1}, "give cost"),
        (COIN, 0.3, {"cost": 1, "method": "exact"}, "'auto' or 'two_step'"),
        (COIN, 0.3, {"cost": 1, "time_limit": -1}, "time_limit"),
        (COIN, 0.3, {"cost": 1, "random_state": "x"}, "random_state"),
        (COIN, 0.3, {"within": 0.1, "confidence": 95}, "confidence"),
        (COIN, 0.3, {"cost": 1, "confidence": 0.9}, "confidence needs within"),
        (COIN, 0.3, {"within": 0.1, "cost": 1}, "Leave out cost"),
        (COIN, 0.5, {"within": 0.1, "pool": [0, 1]}, r"No rows of the pool .* than 29\.6%"),
        (COIN, 0.3, {"within": 0.1, "pool": [0, 1], "cost": [1, 2]}, "Leave out cost"),
        (DIE, THIRDS, {"within": 0.1, "pool": [0, 1, 2]}, "No lesson was found .* larger pool"),
        (COIN, 0.3, {"size": 1, "pool": [0, 2]}, r"pool\[1\] is 2"),
        (COIN, 0.3, {"size": 1, "loss": abs}, "Give a pool"),
        (COIN, 0.3, {"effort": t.Separation(1)}, "does not take Separation"),
        (COIN, 0.3, {"effort": len}, "function of the examples. Give a pool"),
        (COIN, 0.3, {"effort": lambda n, s: [n, n]}, "effort must return one number"),
        (COIN, 0.3, {"size": 1, "words": 3}, "does not take words"),
        (t.DirichletCategorical([1] * 200), [0.005] * 200, {"within": 0.1}, "up to 100"),
        (t.NormalMean([0, 0], 1, 1), [0, 0], {"within": 0.1}, "does not take within"),
        (LINE, [1], {"cost": 1, "method": "two_step"}, "does not take method='two_step'"),
        (t.Threshold(), 0.3, {"size": 1, "pool": ([0.5], [-1])}, "finite impedance"),
        (t.BetaBernoulli, 0.3, {"cost": 1}, "learner must be"),
    ],
)
def test_the_message_says_why(learner, target, options, message):
    with pytest.raises(ValueError, match=message):
        t.teach(learner, target, **options)


@pytest.mark.parametrize(
    ("learner", "target", "options"),
    [
        (COIN, 0.3, {"size": 10**12}),
        (COIN, 0.3, {"cost": 1e-300}),
        (COIN, 0.3, {"within": 1e-9}),
        (COIN, 0.3, {"effort": lambda n, s: 0}),
        (DIE, THIRDS, {"cost": 1e-12}),
        (DIE, THIRDS, {"within": 1e-9}),
        (DIE, THIRDS, {"cost": 1e-12, "method": "two_step"}),
        (PLANE, ([0, 0], 1), {"cost": 1e-12}),
        (t.NormalMean(np.zeros(100), 1, 1), np.ones(100), {"size": 4_000_000}),
        (TEXT, TOPICS, {"size": 2, "word_cost": 1e-12}),
        (TEXT, TOPICS, {"size": 2, "words": 10**12}),
        (LINE, [1], {"cost": 1e-12}),
        (t.ModelChoice(NORMALS, bounds=(0.5 - 1e-8, 1)), 0, {"cost": 1e-12}),
    ],
)
def test_an_absurd_size_is_refused_before_it_is_built(learner, target, options):
    with pytest.raises(ValueError, match=r"more than [\d,]+ \w+, which is the limit"):
        t.teach(learner, target, **options)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        (t.BetaBernoulli, (0, 1), "a must be above 0"),
        (t.DirichletCategorical, ([1, "x"],), "alpha must be a list of numbers"),
        (t.GammaPoisson, (1, np.inf), "rate must be finite"),
        (t.NormalMean, (0, -1, 1), "cov must be positive definite"),
        (t.NormalMean, (0, 1, 1, (2, 1)), "low below high"),
        (t.NormalInverseWishart, ([0, 0, 0], 1, 2, 1), "dof must be above 2"),
        (t.NaiveBayes, ([1, 1], np.ones((3, 4))), r"shape \(2, words\)"),
        (t.NormalMean, (np.zeros(10**5), 1, 1), "the limit is 1,000"),
        (t.NaiveBayes, (np.ones(10**5), np.ones(10**5)), "past the limit"),
        (t.Threshold, (1, 0), "low must be below high"),
        (t.ModelChoice, ([stats.norm, stats.norm()],), r"models\[0\] must be one frozen"),
        (t.ModelChoice, ([stats.norm(), stats.norm([0, 1])],), r"models\[1\] must be one frozen"),
        (t.ModelChoice, (stats.norm(),), "a list of two or more"),
        (t.NormalMean, (0, 1, np.eye(2)), "noise_cov .* for a mean of length 1"),
        (t.NormalMean, ([0, 0], 1, 1, [(-1, 1), (-2, 2)]), "all the lows and then all the highs"),
        (t.NaiveBayes, (1, 1), "class_alpha must be a list of numbers, not 1."),
        (t.ModelChoice, ([stats.norm(), stats.poisson(1)],), "all continuous or all discrete"),
        (t.ConceptClass, ([[0, 1], [1, 1], [0, 1]],), "Rows 0 and 2 .* duplicates"),
        (t.teaching_dimension, ([[0, 1], [0, 1]],), "duplicates"),
        (t.Separation, (0,), "above 0"),
    ],
)
def test_a_faulty_argument_is_named(kind, arguments, message):
    with pytest.raises(ValueError, match=message):
        kind(*arguments)
