"""Labels that come after the fit, in a form that gives no row back.

The exact posterior spans the labelled rows. So they are replaced by rounded measurements of the
weights, one for each label and one more, along axes that are nobody's row. n + 1 coarse numbers
cannot fix n rows, and where labels are noisy one of them moves a number by less than its rounding.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.bases.base import Basis
from tutelage.gp.bases.kernel import KernelBasis
from tutelage.gp.inference.condensing import LEAST_INFORMATION
from tutelage.gp.inference.gaussians import Gaussians
from tutelage.gp.linalg import row_dots, times
from tutelage.gp.sampling import spread_sample
from tutelage.gp.summaries import COARSENESS, NEIGHBOURS, rounded, stand_ins

MOST_STAND_INS = 128
LEAST_AMOUNT = 1e-6  # of information, since labels that were certain beforehand give none
DISCOUNTS = 0.5 ** np.arange(0, 40, 0.5)


class Typical(NamedTuple):
    """Points that stand for a task's rows, or their features; and the share of each."""

    points: Array
    shares: Array

    @classmethod
    def of(cls, rows: Array, kernel: Basis) -> "Typical":
        """One for each ten rows. The kernel's inducing points together count as one more."""
        assert isinstance(kernel, KernelBasis)
        count, width = len(rows) // NEIGHBOURS, rows.shape[1]
        rows, theirs = spread_sample(rows, len(rows)), kernel.inducing_points[:, :width]
        ours = spread_sample(rows, min(count, MOST_STAND_INS))
        if count:
            scales = np.exp(-kernel.log_scales[:width])
            ours = stand_ins(ours, rows, scales, np.random.default_rng(0))
        weights = np.repeat([count / max(len(ours), 1), 1 / len(theirs)], [len(ours), len(theirs)])
        return cls(np.vstack([ours, theirs]), weights / weights.sum())


def under_pseudo_labels(
    before: Gaussians, exact: Array, shares: Array, phi: Array, precisions: Array, typical: Typical
) -> Gaussians:
    """Labels at `phi`, with these site precisions, gave the components `exact` means and `shares`.

    The measurements are along the axes in most doubt at the typical features. They have the values
    that bring the means nearest to the exact posterior, by KL divergence.
    """
    means, covariances = before.means.astype(float), before.covariances.astype(float)
    groups, of_group = before.groups, np.bincount(before.groups, shares, covariances.shape[1])
    F = np.asarray(np.linalg.qr(typical.points * np.sqrt(typical.shares)[:, None], mode="r"))
    for mu, V, moved, tau in zip(means, covariances, exact - means, precisions, strict=True):
        A, mean_V = (phi.T * tau) @ phi, np.einsum("g,gab->ab", of_group, V)
        amount = float(rounded(tau.sum(), COARSENESS * tau.sum())) + LEAST_AMOUNT
        doubts, axes = np.linalg.eigh(F @ mean_V @ F.T)
        count = np.clip(np.sum(amount * doubts > LEAST_INFORMATION), 1, len(phi) + 1)
        H = F.T @ axes[:, -count:]
        links = V @ H
        inverses = np.linalg.inv(H.T @ links + np.eye(count) / amount)
        gains = links @ inverses
        # The exact posterior's precision is V⁻¹ + A, and V⁻¹ times a gain is H times its inverse.
        pulls = (H @ inverses + A @ gains).mT
        information, seen = pulls @ gains, mu @ H
        wanted = times(pulls[groups], moved) + times(information[groups], seen)
        values = np.linalg.lstsq(np.tensordot(of_group, information, 1), shares @ wanted)[0]
        mu += times(gains[groups], rounded(values, COARSENESS / np.sqrt(amount)) - seen)
        amount = _discounted(amount, len(phi), mean_V, A, H, typical)
        V -= links @ np.linalg.solve(H.T @ links + np.eye(count) / amount, links.mT)
    return replace(before, means=means, covariances=covariances)


def _discounted(
    amount: float, labels: int, V: Array, A: Array, H: Array, typical: Typical
) -> float:
    """The precision at which the measurements leave a typical point as much doubt as A does.

    At the labels' own they would leave too little, since they are the best that could be chosen.
    """
    links, noise, amounts = typical.points @ V, labels / amount, amount * DISCOUNTS
    before = row_dots(links, typical.points)
    due = before - row_dots(links, np.linalg.solve(np.eye(len(V)) + A @ V, A @ links.T).T)
    totals = row_dots(H.T @ V, H.T)[:, None] + 1 / amounts
    left = before[:, None] - (links @ H) ** 2 @ (1 / totals)
    ratios = (np.maximum(left, 0.0) + noise) / (np.maximum(due, 0.0) + noise)[:, None]
    return float(amounts[np.abs(typical.shares @ np.log(ratios)).argmin()])
