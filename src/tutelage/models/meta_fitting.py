"""Fitting the default model: both sets of experts, the gate, and the norms for novelty."""

from dataclasses import dataclass, replace

import numpy as np
from joblib import Parallel, delayed

from tutelage import _limits as limits
from tutelage._progress import stages
from tutelage.gp.arrays import Array, Indices
from tutelage.gp.context import centre_of
from tutelage.gp.drafts import Draft
from tutelage.gp.experts import Experts, signs_of
from tutelage.gp.gate import Gate, fit_gate
from tutelage.gp.holding_out import choose
from tutelage.gp.propagation import Layout
from tutelage.gp.relevance import input_relevance
from tutelage.models.base import Convergence
from tutelage.models.meta_engine import Context, MetaEngine
from tutelage.models.novelty import Norms
from tutelage.preprocessing.table_encoder import Training

LEAST_PIVOTS, MOST_PIVOTS = 31, 127
COVARIANCE_BYTES = 2**30  # with many tasks and classes, the basis shrinks to stay within this


@dataclass(frozen=True)
class Settings:
    context: bool | str
    n_basis: int | None
    task_rank: int
    max_iter: int
    n_jobs: int | None


def fit_engine(training: Training, settings: Settings, rng: np.random.Generator) -> MetaEngine:
    order = np.argsort(training.tasks, kind="stable")
    layout = Layout(training.tasks[order], len(training.vocabulary.tasks))
    inputs, labels = training.inputs.astype(np.float32)[order], training.labels[order]
    signs = signs_of(labels, len(training.vocabulary.classes.values))
    measured = np.flatnonzero(training.vocabulary.encoder.numeric)
    centres = np.array([centre_of(inputs[rows][:, measured]) for rows in layout.members()])
    pivots = _most_pivots(settings.n_basis, layout.count, len(signs))
    rank = min(settings.task_rank, layout.count)

    with stages("Fitting", 4) as done:
        plain = Draft.learn(
            inputs, layout, signs, measured=measured, rank=rank, pivots=pivots, rng=rng
        )
        done()
        has_context = settings.context and layout.count > 1 and len(measured)
        drafts = [plain, plain.with_context(measured, centres)] if has_context else [plain]
        done()
        norms = Norms.learn(training, [order[rows] for rows in layout.members()], rng)
        gate, weight = _gate_and_weight(drafts, labels, rng)
        weight = 1.0 if has_context and settings.context != "auto" else weight
        done()
        sets, convergence = _settle(drafts if weight else [plain], pivots, settings)

    context = Context(weight, measured, centres.astype(float), sets[1]) if weight else None
    relevance = _relevance(drafts, measured, weight)
    return MetaEngine(sets[0], context, gate, norms, relevance, convergence)


def _gate_and_weight(
    drafts: list[Draft], labels: Indices, rng: np.random.Generator
) -> tuple[Gate | None, float]:
    plain, learners = drafts[0], [draft.learner for draft in drafts]
    if plain.layout.count == 1:
        return None, 0.0
    gate = fit_gate(plain.inputs, plain.layout, rng)
    choice = choose(learners, gate[plain.sample.tasks], labels[plain.sample.rows], rng)
    return replace(gate, prior_rows=choice.prior_rows), choice.context_weight


def _settle(
    drafts: list[Draft], pivots: int, settings: Settings
) -> tuple[list[Experts], Convergence]:
    bases = [draft.final_basis(pivots, or_fewer=settings.n_basis is None) for draft in drafts]
    results = Parallel(settings.n_jobs, prefer="threads")(
        delayed(draft.settle)(basis, settings.max_iter)
        for draft, basis in zip(drafts, bases, strict=True)
    )
    sets = [
        Experts(draft.learner.steps, basis, tuple(latent.posterior for latent in latents))
        for draft, basis, latents in zip(drafts, bases, results, strict=True)
    ]
    every = [latent for latents in results for latent in latents]
    return sets, Convergence(all(s.converged for s in every), max(s.sweeps for s in every))


def _relevance(drafts: list[Draft], measured: Indices, weight: float) -> Array:
    """An input seen in context counts toward the input itself."""
    plain = input_relevance(drafts[0].learner)
    if not weight:
        return plain
    owners = np.append(np.arange(len(plain)), measured)
    return (1 - weight) * plain + weight * np.bincount(owners, input_relevance(drafts[1].learner))


def _most_pivots(n_basis: int | None, tasks: int, latents: int) -> int:
    per_cell = 2 * 4 * tasks * latents  # bytes: two sets of experts, in single precision
    affordable = int(np.sqrt(COVARIANCE_BYTES / per_cell)) - 1
    pivots = n_basis or int(np.clip(affordable, LEAST_PIVOTS, MOST_PIVOTS))
    limits.require_at_most(
        per_cell * (pivots + 1) ** 2 // 2**20,
        limits.MODEL_BYTES // 2**20,
        f"MiB of experts for {tasks:,} tasks and {pivots:,} basis functions",
        "Lower n_basis, or merge tasks or classes.",
    )
    return pivots
