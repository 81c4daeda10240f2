"""Fitting the default model.

Members are learned on a sample, and weighed on held-out sources. Those that earn a weight then
get their experts from all the rows.
"""

from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller

import numpy as np

from tutelage import _limits as limits
from tutelage._progress import stages
from tutelage._threads import Serial, threads
from tutelage.gp.arrays import Array, Indices
from tutelage.gp.bases.base import Basis
from tutelage.gp.inference.experts import Experts
from tutelage.gp.mixture.ensemble import Ensemble
from tutelage.gp.mixture.gate import fit_gate
from tutelage.gp.mixture.members import Context, Member, centre_of
from tutelage.gp.mixture.settings import PredictionSettings
from tutelage.gp.rows import PADDED_SIZES
from tutelage.gp.summaries import rounded
from tutelage.gp.training.blending import Blend, Blender
from tutelage.gp.training.final_ep import Convergence, Fitted, Start, fit_experts
from tutelage.gp.training.sources import LocalShards, Shards, Sources
from tutelage.inspection.explanations import made_up_rows
from tutelage.inspection.novelty import NoveltyTest
from tutelage.models.meta_gp.all_rows import AllRows, RemoteRows, Sampled, sources_of
from tutelage.models.meta_gp.engine import MetaEngine
from tutelage.models.meta_gp.groundwork import lay_groundwork
from tutelage.models.meta_gp.members import (
    AdditiveMember,
    BoostedMember,
    Final,
    KernelMember,
    Learned,
    Points,
)
from tutelage.preprocessing.gaps import Gaps
from tutelage.preprocessing.training import Training

LEAST_POINTS, MOST_POINTS = 31, 127
POINT_TOLERANCE = 0.5  # points are added until the variance that they miss costs a quarter nat
COVARIANCE_BYTES = 2**29  # with many tasks and classes, the basis shrinks to stay within this
FADING_SHARE = 0.1  # of a typical source's rows, at which a batch has half of its context
LEAST_THREADED_ROWS = 2_000  # on fewer, threads only wait for each other


@dataclass(frozen=True)
class FitOptions:
    context: bool | str
    n_basis: int | None
    task_rank: int
    max_iter: int
    threads: int


def fit_engine(
    training: Training,
    options: FitOptions,
    rng: np.random.Generator,
    remote: RemoteRows | None = None,
) -> MetaEngine:
    """`training` is sorted by task. Given `remote` rows, it is a subsample of them."""
    sources = sources_of(training)
    rows = sources.rows
    measured, settings = np.flatnonzero(training.table.encoder.numeric), _settings(sources)
    sample = (remote or sources).sample(rng).tempered()
    count = options.threads if len(sources.inputs) >= LEAST_THREADED_ROWS else 1
    # Each part draws from a generator of its own, so that threads change no result.
    for_gate, for_novelty, for_context, for_trees, for_additive = rng.spawn(5)

    with threads(count) as pool, stages("Fitting", 4) as done:
        shards = sources.shards()
        everything = remote or AllRows(LocalShards(shards, pool), rows.sizes)
        points = _points(options.n_basis, everything.sizes, sample)
        totals = rows.totals(training.weights)
        # A summary stands for rows, and for their copies too where those are people.
        counted = totals if sample.is_aggregated else everything.sizes.astype(float)
        novelty = pool.submit(
            remote.novelty if remote else partial(NoveltyTest.learn, training, for_novelty),
            counted,
        )
        gating = None
        if rows.count > 1:
            means_in = remote.mean_features if remote else None
            gating = pool.submit(
                fit_gate, sources.inputs, rows, training.weights, for_gate, counted, means_in
            )
        rank, given = min(options.task_rank, rows.count), Sampled(sample, everything)
        ground = lay_groundwork(training, sources, given, points.most, rank, rng)
        sample, everything = ground.rows.sample, ground.rows.everything
        plain, repeats = KernelMember(ground.fit), ground.repeats
        done()

        first = plain.candidate()
        boosted = pool.submit(
            BoostedMember.learn, plain.fit, sample, rows.count, repeats, for_trees
        )
        additive = pool.submit(AdditiveMember.learn, first.fit, measured, for_additive)
        in_context = None
        # A batch may be of one week, whose median date is not what is usual at its task.
        centred = training.table.encoder.plain_numbers
        if options.context and rows.count > 1 and len(centred):
            context = _context(everything.shards, centred, settings)
            in_context = pool.submit(plain.with_context, context, sample, points.most, for_context)

        # Threads take either shards or members: one that waited for another could wait for ever.
        by_member: Executor = pool if len(shards) == 1 and not remote else Serial()
        finish = partial(_finished, sample, everything, counted, options.max_iter)

        def finishing(some: list[Learned]) -> list[Future[tuple[Basis, Fitted]]]:
            finals = [pool.submit(one.final, points, rng.spawn(1)[0]) for one in some]
            return [by_member.submit(finish, *pair) for pair in zip(some, finals, strict=True)]

        # The plain kernel is kept in any case, so it sees all the rows while the others learn.
        finished = finishing([plain])
        kernels = [plain, in_context.result()] if in_context else [plain]
        learned: list[Learned] = [*kernels, additive.result()]
        learned += filter(None, [boosted.result()])
        done()

        candidates = [first, *pool.map(methodcaller("candidate"), learned[1:])]
        blender = Blender(candidates, sample, int(everything.sizes.sum()), rng)
        if gating is None:
            blend, gate = blender.for_one_source(), None
        else:
            always = options.context != "auto"
            blend, gate = blender.for_sources(gating.result(), always_context=always)
        del first, candidates, blender
        done()

        kept = [learned[k] for k in blend.kept]
        results = [future.result() for future in finished + finishing(kept[1:])]

    members = tuple(_member(blend, k, kept[k], sources, *own) for k, own in enumerate(results))
    ensemble = Ensemble(members, blend.weights, gate, settings, ground.noise)
    shares = [1 - ensemble.context_weight, ensemble.context_weight]
    relevance = np.array(shares[: len(kernels)]) @ [kernel.relevance() for kernel in kernels]
    convergence = Convergence.of_all([fitted.convergence for _, fitted in results])
    owners = training.table.encoder.columns
    reference = made_up_rows(sample.inputs, sample.observations.weights, relevance, owners)
    sizes = np.round(totals).astype(int)
    offsets = rounded(rows.totals(training.weights * training.offsets) / totals, 0.25)
    parts = ensemble, novelty.result(), relevance, convergence, reference, sizes, offsets
    engine = MetaEngine(*parts, Gaps.learn(training), parents=ground.parents, repeats=repeats)
    return engine.with_outlook(training)


