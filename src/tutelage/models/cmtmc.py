"""The published meta-generalising classifier, and its fitted state."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.utils import check_random_state

from tutelage import _limits as limits
from tutelage._limits import require_at_most
from tutelage._words import require
from tutelage.gp.arrays import Array, require_shapes
from tutelage.gp.coupled.evidence import SignedRows
from tutelage.gp.coupled.learning import Space, learn
from tutelage.gp.coupled.multinomial import log_joint_chances
from tutelage.gp.coupled.posterior import CoupledPosterior
from tutelage.gp.mixture import gate as rules
from tutelage.gp.sampling import chunks, fingerprints
from tutelage.gp.training.final_ep import Convergence
from tutelage.models.base import TaskClassifier
from tutelage.models.records import holds
from tutelage.outcomes.classes import Classes
from tutelage.persistence import schema
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import Batch
from tutelage.preprocessing.training import Training, read_training

MOST_ROWS = 4_000
MOST_TASKS = 100
JOINT_ROWS = 1_000
JOINT_WORK = 100_000  # rows × sources², about ten seconds
LEAST_CHUNK = 256  # rows; fewer would not repay a pass over an N × N matrix


@holds(schema.CoupledEngine)
@dataclass(frozen=True)
class CoupledEngine:
    posterior: CoupledPosterior
    bounds: Array
    convergence: Convergence
    seed: int

    def __post_init__(self) -> None:
        require_shapes((self.bounds, "step"))
        require(self.seed >= 0, "the seed is negative")

    def require_fits(self, table: TableEncoder) -> None:
        posterior = self.posterior
        require_shapes(
            (posterior.length_scales, "input"),
            (posterior.correlation, "task task"),
            input=len(table.encoder.inputs),
            task=len(table.tasks),
        )
        require(
            type(table.outcome) is Classes and table.outcome.latents == 1,
            "the published model has two classes",
        )
        require(table.only_task is None, "the published model has no fixed task")
        require(len(posterior.inputs) <= MOST_ROWS, "there are too many source rows")

    def expectation(self, batch: Batch, gating: str) -> Array:
        chances = self._by_chunks(self.posterior.expert_chances, batch.inputs)
        if batch.source is None:
            positive = np.average(chances, axis=1, weights=self._weights(batch, gating))
        else:
            positive = chances[:, batch.source]
        return np.column_stack([1 - positive, positive])

    def source_weights(self, batch: Batch, gating: str) -> Array:
        mean: Array = self._weights(batch, gating).mean(axis=0)
        return mean

    def task_correlation(self) -> Array:
        return self.posterior.correlation

    def relevance(self) -> Array:
        relevance: Array = self.posterior.inputs.std(axis=0) / self.posterior.length_scales
        return relevance

    def _weights(self, batch: Batch, gating: str) -> Array:
        if gating != "map" and (batch.task is None or len(batch.inputs) == 1):
            gating = "pointwise"
        if gating == "joint":
            return np.tile(self._joint_weights(batch), (len(batch.inputs), 1))
        # Dividing by the sources' shares keeps the largest from winning by its size.
        log_ratios = self._by_chunks(self.posterior.log_responsibilities, batch.inputs)
        log_ratios -= self.posterior.log_shares
        return rules.weigh_rows(gating, rules.read_batch(gating, log_ratios), log_ratios)

    def _joint_weights(self, batch: Batch) -> Array:
        rows, sources = len(batch.inputs), len(self.posterior.correlation)
        limits.require_at_most(
            rows,
            min(JOINT_ROWS, JOINT_WORK // sources**2),
            f"rows of task {batch.task!r} for gating='joint' to read against {sources} sources",
            "Use gating='batch', which has no limit.",
        )
        # A fixed order and seed give the same draws however the rows arrive.
        inputs = batch.inputs[np.argsort(fingerprints(batch.inputs))]
        means, covariance = self.posterior.gate_moments(inputs)
        log_chances = log_joint_chances(means, covariance, np.random.default_rng(self.seed))
        weights: Array = softmax(log_chances - rows * self.posterior.log_shares)
        return weights

    def _by_chunks(self, function: Callable[[Array], Array], inputs: Array) -> Array:
        pieces = chunks(len(inputs), len(self.posterior.inputs), LEAST_CHUNK)
        return np.concatenate([function(inputs[rows]) for rows in pieces])


class CMTMCClassifier(TaskClassifier[CoupledEngine]):
    """The coupled multi-task multi-class model of Skolidis and Sanguinetti (2012).

    Correlated probit experts, one for each source task, share their length scales with a
    multinomial probit gate. EM learns both. It takes two classes, at most 100 tasks and at most
    4,000 rows, in time cubic in the rows. For anything but a baseline, prefer `MetaGPClassifier`.

    Parameters
    ----------
    task : str, int or None, default=None
        The name or position of the column of X that holds each row's task. None pools all rows
        into one GP classifier, which is the paper's Pool baseline.
    gating : {"batch", "pointwise", "map", "joint"}, default="batch"
        How the experts are weighed for a new task; `set_params` changes it with no refit.
        "pointwise" takes the gate's probabilities row by row, "map" its likeliest source row by
        row, and "batch" their product over the task's rows. "joint" is "batch" without the
        assumption that rows are independent: it is Monte Carlo, and for small batches only.
    kernel : {"ard", "rbf"}, default="ard"
        Squared exponential, with a length scale for each input or one for all.
    priors : bool, default=True
        Hold the kernel near its start, and the task correlations away from ±1. False maximises the
        evidence alone.
    max_iter : int, default=200
        The most M-steps to take.
    random_state : int, RandomState or None, default=None
        Seeds the draws of "joint". Nothing else is random.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
    tasks_ : ndarray of shape (sources,)
    task_correlation_ : DataFrame of shape (sources, sources)
        Kt.
    task_disagreement_ : DataFrame of shape (sources, sources)
        λ: for two tasks, the distance between their experts' latent means, summed over the
        training rows of both.
    feature_relevance_ : Series of shape (features,)
    bounds_ : ndarray of shape (n_iter_,)
        The approximate log evidence, plus the log prior, after each M-step.
    converged_ : bool
    n_iter_ : int

    Examples
    --------
    >>> from tutelage.datasets import make_toy_one
    >>> X, y = make_toy_one(rows_per_task=50, random_state=0)
    >>> new = X["task"] == 6
    >>> model = CMTMCClassifier(task="task").fit(X[~new], y[~new])
    >>> model.score(X[new], y[new]) > 0.85
    True
    """

    gating_rules = ("batch", "pointwise", "map", "joint")
    _engine_type = CoupledEngine

    def __init__(
        self,
        task: str | int | None = None,
        *,
        gating: str = "batch",
        kernel: str = "ard",
        priors: bool = True,
        max_iter: int = 200,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.task = task
        self.gating = gating
        self.kernel = kernel
        self.priors = priors
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from labelled rows of one or more tasks.

        Parameters
        ----------
        X : pandas or polars frame, or array, of shape (rows, columns)
            The task column and the features: numbers, text, categories, booleans or dates.
            Features may be missing.
        y : array-like of shape (rows,)
            Two classes, of any type.

        Returns
        -------
        self
        """
        self._check_parameters()
        return self._fit(
            read_training(Classes, X, y, self.task, precision=np.float64, leaves_codes=False)
        )

    @property
    def task_disagreement_(self) -> pd.DataFrame:
        disagreement = self._fitted._engine.posterior.disagreement()
        return pd.DataFrame(disagreement, self._source_index, self._source_index)

    @property
    def bounds_(self) -> Array:
        return self._fitted._engine.bounds

    def _rows_held(self) -> str:
        return (
            "The published model holds every training row. For a file that holds none, fit the "
            "default model."
        )

    def _source_weights(self, batch: Batch) -> Array:
        return self._engine.source_weights(batch, self.gating)

    def _probabilities(self, batch: Batch) -> Array:
        return self._engine.expectation(batch, self.gating)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        require(
            self.kernel in ("ard", "rbf"), f"kernel must be 'ard' or 'rbf', not {self.kernel!r}."
        )
        require(self.priors in (True, False), f"priors must be True or False, not {self.priors!r}.")
        require(
            isinstance(self.max_iter, Integral) and self.max_iter > 0,
            f"max_iter must be a whole number from 1 up, not {self.max_iter!r}.",
        )

    def _fit_engine(self, training: Training) -> CoupledEngine:
        _require_within_reach(training)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        sources = SignedRows(training.inputs, training.tasks, 2.0 * training.labels - 1)
        n_features, n_tasks = training.inputs.shape[1], len(training.table.tasks)
        space = Space(n_features, n_tasks, ard=self.kernel == "ard", priors=self.priors)
        posterior, history = learn(sources, space, self.max_iter)
        convergence = Convergence(history.converged, len(history.values))
        return CoupledEngine(posterior, history.values, convergence, seed)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _require_within_reach(training: Training) -> None:
    classes = len(np.unique(training.labels))
    require(
        classes == 2,
        f"Only binary classification is supported by the published model, and the labels hold "
        f"{classes} classes. Use the default model. In Python, it is MetaGPClassifier.",
    )
    advice = (
        "The published model is dense: use a sample, or the default model. In Python, that is "
        "MetaGPClassifier."
    )
    require_at_most(len(training.inputs), MOST_ROWS, "rows", advice)
    require_at_most(len(training.table.tasks), MOST_TASKS, "tasks", advice)
