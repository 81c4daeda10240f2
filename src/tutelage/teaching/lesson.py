"""The result of teaching."""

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
        A caution, such as that the time limit was reached; empty if there is none.

    Examples
    --------
    >>> from tutelage.teaching import BetaBernoulli, teach
    >>> lesson = teach(BetaBernoulli(1, 3), 0.5, size=2)
    >>> lesson.examples, lesson.posterior, lesson.optimal
    (array([1, 1]), BetaBernoulli(a=3.0, b=3.0), True)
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
