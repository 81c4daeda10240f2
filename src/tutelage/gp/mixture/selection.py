"""Choosing the active experts for one task, and conditioning them on its labels."""

from dataclasses import replace
from math import ceil

import numpy as np
from scipy.special import log_softmax

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.bases.base import Features
from tutelage.gp.inference.conditioning import condition, condition_together
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.gaussians import Gaussians
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.linalg import add_to_diagonal
from tutelage.gp.mixture.settings import PredictionSettings
from tutelage.gp.observations import Observations
from tutelage.gp.sampling import chunks

VAGUE = 1e4  # a latent variance under which a label speaks for itself


def active_experts(
    experts: Experts, log_weights: Array, settings: PredictionSettings
) -> tuple[Indices, Gaussians]:
    """The sources whose normalised weight is worth the work, and their experts."""
    weights, count = np.exp(log_weights), len(log_weights)
    few = count <= settings.few_sources
    least = settings.least_weight if few else settings.light_share / count
    sources = np.flatnonzero(weights > least)
    exact = few | (weights[sources] >= settings.heavy_weight)
    groups = np.where(exact, np.cumsum(exact) - 1, exact.sum())
    grouped = [sources[groups == group] for group in range(groups.max() + 1)]
    averaged = [group[:: ceil(len(group) / settings.most_averaged)] for group in grouped]
    return sources, experts.gaussians(sources, groups, averaged)


def spread_sources(experts: Experts, most: int) -> Indices:
    """At most `most` sources, taken evenly in order of intercept."""
    order, count = (
        np.argsort(experts.posteriors[0].means[:, -1], kind="stable"),
        min(most, experts.sources),
    )
    return np.sort(order[((np.arange(count) + 0.5) * len(order) / count).astype(int)])


def alike(experts: Experts, sources: Indices, settings: PredictionSettings) -> Gaussians:
    """These sources' experts, which share one covariance unless they are few."""
    if len(sources) <= settings.few_sources:
        return experts.exactly(sources)
    averaged = sources[:: ceil(len(sources) / settings.most_averaged)]
    return experts.gaussians(sources, np.zeros_like(sources), [averaged])


def sample_sources(experts: Experts, log_weights: Array, settings: PredictionSettings) -> Array:
    """Among very many sources, log weights on a few that stand for the rest without bias.

    They are a systematic sample, taken in order of intercept so that it is stratified.
    """
    if len(log_weights) <= settings.many_sources:
        return log_weights
    order = np.argsort(experts.posteriors[0].means[:, -1], kind="stable")
    inclusion = np.minimum(settings.sampled_sources * np.exp(log_weights[order]), 1.0)
    picked = np.diff(np.floor(np.cumsum(inclusion) + 0.5), prepend=0.0) > 0
    thinned = np.full(len(order), -np.inf)
    thinned[order[picked]] = log_softmax(log_weights[order[picked]] - np.log(inclusion[picked]))
    return thinned


def to_condition(
    experts: Experts,
    log_weights: Array,
    features: Features,
    observations: Observations,
    settings: PredictionSettings,
    *,
    new: bool,
) -> tuple[Indices, Gaussians]:
    """The sources whose experts will see a task's labels, and those experts beforehand."""
    sources = shortlist(experts, log_weights, features, observations, settings)
    return sources, perturbed(experts, sources, settings) if new else experts.exactly(sources)


def shortlist(
    experts: Experts,
    log_weights: Array,
    features: Features,
    observations: Observations,
    settings: PredictionSettings,
) -> Indices:
    """The sources worth conditioning: the best by gate weight times a rough likelihood."""
    affordable = settings.conditioning_work // len(features)
    most = min(max(affordable, settings.least_conditioned), settings.most_conditioned)
    candidates = np.flatnonzero(np.isfinite(log_weights))
    if len(candidates) <= most:
        return candidates
    scores = log_weights.copy()
    means = np.array([posterior.means for posterior in experts.posteriors])
    variances = np.array([posterior.prior.private for posterior in experts.posteriors])[..., None]
    dispersions = experts.dispersions.values[:, None]
    for rows in chunks(len(features), variances.size):
        part, labels = features[rows], observations[rows].for_components()
        latent = means @ part.phi.T + labels.offsets
        if part.prior_means is not None:
            latent += part.prior_means[:, None]
        tilt = experts.likelihood.tilt(labels.targets, latent, variances, dispersions)
        scores += tilt.log_normaliser.sum(axis=(0, 2))
    return np.argsort(-scores, kind="stable")[:most]


def perturbed(experts: Experts, sources: Indices, settings: PredictionSettings) -> Gaussians:
    """A new task as a copy of each source, with a private part of its own added."""
    copies = experts.exactly(sources)
    private = np.array([posterior.prior.private[sources] for posterior in experts.posteriors])
    add_to_diagonal(copies.covariances, private[..., None])
    copies.covariances[..., -1, -1] += (
        settings.copy_level * private / experts.basis.intercept_scale**2
    )
    return copies


def changed(
    experts: Experts,
    before: Gaussians,
    features: Features,
    observations: Observations,
    settings: PredictionSettings,
) -> Gaussians:
    """One component as it may have become: with a new private part, and at another level.

    Levels change by any amount, so that prior widens to reach where the labels point together.
    """
    after = replace(before, covariances=before.covariances.astype(float))
    private = np.array([posterior.prior.private.mean() for posterior in experts.posteriors])
    add_to_diagonal(after.covariances, private[:, None, None])
    labels = observations.for_components()
    means = before.at(features)[0] + labels.offsets
    given = labels.targets, means, np.full(means.shape, VAGUE), before.dispersions[:, None]
    precisions, shifts = experts.likelihood.first_site(*given)
    jumps = (shifts - precisions * means).sum(axis=-1) / (precisions.sum(axis=-1) + 1 / VAGUE)
    variances = settings.change_deviation**2 + jumps**2 * (1 - 1 / len(features))
    after.covariances[..., -1, -1] += variances / experts.basis.intercept_scale**2
    return after


def conditioned(
    likelihood: Likelihood,
    gaussians: Gaussians,
    features: Features,
    observations: Observations,
    settings: PredictionSettings,
) -> tuple[Gaussians, Array, Array]:
    """The components once they have seen the labels, and two log scores of each.

    The first is its evidence. The second can be compared between likelihoods: one class against the
    rest counts a label many times, so with many classes it is the labels' leave-one-out density.
    """
    update = condition_together if len(features) > settings.many_labels else condition
    updates = [
        update(
            likelihood,
            gaussians.for_latents(block),
            features.for_latents(block),
            observations.for_latents(block),
            settings.ep_tolerance,
            settings.ep_sweeps,
        )
        for block in likelihood.blocks(len(gaussians.means))
    ]
    blocks = [update.after for update in updates]
    after = replace(
        gaussians,
        means=np.concatenate([block.means for block in blocks]),
        covariances=np.concatenate([block.covariances for block in blocks]),
        groups=blocks[0].groups,
    )
    log_evidence = np.sum([update.log_evidence for update in updates], axis=0)
    if not likelihood.splits_classes(len(gaussians.means)):
        return after, log_evidence, log_evidence
    means, variances = np.concatenate([update.cavities for update in updates], axis=1)
    targets, dispersions = observations.for_components().targets, gaussians.dispersions[:, None]
    left_out = likelihood.log_density(targets, means, variances, dispersions)
    return after, log_evidence, left_out @ observations.weights
