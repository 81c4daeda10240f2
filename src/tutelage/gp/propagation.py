"""Parallel expectation propagation for one class, over rows that are sorted by task."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.basis import Features
from tutelage.gp.linalg import row_dots
from tutelage.gp.posterior import Moments, Posterior
from tutelage.gp.probit import Match, Sites, match_moments
from tutelage.gp.sampling import chunks

DAMPING = 0.7


@dataclass(frozen=True)
class Layout:
    """Where each task's rows lie."""

    tasks: Indices  # (rows,), ascending
    count: int  # of tasks, some of which may have no rows

    def blocks(self, width: int) -> Iterator[tuple[int, slice]]:
        """Runs of one task's rows, none too long for the cache."""
        for task, (start, stop) in enumerate(self._spans):
            for rows in chunks(stop - start, width):
                yield task, slice(start + rows.start, start + rows.stop)

    def members(self) -> list[Indices]:
        return [np.arange(start, stop) for start, stop in self._spans]

    def totals(self, values: Array) -> Array:
        return np.bincount(self.tasks, values, self.count).astype(float)

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return list(pairwise(np.searchsorted(self.tasks, np.arange(self.count + 1)).tolist()))


@dataclass(frozen=True)
class Marginals:
    """The posterior of each row's latent value under its own task's expert."""

    mean: Array
    variance: Array
    noise: Array  # ρ Kt_jj


def gather(phi: Array, layout: Layout, sites: Sites) -> Moments:
    """Sum the sites into each task's A_j and b_j, in the precision of φ."""
    size = phi.shape[1]
    precisions = np.zeros((layout.count, size, size), phi.dtype)
    shifts = np.zeros((layout.count, size))
    roots, pulls = np.sqrt(sites.precision).astype(phi.dtype), sites.shift.astype(phi.dtype)
    for task, rows in layout.blocks(size):
        weighted = phi[rows] * roots[rows, None]
        precisions[task] += weighted.T @ weighted  # symmetric, so BLAS does half the work
        shifts[task] += pulls[rows] @ phi[rows]
    return Moments(precisions, shifts)


def marginals(
    features: Features, layout: Layout, posterior: Posterior, spread: Array | None = None
) -> Marginals:
    """φᵀμ_j and φᵀV_jφ. If given, `spread` receives each row's V_jφ."""
    phi = features.phi
    mean, variance = np.empty(len(phi)), np.empty(len(phi))
    means = posterior.means.astype(phi.dtype)
    for task, rows in layout.blocks(phi.shape[1]):
        out = None if spread is None else spread[rows]
        product = np.matmul(phi[rows], posterior.covariances[task], out=out)
        mean[rows], variance[rows] = phi[rows] @ means[task], row_dots(product, phi[rows])
    noise = features.unexplained * posterior.prior.variances[layout.tasks]
    return Marginals(mean, np.maximum(variance, 0.0), noise)


def match(signs: Array, rows: Marginals, sites: Sites) -> Match:
    return match_moments(signs, rows.mean, rows.variance, rows.noise, sites)
