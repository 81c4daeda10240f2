"""The default meta-generalising model for numbers and counts."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from tutelage import _limits as limits
from tutelage._words import listed, require
from tutelage.gp.arrays import Array
from tutelage.models.meta_gp.estimator import MetaGP
from tutelage.outcomes.counts import Counts
from tutelage.outcomes.numbers import Numbers, Numeric
from tutelage.preprocessing.tasks import Batch, TaskColumns
from tutelage.preprocessing.training import Training, read_training

FAMILIES: dict[str, type[Numeric]] = {"normal": Numbers, "count": Counts}


class MetaGPRegressor(RegressorMixin, MetaGP):  # type: ignore[misc]
    """Learn from rows of several tasks, and predict a number or a count at a task never seen.

    It is the model of `MetaGPClassifier` with another likelihood. A prediction is a whole
    distribution. At a new task that holds the spread between tasks as well as the noise, and it
    narrows as `adapt` takes in labels.

    Parameters
    ----------
    task : str, int, list of those or None, default=None
        The name or position of the column of X that holds each row's task. A list gives up to
        three nested levels, outermost first. With None the model is a plain GP regressor.
    family : {"normal", "count"}, default="normal"
        "normal" is for any number, and learns its skew, its bounds and any pile of zeros. "count"
        is negative binomial, which has the Poisson as its limit. Under both the noise may differ
        between tasks and between rows.
    exposure : str, int or None, default=None
        The name or position of the column of X that multiplies each row's mean, such as
        person-years. It is not a feature.
    reading : {"single", "batch"}, default="single"
    gating : {"mixture", "batch", "pointwise", "map", "average"}, default="mixture"
    context : "auto" or bool, default="auto"
    n_basis : int or None, default=None
    task_rank : int, default=3
    max_iter : int, default=50
    n_jobs : int or None, default=None
    verbose : bool, default=False
    random_state : int, RandomState or None, default=None
        These nine are as in `MetaGPClassifier`.

    Attributes
    ----------
    tasks_ : ndarray of shape (sources,)
        The ids seen in `fit`, as text.
    task_correlation_ : DataFrame of shape (sources, sources)
        Of the experts without context.
    feature_relevance_ : Series of shape (features,)
        Each column's share in the variation of the fitted function.
    task_effects_ : DataFrame, a row for each source
        As in `MetaGPClassifier`, but in y's units, or for counts in log rate.
    context_weight_ : float
        Of the kernel's weight in a large batch, the share of the experts with context.
    converged_ : bool
    n_iter_ : int

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"site": np.arange(400) // 20, "dose": rng.uniform(0, 10, 400)})
    >>> y = 50 + 3 * X["dose"] + rng.normal(0, 4, 20)[X["site"]] + rng.normal(0, 2, 400)
    >>> model = MetaGPRegressor(task="site", random_state=0).fit(X, y)
    >>> rows = pd.DataFrame({"site": [0, "new"], "dose": 5.0})
    >>> known, new = np.diff(model.predict_interval(rows)).ravel()
    >>> bool(known < 8 < new)
    True
    """

    _outcome_types = (Numeric,)

    def __init__(
        self,
        task: TaskColumns = None,
        *,
        family: str = "normal",
        exposure: str | int | None = None,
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
        self.family = family
        self.exposure = exposure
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
            The task column, any exposure, and the features: numbers, text, categories, booleans
            or dates. Features may be missing. A Dask frame stays with its workers; `y` and the
            weights must then be Dask series with its partitions.
        y : array-like of shape (rows,)
            Finite numbers. Counts are whole, and not negative.
        sample_weight : array-like of shape (rows,), optional
            A weight of k means k copies of the row, and 0 means that the row is absent.

        Returns
        -------
        self
        """
        return self._fit_table(X, y, sample_weight)

    def predict(self, X: Any) -> Array:
        """The predictive mean of each row, in y's units.

        A task seen in `fit` uses its own expert. Any other id is a new task, whose rows stand
        alone until `adapt` has read it.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self._by_task(X, self._expectation, 1)[:, 0]

    def predict_quantiles(self, X: Any, quantiles: Any) -> Array:
        """Quantiles of each row's outcome. They never cross, and those of a count are whole.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)
        quantiles : array-like of shape (quantiles,)
            Levels strictly between 0 and 1, in any order; 0.5 gives the median.

        Returns
        -------
        ndarray of shape (rows, quantiles)
        """
        outcome, levels = self._outcome, _read_levels(quantiles)

        def roots(batch: Batch) -> Array:
            found, offsets = [], batch.offsets
            for mixture in self._mixtures(batch):
                own, offsets = np.split(offsets, [len(mixture)])
                found.append(outcome.quantiles(mixture, own, levels))
            return np.concatenate(found)

        return self._by_task(X, roots, len(levels))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Where each row's outcome will fall, with an equal chance of lying below or above.

        The ends of a count's interval are whole and belong to it, so it may cover more.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)
        coverage : float, default=0.9
            Strictly between 0 and 1.

        Returns
        -------
        ndarray of shape (rows, 2)
            The lower and the upper end.
        """
        limits.require_coverage(coverage)
        return self.predict_quantiles(X, [(1 - coverage) / 2, (1 + coverage) / 2])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the outcome's variance that the predictive mean explains.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)
        y : array-like of shape (rows,)
        sample_weight : array-like of shape (rows,), optional
            Rows of no weight are absent: they are neither scored nor read with their task.

        Returns
        -------
        float
        """
        from sklearn.metrics import r2_score

        frame, labels, weights = self._scored_rows(X, y, sample_weight)
        truth = Numbers.values(labels)
        return float(r2_score(truth, self.predict(frame), sample_weight=weights))

    @property
    def _outcome(self) -> Numeric:
        outcome = self._fitted._table.outcome
        assert isinstance(outcome, Numeric)
        return outcome

    def _check_parameters(self) -> None:
        super()._check_parameters()
        require(
            isinstance(self.family, str) and self.family in FAMILIES,
            f"family must be one of {listed(FAMILIES)}, not {self.family!r}.",
        )

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Training:
        kind = FAMILIES[self.family]
        return read_training(kind, X, y, self.task, sample_weight, self.exposure).learned()


def _read_levels(quantiles: Any) -> Array:
    levels = np.atleast_1d(quantiles)
    is_list = levels.ndim == 1 and levels.size and levels.dtype.kind in "fiu"
    require(
        is_list and ((levels > 0) & (levels < 1)).all(),
        "quantiles must be a list of numbers strictly between 0 and 1, such as [0.1, 0.5, 0.9], "
        f"not {quantiles!r}.",
    )
    return levels.astype(float)
