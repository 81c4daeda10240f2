"""The time to an event, judged by whether the event had come by a horizon.

A row that was censored before then counts for nothing, and the others stand in for it: each has one
over its chance of still being followed, from the Kaplan-Meier curve of its own task's censoring.
At equal times, events come before censoring.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tutelage._words import counted, listed, quoted, require
from tutelage.evaluation import peers
from tutelage.evaluation.folds import Rows, Split
from tutelage.evaluation.measures import (
    Measure,
    Tallies,
    calibration_slope,
    observed_expected,
    ratio_estimates,
)
from tutelage.evaluation.outcomes import classes
from tutelage.evaluation.outcomes.base import Means, Outcome, Refuse, Score
from tutelage.evaluation.peers import Peer
from tutelage.evaluation.statistics import Groups
from tutelage.evaluation.statistics.pooling import Estimates
from tutelage.evaluation.statistics.ranking import discrimination
from tutelage.evaluation.statistics.regression import BINOMIAL, logistic_slopes
from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.outcomes import times as labels

# The columns of the targets: a time and its cause's code; whether the event had come by the
# horizon; the weight for censoring; and whether the task's own follow-up ends before the horizon.
TIME, CODE, HAD, WEIGHT, SHORT = range(5)
ANY_EVENT = "any event"
LEAST_ROWS = 30  # of a task that has a curve of censoring to itself
# The tenths of the horizon at which a curve is kept. They are fixed, so none is a row's own time.
TENTHS = np.arange(1, 11)

BRIER = Measure(
    "brier",
    "Brier score",
    "The mean squared error of the risks by the horizon, weighted for censoring. Lower is better.",
)
AUC = replace(
    classes.AUC,
    meaning="The chance that a row that had the event by the horizon gets a higher risk than a row "
    "of the same task that did not, weighted for censoring. A guess scores 0.5.",
)


def incidence_curve(times: Array, is_event: Mask, had: Mask, weights: Array) -> tuple[Array, Array]:
    """Aalen and Johansen's risk of the events marked `had`, by each distinct time.

    With no other events, it is one minus Kaplan and Meier's curve.
    """
    steps, at = np.unique(times, return_inverse=True)
    at_risk = np.cumsum(np.bincount(at, weights)[::-1])[::-1]
    spared = np.cumprod(np.append(1.0, 1 - np.bincount(at, weights * is_event) / at_risk))
    return steps, np.cumsum(spared[:-1] * np.bincount(at, weights * had) / at_risk)


def censoring_weights(
    times: Array, is_event: Mask, weights: Array, tasks: Indices, horizon: float
) -> tuple[Array, Mask]:
    """For each row, one over the chance that its state at the horizon was seen, or else zero.

    Small tasks share one curve. Where a curve's last row is censored before the horizon, nobody can
    stand in for it, so its rows are marked as *short*, and get no weight.
    """
    strata = np.where(np.bincount(tasks, weights)[tasks] < LEAST_ROWS, -1, tasks)
    standing, short = np.zeros(len(times)), np.zeros(len(times), dtype=bool)
    order = np.argsort(strata, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        at = np.unique(np.minimum(times[rows], horizon), return_inverse=True)[1]
        is_lost = ~is_event[rows] & (times[rows] < horizon)
        leaving, lost = np.bincount(at, weights[rows]), np.bincount(at, weights[rows] * is_lost)
        staying = (np.cumsum(leaving[::-1])[::-1] - leaving)[:-1]
        followed = np.cumprod(np.append(1.0, staying / (staying + lost[:-1])))
        short[rows] = lost[-1] > 0
        standing[rows] = (~is_lost & ~short[rows]) / followed[at]
    return standing, short


def _dispersions(tallies: Tallies) -> Array:
    """The binomial's, grown by what censoring loses."""
    rest = np.fmax(1 - tallies["expected"] / tallies["weight"], classes.PROBABILITY_FLOOR)
    return np.asarray(rest + np.fmax(tallies["censoring_loss"], 1) - 1)


def _ratio(tallies: Tallies) -> Estimates:
    return ratio_estimates(tallies, _dispersions(tallies))


