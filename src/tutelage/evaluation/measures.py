"""Scores and statistics: their names, their meanings, and how their figures are written."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from math import floor, isfinite, log10

from tutelage.evaluation.statistics.groups import shared_variance
from tutelage.evaluation.statistics.pooling import CONFIDENCE, IDENTITY, LOG, Estimates, Scale
from tutelage.gp.arrays import Array

INTERVAL = f"{CONFIDENCE:.0%} interval"

# One method's figures, by name, with an entry for each task. Each is of that task's rows alone;
# what tasks share, such as a variance, is found from the tallies of all.
Tallies = Mapping[str, Array]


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
    Statistic,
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
