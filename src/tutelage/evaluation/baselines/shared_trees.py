"""Boosting for many classes, with one tree a round that all the classes share.

scikit-learn's boosters grow a tree for each class in each round, so thirty classes take thirty
times as long, and each tree learns from the few rows of one class.
"""

from typing import Any, Self

import numpy as np
from scipy.sparse import csc_array
from scipy.special import softmax
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from tutelage.gp.arrays import Array, Indices

LEARNING_RATE = 0.2
LEAVES, LEAST_ROWS, FEATURE_SHARE, L2 = 15, 20, 0.5, 1.0


class SharedTrees:
    """Each tree splits on the gradient of the log loss, and its leaves take a Newton step.

    A later `fit` must be to the same rows, and adds trees until there are `max_iter`.
    """

    def __init__(self) -> None:
        self.max_iter = 0
        self._trees: list[tuple[Any, Array]] = []
        self._random = np.random.RandomState(0)

    def fit(self, X: Array, y: Indices, sample_weight: Array) -> Self:
        X = np.asfortranarray(X, dtype=np.float32)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self._start = np.log(np.bincount(codes, sample_weight))
        truth, scores, rows = np.eye(len(self.classes_))[codes], self._scores(X), np.arange(len(X))
        while len(self._trees) < self.max_iter:
            p = softmax(scores, axis=1)
            gradient = truth - p
            tree = self._grow(X, gradient, sample_weight)
            leaves = tree.apply(X, check_input=False)
            members = csc_array((sample_weight, leaves, np.append(rows, len(X))))
            steps = LEARNING_RATE * (members @ gradient) / (members @ (p * (1 - p)) + L2)
            scores += steps[leaves]
            self._trees.append((tree, steps))
        return self

    def predict_proba(self, X: Array) -> Array:
        return np.asarray(softmax(self._scores(np.asarray(X, dtype=np.float32)), axis=1))

    def _grow(self, X: Array, gradient: Array, weights: Array) -> Any:
        tree = ExtraTreeRegressor(
            max_leaf_nodes=LEAVES,
            min_weight_fraction_leaf=min(LEAST_ROWS / len(X), 1 / LEAVES),
            max_features=FEATURE_SHARE,
            random_state=self._random,
        )
        with config_context(skip_parameter_validation=True):
            return tree.fit(X, gradient, weights, check_input=False)

    def _scores(self, X: Array) -> Array:
        scores = np.tile(self._start, (len(X), 1))
        for tree, steps in self._trees:
            scores += steps[tree.apply(X, check_input=False)]
        return scores
