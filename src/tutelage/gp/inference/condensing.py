"""The experts as a model keeps them, in a form that gives no row back.

An exact posterior spans its rows. So a source keeps what a mixed model's would: an intercept, and a
slope for each five rows, along axes that all tasks share. Its covariance is that of an average
task with as much information. The shared weights keep only the directions that labels informed.

Labels that come after the fit are replaced by pseudo-labels: rounded measurements of the weights,
one for each label and one more, along axes that are nobody's row. n + 1 coarse numbers cannot fix n
rows, and where labels are noisy one of them moves a number by less than its rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tutelage.gp.arrays import Array, add_to_diagonal, row_dots, times
from tutelage.gp.bases.base import Basis, Features
from tutelage.gp.bases.kernel import KernelBasis
from tutelage.gp.inference.elimination import SharedWeights
from tutelage.gp.inference.gaussians import Gaussians
from tutelage.gp.inference.multi_task import TaskSystem
from tutelage.gp.inference.task_covariance import OWN_SD, TaskParameters
from tutelage.gp.sampling import spread_sample
from tutelage.gp.summaries import COARSENESS, LEAST_ROWS, NEIGHBOURS, rounded, stand_ins

LEAST_INFORMATION = 0.02  # over the prior's, below which a direction is left as the prior has it
MOST_STAND_INS = 128
LEAST_AXIS = 1e-4  # as LEAST_INFORMATION, but real rows vary far more than the typical points
LEAST_AMOUNT = 1e-6  # of information, since labels that were certain beforehand give none
DISCOUNTS = 0.5 ** np.arange(0, 40, 0.5)


def condensed(shared: SharedWeights, rows: float) -> tuple[Array, Array]:
    """The means, and W for Cov(u) = I − WᵀW, with at most a direction for each five rows."""
    rank, size = shared.means.shape
    covariance = shared.blocks.reshape(rank, rank, size, size).swapaxes(1, 2)
    variances, axes = np.linalg.eigh(covariance.reshape(rank * size, -1))
    count = min(int(np.sum(variances < 1 - LEAST_INFORMATION)), 1 + int(rows / LEAST_ROWS))
    axes, learned = axes[:, :count], 1 - np.maximum(variances[:count], 0.0)
    means = (axes @ (shared.means.ravel() @ axes)).reshape(rank, size)
    return means, (axes * np.sqrt(learned)).T.astype(np.float32)


@dataclass(frozen=True)
class Information:
    """Sums over some tasks of what their sites say of their weights."""

    total: Array  # (basis, basis): Σ τ φ φᵀ
    within: Array  # likewise, of each φ less its task's mean
    precision: float  # Σ τ

    @classmethod
    def of(cls, system: TaskSystem, phi: Array, precisions: Array) -> "Information":
        size = system.parts[0].shifts.shape[1]
        total, between = np.zeros((2, size, size))
        for own, sums in (part.total_information(phi) for part in system.parts):
            total += own
            between += (sums.T / (sums[:, -1] + 1e-30)) @ sums
        return cls(total, total - between, float(precisions.sum()))

    def __add__(self, other: "Information") -> "Information":
        sums = self.total + other.total, self.within + other.within
        return Information(*sums, self.precision + other.precision)

    def shape(self, private: float, rows: float) -> "Shape":
        axes = np.eye(len(self.total))[::-1]
        axes[:-1, 1:] = np.linalg.eigh(self.within[:-1, :-1])[1][:, ::-1]
        spectrum, directions = (part[..., ::-1] for part in np.linalg.eigh(self.total))
        count = np.clip(np.sum(private * spectrum > LEAST_INFORMATION), 1, 1 + rows // LEAST_ROWS)
        roots = np.sqrt(np.maximum(spectrum, 0.0) / (self.precision + 1e-30))
        return Shape(axes, (directions * roots).T[: int(count)].astype(np.float32))


@dataclass(frozen=True)
class Shape:
    """What the tasks have in common."""

    axes: Array  # (basis, basis): the intercept, then those along which a task's rows vary most
    factor: Array  # F, where FᵀF is an average row's information over its precision

    def own_parts(
        self, system: TaskSystem, phi: Array, exact: Array, private: Array, sizes: Array
    ) -> tuple[Array, Array]:
        """For each task, the intercept and slopes that best follow the `exact` part at its rows.

        Also the χ² by which they miss it there.
        """
        parts, misses = np.empty(exact.shape), np.empty(len(exact))
        counts = np.minimum(1 + sizes // LEAST_ROWS, len(self.axes))
        for part in system.parts:
            tasks = part.group.tasks
            axes = self.axes[:, : int(counts[tasks].max())]
            places, each = (
                np.arange(axes.shape[1]),
                np.broadcast_to(axes, (len(tasks), *axes.shape)),
            )
            along = part.information_along(phi, np.dstack([each, exact[tasks]]))
            information, pulls = along[:, :-1, :-1], along[:, :-1, -1]
            # A slope that the rows say little of stays as the exact part has it.
            ridge = np.where(places, 1.0, LEAST_INFORMATION) / private[tasks, None]
            informed = (information.diagonal(0, 1, 2) > LEAST_INFORMATION * ridge) | (places == 0)
            kept = informed & (places < counts[tasks, None])
            information = information * (kept[:, None] & kept[..., None])
            add_to_diagonal(information, ridge)
            pulls = kept * (pulls + ridge * (exact[tasks] @ axes))
            found = np.linalg.solve(information, pulls[..., None])[..., 0]
            found = rounded(found, COARSENESS / np.sqrt(information.diagonal(0, 1, 2)))
            apart = np.column_stack([found, -np.ones(len(tasks))])
            parts[tasks], misses[tasks] = found @ axes.T, row_dots(apart, times(along, apart))
        return parts, np.maximum(misses, 0.0)

    def discounted(self, amounts: Array, private: Array, misses: Array) -> Array:
        """The information that leaves room for those misses.

        A task's doubt, as a χ² at its rows, is its degrees of freedom, and grows as 1 / amount.
        """
        gains = (amounts * private)[:, None] * row_dots(self.factor, self.factor)
        freedom = np.maximum(np.sum(gains / (1 + gains), axis=1), 1.0)
        left: Array = amounts / (1 + misses / freedom)
        return left


def coarse(parameters: TaskParameters) -> TaskParameters:
    """With each task's own rounded, so that a row cannot be looked up by working them out."""
    roots = np.linalg.cholesky(parameters.doubts + 1e-12 * np.eye(parameters.means.shape[1]))
    errors = COARSENESS * np.einsum("jkk->jk", roots)
    roots, own = rounded(roots, errors[..., None]), rounded(parameters.own, COARSENESS * OWN_SD)
    return TaskParameters(parameters.logs, own, rounded(parameters.means, errors), roots @ roots.mT)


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

    def seen_by(self, features: Callable[[Array], Features]) -> "Typical":
        return Typical(features(self.points).phi, self.shares)


