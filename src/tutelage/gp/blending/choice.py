"""Choosing how the members are blended, from how they predict rows and tasks held out."""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.gp.blending import held_out
from tutelage.gp.blending.held_out import HeldOutGate, HeldOutMember
from tutelage.gp.blending.sample_fit import SampleFit
from tutelage.gp.blending.stacking import Resamples
from tutelage.gp.blending.weighing import Weigher
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.mixture.gate import Gate
from tutelage.gp.mixture.members import MemberWeights, as_gated
from tutelage.gp.training.sources import Sources

# Past so many rows a member is costly, and must gain this much for each further one, up to a limit.
GAIN_FOR_ROW, MOST_GAIN, FREE_ROWS = 2e-9, 1.5e-3, 100_000
ROW_GROUPS = 40  # resampled in place of tasks, for the weights of known tasks


@dataclass(frozen=True)
class Candidate:
    fit: SampleFit
    has_kernel: bool = False
    has_context: bool = False
    has_trees: bool = False


@dataclass(frozen=True)
class Blend:
    """Everything but `kept` is of the members that are kept."""

    kept: Indices  # positions among the candidates; the first always is
    weights: MemberWeights
    likelihoods: list[Likelihood]
    widenings: list[float]


def blend_for_one_source(
    candidates: list[Candidate], sample: Sources, all_rows: int, rng: np.random.Generator
) -> Blend:
    rows, resamples = _known_rows(sample, rng)
    likelihoods = []
    for fit in (candidate.fit for candidate in candidates):
        logs = [fit.left_out(option, rows) for option in fit.calibrations]
        likelihoods.append(_calibrated(fit, np.array(logs), resamples))
    logs = [c.fit.left_out(own, rows) for c, own in zip(candidates, likelihoods, strict=True)]
    known = _weigher(candidates, resamples, all_rows).for_known(
        np.array(logs), np.ones(len(logs), bool)
    )
    return _of_kept(known, as_gated(known), as_gated(known), likelihoods, [1.0] * len(known))


def blend_for_sources(
    candidates: list[Candidate],
    sample: Sources,
    all_rows: int,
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
        logs = np.stack([gated[:, 0], fresh], axis=1)
        return weigher.for_new(logs, allowed, sample.rows.tasks[rows])

    weigher = _weigher(candidates, resamples, all_rows)
    allowed = np.ones(len(candidates), dtype=bool)
    allowed[0] = not (always_context and has_context.any())
    batch, alone = stacked(allowed, np.array([gate.prior_rows])), stacked(~has_context, None)

    own, own_resamples = _known_rows(sample, rng)
    logs = [c.fit.left_out(one, own) for c, one in zip(candidates, likelihoods, strict=True)]
    known = _weigher(candidates, own_resamples, all_rows).for_known(np.array(logs), allowed)
    return _of_kept(known, batch, alone, list(likelihoods), list(widenings)), gate


def _weigher(candidates: list[Candidate], resamples: Resamples, all_rows: int) -> Weigher:
    has_kernel, has_trees = np.array([(c.has_kernel, c.has_trees) for c in candidates]).T
    least_gain = float(np.clip(GAIN_FOR_ROW * (all_rows - FREE_ROWS), 0.0, MOST_GAIN))
    kernel = candidates[0].fit.optimiser
    thresholds = len(kernel.basis.thresholds) / kernel.observations.targets.size
    return Weigher(resamples, has_kernel, has_trees, thresholds, least_gain)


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
    """Half way to the best, since the final basis is finer and needs less correction."""
    best = resamples.average_best(log_densities, np.arange(len(log_densities), dtype=float))
    return fit.calibrations[int(best / 2)]


def _known_rows(sample: Sources, rng: np.random.Generator) -> tuple[Indices, Resamples]:
    rows = rng.permutation(len(sample.inputs))[: held_out.SCORED_ROWS]
    groups = np.arange(len(rows)) % ROW_GROUPS
    return rows, Resamples.draw(groups, sample.observations.weights[rows], rng)


def _of_kept(
    known: Array, batch: Array, alone: Array, likelihoods: list[Likelihood], widenings: list[float]
) -> Blend:
    kept = np.union1d([0], np.flatnonzero(known + batch.sum(axis=1) + alone.sum(axis=1)))
    weights = MemberWeights(known[kept], batch[kept], alone[kept])
    return Blend(kept, weights, [likelihoods[k] for k in kept], [widenings[k] for k in kept])
