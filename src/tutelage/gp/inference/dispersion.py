"""The likelihood's own parameter, such as the noise variance: one for each task, under a prior."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tutelage.gp.arrays import Array, Indices, require, require_shapes
from tutelage.gp.inference.ep import Sweep
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.observations import TaskRows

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
    def initial(cls, tasks: int) -> "Dispersions":
        return cls(np.full(tasks, CENTRE))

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

    def improved(self, sweep: Sweep[Any], rows: TaskRows) -> "Dispersions":
        """One step of Fisher scoring on the evidence."""
        if sweep.likelihood.dispersion_range is None:
            return self
        tilt, weights = sweep.match.tilt, sweep.observations.weights
        gradient = rows.totals(weights * np.ravel(tilt.dispersion_gradient))
        information = rows.totals(weights * np.ravel(tilt.dispersion_information))
        return self.stepped(sweep.likelihood, gradient, information)

    def stepped(self, likelihood: Likelihood, gradient: Array, information: Array) -> "Dispersions":
        """The step, from each task's total gradient and information."""
        assert likelihood.dispersion_range is not None
        low, high = np.log(likelihood.dispersion_range)
        # Alone, each task would move to `own`, with this information as its precision.
        information = np.maximum(information, 1e-9)
        own = self.logs + gradient / information
        variance = min(_variance_between(own, information), MOST_SPREAD**2)
        precisions = 1 / (1 / information + variance)
        centre = (precisions @ own + CENTRE / CENTRE_SD**2) / (precisions.sum() + CENTRE_SD**-2)
        shrunk = centre + variance * precisions * (own - centre)
        old, new = np.append(self.logs, self.centre), np.append(shrunk, centre)
        new = np.clip(np.clip(new, old - LONGEST_STEP, old + LONGEST_STEP), low, high)
        return Dispersions(new[:-1], float(new[-1]), float(np.sqrt(variance)))


def _variance_between(estimates: Array, precisions: Array) -> float:
    """DerSimonian and Laird's estimate of the variance of what the estimates measure."""
    total = precisions.sum()
    scatter = precisions @ (estimates - precisions @ estimates / total) ** 2
    excess, scale = scatter - (len(estimates) - 1), total - precisions @ precisions / total
    return max(float(excess / (scale + 1.0)), 0.0)
