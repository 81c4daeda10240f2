"""The published model at prediction: its experts, weighed by its gate under each rule."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from tutelage import _limits as limits
from tutelage._words import require
from tutelage.gp.arrays import Array, require_shapes
from tutelage.gp.coupled.multinomial import log_joint_chances
from tutelage.gp.coupled.posterior import CoupledPosterior
from tutelage.gp.mixture import gating as rules
from tutelage.gp.sampling import chunks, fingerprints
from tutelage.gp.training.final_ep import Convergence
from tutelage.models.records import holds
from tutelage.outcomes.classes import Classes
from tutelage.persistence import schema
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import Batch

MOST_ROWS = 4_000
MOST_TASKS = 100
JOINT_ROWS = 1_000
JOINT_WORK = 100_000  # rows × sources², about ten seconds
LEAST_CHUNK = 256  # rows; fewer would not repay a pass over an N × N matrix


@holds(schema.CoupledEngine)
@dataclass(frozen=True)
class CoupledEngine:
    posterior: CoupledPosterior
    bounds: Array
    convergence: Convergence
    seed: int

    def __post_init__(self) -> None:
        require_shapes((self.bounds, "step"))
        require(self.seed >= 0, "the seed is negative")

    def require_fits(self, table: TableEncoder) -> None:
        posterior = self.posterior
        require_shapes(
            (posterior.length_scales, "input"),
            (posterior.correlation, "task task"),
            input=len(table.encoder.inputs),
            task=len(table.tasks),
        )
        require(
            type(table.outcome) is Classes and table.outcome.latents == 1,
            "the published model has two classes",
        )
        require(table.only_task is None, "the published model has no fixed task")
        require(len(posterior.inputs) <= MOST_ROWS, "there are too many source rows")

    def expectation(self, batch: Batch, gating: str) -> Array:
        chances = self._by_chunks(self.posterior.expert_chances, batch.inputs)
        if batch.source is None:
            positive = np.average(chances, axis=1, weights=self._weights(batch, gating))
        else:
            positive = chances[:, batch.source]
        return np.column_stack([1 - positive, positive])

    def source_weights(self, batch: Batch, gating: str) -> Array:
        mean: Array = self._weights(batch, gating).mean(axis=0)
        return mean

    def task_correlation(self) -> Array:
        return self.posterior.correlation

    def relevance(self) -> Array:
        relevance: Array = self.posterior.inputs.std(axis=0) / self.posterior.length_scales
        return relevance

    def _weights(self, batch: Batch, gating: str) -> Array:
        if gating != "map" and (batch.task is None or len(batch.inputs) == 1):
            gating = "pointwise"
        if gating == "joint":
            return np.tile(self._joint_weights(batch), (len(batch.inputs), 1))
        # Dividing by the sources' shares keeps the largest from winning by its size.
        log_ratios = self._by_chunks(self.posterior.log_responsibilities, batch.inputs)
        log_ratios -= self.posterior.log_shares
        return rules.weigh_rows(gating, rules.read_batch(gating, log_ratios), log_ratios)

    def _joint_weights(self, batch: Batch) -> Array:
        rows, sources = len(batch.inputs), len(self.posterior.correlation)
        limits.require_at_most(
            rows,
            min(JOINT_ROWS, JOINT_WORK // sources**2),
            f"rows of task {batch.task!r} for gating='joint' to read against {sources} sources",
            "Use gating='batch', which has no limit.",
        )
        # A fixed order and seed give the same draws however the rows arrive.
        inputs = batch.inputs[np.argsort(fingerprints(batch.inputs))]
        means, covariance = self.posterior.gate_moments(inputs)
        log_chances = log_joint_chances(means, covariance, np.random.default_rng(self.seed))
        weights: Array = softmax(log_chances - rows * self.posterior.log_shares)
        return weights

    def _by_chunks(self, function: Callable[[Array], Array], inputs: Array) -> Array:
        pieces = chunks(len(inputs), len(self.posterior.inputs), LEAST_CHUNK)
        return np.concatenate([function(inputs[rows]) for rows in pieces])
