"""The default meta-generalising model for the time to an event."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tutelage import _limits as limits
from tutelage._words import require
from tutelage.gp.arrays import Array, Mask
from tutelage.models.meta_gp.estimator import MetaGP
from tutelage.outcomes.times import (
    Times,
    event_text,
    follow_up,
    require_censoring_known,
    times_and_codes,
)
from tutelage.preprocessing.frames import is_dask_frame, require_aligned
from tutelage.preprocessing.tasks import Batch, TaskColumns
from tutelage.preprocessing.training import Training, read_training


class MetaGPSurvival(MetaGP):
    """Learn from censored times at several tasks, and predict risks at a task never seen.

    It is the model of `MetaGPClassifier` with another likelihood. It takes right censoring and
    competing causes, but not late entry or features that change with time.

    Parameters
    ----------
    task : str, int, list of those or None, default=None
        The name or position of the column of X that holds each row's task. A list gives up to
        three nested levels, outermost first.
    censored : str, number or None, default=None
        The event that marks a censored row, if that is not 0 or false.
    horizon : float or None, default=None
        The time whose risk `predict`, `explain` and `task_effects_` are about. By default, about
        the median time of the events.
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
    causes_ : ndarray of shape (causes,)
        The events seen in `fit`, sorted, as text. True is "1".
    event_counts_ : Series of shape (causes,)
        The weighted count of each.
    horizon_ : float
    link_ : {"probit", "logit", "cloglog"}
        That which the evidence chose. The last two are proportional odds and hazards.
    last_time_ : float
        The latest time at which a risk is given: the last follow-up, rounded up.
    tasks_ : ndarray of shape (sources,)
    task_correlation_ : DataFrame of shape (sources, sources)
    feature_relevance_ : Series of shape (features,)
    task_effects_ : DataFrame, a row for each source and cause
        As in `MetaGPClassifier`, in the log odds of the event by `horizon_`.
    context_weight_ : float
    converged_ : bool
    n_iter_ : int

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"site": np.arange(400) // 40, "age": rng.uniform(40, 90, 400)})
    >>> death, left = rng.exponential(np.exp((130 - X["age"]) / 15)), rng.uniform(0, 200, 400)
    >>> y = pd.DataFrame({"time": np.minimum(death, left), "event": death < left})
    >>> model = MetaGPSurvival(task="site", random_state=0).fit(X, y)
    >>> young, old = model.predict_risk(pd.DataFrame({"site": "new", "age": [45, 85]}), [30])
    >>> bool(young[0] < 0.2 < 0.6 < old[0])
    True
    """

    _outcome_types = (Times,)

    def __init__(
        self,
        task: TaskColumns = None,
        *,
        censored: str | float | None = None,
        horizon: float | None = None,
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
        self.censored = censored
        self.horizon = horizon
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
        """Learn from the follow-up of rows of one or more tasks.

        Parameters
        ----------
        X : pandas, polars or Dask frame, or array, of shape (rows, columns)
            As in `MetaGPClassifier`. With a Dask frame, `y` is one too, with its partitions.
        y : frame with the columns `time` and `event`, or scikit-survival's structured array
            A time is from 0 up, in any unit. An event is true or 1, or the name of a cause; false
            or 0 is censored.
        sample_weight : array-like of shape (rows,), optional
            A weight of k means k copies of the row, and 0 means that the row is absent.

        Returns
        -------
        self
        """
        if is_dask_frame(X):
            require(
                is_dask_frame(y), "X is a Dask frame, so y must be one too, from the same rows."
            )
            y = y.map_partitions(follow_up, self.censored, meta=("time", object))
        return self._fit_table(X, y.compute() if is_dask_frame(y) else y, sample_weight)

    def predict_risk(self, X: Any, times: Any, *, cause: Any = None) -> Array:
        """The chance that each row has had the event by each time.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)
        times : array-like of shape (times,)
            From 0 to `last_time_`, in any order.
        cause : one of `causes_`, optional
            Gives that cause's cumulative incidence. By default, the risk of any event.

        Returns
        -------
        ndarray of shape (rows, times)
        """
        outcome = self._outcome
        places, output = outcome.places(times), outcome.output(cause)

        def risks(batch: Batch) -> Array:
            return np.vstack([outcome.risks(m, places)[:, output] for m in self._mixtures(batch)])

        return self._by_task(X, risks, len(places))

    def predict_risk_interval(
        self, X: Any, times: Any, coverage: float = 0.9, *, cause: Any = None
    ) -> Array:
        """Where each row's true risk lies, given what is unsure of its task and of the model.

        Parameters
        ----------
        X, times, cause
            As in `predict_risk`.
        coverage : float, default=0.9
            Strictly between 0 and 1.

        Returns
        -------
        ndarray of shape (rows, times, 2)
            The lower and the upper end.
        """
        limits.require_coverage(coverage)
        outcome = self._outcome
        places, output = outcome.places(times), outcome.output(cause)

        def ends(batch: Batch) -> Array:
            each = (outcome.risk_intervals(m, places, coverage) for m in self._mixtures(batch))
            return np.concatenate([found[:, output] for found in each])

        return self._by_task(X, ends, len(places), 2)

    def predict(self, X: Any) -> Array:
        """A risk score, higher for earlier events: the log odds of any event by `horizon_`.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows,)
        """
        explained = self._outcome.explained
        return self._by_task(X, lambda b: np.vstack([*map(explained, self._mixtures(b))])[:, -1])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's concordance between the risk score and the time to any event.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        float
        """
        cells = follow_up(y, self._outcome.censored)
        frame, cells, weights = self._scored_rows(X, cells, sample_weight)
        times, codes = times_and_codes(cells, self._outcome.causes)
        return concordance(times, codes > 0, self.predict(frame), weights)

    @property
    def causes_(self) -> NDArray[Any]:
        return np.array(self._outcome.causes, dtype=object)

    @property
    def event_counts_(self) -> pd.Series:
        causes = pd.Index(self.causes_, name="cause")
        return pd.Series(self._outcome.counts, causes, name="events")

    @property
    def horizon_(self) -> float:
        return self._outcome.horizon

    @property
    def last_time_(self) -> float:
        return self._outcome.last

    @property
    def link_(self) -> str:
        return self._outcome.link

    @property
    def _outcome(self) -> Times:
        outcome = self._fitted._table.outcome
        assert isinstance(outcome, Times)
        return outcome

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name in ("censored", "horizon"):
            require(
                np.ndim(value := getattr(self, name)) == 0, f"{name} is one value, not {value}."
            )

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Training:
        require_aligned(X, y=y)
        cells = follow_up(y, self.censored)
        require_censoring_known(cells, self.censored)
        training = read_training(Times, X, cells, self.task, sample_weight).learned()
        outcome = training.table.outcome
        assert isinstance(outcome, Times)
        if self.horizon is not None:
            outcome.places(self.horizon, "horizon")
            outcome = replace(outcome, horizon=float(self.horizon))
        if self.censored is not None:
            outcome = replace(outcome, censored=event_text(self.censored))
        return replace(training, table=replace(training.table, outcome=outcome))


def concordance(times: Array, is_event: Mask, scores: Array, weights: Array) -> float:
    """Over the pairs of an event and a row that outlasted it. Equal scores count a half."""
    turns = 2 * np.unique(times, return_inverse=True)[1] + ~is_event
    ranks = np.unique(scores, return_inverse=True)[1]
    right = pairs = 0.0
    # A pair is counted at the highest bit in which its two turns differ.
    for bit in range(int(turns.max()).bit_length()):
        is_later, floors = (turns >> bit) % 2 == 1, (turns >> (bit + 1)) * len(ranks)
        keys, first = floors + ranks, is_event & ~is_later
        order = np.argsort(keys[is_later])
        later, totals = keys[is_later][order], np.append(0.0, np.cumsum(weights[is_later][order]))
        edges = np.array([floors, keys, keys + 1, floors + len(ranks)])[:, first]
        start, below, up_to, end = totals[np.searchsorted(later, edges)]
        right += weights[first] @ ((below + up_to) / 2 - start)
        pairs += weights[first] @ (end - start)
    require(pairs > 0, "No row outlasts another's event, so there is no concordance.")
    return right / pairs
