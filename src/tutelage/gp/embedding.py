"""The kernel distance from a batch of rows to the nearest blend of sources.

A batch is the mean of its rows' random Fourier features (Rahimi and Recht 2007). Unlike a basis of
training rows, these favour no source, so a source that is held out scores as a new task would.
"""

from math import sqrt

import numpy as np

from tutelage.gp.arrays import Array, Mask
from tutelage.gp.linalg import row_dots
from tutelage.gp.prior.hyperpriors import initial_log_scale

FREQUENCIES = 96
STEPS = 40
FARTHEST = 2.0  # no two means of unit vectors are farther apart


def draw_frequencies(inputs: Array, rng: np.random.Generator) -> Array:
    return rng.normal(0.0, np.exp(-initial_log_scale(inputs)), (inputs.shape[1], FREQUENCIES))


def embed(inputs: Array, frequencies: Array) -> Array:
    """Unit vectors whose products approximate the squared-exponential kernel."""
    angles = (inputs @ frequencies).astype(np.float32)  # where sines are several times faster
    waves: Array = np.hstack([np.cos(angles), np.sin(angles)])
    waves /= sqrt(frequencies.shape[1])
    return waves


def distance_to_blends(points: Array, sources: Array, barred: Mask | bool = False) -> Array:
    """From each point to the convex hull of the sources not barred to it, by Frank and Wolfe."""
    penalty = np.where(barred, np.inf, 0.0).astype(points.dtype)
    nearest = (row_dots(sources, sources) - 2 * points @ sources.T + penalty).argmin(axis=1)
    blends = sources[nearest]
    for _ in range(STEPS):
        gaps = points - blends
        moves = sources[(gaps @ sources.T - penalty).argmax(axis=1)] - blends
        lengths = np.maximum(row_dots(moves, moves), np.finfo(moves.dtype).tiny)
        blends += (np.clip(row_dots(gaps, moves), 0.0, lengths) / lengths)[:, None] * moves
    distances: Array = np.linalg.norm(points - blends, axis=1)
    return distances
