"""Many small new tasks at once. Each gets what it would get alone, without the cost of a loop."""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from tutelage.gp.arrays import Array
from tutelage.gp.mixture.context import centre_of
from tutelage.gp.mixture.ensemble import LEAST_CHUNK, Ensemble
from tutelage.gp.mixture.gating import read_batch, weigh_rows
from tutelage.gp.mixture.predictive import Components, PredictiveMixture
from tutelage.gp.sampling import chunks


def predict_small_tasks(ensemble: Ensemble, tasks: Array) -> Iterator[PredictiveMixture]:
    """By the mixture rule, for inputs of shape (tasks, rows, inputs), in chunks of whole tasks."""
    count, rows, _ = tasks.shape
    experts, sources = ensemble.members[0].experts, ensemble.small_task_sources
    width = experts.basis.size + len(sources) * len(experts.posteriors)
    for part in chunks(count, rows * width, least=1 + LEAST_CHUNK // rows):
        yield PredictiveMixture(tuple(_components(ensemble, tasks[part])))


def _components(ensemble: Ensemble, tasks: Array) -> Iterator[Components]:
    rows, inputs = tasks.shape[1], tasks.reshape(-1, tasks.shape[2])
    shares, weights = (
        _source_shares(ensemble, tasks),
        ensemble.member_weights(None, "mixture", rows),
    )
    for index in np.flatnonzero(weights.any(axis=1)).tolist():
        member, (gated, fresh) = ensemble.members[index], weights[index]
        centres: Array = np.empty(0)
        if member.context is not None:
            measurements = tasks[..., member.context.measured].swapaxes(0, 1)
            centres = centre_of(measurements, ensemble.settings.median_prior_rows).repeat(rows, 0)
        features, parts = member.features(inputs, centres), []
        if gated:
            parts.append((ensemble.small_task_experts(index), gated * shares))
        if fresh and member.population is not None:
            levels = fresh * softmax(member.population.log_weights)[:, None]
            parts.append((member.population.gaussians, levels.repeat(len(inputs), axis=1)))
        for gaussians, own in parts:
            moments = *gaussians.at(features), gaussians.dispersions[:, None]
            yield Components(member.experts.likelihood, own, *moments)


def _source_shares(ensemble: Ensemble, tasks: Array) -> Array:
    """Of shape (sources, all the rows)."""
    inputs = tasks.reshape(-1, tasks.shape[2])
    if ensemble.gate is None:
        return np.ones((1, len(inputs)))
    gate = ensemble.gate[ensemble.small_task_sources]
    log_ratios = gate.log_ratios(inputs).reshape(*tasks.shape[:2], -1)
    log_weights = read_batch("mixture", log_ratios, gate.prior_rows, ensemble.settings)
    return weigh_rows("mixture", log_weights[..., None, :], log_ratios).reshape(len(inputs), -1).T
