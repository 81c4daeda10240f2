"""The population: what the sources imply for a fresh task, drawn from the same task prior."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array, require_shapes
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.gaussians import Gaussians
from tutelage.gp.inference.shared import SharedWeights
from tutelage.gp.inference.task_covariance import TaskCovariance
from tutelage.gp.linalg import add_to_diagonal


@dataclass(frozen=True)
class Population:
    """One Gaussian over a fresh task's weights, at each of a few values of its dispersion."""

    gaussians: Gaussians
    log_weights: Array  # (components,)

    def require_sizes(self, latents: int, basis: int) -> None:
        self.gaussians.require_sizes(latents, basis)
        require_shapes((self.log_weights, "components"), components=len(self.gaussians))


@dataclass(frozen=True)
class FreshTask:
    """The moments of w = Σ_k B_k u_k + √d e, where B and d are like those of the sources."""

    means: Array  # (latents, basis)
    doubts: Array  # (latents, basis, basis): the covariance of the typical task's weights
    spreads: Array  # likewise: the covariance of tasks about the typical one
    amplitudes: Array  # (latents,)

    @classmethod
    def of(cls, priors: Sequence[TaskCovariance], shared: Sequence[SharedWeights]) -> "FreshTask":
        moments = [_moments(*pair) for pair in zip(priors, shared, strict=True)]
        means, doubts, spreads = (np.array(part) for part in zip(*moments, strict=True))
        return cls(means, doubts, spreads, np.array([prior.variances.mean() for prior in priors]))

    def population(self, dispersions: Dispersions, widening: float) -> Population:
        """With the spread of the tasks multiplied by `widening`."""
        values, weights = dispersions.of_new_task()
        gaussians = Gaussians(
            np.repeat(self.means[:, None], len(values), axis=1),
            (self.doubts + widening * self.spreads)[:, None],
            np.zeros(len(values), dtype=np.intp),
            np.repeat(self.amplitudes[:, None], len(values), axis=1),
            values,
        )
        return Population(gaussians, np.log(weights))


def _moments(prior: TaskCovariance, shared: SharedWeights) -> tuple[Array, Array, Array]:
    typical = prior.loadings.mean(axis=0)
    apart = prior.loadings - typical
    scatter = apart.T @ apart / len(apart) + prior.doubts.mean(axis=0)
    pairs = np.array([np.outer(typical, typical), scatter])
    doubt, spread = shared.combined(pairs, np.array([0 * scatter, scatter]))
    add_to_diagonal(spread, float(prior.private.mean()))
    return typical @ shared.means, doubt, spread
