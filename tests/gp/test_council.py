"""Councils, against a loop over every expert."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax, softmax
from scipy.stats import norm

from tutelage.gp import council
from tutelage.gp.basis import Basis
from tutelage.gp.council import convene, convene_with_labels, delegates
from tutelage.gp.experts import Experts, signs_of
from tutelage.gp.mixing import RULES, read_batch, weigh_rows
from tutelage.gp.probit import Sites
from tutelage.gp.propagation import Layout
from tutelage.gp.settling import settle
from tutelage.gp.steps import Steps
from tutelage.gp.task_prior import TaskPrior


def labels_of(inputs, angles, classes=2):
    along = inputs[:, 0] * np.cos(angles) + inputs[:, 1] * np.sin(angles)
    return np.digitize(along, norm.ppf(np.arange(1, classes) / classes))


def fan(sources, classes, rng):
    """Source j lies around (a, 0) and draws its boundary at the angle a, from −1.5 to 1.5."""
    angles = np.linspace(-1.5, 1.5, sources)
    tasks = np.repeat(np.arange(sources), rng.integers(10, 60, sources))
    inputs = rng.normal(np.outer(angles[tasks], [1, 0]))
    basis, layout = (
        Basis(inputs[:: len(inputs) // 14], np.full(2, 0.7), 0.5),
        Layout(tasks, sources),
    )
    prior = TaskPrior(np.column_stack([np.full(sources, 1.5), angles]), np.full(sources, 0.4))
    posteriors = tuple(
        settle(basis.features(inputs), layout, signs, prior, Sites.initial(signs), 20).posterior
        for signs in signs_of(labels_of(inputs, angles[tasks], classes), classes)
    )
    return Experts(Steps.none(), basis, posteriors), angles


def batch_near(angle, angles, rng):
    inputs = rng.normal([angle, 0], size=(100, 2))
    return inputs, norm.logpdf(inputs[:, :1], angles)


def exact_blend(experts, inputs, weights):
    features = experts.features(inputs)
    blend = np.zeros((len(inputs), experts.classes))
    for j in range(experts.sources):
        chances = []
        for posterior in experts.posteriors:
            variance = np.diag(features.phi @ posterior.covariances[j] @ features.phi.T)
            variance = variance + features.unexplained * posterior.prior.variances[j]
            chances.append(norm.cdf(features.phi @ posterior.means[j] / np.sqrt(1 + variance)))
        chances = np.array([1 - chances[0], chances[0]] if len(chances) == 1 else chances)
        blend += (weights[:, j] * chances / chances.sum(axis=0)).T
    return blend


def errors(rule, experts, inputs, log_ratios):
    log_weights = read_batch(rule, log_ratios)
    expected = exact_blend(experts, inputs, weigh_rows(rule, log_weights, log_ratios))
    return np.abs(convene(experts, log_weights).predict(inputs, rule, log_ratios) - expected)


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
    seated = convene(experts, read_batch("batch", batch_near(0.8, angles, rng)[1]))
    assert seated.covariances.shape[1] < len(seated.sources) < 50


def test_among_many_sources_a_known_task_is_exact(many, rng):
    (experts, _), inputs, own = many, rng.normal(size=(20, 2)), np.arange(150) == 77
    seated = convene(experts, np.where(own, 0.0, -np.inf))
    found = seated.predict(inputs, "mixture", np.zeros((20, 150)))
    assert_allclose(found, exact_blend(experts, inputs, np.tile(own, (20, 1))))


@pytest.fixture(scope="module")
def very_many():
    return fan(600, 2, np.random.default_rng(0))


@pytest.mark.parametrize("rule", ["mixture", "batch"])
def test_among_very_many_sources_a_few_delegates_stand_for_the_rest(rule, very_many, rng):
    experts, angles = very_many
    inputs, log_ratios = batch_near(0.8, angles, rng)
    log_weights = read_batch(rule, log_ratios)
    expected = exact_blend(experts, inputs, weigh_rows(rule, log_weights, log_ratios))
    seated = convene(experts, delegates(experts, log_weights))
    assert len(seated.sources) < 100
    assert np.abs(seated.predict(inputs, rule, log_ratios) - expected).mean() < 0.025


def test_a_source_of_great_weight_keeps_it_among_the_delegates(very_many):
    weights = np.where(np.arange(600) == 77, 0.4, 0.6 / 599)
    assert np.exp(delegates(very_many[0], np.log(weights)))[77] == pytest.approx(0.4, abs=0.02)


def test_one_label_weighs_known_experts_by_bayes_rule(rng):
    experts, _ = fan(5, 2, rng)
    row, prior = np.array([[0.2, 1.5]]), softmax(rng.normal(size=5))
    chances = exact_blend(experts, np.repeat(row, 5, axis=0), np.eye(5))[:, 1]
    seated = convene_with_labels(experts, np.log(prior), row, np.ones((1, 1)), known=True)
    expected = prior * chances / (prior @ chances)
    assert_allclose(np.exp(seated.log_weights), expected[seated.sources], atol=2e-3)


@pytest.mark.parametrize("labels", [20, 400])
def test_among_many_sources_labels_overrule_a_mistaken_gate_as_if_all_heard_them(
    labels, many, rng, monkeypatch
):
    experts, angles = many
    inputs, log_weights = rng.normal(size=(labels + 300, 2)), log_softmax(angles)
    truth = labels_of(inputs, -1.2)

    def loss():
        signs = signs_of(truth[:labels], 2)
        seated = convene_with_labels(experts, log_weights, inputs[:labels], signs, known=False)
        chances = seated.predict(inputs[labels:], "batch", np.zeros((300, 150)))
        return -np.log(chances[np.arange(300), truth[labels:]]).mean()

    short = loss()
    monkeypatch.setattr(council, "LEAST_HEARERS", 150)
    monkeypatch.setattr(council, "MOST_HEARERS", 150)
    assert short < loss() + 0.03
