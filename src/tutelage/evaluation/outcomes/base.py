"""What evaluation asks of a kind of outcome. Nothing outside this package asks which it has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from tutelage._words import require
from tutelage.evaluation.folds import Rows, Split
from tutelage.evaluation.measures import Measure, Statistic, Tallies
from tutelage.evaluation.peers import Peer
from tutelage.evaluation.statistics import Groups, ratio
from tutelage.evaluation.statistics.regression import Family, Fit, Points, Terms, fit_glm
from tutelage.gp.arrays import Array, Mask

# An interval this near the ideal shows that predictions are right on average.
CLOSE = 0.1
# A total is far off if it misses by this share, and by this number of standard errors.
FAR, SURELY = 0.25, 3.0
INTERCEPT_VARIANCES = (1e-4, 16.0)  # the range of the prior's, in log odds or log rate

# Refuses the marked rows of a supplied score, for the stated fault.
Refuse = Callable[[Mask, str], None]


class Means(NamedTuple):
    """A baseline's predictions for each part of a split."""

    held_out: Array  # of the training rows, each when it is held out
    labelled: Array
    test: Array


class Score(NamedTuple):
    """A supplied score, as a baseline's means."""

    means: Array
    read_as: str = "predictions"
    surprising: bool = False  # whether that needs a note


class Outcome(ABC):
    """A kind of outcome, with its scores, statistics and peers.

    A prediction passes through three forms, each with a row for each row: a baseline's *means*;
    a *distribution*, which the model gives at once; and the *table* that is kept and scored.
    """

    name: ClassVar[str]
    noun: ClassVar[str] = "value"
    scores: ClassVar[tuple[Measure, ...]]  # the first is the loss
    statistics: ClassVar[tuple[Statistic, ...]]
    bias: ClassVar[Statistic]  # the one that says whether predictions are right on average
    headline: ClassVar[Statistic]  # the one that opens a validation with no baseline
    family: ClassVar[Family]  # of the calibration curve
    why_missing: ClassVar[str]  # what a task has that gives no statistic
    why_unscored: ClassVar[str] = ""  # of rows for which `can_score` is false
    # What holding out the future takes for granted of the earlier rows.
    late_outcomes: ClassVar[str] = "whose outcomes were taken as known by then"
    totals_meaning: ClassVar[str] = ""  # if observed and expected are worth showing by task
    baseline_method: ClassVar[str] = ""  # how a baseline's means become a distribution

    def decode(self, targets: NDArray[Any]) -> Any:
        """Targets as y had them."""
        return targets

    def for_supplied(self, targets: NDArray[Any]) -> Any:
        """Targets as a user's own estimator takes them."""
        return self.decode(targets)

    def coded(self) -> Self:
        """The outcome of an estimator that is fitted to the targets themselves."""
        return self

    def among(self, rows: Rows) -> Rows:
        """With the targets that these rows would have if there were no others."""
        return rows

    def responses(self, rows: Rows) -> Array:
        """Columns that stand for the outcome, whose means show the effect of a group or a code."""
        return np.asarray(rows.targets / rows.exposure)[:, None]

    def can_learn(self, targets: NDArray[Any]) -> bool:
        """Whether these outcomes vary enough to fit anything to."""
        return bool(np.ptp(targets) > 0)

    def can_score(self, targets: NDArray[Any]) -> Mask:
        return np.ones(len(targets), dtype=bool)

    def can_adapt(self, targets: NDArray[Any], trained: NDArray[Any]) -> Mask:
        """Which of the targets a model can take in, if it was fitted to `trained`."""
        return np.ones(len(targets), dtype=bool)

    def unit(self, train: Rows) -> float:
        """What the targets are divided by for the peers, whose penalties have no units."""
        return 1.0

    @abstractmethod
    def peers(self, targets: NDArray[Any]) -> tuple[Peer, ...]:
        """The pooled peers for these training targets, which do not change their names."""

    @abstractmethod
    def peer_losses(self, means: Array, y: Array) -> Array:
        """Each row's loss, by which a peer is tuned."""

    @abstractmethod
    def check_estimator(self, estimator: Any, subject: str) -> None:
        """Refuse a supplied estimator that cannot predict this outcome."""

    @abstractmethod
    def read_score(self, table: pd.DataFrame, rows: Rows, name: str, refuse: Refuse) -> Score:
        """Check a supplied score, whose columns are finite numbers."""

    @abstractmethod
    def means(self, estimator: Any, X: Any) -> Array: ...

    @abstractmethod
    def distribution(self, model: Any, X: Any) -> Array: ...

    def spread(self, means: Array, train: Rows, held_out: Callable[[], Array]) -> Array:
        """A baseline's distribution, from its means and, if need be, its held-out errors.

        Probabilities and risks are a distribution already.
        """
        return means

    def spread_like(self, means: Array, model: Array) -> Array:
        """The same with no rows to learn errors from, given the model's own distribution."""
        return means

    @abstractmethod
    def update(self, split: Split, means: Means) -> Array:
        """A baseline's distribution, once it has learned each held-out task's intercept."""

    @abstractmethod
    def tabulate(self, distribution: Array, targets: NDArray[Any]) -> pd.DataFrame: ...

    @abstractmethod
    def losses(self, table: pd.DataFrame, targets: NDArray[Any]) -> Array: ...

    @abstractmethod
    def pairs(self, table: pd.DataFrame, targets: NDArray[Any]) -> tuple[Array, Array]:
        """What happened in each row and what was expected: the two sides of calibration."""

    @abstractmethod
    def tally(self, table: pd.DataFrame, rows: Rows, tasks: Groups) -> Tallies:
        """Each task's scores after the loss, and what its statistics are estimated from."""

    @abstractmethod
    def predictions(self, table: pd.DataFrame) -> pd.DataFrame: ...

    def probabilities(self, table: pd.DataFrame) -> pd.DataFrame | None:
        return None

    def risks_over_time(self, tallies: Tallies) -> tuple[Array, Array, Array] | None:
        """Some times, and each task's observed and expected events by them."""
        return None

    @property
    def pos_label(self) -> Any:
        """The event that a decision curve is about, if there is one."""
        return None

    @property
    def event_name(self) -> str:
        """What a decision curve's threshold is for, with {} for `pos_label`."""
        return "probability of class {}"

    @property
    def subject(self) -> str:
        """What is said to be too high or too low."""
        return "The model's predictions"

    @property
    def axis_names(self) -> tuple[str, str]:
        """Of the calibration curve, with {} for the positive class."""
        return "predicted mean", "mean outcome"

    def tolerance(self, tallies: Tallies) -> float:
        """How far `bias` may be from its ideal in predictions that are right on average."""
        return CLOSE

    def is_far_off(self, tallies: Tallies) -> bool:
        """Whether the total over all tasks is plainly wrong, whatever the average task says.

        Its variance is taken from the outcomes alone, so that a wild prediction cannot excuse
        itself, and grows with the total.
        """
        observed, expected = tallies["observed"].sum(), tallies["expected"].sum()
        dispersion = ratio(tallies["weight"] @ tallies["outcome_variance"], observed)
        noise = np.sqrt(np.nan_to_num(dispersion, nan=1.0) * max(observed, expected))
        return bool(abs(observed - expected) > max(FAR * min(observed, expected), SURELY * noise))

    @abstractmethod
    def totals(self, observed: float, expected: float, rows: float) -> str:
        """A clause that sets what happened beside what the model expected."""

    def notes(self, tallies: Tallies) -> Iterator[str]:
        """What a reader of the model's scores should know."""
        yield from ()

    def fold_notes(self, folds: Sequence[tuple[NDArray[Any], NDArray[Any]]]) -> Iterator[str]:
        """The same of the folds, each given as its training and its test targets."""
        yield from ()

    def record(self) -> dict[str, Any]:
        """The arguments of `from_record`, as JSON can hold them."""
        return {}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return cls(**record)

    def shared(self, parts: Sequence[tuple["Outcome", Tallies]], pos_label: Any) -> "Outcome":
        """The outcome as it would have been read from the rows of all these parts."""
        require(pos_label is None, "pos_label names a class, but the model predicts numbers.")
        return self

    def adopt(
        self, other: "Outcome", tallies: Tallies, points: Points
    ) -> tuple[Tallies, Points] | None:
        """Another outcome's figures as this one would have had them, if that can be known."""
        return (
            (tallies, points)
            if (other.name, other.record()) == (self.name, self.record())
            else None
        )


