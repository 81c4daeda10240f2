"""The members of the model, each a set of experts, and the weight that each has."""

from dataclasses import dataclass, replace

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, require_shapes
from tutelage.gp.bases.base import Features
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.gaussians import Population
from tutelage.gp.mixture.settings import PredictionSettings
from tutelage.gp.summaries import LEAST_ROWS, rounded

# A member predicts a new task in two ways: by its sources' experts, or as a fresh task.
GATED, POPULATION = 0, 1


@dataclass(frozen=True)
class Context:
    measured: Indices  # the inputs that are centred
    centres: Array  # (sources, measured)

    def require_sizes(self, inputs: int, tasks: int) -> None:
        require(np.isin(self.measured, np.arange(inputs)).all(), "the context has no such input")
        require_shapes((self.measured, "measured"), (self.centres, "tasks measured"), tasks=tasks)

    def extend(self, inputs: Array, centres: Array) -> Array:
        """The inputs, then the measured ones less their centres: one for all rows, or one each."""
        centred = inputs[:, self.measured] - centres.astype(inputs.dtype, copy=False)
        return np.hstack([inputs, centred])


def centre_of(
    measurements: Array, settings: PredictionSettings, weights: Array | None = None
) -> Array:
    """The median, shrunk toward zero."""
    rows = len(measurements) if weights is None else weights.sum()
    if len(measurements) < (LEAST_ROWS if settings.hides_rows else 1):
        return np.zeros(measurements.shape[1:])
    if weights is None or np.ptp(weights) == 0:
        median = np.median(measurements, axis=0)
    else:
        median = np.quantile(measurements, 0.5, axis=0, weights=weights, method="inverted_cdf")
    if settings.hides_rows:
        variances = np.average((measurements - median) ** 2, axis=0, weights=weights)
        median = rounded(median, np.sqrt(variances / rows) / 2)
    centre: Array = median * rows / (rows + settings.median_prior_rows)
    return centre


def trust(rows: int, fading_rows: float) -> float:
    """How far the median of a batch can stand for its task's: 0 for one row, then toward 1."""
    return (rows - 1) / (rows - 1 + fading_rows)


@dataclass(frozen=True)
class Member:
    experts: Experts
    context: Context | None = None  # if the experts see each row relative to its task too
    population: Population | None = None  # None if it has no weight

    def require_sizes(self, inputs: int, tasks: int, latents: int) -> None:
        if self.context is not None:
            self.context.require_sizes(inputs, tasks)
            inputs += len(self.context.measured)
        self.experts.require_sizes(inputs, tasks, latents)
        if self.population is not None:
            self.population.require_sizes(latents, self.experts.basis.size)

    def __getitem__(self, sources: Indices) -> "Member":
        context = self.context and replace(self.context, centres=self.context.centres[sources])
        return Member(self.experts[sources], context, self.population)

    def features(self, inputs: Array, centre: Array) -> Features:
        seen = inputs if self.context is None else self.context.extend(inputs, centre)
        return self.experts.basis.features(seen)


@dataclass(frozen=True)
class MemberWeights:
    """Each member's weight, for each kind of task."""

    known: Array  # (members,): for a source
    batch: Array  # (members, 2), gated and population: for a new task with many rows
    alone: Array  # likewise, for one row of a new task, which has no context
    reading_gain: float = 0.0  # in a held-out row's log density, of `batch` over `alone`

    def __post_init__(self) -> None:
        new = (self.batch, "members ways"), (self.alone, "members ways")
        require_shapes((self.known, "members"), *new, ways=2)
        for weights in (self.known, self.batch, self.alone):
            require(np.isclose(weights.sum(), 1) and weights.min() >= 0, "a weight is no share")

    @classmethod
    def of_one(cls) -> "MemberWeights":
        return cls(np.ones(1), as_gated(np.ones(1)), as_gated(np.ones(1)))

    @property
    def has_population(self) -> Array:
        weights: Array = self.batch[:, POPULATION] + self.alone[:, POPULATION]
        return weights


def as_gated(weights: Array) -> Array:
    """Weights of shape (members, 2) that give the populations none."""
    return np.column_stack([weights, np.zeros(len(weights))])
