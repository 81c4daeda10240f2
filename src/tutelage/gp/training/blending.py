"""Choosing how the members are blended, from how they predict rows and tasks held out."""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.mixture.gate import Gate
from tutelage.gp.mixture.members import GATED, MemberWeights, as_gated
from tutelage.gp.training import held_out
from tutelage.gp.training.held_out import HeldOutGate, HeldOutMember
from tutelage.gp.training.sample_fit import SampleFit
from tutelage.gp.training.sources import Sources
from tutelage.gp.training.stacking import Resamples

LEAST_WEIGHT = 0.06  # below this, a member does not repay its cost
# Few sources say little of which member is best. So the weights are shrunk, as if by so many more
# sources, toward the kernel's gated experts, which assume the least.
PRIOR_TASKS = 3.5
LEAST_GATED = 0.02  # those keep this much, so that labels can still turn to a source
ROW_GROUPS = 40  # resampled in place of tasks, for the weights of known tasks


@dataclass(frozen=True)
class Candidate:
    fit: SampleFit
    has_kernel: bool = False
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
    known = _pruned(resamples.stack(np.array(logs))[:, None])[:, 0]
    return _of_kept(known, as_gated(known), as_gated(known), likelihoods, [1.0] * len(known))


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

    experts = [m.expert_densities(own) for m, own in zip(members, likelihoods, strict=True)]
    has_kernel, has_context = np.array([(c.has_kernel, c.has_context) for c in candidates]).T
    densities = [np.array(fold) for fold in zip(*experts, strict=True)]
    gates = HeldOutGate.of(gate[sample.tasks], sample.inputs, folds)
    gate = gates.tuned(gate, [fold[has_kernel].mean(axis=0) for fold in densities], resamples)

    def stacked(allowed: Mask, prior_rows: Array | None) -> Array:
        gated = gates.gated([fold[:, None] for fold in densities], gate.temperature, prior_rows)
        logs, weights = np.stack([gated[:, 0], fresh], axis=1), np.zeros((len(candidates), 2))
        weights[allowed] = resamples.stack(logs[allowed].reshape(-1, len(rows))).reshape(-1, 2)
        prior, kernels = np.zeros_like(weights), allowed & has_kernel
        prior[kernels, GATED] = resamples.stack(logs[kernels, GATED])
        telling = _telling_tasks(logs[allowed, GATED], sample.rows.tasks[rows])
        weights = _pruned(telling * weights + PRIOR_TASKS * prior)
        lacking = max(LEAST_GATED - weights[kernels, GATED].sum(), 0.0)
        weights[np.argmax(prior[:, GATED]), GATED] += lacking
        shares: Array = weights / weights.sum()
        return shares

    allowed = np.ones(len(candidates), dtype=bool)
    allowed[0] = not (always_context and has_context.any())
    batch, alone = stacked(allowed, np.array([gate.prior_rows])), stacked(~has_context, None)

    own, own_resamples = _known_rows(sample, rng)
    logs = [c.fit.left_out(one, own) for c, one in zip(candidates, likelihoods, strict=True)]
    known = np.zeros(len(candidates))
    known[allowed] = _pruned(own_resamples.stack(np.array(logs)[allowed])[:, None])[:, 0]
    return _of_kept(known, batch, alone, list(likelihoods), list(widenings)), gate


def _telling_tasks(log_densities: Array, tasks: Indices) -> float:
    """Kish's effective number of tasks, where each counts by how far the members differ on it."""
    sizes = np.maximum(np.bincount(tasks), 1)
    means = np.array([np.bincount(tasks, logs) / sizes for logs in log_densities])
    gaps = np.ptp(means, axis=0) + 1e-9 * (np.bincount(tasks) > 0)
    return float(gaps.sum() ** 2 / (gaps @ gaps))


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
    """Half way to the best: the final basis is finer than the sample's, and needs less correction."""
    best = resamples.average_best(log_densities, np.arange(len(log_densities), dtype=float))
    return fit.calibrations[int(best / 2)]


def _known_rows(sample: Sources, rng: np.random.Generator) -> tuple[Indices, Resamples]:
    rows = rng.permutation(len(sample.inputs))[: held_out.SCORED_ROWS]
    groups = np.arange(len(rows)) % ROW_GROUPS
    return rows, Resamples.draw(groups, sample.observations.weights[rows], rng)


def _pruned(weights: Array) -> Array:
    """Shares of shape (members, ways), without the members, or the ways, that have too little."""
    shares = weights / weights.sum()
    heavy = (shares.sum(axis=1, keepdims=True) >= LEAST_WEIGHT) & (shares >= LEAST_WEIGHT / 3)
    kept: Array = shares * heavy / shares[heavy].sum()
    return kept


def _of_kept(
    known: Array, batch: Array, alone: Array, likelihoods: list[Likelihood], widenings: list[float]
) -> Blend:
    kept = np.union1d([0], np.flatnonzero(known + batch.sum(axis=1) + alone.sum(axis=1)))
    weights = MemberWeights(known[kept], batch[kept], alone[kept])
    return Blend(kept, weights, [likelihoods[k] for k in kept], [widenings[k] for k in kept])
