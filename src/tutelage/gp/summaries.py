"""What a model may keep of its rows: summaries of at least five, and points that are nobody's.

A task of n rows is told by about n / 5 numbers, along axes that all tasks share.
"""

import numpy as np

from tutelage.gp.arrays import Array, Indices, Mask, row_dots

LEAST_ROWS = 5
NEIGHBOURS = 2 * LEAST_ROWS
COARSENESS = 0.25  # a task's numbers are rounded to this share of their error, or of a nat


def principal_axes(features: Array) -> tuple[Array, Array, Array]:
    """The rows' mean, and their variances and axes in falling order."""
    centre = features.mean(axis=0, dtype=float)
    variances, axes = np.linalg.eigh((features - centre).T @ (features - centre) / len(features))
    return centre, np.maximum(variances[::-1], 0.0), axes[:, ::-1]


def told_axes(rows: Array, axes: int) -> Mask:
    """Along which of the principal axes each task's mean is kept, of shape (tasks, axes)."""
    told: Mask = np.arange(1, axes + 1) <= rows[:, None] / LEAST_ROWS
    return told


def stand_ins(points: Array, inputs: Array, scales: Array, rng: np.random.Generator) -> Array:
    """For each point, the mean of the rows nearest to it, moved by a part of their scatter.

    Without that move, two means of nearly the same rows would give away those that differ.
    """
    near = inputs[nearest(points * scales, inputs * scales)].astype(float)
    moved: Array = near.mean(axis=1) + near.std(axis=1) * rng.uniform(-0.5, 0.5, points.shape)
    return moved


def nearest(points: Array, inputs: Array) -> Indices:
    """Of shape (points, neighbours), the nearest first."""
    distances = 0.5 * row_dots(inputs, inputs) - points @ inputs.T
    count = min(NEIGHBOURS, len(inputs))
    near = np.sort(np.argpartition(distances, count - 1, axis=1)[:, :count], axis=1)
    order = np.argsort(np.take_along_axis(distances, near, axis=1), axis=1, kind="stable")
    return np.take_along_axis(near, order, axis=1)


def rounded(values: Array, errors: Array | float) -> Array:
    """To a power of two that is no more than each one's error, so that no cell can be looked up."""
    steps = 2.0 ** np.floor(np.log2(np.maximum(errors, 2.0**-20)))
    coarse: Array = np.round(values / steps) * steps
    return coarse
