"""Gradient boosting of scikit-learn's regression trees, under any of our likelihoods.

One ensemble is fitted without each fold of the sources. They grow in step, and stop when their loss
on the folds that they never saw stops falling. scikit-learn's own boosters take no offsets, and the
fast one has no public way to read its trees.
"""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.prior.tree_basis import Trees
from tutelage.gp.sampling import fingerprints
from tutelage.gp.training.sources import Sources

FOLDS = 3
DEPTH = 4
RATE = 0.2
MOST_ROUNDS, PATIENCE = 200, 6
LEAST_GAIN = 5e-4  # in the held-out log loss of a row, over the rounds of patience
# A tree's splits are found on this share of the rows, or on the second if that is over so many.
ROW_SHARE, LEAST_ROW_SHARE, MOST_DRAWN = 0.6, 0.15, 1_500
# Trees take turns at the best cuts, which find rules, and at random ones, which smooth the sum.
# Each split draws this share of the inputs.
SPLITTERS = (("best", 0.3), ("random", 0.5))
LEAST_LEAF = 8
PRIOR_ROWS = 8.0  # a leaf is shrunk toward zero by so many typical rows
LEAST_ROWS = 60
LEVEL_ROWS = 24  # of each source, on which its level is compared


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

    def memorised(self, sources: Sources) -> Array:
        """For each source, how far the ensembles' mean lies above the one that never saw it."""
        own = [rows[:: ceil(len(rows) / LEVEL_ROWS)] for rows in sources.rows.positions()]
        rows, sizes = np.concatenate(own), np.array([len(part) for part in own])
        scores = np.array([trees.total(sources.inputs[rows]) for trees in self.ensembles])
        gaps = scores.mean(axis=0) - scores[self.folds[sources.row_sources[rows]], range(len(rows))]
        means: Array = np.add.reduceat(gaps, np.cumsum(sizes) - sizes) / sizes[:, None]
        return means if len(own) > 1 else np.zeros_like(means)


@dataclass
class _Growing:
    held_out: Mask  # (rows,)
    scores: Array  # (latents, rows)
    trees: list[tuple[Indices, Array, Array]]

    def first(self, rounds: int, baseline: Array) -> Trees:
        inputs, cuts, leaves = (np.array(part) for part in zip(*self.trees[:rounds], strict=True))
        leaves[0] += baseline[:, 0]
        return Trees(inputs, cuts.astype(np.float32), leaves.astype(np.float32))


def fit_trees(
    likelihood: Likelihood,
    sample: Sources,
    sources: int,
    dispersion: Array,
    rng: np.random.Generator,
) -> tuple[Boosted, Array] | None:
    """The trees, and the sample's held-out scores. None if there are too few rows to try."""
    task_folds = _draw_folds(sample, sources, rng)
    row_folds = _row_folds(task_folds, sample)
    if len(row_folds) < LEAST_ROWS or np.ptp(row_folds) == 0:
        return None
    observations, inputs = sample.observations, np.asfortranarray(sample.inputs)
    baseline = likelihood.baseline(observations, 0.0)
    start = baseline + np.zeros(observations.targets.shape)
    count = min(sources, FOLDS) if sources > 1 else FOLDS
    ensembles = [_Growing(row_folds == k, start.copy(), []) for k in range(count)]
    state = np.random.RandomState(rng.integers(2**32))
    shares = observations.weights / observations.weights.sum()

    losses: list[float] = []
    held_out_scores = best_scores = start.copy()
    with config_context(skip_parameter_validation=True):
        while len(losses) <= PATIENCE or min(losses[:-PATIENCE]) - min(losses) > LEAST_GAIN:
            held_out_scores = start.copy()
            for ensemble in ensembles:
                _add_tree(ensemble, likelihood, sample, inputs, dispersion, state)
                held_out_scores[:, ensemble.held_out] = ensemble.scores[:, ensemble.held_out]
            latent = held_out_scores + observations.offsets
            fit = likelihood.at_point(observations.targets, latent, dispersion)
            losses.append(-float(fit.log_normaliser.sum(axis=0) @ shares))
            if losses[-1] == min(losses):
                best_scores = held_out_scores
            if len(losses) == MOST_ROUNDS:
                break

    rounds = int(np.argmin(losses)) + 1
    kept = [ensemble.first(rounds, baseline) for ensemble in ensembles]
    return Boosted(kept, task_folds), best_scores.T.astype(np.float32)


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
    prints = fingerprints(sources.inputs) + np.abs(sources.observations.targets[0])
    dealt: Indices = (np.floor(97 * prints) % FOLDS).astype(np.intp)
    return dealt


def _add_tree(
    ensemble: _Growing,
    likelihood: Likelihood,
    sample: Sources,
    inputs: Array,
    dispersion: Array,
    state: np.random.RandomState,
) -> None:
    """Split on the gradients of some rows, and take a Newton step in each leaf."""
    seen = np.flatnonzero(~ensemble.held_out)
    observations = sample.observations[seen]
    latent = ensemble.scores[:, seen] + observations.offsets
    fit = likelihood.at_point(observations.targets, latent, dispersion)
    drawn = state.random_sample(len(seen)) < np.clip(
        MOST_DRAWN / len(seen), LEAST_ROW_SHARE, ROW_SHARE
    )
    drawn[0] = True
    splitter, share = SPLITTERS[len(ensemble.trees) % len(SPLITTERS)]
    tree = DecisionTreeRegressor(
        splitter=splitter,
        max_depth=DEPTH,
        min_samples_leaf=LEAST_LEAF,
        max_features=int(np.ceil(share * inputs.shape[1])),
        random_state=state,
    )
    tree.fit(
        inputs[seen[drawn]], fit.gradient.T[drawn], observations.weights[drawn], check_input=False
    )
    nodes, count = tree.apply(sample.inputs, check_input=False), tree.tree_.node_count

    def totals(values: Array) -> Array:
        return np.array([np.bincount(nodes[seen], observations.weights * v, count) for v in values])

    prior = PRIOR_ROWS * np.average(fit.curvature, axis=1, weights=observations.weights)[:, None]
    values = RATE * totals(fit.gradient) / (totals(fit.curvature) + prior + np.finfo(float).eps)
    ensemble.scores += values[:, nodes]
    ensemble.trees.append(_completed(tree.tree_, values.T))


def _completed(tree: Any, values: Array) -> tuple[Indices, Array, Array]:
    """As a complete tree. Below an early leaf, both children are that leaf again."""
    is_leaf, own = tree.children_left < 0, np.arange(tree.node_count)
    children = np.where(is_leaf, own, [tree.children_left, tree.children_right]).T
    levels = [own[:1]]
    for _ in range(DEPTH):
        levels.append(children[levels[-1]].ravel())
    inner = np.concatenate(levels[:-1])
    return np.maximum(tree.feature[inner], 0), tree.threshold[inner], values[levels[-1]]
