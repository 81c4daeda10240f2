"""Choosing how the members are blended, from how they predict rows and tasks held out."""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.mixture.gate import Gate
from tutelage.gp.mixture.members import GATED, POPULATION, MemberWeights, as_gated
from tutelage.gp.training import held_out
from tutelage.gp.training.held_out import HeldOutGate, HeldOutMember
from tutelage.gp.training.sample_fit import SampleFit
from tutelage.gp.training.sources import Sources
from tutelage.gp.training.stacking import Resamples

LEAST_WEIGHT = 0.04  # below this, a member does not repay its cost
LEAST_GATED = 0.02  # the sources' experts keep this much, so that labels can still turn to them
ROW_GROUPS = 40  # resampled in place of tasks, for the weights of known tasks


@dataclass(frozen=True)
class Candidate:
    fit: SampleFit
    has_kernel: bool = False  # only the kernel's experts differ enough to be worth gating
    has_context: bool = False


@dataclass(frozen=True)
class Blend:
    """Everything but `kept` is of the members that are kept."""

    kept: Indices  # positions among the candidates; the first always is
    weights: MemberWeights
    likelihoods: list[Likelihood]
    widenings: list[float]


def blend_for_one_source(
    candidates: list[Candidate], sample: Sources, rng: np.random.Generator
) -> Blend:
    rows, resamples = _known_rows(sample, rng)
    likelihoods = []
    for fit in (candidate.fit for candidate in candidates):
        logs = [fit.left_out(option, rows) for option in fit.calibrations]
        likelihoods.append(_calibrated(fit, np.array(logs), resamples))
    logs = [c.fit.left_out(own, rows) for c, own in zip(candidates, likelihoods, strict=True)]
    known = _pruned(resamples.stack(np.array(logs)))
    new = as_gated(known)
    return _of_kept(known, new, new, likelihoods, [1.0] * len(candidates))


def blend_for_sources(
    candidates: list[Candidate],
    sample: Sources,
    gate: Gate,
    rng: np.random.Generator,
    *,
    always_context: bool,
) -> tuple[Blend, Gate]:
    folds = held_out.draw_folds(sample.rows, rng)
    rows = np.concatenate([fold.rows for fold in folds])
    resamples = Resamples.draw(sample.rows.tasks[rows], sample.observations.weights[rows], rng)
    members = [HeldOutMember.of(candidate.fit, folds) for candidate in candidates]
    likelihoods, widenings, fresh = zip(*(_population(m, resamples) for m in members), strict=True)

    kernels = [k for k, candidate in enumerate(candidates) if candidate.has_kernel]
    experts = [members[k].expert_densities(likelihoods[k]) for k in kernels]
    gates = HeldOutGate.of(gate[sample.tasks], sample.inputs, folds)
    gate = gates.tuned(
        gate, [np.mean(fold, axis=0) for fold in zip(*experts, strict=True)], resamples
    )

    def stacked(allowed: Mask, prior_rows: Array | None) -> Array:
        logs = np.full((len(candidates), 2, len(rows)), np.nan)
        logs[:, POPULATION] = fresh
        for k, densities in zip(kernels, experts, strict=True):
            logs[k, GATED] = gates.gated(densities, gate.temperature, prior_rows)[0]
        used = allowed[:, None] & ~np.isnan(logs[..., 0])
        weights = np.zeros(used.shape)
        weights[used] = _pruned(resamples.stack(logs[used]))
        if not weights[:, GATED].any():
            weights[max(np.flatnonzero(used[:, GATED]), key=lambda k: weights[k].sum()), GATED] = (
                LEAST_GATED
            )
        shares: Array = weights / weights.sum()
        return shares

    has_context = np.array([candidate.has_context for candidate in candidates])
    allowed = np.ones(len(candidates), dtype=bool)
    allowed[0] = not (always_context and has_context.any())
    batch, alone = stacked(allowed, np.array([gate.prior_rows])), stacked(~has_context, None)

    own, own_resamples = _known_rows(sample, rng)
    logs = [c.fit.left_out(one, own) for c, one in zip(candidates, likelihoods, strict=True)]
    known = np.zeros(len(candidates))
    known[allowed] = _pruned(own_resamples.stack(np.array(logs)[allowed]))
    return _of_kept(known, batch, alone, list(likelihoods), list(widenings)), gate


def _population(member: HeldOutMember, resamples: Resamples) -> tuple[Likelihood, float, Array]:
    """The member's calibration and widening, and its population's log densities under them."""
    likelihood = member.fit.optimiser.likelihood
    if len(member.fit.calibrations) > 1:
        logs = member.population_densities(member.fit.calibrations, np.ones(1))[:, 0]
        likelihood = _calibrated(member.fit, logs, resamples)
    logs = member.population_densities([likelihood], held_out.WIDENINGS)[0]
    widening = np.exp(resamples.average_best(logs, np.log(held_out.WIDENINGS)[:, None]))
    return likelihood, float(widening[0]), member.population_densities([likelihood], widening)[0, 0]


def _calibrated(fit: SampleFit, log_densities: Array, resamples: Resamples) -> Likelihood:
    best = resamples.average_best(log_densities, np.arange(len(log_densities), dtype=float))
    return fit.calibrations[round(float(best))]


def _known_rows(sample: Sources, rng: np.random.Generator) -> tuple[Indices, Resamples]:
    rows = rng.permutation(len(sample.inputs))[: held_out.SCORED_ROWS]
    groups = np.arange(len(rows)) % ROW_GROUPS
    return rows, Resamples.draw(groups, sample.observations.weights[rows], rng)


def _pruned(weights: Array) -> Array:
    heavy = np.where(weights >= LEAST_WEIGHT, weights, 0.0)
    shares: Array = heavy / heavy.sum()
    return shares


def _of_kept(
    known: Array, batch: Array, alone: Array, likelihoods: list[Likelihood], widenings: list[float]
) -> Blend:
    kept = np.union1d([0], np.flatnonzero(known + batch.sum(axis=1) + alone.sum(axis=1)))
    weights = MemberWeights(known[kept], batch[kept], alone[kept])
    return Blend(kept, weights, [likelihoods[k] for k in kept], [widenings[k] for k in kept])
