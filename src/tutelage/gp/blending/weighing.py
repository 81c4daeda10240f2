"""The members' weights, from their log densities at rows that they have not seen."""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.gp.blending.stacking import Resamples
from tutelage.gp.mixture.members import GATED

LEAST_WEIGHT = 0.04  # below this, a member does not repay its cost
LEAST_GATED = 0.02  # the kernel's experts keep this much, so that labels can turn to a source
# Trees are scored at a disadvantage: one ensemble at a time, on tasks that shaped nothing of it,
# while the others' hyperparameters saw every task. So they are favoured, at up to a share of the
# log loss that grows with the thresholds that the kernel searched out.
LEAST_ALLOWANCE, ALLOWANCE_RATE, MOST_ALLOWANCE = 0.005, 4.0, 0.03
MOST_LOSS = 0.5  # a density's log loss has no natural size, so this stands in for any larger one
# The best blend has half the weight when the square of its gain's t statistic is this. So many
# tasks count as one in that square.
DOUBT, TASKS_FOR_ONE = 2.0, 20.0


@dataclass(frozen=True)
class Weigher:
    resamples: Resamples
    has_kernel: Mask  # (members,)
    has_trees: Mask
    thresholds: float  # of the kernel, for each row and latent of the sample
    least_gain: float  # in a row's log density, that a member must bring to be kept

    def for_known(self, log_densities: Array, allowed: Mask) -> Array:
        """`log_densities` is (members, rows)."""
        logs = log_densities[:, None]
        return self._pruned(self._stacked(logs, allowed[:, None]), logs)[:, 0]

    def for_new(self, log_densities: Array, allowed: Mask, tasks: Indices) -> Array:
        """Of shape (members, 2), from log densities of shape (members, 2, rows).

        A few sources can favour by chance a member that fails at the next. So the best blend is
        trusted only as far as it clearly beats a cautious one, of gated kernels and trees, which
        both stay bounded far from the data.
        """
        gated = allowed[:, None] & (np.arange(2) == GATED)
        kernels = gated & self.has_kernel[:, None]
        cautious = self._stacked(log_densities, kernels | gated & self.has_trees[:, None])
        best = self._stacked(log_densities, np.repeat(allowed[:, None], 2, axis=1))
        gains = _blended(best, log_densities) - _blended(cautious, log_densities)
        weights = self._pruned(_evidence(gains, tasks) * best + DOUBT * cautious, log_densities)
        lacking = max(LEAST_GATED - weights[kernels].sum(), 0.0)
        weights.flat[np.argmax(cautious * kernels)] += lacking
        shares: Array = weights / weights.sum()
        return shares

    def _stacked(self, log_densities: Array, used: Mask) -> Array:
        logs, weights = log_densities[used], np.zeros(used.shape)
        trees = (used & self.has_trees[:, None])[used]
        loss = min(float(np.abs(logs).mean(axis=1).min()), MOST_LOSS)
        share = min(LEAST_ALLOWANCE + ALLOWANCE_RATE * self.thresholds, MOST_ALLOWANCE)
        weights[used] = self.resamples.stack(logs, share * loss * trees / max(trees.sum(), 1))
        return weights

    def _pruned(self, weights: Array, log_densities: Array) -> Array:
        shares = weights / weights.sum()
        kept = (
            shares
            * (shares.sum(axis=1, keepdims=True) >= LEAST_WEIGHT)
            * (shares >= LEAST_WEIGHT / 3)
        )
        # The first member is fitted in any case.
        for member in range(len(kept) - 1, 0, -1) if self.least_gain else ():
            without = kept * (np.arange(len(kept)) != member)[:, None]
            if without.any():
                gains = _blended(kept, log_densities) - _blended(without, log_densities)
                kept = kept if gains.mean() >= self.least_gain else without
        pruned: Array = kept / kept.sum()
        return pruned


def _blended(weights: Array, log_densities: Array) -> Array:
    used = weights > 0
    logs = np.log(weights[used] / weights.sum())[:, None] + log_densities[used]
    total: Array = np.logaddexp.reduce(logs, axis=0)
    return total


def _evidence(gains: Array, tasks: Indices) -> float:
    """The square of the t statistic of the tasks' mean gains, which few tasks cannot make large."""
    tasks = np.unique(tasks, return_inverse=True)[1]
    means = np.bincount(tasks, gains) / np.bincount(tasks)
    count, square = len(means), max(float(means.mean()), 0.0) ** 2
    variance = (means.var() + 2 * square / count) / max(count - 1, 1) + np.finfo(float).tiny
    return float(square / variance + count / TASKS_FOR_ONE)
