"""Boosting for many classes, with one tree a round that all the classes share.

scikit-learn's boosters grow a tree for each class in each round, so thirty classes take thirty
times as long, and each tree learns from the few rows of one class.
"""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from tutelage.gp.arrays import Array, Indices

LEARNING_RATE = 0.2
LEAVES, LEAST_ROWS, FEATURE_SHARE, L2 = 15, 10, 0.5, 1.0
SPLIT_ROWS = 500  # a sample of so many chooses a tree's splits; all rows set its leaves
LEAST_ERROR = 1e-6
# The best thresholds find sharp rules, and random ones follow smooth boundaries at less cost.
KINDS = (DecisionTreeRegressor, ExtraTreeRegressor, ExtraTreeRegressor)


class SharedTrees:
    """Each tree splits on the gradient of the log loss, and its leaves take a Newton step.

    A later `fit` must be to the same rows, and adds trees until there are `max_iter`.
    """

    def __init__(self) -> None:
        self.max_iter = 0
        self._trees: list[tuple[Any, Array]] = []
        self._random = np.random.RandomState(0)

    def fit(self, X: Array, y: Indices, sample_weight: Array) -> Self:
        X = np.ascontiguousarray(X, dtype=np.float32)
        self.classes_, codes = np.unique(y, return_inverse=True)
        truth = np.eye(len(self.classes_), dtype=np.float32)[codes]
        if not self._trees:
            self._start = np.log(np.bincount(codes, sample_weight), dtype=np.float32)
            self._fitted = self._scores(X)
        while len(self._trees) < self.max_iter:
            p = softmax(self._fitted, axis=1)
            gradient = truth - p
            tree = self._grow(X, gradient, sample_weight)
            leaves = tree.apply(X)
            members = np.zeros((tree.node_count, len(X)), dtype=np.float32)
            members[leaves, np.arange(len(X))] = sample_weight
            steps = LEARNING_RATE * (members @ gradient) / (members @ (p * (1 - p)) + L2)
            self._fitted += steps[leaves]
            self._trees.append((tree, steps))
        return self

    def predict_proba(self, X: Array) -> Array:
        scores = self._scores(np.ascontiguousarray(X, dtype=np.float32))
        return np.asarray(softmax(scores.astype(float), axis=1))

    def _grow(self, X: Array, gradient: Array, weights: Array) -> Any:
        """Split on a sample, drawn by weight times error so that well-fitted rows cost nothing."""
        errors = np.linalg.norm(gradient, axis=1) + LEAST_ERROR
        mass = np.cumsum(weights * errors)
        rows = np.searchsorted(mass, mass[-1] * self._random.random_sample(SPLIT_ROWS))
        tree = KINDS[len(self._trees) % len(KINDS)](
            max_leaf_nodes=LEAVES,
            min_samples_leaf=LEAST_ROWS,
            max_features=FEATURE_SHARE,
            random_state=self._random,
        )
        with config_context(skip_parameter_validation=True):
            return tree.fit(X[rows], gradient[rows] / errors[rows, None], check_input=False).tree_

    def _scores(self, X: Array) -> Array:
        scores = np.tile(self._start, (len(X), 1))
        for tree, steps in self._trees:
            scores += steps[tree.apply(X)]
        return scores
