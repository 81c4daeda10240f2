"""Readings that are cheaper to predict from, and predict nearly the same."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.inference.gaussians import Gaussians
from tutelage.gp.mixture.ensemble import Ensemble
from tutelage.gp.mixture.reading import ActiveExperts, Reading

FEW_ROWS, FEW_COVARIANCES = 4, 4


@dataclass(frozen=True)
class PackedGaussians(Gaussians):
    """For a row or two, the time goes on reading the covariances. These read half of each."""

    def explained(self, phi: Array) -> Array:
        if len(phi) > FEW_ROWS:
            return super().explained(phi)
        pairs, halves = self._packed
        products = (phi[:, :, None] * phi[:, None]).reshape(len(phi), -1).take(pairs, axis=1)
        return np.array([halves @ row for row in products]).T.reshape(len(self.means), -1, len(phi))

    @cached_property
    def _packed(self) -> tuple[Indices, Array]:
        """The places of the upper triangle, and its entries with those of the lower added."""
        size = self.means.shape[-1]
        first, second = np.triu_indices(size)
        V = self.covariances.reshape(-1, size, size)
        halves = (V[:, first, second] + V[:, second, first]) * np.where(first == second, 0.5, 1.0)
        return first * size + second, np.ascontiguousarray(halves)


def packed(reading: Reading) -> Reading:
    """The same reading, for rows that come one at a time."""
    parts = (
        replace(active, gaussians=PackedGaussians(**vars(active.gaussians)))
        if active.gaussians.covariances[..., 0, 0].size > FEW_COVARIANCES
        else active
        for active in reading.active
    )
    return replace(reading, active=tuple(parts))


def component_weights(ensemble: Ensemble, reading: Reading, inputs: Array) -> list[Array]:
    """For each part of the reading, its components' weights, of shape (components, rows)."""
    chunks = [weights for _, weights in ensemble.row_weights(reading, inputs)]
    return [np.hstack(parts) for parts in zip(*chunks, strict=True)]


def pruned(ensemble: Ensemble, reading: Reading, inputs: Array, lost: float) -> Reading:
    """Without the lightest components, which at no row have more than `lost` of the weight."""
    peaks = [np.zeros(len(active.log_weights)) for active in reading.active]
    for _, weights in ensemble.row_weights(reading, inputs):
        peaks = [np.maximum(old, new.max(axis=1)) for old, new in zip(peaks, weights, strict=True)]
    parts = []
    for active, peak in zip(reading.active, peaks, strict=True):
        order = np.argsort(peak, kind="stable")
        light = np.searchsorted(np.cumsum(peak[order][:-1]), lost / len(peaks))
        parts.append(active.at(np.sort(order[light:])))
    return replace(reading, active=tuple(parts))


def rough(ensemble: Ensemble, reading: Reading, inputs: Array, lost: float) -> Reading:
    """Pruned, with one covariance for each part, and in single precision."""
    parts = []
    for active in map(ActiveExperts.pooled, pruned(ensemble, reading, inputs, lost).active):
        own = active.gaussians
        means, covariances = own.means.astype(np.float32), own.covariances.astype(np.float32)
        parts.append(replace(active, gaussians=replace(own, means=means, covariances=covariances)))
    return replace(reading, active=tuple(parts))