@dataclass(frozen=True)
class Times(Outcome):
    """A prediction is the risk by the horizon, of `cause` or else of any event."""

    causes: tuple[str, ...]
    horizon: float
    cause: str | None = None

    name, noun, family = "time", "outcome by the horizon", BINOMIAL
    scores = (BRIER, AUC)
    bias = observed_expected(estimate=_ratio, dispersions=_dispersions)
    statistics = (AUC, bias, calibration_slope(estimate=classes.slope_estimates))
    headline = AUC
    why_missing = "too few rows with the event by the horizon, or too few without"
    why_unscored = "their task's follow-up ends before the horizon"
    late_outcomes = (
        "whose whole follow-up was used, even where it ran on past that start. It cannot be "
        "censored there, as the unit of the times is not known, so the figures may be too good "
        "unless the gap is as long as the follow-up"
    )
    totals_meaning = (
        "Observed is how many had the event by the horizon, allowing for censoring, and expected "
        "is the sum of their risks."
    )

    @classmethod
    def read(
        cls, model: Any, cells: pd.Series, weights: Array, early: Mask, horizon: Any, cause: Any
    ) -> tuple[Self, Array]:
        """With the targets. The horizon is by default the model's, or the events' median time."""
        if fitted := hasattr(model, "causes_"):
            causes, usual = tuple(model.causes_), model.horizon_
        else:
            labels.require_censoring_known(cells, model.censored)
            causes, usual = labels.causes_of(cells), model.horizon
        times, codes = labels.times_and_codes(cells, causes)
        if horizon is None:
            events = times[(codes > 0) & (early if codes[early].any() else True)]
            horizon = float(f"{np.median(events):.2g}") if usual is None else usual
        require(np.ndim(horizon) == 0, f"horizon is one time, not {horizon!r}.")
        last = model.last_time_ if fitted else times.max()
        horizon = float(labels.read_times(horizon, last, "horizon")[0])
        cause = None if cause is None else labels.event_text(cause)
        require(
            cause is None or cause in causes,
            f"The cause must be one of {listed(causes)}, not {quoted(cause)}.",
        )
        outcome = cls(causes, horizon, cause if len(causes) > 1 else None)
        had = (times <= horizon) & np.isin(codes, outcome._codes)
        one_task = np.zeros(len(times), dtype=np.intp)
        standing = censoring_weights(times, codes > 0, weights, one_task, horizon)
        return outcome, np.column_stack([times, codes, had, *standing])

    def among(self, rows: Rows) -> Rows:
        times, codes, had = rows.targets.T[:WEIGHT]
        standing = censoring_weights(times, codes > 0, rows.weights, rows.tasks, self.horizon)
        return replace(rows, targets=np.column_stack([times, codes, had, *standing]))

    def responses(self, rows: Rows) -> Array:
        had, standing = rows.targets.T[[HAD, WEIGHT]]
        return np.asarray(standing * (had - np.average(had, weights=standing)))[:, None]

    def decode(self, targets: NDArray[Any]) -> Any:
        causes = np.array([None, *self.causes], dtype=object)[targets[:, CODE].astype(np.intp)]
        pairs = map(labels.FollowUp, targets[:, TIME].tolist(), causes)
        return np.fromiter(pairs, object, len(targets))

    def for_supplied(self, targets: NDArray[Any]) -> Any:
        """The structured array of scikit-survival, whose event is any event."""
        columns = [targets[:, CODE] > 0, targets[:, TIME]]
        return np.asarray(np.rec.fromarrays(columns, dtype=[("event", bool), ("time", float)]))

    def can_learn(self, targets: NDArray[Any]) -> bool:
        return len(np.unique(targets[targets[:, WEIGHT] > 0, HAD])) > 1

    def can_score(self, targets: NDArray[Any]) -> Mask:
        return np.asarray(targets[:, SHORT] == 0)

    def can_adapt(self, targets: NDArray[Any], trained: NDArray[Any]) -> Mask:
        return np.isin(targets[:, CODE], np.append(0, trained[:, CODE]))

    def peers(self, targets: NDArray[Any]) -> tuple[Peer, ...]:
        return peers.cox(self.horizon, self._codes), peers.BOOSTED_RISKS

    def peer_losses(self, means: Array, y: Array) -> Array:
        return np.asarray(y[:, WEIGHT] * (y[:, HAD] - means) ** 2)

    def check_estimator(self, estimator: Any, subject: str) -> None:
        has_curves = hasattr(estimator, "predict_survival_function") and self.cause is None
        require(
            has_curves or hasattr(estimator, "predict_risk"),
            f"{subject} must have scikit-survival's predict_survival_function, which is of any "
            "event. For one cause, or another model, give its risks by the horizon.",
        )

    def read_score(self, table: pd.DataFrame, rows: Rows, name: str, refuse: Refuse) -> Score:
        require(table.shape[1] == 1, f"The baseline {quoted(name)} must be one column of risks.")
        risks = table.to_numpy()[:, 0]
        refuse((risks < 0) | (risks > 1), "is not a risk, from 0 to 1,")
        return Score(risks, f"the risk {self._event}")

    def means(self, estimator: Any, X: Any) -> Array:
        if hasattr(estimator, "risks"):  # a peer
            return np.asarray(estimator.risks(X))
        if hasattr(estimator, "predict_risk"):
            return self.distribution(estimator, X)[:, -1]
        curves = estimator.predict_survival_function(X)
        steps = (np.searchsorted(curve.x, self.horizon, "right") for curve in curves)
        return np.array(
            [1 - c(c.x[k - 1]) if k else 0.0 for c, k in zip(curves, steps, strict=True)]
        )

    def distribution(self, model: Any, X: Any) -> Array:
        """The risks by each tenth of the horizon. A fold may have seen no event of the cause."""
        if self.cause is not None and self.cause not in model.causes_:
            return np.zeros((len(X), len(TENTHS)))
        return np.asarray(model.predict_risk(X, self._times, cause=self.cause))

    def update(self, split: Split, means: Means) -> Array:
        """As for two classes, of the rows that were followed."""
        train, labelled = (
            replace(
                rows,
                targets=rows.targets[:, HAD].astype(np.intp),
                weights=rows.weights * rows.targets[:, WEIGHT],
            )
            for rows in split[:2]
        )
        both = Means(*(np.column_stack([1 - risks, risks]) for risks in means))
        return classes.Classes(np.arange(2)).update(Split(train, labelled, split.test), both)[:, 1]

    def tabulate(self, distribution: Array, targets: NDArray[Any]) -> pd.DataFrame:
        """A baseline has only its risk by the horizon."""
        if distribution.ndim == 1:
            return pd.DataFrame({"prediction": distribution})
        return pd.DataFrame(distribution, columns=TENTHS).assign(prediction=distribution[:, -1])

    def losses(self, table: pd.DataFrame, targets: NDArray[Any]) -> Array:
        return self.peer_losses(table["prediction"].to_numpy(), targets)

    def pairs(self, table: pd.DataFrame, targets: NDArray[Any]) -> tuple[Array, Array]:
        return targets[:, WEIGHT] * targets[:, HAD], table["prediction"].to_numpy()

    def tally(self, table: pd.DataFrame, rows: Rows, tasks: Groups) -> Tallies:
        """Weights for censoring are not copies, so each variance grows by Kish's factor."""
        seen = rows.targets[:, WEIGHT] > 0
        found = np.full((5, len(tasks)), np.nan)
        if seen.any():
            risks = table["prediction"].to_numpy()[seen]
            had, standing = rows.targets[seen].T[[HAD, WEIGHT]]
            own = Groups(tasks.codes[seen], tasks.weights[seen] * standing)
            loss, both = own.mean(standing), np.column_stack([1 - risks, risks])
            auc, auc_variance, _ = discrimination(both, had.astype(np.intp), own, [1])
            slope, variance = logistic_slopes(had, risks, own)
            found[:, own.keys] = auc, auc_variance * loss, slope, variance * loss, loss
        keys = "auc", "auc_logit_variance", "calibration_slope", "slope_variance", "censoring_loss"
        tallies = dict(zip(keys, found, strict=True))
        events = self.pairs(table, rows.targets)[0]
        for tenth, time in zip(TENTHS, self._times, strict=True):
            if tenth in table:
                by_then = events * (rows.targets[:, TIME] <= time)
                tallies[f"observed_by_tenth_{tenth}"] = tasks.sum(by_then)
                tallies[f"expected_by_tenth_{tenth}"] = tasks.sum(table[tenth].to_numpy())
        return tallies

    def risks_over_time(self, tallies: Tallies) -> tuple[Array, Array, Array]:
        observed, expected = (
            np.column_stack([tallies[f"{key}_by_tenth_{tenth}"] for tenth in TENTHS])
            for key in ("observed", "expected")
        )
        return self._times, observed, expected

    def predictions(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[["prediction"]]

    @property
    def pos_label(self) -> Any:
        return self.cause or ANY_EVENT

    @property
    def subject(self) -> str:
        return "The model's risks"

    @property
    def event_name(self) -> str:
        return f"risk of {{}} by {self.horizon:g}"

    @property
    def axis_names(self) -> tuple[str, str]:
        return self.event_name, "share that had it, allowing for censoring"

    def totals(self, observed: float, expected: float, rows: float) -> str:
        return f"there were {counted(round(observed), 'event')} where it expected {expected:,.0f}"

    def notes(self, tallies: Tallies) -> Iterator[str]:
        share = tallies["observed"].sum() / tallies["weight"].sum()
        yield (
            f"The scores are of the risk {self._event} ({share:.1%} over all rows), weighted for "
            "censoring. Choose the time with horizon or --at"
            + (", and a cause with pos_label or --positive." if len(self.causes) > 1 else ".")
        )

    def record(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return cls(tuple(record["causes"]), float(record["horizon"]), record["cause"])

    def shared(self, parts: Any, pos_label: Any) -> Outcome:
        require(
            pos_label is None or labels.event_text(pos_label) == self.cause,
            f"The summaries are of the risk {self._event}. For another cause, validate again.",
        )
        return self

    @property
    def _times(self) -> Array:
        return np.append(self.horizon * TENTHS[:-1] / len(TENTHS), self.horizon)

    @property
    def _codes(self) -> tuple[int, ...]:
        """Of the causes that count as the event."""
        return tuple(k for k, cause in enumerate(self.causes, 1) if self.cause in (None, cause))

    @property
    def _event(self) -> str:
        return f"of {ANY_EVENT if self.cause is None else quoted(self.cause)} by {self.horizon:g}"
