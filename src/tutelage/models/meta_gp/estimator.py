"""What the default classifier and regressor share: all but the kind of outcome."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from tutelage import _limits as limits
from tutelage._progress import shown, stages, track
from tutelage._threads import one_blas_thread, thread_count
from tutelage._words import NO_ID_NAME, counted, listed, notice, require
from tutelage.gp.arrays import Array, Indices
from tutelage.gp.mixture.gate import RULES
from tutelage.gp.mixture.predictive import PredictiveMixture
from tutelage.gp.mixture.reading import Reading
from tutelage.gp.students import LessonScorer
from tutelage.inspection import curves, explanations, novelty, suggestions
from tutelage.inspection.task_effects import task_effects
from tutelage.models.base import TaskEstimator
from tutelage.models.meta_gp import adapting, lessons
from tutelage.models.meta_gp.all_rows import RemoteRows
from tutelage.models.meta_gp.engine import MetaEngine
from tutelage.preprocessing.codes import with_codes
from tutelage.preprocessing.frames import is_dask_frame, require_aligned
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import Batch, Groups, by_draws
from tutelage.preprocessing.training import Training

# What only fitting or teaching needs is imported when it is used, so that predicting starts sooner.
if TYPE_CHECKING:
    from tutelage.teaching import Lesson

# A note offers to read a task of this many rows, if the fit found this gain in a row's log density.
NOTED_ROWS, NOTED_GAIN = 30, 0.02
DIAGNOSIS = {
    "rows": int,
    "labels": int,
    "known": bool,
    "closest": object,
    "also_close": object,
    "novelty": float,
    "novel": bool,
    "calibrated": bool,
    "differs": object,
}


class MetaGP(TaskEstimator[MetaEngine]):
    """Gaussian-process experts for the source tasks, and what can be done with them once fitted."""

    gating_rules = RULES
    readings = "single", "batch"
    _engine_type = MetaEngine

    reading: str
    context: bool | str
    n_basis: int | None
    task_rank: int
    max_iter: int
    n_jobs: int | None
    verbose: bool
    random_state: int | np.random.RandomState | None

    @abstractmethod
    def _read(self, X: Any, y: Any, sample_weight: Any) -> Training:
        """The table, merged."""

    def diagnose(self, X: Any) -> pd.DataFrame:
        """Say, for each task of X, whether its rows are like those that the model learned from.

        No test of inputs can see a task that only labels them differently; a few labels can.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)

        Returns
        -------
        DataFrame, a row per task
            `rows` in X; `labels` that `adapt` took in; `known` from `fit`; the `closest` source,
            and others that are `also_close`; `novelty`, which is `novel` above 1; whether there
            were sources enough for that to be `calibrated`; and, if it is novel, the columns where
            it `differs` most from the typical source.
        """
        frame = self._align(X)
        table, engine, records = self._table, self._engine, {}
        values = table.schema.read(frame)
        for rows, batch in table.batches(frame, by_parent=False):
            weights = engine.source_weights(table.outcome, batch, "mixture")
            records[batch.task] = {
                "rows": len(rows),
                "labels": engine.label_count(batch),
                "known": batch.source is not None,
                **novelty.diagnosis(table, engine.novelty, values[rows], batch.inputs, weights),
            }
        tasks = pd.Index(list(records), dtype=object, name="task")
        return pd.DataFrame(list(records.values()), tasks, list(DIAGNOSIS)).astype(DIAGNOSIS)

    def adapt(self, X: Any, y: Any = None, *, ids: Any = None) -> Self:
        """A new model that has also taken in these rows, of new or known tasks, with no refit.

        Without `y`, the task is read from a sample of the rows: which sources it resembles, and
        what is usual there. Labels move the experts, can overrule that reading, and can show that
        a known task has changed. Calls accumulate, and one model serves all its tasks.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)
        y : array-like of shape (rows,), optional
        ids : array-like of shape (rows,), optional
            Each row's case number, as text or a whole number. A row whose id its task has had
            before replaces that case, though it takes away no label if it brings none. Any other
            is a new case. Without ids, every labelled row is a new case.

        Returns
        -------
        estimator
            A fitted copy. This model is left as it was.
        """
        require_aligned(X, y=y, ids=ids)
        frame = self._align(X)
        engine = self._engine
        require(
            engine.fixed is None,
            "This model is fixed for one task, and takes in no more rows. Adapt the model that it "
            "came from, and fix that again.",
        )
        most = engine.ensemble.settings.most_unlabelled
        given = frame, y, ids, most, engine.learns_from_rows
        adapted = adapting.taken_in(self._table, engine.adapted, *given)
        return self._with(self._table, replace(engine, adapted=adapted))

    def for_task(self, X: Any) -> Self:
        """A model of one task, which is read now and then held fixed.

        It is what one hands to that task's site: it keeps no rows, names no other source, and
        needs no task column.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)
            Rows of one task, known, new or adapted.

        Returns
        -------
        estimator
            Fitted, and it gives what `adapt(X)` would. It takes rows with or without the task
            column, and refuses those of another task.

        Examples
        --------
        >>> from tutelage import MetaGPClassifier
        >>> from tutelage.datasets import make_toy_one
        >>> X, y = make_toy_one(rows_per_task=50, random_state=0)
        >>> new = X["task"] == 6
        >>> model = MetaGPClassifier(task="task", random_state=0).fit(X[~new], y[~new])
        >>> first = model.for_task(X[new]).predict_proba(X[new][:1])
        >>> bool(abs(first - model.adapt(X[new]).predict_proba(X[new])[:1]).max() < 1e-3)
        True
        """
        frame = self._align(X)
        require(len(frame), "X has no rows. Give the task's rows, so that it can be read.")
        (_, batch), *others = batches = self._table.batches(frame)
        require(
            not others,
            "A model is fixed for one task, but the rows are of "
            f"{listed(other.task or NO_ID_NAME for _, other in batches)}. Give the rows of one.",
        )
        if self._engine.fixed is not None:
            return copy(self)
        table = replace(self._table, schema=self._table.schema.hiding_other_tasks(frame))
        return self._with(*self._engine.fixed_for(table, batch, self.gating))

    def explain(self, X: Any, *, label: Any = None) -> pd.DataFrame:
        """Why each row is predicted as it is: Shapley values, with its task held fixed.

        They are taken against sixteen typical source rows, and are exact for up to seven columns.
        With `verbose`, a bar shows the progress.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)
        label : class, or array-like of one for each row, optional
            The class whose log odds are explained. Of two it is `classes_[1]` by default.

        Returns
        -------
        DataFrame, a row for each of X
            A column for each feature, and for each parent of nested tasks; then `task`, what being
            at this task adds to the reference rows; and `baseline`, what the typical source gives
            them. A row sums to its log odds, or to a regressor's prediction. If another column has
            one of those names, ours ends in `_`.
        """
        frame = self._align(X)
        engine, groups = self._engine, self._joined(self._table.batches(frame))
        readings = (
            (rows, batch, self._reading_of(batch), engine.baselines(self._table, batch))
            for rows, batch in groups
        )
        explainer = explanations.Explainer(
            self._table, engine.ensemble, engine.reference, engine.gaps
        )
        with shown(bool(self.verbose)):
            return explainer.explain(frame.index, track(readings, "Tasks", len(groups)), label)

    def suggest(self, X: Any, size: int = 20, *, ids: Any = None) -> Indices:
        """The rows whose labels would most improve the predictions over their task.

        They are chosen as a set, so a doubtful row is passed over if one like it is there already.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)
        size : int, default=20
            How many rows of each task. One with too few gives all that it has, with a warning.
        ids : array-like of shape (rows,), optional
            As in `adapt`. Rows that it has had labels for are skipped: by id, or without ids by
            their features.

        Returns
        -------
        ndarray of int
            Distinct positions in X, task by task, each task's most useful row first.
        """
        require_aligned(X, ids=ids)
        frame = self._align(X)
        engine = self._engine
        if engine.fixed is not None and engine.fixed.labels:
            notice(
                f"A fixed model keeps no rows, so it cannot skip the {engine.fixed.labels:,} that "
                "have labels. Leave them out, or ask the model that it came from."
            )
        with shown(bool(self.verbose)):
            return suggestions.suggest(
                self._table,
                engine.ensemble,
                frame,
                size,
                ids,
                read=lambda batch: engine.exact.read(self._table.outcome, batch, self.gating),
                labelled=lambda batch, cases: engine.data_of(batch).has_labels(batch.marked, cases),
            )

    def lesson(self, X: Any, y: Any, size: int = 20, *, start: str = "blank") -> "Lesson":
        """The rows of one task, known or new, that best teach it to a student.

        Parameters
        ----------
        X, y
            The pool: labelled rows of one task.
        size : int, default=20
        start : {"blank", "population"}, default="blank"
            What the student knows beforehand: only the kernel, or what the sources have in common.
            From the population, the lesson shows how this task differs from the others.

        Returns
        -------
        Lesson
            `indices` are positions in X, in teaching order, and `examples` the pair (X, y) of those
            rows. `loss` is the mean KL divergence over the pool from the task's own expert to the
            student, `losses` its value after each row, and `posterior` the student.
        """
        from tutelage.teaching import Lesson

        with shown(bool(self.verbose)), one_blas_thread():
            scorer = self._lesson_scorer(X, y, size, start)
            indices = lessons.best_rows(scorer, size)
            losses = scorer.losses(indices.tolist())
        examples = lessons.rows_at(X, indices), lessons.rows_at(y, indices)
        return Lesson(
            examples=examples,
            indices=indices,
            loss=float(losses[-1]),
            losses=losses,
            posterior=self.student(*examples, start=start),
        )

    def student(self, X: Any, y: Any, *, start: str = "blank") -> Self:
        """A fitted model that has the model's kernel and has seen only these rows.

        Parameters
        ----------
        X, y
            The labelled rows that it is shown.
        start : {"blank", "population"}, default="blank"
            As in `lesson`.

        Returns
        -------
        estimator
            Of this model's class. It ignores the task column.
        """
        require_aligned(X, y=y)
        frame = self._align(X, needs_task=False)
        return self._with(*lessons.student(self._table, self._engine, frame, y, start))

    @property
    def task_effects_(self) -> pd.DataFrame:
        engine = self._fitted._engine
        sources = engine.typical_sources, engine.source_sizes, engine.source_offsets
        nested = engine.parents.effects() if engine.parents else None
        return task_effects(self._table, engine.ensemble, engine.reference, *sources, nested)

    @property
    def context_weight_(self) -> float:
        ensemble = self._fitted._engine.ensemble
        return ensemble.context_weight

    def _lesson_scorer(self, X: Any, y: Any, size: int, start: str) -> LessonScorer:
        require_aligned(X, y=y)
        frame = self._align(X)
        return lessons.lesson_scorer(self._table, self._engine, frame, y, size, start, self.gating)

    def _joined(self, groups: Groups) -> Groups:
        if self.reading == "batch":
            return by_draws(groups)
        engine = self._engine
        if engine.ensemble.weights.reading_gain > NOTED_GAIN and self.gating == "mixture":
            large = (batch for rows, batch in groups if len(rows) >= NOTED_ROWS and batch.task)
            if unread := [batch.task for batch in large if not engine.knows(batch)]:
                notice(
                    f"Each row of {counted(len(unread), 'new task')} ({listed(unread, 3)}) was "
                    "predicted alone, and this model does clearly better once it has read a task. "
                    "If the rows are typical of it, use model.adapt(X), or predict --reading batch."
                )
        return by_draws(engine.unread_as_one(self._table.outcome, groups))

    def _rows_held(self) -> str | None:
        engine = self._engine
        if not engine.ensemble.settings.hides_rows:
            return (
                "This model was fitted before format 3, and holds training rows. For a file that "
                "holds none, fit again."
            )
        if cases := sum(len(data.labelled) + len(data.unlabelled) for data in engine.adapted):
            return (
                f"This model holds {counted(cases, 'row')} that it was adapted to. For a file that "
                "keeps none, fix it for one task: adapt --fixed, or for_task."
            )
        return None

    def _repeated_rows(self, X: Any, y: Any) -> int:
        """How many of these labelled rows an earlier call to `adapt` took in with no ids."""
        return adapting.repeated_rows(self._table, self._engine.adapted, self._align(X), y)

    def _reading_of(self, batch: Batch) -> Reading:
        together = self.reading == "batch"
        return self._engine.read(self._table.outcome, batch, self.gating, together=together)

    def _mixtures(self, batch: Batch) -> Iterator[PredictiveMixture]:
        return self._engine.mixtures(self._reading_of(batch), batch.marked)

    def _expectation(self, batch: Batch) -> Array:
        """Of shape (rows, outputs)."""
        typical = np.concatenate(list(map(self._table.outcome.expectation, self._mixtures(batch))))
        expected: Array = typical * np.exp(batch.offsets)[:, None]
        return expected

    def _source_weights(self, batch: Batch) -> Array:
        return self._engine.source_weights(self._table.outcome, batch, self.gating)

    def _curves(self, frame: pd.DataFrame | None, name: str, most: int) -> curves.Curves:
        """For the largest tasks of the frame or, with none, of the model."""
        engine = self._fitted._engine
        sources = engine.reference, engine.source_sizes

        def predict(batch: Batch, marked: Array) -> Iterator[PredictiveMixture]:
            return engine.mixtures(engine.read(self._table.outcome, batch, self.gating), marked)

        return curves.curves(self._table, *sources, frame, name, predict, most)

    def _with(self, table: TableEncoder, engine: MetaEngine) -> Self:
        model = copy(self)
        model._table, model._engine = table, engine
        return model

    def _check_parameters(self) -> None:
        super()._check_parameters()
        require(
            isinstance(self.reading, str) and self.reading in self.readings,
            f"reading must be one of {listed(self.readings)}, not {self.reading!r}.",
        )
        require(
            isinstance(self.context, bool | np.bool_) or self.context == "auto",
            f"context must be 'auto', True or False, not {self.context!r}.",
        )
        if self.n_basis is not None:
            limits.require_count("n_basis", self.n_basis, limits.BASIS)
        limits.require_count("task_rank", self.task_rank, limits.TASK_RANK)
        limits.require_count("max_iter", self.max_iter)

    def _fit_table(self, X: Any, y: Any, sample_weight: Any) -> Self:
        self._check_parameters()
        if not is_dask_frame(X):
            with one_blas_thread():
                training = with_codes(self._read(X, y, sample_weight))
            return self._fit(training)
        from tutelage.distributed.parts import partitions

        self._fit_parts(partitions(X, y, sample_weight))
        return self

    def _fit_parts(self, parts: Sequence[Any]) -> int:
        """Fit to a table in lazy parts, which Dask's workers read. Return how many rows it has."""
        from tutelage.distributed.parts import survey
        from tutelage.models.meta_gp.on_cluster import sharded

        with (
            shown(bool(self.verbose)),
            one_blas_thread(),
            stages("Reading on the workers", 2) as done,
        ):
            found = survey(parts, self.task, has_classes=is_classifier(self))
            sample = self._read(*found.as_arguments())
            done()
            subsample, remote = sharded(parts, found, sample)
        self._take(subsample.table, self._fit_engine(subsample, remote))
        return found.sample.total

    def _fit_engine(self, training: Training, remote: RemoteRows | None = None) -> MetaEngine:
        from tutelage.models.meta_gp.fitting import FitOptions, fit_engine

        options = FitOptions(
            self.context, self.n_basis, self.task_rank, self.max_iter, thread_count(self.n_jobs)
        )
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        with shown(bool(self.verbose)), one_blas_thread():
            try:
                return fit_engine(training, options, rng, remote)
            except np.linalg.LinAlgError:
                require(
                    (heaviest := training.weights.max()) <= 1,
                    f"The fit failed with weights of up to {heaviest:,.0f}. A weight of k counts "
                    "as k copies of its row, which makes that row nearly certain. If the weights "
                    "are relative, scale them to a mean of 1.",
                )
                raise
