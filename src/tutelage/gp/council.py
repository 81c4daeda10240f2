"""The experts that one batch consults, each with the weight that the batch gives it."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.special import log_softmax

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.basis import Features
from tutelage.gp.conditioning import Beliefs, condition
from tutelage.gp.experts import Experts, class_probabilities
from tutelage.gp.linalg import add_to_diagonal, row_dots
from tutelage.gp.mixing import weigh_rows
from tutelage.gp.posterior import Posterior
from tutelage.gp.probit import probability, tilt
from tutelage.gp.sampling import chunks

# Up to this many sources, every expert with any weight is evaluated exactly.
FEW_SOURCES = 32
NO_WEIGHT = 1e-12
# Among more, an expert with under this part of an equal share is left out, and those that are
# not heavy keep their own means but share one covariance, which is most of the work.
LIGHT, HEAVY = 0.05, 0.2
MOST_AVERAGED = 16  # covariances, for the one that is shared
MANY_SOURCES, DELEGATES = 256, 48

# Labels are shown to at most this many experts, and to fewer as rows times experts passes the work.
MOST_HEARERS, LEAST_HEARERS, MOST_WORK = 128, 8, 20_000


@dataclass(frozen=True)
class Council:
    experts: Experts
    sources: Indices  # (members,)
    log_weights: Array  # (members,)
    means: Array  # (latents, members, basis)
    covariances: Array  # (latents, groups, basis, basis)
    groups: Indices  # (members,): which of the covariances each has

    def weights(self, rule: str, log_ratios: Array) -> Array:
        """Of shape (rows, members), from the gate's log ratios for all sources."""
        return weigh_rows(rule, self.log_weights, log_ratios[:, self.sources])

    def opinions(self, inputs: Array) -> Array:
        """Each member's probabilities, of shape (classes, members, rows)."""
        return class_probabilities(self._chances(inputs))

    def predict(self, inputs: Array, rule: str, log_ratios: Array) -> Array:
        """Class probabilities, of shape (rows, classes)."""
        chances, weights = self._chances(inputs), self.weights(rule, log_ratios)
        # With one latent, the chances need no normalising before they are blended.
        opinions = chances if len(chances) == 1 else class_probabilities(chances)
        return class_probabilities(np.einsum("cji,ij->ci", opinions, weights)).T

    def _chances(self, inputs: Array) -> Array:
        features = self.experts.features(inputs)
        phi = features.phi
        explained = np.array([[row_dots(phi @ V, phi) for V in Vs] for Vs in self.covariances])
        variances = self.experts.amplitudes[:, self.sources, None] * features.unexplained
        variances += np.maximum(explained, 0.0)[:, self.groups]
        return probability(self.means @ phi.T, variances)


def convene(experts: Experts, log_weights: Array) -> Council:
    """The experts as they were fitted, given a normalised log weight for every source."""
    sources, groups = _seat(log_weights)
    members = [sources[groups == group] for group in range(groups.max() + 1)]
    members = [group[:: ceil(len(group) / MOST_AVERAGED)] for group in members]
    means = [posterior.means[sources] for posterior in experts.posteriors]
    covariances = [
        [posterior.covariances[group].mean(axis=0, dtype=float) for group in members]
        for posterior in experts.posteriors
    ]
    return Council(
        experts, sources, log_weights[sources], np.array(means), np.array(covariances), groups
    )


def convene_with_labels(
    experts: Experts, log_weights: Array, inputs: Array, signs: Array, *, known: bool
) -> Council:
    """The experts once they have seen these labels, whose evidence multiplies their weights."""
    features = experts.features(inputs)
    hearers = _shortlist(experts, log_weights, features, signs)
    updates = [
        condition(_beliefs(posterior[hearers], experts.basis.offset, known), features, side)
        for posterior, side in zip(experts.posteriors, signs, strict=True)
    ]
    log_weights = log_softmax(log_weights[hearers] + sum(u.log_evidence for u in updates))
    seated = np.flatnonzero(log_weights > np.log(NO_WEIGHT))
    beliefs = [update.after for update in updates]
    return Council(
        experts,
        hearers[seated],
        log_weights[seated],
        np.array([belief.means[seated] for belief in beliefs]),
        np.array([belief.covariances[seated] for belief in beliefs]),
        np.arange(len(seated)),
    )


def delegates(experts: Experts, log_weights: Array) -> Array:
    """Among very many sources, log weights on a few that stand for the rest without bias.

    They are a systematic sample, taken in order of intercept so that it is stratified.
    """
    if len(log_weights) <= MANY_SOURCES:
        return log_weights
    order = np.argsort(experts.posteriors[0].means[:, -1], kind="stable")
    chances = np.minimum(DELEGATES * np.exp(log_weights[order]), 1.0)
    picked = np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0.0) > 0
    thinned = np.full(len(order), -np.inf)
    thinned[order[picked]] = log_softmax(log_weights[order[picked]] - np.log(chances[picked]))
    return thinned


def _seat(log_weights: Array) -> tuple[Indices, Indices]:
    """Who is consulted, and which covariance each uses."""
    weights, sources = np.exp(log_weights), len(log_weights)
    few = sources <= FEW_SOURCES
    seated = np.flatnonzero(weights > (NO_WEIGHT if few else LIGHT / sources))
    exact = few | (weights[seated] >= HEAVY)
    return seated, np.where(exact, np.cumsum(exact) - 1, exact.sum())


def _shortlist(experts: Experts, log_weights: Array, features: Features, signs: Array) -> Indices:
    """Who hears the labels: those that the gate and a glance at the labels favour together."""
    most = int(np.clip(MOST_WORK // len(features), LEAST_HEARERS, MOST_HEARERS))
    candidates = np.flatnonzero(np.isfinite(log_weights))
    if len(candidates) <= most:
        return candidates
    promise = log_weights.copy()
    for posterior, side in zip(experts.posteriors, signs, strict=True):
        for rows in chunks(len(features), len(promise)):
            means = features.phi[rows] @ posterior.means.T
            promise += tilt(side[rows, None], means, posterior.prior.private).log_chance.sum(axis=0)
    return np.argsort(-promise, kind="stable")[:most]


def _beliefs(posterior: Posterior, offset: float, known: bool) -> Beliefs:
    """A known task is its own expert; a new one is a perturbed copy of a source's."""
    covariances, private = posterior.covariances.astype(float), posterior.prior.private
    if not known:
        add_to_diagonal(covariances, private[:, None])
        # Class shares move most of all, so the intercept gains as much again as the whole kernel.
        covariances[:, -1, -1] += private / offset**2
    return Beliefs(posterior.means, covariances, posterior.prior.variances)
