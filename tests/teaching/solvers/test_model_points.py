from itertools import product

import numpy as np
import pytest
from scipy import stats

from tutelage import teaching as t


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


def test_a_bound_among_models_is_never_below_the_cost():
    learner = t.ModelChoice([stats.norm(k) for k in range(9)], bounds=(-9, 19))
    assert t.teach(learner, 4, cost=0.001, time_limit=0).lower_bound >= 0.001


def test_a_point_that_rules_out_the_other_model_is_proved_without_a_caution():
    learner = t.ModelChoice([stats.uniform(0, 1), stats.uniform(0, 2)], bounds=(0, 2))
    lesson = t.teach(learner, 1, cost=0.1)
    assert (lesson.impedance, lesson.optimal, lesson.note) == (0.1, True, "")
