"""A statistic's value in each task, and the scale on which it is near normal."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from tutelage.gp.arrays import Array

CONFIDENCE = 0.95
NORMAL_QUANTILE = float(stats.norm.ppf((1 + CONFIDENCE) / 2))


class Scale(NamedTuple):
    """A transform, and its inverse."""

    name: str
    forward: Callable[[Any], Any]
    back: Callable[[Any], Any]


IDENTITY = Scale("identity", np.asarray, np.asarray)
SHARE = Scale("identity", np.asarray, lambda share: np.clip(share, 0, 1))
LOG = Scale("log", np.log, np.exp)
LOGIT = Scale("logit", special.logit, special.expit)


class Estimates(NamedTuple):
    """One entry for each task. What a task cannot give is NaN."""

    value: Array
    low: Array
    high: Array
    variance: Array  # on the scale of pooling; a task without one is not pooled

    @classmethod
    def normal(cls, value: Array, variance: Array, scale: Scale = IDENTITY) -> "Estimates":
        """With Wald's interval, which is symmetric on the scale."""
        centre, margin = scale.forward(value), NORMAL_QUANTILE * np.sqrt(variance)
        with np.errstate(over="ignore"):
            low, high = scale.back(centre - margin), scale.back(centre + margin)
        return cls(value, low, high, variance)


def student_quantile(freedom: Any) -> Any:
    """The multiple of a standard error that gives the interval; NaN with no degree of freedom."""
    return stats.t.ppf((1 + CONFIDENCE) / 2, freedom)
