"""Boosted trees that can score every row without having seen its task.

One ensemble is grown without each fold of the sources. They grow in step, and stop when their loss
on the folds that they never saw stops falling.
"""

from dataclasses import dataclass, field
from math import ceil

import numpy as np
from scipy.sparse import csc_array

from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.gp.bases.trees import Trees, leaves_reached
from tutelage.gp.inference.repeats import Repeats
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.sampling import fingerprints
from tutelage.gp.training.sources import Sources

DEPTH, LEAST_LEAF = 4, 8
BINS = 128
NO_CUT = 1e6  # past any input: the end of the last bin, at which a node does not split

RATE = 0.2
PRIOR_ROWS = 16.0  # a leaf is shrunk toward zero by this many typical rows
# A tree's splits are found on this share of the rows, or on the second if that is over MOST_DRAWN.
ROW_SHARE, LEAST_ROW_SHARE, MOST_DRAWN = 0.8, 0.15, 1_500
LEAST_INPUTS, INPUT_SHARE = 16, 0.25  # that a tree draws
# Trees take turns to try every cut, which finds rules, and a few random ones, which smooth the sum.
RANDOM_CUTS, NODE_SHARE = 3, 0.6  # of its tree's inputs, that a node tries every cut of
MOST_OUTPUTS = 4  # the gradients of more classes are split on through random projections

FOLDS = 4
MOST_ROUNDS, PATIENCE = 200, 8
LEAST_GAIN = 5e-4  # in the held-out log loss of a row, over the rounds of patience
# The ensemble on all the sample takes shorter steps, and more rows bear it further.
WHOLE_RATE, WHOLE_ROUNDS = 0.1, 3
LEAST_ROWS = 60
LEVEL_ROWS = 24  # of each source, on which its level is compared


@dataclass(frozen=True)
class Binned:
    """A row's code is above b exactly where its input is above cut b."""

    codes: Indices  # (inputs, rows)
    cuts: Array  # (inputs, BINS)

    @classmethod
    def of(cls, inputs: Array) -> "Binned":
        columns = np.ascontiguousarray(inputs.T, dtype=np.float32)
        codes = np.empty(columns.shape, np.uint8)
        cuts = np.full((len(columns), BINS), NO_CUT, np.float32)
        for column, own_codes, own_cuts in zip(columns, codes, cuts, strict=True):
            ordered = np.sort(column)
            gaps = np.flatnonzero(np.diff(ordered))
            if len(gaps) >= BINS:
                quantiles = np.arange(1, BINS) * len(ordered) // BINS
                gaps = np.unique(gaps[np.minimum(np.searchsorted(gaps, quantiles), len(gaps) - 1)])
            low, high = ordered[gaps], ordered[gaps + 1]
            middles = low / 2 + high / 2
            own_cuts[: len(gaps)] = np.where(middles < high, middles, low)  # it may round up
            own_codes[:] = np.searchsorted(own_cuts, column)
        return cls(codes, cuts)

    def leaves(self, inputs: Indices, bins: Indices) -> Indices:
        """Which each row reaches, in a tree with these nodes."""
        above = np.packbits(self.codes[inputs] > bins.astype(np.uint8)[:, None], axis=1)
        return leaves_reached(above[:, None], self.codes.shape[1]).ravel().astype(np.intp)

    def all_cuts(self, inputs: Indices) -> Mask:
        return self.cuts[inputs] < NO_CUT

    def some_cuts(self, inputs: Indices, count: int, rng: np.random.Generator) -> Mask:
        tried, counts = np.zeros((len(inputs), BINS), bool), self.all_cuts(inputs).sum(axis=1)
        drawn = rng.random((len(inputs), count)) * counts[:, None]
        np.put_along_axis(tried, drawn.astype(np.intp), True, axis=1)
        return tried


def grow_tree(
    codes: Indices, tried: Mask, targets: Array, weights: Array, allowed: Mask
) -> tuple[Indices, Indices, Array]:
    """Each node's input and cut, and how much it lowers the weighted squared error.

    `tried` marks the cuts to try, of shape (inputs, BINS), and `allowed` the inputs that each node
    may use. `targets` is of shape (outputs, rows).
    """
    # The cuts divide each input into cells, which lie end to end in one histogram for each node.
    is_end = tried | (np.arange(BINS) == BINS - 1)
    owners, ends = np.nonzero(is_end)
    cell_of_code = np.cumsum(is_end) - is_end.ravel()
    cells = cell_of_code.take(np.add(codes.T, BINS * np.arange(len(codes)), order="C"))
    starts, size = np.arange(0, cells.size + 1, len(codes)), 2 ** (DEPTH - 1) * len(ends)
    # One product with this matrix, of each row's cells at its node, fills all the histograms.
    places = csc_array((np.ones(cells.size), cells.flatten(), starts), shape=(size, len(weights)))
    summed = np.column_stack([np.ones(len(weights)), weights, *(weights * targets)])
    nodes, found = np.zeros(len(weights), np.intp), []
    for count in (2**depth for depth in range(DEPTH)):
        np.add(cells, len(ends) * nodes[:, None], out=places.indices.reshape(cells.shape))
        sums = (places @ summed)[: count * len(ends)].T.copy()
        left = sums.reshape(len(sums), count, -1).cumsum(axis=-1)
        totals = left[..., -1:] / len(codes)
        left -= owners * totals  # each earlier input has added all of the node's rows
        sizes, masses = left[:2] * (totals[:2] - left[:2])
        excesses = left[2:] * totals[1] - left[1] * totals[2:]
        splits = sizes >= np.maximum(LEAST_LEAF * (totals[0] - LEAST_LEAF), LEAST_LEAF**2)
        splits &= allowed[count - 1 : 2 * count - 1].take(owners, axis=1)
        gains = (excesses**2).sum(axis=0) * splits / (np.abs(masses) * totals[1] + 1e-30)
        most = gains.max(axis=1)
        best = np.where(most, gains.argmax(axis=1), len(ends) - 1)
        found.append((owners[best], ends[best], most))
        nodes = 2 * nodes + (cells.take(starts[:-1] + owners[best][nodes]) > best[nodes])
    inputs, cuts, gains = map(np.concatenate, zip(*found, strict=True))
    return inputs, cuts, gains