def random_intercepts(
    split: Split,
    means: Means,
    terms: Terms,
    responses: Callable[[NDArray[Any]], Array],
    conditional: Callable[[Array, float], Array],
) -> tuple[Array, Array]:
    """The mean and variance of each test row's linear predictors, given its task's labels.

    Each column of `responses` has an intercept for each task, found by Laplace's method. Their
    normal prior has the variance that makes the held-out training tasks likeliest. `conditional`
    turns pooled means into the linear predictors of a typical task, given that variance.
    """

    def posterior(rows: Rows, pooled: Array, prior: float) -> Fit:
        y = responses(rows.targets)
        columns = y.shape[1]
        keys = rows.tasks[:, None] * columns + np.arange(columns)
        cells, ones = Groups(keys.ravel(), rows.weights.repeat(columns)), np.ones((y.size, 1))
        return fit_glm(terms, y.ravel(), ones, conditional(pooled, prior).ravel(), cells, 1 / prior)

    def loss(log_prior: float) -> float:
        fit = posterior(split.train, means.held_out, np.exp(log_prior))
        return -float(fit.objective.sum() + (np.log(fit.covariance) - log_prior).sum() / 2)

    best = minimize_scalar(loss, bounds=np.log(INTERCEPT_VARIANCES), options={"xatol": 0.05})
    fit = posterior(split.labelled, means.labelled, np.exp(best.x))
    typical = conditional(means.test, np.exp(best.x))
    mode, variance = (part.reshape(-1, *typical.shape[1:])[split.test_tasks] for part in fit[:2])
    return typical + mode, variance
