"""The loadings' variational posterior, against the bound written out with dense matrices."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from tutelage.gp.bases.base import Features
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.ep import Sites
from tutelage.gp.inference.multi_task import joint_posterior
from tutelage.gp.inference.task_covariance import TaskParameters
from tutelage.gp.rows import TaskRows

BASIS = 4


class Regression:
    """Tasks with unit noise, of which half have one function and half its opposite."""

    def __init__(self, rng, tasks, size, height):
        self.rows = TaskRows(np.repeat(np.arange(tasks), size), tasks)
        self.phi = rng.normal(size=(tasks * size, BASIS))
        sides = np.where(self.rows.tasks < tasks / 2, height, -height)
        self.y = sides * self.phi.sum(axis=1) + rng.normal(size=len(self.phi))

    def solve(self, parameters):
        features = Features(self.phi, np.zeros(len(self.phi)))
        sites, unused = (
            Sites(np.ones((1, len(self.y))), self.y[None]),
            Dispersions.initial(self.rows.count),
        )
        return joint_posterior(features, self.rows, [parameters.prior()], unused, sites)[0][
            0
        ].solution

    def step(self, parameters):
        found = self.solve(parameters)
        return parameters.updated(found.loadings_gradient, found.loadings_curvature)

    def bound(self, parameters):
        """At the best posterior of the shared weights, and up to a constant."""
        prior, precision, shift, total = parameters.prior(), 0.0, 0.0, 0.0
        for task, own in enumerate(self.rows.positions()):
            phi, y = self.phi[own], self.y[own]
            noise = np.eye(len(y)) + prior.private[task] * phi @ phi.T
            B, inverse = prior.loadings[task], np.linalg.inv(noise)
            precision += np.kron(np.outer(B, B) + prior.doubts[task], phi.T @ inverse @ phi)
            shift += np.kron(B, phi.T @ inverse @ y)
            mean, doubt = parameters.means[task], parameters.doubts[task]
            divergence = mean @ mean + np.trace(doubt) - np.linalg.slogdet(doubt)[1]
            total -= y @ inverse @ y + np.linalg.slogdet(noise)[1] + divergence
        precision += np.eye(len(shift))
        total += shift @ np.linalg.solve(precision, shift) - np.linalg.slogdet(precision)[1]
        return total / 2


def settled(problem, rng, steps):
    parameters = TaskParameters.initial(problem.rows.count, 3, rng)
    for _ in range(steps):
        parameters = problem.step(parameters)
        yield parameters


def test_no_step_lowers_the_bound(rng):
    problem = Regression(rng, tasks=6, size=8, height=1.0)
    bounds = [problem.bound(parameters) for parameters in settled(problem, rng, 20)]
    assert np.diff(bounds).min() > -1e-9
    assert bounds[-1] > bounds[0] + 0.1


def test_the_gradient_is_the_bounds(rng, differences):
    problem = Regression(rng, tasks=6, size=8, height=1.0)
    *_, last = settled(problem, rng, 400)

    def log_posterior(logs):
        log_prior = norm.logpdf(logs, np.log([1.5, 0.5, 0.4, 0.4])).sum()
        return problem.bound(replace(last, logs=logs)) + log_prior

    found = problem.solve(last)
    gradient = last.gradient(found.loadings_gradient, found.private_gradient, np.zeros(6))
    assert_allclose(gradient[:4], differences(log_posterior, last.logs), atol=1e-3)


@pytest.mark.parametrize(("height", "low", "high"), [(0.0, -0.01, 0.01), (1.0, 0.2, 2.0)])
def test_small_tasks_get_loadings_only_for_a_real_division(rng, height, low, high):
    *_, last = settled(Regression(rng, tasks=60, size=3, height=height), rng, 40)
    loadings = last.prior().loadings[:, 1:]
    assert low < np.sqrt(np.mean(loadings**2)) < high


def test_widening_keeps_what_was_learned_of_each_task(rng):
    few, positions = TaskParameters.initial(2, 3, rng), np.array([1, 4])
    widened = few.widened(positions, 6).prior()
    assert_allclose(widened[positions].pairs, few.prior().pairs)
    assert_allclose(widened.doubts[0].diagonal(), [0, 0.16, 0.16])
