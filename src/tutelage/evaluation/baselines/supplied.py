"""The baselines that a user brings: estimators, and scores that have already been computed."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline

from tutelage._words import counted, listed, quoted
from tutelage.evaluation.baselines.base import Baseline, Fitted, Predictor, cross_fitted
from tutelage.evaluation.rows import Outcome, Rows
from tutelage.evaluation.statistics.groups import Groups
from tutelage.evaluation.statistics.ranking import discrimination
from tutelage.gp.arrays import Array, Indices, Mask, require

SUM_TOLERANCE = 0.02  # so that probabilities may have been rounded


@dataclass(frozen=True)
class SuppliedEstimator:
    """It gets X without the task column, as a frame if X was one, and y as the user wrote it."""

    name: str
    estimator: Any
    task: str
    as_array: bool

    def fit(self, train: Rows, outcome: Outcome) -> Fitted:
        return cross_fitted(lambda rows: self._fit(rows, outcome), train, outcome)

    def _fit(self, train: Rows, outcome: Outcome) -> Predictor:
        classes = pd.Index(outcome.classes)
        y = outcome.decode(train.targets)
        weights = {_weight_argument(self.estimator): w for w in train.weighting.values()}
        try:
            fitted = clone(self.estimator).fit(self._features(train), y, **weights)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The baseline {quoted(self.name)} could not be fitted to X without its task "
                f"column: {error}"
            ) from error

        def predict(rows: Rows) -> Array:
            if outcome.kind != "classes":
                means = np.array(fitted.predict(self._features(rows)), dtype=float).ravel()
                return np.maximum(means, 0) if outcome.kind == "count" else means
            probabilities = np.zeros((len(rows), len(classes)))
            probabilities[:, self._columns(fitted, classes)] = fitted.predict_proba(
                self._features(rows)
            )
            return probabilities

        return predict

    def _features(self, rows: Rows) -> Any:
        features = rows.frame.drop(columns=self.task)
        return features.to_numpy() if self.as_array else features

    def _columns(self, fitted: Any, classes: pd.Index) -> Indices:
        known = np.asarray(fitted.classes_).tolist()
        require(
            set(known) <= set(classes),
            f"The baseline {quoted(self.name)} predicts the classes {listed(known)}, but y holds "
            f"{listed(classes)}.",
        )
        return np.array([classes.tolist().index(value) for value in known])


@dataclass(frozen=True)
class SuppliedScore:
    """Predictions for every row of X, which no fold changes."""

    values: Array
    of_class: int | None = None  # whose probability it was, if it came as one column

    def fit(self, train: Rows, outcome: Outcome) -> Fitted:
        return Fitted(
            lambda rows: self.values[rows.positions], lambda: self.values[train.positions]
        )


def read_baselines(
    given: Any, rows: Rows, outcome: Outcome, task: str, *, as_array: bool, named: bool
) -> dict[str, Baseline]:
    """Check what was passed as `baselines`. `named` is whether `pos_label` was given."""
    given = {} if given is None else given
    require(
        isinstance(given, Mapping) and all(isinstance(name, str) and name for name in given),
        "baselines must be a dict from names to estimators or to predictions, such as "
        "{'in use': LogisticRegression()}.",
    )
    baselines: dict[str, Baseline] = {}
    for name, baseline in given.items():
        if hasattr(type(baseline), "fit"):
            _check_estimator(name, baseline, rows, outcome)
            baselines[name] = SuppliedEstimator(name, baseline, task, as_array)
        else:
            values = _read_score(name, baseline, rows, outcome)
            if outcome.kind == "classes" and values.shape[1] == 1:
                baselines[name] = _of_one_class(name, values, rows, outcome, named=named)
            else:
                baselines[name] = SuppliedScore(values)
    return baselines


def _of_one_class(
    name: str, values: Array, rows: Rows, outcome: Outcome, *, named: bool
) -> SuppliedScore:
    """Unless a class is named, a score is of 1 rather than 0, or else of the rarer class."""
    k = 1 if outcome.classes == (0, 1) and not named else outcome.positive
    assert k is not None
    both, used = np.where(np.arange(2) == k, values, 1 - values), rows.weights > 0
    everyone = Groups(np.zeros(used.sum(), dtype=np.intp), rows.weights[used])
    auc, _ = discrimination(both[used], rows.targets[used], everyone, [k])
    require(
        named or not (auc.value[0] == 0 or auc.high[0] < 0.5),
        f"{quoted(name)} is read as the probability of {quoted(outcome.classes[k])}, but it is "
        f"higher for rows of {quoted(outcome.classes[1 - k])}. Name the class whose probability it "
        "is, with pos_label or --positive.",
    )
    return SuppliedScore(both, k)


def _check_estimator(name: str, estimator: Any, rows: Rows, outcome: Outcome) -> None:
    if outcome.kind == "classes":
        fits, need = hasattr(estimator, "predict_proba"), "a classifier with predict_proba"
    else:
        fits, need = not is_classifier(estimator), "a regressor"
    require(fits, f"The baseline {quoted(name)} must be {need}.")
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    arguments = inspect.signature(estimator.fit).parameters.values()
    require(
        np.isin(rows.weights, (0, 1)).all()
        or any(a.name == "sample_weight" or a.kind is a.VAR_KEYWORD for a in arguments),
        f"The baseline {quoted(name)} takes no sample_weight, so it cannot be fitted to weighted "
        "rows as the other methods are.",
    )


def _weight_argument(estimator: Any) -> str:
    """What `fit` calls the weights. Without metadata routing, a pipeline needs its step's name."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_argument(last)}"
    return "sample_weight"


def _read_score(name: str, given: Any, rows: Rows, outcome: Outcome) -> Array:
    subject, n_classes = f"The baseline {quoted(name)}", len(outcome.classes)
    if isinstance(given, pd.DataFrame) and set(given) == set(outcome.classes):
        given = given.iloc[:, [list(given).index(value) for value in outcome.classes]]
    try:
        values = pd.DataFrame(np.asarray(given)).astype("Float64").to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{subject} must be an estimator, or its predictions as numbers, one for each row."
        ) from error
    require(
        len(values) == len(rows),
        f"X has {counted(len(rows), 'row')}, but {quoted(name)} has {len(values):,}.",
    )

    def refuse(faulty: Mask, problem: str) -> None:
        where = rows.frame.index[faulty & (rows.weights > 0)].tolist()
        require(not where, f"{subject} {problem} in {counted(len(where), 'row')}: {listed(where)}.")

    refuse(~np.isfinite(values).all(axis=1), "has no prediction")
    if outcome.kind != "classes":
        require(values.shape[1] == 1, f"{subject} must have one prediction for each row.")
        refuse((values[:, 0] < 0) & (outcome.kind == "count"), "predicts a negative count")
        return np.asarray(values[:, 0])
    refuse(((values < 0) | (values > 1)).any(axis=1), "is not a probability, from 0 to 1,")
    if values.shape[1] == 1 and n_classes == 2:
        return np.asarray(values)
    require(
        values.shape[1] == n_classes,
        f"{subject} has {counted(values.shape[1], 'column')}, but {n_classes} classes need a "
        "probability each.",
    )
    refuse(np.abs(values.sum(axis=1) - 1) > SUM_TOLERANCE, "does not sum to one")
    return np.asarray(values)
