"""The pooled peers, each tuned on tasks held out from its own training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from tutelage.evaluation.scores import row_losses
from tutelage.gp.arrays import Array, Indices

TUNING_FOLDS = 3


@dataclass(frozen=True)
class Peer:
    """An estimator, and the values of one of its parameters, from simple to flexible."""

    estimator: Any
    parameter: str
    ladder: Sequence[Any]

    def fit(self, features: Array, labels: Indices, tasks: Indices) -> Any:
        """Fit a copy on all rows, at the value that best serves tasks it has not seen."""
        value = self._climb(features, labels, tasks)
        return clone(self.estimator).set_params(**{self.parameter: value}).fit(features, labels)

    def _climb(self, features: Array, labels: Indices, tasks: Indices) -> Any:
        """Go up the ladder until the loss on held-out tasks stops falling."""
        trials = [(clone(self.estimator), *split) for split in _tuning_splits(labels, tasks)]
        if not trials:
            return self.ladder[len(self.ladder) // 2]
        best, least = self.ladder[0], np.inf
        for value in self.ladder:
            loss = 0.0
            for trial, train, test in trials:
                trial.set_params(**{self.parameter: value}).fit(features[train], labels[train])
                probabilities = class_probabilities(trial, features[test], labels.max() + 1)
                loss += float(row_losses(probabilities, labels[test]).mean())
            if loss >= least:
                break
            best, least = value, loss
        return best


def _tuning_splits(labels: Indices, tasks: Indices) -> list[tuple[Indices, Indices]]:
    count = min(TUNING_FOLDS, len(np.unique(tasks)))
    splits = GroupKFold(count).split(labels, groups=tasks) if count > 1 else ()
    return [(train, test) for train, test in splits if np.ptp(labels[train]) > 0]


def class_probabilities(fitted: Any, X: Any, n_classes: int) -> Array:
    """A column for every class number, of zeros for a class that `fitted` never saw."""
    probabilities = np.zeros((len(X), n_classes))
    probabilities[:, fitted.classes_] = fitted.predict_proba(X)
    return probabilities


def _scaled(features: Array, C: float) -> Array:
    """Inputs times √C are penalised as by the argument C, which scikit-learn is retiring."""
    return features * sqrt(C)


POOLED_GP = "pooled GP"
PEERS = {
    "pooled logistic regression": Peer(
        make_pipeline(FunctionTransformer(_scaled), LogisticRegression(max_iter=1000)),
        "functiontransformer__kw_args",
        [{"C": C} for C in (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)],
    ),
    "pooled boosting": Peer(
        HistGradientBoostingClassifier(
            learning_rate=0.1,
            max_leaf_nodes=15,
            l2_regularization=1.0,
            max_features=0.5,
            early_stopping=False,
            warm_start=True,  # so that each rung only adds trees
            random_state=0,
        ),
        "max_iter",
        (10, 20, 40, 80, 160, 320, 640),
    ),
}
BASELINES = (POOLED_GP, *PEERS)
