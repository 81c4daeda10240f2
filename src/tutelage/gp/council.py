"""The experts that one batch consults, each with the weight that the batch gives it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.conditioning import Beliefs, condition
from tutelage.gp.experts import Experts, class_probabilities
from tutelage.gp.linalg import add_to_diagonal, row_dots
from tutelage.gp.mixing import weigh_rows
from tutelage.gp.posterior import Posterior
from tutelage.gp.probit import probability

# Up to this many sources, every expert with any weight is evaluated exactly.
FEW_SOURCES = 32
NO_WEIGHT = 1e-12
# Among more, an expert with under this part of an equal share is left out, and those that are
# not heavy keep their own means but share one covariance, which is most of the work.
LIGHT, HEAVY = 0.05, 1 / 16

# A new task's class shares may differ from any source's: this is added to its intercept's variance.
INTERCEPT_VARIANCE = 0.25
PRIVATE_GAIN = 1.0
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
        features = self.experts.features(inputs)
        phi = features.phi
        variances = np.array([[row_dots(phi @ V, phi) for V in Vs] for Vs in self.covariances])
        noise = self.experts.amplitudes[:, self.sources, None] * features.unexplained
        variances = np.maximum(variances, 0.0)[:, self.groups] + noise
        return class_probabilities(probability(self.means @ phi.T, variances))

    def predict(self, inputs: Array, rule: str, log_ratios: Array) -> Array:
        """Class probabilities, of shape (rows, classes)."""
        weights = self.weights(rule, log_ratios)
        blended: Array = np.einsum("cji,ij->ic", self.opinions(inputs), weights)
        return blended


def convene(experts: Experts, log_weights: Array) -> Council:
    """The experts as they were fitted, given a normalised log weight for every source."""
    sources, groups = _seat(log_weights)
    members = [sources[groups == group] for group in range(groups.max() + 1)]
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
    most = int(np.clip(MOST_WORK // len(inputs), LEAST_HEARERS, MOST_HEARERS))
    hearers = np.argsort(-log_weights, kind="stable")[:most]
    hearers = hearers[np.isfinite(log_weights[hearers])]
    features = experts.features(inputs)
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


def _seat(log_weights: Array) -> tuple[Indices, Indices]:
    """Who is consulted, and which covariance each uses."""
    weights, sources = np.exp(log_weights), len(log_weights)
    few = sources <= FEW_SOURCES
    seated = np.flatnonzero(weights > (NO_WEIGHT if few else LIGHT / sources))
    exact = few | (weights[seated] >= HEAVY)
    return seated, np.where(exact, np.cumsum(exact) - 1, exact.sum())


def _beliefs(posterior: Posterior, offset: float, known: bool) -> Beliefs:
    """A known task is its own expert; a new one is a perturbed copy of a source's."""
    covariances = posterior.covariances.astype(float)
    if not known:
        add_to_diagonal(covariances, PRIVATE_GAIN * posterior.prior.private[:, None])
        covariances[:, -1, -1] += INTERCEPT_VARIANCE / offset**2
    return Beliefs(posterior.means, covariances, posterior.prior.variances)
