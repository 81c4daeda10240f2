"""The default meta-generalising classifier."""

from typing import Any, Self

import numpy as np

from tutelage import _limits as limits
from tutelage.gp.arrays import Array
from tutelage.models.base import TaskClassifier
from tutelage.models.meta_gp.engine import MetaEngine
from tutelage.models.meta_gp.estimator import MetaGP
from tutelage.outcomes.ordered import OrderedClasses
from tutelage.preprocessing.tasks import Batch, TaskColumns
from tutelage.preprocessing.training import Training, read_training


class MetaGPClassifier(TaskClassifier[MetaEngine], MetaGP):
    """Learn from labelled rows of several tasks, and classify the rows of a task never seen.

    Each source task gets a Gaussian-process expert, correlated with the others. A gate weighs
    the experts by how well their sources explain a new task's rows. An
    additive model and boosted trees are blended in where they help on held-out sources. Time and
    memory are linear in rows and in tasks.

    Parameters
    ----------
    task : str, int, list of those or None, default=None
        The name or position of the column of X that holds each row's task. A list gives up to
        three nested levels, outermost first. With None the model is a plain GP classifier.
    reading : {"single", "batch"}, default="single"
        With "single", a row's answer is the same in any company: a new task is read only by
        `adapt`, and until then each of its rows stands alone. "batch" also reads each call's rows
        of a new task together. `set_params` changes it with no refit.
    gating : {"mixture", "batch", "pointwise", "map", "average"}, default="mixture"
        How the experts are weighed for a new task; `set_params` changes it with no refit.
        "mixture" takes the task to be a blend of sources, and "batch" to be one of them.
        "pointwise" weighs them row by row, "map" takes each row's likeliest, and "average" gives
        all the same weight. Only "mixture" also allows that the task is unlike every source.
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
        Threads for `fit`, and joblib's workers for predicting many tasks. With None, `fit` takes as
        many threads as NumPy's BLAS would. Results do not depend on it.
    verbose : bool, default=False
        Show progress bars on standard error.
    random_state : int, RandomState or None, default=None
        Seeds the basis and the samples that `fit` draws. Nothing later is random.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        Sorted, even where they have an order of their own.
    class_order_ : ndarray of shape (classes,), or None
        The classes in that order, where three or more had one.
    tasks_ : ndarray of shape (sources,)
        The ids seen in `fit`, as text.
    task_correlation_ : DataFrame of shape (sources, sources)
        Of the experts without context, averaged over classes.
    feature_relevance_ : Series of shape (features,)
        Each column's share in the variation of the fitted function.
    task_effects_ : DataFrame, a row for each source, and with many unordered classes for each class
        The `effect`: how far the source lies from the typical one on the same rows, in log odds.
        `low` and `high` are its 95% interval, and `rows` the source's rows in `fit`. Nested tasks
        have a row for each parent too, and a column `level`; an effect is then within its parent.
    context_weight_ : float
        Of the kernel's weight in a large batch, the share of the experts with context.
    converged_ : bool
    n_iter_ : int

    Examples
    --------
    >>> from tutelage.datasets import make_toy_one
    >>> X, y = make_toy_one(rows_per_task=100, random_state=0)
    >>> new = X["task"] == 6
    >>> model = MetaGPClassifier(task="task", random_state=0).fit(X[~new], y[~new])
    >>> model.adapt(X[new]).score(X[new], y[new]) > 0.85
    True
    """

    def __init__(
        self,
        task: TaskColumns = None,
        *,
        reading: str = "single",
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
        self.reading = reading
        self.gating = gating
        self.context = context
        self.n_basis = n_basis
        self.task_rank = task_rank
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from labelled rows of one or more tasks.

        Parameters
        ----------
        X : pandas, polars or Dask frame, or array, of shape (rows, columns)
            The task column and the features: numbers, text, categories, booleans or dates.
            Features may be missing. A Dask frame stays with its workers; `y` and the weights
            must then be Dask series with its partitions.
        y : array-like of shape (rows,)
            Two or more classes, of any type. The order of an ordered categorical is used.
        sample_weight : array-like of shape (rows,), optional
            A weight of k means k copies of the row, and 0 means that the row is absent.

        Returns
        -------
        self
        """
        return self._fit_table(X, y, sample_weight)

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Training:
        return read_training(OrderedClasses, X, y, self.task, sample_weight).learned()

    def predict_proba_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """How sure each probability is: an interval for the risk itself, not for the label.

        It holds what is not known of the function and of the task. So it is wide at a new task,
        and narrows as `adapt` takes in labels.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)
        coverage : float, default=0.9
            Strictly between 0 and 1.

        Returns
        -------
        ndarray of shape (rows, classes, 2)
            The lower and the upper end, between which `predict_proba` always lies.
        """
        limits.require_coverage(coverage)

        def ends(batch: Batch) -> Array:
            mixtures = self._mixtures(batch)
            return np.concatenate(
                [self._classes.interval(mixture, coverage) for mixture in mixtures]
            )

        return self._by_task(X, ends, len(self.classes_), 2)

    def _probabilities(self, batch: Batch) -> Array:
        return self._expectation(batch)
