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
from tutelage.gp.mixture.members import Member, MemberWeights
from tutelage.gp.mixture.settings import PredictionSettings
from tutelage.gp.observations import Observations, TaskRows
from tutelage.gp.training.final_ep import Convergence, fit_experts
from tutelage.gp.training.held_out import choose
from tutelage.gp.training.kernel_fit import (
    KernelFit,
    learn_kernel,
    learn_with_context,
    redraw_basis,
)
from tutelage.gp.training.relevance import input_relevance
from tutelage.gp.training.sources import Sample, Sources
from tutelage.models.engines.meta import MetaEngine
from tutelage.models.engines.novelty import NoveltyTest
from tutelage.preprocessing.training import Training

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
    settings, latents = PredictionSettings(), training.table.outcome.latents
    targets = likelihood.targets(training.labels, latents)
    observations = Observations(targets, training.weights, training.offsets)[order]
    sources = Sources(training.inputs.astype(np.float32)[order], rows, observations)
    measured = np.flatnonzero(training.table.encoder.numeric)
    centres = np.array(
        [
            centre_of(sources.inputs[own][:, measured], settings.median_prior_rows)
            for own in rows.positions()
        ]
    )
    context = Context(measured, centres.astype(float))
    points = _most_points(options.n_basis, rows.count, latents)
    rank = min(options.task_rank, rows.count)

    with stages("Fitting", 4) as done:
        sample = Sample.draw(sources, rng)
        plain = learn_kernel(
            likelihood,
            sample.inputs,
            sample.rows,
            sample.observations,
            measured=measured,
            rank=rank,
            points=points,
            rng=rng,
        )
        done()
        fits = [plain]
        if options.context and rows.count > 1 and len(measured):
            inputs = context.extend(sample.inputs, centres[sample.tasks][sample.rows.tasks])
            fits.append(learn_with_context(plain, inputs, measured, points, rng))
        done()
        novelty = NoveltyTest.learn(training, [order[own] for own in rows.positions()], rng)
        gate, weight = None, 0.0
        if rows.count > 1:
            gate = fit_gate(sources.inputs, rows, rng)
            choice = choose(fits, gate[sample.tasks], rng)
            gate, weight = replace(gate, prior_rows=choice.prior_rows), choice.context_weight
        weight = 1.0 if fits[1:] and options.context != "auto" else weight
        done()
        fits, seen = fits[: 1 + bool(weight)], [sources]
        if weight:
            seen.append(
                replace(sources, inputs=context.extend(sources.inputs, centres[rows.tasks]))
            )
        tolerance = 0.0 if options.n_basis else POINT_TOLERANCE * len(sample.inputs) / len(order)
        bases = [redraw_basis(fit, points, rng, tolerance=tolerance) for fit in fits]
        results = Parallel(options.n_jobs, prefer="threads")(
            delayed(fit_experts)(*arguments, sample.tasks, options.max_iter)
            for arguments in zip(fits, bases, seen, strict=True)
        )

    members = tuple(
        Member(experts, context if k else None) for k, (experts, _) in enumerate(results)
    )
    weights = np.array([1 - weight, weight])[: len(members)]
    member_weights = MemberWeights(weights, weights, np.eye(len(members))[0])
    return MetaEngine(
        Ensemble(members, member_weights, gate, settings),
        novelty,
        _relevance(fits, measured, weight),
        Convergence.of_all([convergence for _, convergence in results]),
    )


def _relevance(fits: list[KernelFit], measured: Indices, weight: float) -> Array:
    """An input seen in context counts toward the input itself."""
    plain = input_relevance(fits[0])
    if not weight:
        return plain
    owners = np.append(np.arange(len(plain)), measured)
    return (1 - weight) * plain + weight * np.bincount(owners, input_relevance(fits[1]))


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
