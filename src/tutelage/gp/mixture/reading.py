"""What is made of one task: the experts that predict it, once they have seen its labels."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax, logsumexp, softmax

from tutelage.gp.arrays import Array, Indices, require, require_shapes
from tutelage.gp.inference.gaussians import Gaussians
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.mixture import selection
from tutelage.gp.mixture.members import Member
from tutelage.gp.mixture.settings import PredictionSettings
from tutelage.gp.observations import Observations
from tutelage.gp.prior.basis import Features


@dataclass(frozen=True)
class ActiveExperts:
    """One member's experts, or its population, as they stand for one task."""

    member: int
    weight: float
    centre: Array  # the task's, if the member has context
    sources: Indices  # (components,), or empty for the population, which the gate does not weigh
    log_weights: Array  # (components,)
    gaussians: Gaussians

    @property
    def gated(self) -> bool:
        return bool(len(self.sources))

    def conditioned(
        self,
        likelihood: Likelihood,
        features: Features,
        observations: Observations,
        settings: PredictionSettings,
    ) -> tuple["ActiveExperts", float]:
        """After these labels, and the log evidence that weighs it against the other members."""
        after, log_evidence, log_scores = selection.conditioned(
            likelihood, self.gaussians, features, observations, settings
        )
        log_weights = log_softmax(self.log_weights + log_evidence)
        kept = np.flatnonzero(log_weights > np.log(settings.least_weight))
        sources = self.sources[kept] if self.gated else self.sources
        active = replace(
            self, sources=sources, log_weights=log_weights[kept], gaussians=after[kept]
        )
        return active, float(logsumexp(self.log_weights + log_scores))


@dataclass(frozen=True)
class Reading:
    """All that was made of a task. Given this, a row's prediction depends on that row alone."""

    rule: str
    active: tuple[ActiveExperts, ...]

    def require_fits(self, members: tuple[Member, ...]) -> None:
        """Raise a ValueError unless it could be a reading by these members."""
        require(any(active.gated for active in self.active), "no source's expert is active")
        require(np.isclose(sum(active.weight for active in self.active), 1), "a weight is no share")
        for active in self.active:
            require(active.member < len(members), "no such member")
            experts, context = members[active.member].experts, members[active.member].context
            active.gaussians.require_sizes(len(experts.posteriors), experts.basis.size)
            require(np.isin(active.sources, range(experts.sources)).all(), "no such source")
            require_shapes(
                (active.centre, "measured"),
                (active.log_weights, "components"),
                (active.sources, "components" if active.gated else "none"),
                measured=0 if context is None else len(context.measured),
                components=len(active.gaussians),
            )


def reweighed(
    scored: list[tuple[ActiveExperts, float]], labels: float, settings: PredictionSettings
) -> tuple[ActiveExperts, ...]:
    """Weigh the members by their evidence too.

    No member is the truth, and a blend of them beats the best. So the evidence is tempered, the
    more so the more labels there are, lest chance alone hand one member all the weight.
    """
    priors, log_evidence = np.array([(active.weight, score) for active, score in scored]).T
    power = settings.evidence_power / np.sqrt(1 + labels / settings.tempering_labels)
    weights = np.maximum(softmax(np.log(priors) + power * log_evidence), settings.least_weight)
    return tuple(
        replace(active, weight=float(weight))
        for (active, _), weight in zip(scored, weights / weights.sum(), strict=True)
    )
