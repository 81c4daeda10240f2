"""What the classifiers share: classes, and their probabilities."""

from functools import partial
from typing import Any

from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from tutelage.gp.arrays import Array
from tutelage.models.base import E, TaskEstimator
from tutelage.preprocessing.labels import Classes, read_labels
from tutelage.preprocessing.weights import weighted_rows


class TaskClassifier(ClassifierMixin, TaskEstimator[E]):  # type: ignore[misc]
    _outcome_types = (Classes,)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class.

        A task seen in `fit` uses its own expert. Any other id is a new task, whose rows are read
        together. A row with no id is read alone.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows, classes)
            In the order of `classes_`.
        """
        predict = partial(self._fitted._engine.expectation, gating=self.gating)
        return self._by_task(X, predict, len(self.classes_))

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
        frame, labels, weights = weighted_rows(self._align(X), y, sample_weight)
        best = self.predict_proba(frame).argmax(axis=1)
        labels = read_labels(labels, frame.index)
        truth = self._classes.encode(labels, strict=False)
        return float(accuracy_score(truth, best, sample_weight=weights))

    @property
    def classes_(self) -> NDArray[Any]:
        return self._classes.values

    @property
    def _classes(self) -> Classes:
        outcome = self._fitted._table.outcome
        assert isinstance(outcome, Classes)
        return outcome
