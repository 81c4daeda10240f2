import numpy as np
import pytest
from numpy.testing import assert_allclose

from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.multi_task import joint_posterior
from tutelage.gp.inference.sites import Sites
from tutelage.gp.prior.hyperpriors import TaskParameters, kernel_log_prior
from tutelage.gp.training.adam import Adam


def test_the_kernel_prior_agrees_with_central_differences(rng, differences):
    vector = rng.normal(size=5)
    expected = differences(lambda at: kernel_log_prior(at, 0.3)[0], vector)
    assert_allclose(kernel_log_prior(vector, 0.3)[1], expected, atol=1e-6)


@pytest.mark.parametrize("rank", [1, 3])
def test_the_task_prior_agrees_with_central_differences(rank, rng, differences):
    vector = rng.normal(size=2 + 4 * rank)
    expected = differences(lambda at: TaskParameters(at, rank).log_prior()[0], vector)
    assert_allclose(TaskParameters(vector, rank).log_prior()[1], expected, atol=1e-6)


def test_widening_keeps_what_was_learned_of_each_task(rng):
    few, positions = TaskParameters(rng.normal(size=2 + 2 * 3), 3), np.array([1, 4])
    widened = few.widened(positions, 6).prior()
    assert_allclose(widened[positions].loadings, few.prior().loadings)
    assert_allclose(widened[positions].private, few.prior().private)


def test_steps_on_the_loadings_never_lower_their_objective_and_reach_its_top(
    problem, rng, differences
):
    features, unused = problem.basis.features(problem.inputs), Dispersions.initial(4)
    sites = Sites(np.full((1, 30), 0.5), 0.8 * problem.signs[None])

    def solve(prior):
        return joint_posterior(features, problem.rows, [prior], unused, sites)[0][0]

    def objective(vector):
        at = TaskParameters(vector, 3)
        return solve(at.prior()).log_integral + at.log_prior()[0]

    parameters, values = TaskParameters(0.5 * rng.normal(size=2 + 4 * 3), 3), []
    for _ in range(60):
        values.append(objective(parameters.vector))
        solution = solve(parameters.prior()).solution
        parameters = parameters.with_best_loadings(
            solution.loadings_gradient, solution.loadings_curvature, parameters.loading_variances
        )
    assert np.diff(values).min() > -1e-10
    gradient = TaskParameters(differences(objective, parameters.vector), 3)
    assert_allclose(gradient.own[:, 1:], 0, atol=1e-3)


def test_adam_moves_coordinates_of_very_unequal_steepness_alike():
    adam, point, top = Adam(), np.zeros(2), np.array([1.0, -1.0])
    for rate in np.linspace(0.2, 0.01, 40):
        point += rate * adam.direction(np.array([1.0, 1e4]) * (top - point))
    assert_allclose(point, top, atol=0.05)
