"""Fitting the default model: its members, the gate, and the test of novelty."""

from dataclasses import dataclass, replace

import numpy as np
from joblib import Parallel, delayed

from tutelage import _limits as limits
from tutelage._progress import stages
from tutelage.gp.arrays import Array, Indices
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.mixture.context import Context, centre_of
from tutelage.gp.mixture.ensemble import Ensemble
from tutelage.gp.mixture.gate import fit_gate
from tutelage.gp.mixture.members import Member
from tutelage.gp.mixture.settings import PredictionSettings
from tutelage.gp.observations import Observations, TaskRows
from tutelage.gp.training.blending import Candidate, blend_for_one_source, blend_for_sources
from tutelage.gp.training.final_ep import Convergence, fit_experts
from tutelage.gp.training.kernel_fit import learn_kernel, learn_with_context, redraw_basis
from tutelage.gp.training.relevance import input_relevance
from tutelage.gp.training.sample_fit import SampleFit
from tutelage.gp.training.sources import Sample, Sources
from tutelage.models.engines.meta import MetaEngine
from tutelage.models.engines.novelty import NoveltyTest
from tutelage.models.meta_gp.members import AdditiveMember, BoostedMember, KernelMember, Learned
from tutelage.preprocessing.training import Training

FADING_SHARE = 0.1  # of a typical source's rows, at which a batch has half of its context
LEAST_BOOSTED = 60  # rows
LEAST_POINTS, MOST_POINTS = 31, 127
POINT_TOLERANCE = 0.5  # points are added until the variance that they miss costs a quarter nat
COVARIANCE_BYTES = 2**30  # with many tasks and classes, the basis shrinks to stay within this


@dataclass(frozen=True)
class FitOptions:
    context: bool | str
    n_basis: int | None
    task_rank: int
    max_iter: int
    n_jobs: int | None


def fit_engine(
    training: Training, likelihood: Likelihood, options: FitOptions, rng: np.random.Generator
) -> MetaEngine:
    order = np.argsort(training.tasks, kind="stable")
    rows = TaskRows(training.tasks[order], len(training.table.tasks))
    targets = likelihood.targets(training.labels, training.table.outcome.latents)
    observations = Observations(targets, training.weights, training.offsets)[order]
    sources = Sources(training.inputs.astype(np.float32)[order], rows, observations)
    measured = np.flatnonzero(training.table.encoder.numeric)
    points, settings = _most_points(options.n_basis, rows.count, len(targets)), _settings(sources)

    with stages("Fitting", 6) as done:
        sample = Sample.draw(sources, rng)
        rank = min(options.task_rank, rows.count)
        given = likelihood, sample.inputs, sample.rows, sample.observations
        plain = learn_kernel(*given, measured=measured, rank=rank, points=points, rng=rng)
        kernels = [KernelMember(plain)]
        done()
        if options.context and rows.count > 1 and len(measured):
            context = _context(sources, measured, settings)
            inputs = context.extend(sample.inputs, context.centres[sample.tasks][sample.rows.tasks])
            fit = learn_with_context(plain, inputs, measured, points, rng)
            kernels.append(KernelMember(fit, context))
        done()
        learned: list[Learned] = [*kernels, AdditiveMember.learn(plain, measured, rng)]
        done()
        if len(sample.inputs) >= LEAST_BOOSTED:
            learned.append(BoostedMember.learn(plain, sample, rows.count, rng))
        done()
        novelty = NoveltyTest.learn(training, [order[own] for own in rows.positions()], rng)
        candidates = [Candidate(SampleFit.of(k.fit), True, k.context is not None) for k in kernels]
        candidates += [Candidate(SampleFit.of(other.fit)) for other in learned[len(kernels) :]]
        if rows.count == 1:
            blend, gate = blend_for_one_source(candidates, sample, rng), None
        else:
            gate = fit_gate(sources.inputs, rows, observations.weights, rng)
            always = options.context != "auto"
            blend, gate = blend_for_sources(candidates, sample, gate, rng, always_context=always)
        del candidates
        done()

        kept = [learned[k] for k in blend.kept]
        tolerance = 0.0 if options.n_basis else POINT_TOLERANCE * len(sample.inputs) / len(order)
        bases = [
            redraw_basis(one.fit, points, rng, tolerance=tolerance)
            if isinstance(one, KernelMember)
            else one.fit.basis
            for one in kept
        ]

        def finished(k: int) -> tuple[Member, Convergence]:
            seen = replace(sources, inputs=kept[k].seen(sources))
            experts, fresh, convergence = fit_experts(
                kept[k].fit, bases[k], seen, sample.tasks, options.max_iter
            )
            member = kept[k].member(replace(experts, likelihood=blend.likelihoods[k]), sources)
            if blend.weights.has_population[k]:
                population = fresh.population(experts.dispersions, blend.widenings[k])
                member = replace(member, population=population)
            return member, convergence

        results = Parallel(options.n_jobs, prefer="threads")(
            delayed(finished)(k) for k in range(len(kept))
        )

    members, convergences = zip(*results, strict=True)
    ensemble = Ensemble(members, blend.weights, gate, settings)
    relevance = _relevance(kernels, measured, ensemble.context_weight)
    return MetaEngine(ensemble, novelty, relevance, Convergence.of_all(list(convergences)))


def _settings(sources: Sources) -> PredictionSettings:
    """Where sources are small, the members were weighed on small batches, so those are trusted."""
    settings, sizes = PredictionSettings(), sources.rows.totals(sources.observations.weights)
    fading = np.clip(FADING_SHARE * np.median(sizes), 1.0, settings.fading_rows)
    return replace(settings, fading_rows=float(fading))


def _context(sources: Sources, measured: Indices, settings: PredictionSettings) -> Context:
    inputs, weights = sources.inputs, sources.observations.weights
    centres = [
        centre_of(inputs[own][:, measured], settings.median_prior_rows, weights[own])
        for own in sources.rows.positions()
    ]
    return Context(measured, np.array(centres, dtype=float))


def _relevance(kernels: list[KernelMember], measured: Indices, weight: float) -> Array:
    """An input seen in context counts toward the input itself."""
    plain = input_relevance(kernels[0].fit)
    if not weight:
        return plain
    owners = np.append(np.arange(len(plain)), measured)
    return (1 - weight) * plain + weight * np.bincount(owners, input_relevance(kernels[1].fit))


def _most_points(n_basis: int | None, tasks: int, latents: int) -> int:
    per_cell = 2 * 4 * tasks * latents  # bytes: two sets of experts, in single precision
    affordable = int(np.sqrt(COVARIANCE_BYTES / per_cell)) - 1
    points = n_basis or int(np.clip(affordable, LEAST_POINTS, MOST_POINTS))
    limits.require_at_most(
        per_cell * (points + 1) ** 2 // 2**20,
        limits.MODEL_BYTES // 2**20,
        f"MiB of experts for {tasks:,} tasks and {points:,} basis functions",
        "Lower n_basis, or merge tasks or classes.",
    )
    return points
