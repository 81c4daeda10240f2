"""The record of what was taught, and how well."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False, kw_only=True)
class Lesson:
    """Examples chosen for a learner, scored by showing them to it.

    Attributes
    ----------
    examples : array of shape (size, ...), or a pair of them
        What to show, in order.
    indices : ndarray of shape (size,), or None
        The examples' positions in the pool, if there was one.
    size : int
        The number of examples.
    loss : float
        How far from the target the learner ends.
    losses : ndarray of shape (size,)
        The loss after each example.
    effort : float
        What the examples cost.
    impedance : float
        Loss plus effort, which the teacher minimises.
    posterior : object
        The learner once it has seen the examples.
    lower_bound : float or None
        No lesson allowed by the same options has a lower impedance. None if no bound is known.
    optimal : bool
        True only when that is proved; the bound then equals the impedance.
    note : str
        What to bear in mind when reading the lesson, if anything.
    """

    examples: Any = field(repr=False)
    indices: NDArray[np.integer[Any]] | None = field(default=None, repr=False)
    size: int = field(init=False)
    loss: float
    losses: NDArray[np.floating[Any]] = field(repr=False)
    effort: float = 0.0
    impedance: float = field(init=False)
    posterior: Any = field(repr=False)
    lower_bound: float | None = None
    optimal: bool = False
    note: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", len(self.losses))
        object.__setattr__(self, "impedance", self.loss + self.effort)
