"""k-medoids, the usual way to pick typical rows."""

import numpy as np
from scipy.spatial.distance import cdist


def medoids(inputs: np.ndarray, count: int) -> list[int]:
    """Positions by greedy building, and then swaps until none helps."""
    distances = cdist(inputs, inputs)

    def costs_beside(others: list[int]) -> np.ndarray:
        """The total distance to the nearest medoid, for each row that might join the others."""
        nearest = distances[others].min(axis=0, initial=np.inf)
        costs = np.minimum(distances, nearest).sum(axis=1)
        costs[others] = np.inf
        return costs

    chosen: list[int] = []
    for _ in range(count):
        chosen.append(int(costs_beside(chosen).argmin()))
    swapped = True
    while swapped:
        swapped = False
        for place, row in enumerate(chosen):
            costs = costs_beside(chosen[:place] + chosen[place + 1 :])
            if costs.min() < costs[row]:
                chosen[place], swapped = int(costs.argmin()), True
    return chosen
