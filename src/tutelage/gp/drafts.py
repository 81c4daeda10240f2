"""Fitting one set of experts: a draft on a sample with a small basis, then settled on all rows."""

from dataclasses import dataclass, replace

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.basis import Basis
from tutelage.gp.context import in_context
from tutelage.gp.hyperpriors import TaskParameters
from tutelage.gp.learning import Learner
from tutelage.gp.probit import Sites
from tutelage.gp.propagation import Layout
from tutelage.gp.relevance import step_relevance
from tutelage.gp.sampling import even_sample
from tutelage.gp.settling import Settled, place_tasks, settle

# The sample is a twentieth of the rows, within these bounds.
LEAST_SAMPLE, SAMPLE_SHARE, MOST_SAMPLE = 10_000, 0.05, 30_000
MOST_SAMPLED_TASKS = 160
DRAFT_PIVOTS = 63
# Sweeps with the first pivots, with pivots drawn for the learned scales, and with the steps.
ROUGH_SWEEPS, SMOOTH_SWEEPS, SHARP_SWEEPS = 8, 7, 9
# Where the label follows rules, more steps are sought. On smooth data they carry about a hundredth.
MOST_SHARP_ROUNDS, LEAST_STEP_RELEVANCE = 4, 0.1
# The experts with context go on from there: sweeps before their own steps are sought, and after.
SMOOTH_CONTEXT_SWEEPS, SHARP_CONTEXT_SWEEPS = 6, 7
PLACING_SWEEPS = 3
PIVOT_TOLERANCE = 0.5  # pivots stop once the variance that they miss costs about a quarter nat


@dataclass(frozen=True)
class Sample:
    rows: Indices
    tasks: Indices
    layout: Layout

    @classmethod
    def draw(cls, layout: Layout, rng: np.random.Generator) -> "Sample":
        size = int(np.clip(SAMPLE_SHARE * len(layout.tasks), LEAST_SAMPLE, MOST_SAMPLE))
        # Where only some tasks can be had, those with more rows have more to tell.
        counts = np.bincount(layout.tasks)
        most = min(layout.count, MOST_SAMPLED_TASKS)
        tasks = np.sort(rng.choice(layout.count, most, replace=False, p=counts / counts.sum()))
        rows = np.flatnonzero(np.isin(layout.tasks, tasks))
        rows = rows[even_sample(layout.tasks[rows], size, rng)]
        return cls(rows, tasks, Layout(np.searchsorted(tasks, layout.tasks[rows]), len(tasks)))


@dataclass(frozen=True)
class Draft:
    """All the rows, sorted by task, and what has been learned from a sample of them."""

    inputs: Array
    layout: Layout
    signs: Array  # (latents, rows)
    sample: Sample
    learner: Learner

    @classmethod
    def learn(
        cls,
        inputs: Array,
        layout: Layout,
        signs: Array,
        *,
        measured: Indices,
        rank: int,
        pivots: int,
        rng: np.random.Generator,
    ) -> "Draft":
        sample, pivots = Sample.draw(layout, rng), min(pivots, DRAFT_PIVOTS)
        rows = sample.rows
        learner = Learner.start(inputs[rows], sample.layout, signs[:, rows], rank, pivots, rng)
        learner.climb(ROUGH_SWEEPS)
        learner.basis = learner.choose_basis(learner.basis.log_scales, pivots)
        learner.climb(SMOOTH_SWEEPS)
        for _ in range(MOST_SHARP_ROUNDS):
            found = learner.sharpen(measured)
            learner.climb(SHARP_SWEEPS, slowing=True)
            if not found or step_relevance(learner) < LEAST_STEP_RELEVANCE:
                break
        return cls(inputs, layout, signs, sample, learner)

    def with_context(self, measured: Indices, centres: Array) -> "Draft":
        inputs = in_context(self.inputs, measured, centres[self.layout.tasks])
        added = np.arange(self.inputs.shape[1], inputs.shape[1])
        learner = self.learner.with_copies(inputs[self.sample.rows][:, added], measured)
        learner.climb(SMOOTH_CONTEXT_SWEEPS)
        learner.sharpen(added)
        learner.climb(SHARP_CONTEXT_SWEEPS, slowing=True)
        return replace(self, inputs=inputs, learner=learner)

    def final_basis(self, most: int, *, or_fewer: bool) -> Basis:
        tolerance = PIVOT_TOLERANCE * len(self.sample.rows) / len(self.inputs) if or_fewer else 0.0
        return self.learner.choose_basis(self.learner.basis.log_scales, most, tolerance)

    def settle(self, basis: Basis, most_sweeps: int) -> list[Settled]:
        """Each latent's posterior, given every row."""
        inputs = self.learner.steps.extend(self.inputs)
        starts = self._starts(inputs)
        features = basis.features(inputs)
        return [
            settle(features, self.layout, signs, parameters.prior(), sites, most_sweeps)
            for signs, (parameters, sites) in zip(self.signs, starts, strict=True)
        ]

    def _starts(self, inputs: Array) -> list[tuple[TaskParameters, Sites]]:
        """The climb's own where it saw everything, or else from cheap sweeps in its basis."""
        states = self.learner.classes
        if len(self.sample.rows) == len(inputs) and all(state.last for state in states):
            return [(state.parameters, state.sites) for state in states]
        features = self.learner.basis.features(inputs)
        widened = [s.parameters.widened(self.sample.tasks, self.layout.count) for s in states]
        return [
            place_tasks(features, self.layout, signs, parameters, PLACING_SWEEPS)
            for signs, parameters in zip(self.signs, widened, strict=True)
        ]
