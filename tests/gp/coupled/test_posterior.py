from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.stats import norm

from tutelage.gp.coupled.learning import Space, learn

NEW = np.array([[0.3, -0.2], [-1.0, 1.0], [2.0, 0.5], [0.4, -0.1]])


@pytest.fixture
def posterior(sources):
    return learn(sources, Space(2, 3, ard=True, priors=True), max_steps=200)[0]


def kernel(posterior, inputs):
    scaled = inputs / posterior.length_scales
    return np.exp(-cdist(scaled, scaled, "sqeuclidean") / 2)


def kronecker_moments(posterior, sources):
    """Means and variances (row, task) of every expert at every row, the source rows first.

    The prior is the whole of Kt ⊗ Kx, in which only the labelled values meet a likelihood.
    """
    inputs = np.vstack([sources.inputs, NEW])
    prior = posterior.amplitude * np.kron(posterior.correlation, kernel(posterior, inputs))
    values, vectors = np.linalg.eigh(prior)
    root = vectors * np.sqrt(values.clip(0))
    labelled = root[sources.tasks * len(inputs) + np.arange(len(sources.tasks))]
    signed = sources.signs[:, None] * labelled

    def loss(white):
        z = signed @ white
        return white @ white / 2 - norm.logcdf(z).sum(), white - norm.pdf(z) / norm.cdf(z) @ signed

    means = root @ minimize(loss, np.zeros(len(root)), jac=True).x
    covariance = root @ np.linalg.solve(np.eye(len(root)) + labelled.T @ labelled, root.T)
    return means.reshape(3, -1).T, covariance.diagonal().reshape(3, -1).T


def test_experts_equal_the_kronecker_prior_with_unlabelled_values_marginalised(posterior, sources):
    means, variances = kronecker_moments(posterior, sources)
    expected = norm.cdf(means / np.sqrt(1 + variances))[-len(NEW) :]
    np.testing.assert_allclose(posterior.expert_chances(NEW), expected, atol=3e-4)


def test_disagreement_sums_the_gap_between_two_experts_over_both_tasks_rows(posterior, sources):
    f = kronecker_moments(posterior, sources)[0][: -len(NEW)]
    expected = [
        [np.abs(f[:, s] - f[:, t])[np.isin(sources.tasks, [s, t])].sum() for s in range(3)]
        for t in range(3)
    ]
    np.testing.assert_allclose(posterior.disagreement(), expected, rtol=2e-3)


def test_the_gate_is_a_gaussian_conditioned_on_the_noisy_scores(posterior):
    rows = len(posterior.inputs)
    inputs = np.vstack([posterior.inputs, NEW])
    joint = posterior.gate_amplitude * kernel(posterior, inputs) + np.eye(rows + 4)
    precision = np.linalg.inv(joint)
    covariance = np.linalg.inv(precision[rows:, rows:])
    means = -covariance @ precision[rows:, :rows] @ joint[:rows, :rows] @ posterior.gate_weights
    for found, expected in zip(posterior.gate_moments(NEW), (means, covariance), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-10)

    noise = np.random.default_rng(0).normal(size=(100_000, 4, 3))
    winners = np.argmax(means + np.sqrt(covariance.diagonal())[:, None] * noise, axis=2)
    counted = np.eye(3)[winners].mean(axis=0)
    np.testing.assert_allclose(np.exp(posterior.log_responsibilities(NEW)), counted, atol=0.005)


@pytest.mark.parametrize(
    ("field", "damage", "fault"),
    [
        ("amplitude", np.negative, "not positive"),
        ("gate_amplitude", np.negative, "not positive"),
        ("length_scales", np.zeros_like, "not positive"),
        ("tasks", np.flip, "not sorted"),
        ("tasks", lambda tasks: tasks + 1, "not sorted"),
        ("correlation", lambda kt: 2 * kt, "not a correlation"),
        ("correlation", np.tril, "not a correlation"),
        ("correlation", lambda kt: 2 * np.eye(3) - 1, "not a correlation"),
        ("gate_weights", lambda weights: weights[1:], "along row"),
    ],
)
def test_a_record_that_could_not_have_been_learned_is_refused(posterior, field, damage, fault):
    with pytest.raises(ValueError, match=fault):
        replace(posterior, **{field: damage(getattr(posterior, field))})
