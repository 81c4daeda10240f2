"""What every baseline does, and how its means become predictions like the model's."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from tutelage.evaluation.baselines import intercepts, spread
from tutelage.evaluation.folds import inner_folds
from tutelage.evaluation.forecasts import Forecast
from tutelage.evaluation.rows import Outcome, Rows, Split
from tutelage.gp.arrays import Array

# From rows to their class probabilities, of shape (rows, classes), or their means.
Predictor = Callable[[Rows], Array]


class Fitted(NamedTuple):
    predict: Predictor
    # The training rows' predictions with their own tasks held out. It may cost further fits.
    held_out: Callable[[], Array]


class Baseline(Protocol):
    def fit(self, train: Rows, outcome: Outcome) -> Fitted: ...


def predict_split(baseline: Baseline, split: Split, outcome: Outcome) -> Array | Forecast:
    """Fit to the training rows, take in the held-out tasks' labels if any, and predict."""
    fitted = baseline.fit(split.train, outcome)
    test = fitted.predict(split.test)
    if len(split.labelled):
        means = intercepts.Means(fitted.held_out(), fitted.predict(split.labelled), test)
        return intercepts.UPDATES[outcome.kind](split, means)
    if outcome.kind == "classes":
        return test
    return spread.FORECASTS[outcome.kind](split.train, fitted.held_out(), test)


def cross_fitted(fit: Callable[[Rows], Predictor], train: Rows, outcome: Outcome) -> Fitted:
    """A fit to all the rows, whose held-out predictions come from refits to inner folds."""
    predict = fit(train)

    def held_out() -> Array:
        means = predict(train)  # which stays where a task cannot be held out
        for fold in inner_folds(train, outcome):
            means[fold.test] = fit(train.take(fold.train))(train.take(fold.test))
        return means

    return Fitted(predict, held_out)


def class_probabilities(fitted: Any, X: Any, n_classes: int) -> Array:
    """A column for every class number, of zeros for a class that `fitted` never saw."""
    probabilities = np.zeros((len(X), n_classes))
    probabilities[:, fitted.classes_] = fitted.predict_proba(X)
    return probabilities
