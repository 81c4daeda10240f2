"""One ensemble of scikit-learn's regression trees, boosted under any of our likelihoods.

scikit-learn's own boosters take no offsets, and the fast one has no public way to read its trees.
"""

from dataclasses import dataclass, field
from math import ceil
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.prior.tree_basis import Trees
from tutelage.gp.training.sources import Sources

DEPTH, LEAST_LEAF = 4, 8
RATE = 0.2
PRIOR_ROWS = 16.0  # a leaf is shrunk toward zero by so many typical rows
# A tree's splits are found on this share of the rows, or on the second if that is over so many.
ROW_SHARE, LEAST_ROW_SHARE, MOST_DRAWN = 0.8, 0.15, 1_500
LEAST_INPUTS, INPUT_SHARE = 16, 0.25  # that a tree draws
# Trees take turns at the best cuts, which find rules, and at random ones, which smooth the sum.
# Each split draws this share of the tree's inputs.
SPLITTERS = (("best", 0.6), ("random", 1.0))


@dataclass
class Booster:
    likelihood: Likelihood
    dispersion: Array
    sample: Sources
    seen: Indices  # the rows that it learns from
    state: np.random.RandomState
    grown: list[tuple[Indices, Array, Array]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._observations = self.sample.observations[self.seen]
        self._baseline = self.likelihood.baseline(self.sample.observations, 0.0)
        self._usefulness = np.zeros(self.sample.inputs.shape[1])
        self.scores = self._baseline + np.zeros(self.sample.observations.targets.shape)

    def add_tree(self) -> None:
        """Split on the gradients of some rows, and take a Newton step in each leaf."""
        seen, weights = self.seen, self._observations.weights
        latent = self.scores[:, seen] + self._observations.offsets
        fit = self.likelihood.at_point(self._observations.targets, latent, self.dispersion)
        columns = self._draw_inputs()
        inputs = np.ascontiguousarray(self.sample.inputs[:, columns])
        tree = self._split(inputs, fit.gradient)
        nodes, count = tree.apply(inputs, check_input=False), tree.tree_.node_count

        def totals(values: Array) -> Array:
            return np.array([np.bincount(nodes[seen], weights * own, count) for own in values])

        prior = PRIOR_ROWS * (fit.curvature @ weights / weights.sum())[:, None]
        values = RATE * totals(fit.gradient) / (totals(fit.curvature) + prior + np.finfo(float).eps)
        self.scores += values[:, nodes]
        self._usefulness[columns] += tree.feature_importances_
        self.grown.append(_completed(tree.tree_, columns, values.T))

    def first(self, count: int) -> Trees:
        inputs, cuts, leaves = (np.array(part) for part in zip(*self.grown[:count], strict=True))
        leaves[0] += self._baseline[:, 0]
        return Trees(inputs, cuts.astype(np.float32), leaves.astype(np.float32))

    def _draw_inputs(self) -> Indices:
        """Those that have helped before are drawn more often, so idle columns do little harm."""
        chances = self._usefulness**2 + 1 / len(self._usefulness)
        count = max(LEAST_INPUTS, ceil(INPUT_SHARE * len(chances)))
        return np.argsort(self.state.standard_exponential(len(chances)) / chances)[:count]

    def _split(self, inputs: Array, gradients: Array) -> Any:
        share = np.clip(MOST_DRAWN / len(self.seen), LEAST_ROW_SHARE, ROW_SHARE)
        drawn = self.state.permutation(len(self.seen))[: ceil(share * len(self.seen))]
        splitter, input_share = SPLITTERS[len(self.grown) % len(SPLITTERS)]
        tree = DecisionTreeRegressor(
            splitter=splitter,
            max_depth=DEPTH,
            min_samples_leaf=LEAST_LEAF,
            max_features=ceil(input_share * inputs.shape[1]),
            random_state=self.state,
        )
        given = inputs[self.seen[drawn]], gradients.T[drawn], self._observations.weights[drawn]
        with config_context(skip_parameter_validation=True):
            return tree.fit(*given, check_input=False)


def _completed(tree: Any, columns: Indices, values: Array) -> tuple[Indices, Array, Array]:
    """As a complete tree. Below an early leaf, both children are that leaf again."""
    is_leaf, own = tree.children_left < 0, np.arange(tree.node_count)
    children = np.where(is_leaf, own, [tree.children_left, tree.children_right]).T
    levels = [own[:1]]
    for _ in range(DEPTH):
        levels.append(children[levels[-1]].ravel())
    inner = np.concatenate(levels[:-1])
    return columns[np.maximum(tree.feature[inner], 0)], tree.threshold[inner], values[levels[-1]]
