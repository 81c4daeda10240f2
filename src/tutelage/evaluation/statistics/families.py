"""The generalised linear models by which calibration is measured, each with its canonical link."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from tutelage.gp.arrays import Array

# Keeps a predicted probability of 0 or 1, or a predicted count of 0, finite on the link's scale.
LINK_FLOOR = 1e-12
LARGEST_EXPONENT = 300.0


class Family(NamedTuple):
    """A row's log likelihood is y η − cumulant(η), where η = link(mean)."""

    link: Callable[[Array], Array]
    mean: Callable[[Array], Array]
    variance: Callable[[Array], Array]  # as a function of the mean
    cumulant: Callable[[Array], Array]


def _exp(exponent: Array) -> Array:
    return np.exp(np.minimum(exponent, LARGEST_EXPONENT))


BINOMIAL = Family(
    link=lambda p: np.asarray(logit(np.clip(p, LINK_FLOOR, 1 - LINK_FLOOR))),
    mean=expit,
    variance=lambda p: p * (1 - p),
    cumulant=lambda eta: np.logaddexp(0, eta),
)
POISSON = Family(lambda mean: np.log(np.maximum(mean, LINK_FLOOR)), _exp, np.asarray, _exp)
NORMAL = Family(np.asarray, np.asarray, np.ones_like, lambda eta: eta**2 / 2)
