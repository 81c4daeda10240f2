"""Boosted trees that can score every row without having seen its task.

One ensemble is grown without each fold of the sources. They grow in step, and stop when their loss
on the folds that they never saw stops falling.
"""

from dataclasses import dataclass, field
from math import ceil
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.bases.trees import Trees
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.sampling import fingerprints
from tutelage.gp.training.sources import Sources

DEPTH, LEAST_LEAF = 4, 8
RATE = 0.2
PRIOR_ROWS = 16.0  # a leaf is shrunk toward zero by this many typical rows
# A tree's splits are found on this share of the rows, or on the second if that is over MOST_DRAWN.
ROW_SHARE, LEAST_ROW_SHARE, MOST_DRAWN = 0.8, 0.15, 1_500
LEAST_INPUTS, INPUT_SHARE = 16, 0.25  # that a tree draws
# Trees take turns at the best cuts, which find rules, and at random ones, which smooth the sum.
# Each split draws this share of the tree's inputs.
SPLITTERS = (("best", 0.6), ("random", 1.0))

FOLDS = 4
MOST_ROUNDS, PATIENCE = 200, 8
LEAST_GAIN = 5e-4  # in the held-out log loss of a row, over the rounds of patience
# The ensemble on all the sample takes shorter steps, and more rows bear it further.
WHOLE_RATE, WHOLE_ROUNDS = 0.1, 3
LEAST_ROWS = 60
LEVEL_ROWS = 24  # of each source, on which its level is compared


@dataclass
class Booster:
    likelihood: Likelihood
    dispersion: Array
    sample: Sources
    seen: Indices  # the rows that it learns from
    state: np.random.RandomState
    rate: float = RATE
    grown: list[tuple[Indices, Array, Array]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._observations = self.sample.observations[self.seen]
        self._baseline = self.likelihood.baseline(self.sample.observations, 0.0)
        self._usefulness = np.zeros(self.sample.inputs.shape[1])
        self.scores = self._baseline + np.zeros(self.sample.observations.shape)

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
        values = (
            self.rate * totals(fit.gradient) / (totals(fit.curvature) + prior + np.finfo(float).eps)
        )
        self.scores += values[:, nodes]
        self._usefulness[columns] += tree.feature_importances_
        self.grown.append(_completed(tree.tree_, columns, values.T))

    def first(self, count: int) -> Trees:
        inputs, cuts, leaves = (np.array(part) for part in zip(*self.grown[:count], strict=True))
        leaves[0] += self._baseline[:, 0]
        return Trees(inputs.astype(np.int32), cuts, leaves.astype(np.float32))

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
    # A cut that rounded up could reach the next value, and send its rows the other way.
    cuts = tree.threshold[inner].astype(np.float32)
    cuts = np.where(cuts > tree.threshold[inner], np.nextafter(cuts, np.float32(-np.inf)), cuts)
    return columns[np.maximum(tree.feature[inner], 0)], cuts, values[levels[-1]]


@dataclass(frozen=True)
class Boosted:
    ensembles: list[Trees]
    folds: Indices  # (sources,): the ensemble that never saw each

    def held_out_scores(self, sources: Sources) -> Array:
        """Of shape (rows, latents), each by the ensemble that never saw the row."""
        folds = _row_folds(self.folds, sources)
        scores = np.empty((len(folds), self.ensembles[0].leaves.shape[2]), np.float32)
        for fold, trees in enumerate(self.ensembles):
            scores[folds == fold] = trees.total(sources.inputs[folds == fold])
        return scores

    def final(self, whole: Booster) -> Trees:
        """The mean of the ensembles, and of one more that `whole` grows on all the sample."""
        whole.rate, rounds = WHOLE_RATE, WHOLE_ROUNDS * len(self.ensembles[0])
        for _ in range(rounds):
            whole.add_tree()
        return Trees.mean([Trees.mean(self.ensembles), whole.first(rounds)])

    def memorised(self, trees: Trees, sources: Sources) -> Array:
        """For each source, how far these trees lie above the ensemble that never saw it."""
        own = [rows[:: ceil(len(rows) / LEVEL_ROWS)] for rows in sources.rows.positions()]
        rows, sizes = np.concatenate(own), np.array([len(part) for part in own])
        part = sources.at(rows)
        gaps = trees.total(part.inputs) - self.held_out_scores(part)
        means: Array = np.add.reduceat(gaps, np.cumsum(sizes) - sizes) / sizes[:, None]
        return means


def fit_trees(
    likelihood: Likelihood,
    sample: Sources,
    sources: int,
    dispersion: Array,
    rng: np.random.Generator,
) -> Boosted | None:
    """None if there are too few rows to try."""
    task_folds = _draw_folds(sample, sources, rng)
    row_folds = _row_folds(task_folds, sample)
    if len(row_folds) < LEAST_ROWS or np.ptp(row_folds) == 0:
        return None
    observations, state = sample.observations, np.random.RandomState(rng.integers(2**32))
    boosters = [
        Booster(likelihood, dispersion, sample, np.flatnonzero(row_folds != fold), state)
        for fold in range(min(sources, FOLDS) if sources > 1 else FOLDS)
    ]
    losses: list[float] = []
    while len(losses) < MOST_ROUNDS and not _levelled(losses):
        for booster in boosters:
            booster.add_tree()
        scores = np.choose(row_folds, [booster.scores for booster in boosters])
        fit = likelihood.at_point(observations.targets, scores + observations.offsets, dispersion)
        losses.append(-np.average(fit.log_normaliser.sum(axis=0), weights=observations.weights))
    rounds = int(np.argmin(losses)) + 1
    return Boosted([booster.first(rounds) for booster in boosters], task_folds)


def _levelled(losses: list[float]) -> bool:
    return len(losses) > PATIENCE and min(losses[:-PATIENCE]) - min(losses) <= LEAST_GAIN


def _draw_folds(sample: Sources, sources: int, rng: np.random.Generator) -> Indices:
    """The fold of each source. Those of the sample are dealt out by size, to even the folds."""
    folds = np.arange(sources) % FOLDS
    sizes = sample.rows.sizes + rng.random(sample.rows.count)
    folds[sample.tasks[np.argsort(-sizes)]] = np.arange(sample.rows.count) % FOLDS
    return folds


def _row_folds(folds: Indices, sources: Sources) -> Indices:
    """A lone source is cut by what its rows hold, so that a row's fold can be found again."""
    if len(folds) > 1:
        return folds[sources.row_sources]
    labels = np.nan_to_num(sources.observations.targets, neginf=0.0).reshape(
        -1, len(sources.inputs)
    )
    prints = fingerprints(sources.inputs) + np.abs(labels[0])
    dealt: Indices = (np.floor(97 * prints) % FOLDS).astype(np.intp)
    return dealt
