"""Fitting the default model: learn on a sample with a small basis, then settle on every row."""

from dataclasses import dataclass, replace

import numpy as np
from joblib import Parallel, delayed

from tutelage._progress import stages
from tutelage.gp.arrays import Array, Indices
from tutelage.gp.basis import Basis
from tutelage.gp.context import centre_of, in_context
from tutelage.gp.experts import Experts, signs_of
from tutelage.gp.gate import fit_gate
from tutelage.gp.holding_out import choose
from tutelage.gp.learning import Learner
from tutelage.gp.propagation import Layout
from tutelage.gp.relevance import input_relevance
from tutelage.gp.sampling import even_sample
from tutelage.gp.settling import Settled, place_tasks, settle
from tutelage.models import limits
from tutelage.models.base import Convergence
from tutelage.models.meta_engine import Context, MetaEngine
from tutelage.models.novelty import Norms
from tutelage.models.vocabulary import Training

# Hyperparameters are learned on a twentieth of the rows, within these bounds.
LEAST_SAMPLE, SAMPLE_SHARE, MOST_SAMPLE = 4_000, 0.05, 30_000
MOST_SAMPLED_TASKS = 160
LEARNING_PIVOTS = 63
FINAL_PIVOTS = 127
LEAST_PIVOTS = 31
COVARIANCE_BYTES = 2**30  # with many tasks and classes, the basis shrinks to stay within this
PIVOT_TOLERANCE = 0.5  # pivots stop once the variance that they miss costs about a quarter nat
PLACING_SWEEPS = 4
PHASES = (8, 7, 9)
CONTEXT_PHASES = (6, 7)


@dataclass(frozen=True)
class Settings:
    context: bool | str
    n_basis: int | None
    task_rank: int
    max_iter: int
    n_jobs: int | None


@dataclass(frozen=True)
class Rows:
    """The training rows, sorted by task, in the single precision that fitting uses."""

    inputs: Array
    layout: Layout
    signs: Array  # (latents, rows)


@dataclass(frozen=True)
class Sample:
    rows: Indices
    tasks: Indices
    layout: Layout

    @classmethod
    def draw(cls, layout: Layout, rng: np.random.Generator) -> "Sample":
        size = int(np.clip(SAMPLE_SHARE * len(layout.tasks), LEAST_SAMPLE, MOST_SAMPLE))
        # Where only some tasks can be had, those with more rows have more to tell.
        counts = np.bincount(layout.tasks)
        most = min(layout.count, MOST_SAMPLED_TASKS)
        tasks = np.sort(rng.choice(layout.count, most, replace=False, p=counts / counts.sum()))
        rows = np.flatnonzero(np.isin(layout.tasks, tasks))
        rows = rows[even_sample(layout.tasks[rows], size, rng)]
        return cls(rows, tasks, Layout(np.searchsorted(tasks, layout.tasks[rows]), len(tasks)))


