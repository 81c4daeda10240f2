"""Learning the kernel and the task priors: one gradient step on the evidence with each sweep."""

from dataclasses import dataclass, field, replace

import numpy as np

from tutelage.gp.adam import Adam
from tutelage.gp.arrays import Array, Indices
from tutelage.gp.basis import LOG_SCALE_LIMIT, Basis, choose_pivots
from tutelage.gp.evidence import ClassSweep, sweep
from tutelage.gp.hyperpriors import OFFSET, TaskParameters, initial_log_scale, kernel_log_prior
from tutelage.gp.probit import Sites
from tutelage.gp.propagation import DAMPING, Layout
from tutelage.gp.steps import Steps, find_steps

RATE = 0.2
# Classes share the kernel and the amplitudes, so the commonest can learn them for all, in turns.
MOST_CLASSES, CLASSES_AT_ONCE = 12, 4
FLAT_WEIGHT = 0.2  # so that rows far from the boundary still get some pivots
STEP_LOG_SCALE = 0.5  # a new step's length scale starts no shorter than this
RELAXATION = 0.7  # how much longer an input's log length scale starts once it has a step


@dataclass
class ClassState:
    """One class against the rest."""

    signs: Array
    parameters: TaskParameters
    sites: Sites
    last: ClassSweep | None = None  # None for a class that never has a turn
    adam: Adam = field(default_factory=Adam)

    def advance(self, outcome: ClassSweep, rate: float) -> None:
        old = self.parameters
        slope = old.pull_back(outcome.loadings_slope, outcome.private_slope) + old.log_prior()[1]
        self.parameters = replace(old, vector=old.vector + rate * self.adam.direction(slope))
        self.last, self.sites = outcome, self.sites.toward(outcome.sites, DAMPING)


@dataclass
class Learner:
    """The state of the climb, on a sample of rows that are sorted by task."""

    inputs: Array  # the steps' columns last
    layout: Layout
    classes: list[ClassState]
    basis: Basis
    pivots: int  # the most that the basis may have
    rng: np.random.Generator
    steps: Steps = field(default_factory=Steps.none)
    adam: Adam = field(default_factory=Adam)
    turn: int = 0

    @classmethod
    def start(
        cls,
        inputs: Array,
        layout: Layout,
        signs: Array,
        rank: int,
        pivots: int,
        rng: np.random.Generator,
    ) -> "Learner":
        scales = np.full(inputs.shape[1], initial_log_scale(inputs))
        basis = Basis(choose_pivots(inputs, scales, pivots, rng), scales, float(np.exp(OFFSET)))
        classes = [
            ClassState(
                side, TaskParameters.initial(layout.count, rank, rng), Sites.at_base_rate(side)
            )
            for side in signs
        ]
        return cls(inputs, layout, classes, basis, pivots, rng)

    @property
    def given(self) -> Array:
        """The inputs without the steps' columns."""
        return self.inputs[:, : self.inputs.shape[1] - len(self.steps)]

    def climb(self, sweeps: int, *, slowing: bool = False) -> None:
        centre = initial_log_scale(self.inputs)
        for rate in np.linspace(RATE, RATE / 4 if slowing else RATE, sweeps):
            states = self._next_classes()
            problems = [(state.signs, state.parameters.prior(), state.sites) for state in states]
            result = sweep(self.inputs, self.layout, self.basis, problems)
            for state, outcome in zip(states, result.classes, strict=True):
                state.advance(outcome, rate)
            common = np.mean([state.parameters.common for state in states], axis=0)
            for state in self.classes:
                state.parameters = state.parameters.with_common(common)
            vector = np.append(self.basis.log_scales, np.log(self.basis.offset))
            slope = result.basis_slope * len(self.classes) / len(states)
            vector += rate * self.adam.direction(slope + kernel_log_prior(vector, centre)[1])
            vector = np.clip(vector, -LOG_SCALE_LIMIT, LOG_SCALE_LIMIT)
            self.basis = Basis(self.basis.pivots, vector[:-1], float(np.exp(vector[-1])))

    def choose_basis(self, log_scales: Array, most: int, tolerance: float = 0.0) -> Basis:
        """Pivots drawn where the kernel's unexplained variance costs the most evidence."""
        weights = np.mean(
            [
                state.sites.precision * state.parameters.prior().variances[self.layout.tasks]
                for state in self.classes
            ],
            axis=0,
        )
        weights += FLAT_WEIGHT * weights.mean()
        pivots = choose_pivots(self.inputs, log_scales, most, self.rng, weights, tolerance)
        return Basis(pivots, log_scales, self.basis.offset)

    def sharpen(self, candidates: Indices) -> int:
        """Add steps where these inputs need them, and draw new pivots. Returns how many steps."""
        fits = [
            (state.last.posterior, state.last.tilt.slope, state.sites.precision)
            for state in self._next_classes()
            if state.last is not None
        ]
        found = find_steps(self.inputs, candidates, self.basis, fits)
        scales = self.basis.log_scales
        scales = np.append(scales, np.maximum(scales[found.inputs], STEP_LOG_SCALE))
        scales[found.inputs] = np.minimum(scales[found.inputs] + RELAXATION, LOG_SCALE_LIMIT)
        if len(found):
            self.inputs, self.adam = found.extend(self.inputs), Adam()
            self.steps += found
        self.basis = self.choose_basis(scales, self.pivots)
        return len(found)

    def with_copies(self, copies: Array, originals: Indices) -> "Learner":
        """A learner that goes on from here with more inputs, each akin to one that it has."""
        first_step = self.given.shape[1]
        inputs = np.hstack([self.given, copies, self.inputs[:, first_step:]])
        # An input and its copy each carry half of the squared distance.
        scales = self.basis.log_scales.copy()
        scales[originals] = np.minimum(scales[originals] + 0.5 * np.log(2), LOG_SCALE_LIMIT)
        scales = np.insert(scales, first_step, scales[originals])
        classes = [replace(state, adam=Adam()) for state in self.classes]
        learner = replace(self, inputs=inputs, classes=classes, adam=Adam())
        learner.basis = learner.choose_basis(scales, self.pivots)
        return learner

    def _next_classes(self) -> list[ClassState]:
        ranked = sorted(self.classes, key=lambda state: -state.signs.sum())[:MOST_CLASSES]
        count = min(len(ranked), CLASSES_AT_ONCE)
        turns, self.turn = range(self.turn, self.turn + count), self.turn + count
        return [ranked[turn % len(ranked)] for turn in turns]
