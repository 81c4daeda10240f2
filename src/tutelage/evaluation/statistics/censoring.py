"""What can be estimated from censored times. At equal times, events come before censoring."""

import numpy as np

from tutelage.gp.arrays import Array, Indices, Mask

LEAST_ROWS = 30  # of a task that has a curve of censoring to itself


def incidence_curve(times: Array, is_event: Mask, had: Mask, weights: Array) -> tuple[Array, Array]:
    """Aalen and Johansen's risk of the events marked `had`, by each distinct time.

    With no other events, it is one minus Kaplan and Meier's curve.
    """
    steps, at = np.unique(times, return_inverse=True)
    at_risk = np.cumsum(np.bincount(at, weights)[::-1])[::-1]
    spared = np.cumprod(np.append(1.0, 1 - np.bincount(at, weights * is_event) / at_risk))
    return steps, np.cumsum(spared[:-1] * np.bincount(at, weights * had) / at_risk)


def censoring_weights(
    times: Array, is_event: Mask, weights: Array, tasks: Indices, horizon: float
) -> tuple[Array, Mask]:
    """For each row, one over the chance that its state at the horizon was seen, or else zero.

    Small tasks share one curve. Where a curve's last row is censored before the horizon, nobody can
    stand in for it, so its rows are marked as *short*, and get no weight.
    """
    strata = np.where(np.bincount(tasks, weights)[tasks] < LEAST_ROWS, -1, tasks)
    standing, short = np.zeros(len(times)), np.zeros(len(times), dtype=bool)
    order = np.argsort(strata, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        at = np.unique(np.minimum(times[rows], horizon), return_inverse=True)[1]
        is_lost = ~is_event[rows] & (times[rows] < horizon)
        leaving, lost = np.bincount(at, weights[rows]), np.bincount(at, weights[rows] * is_lost)
        staying = (np.cumsum(leaving[::-1])[::-1] - leaving)[:-1]
        followed = np.cumprod(np.append(1.0, staying / (staying + lost[:-1])))
        short[rows] = lost[-1] > 0
        standing[rows] = (~is_lost & ~short[rows]) / followed[at]
    return standing, short
