"""Efforts that depend on more than the number of examples."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.spatial import KDTree

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array


@dataclass(frozen=True)
class Separation:
    """Examples are hard to tell apart: the effort is `c` over the smallest gap between two.

    The gap is the Euclidean distance, leaving labels aside. Fewer than two examples have no gap,
    and an infinite effort.

    Parameters
    ----------
    c : float
        The gap at which the effort is 1.

    Examples
    --------
    >>> from tutelage.teaching import Separation
    >>> Separation(0.1)([0.0, 0.5, 2.0])
    0.2
    """

    c: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "c", checks.positive(self.c, "Separation's c"))

    def __call__(self, examples: Any) -> float:
        points = _points(examples)
        gap = _smallest_gap(points) if len(points) > 1 else 0.0
        return self.c / gap if gap else math.inf

    def if_added(self, examples: Any, rows: Any) -> Array:
        """The effort with each of the rows added; zero for the first, which any row may be."""
        points, rivals = _points(examples), _points(rows)
        if not len(points):
            return np.zeros(len(rivals))
        gaps = np.minimum(KDTree(points).query(rivals)[0], _smallest_gap(points))
        return np.asarray(self.c / gaps)


def _points(examples: Any) -> Array:
    inputs = examples[0] if isinstance(examples, tuple) else examples
    points = np.asarray(inputs.toarray() if issparse(inputs) else inputs, dtype=float)
    return points.reshape(len(points), math.prod(points.shape[1:]))


def _smallest_gap(points: Array) -> float:
    return float(KDTree(points).query(points, k=2)[0][:, 1].min())
