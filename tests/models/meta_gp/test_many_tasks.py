"""Tasks that divide into camps, and sources too many to consult one by one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from tutelage import MetaGPClassifier


def camps(tasks, rows, seed, shift=0.0):
    """Odd tasks label by the opposite rule, and their inputs lie `shift` away."""
    rng = np.random.default_rng(seed)
    task = np.repeat(np.arange(tasks), rows)
    X = pd.DataFrame(rng.normal(size=(len(task), 3)), columns=list("abc"))
    chances = norm.cdf(3 * (X["a"] + 0.5 * X["b"] ** 2 - 0.5) * (-1.0) ** task)
    return X.assign(c=X["c"] + shift * (task % 2), task=task), rng.random(len(task)) < chances


@pytest.mark.parametrize(("tasks", "rows"), [(4, 100), (30, 20)])
def test_tasks_with_like_inputs_and_opposite_labels_are_anticorrelated(tasks, rows):
    model = MetaGPClassifier("task", random_state=0).fit(*camps(tasks, rows, seed=0))
    truth = (-1.0) ** np.add.outer(np.arange(tasks), np.arange(tasks))
    assert (model.task_correlation_.to_numpy() * truth).mean() > 0.6


def test_a_sample_of_many_experts_predicts_as_all_of_them_do():
    model = MetaGPClassifier("task", reading="batch", n_basis=24, random_state=0)
    model.fit(*camps(300, 12, seed=0, shift=2.0))
    X, y = camps(2, 300, seed=1, shift=2.0)
    X["task"] += 1000
    sampled = model.predict_proba(X)
    ensemble = model._engine.ensemble
    ensemble = replace(ensemble, settings=replace(ensemble.settings, many_sources=300))
    model._engine = replace(model._engine, ensemble=ensemble)
    assert 0 < np.abs(sampled - model.predict_proba(X)).mean() < 0.02
    assert np.mean((sampled[:, 1] > 0.5) == y) > 0.8