def under_pseudo_labels(
    before: Gaussians, exact: Array, shares: Array, phi: Array, precisions: Array, typical: Typical
) -> Gaussians:
    """Labels at `phi`, with these site precisions, gave the components `exact` means and `shares`.

    The measurements are along the axes in most doubt at the typical features. They have the values
    that bring the means nearest to the exact posterior, by KL divergence, and are rounded.
    """
    means, covariances = before.means.astype(float), before.covariances.astype(float)
    groups, of_group = before.groups, np.bincount(before.groups, shares, covariances.shape[1])
    F = np.asarray(np.linalg.qr(typical.points * np.sqrt(typical.shares)[:, None], mode="r"))
    for mu, V, moved, tau in zip(means, covariances, exact - means, precisions, strict=True):
        mean_V = np.einsum("g,gab->ab", of_group, V)
        amount = float(rounded(tau.sum(), COARSENESS * tau.sum())) + LEAST_AMOUNT
        doubts, axes = np.linalg.eigh(F @ mean_V @ F.T)
        count = np.clip(np.sum(amount * doubts > LEAST_AXIS), 1, len(phi) + 1)
        H = F.T @ axes[:, -count:]
        links = V @ H
        inverses = np.linalg.inv(H.T @ links + np.eye(count) / amount)
        gains = links @ inverses
        # What the axes cannot express at a row counts as noise, lest a precise label bend them.
        along = phi @ mean_V
        rest = row_dots(along, phi) - (along @ H) ** 2 @ (1 / (np.abs(doubts[-count:]) + 1e-30))
        tempered = (phi.T * (tau / (1 + tau * np.maximum(rest, 0.0)))) @ phi
        pulls = (H @ inverses + tempered @ gains).mT  # V⁻¹ times a gain is H times its inverse
        information, seen = pulls @ gains, mu @ H
        wanted = times(pulls[groups], moved) + times(information[groups], seen)
        values = np.linalg.lstsq(np.tensordot(of_group, information, 1), shares @ wanted)[0]
        mu += times(gains[groups], rounded(values, COARSENESS / np.sqrt(amount)) - seen)
        amount = _discounted(amount, len(phi), mean_V, (phi.T * tau) @ phi, H, typical)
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
