"""How far each source lies from the typical one, when all are asked about the same rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.mixture.ensemble import Ensemble
from tutelage.gp.mixture.members import Member
from tutelage.gp.mixture.predictive import Components, PredictiveMixture
from tutelage.gp.prior.basis import Features
from tutelage.gp.sampling import chunks

MOST_TYPICAL = 128  # among more sources, so many stand for all
STEP = 0.01  # in a latent value, for a slope by finite differences

Scale = Callable[[PredictiveMixture], Array]  # what is compared, of shape (rows, outputs)


@dataclass(frozen=True)
class SourcePredictions:
    """Some sources' predictions for the same rows: all the first source's, then the second's."""

    members: tuple[Components, ...]  # each as if it had all the weight
    weights: Array  # (members,)
    doubts: Array  # (members, latents, sources): the variance of the mean latent value of the rows

    @classmethod
    def of(cls, ensemble: Ensemble, sources: Indices, rows: Array) -> "SourcePredictions":
        used = np.flatnonzero(ensemble.weights.known)
        parts, doubts = zip(
            *(_asked(ensemble.members[k], sources, rows) for k in used), strict=True
        )
        return cls(parts, ensemble.weights.known[used], np.array(doubts))

    @classmethod
    def typical(cls, ensemble: Ensemble, rows: Array) -> "SourcePredictions":
        """Of all the sources, or of some at even steps in the order of their intercepts."""
        order = np.argsort(ensemble.members[0].experts.posteriors[0].means[:, -1], kind="stable")
        count = min(len(order), MOST_TYPICAL)
        places = ((np.arange(count) + 0.5) * len(order) / count).astype(np.intp)
        return cls.of(ensemble, order[places], rows)

    def levels(self, scale: Scale) -> Array:
        """Each source's mean over the rows, of shape (sources, outputs)."""
        blend = zip(self.members, self.weights, strict=True)
        return self._levels(scale, *(replace(part, weights=w * part.weights) for part, w in blend))

    def member_levels(self, scale: Scale) -> tuple[Array, Array]:
        """Those of each member alone, and their variances by the delta method."""
        levels = np.array([self._levels(scale, part) for part in self.members])
        variances = np.zeros_like(levels)
        for k, part in enumerate(self.members):
            for step, doubt in zip(STEP * np.eye(len(part.means)), self.doubts[k], strict=True):
                moved = replace(part, means=part.means + step[:, None, None])
                slopes = (self._levels(scale, moved) - levels[k]) / STEP
                variances[k] += slopes**2 * doubt[:, None]
        return levels, variances

    def _levels(self, scale: Scale, *parts: Components) -> Array:
        values = scale(PredictiveMixture(parts))
        means: Array = values.reshape(self.doubts.shape[-1], -1, values.shape[1]).mean(axis=1)
        return means


def source_effects(
    ensemble: Ensemble, typical: SourcePredictions, rows: Array, scale: Scale
) -> tuple[Array, Array]:
    """Each source's effect and its standard deviation, both of shape (sources, outputs)."""
    count, found = ensemble.sources, []
    for part in chunks(count, len(rows) * len(typical.members[0].means)):
        predictions = SourcePredictions.of(ensemble, np.arange(count)[part], rows)
        found.append((predictions.levels(scale)[None], *predictions.member_levels(scale)))
    levels, own_levels, own_variances = (np.hstack(arrays) for arrays in zip(*found, strict=True))
    effects = levels[0] - typical.levels(scale).mean(axis=0)
    # The members' disagreement counts as variance.
    apart = own_levels - own_levels.mean(axis=1, keepdims=True)
    apart -= np.tensordot(typical.weights, apart, 1)
    # About one part in count + 1 of a level's variance is common to all, and cancels. Of the rest:
    # Var(a_j − ā) = (1 − 2 / count) v_j + Σ v / count².
    own = own_variances * count / (count + 1)
    variances = (1 - 2 / count) * own + own.mean(axis=1, keepdims=True) / count + apart**2
    return effects, np.sqrt(np.maximum(np.tensordot(typical.weights, variances, 1), 0.0))


def _asked(member: Member, sources: Indices, rows: Array) -> tuple[Components, Array]:
    experts, context = member.experts, member.context
    if context is None:
        features = _with_mean(member.features(rows, np.empty(0)))
        width = len(experts.posteriors) * experts.basis.size**2
        groups = [(sources[part], features) for part in chunks(len(sources), width, least=1)]
    else:
        groups = [
            (j, _with_mean(member.features(rows, context.centres[j]))) for j in sources[:, None]
        ]
    moments = np.concatenate([experts.exactly(some).at(seen) for some, seen in groups], axis=2)
    means, variances = moments[..., :-1].reshape(2, len(experts.posteriors), 1, -1)
    dispersions = np.repeat(experts.dispersions.values[sources], len(rows))[None]
    part = Components(experts.likelihood, np.ones(dispersions.shape), means, variances, dispersions)
    return part, moments[1, ..., -1]


def _with_mean(features: Features) -> Features:
    """With one more row, the mean of the others, of which only the variance is wanted."""
    padded = features[np.append(np.arange(len(features)), 0)]
    padded.phi[-1], padded.unexplained[-1] = features.phi.mean(axis=0), 0.0
    return padded
