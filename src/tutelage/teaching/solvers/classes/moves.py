"""The change of one count that most helps the worst of several Dirichlet learners."""

from dataclasses import dataclass

import numpy as np

from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import beats

# A move takes a count from one of this many categories, and gives it to one of as many.
_MOVABLE = 30


@dataclass(frozen=True)
class Moves:
    """For one or more Dirichlets a pupil: `alphas` has shape (pupils, Dirichlets, categories).

    `cost` is that of a count, or None if their number is fixed. `weights` on the pupils pick the
    categories worth trying.
    """

    alphas: Array
    target: Array
    cost: float | None
    weights: Array

    def best(self, counts: Array, scores: Array, may_give: Array, may_take: Array) -> Array | None:
        """The counts with one moved, added or dropped; None if that cannot lower the top score."""
        after, cost, width = self.alphas + counts, self.cost or 0, counts.shape[1]
        totals = after.sum(axis=2, keepdims=True)
        givers, fewer = self._least(
            np.log(self.target * (totals - 1) / (after - 1)) - cost, may_give
        )
        takers, more = self._least(np.log(after / self.target / totals) + cost, may_take)
        # A move within one Dirichlet leaves its total as it was.
        within = givers[:, None] // width == takers // width
        correction = -np.log1p(-1 / totals[:, givers // width])
        changes = fewer[:, :, None] + more[:, None] + np.where(within, correction, 0)
        worst = (scores[:, None, None] + changes).max(axis=0)
        worst[givers[:, None] == takers] = np.inf
        if not beats(worst.min(initial=np.inf), scores.max()):
            return None
        giver, taker = np.unravel_index(np.argmin(worst), worst.shape)
        places = np.arange(counts.size).reshape(counts.shape)
        return np.asarray(counts + (places == takers[taker]) - (places == givers[giver]))

    def _least(self, changes: Array, possible: Array) -> tuple[Array, Array]:
        """The most promising places, and each pupil's change there. Place −1 changes nothing."""
        changes, places = changes.reshape(len(changes), -1), np.flatnonzero(possible)
        places = places[np.argsort(self.weights @ changes[:, places], kind="stable")[:_MOVABLE]]
        if self.cost is None:
            return places, changes[:, places]
        return np.append(places, -1), np.c_[changes[:, places], np.zeros(len(changes))]
