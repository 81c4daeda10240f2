"""The sharded sweeps, against EP on all the tasks at once."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tutelage.gp.bases.kernel import KernelBasis
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.ep import Sites, propagate
from tutelage.gp.inference.multi_task import joint_posterior
from tutelage.gp.inference.task_covariance import TaskParameters
from tutelage.gp.likelihoods.classes import Probit
from tutelage.gp.rows import Observations, TaskRows
from tutelage.gp.training import final_ep
from tutelage.gp.training import sources as sources_module
from tutelage.gp.training.final_ep import Start, fit_experts
from tutelage.gp.training.sources import LocalShards, Sources

SIZES = np.array([5, 120, 9, 40, 3, 200, 14, 70])
TASKS = np.arange(len(SIZES))


@pytest.fixture
def sources(rng):
    rows, inputs = TaskRows(np.repeat(TASKS, SIZES), len(SIZES)), rng.normal(size=(SIZES.sum(), 2))
    signs = np.sign(inputs[:, 0] + np.sin(rows.tasks) * inputs[:, 1] + rng.normal(size=len(inputs)))
    return Sources.of_all(inputs, rows, Observations.of(signs[None]))


def start_of(sources, *, with_sites):
    parameters = TaskParameters.initial(len(SIZES), 2, np.random.default_rng(1))
    sites = Sites.at_baseline(Probit(), sources.observations, 1.0) if with_sites else None
    dispersions = Dispersions.initial(len(SIZES))
    shared = np.ones((2, 26)) / 10
    return Start(Probit(), [parameters], [shared], dispersions, sources.observations, sites)


def features_of(sources):
    return KernelBasis(np.mgrid[-2:3, -2:3].reshape(2, -1).T, np.zeros(2), 0.5).features(
        sources.inputs
    )


def fitted(shards, start, sweeps=50, threads=None):
    return fit_experts(
        LocalShards(shards, threads), start, (features_of,) * 2, SIZES.sum(), sweeps, 1e3 * SIZES
    )


def test_it_reaches_the_fixed_point_of_ep(sources):
    start, features = start_of(sources, with_sites=True), features_of(sources)
    priors = [start.parameters[0].prior()]
    model = partial(joint_posterior, features, sources.rows, priors, start.dispersions)
    *_, last = islice(propagate(Probit(), sources.observations, start.sites, model), 40)
    found = fitted((sources,), start)
    assert found.convergence.converged
    # What is kept of the experts is within a fraction of their error of the exact ones.
    exact, kept = last.posterior[0].solution, found.posteriors[0].means[sources.rows.tasks]
    errors = ((features.phi * kept).sum(axis=1) - exact.mean) / np.sqrt(exact.variance)
    assert np.sqrt(np.mean(errors**2)) < 0.2


@pytest.mark.parametrize("with_sites", [True, False])
def test_shards_threads_and_features_found_anew_change_nothing(sources, with_sites, monkeypatch):
    start = start_of(sources, with_sites=with_sites)
    (whole,) = fitted((sources,), start).posteriors
    monkeypatch.setattr(sources_module, "LEAST_SHARD", 100)
    monkeypatch.setattr(final_ep, "FEATURE_BYTES", 0)
    shards = sources.shards()[::-1]
    with ThreadPoolExecutor(2) as threads:
        (parts,) = fitted(shards, start, threads=threads).posteriors
    assert len(shards) > 2
    assert_allclose(parts.prior.loadings, whole.prior.loadings, atol=1e-9)
    assert_allclose(parts.means, whole.means, atol=1e-9)
    assert_allclose(parts.covariances_of(TASKS), whole.covariances_of(TASKS), atol=1e-5)


def test_it_says_when_it_has_not_converged(sources):
    early = fitted((sources,), start_of(sources, with_sites=True), sweeps=2).convergence
    assert (early.converged, early.iterations) == (False, 2)


@pytest.mark.parametrize("with_sites", [True, False])
def test_once_it_says_so_more_sweeps_move_no_row_by_a_tenth_of_its_error(sources, with_sites):
    start, maps = start_of(sources, with_sites=with_sites), (features_of,) * 2
    shard, features = final_ep.Shard.of(sources, start, maps, SIZES.sum()), features_of(sources)
    means, is_done = [], []
    for _ in range(30):
        shard = shard.swept([shard.sums[0].solve()], start.step)
        shared = shard.sums[0].solve()
        found = shard.systems[0].solution(features.phi, shared)
        means.append(found.mean)
        is_done.append(shard.excess([shared]) < 0)
    errors = (means[is_done.index(True)] - found.mean) / np.sqrt(found.variance)
    assert np.sqrt(np.mean(errors**2)) < 0.1
