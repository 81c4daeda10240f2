"""What is made of one task: the experts that predict it, once they have seen its labels."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import log_softmax, logsumexp, softmax

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, require_shapes
from tutelage.gp.bases.base import Features
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.gaussians import Gaussians
from tutelage.gp.mixture import selection
from tutelage.gp.mixture.members import Member
from tutelage.gp.mixture.settings import PredictionSettings
from tutelage.gp.observations import Observations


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
        experts: Experts,
        features: Features,
        observations: Observations,
        settings: PredictionSettings,
    ) -> tuple["ActiveExperts", float]:
        """After these labels, and the log evidence that weighs it against the other members.

        The task is either as was thought, or a changed copy of the likeliest component.
        """
        given, likeliest = (
            (features, observations, settings),
            np.argsort(self.log_weights)[-1:],
        )
        before = self.gaussians, selection.changed(experts, self.gaussians[likeliest], *given)
        # The changed copy is far from the rest, and so cannot share their run of EP.
        found = [selection.conditioned(experts.likelihood, each, *given) for each in before]
        after, log_evidence, log_scores = zip(*found, strict=True)
        chance, total = settings.change_chance, logsumexp(self.log_weights)
        log_priors = np.append(self.log_weights + np.log1p(-chance), total + np.log(chance))
        log_weights = log_softmax(log_priors + np.concatenate(log_evidence))
        sources = np.append(self.sources, self.sources[likeliest]) if self.gated else self.sources
        active = replace(
            self, sources=sources, log_weights=log_weights, gaussians=Gaussians.joined(*after)
        ).at(np.flatnonzero(log_weights > np.log(settings.least_weight)))
        score = float(logsumexp(log_priors + np.concatenate(log_scores)))
        return active.pooled(settings.pooled_weight), score

    def at(self, components: Indices) -> "ActiveExperts":
        return replace(
            self,
            sources=self.sources[components] if self.gated else self.sources,
            log_weights=self.log_weights[components],
            gaussians=self.gaussians[components],
        )

    def pooled(self, least_weight: float = np.inf) -> "ActiveExperts":
        """With the mean of their covariances for all the components under this weight."""
        own, weights = self.gaussians, softmax(self.log_weights)
        light = weights < least_weight
        if not light.any():
            return self
        shares = np.bincount(own.groups, (weights + 1e-300) * light, own.covariances.shape[1])
        mean = np.einsum("g,lgab->lab", shares / shares.sum(), own.covariances)[:, None]
        covariances = np.concatenate([mean, own.covariances[:, own.groups[~light]]], axis=1)
        groups = np.cumsum(~light) * ~light
        return replace(self, gaussians=replace(own, covariances=covariances, groups=groups))


@dataclass(frozen=True)
class Reading:
    """All that was made of a task. Given this, a row's prediction depends on that row alone."""

    rule: str
    active: tuple[ActiveExperts, ...]
    twin: float = 0.0  # the chance that the task is a source's twin, for which the gate is right
    # The inputs that mark a gap in a column that the task never measures.
    unmeasured: Indices = field(default_factory=lambda: np.empty(0, dtype=np.intp))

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
