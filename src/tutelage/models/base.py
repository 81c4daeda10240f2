"""What every estimator shares: the scikit-learn protocol, tasks, columns, classes and saving."""

import inspect
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from tutelage._progress import track
from tutelage._words import listed, notice, require
from tutelage.gp.arrays import Array
from tutelage.gp.training.final_ep import Convergence
from tutelage.models.records import to_plain
from tutelage.outcomes.base import read_labels
from tutelage.outcomes.classes import Classes
from tutelage.persistence.archive import write_model
from tutelage.preprocessing.frames import require_aligned
from tutelage.preprocessing.schema import Schema
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import Batch, Groups, TaskColumns
from tutelage.preprocessing.training import Training
from tutelage.preprocessing.weights import weighted_rows


class Engine(Protocol):
    """A fitted model's numbers: a tree of frozen dataclasses."""

    @property
    def convergence(self) -> Convergence: ...

    def require_fits(self, table: TableEncoder) -> None:
        """Raise a ValueError unless the arrays are those of a model of this table."""

    def task_correlation(self) -> Array: ...

    def relevance(self) -> Array:
        """How much each input matters, on any scale from zero up."""


E = TypeVar("E", bound=Engine)


class TaskEstimator(BaseEstimator, ABC, Generic[E]):  # type: ignore[misc]
    """Experts and a gate over the tasks named in one column of X."""

    gating_rules: ClassVar[tuple[str, ...]]
    _engine_type: ClassVar[type]
    _outcome_types: ClassVar[tuple[type, ...]]

    task: TaskColumns
    gating: str
    _table: TableEncoder
    _engine: E

    def __init_subclass__(cls, **options: Any) -> None:
        """Python's error for a wrong argument names the method's class. Leave out a private one."""
        super().__init_subclass__(**options)
        for name, method in inspect.getmembers_static(cls, inspect.isfunction):
            if name not in vars(cls) and method.__module__.startswith("tutelage."):
                method.__qualname__ = name

    @abstractmethod
    def _fit_engine(self, training: Training) -> E: ...

    @abstractmethod
    def _source_weights(self, batch: Batch) -> Array:
        """Each source's weight, averaged over the rows of a batch that is not itself a source."""

    @abstractmethod
    def _rows_held(self) -> str | None:
        """If a file of this model would give rows away: which, and the way to one that does not."""

    def responsibilities(self, X: Any) -> pd.DataFrame:
        """The mean weight of each source's expert, for each task of X.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)

        Returns
        -------
        DataFrame of shape (tasks of X, sources)
            Each row sums to one. Rows of X with no id share one last row, whose index is None.
        """
        frame = self._align(X)
        batches = [batch for _, batch in self._table.batches(frame, by_parent=False)]
        weights = np.zeros((len(batches), len(self.tasks_)))
        for row, batch in zip(weights, batches, strict=True):
            if batch.source is None:
                row[:] = self._source_weights(batch)
            else:
                row[batch.source] = 1.0
        tasks = pd.Index([batch.task for batch in batches], dtype=object, name="task")
        return pd.DataFrame(weights, tasks, self._source_index)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `tutelage.load` opens.

        The file of a default model holds no training row. One that was adapted holds the rows that
        it was given, and the published model's holds them all.

        Parameters
        ----------
        path : str or path
            An earlier file there is replaced only once the new one is whole.
        """
        check_is_fitted(self)
        parameters = {
            # A random generator's state is spent once the model is fitted, so it is not kept.
            name: None if isinstance(value, np.random.RandomState) else to_plain(value)
            for name, value in self.get_params().items()
        }
        model = {"estimator": type(self).__name__, "parameters": parameters}
        write_model(
            path, model | {"table": to_plain(self._table), "engine": to_plain(self._engine)}
        )

    @property
    def tasks_(self) -> NDArray[Any]:
        return np.array(self._fitted._table.tasks, dtype=object)

    @property
    def schema_(self) -> Schema:
        return self._fitted._table.schema

    @property
    def n_features_in_(self) -> int:
        # Wrappers hold X to this width, and some probe it with zeros, which name another task.
        if self._fitted._table.only_task is not None and self.schema_.task is not None:
            raise AttributeError("A fixed model takes rows with or without the task column.")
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

    def _check_parameters(self) -> None:
        require(
            isinstance(self.gating, str) and self.gating in self.gating_rules,
            f"gating must be one of {listed(self.gating_rules)}, not {self.gating!r}.",
        )
        require(
            self._jobs is None or (isinstance(self._jobs, Integral) and self._jobs != 0),
            f"n_jobs must be None, a number of workers, or -1 for all, not {self._jobs!r}.",
        )

    def _fit(self, training: Training) -> Self:
        return self._take(training.table, self._fit_engine(training))

    def _take(self, table: TableEncoder, engine: E) -> Self:
        """Take the state that a fit has found."""
        self._table, self._engine = table, engine
        if not self.converged_:
            notice(
                f"The model had not converged after {self.n_iter_} iterations, so its predictions "
                "may be rough. Check them with evaluate. In Python, you can raise max_iter.",
                ConvergenceWarning,
            )
        return self

    def _restore(self, table: TableEncoder, engine: Any) -> None:
        """Take the state that a model file holds, if it suits this estimator."""
        self._check_parameters()
        suits = isinstance(engine, self._engine_type) and isinstance(
            table.outcome, self._outcome_types
        )
        require(suits, "its parts are those of another estimator")
        engine.require_fits(table)
        self._table, self._engine = table, engine

    def _by_task(self, X: Any, function: Callable[[Batch], Array], *shape: int) -> Array:
        """Apply the function to each task of X, and put its rows of this shape in X's order."""
        frame = self._align(X)
        groups = self._table.batches(frame)
        groups = self._joined(groups)
        jobs = max(1, min(len(groups), effective_n_jobs(self._jobs))) if groups[1:] else 1
        shares = [groups[job::jobs] for job in range(jobs)]
        calls = [(function, [batch for _, batch in share]) for share in shares]
        if jobs == 1:
            results = [_apply(*calls[0])]  # joblib's set-up would double the time of one row
        else:
            results = Parallel(jobs, prefer="threads")(delayed(_apply)(*call) for call in calls)
        gathered = np.empty((len(frame), *shape))
        for share, result in zip(shares, results, strict=True):
            for (rows, _), values in zip(share, result, strict=True):
                gathered[rows] = values
        return gathered

    def _joined(self, groups: Groups) -> Groups:
        """With any tasks that the engine can predict together as one batch."""
        return groups

    @property
    def _fitted(self) -> Self:
        if not self.__sklearn_is_fitted__():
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
        needs_task = needs_task and not self._table.ignores_task and self._table.only_task is None
        return schema.align(X, type(self).__name__, needs_task=needs_task)

    def _scored_rows(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[pd.DataFrame, pd.Series, Array]:
        require_aligned(X, y=y, sample_weight=sample_weight)
        return weighted_rows(self._align(X), y, sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_engine")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _apply(function: Callable[[Batch], Array], batches: list[Batch]) -> list[Array]:
    return [function(batch) for batch in track(batches, "Predicting tasks")]


class TaskClassifier(ClassifierMixin, TaskEstimator[E]):  # type: ignore[misc]
    _outcome_types = (Classes,)

    @abstractmethod
    def _probabilities(self, batch: Batch) -> Array: ...

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class.

        A task seen in `fit` uses its own expert. Any other id is a new task, and a row with no
        id is a new task of its own. The class says whether a new task's rows are read together.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows, classes)
            In the order of `classes_`.
        """
        return self._by_task(X, self._probabilities, len(self.classes_))

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows,)
        """
        best = self.predict_proba(X).argmax(axis=1)
        predicted: NDArray[Any] = self.classes_[best]
        return predicted

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows predicted right. Unlike scikit-learn's, it takes any type of class.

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
        from sklearn.metrics import accuracy_score

        frame, labels, weights = self._scored_rows(X, y, sample_weight)
        best = self.predict_proba(frame).argmax(axis=1)
        labels = read_labels(labels, frame.index)
        truth = self._classes.encode(labels, strict=False)
        return float(accuracy_score(truth, best, sample_weight=weights))

    @property
    def classes_(self) -> NDArray[Any]:
        return self._classes.values

    @property
    def class_order_(self) -> NDArray[Any] | None:
        return self._classes.declared

    @property
    def _classes(self) -> Classes:
        outcome = self._fitted._table.outcome
        assert isinstance(outcome, Classes)
        return outcome
