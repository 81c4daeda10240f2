"""How well risks rank rows: AUC with DeLong's variance, average precision, and net benefit."""

from collections.abc import Sequence

import numpy as np

from tutelage.evaluation.statistics import Groups, ratio
from tutelage.gp.arrays import Array, Indices, Mask

DECIMALS = 12  # of an AUC, so that rounding in sums of weights cannot hide a perfect one


def discrimination(
    probabilities: Array, labels: Indices, tasks: Groups, ranked: Sequence[int]
) -> tuple[Array, Array, Array]:
    """Each task's AUC, the variance of its logit, and its average precision.

    They are means over those `ranked` classes that a task can rank against the rest. An AUC of 0
    or 1 has no variance, nor has one that rests on a single positive or negative row.
    """
    parts = [_rank(probabilities[:, k], labels == k, tasks) for k in ranked]
    aucs, precisions, influences = (np.array(part) for part in zip(*parts, strict=True))
    count = np.isfinite(aucs).sum(axis=0)
    auc = ratio(np.nansum(aucs, axis=0), count).round(DECIMALS)
    influence = np.nansum(influences, axis=0) / np.maximum(count, 1)[tasks.codes]
    strata = labels == ranked[0] if len(ranked) == 1 else labels
    variance = _delong(influence, strata.astype(np.intp), tasks)
    # The delta method: d logit(a) = da / (a (1 − a)).
    on_logit = ratio(variance, (auc * (1 - auc)) ** 2)
    return auc, on_logit, ratio(np.nansum(precisions, axis=0), count)


def net_benefit(events: Array, risks: Array, weights: Array, thresholds: Array) -> Array:
    """TP/n − (FP/n) t/(1 − t), where the rows of risk t or more are treated."""
    order = np.argsort(risks)
    shares = (weights[:, None] * np.column_stack([events, 1 - events]))[order] / weights.sum()
    from_here_up = np.vstack([np.cumsum(shares[::-1], axis=0)[::-1], [0, 0]])
    true, false = from_here_up[np.searchsorted(risks[order], thresholds)].T
    return np.asarray(true - false * thresholds / (1 - thresholds))


def _rank(score: Array, positive: Mask, tasks: Groups) -> tuple[Array, Array, Array]:
    """Each task's AUC and average precision, and each row's first-order effect on that AUC."""
    positives, negatives = tasks.sum(positive), tasks.sum(~positive)
    hits, misses = positives[tasks.codes], negatives[tasks.codes]
    below, tied = _below_and_tied(score, np.column_stack([positive, ~positive]), tasks)
    # A row's placement is the share of the other kind that it is ranked rightly against.
    hits_below, misses_below = (below + tied / 2).T
    placement = np.where(positive, ratio(misses_below, misses), 1 - ratio(hits_below, hits))
    auc = ratio(tasks.sum(np.where(positive, placement, 0)), positives)
    precision = ratio(hits - below[:, 0], hits + misses - below.sum(axis=1))
    average_precision = ratio(tasks.sum(np.where(positive, precision, 0)), positives)
    influence = (placement - auc[tasks.codes]) / np.where(positive, hits, misses)
    return auc, np.where(np.isnan(auc), np.nan, average_precision), influence


def _below_and_tied(score: Array, kinds: Mask, tasks: Groups) -> tuple[Array, Array]:
    """For each row, the weight of each kind of row in its task that scores less, and the same."""
    order = np.lexsort((score, tasks.codes))
    new_task = np.append(True, np.diff(tasks.codes[order]) != 0)
    new_score = new_task | np.append(True, np.diff(score[order]) != 0)
    tied = np.add.reduceat((tasks.weights[:, None] * kinds)[order], np.flatnonzero(new_score))
    before = np.cumsum(tied, axis=0) - tied
    tie = np.empty(len(score), dtype=np.intp)
    tie[order] = np.cumsum(new_score) - 1
    return before[tie] - before[new_task[new_score]][tasks.codes], tied[tie]


def _delong(influence: Array, strata: Indices, tasks: Groups) -> Array:
    """The sum, over a task's classes, of their rows times the sample variance of the influence."""
    n_strata = int(strata.max()) + 1
    cells = Groups(tasks.codes * n_strata + strata, tasks.weights)
    parts = ratio(cells.size * cells.sum(cells.centred(influence) ** 2), cells.size - 1)
    task = cells.keys // n_strata
    variance = np.bincount(task, np.nan_to_num(parts))
    known = (np.bincount(task, cells.size > 1) >= 2) & (variance > 10.0 ** (-2 * DECIMALS))
    return np.where(known, variance, np.nan)
