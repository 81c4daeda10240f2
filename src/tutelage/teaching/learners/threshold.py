"""A threshold on a line, learned from labelled points."""

import math
from dataclasses import replace
from itertools import product
from typing import Any, Self

import numpy as np
from scipy import stats

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array
from tutelage.teaching.learners import Marginal, Teachable
from tutelage.teaching.problem import Problem, Separation, SolverResult
from tutelage.teaching.solvers.within import not_enough, required_loss, with_caution

Points = tuple[Array, Array]

_ONE_SIDED = "The end of the range is near enough to bound the threshold, so all labels are alike."


class Threshold(Teachable):
    """A uniform belief about a threshold θ, the target, from `low` to `high`.

    Examples are (x, labels), where the label is +1 if x ≥ θ and −1 if not. Made-up points lie from
    `low` to `high` too.

    Parameters
    ----------
    low, high : float
        The ends of the prior's range.

    Attributes
    ----------
    low, high : float
        The least and the greatest threshold that agree with every example so far.

    Examples
    --------
    >>> from tutelage.teaching import Separation, Threshold, teach
    >>> teach(Threshold(), 0.5, effort=Separation(0.1)).examples
    (array([0.45, 0.55]), array([-1,  1]))
    """

    options = frozenset({"separation", "within"})
    parameters = ("low", "high")

    def __init__(self, low: float = 0.0, high: float = 1.0) -> None:
        self.low = float(checks.numbers(low, "low", 0))
        self.high = float(checks.numbers(high, "high", 0))
        if not self.low < self.high:
            raise ValueError(f"low must be below high, but they are {self._range_text()}.")

    def check_target(self, target: Any) -> float:
        return float(checks.numbers(target, "target", 0))

    def check_examples(self, examples: Any, name: str) -> Points:
        x, labels = checks.pair(examples, name, "x, labels")
        labels = checks.rows(labels, f"{name} labels", ())
        checks.require(np.abs(labels) == 1, labels, f"{name} labels", "be −1 or +1")
        return checks.aligned(checks.rows(x, f"{name} x", ()), labels.astype(np.int64), name)

    def check_possible(self, target: float) -> None:
        if not self.low < target < self.high:
            raise ValueError(f"target must lie strictly between {self._range_text()}.")

    def absorb(self, examples: Points, weights: Array) -> Self:
        lows, highs = self._ends(examples)
        return self._with(
            low=float(lows.max(initial=self.low)), high=float(highs.min(initial=self.high))
        )

    def loss(self, target: float) -> float:
        return float(_loss(target, self.low, self.high))

    def losses(self, target: float, examples: Points) -> Array:
        lows, highs = self._ends(examples)
        return _loss(target, np.maximum.accumulate(lows), np.minimum.accumulate(highs))

    def losses_if_added(self, target: float, rows: Points) -> Array:
        return _loss(target, *self._ends(rows))

    def loss_within(self, target: float, within: float) -> float:
        inside = min(self.high, target + within) - max(self.low, target - within)
        return math.log((self.high - self.low) / inside) if inside > 0 else math.inf

    def log_predictive(self, examples: Points) -> Array:
        lows, highs = self._ends(examples)
        return np.asarray(np.log(np.maximum(highs - lows, 0) / (self.high - self.low)))

    def sample(self, target: float, size: int, rng: np.random.Generator) -> Points:
        return _labelled(rng.uniform(self.low, self.high, size), target)

    def marginals(self, target: float) -> list[Marginal]:
        return [Marginal("threshold", target, stats.uniform(self.low, self.high - self.low))]

    def solve(self, problem: Problem) -> SolverResult:
        target = problem.target
        if isinstance(problem.effort, Separation):
            # More than two points would narrow neither the belief nor the smallest gap.
            lessons = self._spaced(target, problem.size or 2, problem.effort.c)
        elif problem.size == 0:
            lessons = [np.empty(0)]
        elif problem.size == 1:
            lessons = [np.array([target]), np.nextafter([target], -np.inf)]
        else:
            raise ValueError(
                "There is no best lesson: two points can always be closer to the threshold at the "
                "same cost. Give a separation effort, within or a pool."
            )
        best = min((_labelled(x, target) for x in lessons), key=problem.impedance_of)
        return SolverResult(
            best, proved=True, note=_ONE_SIDED if abs(best[1].sum()) == len(best[1]) > 1 else ""
        )

    def fewest(self, problem: Problem) -> SolverResult:
        pooled = problem.pool is not None
        lessons = _rows_at_interval_ends(problem) if pooled else self._interval_ends(problem)
        losses = [problem.impedance_of(lesson.examples) for lesson in lessons]
        # Both ends of the interval leave all the mass inside it, but for rounding.
        required = required_loss(problem)
        if not pooled:
            required = max(required, min(losses))
        enough = [place for place, loss in enumerate(losses) if loss <= required]
        if not enough:
            raise not_enough(problem, min(losses), proved=True)
        best = min(enough, key=lambda place: (len(lessons[place].examples[0]), losses[place]))
        return with_caution(problem, replace(lessons[best], proved=True))

    def choose(self, problem: Problem) -> SolverResult | None:
        """Only the nearest row on each side can matter; others that agree make up a given size."""
        x, labels = problem.pool
        agreeing = np.flatnonzero(labels == _labelled(x, problem.target)[1])
        by_distance = agreeing[np.argsort(np.abs(x[agreeing] - problem.target), kind="stable")]
        below, above = (list(by_distance[labels[by_distance] == side][:1]) for side in (-1, 1))
        lessons = [[], below, above, below + above]
        if problem.size is not None:
            if problem.size > len(agreeing):
                return None
            lessons = [
                [*rows, *by_distance[~np.isin(by_distance, rows)][: problem.size - len(rows)]]
                for rows in lessons
                if len(rows) <= problem.size
            ]
        solutions = (problem.rows(rows, proved=True) for rows in lessons)
        return min(solutions, key=lambda solution: problem.impedance_of(solution.examples))

    def _range_text(self) -> str:
        return f"{checks.exact(self.low)} and {checks.exact(self.high)}"

    def _ends(self, examples: Points) -> tuple[Array, Array]:
        """The least and the greatest threshold that agree with the prior and with each example."""
        x, labels = examples
        lows = np.where(labels < 0, np.maximum(np.nextafter(x, np.inf), self.low), self.low)
        return lows, np.where(labels > 0, np.minimum(x, self.high), self.high)

    def _spaced(self, target: float, n: int, c: float) -> list[Array]:
        """The three ways to place n points: around the target, or all on one side of it.

        Around it, a gap g scores log g + c / g, which is least at g = c. The points must fit: k of
        them below the target and n − k at or above it. One side wins near an end of the range.
        """
        k, just_below = np.arange(1, n), np.nextafter(target, -np.inf)
        room = np.minimum((just_below - self.low) / (k - 1), (self.high - target) / (n - k - 1))
        gap, below = min(c, room.max(), (self.high - self.low) / (n - 1)), k[np.argmax(room)]
        last = np.clip(
            target - gap / 2, self.low + (below - 1) * gap, self.high - (n - below) * gap
        )
        around = np.clip(last + gap * (np.arange(n) - below + 1), self.low, self.high)
        around[below - 1] = min(around[below - 1], just_below)
        around[below] = max(around[below], target)
        return [around, np.linspace(target, self.high, n), np.linspace(just_below, self.low, n)]

    def _interval_ends(self, problem: Problem) -> list[SolverResult]:
        """Points at the ends of the interval rule out the most outside it, and nothing inside."""
        ends = problem.target + np.array([-1, 1]) * (problem.within or 0)
        ends = np.clip(ends, self.low, self.high)
        return [
            SolverResult(_labelled(ends[kept], problem.target)) for kept in ([], [1], [0], [0, 1])
        ]


def _rows_at_interval_ends(problem: Problem) -> list[SolverResult]:
    """Of each label, only the rows on either side of that end of the interval can be best."""
    x, labels = problem.pool
    choices = []
    for side in (-1, 1):
        rows = np.flatnonzero(labels == side)
        rows = rows[np.argsort(x[rows], kind="stable")]
        place = int(np.searchsorted(x[rows], problem.target + side * (problem.within or 0)))
        choices.append([[], *([row] for row in rows[max(place - 1, 0) : place + 1])])
    return [problem.rows(below + above) for below, above in product(*choices)]


def _labelled(x: Array, target: float) -> Points:
    return x, np.where(x >= target, 1, -1)


def _loss(target: float, low: Any, high: Any) -> Array:
    width = np.maximum(high - low, np.abs(np.spacing(target)))
    return np.where((low <= target) & (target <= high), np.log(width), np.inf)
