"""Seeded problems for every learner, each with a loss computed from SciPy's densities alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from tutelage import teaching as t


@dataclass
class Case:
    learner: Any
    target: Any
    loss: Any  # of a list of examples
    pool: Any
    options: dict

    def rows(self, indices, examples=None):
        examples = self.pool if examples is None else examples
        indices = np.array(indices, dtype=int)
        if isinstance(examples, tuple):
            return tuple(part[indices] for part in examples)
        return examples[indices]


def spd(rng, d):
    root = rng.normal(size=(d, d))
    return root @ root.T / d + 0.2 * np.eye(d)


def bernoulli(rng, rows):
    (a, b), p = rng.uniform(0.3, 8, 2), rng.uniform(0.05, 0.95)

    def loss(x):
        return -stats.beta.logpdf(p, a + x.sum(), b + len(x) - x.sum())

    return Case(t.BetaBernoulli(a, b), p, loss, rng.integers(2, size=rows), {})


def categorical(rng, rows):
    alpha, target = rng.uniform(0.3, 5, 3), rng.dirichlet([2, 2, 2])

    def loss(x):
        return -stats.dirichlet.logpdf(target, alpha + np.bincount(x, minlength=3))

    return Case(t.DirichletCategorical(alpha), target, loss, rng.integers(3, size=rows), {})


def poisson(rng, rows):
    shape, rate, target = rng.uniform(0.3, 5, 3)

    def loss(x):
        return -stats.gamma.logpdf(target, shape + x.sum(), scale=1 / (rate + len(x)))

    return Case(t.GammaPoisson(shape, rate), target, loss, rng.poisson(3, rows), {})


def exponential(rng, rows):
    shape, rate, target = rng.uniform(0.3, 5, 3)

    def loss(x):
        return -stats.gamma.logpdf(target, shape + len(x), scale=1 / (rate + x.sum()))

    return Case(t.GammaExponential(shape, rate), target, loss, rng.exponential(size=rows), {})


def normal_mean(rng, rows):
    (mean, target), cov, noise = rng.normal(size=(2, 2)), spd(rng, 2), spd(rng, 2)

    def loss(x):
        after = np.linalg.inv(np.linalg.inv(cov) + len(x) * np.linalg.inv(noise))
        centre = after @ (np.linalg.solve(cov, mean) + np.linalg.solve(noise, x.sum(axis=0)))
        return -stats.multivariate_normal.logpdf(target, centre, after)

    learner = t.NormalMean(mean, cov, noise, bounds=(-1.5, 1.5))
    return Case(learner, target, loss, rng.uniform(-1.5, 1.5, (rows, 2)), {})


def gaussian_loss(mean, kappa, dof, scale, target):
    def loss(x):
        k, centre = kappa + len(x), (kappa * np.array(mean) + x.sum(axis=0)) / (kappa + len(x))
        after = scale + x.T @ x + kappa * np.outer(mean, mean) - k * np.outer(centre, centre)
        of_mean = stats.multivariate_normal.logpdf(target[0], centre, target[1] / k)
        return -of_mean - stats.invwishart.logpdf(target[1], dof + len(x), after)

    return loss


def gaussian(rng, rows):
    prior = rng.normal(size=2), rng.uniform(0.3, 3), rng.uniform(1.2, 5), 3 * spd(rng, 2)
    target = rng.normal(size=2), spd(rng, 2)
    learner, pool = t.NormalInverseWishart(*prior), rng.normal(size=(rows, 2))
    return Case(learner, target, gaussian_loss(*prior, target), pool, {})


def naive_bayes(rng, rows):
    of_class, of_word = rng.uniform(0.5, 3, 3), rng.uniform(0.5, 3, (3, 2))
    target = rng.dirichlet([1, 2, 3]), rng.dirichlet([2, 2], 3)

    def loss(examples):
        counts, labels = examples
        total = stats.dirichlet.logpdf(target[0], of_class + np.bincount(labels, minlength=3))
        for c in range(3):
            total += stats.dirichlet.logpdf(target[1][c], of_word[c] + counts[labels == c].sum(0))
        return -total

    pool = rng.poisson(1.5, (rows, 2)), rng.integers(3, size=rows)
    return Case(t.NaiveBayes(of_class, of_word), target, loss, pool, {"word_cost": 0.1})


def regression(rng, rows):
    (mean, target), cov, noise = rng.normal(size=(2, 2)), spd(rng, 2), rng.uniform(0.2, 2)

    def loss(examples):
        X, y = examples
        after = np.linalg.inv(np.linalg.inv(cov) + X.T @ X / noise)
        centre = after @ (np.linalg.solve(cov, mean) + X.T @ y / noise)
        return -stats.multivariate_normal.logpdf(target, centre, after)

    learner = t.BayesianRegression(mean, cov, noise, max_norm=1.5, max_response=3)
    pool = rng.uniform(-1, 1, (rows, 2)), rng.uniform(-3, 3, rows)
    return Case(learner, target, loss, pool, {})


def threshold(rng, rows):
    target, x = rng.uniform(-0.9, 1.9), rng.uniform(-1, 2, rows)

    def loss(examples):
        x, labels = examples
        low, high = x[labels < 0].max(initial=-1), x[labels > 0].min(initial=2)
        return np.log(high - low) if low < target <= high else np.inf

    return Case(t.Threshold(-1, 2), target, loss, (x, np.where(x >= target, 1, -1)), {})


def model_choice(rng, rows):
    models = [stats.norm(rng.normal(), rng.uniform(0.6, 1.5)) for _ in range(3)]
    prior = rng.dirichlet([3, 3, 3])

    def loss(x):
        joint = np.log(prior) + [model.logpdf(x).sum() for model in models]
        return logsumexp(joint) - joint[1]

    return Case(t.ModelChoice(models, prior, (-2, 2)), 1, loss, rng.uniform(-2, 2, rows), {})


def concepts(rng, rows):
    table, items = np.unique(rng.integers(2, size=(30, 7)), axis=0), rng.integers(7, size=rows)

    def loss(examples):
        return np.log((table[:, examples[0]] == examples[1]).all(axis=1).sum())

    return Case(t.ConceptClass(table), 3, loss, (items, table[3, items]), {})


MAKERS = {
    maker.__name__: maker
    for maker in (
        *(bernoulli, categorical, poisson, exponential, normal_mean, gaussian),
        *(naive_bayes, regression, threshold, model_choice, concepts),
    )
}


@pytest.fixture(params=MAKERS)
def kind(request):
    return request.param


@pytest.fixture
def make():
    return lambda kind, seed, rows=6: MAKERS[kind](np.random.default_rng(seed), rows)


@pytest.fixture
def gaussian_oracle():
    return gaussian_loss
