"""The time to an event: how long each row was followed, and what ended that.

Each cause has a latent time, of which only the earliest is seen. Follow-up is cut into periods. An
event lies between the scores of its period's ends, and a censored time above its own score. To each
cause, a row that had another is censored.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri

from tutelage._words import listed, quoted, require
from tutelage.gp.arrays import Array, Indices, Mask, require_shapes
from tutelage.gp.likelihoods.censored import Censored
from tutelage.gp.likelihoods.classes import LEAST_PROBABILITY
from tutelage.gp.likelihoods.interval import interval_targets
from tutelage.gp.likelihoods.periods import (
    by_cause,
    incidence,
    period_ends,
    score_intervals,
)
from tutelage.gp.mixture.predictive import (
    MergedMixture,
    PredictiveMixture,
    latent_quantiles,
    stretched_to,
)
from tutelage.gp.sampling import chunks
from tutelage.gp.summaries import LEAST_ROWS
from tutelage.gp.training.transform_fit import learn_period_scores
from tutelage.outcomes.base import LabelledRows, Outcome, label_cells
from tutelage.outcomes.ordered import LEVELS
from tutelage.parsing.values import as_text, refuse_cells, required_numbers

NO_EVENT = "0"
MOST_CAUSES = 20
_IN_A_UNIT = "but a time is a number, such as the days since the row's start"
_TRUTHS = {"false": NO_EVENT, "true": "1"}


TOLERANCE = 1e-9  # as a share of the follow-up: times this close are equal, in any unit


class FollowUp(NamedTuple):
    """One row's label, as yet unchecked."""

    time: Any
    cause: str | None  # None if the row is censored, and empty if its event is missing

    def __str__(self) -> str:
        return f"{'censored' if self.cause is None else self.cause} at {self.time}"


def event_text(value: Any) -> str:
    """The text by which events compare. True is 1, and false is 0."""
    text = "" if pd.isna(value) else as_text(value)
    return _TRUTHS.get(text.lower(), text)


def follow_up(y: Any, censored: Any = None) -> pd.Series:
    """A `FollowUp` for each row of y. `censored` is the event that marks a censored row."""
    columns: Any = getattr(y, "columns", getattr(getattr(y, "dtype", None), "names", None))
    if columns is None:
        cells = y if isinstance(y, pd.Series) else pd.Series(y if np.ndim(y) == 1 else [None])
        is_read = all(isinstance(cell, FollowUp) for cell in cells)
        require(is_read, f"{_FORMS}, not {'None' if y is None else 'a ' + type(y).__name__}.")
        return cells.rename(cells.name or "time")
    event, time = "event", "time"
    if not {event, time} <= set(columns):
        is_structured = isinstance(y, np.ndarray) and len(columns) == 2
        require(is_structured, f"{_FORMS}, but its columns are {listed(columns)}.")
        event, time = columns
    codes, events = pd.factorize(np.asarray(y[event]))
    marker = NO_EVENT if censored is None else event_text(censored)
    causes = [None if text == marker else text for text in map(event_text, events)]
    pairs = map(FollowUp, np.asarray(y[time]), np.array([*causes, ""], dtype=object)[codes])
    index = y.index if isinstance(y, pd.DataFrame) else None
    return pd.Series(np.fromiter(pairs, object, len(codes)), index, name="time")


_FORMS = (
    "y must be a frame with the columns 'time' and 'event', or a structured array of events and "
    "times as in scikit-survival"
)


def causes_of(cells: pd.Series) -> tuple[str, ...]:
    """Those that occur, sorted."""
    causes = sorted({cell.cause for cell in cells if cell.cause})
    require(causes, "No row has an event, so there is no risk to learn. Check which are censored.")
    require(
        len(causes) <= MOST_CAUSES,
        f"The events have {len(causes):,} causes, and the limit is {MOST_CAUSES}. Merge the rare "
        "ones, and check that the time and the event are not swapped.",
    )
    return tuple(causes)


def require_censoring_known(cells: pd.Series, censored: Any) -> None:
    """Refuse events such as 1 and 2, or alive and dead, one of which may mean censored."""
    events = {cell.cause for cell in cells} - {""}
    if None in events or not events:
        return
    found = listed(sorted(events))
    require(
        censored is not None or len(events) == 1,
        f"The events are {found}, and none is 0 or false. Say which of them marks a censored row, "
        "with censored= or --censored. If no row is censored, give 0.",
    )
    require(
        censored is None or event_text(censored) == NO_EVENT,
        f"{quoted(censored)} should mark a censored row, but the events are {found}.",
    )


