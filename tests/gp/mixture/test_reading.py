"""Chosen experts, against a loop over every expert."""

from functools import partial
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax, softmax
from scipy.stats import norm

from tutelage.gp.bases.kernel import KernelBasis
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.ep import Sites, propagate
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.multi_task import joint_posterior
from tutelage.gp.inference.task_covariance import TaskCovariance
from tutelage.gp.likelihoods.classes import Probit, signs_of
from tutelage.gp.mixture import reading
from tutelage.gp.mixture.gate import RULES, read_batch, weigh_rows
from tutelage.gp.mixture.predictive import Components, PredictiveMixture
from tutelage.gp.mixture.settings import PredictionSettings
from tutelage.gp.rows import Observations, TaskRows

SETTINGS = PredictionSettings()


def labels_of(inputs, angles, classes=2):
    along = inputs[:, 0] * np.cos(angles) + inputs[:, 1] * np.sin(angles)
    return np.digitize(along, norm.ppf(np.arange(1, classes) / classes))


def fan(sources, classes, rng):
    """Source j lies around (a, 0) and draws its boundary at the angle a, from −1.5 to 1.5."""
    angles = np.linspace(-1.5, 1.5, sources)
    tasks = np.repeat(np.arange(sources), rng.integers(10, 60, sources))
    inputs = rng.normal(np.outer(angles[tasks], [1, 0]))
    basis, layout = (
        KernelBasis(inputs[:: len(inputs) // 14], np.full(2, 0.7), 0.5),
        TaskRows(tasks, sources),
    )
    prior = TaskCovariance.certain(
        np.column_stack([np.full(sources, 1.5), angles]), np.full(sources, 0.4)
    )
    observations = Observations.of(signs_of(labels_of(inputs, angles[tasks], classes), classes))
    sites, unused = Sites.at_baseline(Probit(), observations, 1.0), Dispersions.initial(sources)
    priors, features = [prior] * len(observations.targets), basis.features(inputs)
    model = partial(joint_posterior, features, layout, priors, unused)
    *_, last = islice(propagate(Probit(), observations, sites, model), 6)
    systems, phi = [joint.system for joint in last.posterior], features.phi
    posteriors = tuple(system.posterior(phi, system.sums(phi).solve()) for system in systems)
    return Experts(basis, Probit(), posteriors, unused), angles


def blend(experts, gaussians, weights, inputs):
    moments = gaussians.at(experts.basis.features(inputs))
    return PredictiveMixture((Components(Probit(), weights.T, *moments, 1.0),)).expectation()


def predicted(experts, log_weights, inputs, rule, log_ratios):
    sources, gaussians = reading.active_experts(experts, log_weights, SETTINGS)
    weights = weigh_rows(rule, log_weights[sources], log_ratios[:, sources])
    return blend(experts, gaussians, weights, inputs)


def batch_near(angle, angles, rng):
    inputs = rng.normal([angle, 0], size=(100, 2))
    return inputs, norm.logpdf(inputs[:, :1], angles)


def exact_blend(experts, inputs, weights):
    features = experts.basis.features(inputs)
    blend = np.zeros((len(inputs), max(2, len(experts.posteriors))))
    for j in range(experts.sources):
        chances = []
        for posterior in experts.posteriors:
            variance = np.diag(
                features.phi @ posterior.covariances_of(np.array([j]))[0] @ features.phi.T
            )
            variance = variance + features.unexplained * posterior.prior.variances[j]
            chances.append(norm.cdf(features.phi @ posterior.means[j] / np.sqrt(1 + variance)))
        chances = np.array([1 - chances[0], chances[0]] if len(chances) == 1 else chances)
        blend += (weights[:, j] * chances / chances.sum(axis=0)).T
    return blend


def errors(rule, experts, inputs, log_ratios):
    log_weights = read_batch(rule, log_ratios)
    expected = exact_blend(experts, inputs, weigh_rows(rule, log_weights, log_ratios))
    return np.abs(predicted(experts, log_weights, inputs, rule, log_ratios) - expected)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("rule", RULES)
def test_among_few_sources_the_blend_is_exact(rule, classes, rng):
    experts, angles = fan(5, classes, rng)
    assert errors(rule, experts, *batch_near(0.4, angles, rng)).max() < 1e-9


@pytest.fixture(scope="module")
def many():
    return fan(150, 2, np.random.default_rng(0))


@pytest.mark.parametrize("rule", RULES)
def test_among_many_sources_the_shortcuts_stay_near_the_exact_blend(rule, many, rng):
    experts, angles = many
    found = errors(rule, experts, *batch_near(0.8, angles, rng))
    assert found.mean() < 0.01
    assert found.max() < 0.05


def test_among_many_sources_the_shortcuts_save_most_of_the_work(many, rng):
    experts, angles = many
    log_weights = read_batch("batch", batch_near(0.8, angles, rng)[1])
    sources, gaussians = reading.active_experts(experts, log_weights, SETTINGS)
    assert gaussians.covariances.shape[1] < len(sources) < 50


def test_among_many_sources_a_known_task_is_exact(many, rng):
    (experts, _), inputs, own = many, rng.normal(size=(20, 2)), np.arange(150) == 77
    found = predicted(experts, np.where(own, 0.0, -np.inf), inputs, "mixture", np.zeros((20, 150)))
    assert_allclose(found, exact_blend(experts, inputs, np.tile(own, (20, 1))))


@pytest.fixture(scope="module")
def very_many():
    return fan(600, 2, np.random.default_rng(0))


@pytest.mark.parametrize("rule", ["mixture", "batch"])
def test_among_very_many_sources_a_sample_stands_for_the_rest(rule, very_many, rng):
    experts, angles = very_many
    inputs, log_ratios = batch_near(0.8, angles, rng)
    log_weights = read_batch(rule, log_ratios)
    expected = exact_blend(experts, inputs, weigh_rows(rule, log_weights, log_ratios))
    sampled = reading.sample_sources(experts, log_weights, SETTINGS)
    assert np.isfinite(sampled).sum() < 100
    assert np.abs(predicted(experts, sampled, inputs, rule, log_ratios) - expected).mean() < 0.025


def test_a_source_of_great_weight_keeps_it_in_the_sample(very_many):
    weights = np.where(np.arange(600) == 77, 0.4, 0.6 / 599)
    assert np.exp(reading.sample_sources(very_many[0], np.log(weights), SETTINGS))[
        77
    ] == pytest.approx(0.4, abs=0.02)


def test_the_evidence_of_one_label_is_its_predicted_probability(rng):
    experts, _ = fan(5, 2, rng)
    row = np.array([[0.2, 1.5]])
    chances = exact_blend(experts, np.repeat(row, 5, axis=0), np.eye(5))[:, 1]
    given = experts.basis.features(row), Observations.of(np.ones((1, 1))), SETTINGS
    _, log_evidence, _ = reading.conditioned(Probit(), experts.exactly(np.arange(5)), *given)
    assert_allclose(np.exp(log_evidence), chances, atol=2e-3)


@pytest.mark.parametrize("labels", [20, 400])
def test_with_a_shortlist_labels_overrule_a_mistaken_gate_as_if_every_expert_saw_them(
    labels, many, rng
):
    experts, angles = many
    inputs, log_weights = rng.normal(size=(labels + 300, 2)), log_softmax(angles)
    truth = labels_of(inputs, -1.2)
    given = (
        experts.basis.features(inputs[:labels]),
        Observations.of(signs_of(truth[:labels], 2)),
        SETTINGS,
    )

    def loss(sources):
        (update,), log_evidence, _ = reading.conditioned(
            Probit(), reading.perturbed(experts, sources, SETTINGS), *given
        )
        weights = np.tile(softmax(log_weights[sources] + log_evidence), (300, 1))
        return -np.log(
            blend(experts, update.after, weights, inputs[labels:])[np.arange(300), truth[labels:]]
        ).mean()

    shortlist = reading.shortlist(experts, log_weights, *given)
    assert len(shortlist) < 150
    assert loss(shortlist) < loss(np.arange(150)) + 0.03
