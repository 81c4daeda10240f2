"""The default meta-generalising classifier."""

from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from tutelage import _limits as limits
from tutelage._progress import shown
from tutelage._threads import one_blas_thread
from tutelage.gp.arrays import require
from tutelage.gp.mixture.gating import RULES
from tutelage.gp.students import LessonScorer
from tutelage.models.classifier import TaskClassifier
from tutelage.models.engines.meta import MetaEngine
from tutelage.models.meta_gp import adapting, diagnosis, lessons
from tutelage.models.meta_gp.fitting import FitOptions, fit_engine
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.training import Training, read_training
from tutelage.teaching.lesson import Lesson


class MetaGPClassifier(TaskClassifier[MetaEngine]):
    """Learn from labelled rows of several tasks, and classify the rows of a task never seen.

    Each source task gets a Gaussian-process expert, correlated with the others. A gate reads a new
    task's rows together and weighs the experts by how well their sources explain them. Time and
    memory are linear in rows and in tasks.

    Parameters
    ----------
    task : str, int or None, default=None
        The name or position of the column of X that holds each row's task. With None the model
        is a plain GP classifier.
    gating : {"mixture", "batch", "pointwise", "map", "average"}, default="mixture"
        How the experts are weighed for a new task; `set_params` changes it with no refit.
        "mixture" takes the task to be a blend of sources, and "batch" to be one of them.
        "pointwise" weighs them row by row, "map" takes each row's likeliest, and "average" gives
        all the same weight.
    context : "auto" or bool, default="auto"
        Whether experts also see each row relative to its task's median. "auto" blends both kinds,
        with a weight chosen on held-out sources. Context fades out for small batches, and
        misleads where a batch was picked by its outcome.
    n_basis : int or None, default=None
        The most training rows to use as basis functions. None takes what the data needs, up to 127.
    task_rank : int, default=3
        How many functions the tasks share: one common to all, and the rest in learned amounts.
    max_iter : int, default=50
        The most sweeps of expectation propagation over all rows, once the kernel is learned.
    n_jobs : int or None, default=None
        Workers for the final sweeps, and for predicting many tasks, through joblib.
    verbose : bool, default=False
        Show progress bars on standard error.
    random_state : int, RandomState or None, default=None
        Seeds the basis and the samples that `fit` draws. Nothing later is random.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    tasks_ : ndarray of shape (sources,)
        The ids seen in `fit`, as text.
    task_correlation_ : DataFrame of shape (sources, sources)
        Of the experts without context, averaged over classes.
    feature_relevance_ : Series of shape (features,)
        Each column's share in the variation of the fitted function.
    context_weight_ : float
        The share of the experts with context in a large batch's probabilities.
    converged_ : bool
    n_iter_ : int

    Examples
    --------
    >>> from tutelage.datasets import make_toy_one
    >>> X, y = make_toy_one(rows_per_task=100, random_state=0)
    >>> new = X["task"] == 6
    >>> model = MetaGPClassifier(task="task", random_state=0).fit(X[~new], y[~new])
    >>> model.score(X[new], y[new]) > 0.85
    True
    """

    gating_rules = RULES
    _engine_type = MetaEngine

    def __init__(
        self,
        task: str | int | None = None,
        *,
        gating: str = "mixture",
        context: bool | str = "auto",
        n_basis: int | None = None,
        task_rank: int = 3,
        max_iter: int = 50,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.task = task
        self.gating = gating
        self.context = context
        self.n_basis = n_basis
        self.task_rank = task_rank
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from labelled rows of one or more tasks.

        Parameters
        ----------
        X : pandas or polars frame, or array, of shape (rows, columns)
            The task column and the features: numbers, text, categories, booleans or dates.
            Features may be missing.
        y : array-like of shape (rows,)
            Two or more classes, of any type.

        Returns
        -------
        self
        """
        self._check_parameters()
        return self._fit(read_training(X, y, self.task))

    def diagnose(self, X: Any) -> pd.DataFrame:
        """Say, for each task of X, whether its rows are like those that the model learned from.

        No test of inputs can see a task that only labels them differently; a few labels can.

        Returns
        -------
        DataFrame, a row per task
            `rows` in X; `labels` that `adapt` took in; `known` from `fit`; the `closest` source,
            and others that are `also_close`; `novelty`, which is `novel` above 1; whether there
            were sources enough for that to be `calibrated`; and the columns where it `differs`
            most from the typical source.
        """
        frame = self._align(X)
        return diagnosis.diagnose(self._table, self._engine, frame)

    def adapt(self, X: Any, y: Any = None) -> Self:
        """A new model that has also taken in these rows, of new or known tasks, with no refit.

        Labels move the experts and can overrule the gate. Without `y`, a sample of the rows is kept
        to stand for their task, so that later rows can come one by one. Calls accumulate.
        """
        frame = self._align(X)
        return self._with(self._table, adapting.adapt(self._table, self._engine, frame, y))

    def lesson(self, X: Any, y: Any, size: int = 20, *, start: str = "blank") -> Lesson:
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
        """A fitted classifier that has the model's kernel and has seen only these rows.

        It ignores the task column. `start` is as in `lesson`.
        """
        frame = self._align(X, needs_task=False)
        return self._with(*lessons.student(self._table, self._engine, frame, y, start))

    @property
    def context_weight_(self) -> float:
        ensemble = self._fitted._engine.ensemble
        return float(ensemble.weights.batch @ [m.context is not None for m in ensemble.members])

    def _lesson_scorer(self, X: Any, y: Any, size: int, start: str) -> LessonScorer:
        frame = self._align(X)
        return lessons.lesson_scorer(self._table, self._engine, frame, y, size, start, self.gating)

    def _with(self, table: TableEncoder, engine: MetaEngine) -> Self:
        model = copy(self)
        model._table, model._engine = table, engine
        return model

    def _check_parameters(self) -> None:
        super()._check_parameters()
        require(
            isinstance(self.context, bool | np.bool_) or self.context == "auto",
            f"context must be 'auto', True or False, not {self.context!r}.",
        )
        if self.n_basis is not None:
            limits.require_count("n_basis", self.n_basis, limits.BASIS)
        limits.require_count("task_rank", self.task_rank, limits.TASK_RANK)
        limits.require_count("max_iter", self.max_iter)

    def _fit_engine(self, training: Training) -> MetaEngine:
        options = FitOptions(self.context, self.n_basis, self.task_rank, self.max_iter, self.n_jobs)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        with shown(bool(self.verbose)), one_blas_thread():
            return fit_engine(training, options, rng)