def times_and_codes(cells: pd.Series, causes: tuple[str, ...]) -> tuple[Array, Indices]:
    """A code is 0 for a censored row, and otherwise counts the causes from 1."""
    given = pd.Series([cell.time for cell in cells], cells.index, name=cells.name)
    refuse_cells(given, np.full(len(given), given.dtype.kind in "mM"), _IN_A_UNIT)
    times = required_numbers(given, "a time")
    refuse_cells(given, times < 0, "but a time cannot be negative")
    events = pd.Series([cell.cause for cell in cells], cells.index, object, "event")
    refuse_cells(events, (events == "").to_numpy(), "but every row needs an event, or is censored")
    known = {cause: code for code, cause in enumerate((None, *causes))}
    codes = np.array([known.get(event, -1) for event in events], dtype=np.intp)
    refuse_cells(events, codes < 0, f"but the model knows only censored rows and {listed(causes)}")
    return times, codes


def read_times(times: Any, last: float, name: str = "times") -> Array:
    """The times at which a risk is wanted, where follow-up ends at `last`."""
    given = np.atleast_1d(times)
    is_list = given.ndim == 1 and given.size and given.dtype.kind in "fiu"
    require(
        is_list and (given >= 0).all(),
        f"{name} must be from 0 up, in the unit of the times at fit, not {times!r}.",
    )
    require(
        given.max() <= last,
        f"The time {given.max():g} is past the last follow-up, which ends by {last:g}, so no risk "
        "is known there. Choose an earlier one, in the same unit.",
    )
    return given.astype(float)


def _hazards(risks: Array) -> Array:
    """The cumulative ones of a cause, from its risks were it the only one."""
    return -np.log1p(-np.minimum(risks, 1 - np.finfo(float).eps))