@dataclass
class Booster:
    likelihood: Likelihood
    dispersion: Array
    sample: Sources
    binned: Binned
    seen: Indices  # the rows that it learns from
    rng: np.random.Generator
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
        latent = self.scores.take(seen, axis=1) + self._observations.offsets
        fit = self.likelihood.at_point(self._observations.targets, latent, self.dispersion)
        gradient, curvature = weights * fit.gradient, weights * fit.curvature
        inputs, bins = self._split(gradient)
        leaves = self.binned.leaves(inputs, bins)
        own = leaves[seen]
        prior = PRIOR_ROWS * curvature.sum(axis=1, keepdims=True) / weights.sum()
        curvatures = _totals(own, curvature, 2**DEPTH) + prior + np.finfo(float).eps
        values = self.rate * _totals(own, gradient, 2**DEPTH) / curvatures
        self.scores += values.take(leaves, axis=1)
        self.grown.append((inputs, self.binned.cuts[inputs, bins], values.T))

    def first(self, count: int) -> Trees:
        inputs, cuts, leaves = (np.array(part) for part in zip(*self.grown[:count], strict=True))
        leaves[0] += self._baseline[:, 0]
        return Trees(inputs.astype(np.int32), cuts, leaves.astype(np.float32))

    def _draw_inputs(self) -> Indices:
        """Those that have helped before are drawn more often, so idle columns do little harm."""
        chances = self._usefulness**2 + 1 / len(self._usefulness)
        count = max(LEAST_INPUTS, ceil(INPUT_SHARE * len(chances)))
        return np.argsort(self.rng.standard_exponential(len(chances)) / chances)[:count]

    def _split(self, gradients: Array) -> tuple[Indices, Indices]:
        rng, inputs = self.rng, self._draw_inputs()
        share = np.clip(MOST_DRAWN / len(self.seen), LEAST_ROW_SHARE, ROW_SHARE)
        drawn = rng.choice(
            len(self.seen), ceil(share * len(self.seen)), replace=False, shuffle=False
        )
        weights = self._observations.weights[drawn]
        targets = gradients[:, drawn] / weights
        if len(targets) > MOST_OUTPUTS:
            targets = rng.normal(size=(MOST_OUTPUTS, len(targets))) @ targets
        ranks = rng.random((2**DEPTH - 1, len(inputs))).argsort(axis=1)
        if len(self.grown) % 2:
            tried, allowed = self.binned.some_cuts(inputs, RANDOM_CUTS, rng), ranks >= 0
        else:
            tried, allowed = self.binned.all_cuts(inputs), ranks < NODE_SHARE * len(inputs)
        codes = self.binned.codes[inputs].take(self.seen[drawn], axis=1)
        chosen, bins, gains = grow_tree(codes, tried, targets, weights, allowed)
        np.add.at(self._usefulness, inputs[chosen], gains / (gains.sum() + 1e-30))
        return inputs[chosen], bins


def _totals(groups: Indices, values: Array, count: int) -> Array:
    return np.array([np.bincount(groups, own, count) for own in values])


@dataclass(frozen=True)
class Boosted:
    ensembles: list[Trees]
    folds: Indices  # (sources,): the ensemble that never saw each
    binned: Binned  # the sample's inputs
    repeats: Repeats | None

    def held_out_scores(self, sources: Sources) -> Array:
        """Of shape (rows, latents), each by the ensemble that never saw the row."""
        folds = _row_folds(self.folds, sources, self.repeats)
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
    repeats: Repeats | None = None,
) -> Boosted | None:
    """None if there are too few rows to try."""
    task_folds = _draw_folds(sample, sources, rng)
    row_folds = _row_folds(task_folds, sample, repeats)
    if len(row_folds) < LEAST_ROWS or np.ptp(row_folds) == 0:
        return None
    observations, binned = sample.observations, Binned.of(sample.inputs)
    boosters = [
        Booster(likelihood, dispersion, sample, binned, np.flatnonzero(row_folds != fold), rng)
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
    return Boosted([booster.first(rounds) for booster in boosters], task_folds, binned, repeats)


def _levelled(losses: list[float]) -> bool:
    return len(losses) > PATIENCE and min(losses[:-PATIENCE]) - min(losses) <= LEAST_GAIN


def _draw_folds(sample: Sources, sources: int, rng: np.random.Generator) -> Indices:
    """The fold of each source. Those of the sample are dealt out by size, to even the folds."""
    folds = np.arange(sources) % FOLDS
    sizes = sample.rows.sizes + rng.random(sample.rows.count)
    folds[sample.tasks[np.argsort(-sizes)]] = np.arange(sample.rows.count) % FOLDS
    return folds


def _row_folds(folds: Indices, sources: Sources, repeats: Repeats | None) -> Indices:
    """A lone source is cut by what its rows or its units hold, so a fold can be found again."""
    if len(folds) > 1:
        return folds[sources.row_sources]
    if repeats:
        prints = repeats.prints(sources.inputs)
    else:
        labels = np.nan_to_num(sources.observations.targets, neginf=0.0)
        prints = fingerprints(sources.inputs) + np.abs(labels.reshape(-1, len(sources.inputs))[0])
    dealt: Indices = (np.floor(97 * prints) % FOLDS).astype(np.intp)
    return dealt
