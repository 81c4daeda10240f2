"""The experts as a model keeps them, in a form that gives no row back.

An exact posterior spans its rows. So a task keeps what a mixed model's would: an intercept, and a
slope for each five rows, along axes that all tasks share. Its covariance is that of an average
task with as much information. The shared weights keep only the directions that labels informed.
"""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.inference.multi_task import TaskSystem
from tutelage.gp.inference.shared import SharedWeights
from tutelage.gp.inference.task_covariance import OWN_SD, TaskParameters
from tutelage.gp.linalg import add_to_diagonal, row_dots, times
from tutelage.gp.summaries import COARSENESS, LEAST_ROWS, rounded

LEAST_INFORMATION = 0.02  # over the prior's, below which a direction is left as the prior has it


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
