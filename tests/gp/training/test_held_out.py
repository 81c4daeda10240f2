"""Predictions for held-out tasks, against a dense GP that never saw them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from tutelage.gp.bases.linear import LinearBasis
from tutelage.gp.likelihoods.interval import Interval, interval_targets
from tutelage.gp.mixture.gate import fit_gate, read_batch, weigh_rows
from tutelage.gp.rows import Observations, TaskRows
from tutelage.gp.training.held_out import HeldOutGate, HeldOutMember, SampleFit, draw_folds
from tutelage.gp.training.optimiser import Optimiser

SIZES = np.array([12, 30, 5, 22, 17, 9, 40])
ROWS = TaskRows(np.repeat(np.arange(7), SIZES), 7)


@pytest.fixture
def inputs(rng):
    return rng.normal(0.3 * ROWS.tasks[:, None], size=(SIZES.sum(), 2))


def test_each_task_is_scored_once_and_never_beside_its_own_expert(rng):
    folds = draw_folds(ROWS, rng)
    assert sorted(np.concatenate([fold.rows for fold in folds])) == list(range(SIZES.sum()))
    for fold in folds:
        assert not fold.sources[ROWS.tasks[fold.rows]].any()
        assert fold.sources[fold.gated].all()


def test_the_population_predicts_as_a_dense_model_of_the_other_tasks(inputs, rng):
    y = inputs[:, 0] + np.sin(ROWS.tasks) + 0.5 * rng.normal(size=len(inputs))
    likelihood, basis = Interval(tail=1e3), LinearBasis()
    optimiser = Optimiser.start(
        likelihood, inputs, ROWS, Observations.of(interval_targets(y, y)), basis, 1, rng
    )
    fit, folds = SampleFit.of(optimiser), draw_folds(ROWS, rng)
    found = HeldOutMember.of(fit, folds).population_densities([likelihood], np.ones(1))[0, 0]

    (prior,), noise = optimiser.priors, optimiser.dispersions.values[0]
    Kt, phi = prior.loadings @ prior.loadings.T + np.diag(prior.private), basis.features(inputs).phi
    K = Kt[np.ix_(ROWS.tasks, ROWS.tasks)] * (phi @ phi.T) + noise * np.eye(len(y))
    expected = []
    for fold in folds:
        seen, rows = np.flatnonzero(fold.sources[ROWS.tasks]), fold.rows
        gains = np.linalg.solve(K[np.ix_(seen, seen)], K[np.ix_(seen, rows)]).T
        variances = K[rows, rows] - (gains * K[np.ix_(rows, seen)]).sum(axis=1)
        expected.append(norm.logpdf(y[rows], gains @ y[seen], np.sqrt(variances)))
    assert_allclose(found, np.concatenate(expected), atol=1e-8)


def test_the_gate_reads_each_held_out_task_as_it_would_a_new_one(inputs, rng):
    ones = np.ones(len(inputs))
    gate, folds = fit_gate(inputs, ROWS, ones, rng, ROWS.totals(ones)), draw_folds(ROWS, rng)
    densities = [rng.random((len(fold.rows), len(fold.gated))) for fold in folds]
    found = HeldOutGate.of(gate, inputs, folds).gated(densities, 0.5, np.array([3.0]))[0]
    expected = []
    for fold, of_fold in zip(folds, densities, strict=True):
        tasks = ROWS.tasks[fold.rows]
        for own in (tasks == task for task in dict.fromkeys(tasks)):
            ratios = 0.5 * gate[fold.gated].log_ratios(inputs[fold.rows[own]])
            weights = weigh_rows("mixture", read_batch("mixture", ratios, 3.0), ratios)
            expected.append(np.log((weights * of_fold[own]).sum(axis=1)))
    assert_allclose(found, np.concatenate(expected), atol=1e-3)
