"""The likelihood's own parameter, such as the noise variance: one for each task, under a prior."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, require_shapes
from tutelage.gp.inference.ep import Sweep
from tutelage.gp.task_rows import TaskRows

# The prior on the centre, in logs. It matters only where the labels say next to nothing.
CENTRE, CENTRE_SD = float(np.log(0.3)), 3.0
MOST_SPREAD = 1.5
LONGEST_STEP = 1.0
# Gauss-Hermite nodes and weights for a standard normal.
NODES, NODE_WEIGHTS = np.sqrt(3) * np.array([-1.0, 0.0, 1.0]), np.array([1, 4, 1]) / 6
LEAST_SPREAD = 0.1  # below this, one node serves


@dataclass(frozen=True)
class Dispersions:
    """Each task's log dispersion is drawn from N(centre, spread²)."""

    logs: Array  # (tasks,)
    centre: float = CENTRE
    spread: float = 0.0

    def __post_init__(self) -> None:
        require_shapes((self.logs, "tasks"))
        sizes = np.abs(np.append(self.logs, self.centre))
        require(sizes.max() < 30 and 0 <= self.spread <= MOST_SPREAD, "a noise is out of range")

    @classmethod
    def initial(cls, tasks: int, centre: float = CENTRE) -> "Dispersions":
        return cls(np.full(tasks, centre), centre)

    @property
    def values(self) -> Array:
        return np.exp(self.logs)

    def __getitem__(self, tasks: Indices) -> "Dispersions":
        return Dispersions(self.logs[tasks], self.centre, self.spread)

    def widened(self, positions: Indices, tasks: int) -> "Dispersions":
        """For more tasks, of which ours are at these positions. The others start as typical."""
        logs = np.full(tasks, self.centre)
        logs[positions] = self.logs
        return Dispersions(logs, self.centre, self.spread)

    def of_new_task(self) -> tuple[Array, Array]:
        """A few values that stand for the prior, and their weights."""
        if self.spread < LEAST_SPREAD:
            return np.exp([self.centre]), np.ones(1)
        return np.exp(self.centre + self.spread * NODES), NODE_WEIGHTS

    def improved(
        self, sweep: Sweep[Any], rows: TaskRows, *, prior_fixed: bool = False
    ) -> "Dispersions":
        """One step of Fisher scoring on the evidence."""
        if sweep.likelihood.dispersion_range is None:
            return self
        tilt, weights = sweep.match.tilt, sweep.observations.weights
        gradient = rows.totals(weights * np.sum(tilt.dispersion_gradient, axis=0))
        information = rows.totals(weights * np.sum(tilt.dispersion_information, axis=0))
        information = np.maximum(information, 1e-9)
        # Alone, each task would move to `own`, with this information as its precision.
        own = self.logs + gradient / information
        centre, spread = (self.centre, self.spread) if prior_fixed else _prior_of(own, information)
        shrunk = centre + (own - centre) * spread**2 / (1 / information + spread**2)
        old, new = np.append(self.logs, self.centre), np.append(shrunk, centre)
        new = np.clip(new, old - LONGEST_STEP, old + LONGEST_STEP)
        new = np.clip(new, *np.log(sweep.likelihood.dispersion_range))
        return Dispersions(new[:-1], float(new[-1]), spread)


def _prior_of(estimates: Array, information: Array) -> tuple[float, float]:
    """The centre and the spread."""
    variance = min(_variance_between(estimates, information), MOST_SPREAD**2)
    precisions = 1 / (1 / information + variance)
    centre = (precisions @ estimates + CENTRE / CENTRE_SD**2) / (precisions.sum() + CENTRE_SD**-2)
    return float(centre), float(np.sqrt(variance))


def _variance_between(estimates: Array, precisions: Array) -> float:
    """DerSimonian and Laird's estimate of the variance of what the estimates measure."""
    total = precisions.sum()
    scatter = precisions @ (estimates - precisions @ estimates / total) ** 2
    excess, scale = scatter - (len(estimates) - 1), total - precisions @ precisions / total
    return max(float(excess / (scale + 1.0)), 0.0)
