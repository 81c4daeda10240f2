"""Lessons for the model's own kind of learner: where the two halves of the library meet."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tutelage import _limits as limits
from tutelage._progress import track
from tutelage._words import listed, require
from tutelage.gp.arrays import Array, Indices
from tutelage.gp.inference.condensing import Typical, under_pseudo_labels
from tutelage.gp.inference.conditioning import Update, condition
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.experts import Covariances, Experts, Posterior
from tutelage.gp.inference.gaussians import Gaussians
from tutelage.gp.inference.task_covariance import TaskCovariance
from tutelage.gp.likelihoods.base import NumericLikelihood
from tutelage.gp.students import (
    ClassTarget,
    LessonScorer,
    NumberTarget,
    StudentRows,
    Target,
    blank_start,
    population_start,
)
from tutelage.models.meta_gp.engine import MetaEngine
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import ONLY_TASK

STARTS = {"blank": blank_start, "population": population_start}
SCORED_ROWS = 1_000  # the search scores a sample of a large pool; the reported loss uses it all
SHORTLIST = 2
SWAP_ROUNDS, MOST_SWAPPED = 2, 100  # in a longer lesson, swaps gain too little for their cost


def lesson_scorer(
    table: TableEncoder,
    engine: MetaEngine,
    frame: pd.DataFrame,
    y: Any,
    size: int,
    start: str,
    gating: str,
) -> LessonScorer:
    """The scorer of lessons of this size from these labelled rows, which must be of one task."""
    experts = engine.experts
    prior = _start(experts, start)
    limits.require_count("size", size, limits.LESSON_ROWS)
    require(size <= len(frame), f"size is {size}, but there are {len(frame)} rows to choose from.")
    labels = table.outcome.read(y, frame.index)
    (_, batch), *others = batches = table.batches(frame)
    require(
        not others,
        f"A lesson is of one task, but X holds {listed(other.task for _, other in batches)}. "
        "Give the rows of one.",
    )
    # The target is a known task's own expert, or else the model once it has the pool's labels.
    if batch.source is None:
        batch = replace(batch, task=batch.task or "")
        data = engine.data_of(batch)
        new = ~data.has_labels(batch.marked, None)
        data = data.with_labelled(batch.marked[new], labels[new], batch.offsets[new])
        engine = replace(engine, adapted=(data,))
    teacher = replace(engine, ensemble=engine.ensemble.of_kernel(), fixed=None)
    inputs = engine.gaps.draws(batch.marked).filled()
    observations = engine.observations(table.outcome, inputs, labels, batch.offsets)
    mixtures = teacher.ensemble.predict(teacher.read(table.outcome, batch, gating), inputs)
    target: Target
    if isinstance(experts.likelihood, NumericLikelihood):
        dispersions = prior.dispersions * observations.targets[-1, 0]
        target = NumberTarget.of(mixtures, observations.offsets, dispersions)
    else:
        chances = np.concatenate([mixture.expectation() for mixture in mixtures])
        target = ClassTarget(experts.likelihood, chances.T)
    features = experts.basis.features(inputs)
    pool = StudentRows(prior, features)

    def kept(update: Update, shown: list[int]) -> Gaussians:
        return _kept(engine, update, inputs[shown], features.phi[shown])

    return LessonScorer(experts.likelihood, kept, pool, observations, pool, target)


def best_rows(scorer: LessonScorer, size: int) -> Indices:
    """Positions in the pool, in teaching order."""
    from tutelage.teaching.solvers.pool import Search

    scored = np.random.default_rng(0).permutation(len(scorer.observations))[:SCORED_ROWS]
    scorer = scorer.scored_on(scored)
    if size <= MOST_SWAPPED:
        search = Search(scorer, SHORTLIST, SWAP_ROUNDS)
        return np.array(search.in_teaching_order(search.choose(size)))
    chosen: list[int] = []  # with no swaps, the greedy order is the teaching order
    for _ in track(range(size), "Choosing rows"):
        free = np.delete(np.arange(len(scorer.observations)), chosen)
        chosen.append(int(free[np.argmin(scorer.after_adding(chosen)[free])]))
    return np.array(chosen)


def random_losses(scorer: LessonScorer, size: int, draws: int = 10) -> Array:
    """What `Lesson.losses` would be for random rows of the pool, of shape (draws, size)."""
    rng, rows = np.random.default_rng(0), len(scorer.observations)
    return np.array([scorer.losses(rng.permutation(rows)[:size].tolist()) for _ in range(draws)])


def student(
    table: TableEncoder, engine: MetaEngine, frame: pd.DataFrame, y: Any, start: str
) -> tuple[TableEncoder, MetaEngine]:
    """A model of one task, whose expert is the start once it has seen these rows."""
    experts, table = engine.experts, replace(table, encoder=table.encoder.fixed_for(None))
    labels, values = table.outcome.read(y, frame.index), table.schema.read(frame, warn=True)
    inputs = engine.gaps.draws(table.encoder.marked(values)).filled()
    observations = engine.observations(table.outcome, inputs, labels, table.offsets(frame))
    features = experts.basis.features(inputs)
    update = condition(experts.likelihood, _start(experts, start), features, observations)
    taught = _kept(engine, update, inputs, features.phi)
    posteriors = tuple(
        Posterior(
            TaskCovariance.certain(np.zeros((1, 1)), amplitude),
            mean,
            Covariances.all_whole(covariance),
        )
        for mean, covariance, amplitude in zip(
            taught.means, taught.covariances, taught.amplitudes, strict=True
        )
    )
    logs = np.log(taught.dispersions)
    alone = replace(experts, posteriors=posteriors, dispersions=Dispersions(logs, float(logs[0])))
    engine = replace(engine, source_sizes=np.array([len(frame)]), source_offsets=np.zeros(1))
    return (
        replace(table, tasks=(ONLY_TASK,), ignores_task=True, only_task=None),
        replace(
            engine,
            ensemble=engine.ensemble.of_one_task(alone),
            adapted=(),
            fixed=None,
            parents=None,
        ),
    )


def rows_at(rows: Any, positions: Indices) -> Any:
    """Some rows of X or y, in the type given."""
    if isinstance(rows, list | tuple):
        return [rows[position] for position in positions]
    if isinstance(rows, pd.DataFrame | pd.Series):
        return rows.iloc[positions]
    return rows[positions] if hasattr(rows, "__getitem__") else np.asarray(rows)[positions]


def _kept(engine: MetaEngine, update: Update, shown: Array, phi: Array) -> Gaussians:
    """The student in a form that gives back none of the rows that it was shown."""
    if not engine.ensemble.settings.hides_rows:
        return update.after
    basis = engine.experts.basis
    labels = phi, update.sites.precision[:, 0]
    typical = Typical.of(shown, basis).seen_by(basis.features)
    return under_pseudo_labels(update.before, update.means, np.ones(1), *labels, typical)


def _start(experts: Experts, start: str) -> Gaussians:
    known = isinstance(start, str) and start in STARTS
    require(known, f"start must be one of {listed(STARTS)}, not {start!r}.")
    return STARTS[start](experts)
