"""Lessons for the model's own kind of learner: where the two halves of the library meet."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from tutelage import _limits as limits
from tutelage._words import listed
from tutelage.gp.arrays import Array, Indices, require
from tutelage.gp.conditioning import Beliefs, condition
from tutelage.gp.experts import Experts, signs_of
from tutelage.gp.posterior import Posterior
from tutelage.gp.students import Classroom, blank_start, population_start
from tutelage.gp.task_prior import TaskPrior
from tutelage.models.meta_engine import MetaEngine
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import ONLY_TASK
from tutelage.teaching.lesson import Lesson
from tutelage.teaching.solvers.pool.search import Search

if TYPE_CHECKING:
    from tutelage.models.meta_gp import MetaGPClassifier

STARTS = {"blank": blank_start, "population": population_start}
EXAM_ROWS = 1_000  # the search judges by a sample of a large pool; the reported loss uses it all
SHORTLIST = 2
SWAP_ROUNDS, MOST_SWAPPED = 2, 100  # in a longer lesson, swaps gain too little for their cost


def lesson(model: "MetaGPClassifier", X: Any, y: Any, size: int, start: str) -> Lesson:
    whole = _classroom(model, X, y, size, start)
    exam = np.random.default_rng(0).permutation(len(whole.pool.features))[:EXAM_ROWS]
    search = Search(whole.examined_on(exam), SHORTLIST, SWAP_ROUNDS if size <= MOST_SWAPPED else 0)
    indices = np.array(search.in_teaching_order(search.choose(size)))
    losses = whole.losses(indices.tolist())
    examples = _rows_at(X, indices), _rows_at(y, indices)
    return Lesson(
        examples=examples,
        indices=indices,
        loss=float(losses[-1]),
        losses=losses,
        posterior=model.student(*examples, start=start),
    )


def random_losses(
    model: "MetaGPClassifier", X: Any, y: Any, size: int, *, start: str = "blank", draws: int = 10
) -> Array:
    """What `Lesson.losses` would be for random rows of the pool, of shape (draws, size)."""
    whole, rng = _classroom(model, X, y, size, start), np.random.default_rng(0)
    orders = [rng.permutation(len(whole.pool.features))[:size].tolist() for _ in range(draws)]
    return np.array([whole.losses(order) for order in orders])


def student(
    vocabulary: TableEncoder, engine: MetaEngine, frame: pd.DataFrame, y: Any, start: str
) -> tuple[TableEncoder, MetaEngine]:
    """A model of one task, whose expert is the start once it has seen these rows."""
    experts = engine.experts
    signs = signs_of(vocabulary.encode_labels(y, frame), experts.classes)
    features = experts.features(vocabulary.encode(frame))
    taught = condition(_start(experts, start), features, signs).after
    posteriors = tuple(
        Posterior(TaskPrior(np.zeros((1, 1)), amplitude[None]), mean[None], covariance[None])
        for mean, covariance, amplitude in zip(
            taught.means, taught.covariances, taught.amplitudes, strict=True
        )
    )
    alone = replace(experts, posteriors=posteriors)
    return (
        replace(vocabulary, tasks=(ONLY_TASK,), ignores_task=True),
        replace(engine, experts=alone, context=None, gate=None, kept=()),
    )


def _classroom(model: "MetaGPClassifier", X: Any, y: Any, size: int, start: str) -> Classroom:
    frame = model._align(X)
    vocabulary, engine = model._table, model._engine
    beliefs = _start(engine.experts, start)
    limits.require_count("size", size, limits.LESSON_ROWS)
    require(size <= len(frame), f"size is {size}, but there are {len(frame)} rows to choose from.")
    labels = vocabulary.encode_labels(y, frame)
    (_, batch), *others = batches = vocabulary.batches(frame)
    require(
        not others,
        f"A lesson is of one task, but X holds {listed(other.task for _, other in batches)}. "
        "Give the rows of one.",
    )
    # The target is a known task's own expert, or else the model once it has the pool's labels.
    if batch.source is None:
        batch = replace(batch, task=batch.task or "")
        kept, _ = engine.kept_of(batch).with_labelled(batch.inputs, labels)
        engine = replace(engine, kept=(kept,))
    target = replace(engine, context=None).predict(batch, model.gating)
    signs = signs_of(labels, engine.experts.classes)
    return Classroom.of(beliefs, engine.experts.features(batch.inputs), signs, target)


def _rows_at(rows: Any, positions: Indices) -> Any:
    """Some rows, in the type given. scikit-learn cannot index all of pandas' arrays."""
    if isinstance(rows, pd.Index | pd.api.extensions.ExtensionArray):
        return rows.take(positions)
    return _safe_indexing(rows, positions)


def _start(experts: Experts, start: str) -> Beliefs:
    known = isinstance(start, str) and start in STARTS
    require(known, f"start must be one of {listed(STARTS)}, not {start!r}.")
    return STARTS[start](experts)