@dataclass(frozen=True)
class Times(Outcome):
    """A label is code × len(ends) + place, where a place counts the periods that have passed.

    The outputs are the risks by `horizon`: of each cause and, where there are several, of any.
    """

    likelihoods: ClassVar[tuple[type, ...]] = (Censored,)
    log_rate = exposure_slope = 0.0

    causes: tuple[str, ...]
    ends: Array  # (periods + 1,), of which the first is the start
    scores: Array  # (causes, periods): at the end of each
    events: Array  # (causes, periods): at fit, which say how sure the scores are
    counts: Array  # (causes,): all the events, with any that came after the last period
    last: float  # no risk is known past this time
    horizon: float
    censored: str | None = None  # the event that marks a censored row, if not 0
    event_column: str = "event"
    link: str = "probit"

    def __post_init__(self) -> None:
        by_period = ((array, "causes periods") for array in (self.scores, self.events))
        others = (self.ends[1:], "periods"), (self.counts, "causes")
        require_shapes(*by_period, *others, causes=len(self.causes))
        rise = all((np.diff(array) > 0).all() for array in (self.ends, self.scores))
        require(self.scores.size and rise and self.events.min() >= 0, "the periods are in no order")

    @classmethod
    def of(cls, cells: pd.Series, weights: Array) -> tuple[Outcome, Array]:
        causes = causes_of(cells)
        times, codes = times_and_codes(cells, causes)
        require((last := float(times.max())) > 0, "Every time is zero, so no row was followed.")
        ends = period_ends(times, codes > 0, weights, TOLERANCE)
        if np.count_nonzero(times == last) < LEAST_ROWS:  # rounded up, so that it is nobody's time
            step = 10 ** (np.floor(np.log10(last)) - 1)
            last = float(f"{(last // step + 1) * step:.3g}")
        rising = np.tile(np.arange(len(ends) - 1.0), (len(causes), 1))
        counts = np.bincount(codes, weights)[1:].astype(float)
        outcome = cls(causes, ends, rising, rising, counts, last, last)
        return outcome, outcome._labels(times, codes)

    def learned(self, rows: LabelledRows) -> Self:
        """The horizon is the end of the period by which half of the events had come."""
        (places, had), periods = self._by_cause(rows.labels), len(self.ends) - 1
        own = np.minimum(places.astype(np.intp), periods - 1)
        events = np.array(
            [np.bincount(*each, periods) for each in zip(own, had * rows.weights, strict=True)],
            dtype=float,
        )
        given = rows.inputs, rows.tasks, places, had, rows.weights
        scores, link = learn_period_scores(*given, periods)
        so_far = np.cumsum(events.sum(axis=0))
        median = self.ends[1 + np.searchsorted(so_far, so_far[-1] / 2)] - TOLERANCE * self.ends[-1]
        horizon = min(max(float(f"{median:.7g}"), 0.0), self.last)
        return replace(self, scores=scores, events=events, horizon=horizon, link=link)

    def read(self, y: Any, rows: pd.Index) -> Array:
        cells = label_cells(follow_up(y, self.censored), rows)
        return self._labels(*times_and_codes(cells, self.causes))

    def allows(self, labels: Array) -> bool:
        codes, places = np.divmod(labels, len(self.ends))
        is_event = (
            (codes > 0)
            & (codes <= self.latents)
            & np.isin(places, np.arange(0.5, len(self.ends) - 1))
        )
        return bool((is_event | (codes == 0)).all())

    @property
    def latents(self) -> int:
        return len(self.causes)

    @property
    def likelihood(self) -> Censored:
        return Censored(link=self.link)

    def targets(self, labels: Array, offsets: Array) -> Array:
        each = map(score_intervals, self.scores, *self._by_cause(labels))
        return np.hstack([interval_targets(*ends) for ends in each])

    def places(self, times: Any, name: str = "times") -> Array:
        """Of times at which a risk is wanted."""
        return self._places(read_times(times, self.last, name))

    def risks(self, mixture: PredictiveMixture, places: Array) -> Array:
        """Of shape (rows, outputs, times)."""
        hazards = []
        for k, scores in enumerate(self._scores_up_to(places)):
            merged = MergedMixture.of(mixture.of_latent(k))
            belief = merged.means, merged.variances, merged.dispersions
            risks = [merged.average(self.likelihood.cdf(score, *belief)) for score in scores]
            hazards.append(_hazards(np.column_stack(risks)))
        return np.moveaxis(incidence(np.array(hazards), places), 0, 1)

    def risk_intervals(self, mixture: PredictiveMixture, places: Array, coverage: float) -> Array:
        """Of shape (rows, outputs, times, 2). Every row has the same draws of its latent values."""
        scores, rng = self._scores_up_to(places), np.random.default_rng(0)
        levels, errors = rng.permuted(np.tile(LEVELS, (2, self.latents, 1)), axis=-1)
        latents = np.array(
            [latent_quantiles(mixture.of_latent(k), own) for k, own in enumerate(levels)]
        )
        # The log of a cumulative hazard has about the variance 1 / events.
        so_far = np.cumsum(self.events, axis=1)[:, None, : scores.shape[1]]
        factors = np.exp(ndtri(errors)[..., None] / np.sqrt(so_far + 1))
        dispersions, found = mixture.dispersions()[:, None, None], []
        for rows in chunks(len(mixture), factors.size, least=1):
            belief = latents[:, rows, :, None], np.zeros(1), dispersions[rows]
            risks = self.likelihood.cdf(scores[:, None, None], *belief)
            hazards = np.maximum.accumulate(_hazards(risks) * factors[:, None], axis=-1)
            tails = (1 - coverage) / 2, (1 + coverage) / 2
            found.append(np.quantile(incidence(hazards, places), tails, axis=2, method="hazen").T)
        ends = np.concatenate(found, axis=1).transpose(1, 2, 0, 3)
        return stretched_to(ends, self.risks(mixture, places))

    def expectation(self, mixture: PredictiveMixture) -> Array:
        return self.risks(mixture, self.places(self.horizon))[..., 0]

    def interval(self, mixture: PredictiveMixture, coverage: float) -> Array:
        return self.risk_intervals(mixture, self.places(self.horizon), coverage)[:, :, 0]

    def output(self, cause: Any) -> int:
        """With no cause, that of any event."""
        if cause is None:
            return self.latents if self.latents > 1 else 0
        require(
            np.ndim(cause) == 0 and event_text(cause) in self.causes,
            f"The cause must be one of {listed(self.causes)}, not {quoted(cause)}.",
        )
        return self.causes.index(event_text(cause))

    def outputs(self, label: Any, rows: pd.Index) -> Indices:
        return np.full(len(rows), self.output(label))

    def explained(self, mixture: PredictiveMixture) -> Array:
        risks = np.clip(self.expectation(mixture), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        log_odds: Array = logit(risks)
        return log_odds

    def compared(self, mixture: PredictiveMixture) -> Array:
        return self.explained(mixture)[:, : self.latents]

    def information(self, mixture: PredictiveMixture) -> Array:
        """That of knowing whether the event came by the horizon."""
        risks = np.maximum(self.expectation(mixture)[:, : self.latents], LEAST_PROBABILITY)
        information: Array = risks * (1 - risks)
        return information

    @property
    def unit(self) -> str:
        return f"log odds by {self.horizon:.4g}" + (" of the event" if self.latents == 1 else "")

    def effect_index(self, tasks: pd.Index) -> pd.Index:
        if self.latents == 1:
            return tasks
        return pd.MultiIndex.from_product([tasks, self.causes], names=["task", "cause"])

    def _by_cause(self, labels: Array) -> tuple[Array, Mask]:
        codes, places = np.divmod(labels, len(self.ends))
        return by_cause(places, codes, self.latents)

    def _places(self, times: Array) -> Array:
        later = times + TOLERANCE * self.ends[-1]
        places: Array = np.round(np.interp(later, self.ends, np.arange(len(self.ends))), 6)
        return places

    def _labels(self, times: Array, codes: Indices) -> Array:
        """An event is in the middle of its period. One after the last period is censored there."""
        passed = np.searchsorted(self.ends, times)
        is_event = (codes > 0) & (passed < len(self.ends))
        return np.where(is_event, codes * len(self.ends) + passed - 0.5, self._places(times))

    def _scores_up_to(self, places: Array) -> Array:
        return self.scores[:, : max(int(np.ceil(places.max())), 1)]
