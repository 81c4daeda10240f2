"""The pool search: add the best row at a time, change one row while that helps, and restart."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from tutelage.teaching.arrays import Array

Rows = list[int]

# A change must gain this much, relative to the objective, so that rounding cannot make a cycle.
_MIN_GAIN = 1e-10
# A row may help only together with later ones, so a free size grows this far past its best.
_LOOKAHEAD = 10


class Scorer(Protocol):
    """Scores lists of positions in one pool. Lower is better."""

    def objective(self, chosen: Sequence[int]) -> float:
        """The true objective of these rows."""

    def after_adding(self, chosen: Sequence[int]) -> Array:
        """For each row of the pool, the objective with it added, or a guess at its rank."""


class _Scored(NamedTuple):
    rows: Rows
    value: float

    def beats(self, other: "_Scored") -> bool:
        new, old = self.value, other.value
        return new < old and old - new > _MIN_GAIN * min(abs(new), abs(old))


@dataclass
class Search:
    """An iterated local search. Guesses pick the changes to try, and the objective decides.

    Wherever a method takes `max_size`, giving it frees the number of rows.

    Parameters
    ----------
    scorer : Scorer
    shortlist : int
        How many of the best guesses are scored. One is enough if they are exact.
    max_rounds, patience : int
        A round tries to change each row. A descent ends after `max_rounds` of them, or after
        `patience` in a row that change nothing. One is enough unless the guesses are random.
    deadline : float
        The reading of `time.monotonic` after which the best so far is returned.
    repeats, ordered : bool
        Whether a row may come twice, and whether other orders of the same rows are tried.
    floor : float
        An objective that ends the search.
    objectives : function, optional
        Scores several lessons at once, in place of the scorer's `objective`.
    """

    scorer: Scorer
    shortlist: int = 1
    max_rounds: int = 10
    patience: int = 1
    deadline: float = math.inf
    repeats: bool = False
    ordered: bool = False
    floor: float = -math.inf
    objectives: Callable[[list[Rows]], Iterable[float]] | None = None
    lessons_scored: int = field(default=0, init=False)

    def choose(self, size: int, *, or_fewer: bool = False) -> Rows:
        """The best `size` rows found from a greedy start; `or_fewer` frees the number."""
        chosen = self._grow_while_improving(size) if or_fewer else self._grow(size)
        return self.improve(chosen, max_size=size if or_fewer else None)

    def improve(self, start: Sequence[int], *, max_size: int | None = None) -> Rows:
        """Descend to a lesson that no one change improves."""
        return self._descend(list(start), max_size).rows

    def restart(
        self, start: Rows, rng: np.random.Generator, effort: int, max_size: int | None = None
    ) -> Rows:
        """Shake the best lesson and descend, until `effort` lessons are scored with no gain."""
        best, last_gain = self._best([start]), self.lessons_scored
        while self.lessons_scored < last_gain + effort and not self._finished(best):
            rival = self._descend(self._shaken(best.rows, rng, max_size), max_size)
            if rival.beats(best):
                best, last_gain = rival, self.lessons_scored
        return best.rows

    def in_teaching_order(self, chosen: Sequence[int]) -> Rows:
        """The same distinct rows, each the one that helps most after those before it."""
        return self._grow(len(chosen), np.asarray(chosen, dtype=np.intp))

    def _grow(self, size: int, among: Array | None = None) -> Rows:
        chosen: Rows = []
        while len(chosen) < size and not self._out_of_time():
            chosen = self._best(self._insertions(chosen, len(chosen), among=among)).rows
        if missing := size - len(chosen):
            chosen += np.resize(self._promising(chosen, missing, among), missing).tolist()
        return chosen

    def _grow_while_improving(self, max_size: int) -> Rows:
        """It goes on for as long as the learner cannot take so few rows."""
        best = last = self._best([[]])
        while len(last.rows) < max_size and not self._finished(best):
            if best.value < math.inf and len(last.rows) >= len(best.rows) + _LOOKAHEAD:
                break
            last = self._best(self._insertions(last.rows, len(last.rows)))
            best = last if last.beats(best) else best
        return best.rows

    def _descend(self, start: Rows, max_size: int | None) -> _Scored:
        best, quiet = self._best([start]), 0
        for _ in range(self.max_rounds):
            before = best
            # Places count back from the end, so that a drop or an insertion shifts no later one.
            back = range(len(best.rows), 0, -1)
            places = back if self.ordered else dict(zip(best.rows, back, strict=True)).values()
            for place in [*places, 0]:
                if self._finished(best):
                    return best
                rivals = self._changes(best.rows, len(best.rows) - place, max_size)
                best = rival if (rival := self._best(rivals)).beats(best) else best
            quiet = quiet + 1 if best is before else 0
            if quiet == self.patience:
                break
        return best

    def _changes(self, rows: Rows, place: int, max_size: int | None) -> Iterator[Rows]:
        """The lessons that differ from this one at one place, which may be its end."""
        if len(rows) < (max_size or 0) and (self.ordered or place == len(rows)):
            yield from self._insertions(rows, place)
        if place == len(rows):
            return
        row, rest = rows[place], rows[:place] + rows[place + 1 :]
        if max_size is not None:
            yield rest
        yield from self._insertions(rest, place, barred=[row])
        for other in range(len(rows) if self.ordered else 0):
            exchanged = rows.copy()
            exchanged[place], exchanged[other] = rows[other], row
            yield from (exchanged, [*rest[:other], row, *rest[other:]]) if other != place else ()

    def _insertions(
        self, rows: Rows, place: int, among: Array | None = None, barred: Sequence[int] = ()
    ) -> list[Rows]:
        added = self._promising(rows, self.shortlist, among, barred)
        return [[*rows[:place], row, *rows[place:]] for row in added]

    def _promising(
        self, chosen: Rows, count: int, among: Array | None, barred: Sequence[int] = ()
    ) -> Rows:
        """Up to `count` rows that may be added, best guess first; ties go to the earlier row."""
        guesses = self.scorer.after_adding(chosen)
        free = np.full(len(guesses), among is None)
        if among is not None:
            free[among] = True
        free[[*barred] if self.repeats else [*chosen, *barred]] = False
        rows = np.flatnonzero(free)
        guesses = np.where(np.isnan(guesses[rows]), np.inf, guesses[rows])
        if count < len(rows):
            near = guesses <= np.partition(guesses, count - 1)[count - 1]
            rows, guesses = rows[near], guesses[near]
        return [int(row) for row in rows[np.argsort(guesses, kind="stable")[:count]]]

    def _shaken(self, rows: Rows, rng: np.random.Generator, max_size: int | None) -> Rows:
        """Random rows in place of a few of these or, now and then, of all."""
        changed = min(math.ceil((len(rows) + 1) ** rng.random()), len(rows))
        kept = np.delete(np.array(rows, np.intp), rng.choice(len(rows), changed, replace=False))
        if max_size is not None:
            changed = min(int(rng.integers(2 * changed + _LOOKAHEAD)), max_size - len(kept))
        pool = np.arange(len(self.scorer.after_adding(kept.tolist())))
        added = rng.choice(pool if self.repeats else np.delete(pool, kept), changed, self.repeats)
        return list(np.insert(kept, rng.integers(len(kept) + 1, size=changed), added).tolist())

    def _best(self, lessons: Iterable[Rows]) -> _Scored:
        """The first of the best, of those that there is time to score."""
        lessons, best = list(lessons), None
        values = (self.objectives or (lambda each: map(self.scorer.objective, each)))(lessons)
        for rows, value in zip(lessons, values, strict=True):
            self.lessons_scored += 1
            if best is None or value < best.value:
                best = _Scored(rows, value)
            if self._out_of_time():
                break
        return best or _Scored([], math.inf)

    def _finished(self, best: _Scored) -> bool:
        return best.value <= self.floor or self._out_of_time()

    def _out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline
