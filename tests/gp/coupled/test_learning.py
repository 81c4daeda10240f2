from functools import partial

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.stats import norm

from tutelage.gp.coupled import evidence
from tutelage.gp.coupled.evidence import log_evidence
from tutelage.gp.coupled.learning import Objective, Space, learn
from tutelage.gp.coupled.multinomial import log_likelihood

SPACES = [Space(2, 3, ard, priors) for ard in (True, False) for priors in (True, False)]
spaces = pytest.mark.parametrize("space", SPACES, ids=repr)


@pytest.fixture
def tight(monkeypatch):
    monkeypatch.setattr(evidence, "_BOUND_TOLERANCE", 1e-7)
    monkeypatch.setattr(evidence, "_LAPLACE_TOLERANCE", 1e-10)


def somewhere(space):
    start = space.start()
    return start + 0.4 * np.random.default_rng(1).normal(size=len(start))


def kernel(inputs, hyper):
    scaled = inputs / hyper.length_scales
    return np.exp(-cdist(scaled, scaled, "sqeuclidean") / 2)


@spaces
@pytest.mark.parametrize("n_tasks", [3, 1])
def test_the_gradient_agrees_with_central_differences(sources, space, n_tasks, tight):
    space = Space(2, n_tasks, space.ard, space.priors)
    objective = Objective(sources._replace(tasks=sources.tasks % n_tasks), space, log_evidence)
    vector, step = somewhere(space), 1e-4
    differences = [
        (objective(vector + nudge)[0] - objective(vector - nudge)[0]) / (2 * step)
        for nudge in step * np.eye(len(vector))
    ]
    np.testing.assert_allclose(objective(vector)[1], differences, atol=1e-5)


def test_the_evidence_is_laplaces_for_the_experts_plus_the_printed_bound_for_the_gate(
    sources, tight
):
    inputs, tasks, signs = sources
    hyper = SPACES[0].unpack(somewhere(SPACES[0]))
    kx = hyper.gate_amplitude * kernel(inputs, hyper)
    k = hyper.amplitude * kernel(inputs, hyper) * hyper.correlation[np.ix_(tasks, tasks)]
    root_k, root_kx = (np.linalg.cholesky(c + 1e-12 * np.eye(30)) for c in (k, kx))

    def experts(white):
        return white @ white / 2 - norm.logcdf(signs * (root_k @ white)).sum()

    def gate(white):
        value, slopes = log_likelihood(tasks, root_kx @ white.reshape(30, 3))
        return white @ white / 2 - value, white - (root_kx.T @ slopes).ravel()

    mode, nudges = minimize(experts, np.zeros(30)), 1e-3 * np.eye(30)
    hessian = [
        [
            sum(s * t * experts(mode.x + s * a + t * b) for s in (1, -1) for t in (1, -1))
            for a in nudges
        ]
        for b in nudges
    ]
    laplace = -mode.fun - np.linalg.slogdet(np.array(hessian) / 4e-6)[1] / 2
    bound = (
        -minimize(gate, np.zeros(90), jac=True).fun - 1.5 * np.linalg.slogdet(np.eye(30) + kx)[1]
    )
    assert log_evidence(sources, hyper).value == pytest.approx(laplace + bound, abs=1e-4)


def test_the_experts_term_is_near_the_exact_evidence_where_the_bound_is_far():
    """Rows at one input share one latent value, so the evidence is an integral over it."""
    signs, amplitude = np.where(np.arange(40) < 38, 1.0, -1.0)[:, None], 4.0
    f, width = np.linspace(-10, 10, 2001, retstep=True)
    exact = np.log(width * norm.pdf(f, scale=amplitude**0.5) @ norm.cdf(signs * f).prod(axis=0))
    k = np.full((40, 40), amplitude)
    assert evidence.laplace_term(k, signs, signs).value == pytest.approx(exact, abs=0.02)
    assert evidence.variational_term(k, signs, partial(evidence.probit, signs)).value < exact - 0.5


def test_the_e_step_never_falls_and_ends_where_plain_updates_do(sources, monkeypatch):
    hyper = SPACES[0].unpack(SPACES[0].start())
    precision, _ = evidence.noisy_precision(8 * kernel(sources.inputs, hyper))
    likelihood, start = partial(log_likelihood, sources.tasks), np.zeros((30, 3))

    plain = [evidence.assess(start, precision, likelihood)]
    for _ in range(400):
        plain.append(evidence.assess(plain[-1].noisy + plain[-1].change, precision, likelihood))
    fast = []
    for steps in range(25):
        monkeypatch.setattr(evidence, "_MAX_STEPS", steps)
        fast.append(evidence.converge(start, precision, likelihood, 1e-7))

    for path in (plain, fast):
        assert np.diff([means.value for means in path]).min() > -1e-12
    np.testing.assert_allclose(fast[-1].noisy, plain[-1].noisy, atol=1e-6)
    assert np.abs(plain[25].noisy - plain[-1].noisy).max() > 1e-5


@spaces
def test_the_objective_never_falls(sources, space):
    _, climb = learn(sources, space, max_steps=200)
    first = -Objective(sources, space, log_evidence)(space.start())[0]
    assert climb.converged
    assert np.diff([first, *climb.values]).min() >= 0
    assert climb.values[-1] > first + 1


def test_learning_finds_the_task_whose_labels_are_reversed(sources):
    kt = learn(sources, SPACES[0], max_steps=200)[0].correlation
    assert kt[0, 1] > 0 > max(kt[0, 2], kt[1, 2])


def test_the_start_is_as_documented():
    space = Space(9, 4, ard=True, priors=True)
    *amplitudes, length_scales, kt = space.unpack(space.start())
    np.testing.assert_allclose([*amplitudes, *length_scales], [1, 1] + 9 * [3])
    np.testing.assert_allclose(kt, (1 + np.eye(4)) / 2)