def _finished(
    sample: Sources,
    everything: AllRows,
    counted: Array,
    most_sweeps: int,
    learned: Learned,
    final: Future[Final],
) -> tuple[Basis, Fitted]:
    """Experts that have seen all the rows."""
    rows, (basis, feature_maps) = int(everything.sizes.sum()), final.result()
    start = Start.of(learned.fit, sample.tasks, len(everything.sizes), rows)
    return basis, fit_experts(everything.shards, start, feature_maps, rows, most_sweeps, counted)


def _member(
    blend: Blend, index: int, learned: Learned, sources: Sources, basis: Basis, fitted: Fitted
) -> Member:
    experts = Experts(basis, blend.likelihoods[index], fitted.posteriors, fitted.dispersions)
    member = learned.member(experts, sources)
    if not blend.weights.has_population[index]:
        return member
    population = fitted.fresh.population(experts.dispersions, blend.widenings[index])
    return replace(member, population=population)


def _settings(sources: Sources) -> PredictionSettings:
    """Where sources are small, the members were weighed on small batches, so those are trusted."""
    settings, sizes = PredictionSettings(), sources.rows.totals(sources.observations.weights)
    fading = np.clip(FADING_SHARE * np.median(sizes), 1.0, settings.fading_rows)
    return replace(settings, fading_rows=float(fading))


def _context(shards: Shards[Sources], measured: Indices, settings: PredictionSettings) -> Context:
    find = partial(_centres, measured=measured, settings=settings)
    tasks, centres = (np.concatenate(part) for part in zip(*shards.collect(find), strict=True))
    return Context(measured, centres[np.argsort(tasks)])


def _centres(
    sources: Sources, measured: Indices, settings: PredictionSettings
) -> tuple[Indices, Array]:
    inputs, weights = sources.inputs[:, measured], sources.observations.weights
    centres = [centre_of(inputs[own], settings, weights[own]) for own in sources.rows.positions()]
    return sources.tasks, np.array(centres, dtype=float)


def _points(n_basis: int | None, sizes: Indices, sample: Sources) -> Points:
    def size_of(points: int) -> int:
        """Bytes, for two sets of experts in single precision. A small task keeps only a factor."""
        cells = (points + 1) * np.where(
            sizes <= PADDED_SIZES[-1], np.minimum(sizes, points), points + 1
        )
        return int(2 * 4 * sample.observations.shape[0] * cells.sum())

    options = range(MOST_POINTS, LEAST_POINTS, -4)
    most = n_basis or next((m for m in options if size_of(m) <= COVARIANCE_BYTES), LEAST_POINTS)
    limits.require_at_most(
        size_of(most) // 2**20,
        limits.MODEL_BYTES // 2**20,
        f"MiB of experts for {len(sizes):,} tasks and {most:,} basis functions",
        "Merge tasks or classes. In Python, you can also lower n_basis.",
    )
    return Points(most, 0.0 if n_basis else POINT_TOLERANCE * len(sample.inputs) / sizes.sum())
