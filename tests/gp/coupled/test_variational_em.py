from functools import partial

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.stats import norm

from tutelage.gp.coupled import e_step
from tutelage.gp.coupled.bound import converged_bound
from tutelage.gp.coupled.hyperparameters import Space
from tutelage.gp.coupled.multinomial import log_likelihood
from tutelage.gp.coupled.variational_em import Objective, learn

SPACES = [Space(2, 3, ard, priors) for ard in (True, False) for priors in (True, False)]
spaces = pytest.mark.parametrize("space", SPACES, ids=repr)


@pytest.fixture
def tight(monkeypatch):
    monkeypatch.setattr(e_step, "_TOLERANCE", 1e-7)


def somewhere(space):
    start = space.start()
    return start + 0.4 * np.random.default_rng(1).normal(size=len(start))


def input_covariance(inputs, hyper):
    scaled = inputs / hyper.length_scales
    return hyper.amplitude * np.exp(-cdist(scaled, scaled, "sqeuclidean") / 2)


@spaces
@pytest.mark.parametrize("n_tasks", [3, 1])
def test_the_gradient_agrees_with_central_differences(sources, space, n_tasks, tight):
    space = Space(2, n_tasks, space.ard, space.priors)
    objective = Objective(sources._replace(tasks=sources.tasks % n_tasks), space)
    vector, step = somewhere(space), 1e-4
    differences = [
        (objective(vector + nudge)[0] - objective(vector - nudge)[0]) / (2 * step)
        for nudge in step * np.eye(len(vector))
    ]
    np.testing.assert_allclose(objective(vector)[1], differences, atol=1e-5)


def test_the_bound_is_the_printed_formula_at_its_maximum(sources, tight):
    inputs, tasks, signs = sources
    hyper = SPACES[0].unpack(somewhere(SPACES[0]))
    kx = input_covariance(inputs, hyper)
    k = kx * hyper.correlation[np.ix_(tasks, tasks)]
    root_k, root_kx = (np.linalg.cholesky(c + 1e-12 * np.eye(30)) for c in (k, kx))

    def experts(white):
        return white @ white / 2 - norm.logcdf(signs * (root_k @ white)).sum()

    def gate(white):
        value, slopes = log_likelihood(tasks, root_kx @ white.reshape(30, 3))
        return white @ white / 2 - value, white - (root_kx.T @ slopes).ravel()

    log_det_k, log_det_kx = (np.linalg.slogdet(np.eye(30) + c)[1] for c in (k, kx))
    least = minimize(experts, np.zeros(30)).fun + minimize(gate, np.zeros(90), jac=True).fun
    expected = -least - log_det_k / 2 - 3 * log_det_kx / 2
    assert converged_bound(sources, hyper).value == pytest.approx(expected, abs=1e-6)


def test_the_e_step_never_falls_and_ends_where_plain_updates_do(sources, monkeypatch, tight):
    hyper = SPACES[0].unpack(SPACES[0].start())._replace(amplitude=8.0)
    precision, _ = e_step.noisy_precision(input_covariance(sources.inputs, hyper))
    likelihood, start = partial(log_likelihood, sources.tasks), np.zeros((30, 3))

    plain = [e_step.assess(start, precision, likelihood)]
    for _ in range(400):
        plain.append(e_step.assess(plain[-1].noisy + plain[-1].change, precision, likelihood))
    fast = []
    for steps in range(25):
        monkeypatch.setattr(e_step, "_MAX_STEPS", steps)
        fast.append(e_step.converge(start, precision, likelihood))

    for path in (plain, fast):
        assert np.diff([means.value for means in path]).min() > -1e-12
    np.testing.assert_allclose(fast[-1].noisy, plain[-1].noisy, atol=1e-6)
    assert np.abs(plain[25].noisy - plain[-1].noisy).max() > 1e-5


@spaces
def test_the_bound_never_falls(sources, space):
    _, climb = learn(sources, space, max_steps=200)
    first = -Objective(sources, space)(space.start())[0]
    assert climb.converged
    assert np.diff([first, *climb.bounds]).min() >= 0
    assert climb.bounds[-1] > first + 1


def test_learning_finds_the_task_whose_labels_are_reversed(sources):
    kt = learn(sources, SPACES[0], max_steps=200)[0].correlation
    assert kt[0, 1] > 0 > max(kt[0, 2], kt[1, 2])


def test_the_start_is_as_documented():
    space = Space(9, 4, ard=True, priors=True)
    amplitude, length_scales, kt = space.unpack(space.start())
    np.testing.assert_allclose([amplitude, *length_scales], [1] + 9 * [3])
    np.testing.assert_allclose(kt, (1 + np.eye(4)) / 2)
