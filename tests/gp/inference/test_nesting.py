"""The two passes over the tree, against dense Gaussian algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tutelage.gp.inference.nesting import ROOT_VARIANCE, infer

OWNERS = [np.zeros(2, int), np.array([0, 0, 1, 1]), np.array([0, 0, 0, 1, 2, 2, 3])]
VARIANCES = np.array([1.5, 0.4, 0.2])
PRECISIONS = np.array([3.0, 0.5, 0.0, 8.0, 1.0, 20.0, 2.0])


def indicators():
    """For the root and each level, which effects each task has."""
    groups = [np.arange(7)]
    for owners in OWNERS[::-1]:
        groups.insert(0, owners[groups[0]])
    return [np.eye(own.max() + 1)[own] for own in groups]


def dense(precisions, shifts):
    parts = indicators()
    Z = np.hstack(parts)
    prior = np.repeat([ROOT_VARIANCE, *VARIANCES], [part.shape[1] for part in parts])
    covariance = np.linalg.inv(np.diag(1 / prior) + Z.T * precisions @ Z)
    return Z, covariance @ Z.T @ shifts, covariance


def solved(shifts):
    return infer(OWNERS, VARIANCES[None], PRECISIONS[None], shifts[..., None, :])


@pytest.fixture
def shifts():
    return PRECISIONS * np.random.default_rng(0).normal(size=7)


def test_every_effect_and_level_is_the_dense_posteriors(shifts):
    Z, mean, covariance = dense(PRECISIONS, shifts)
    levels = solved(shifts)
    assert_allclose(np.hstack([own.effect.mean[0] for own in levels]), mean)
    assert_allclose(np.hstack([own.effect.variance[0] for own in levels]), np.diag(covariance))
    assert_allclose(levels[-1].level.mean[0], Z @ mean)
    assert_allclose(levels[-1].level.variance[0], np.diag(Z @ covariance @ Z.T))


@pytest.mark.parametrize("task", range(7))
def test_a_cavity_is_the_parents_level_without_that_task(shifts, task):
    others = np.arange(7) != task
    Z, mean, covariance = dense(PRECISIONS * others, shifts * others)
    above, cavity = np.append(Z[task, :-7], np.zeros(7)), solved(shifts)[-1].cavity
    assert cavity.mean[0, task] == pytest.approx(above @ mean)
    assert cavity.variance[0, task] == pytest.approx(above @ covariance @ above)


def test_offsets_leave_the_variance_of_a_task_whose_parent_is_known():
    seen, Z = PRECISIONS > 0, np.hstack(indicators())
    prior = np.repeat([ROOT_VARIANCE, *VARIANCES], [1, 2, 4, 7])
    noise = np.divide(1, PRECISIONS, where=seen, out=np.zeros(7))
    left = np.eye(7) - solved(np.diag(PRECISIONS))[-1].offsets[:, 0].T
    variances = np.diag(left @ (Z * prior @ Z.T + np.diag(noise)) @ left.T)
    assert_allclose(variances[seen], VARIANCES[-1] + noise[seen])
