"""Scores and statistics: their names, their meanings, and how their figures are written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import floor, isfinite, log10

import numpy as np

from tutelage.evaluation.statistics import Groups, ratio, shared_variance
from tutelage.evaluation.statistics.pooling import (
    CONFIDENCE,
    IDENTITY,
    LOG,
    Estimates,
    Pooled,
    Scale,
    pool,
    pool_totals,
)
from tutelage.gp.arrays import Array, Mask

INTERVAL = f"{CONFIDENCE:.0%} interval"

# One method's figures, by name, with an entry for each task. Each is of that task's rows alone;
# what tasks share, such as a variance, is found from the tallies of all.
Tallies = Mapping[str, Array]


def joined(parts: Sequence[Tallies]) -> Tallies:
    """The tasks of one part after another."""
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


@dataclass(frozen=True)
class Measure:
    key: str  # its column
    name: str
    meaning: str
    better: str = "lower is better"
    decimals: int | None = 3  # None for a figure in the units of the loss

    def spec(self, loss: float) -> str:
        """The format of its figures, given the model's mean loss. It never prints −0.000."""
        if self.decimals is not None:
            return f"z.{self.decimals}f"
        magnitude = floor(log10(loss)) if isfinite(loss) and loss > 0 else 0
        decimals = max(0, (2 if magnitude < 0 else 3) - magnitude)
        decimals += self is DIFFERENCE and magnitude < 0
        return f"{'+' if isinstance(self, Statistic) else ''}z,.{decimals}f"


@dataclass(frozen=True, kw_only=True)
class Statistic(Measure):
    """A measure with an interval in each task, which is pooled over the tasks."""

    estimate: Callable[[Tallies], Estimates]
    scale: Scale = IDENTITY
    ideal: float | None = None

    def pool(self, tallies: Tallies) -> tuple[Pooled, Mask]:
        """The pool, and the tasks that are in it. A lone task keeps its own interval."""
        estimates = self.estimate(tallies)
        pooled, used = self._pool(tallies, estimates)
        if used.sum() == 1:
            pooled = pooled._replace(low=estimates.low[used][0], high=estimates.high[used][0])
        return pooled, used

    def pool_parents(self, tallies: Tallies, parents: Groups) -> tuple[Pooled, Mask]:
        """The pool of the parents, and those that are in it. A lone parent keeps its tasks'."""
        pooled, used = self._pool_parents(tallies, parents)
        if used.sum() < 2:
            pooled = Pooled(*self.pool(tallies)[0][:3])
        return pooled, used

    def together(self, tallies: Tallies, parents: Groups) -> Estimates:
        """In each parent: the mean of its tasks' values, each weighed by its precision."""
        value, _, _, variance = self.estimate(tallies)
        with np.errstate(divide="ignore"):
            scaled, precisions = self.scale.forward(value), ratio(1.0, variance)
        used = np.isfinite(scaled) & np.isfinite(precisions)
        variance = ratio(1.0, parents.sum(np.where(used, precisions, 0.0)))
        mean = variance * parents.sum(np.where(used, precisions * scaled, 0.0))
        return Estimates.normal(self.scale.back(mean), variance, self.scale)

    def _pool(self, tallies: Tallies, estimates: Estimates) -> tuple[Pooled, Mask]:
        value, _, _, variance = estimates
        used = np.isfinite(value) & np.isfinite(variance)
        return pool(value[used], variance[used], self.scale, tallies["share"][used]), used

    def _pool_parents(self, tallies: Tallies, parents: Groups) -> tuple[Pooled, Mask]:
        return self._pool({"share": np.ones(len(parents))}, self.together(tallies, parents))


@dataclass(frozen=True, kw_only=True)
class Ratio(Statistic):
    """Observed over expected, for which the totals themselves are pooled."""

    # Each total's variance over its mean. It must not depend on that task's own total.
    dispersions: Callable[[Tallies], Array]

    def together(self, tallies: Tallies, parents: Groups) -> Estimates:
        return ratio_estimates(*self._totals(tallies, parents))

    def _pool(self, tallies: Tallies, estimates: Estimates) -> tuple[Pooled, Mask]:
        return _pool_ratios(tallies, self.dispersions(tallies), tallies["share"])

    def _pool_parents(self, tallies: Tallies, parents: Groups) -> tuple[Pooled, Mask]:
        return _pool_ratios(*self._totals(tallies, parents), np.ones(len(parents)))

    def _totals(self, tallies: Tallies, parents: Groups) -> tuple[Tallies, Array]:
        """Of each parent, with their dispersions."""
        totals = {key: parents.sum(tallies[key]) for key in ("observed", "expected")}
        variances = parents.sum(np.nan_to_num(self.dispersions(tallies)) * tallies["expected"])
        return totals, ratio(variances, totals["expected"])


def _pool_ratios(totals: Tallies, dispersions: Array, shares: Array) -> tuple[Pooled, Mask]:
    parts = totals["observed"], totals["expected"], dispersions, shares
    used = (totals["expected"] > 0) & (dispersions > 0)
    return pool_totals(*(part[used] for part in parts)), used


def ratio_estimates(tallies: Tallies, dispersions: Array) -> Estimates:
    """The variance of log O/E is the dispersion over O. With no event, Poisson's upper limit."""
    observed, expected = tallies["observed"], tallies["expected"]
    value = ratio(observed, expected)
    wald = Estimates.normal(value, ratio(dispersions, observed), LOG)
    limit = ratio(-np.log((1 - CONFIDENCE) / 2) * dispersions, expected)
    low, high = np.where(value == 0, [value, limit], [wald.low, wald.high])
    return wald._replace(low=low, high=high)


def _difference(tallies: Tallies) -> Estimates:
    """A small task's own variance is no guide, so a row's is taken from all tasks."""
    variance = shared_variance(tallies["difference_variance"], tallies["weight"])
    return Estimates.normal(tallies["difference"], variance / tallies["weight"])


DIFFERENCE = Statistic(
    "difference",
    "difference",
    "A method's loss minus the model's, so that above 0 the model is better.",
    decimals=None,
    estimate=_difference,
    ideal=0.0,
)
# Each kind of outcome estimates these two in its own way.
observed_expected = partial(
    Ratio,
    "observed_expected",
    "observed over expected",
    "What happened, divided by what was predicted. It should be 1. Above 1, the predictions are "
    "too low.",
    decimals=2,
    scale=LOG,
    ideal=1.0,
)
calibration_slope = partial(
    Statistic,
    "calibration_slope",
    "calibration slope",
    "How closely outcomes follow the predictions. It should be 1. Below 1, the predictions are too "
    "extreme, and above 1, too cautious.",
    decimals=2,
    ideal=1.0,
)


def span(low: float, high: float, spec: str) -> str:
    """'0.78 to 1.30', or nothing if there is no interval."""
    return "" if low != low or high != high else f"{_end(low, spec)} to {_end(high, spec)}"


def _end(value: float, spec: str) -> str:
    """Three tasks can give a ratio an upper end of many digits."""
    return format(value, ".2g" if abs(value) >= 1e4 and "," not in spec else spec)
