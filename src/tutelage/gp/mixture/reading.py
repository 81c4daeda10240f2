"""Reading a task: choosing the experts that predict it, and conditioning them on its labels."""

from dataclasses import dataclass, field, replace
from math import ceil

import numpy as np
from scipy.special import log_softmax, logsumexp, softmax

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, add_to_diagonal, require_shapes
from tutelage.gp.bases.base import Features
from tutelage.gp.inference.condensing import Typical, under_pseudo_labels
from tutelage.gp.inference.conditioning import Update, condition, condition_together
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.gaussians import Gaussians
from tutelage.gp.likelihoods.base import Likelihood, NumericLikelihood
from tutelage.gp.mixture.members import Member
from tutelage.gp.mixture.settings import PredictionSettings
from tutelage.gp.rows import Observations
from tutelage.gp.sampling import chunks
from tutelage.gp.summaries import COARSENESS, rounded

VAGUE = 1e4  # a latent variance under which a label speaks for itself
LEAST_PRECISION = 10 / VAGUE
WILD = -20.0  # a log density, far into the heavy tails
NOISE_STEP, MOST_NOISE_STEPS = 3.0, 10  # of the dispersions that a changed task may have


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
        typical: Typical | None,
    ) -> tuple["ActiveExperts", float]:
        """After these labels, and the log evidence that weighs it against the other members.

        The task is either as was thought, or a changed copy of the likeliest component. Given
        `typical` features, along which pseudo-labels then lie, the result gives no row back.
        """
        given, likeliest = (features, observations, settings), np.argsort(self.log_weights)[-1:]
        copies = changed(experts, self.gaussians[likeliest], *given)
        # Each changed copy is far from the rest, and so cannot share their run of EP.
        found = [conditioned(experts.likelihood, own, *given) for own in (self.gaussians, *copies)]
        updates, log_evidence, log_scores = zip(*found, strict=True)
        chance, total = settings.change_chance, logsumexp(self.log_weights)
        of_copies = total + np.log(chance) - np.log(2) * np.arange(1, len(copies) + 1)
        log_priors = np.append(self.log_weights + np.log1p(-chance), of_copies)
        log_ratios = np.concatenate(log_evidence)
        score = logsumexp(log_priors + np.concatenate(log_scores))
        if typical is None:
            after = Gaussians.joined(*map(_after, updates))
        else:
            log_ratios = rounded(log_ratios - log_ratios.max(), COARSENESS)
            score, shares = rounded(score, COARSENESS), softmax(log_priors + log_ratios)
            means = np.hstack([np.vstack([u.means for u in own]) for own in updates])
            taus = np.hstack([np.vstack([u.sites.precision for u in own]) for own in updates])
            taus *= observations.weights
            before = Gaussians.joined(self.gaussians, *copies)
            after = under_pseudo_labels(before, means, shares, features.phi, shares @ taus, typical)
        log_weights = log_softmax(log_priors + log_ratios)
        copied = self.sources[likeliest] if self.gated else self.sources
        sources = np.append(self.sources, copied.repeat(len(copies)))
        active = replace(self, sources=sources, log_weights=log_weights, gaussians=after)
        active = active.at(np.flatnonzero(log_weights > np.log(settings.least_weight)))
        return active.pooled(settings.pooled_weight), float(score)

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
) -> list[Gaussians]:
    """One component as it may have become: at another level, with another function, or noisier.

    Levels change by any amount, so that prior widens to reach where the labels point together. The
    others widen to reach how the labels scatter about that.
    """
    labels = observations.for_components()
    means, doubts = before.at(features)
    means = means + labels.offsets
    likelihood, dispersions = experts.likelihood, before.dispersions[:, None]
    vague = np.full(means.shape, VAGUE)
    precisions, shifts = likelihood.first_site(labels.targets, means, vague, dispersions)
    # A zero, or any label that is open on one side, does not say how far off it lies.
    sharp = precisions > LEAST_PRECISION
    jumps = np.sum((shifts - precisions * means) * sharp, axis=-1)
    jumps /= np.sum(precisions * sharp, axis=-1) + 1 / VAGUE
    levels = settings.change_deviation**2 + jumps**2 * (1 - 1 / len(features))
    levels = rounded(levels, COARSENESS * levels)
    errors = shifts[sharp] / precisions[sharp] - means[sharp]
    scatter, is_scattered = 0.0, False
    if errors.size:
        scatter = (1.5 * np.median(np.abs(errors - np.median(errors)))) ** 2
        scatter = float(rounded(np.array(scatter), COARSENESS * scatter))
        usual = np.median(1 / precisions[sharp] + doubts[sharp])
        is_scattered = scatter > usual * (1 + 3 / np.sqrt(errors.size)) ** 2  # past its own error
    fits = likelihood.log_density(labels.targets, means, doubts, dispersions)
    is_wild = isinstance(likelihood, NumericLikelihood) and fits.min() < WILD

    def copy(variances: Array, noisier: float = 1.0) -> Gaussians:
        covariances = before.covariances.astype(float)
        add_to_diagonal(covariances, variances[:, None, None])
        covariances[..., -1, -1] += levels / experts.basis.intercept_scale**2
        return replace(before, covariances=covariances, dispersions=noisier * before.dispersions)

    priors = [posterior.prior for posterior in experts.posteriors]
    copies = [copy(np.array([prior.private.mean() for prior in priors]))]
    # Under heavy tails, one wild label would be evidence for whichever account is the vaguest.
    if settings.change_reach and (is_scattered or not is_wild):
        whole = np.array([prior.variances.mean() for prior in priors])
        whole = np.maximum(settings.change_reach * whole, scatter)
        steps = NOISE_STEP ** np.arange(MOST_NOISE_STEPS if is_scattered else 1)
        copies += [copy(whole, k) for k in steps if k == 1 or k * before.dispersions[0] < scatter]
    return copies


def conditioned(
    likelihood: Likelihood,
    gaussians: Gaussians,
    features: Features,
    observations: Observations,
    settings: PredictionSettings,
) -> tuple[list[Update], Array, Array]:
    """What the labels do to each block of latents, and two log scores of each component.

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
    log_evidence = np.sum([update.log_evidence for update in updates], axis=0)
    if not likelihood.splits_classes(len(gaussians.means)):
        return updates, log_evidence, log_evidence
    means, variances = np.concatenate([update.cavities for update in updates], axis=1)
    targets, dispersions = observations.for_components().targets, gaussians.dispersions[:, None]
    left_out = likelihood.log_density(targets, means, variances, dispersions)
    return updates, log_evidence, left_out @ observations.weights


def _after(updates: list[Update]) -> Gaussians:
    blocks = [update.after for update in updates]
    return replace(
        blocks[0],
        means=np.concatenate([block.means for block in blocks]),
        covariances=np.concatenate([block.covariances for block in blocks]),
        amplitudes=np.concatenate([block.amplitudes for block in blocks]),
    )
