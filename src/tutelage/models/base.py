"""What the estimators share: the scikit-learn protocol, task handling and saving."""

import os
import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from tutelage._progress import track
from tutelage._words import listed
from tutelage.gp.arrays import Array, require
from tutelage.persistence.archive import write_model
from tutelage.preprocessing.labels import read_labels
from tutelage.preprocessing.schema import Schema
from tutelage.preprocessing.table_encoder import TableEncoder, Training, read_training
from tutelage.preprocessing.tasks import Batch


@dataclass(frozen=True)
class Convergence:
    converged: bool
    iterations: int


class Engine(Protocol):
    """A fitted model's numbers: a tree of frozen dataclasses, which the model file can hold."""

    @property
    def convergence(self) -> Convergence: ...

    def require_sizes(self, inputs: int, tasks: int, classes: int) -> None:
        """Raise a ValueError unless the arrays are those of a model of this size."""

    def predict(self, batch: Batch, gating: str) -> Array:
        """Class probabilities, of shape (rows, classes)."""

    def mean_weights(self, batch: Batch, gating: str) -> Array:
        """Each source's weight, averaged over the rows of a batch that is not itself a source."""

    def task_correlation(self) -> Array: ...

    def relevance(self) -> Array:
        """How much each input matters, on any scale from zero up."""


E = TypeVar("E", bound=Engine)


class TaskClassifier(ClassifierMixin, BaseEstimator, ABC, Generic[E]):  # type: ignore[misc]
    """Experts and a gate over the tasks named in one column of X."""

    gating_rules: ClassVar[tuple[str, ...]]
    _engine_type: ClassVar[type]

    task: str | int | None
    gating: str
    _table: TableEncoder
    _engine: E

    @abstractmethod
    def _fit_engine(self, training: Training) -> E: ...

    def _check_parameters(self) -> None:
        require(
            isinstance(self.gating, str) and self.gating in self.gating_rules,
            f"gating must be one of {listed(self.gating_rules)}, not {self.gating!r}.",
        )
        require(
            self._jobs is None or (isinstance(self._jobs, Integral) and self._jobs != 0),
            f"n_jobs must be None, a number of workers, or -1 for all, not {self._jobs!r}.",
        )

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from labelled rows of one or more tasks.

        Parameters
        ----------
        X : pandas or polars frame, or array, of shape (rows, columns)
            The task column and the features: numbers, text, categories, booleans or dates.
            Features may be missing.
        y : array-like of shape (rows,)
            Two or more classes, of any type.
        """
        self._check_parameters()
        training = read_training(X, y, self.task)
        self._table, self._engine = training.vocabulary, self._fit_engine(training)
        if not self.converged_:
            warnings.warn(
                f"{type(self).__name__} had not settled after {self.n_iter_} iterations, so its "
                "probabilities may be rough. Check them with evaluate, or raise max_iter.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def predict_proba(self, X: Any) -> Array:
        """Probabilities of shape (rows, classes), in the order of `classes_`.

        A task seen in `fit` uses its own expert. Any other id is a new task, whose rows are read
        together. A row with no id is read alone.
        """
        frame = self._align(X)
        groups = self._table.batches(frame)
        jobs = max(1, min(len(groups), effective_n_jobs(self._jobs)))
        shares = [groups[job::jobs] for job in range(jobs)]
        results = Parallel(jobs, prefer="threads")(
            delayed(_predict_batches)(self._engine, [batch for _, batch in share], self.gating)
            for share in shares
        )
        probabilities = np.empty((len(frame), len(self.classes_)))
        for share, result in zip(shares, results, strict=True):
            for (rows, _), predicted in zip(share, result, strict=True):
                probabilities[rows] = predicted
        return probabilities

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        predicted: NDArray[Any] = self.classes_[best]
        return predicted

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows predicted right. Unlike scikit-learn's, it takes any type of class."""
        best = self.predict_proba(X).argmax(axis=1)
        labels = read_labels(y, pd.RangeIndex(len(best)))
        truth = self._table.classes.encode(labels, strict=False)
        return float(accuracy_score(truth, best, sample_weight=sample_weight))

    def responsibilities(self, X: Any) -> pd.DataFrame:
        """The mean weight of each source's expert: a row per task of X, a column per source.

        Rows with no id are averaged in one last row, whose index is None.
        """
        frame = self._align(X)
        batches = [batch for _, batch in self._table.batches(frame)]
        weights = np.zeros((len(batches), len(self.tasks_)))
        for row, batch in zip(weights, batches, strict=True):
            if batch.source is None:
                row[:] = self._engine.mean_weights(batch, self.gating)
            else:
                row[batch.source] = 1.0
        tasks = pd.Index([batch.task for batch in batches], dtype=object, name="task")
        return pd.DataFrame(weights, tasks, self._source_index)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `tutelage.load` opens. It holds some training rows."""
        check_is_fitted(self)
        write_model(path, type(self).__name__, self.get_params(), self._table, self._engine)

    @property
    def classes_(self) -> NDArray[Any]:
        return self._fitted._table.classes.values

    @property
    def tasks_(self) -> NDArray[Any]:
        return np.array(self._fitted._table.tasks, dtype=object)

    @property
    def schema_(self) -> Schema:
        return self._fitted._table.schema

    @property
    def n_features_in_(self) -> int:
        return len(self.schema_.names)

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        if not self.schema_.named:
            raise AttributeError("The model was fitted on an array, which has no feature names.")
        return np.array(self.schema_.names, dtype=object)

    @property
    def task_correlation_(self) -> pd.DataFrame:
        correlation = self._fitted._engine.task_correlation()
        return pd.DataFrame(correlation, self._source_index, self._source_index)

    @property
    def feature_relevance_(self) -> pd.Series:
        names = [column.name for column in self.schema_.columns]
        totals = np.bincount(self._table.encoder.columns, self._engine.relevance(), len(names))
        shares = totals / totals.sum() if totals.any() else np.full(len(names), 1 / len(names))
        return pd.Series(shares, pd.Index(names, name="feature"), name="relevance")

    @property
    def converged_(self) -> bool:
        return self._fitted._engine.convergence.converged

    @property
    def n_iter_(self) -> int:
        return self._fitted._engine.convergence.iterations

    @property
    def _fitted(self) -> Self:
        check_is_fitted(self)
        return self

    @property
    def _jobs(self) -> Any:
        return getattr(self, "n_jobs", None)

    @property
    def _source_index(self) -> pd.Index:
        return pd.Index(self.tasks_, dtype=object, name="source")

    def _align(self, X: Any, *, needs_task: bool = True) -> pd.DataFrame:
        schema = self.schema_
        self._check_parameters()
        needs_task = needs_task and not self._table.ignores_task
        return schema.align(X, type(self).__name__, needs_task=needs_task)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_engine")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _predict_batches(engine: Engine, batches: list[Batch], gating: str) -> list[Array]:
    return [engine.predict(batch, gating) for batch in track(batches, "Predicting tasks")]
