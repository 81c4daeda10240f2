"""Choosing rows of a pool: add the best one at a time, then try swaps."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

# A change must gain this much, relative to the objective, so that rounding cannot make a cycle.
_MIN_GAIN = 1e-10
# A row may help only together with later ones, so a free size grows this far past its best.
_PATIENCE = 10


class Scorer(Protocol):
    """Scores lists of positions in one pool. Lower is better, and order does not matter."""

    def objective(self, chosen: Sequence[int]) -> float:
        """The true objective of these rows."""
        ...

    def after_adding(self, chosen: Sequence[int]) -> NDArray[np.floating[Any]]:
        """The objective, or an estimate of it, with each row of the pool added: shape (pool,)."""
        ...


@dataclass(frozen=True)
class Search:
    """The greedy-and-swap search. No row is chosen twice, unless `repeats` allows it.

    Choosing n rows calls `after_adding` n times, and n more in each round of swaps. Every such
    call is followed by `shortlist` calls of `objective`, and only those decide a change.

    Parameters
    ----------
    scorer : Scorer
    shortlist : int
        How many of the best estimates are checked. One is enough if the estimates are exact.
    max_rounds : int
        The most rounds of swaps. They also end when a round changes nothing.
    deadline : float
        The reading of `time.monotonic` after which the best so far is returned.
    repeats : bool
        Whether `improve` may add a row that is there already.
    """

    scorer: Scorer
    shortlist: int = 1
    max_rounds: int = 10
    deadline: float = math.inf
    repeats: bool = False

    def choose(self, size: int, *, or_fewer: bool = False) -> list[int]:
        """The best `size` rows found, which the pool must hold; `or_fewer` frees the number."""
        chosen = self._grow_while_improving(size) if or_fewer else self._grow([], size, None)
        return self.improve(chosen, max_size=size if or_fewer else None)

    def improve(self, start: Sequence[int], *, max_size: int | None = None) -> list[int]:
        """Swap rows while that helps. Given `max_size`, rows may be dropped and added too."""
        chosen, value = list(start), self.scorer.objective(start)
        for _ in range(self.max_rounds):
            before = chosen
            for leaving in [*dict.fromkeys(before), None]:
                if self._out_of_time():
                    return chosen
                for rival, rival_value in self._neighbours(chosen, leaving, max_size):
                    if _improves(rival_value, value):
                        chosen, value = rival, rival_value
            if chosen is before:
                break
        return chosen

    def in_teaching_order(self, chosen: Sequence[int]) -> list[int]:
        """The same rows, each the one that helps most after those before it."""
        return self._grow([], len(chosen), np.asarray(chosen, dtype=np.intp))

    def _grow(self, chosen: list[int], size: int, among: NDArray[np.intp] | None) -> list[int]:
        while len(chosen) < size:
            if self._out_of_time():
                return chosen + self._promising(chosen, size - len(chosen), among)
            chosen, _ = min(self._additions(chosen, among), key=_value)
        return chosen

    def _grow_while_improving(self, max_size: int) -> list[int]:
        chosen: list[int] = []
        best, best_value = chosen, self.scorer.objective(chosen)
        while len(chosen) < min(max_size, len(best) + _PATIENCE) and not self._out_of_time():
            chosen, value = min(self._additions(chosen), key=_value)
            if _improves(value, best_value):
                best, best_value = chosen, value
        return best

    def _neighbours(
        self, chosen: list[int], leaving: int | None, max_size: int | None
    ) -> Iterator[tuple[list[int], float]]:
        """Lessons without the row `leaving` or, if that is None, with one row more."""
        if leaving is not None:
            rest = chosen.copy()
            rest.remove(leaving)
            if max_size is not None:
                yield rest, self.scorer.objective(rest)
            yield from self._additions(rest, barred=[leaving])
        elif max_size is not None and len(chosen) < max_size:
            yield from self._additions(chosen)

    def _additions(
        self, chosen: list[int], among: NDArray[np.intp] | None = None, barred: Sequence[int] = ()
    ) -> Iterator[tuple[list[int], float]]:
        for row in self._promising(chosen, self.shortlist, among, barred):
            yield [*chosen, row], self.scorer.objective([*chosen, row])

    def _promising(
        self,
        chosen: list[int],
        count: int,
        among: NDArray[np.intp] | None,
        barred: Sequence[int] = (),
    ) -> list[int]:
        """Up to `count` unused rows, best estimate first; ties go to the earlier row."""
        estimates = self.scorer.after_adding(chosen)
        free = np.full(len(estimates), among is None)
        if among is not None:
            free[among] = True
        free[[*barred] if self.repeats else [*chosen, *barred]] = False
        rows = np.flatnonzero(free)
        estimates = np.where(np.isnan(estimates[rows]), np.inf, estimates[rows])
        if count < len(rows):
            near = estimates <= np.partition(estimates, count - 1)[count - 1]
            rows, estimates = rows[near], estimates[near]
        return [int(row) for row in rows[np.argsort(estimates, kind="stable")[:count]]]

    def _out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline


def _value(scored: tuple[list[int], float]) -> float:
    return scored[1]


def _improves(new: float, old: float) -> bool:
    return new < old and old - new > _MIN_GAIN * min(abs(new), abs(old))