def fit_engine(training: Training, settings: Settings, rng: np.random.Generator) -> MetaEngine:
    order = np.argsort(training.tasks, kind="stable")
    layout = Layout(training.tasks[order], len(training.vocabulary.tasks))
    inputs, labels = training.inputs.astype(np.float32)[order], training.labels[order]
    signs = signs_of(labels, len(training.vocabulary.classes.values))
    measured = np.flatnonzero(training.vocabulary.encoder.numeric)
    pivots = _most_pivots(settings.n_basis, layout.count, len(signs))
    sample = Sample.draw(layout, rng)
    rank = min(settings.task_rank, layout.count)

    with stages("Fitting", 5) as done:
        gate = fit_gate(inputs, layout, rng) if layout.count > 1 else None
        norms = Norms.learn(training, [order[rows] for rows in layout.members()], rng)
        done()
        few = min(pivots, LEARNING_PIVOTS)
        plain = Learner.start(
            inputs[sample.rows], sample.layout, signs[:, sample.rows], rank, few, rng
        )
        plain.climb(PHASES[0])
        plain.basis = plain.choose_basis(plain.basis.log_scales, few)
        plain.climb(PHASES[1])
        plain.sharpen(measured)
        plain.climb(PHASES[2], slowing=True)
        done()
        jobs, weight = [(plain, Rows(inputs, layout, signs))], 0.0
        if settings.context and gate is not None and len(measured):
            centres = np.array([centre_of(inputs[rows][:, measured]) for rows in layout.members()])
            joined = in_context(inputs, measured, centres[layout.tasks])
            contextual = plain.with_copies(joined[sample.rows, inputs.shape[1] :], measured)
            contextual.climb(CONTEXT_PHASES[0])
            contextual.sharpen(np.arange(inputs.shape[1], joined.shape[1]))
            contextual.climb(CONTEXT_PHASES[1], slowing=True)
            jobs.append((contextual, Rows(joined, layout, signs)))
        if gate is not None:
            choice = choose([job for job, _ in jobs], gate[sample.tasks], labels[sample.rows], rng)
            gate = replace(gate, prior_rows=choice.prior_rows)
            weight = choice.context_weight if settings.context == "auto" else len(jobs) - 1.0
            jobs = jobs if weight else jobs[:1]
        done()
        tolerance = PIVOT_TOLERANCE * len(sample.rows) / len(inputs) * (settings.n_basis is None)
        bases = [job.choose_basis(job.basis.log_scales, pivots, tolerance) for job, _ in jobs]
        results = Parallel(settings.n_jobs, prefer="threads", return_as="generator")(
            delayed(_settle)(learner, basis, rows, sample, settings.max_iter)
            for (learner, rows), basis in zip(jobs, bases, strict=True)
        )
        sets, outcomes = [], []
        for (learner, _), basis, settled in zip(jobs, bases, results, strict=True):
            sets.append(Experts(learner.steps, basis, tuple(s.posterior for s in settled)))
            outcomes += settled
            done()

    context = Context(weight, measured, centres.astype(float), sets[1]) if weight else None
    relevance = (1 - weight) * input_relevance(plain)
    if weight:
        owners = np.append(np.arange(inputs.shape[1]), measured)
        relevance += weight * np.bincount(owners, input_relevance(contextual))
    convergence = Convergence(all(o.converged for o in outcomes), max(o.sweeps for o in outcomes))
    return MetaEngine(sets[0], context, gate, norms, relevance, convergence)


def _settle(
    learner: Learner, basis: Basis, rows: Rows, sample: Sample, most_sweeps: int
) -> list[Settled]:
    inputs = learner.steps.extend(rows.inputs)
    starts = [(state.parameters, state.sites) for state in learner.classes]
    if len(sample.rows) < len(inputs) or any(state.last is None for state in learner.classes):
        coarse = learner.basis.features(inputs)
        widened = [known.widened(sample.tasks, rows.layout.count) for known, _ in starts]
        starts = [
            place_tasks(coarse, rows.layout, signs, parameters, PLACING_SWEEPS)
            for signs, parameters in zip(rows.signs, widened, strict=True)
        ]
        del coarse
    features = basis.features(inputs)
    return [
        settle(features, rows.layout, signs, parameters.prior(), sites, most_sweeps)
        for signs, (parameters, sites) in zip(rows.signs, starts, strict=True)
    ]


def _most_pivots(n_basis: int | None, tasks: int, latents: int) -> int:
    per_cell = 2 * 4 * tasks * latents  # bytes: two sets of experts, in single precision
    affordable = int(np.sqrt(COVARIANCE_BYTES / per_cell)) - 1
    pivots = n_basis or int(np.clip(affordable, LEAST_PIVOTS, FINAL_PIVOTS))
    limits.require_at_most(
        per_cell * (pivots + 1) ** 2 // 2**20,
        limits.MODEL_BYTES // 2**20,
        f"MiB of experts for {tasks:,} tasks and {pivots:,} basis functions",
        "Lower n_basis, or merge tasks or classes.",
    )
    return pivots
