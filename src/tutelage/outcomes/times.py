"""The time to an event. Each cause has a latent time, of which only the earliest is seen.

Follow-up is cut into periods. An event lies between the scores of its period's ends, and a censored
time above its own score. To each cause, a row that had another is censored.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, logit, ndtr, ndtri

from tutelage._words import listed, quoted, require
from tutelage.gp.arrays import Array, Indices, Mask, require_shapes
from tutelage.gp.likelihoods.classes import LEAST_PROBABILITY
from tutelage.gp.likelihoods.interval import interval_targets
from tutelage.gp.likelihoods.periods import (
    Censored,
    by_cause,
    incidence,
    period_ends,
    score_intervals,
)
from tutelage.gp.mixture.intervals import latent_quantiles, stretched_to
from tutelage.gp.mixture.predictive import MergedMixture, PredictiveMixture
from tutelage.gp.sampling import chunks
from tutelage.gp.summaries import LEAST_ROWS
from tutelage.gp.training.transform_fit import learn_period_scores
from tutelage.outcomes.base import LabelledRows, Outcome, label_cells
from tutelage.outcomes.follow_up import (
    causes_of,
    event_text,
    follow_up,
    read_times,
    times_and_codes,
)
from tutelage.outcomes.ordered import LEVELS

TOLERANCE = 1e-9  # as a share of the follow-up: times this close are equal, in any unit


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
        scores = learn_period_scores(rows.inputs, rows.tasks, places, had, rows.weights, periods)
        so_far = np.cumsum(events.sum(axis=0))
        median = self.ends[1 + np.searchsorted(so_far, so_far[-1] / 2)] - TOLERANCE * self.ends[-1]
        horizon = min(max(float(f"{median:.7g}"), 0.0), self.last)
        return replace(self, scores=scores, events=events, horizon=horizon)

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
            deviations = np.sqrt(merged.variances + merged.dispersions)
            spared = (ndtr((merged.means - score) / deviations) for score in scores)
            chances = np.column_stack([merged.average(each) for each in spared])
            hazards.append(-np.log(np.clip(chances, np.finfo(float).tiny, 1.0)))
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
        deviations, found = np.sqrt(mixture.dispersions())[:, None, None], []
        for rows in chunks(len(mixture), factors.size, least=1):
            apart = (latents[:, rows, :, None] - scores[:, None, None]) / deviations[rows]
            hazards = np.maximum.accumulate(-log_ndtr(apart) * factors[:, None], axis=-1)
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
