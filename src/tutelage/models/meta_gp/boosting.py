"""Boosted trees that can score every row without having seen its task.

One ensemble is grown without each fold of the sources. They grow in step, and stop when their loss
on the folds that they never saw stops falling.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.prior.tree_basis import Trees
from tutelage.gp.sampling import fingerprints
from tutelage.gp.training.sources import Sources
from tutelage.models.meta_gp.trees import Booster

FOLDS = 3
MOST_ROUNDS, PATIENCE = 200, 8
LEAST_GAIN = 5e-4  # in the held-out log loss of a row, over the rounds of patience
WHOLE_ROUNDS = 1.25  # more rows bear more trees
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

    def final(self, whole: Booster) -> Trees:
        """The mean of the ensembles, and of one more that `whole` grows on all the sample."""
        rounds = ceil(WHOLE_ROUNDS * len(self.ensembles[0]))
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
    prints = fingerprints(sources.inputs) + np.abs(sources.observations.targets[0])
    dealt: Indices = (np.floor(97 * prints) % FOLDS).astype(np.intp)
    return dealt
