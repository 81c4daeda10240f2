"""Learning the hyperparameters: one gradient step on the evidence with each sweep of EP."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.bases.base import Features, TrainableBasis
from tutelage.gp.bases.kernel import LOG_SCALE_LIMIT
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.ep import Sites, Sweep, propagate
from tutelage.gp.inference.multi_task import Evidence, Joint, evidence, joint_posterior
from tutelage.gp.inference.task_covariance import TaskCovariance, TaskParameters
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.rows import Observations, TaskRows

# Short memories, since a whole optimisation is only a few dozen steps.
MOMENTUM, MEMORY = 0.6, 0.9
LEAST_GRADIENT = 1e-3  # below this a coordinate slows down

RATE = 0.2
# A sweep is slow if it moves the log evidence by less than the first, or the second for each row.
LEAST_PACE, PACE_FOR_ROW = 0.5, 5e-4
# It must also move the noise by under this share: a skewed mean feels that more than evidence does.
NOISE_PACE = 0.004
PATIENCE = 2  # slow sweeps in a row. One alone may be a turn, or a plateau
# Where labels are nearly certain, whole updates swing for ever. A fall in evidence shortens them.
SHORTENING, LEAST_STRIDE = 0.7, 0.5
FAR_BEHIND = 0.02  # in the log density of a row that is left out
# Classes share the basis and the amplitudes, so the commonest can learn them for all, in turns.
MOST_LATENTS, LATENTS_AT_ONCE = 12, 4
CATCH_UP_SWEEPS = 3

B = TypeVar("B", bound=TrainableBasis)


@dataclass
class Adam:
    count: int = 0
    mean: Array | float = 0.0
    square: Array | float = 0.0

    def direction(self, gradient: Array) -> Array:
        self.count += 1
        self.mean = MOMENTUM * self.mean + (1 - MOMENTUM) * gradient
        self.square = MEMORY * self.square + (1 - MEMORY) * gradient**2
        scale = np.sqrt(self.square / (1 - MEMORY**self.count)) + LEAST_GRADIENT
        direction: Array = self.mean / (1 - MOMENTUM**self.count) / scale
        return direction


@dataclass
class LatentState:
    """What has been learned of one latent function. The last three start as None."""

    parameters: TaskParameters
    sites: Sites  # of shape (rows,)
    adam: Adam = field(default_factory=Adam)
    means: Array | None = None  # of each task's weights
    residuals: Array | None = None  # the gradient of each row's log predictive density
    shared: Array | None = None  # the shared weights' means, as the fit finished


@dataclass
class Optimiser(Generic[B]):
    """The state of the optimisation, on rows that are sorted by task."""

    likelihood: Likelihood
    inputs: Array
    rows: TaskRows
    observations: Observations
    basis: B
    latents: list[LatentState]
    dispersions: Dispersions
    adam: Adam = field(default_factory=Adam)
    turn: int = 0
    stride: float = 1.0  # the share that is taken of each update of the sites and the dispersions

    @classmethod
    def start(
        cls,
        likelihood: Likelihood,
        inputs: Array,
        rows: TaskRows,
        observations: Observations,
        basis: B,
        rank: int,
        rng: np.random.Generator,
    ) -> "Optimiser[B]":
        dispersions = Dispersions.initial(rows.count, likelihood.first_log_dispersion(observations))
        sites = Sites.at_baseline(likelihood, observations, dispersions.values[rows.tasks])
        latents = [
            LatentState(TaskParameters.initial(rows.count, rank, rng), sites.for_latents(latent))
            for latent in range(observations.shape[0])
        ]
        return cls(likelihood, inputs, rows, observations, basis, latents, dispersions)

    @property
    def priors(self) -> list[TaskCovariance]:
        return [state.parameters.prior() for state in self.latents]

    @property
    def sites(self) -> Sites:
        return _stacked(self.latents)

    @property
    def has_classes(self) -> bool:
        """Whether it has a latent function for each of several."""
        return self.likelihood.splits_classes(len(self.latents))

    @property
    def takes_turns(self) -> bool:
        is_many = self.has_classes and len(self.latents) > LATENTS_AT_ONCE
        return is_many and not self.likelihood.coupled

    def run(
        self,
        most_sweeps: int,
        *,
        slowing: bool = False,
        first_rate: float = RATE,
        rival: float = -np.inf,
    ) -> None:
        """Until it converges, or would end far behind a rival even if it kept its pace.

        `rival` is that fit's `left_out_total`.
        """
        rows, slow = self.observations.weights.sum(), 0
        before = np.full(len(self.latents), -np.inf)  # each one's log evidence at its last turn
        tolerance = max(LEAST_PACE, PACE_FOR_ROW * rows)
        rates = np.linspace(first_rate, RATE / 4 if slowing else RATE, most_sweeps)
        for done, rate in enumerate(rates):
            chosen, noise = self.next_latents(), self.dispersions.centre
            found = self._step(chosen, rate)
            gain, before[chosen] = np.sum(found.log_evidences - before[chosen]), found.log_evidences
            if gain < -tolerance:
                self.stride = max(SHORTENING * self.stride, LEAST_STRIDE)
            is_slow = abs(gain) < tolerance and abs(self.dispersions.centre - noise) < NOISE_PACE
            slow = slow + 1 if is_slow else 0
            hope = found.left_out_total + abs(gain) * (most_sweeps - done)
            if slow == PATIENCE or hope < rival - FAR_BEHIND * rows:
                return

    def run_on(self, rows: Indices, sweeps: int) -> None:
        """Learn from only these rows, which are sorted. The others' sites fall behind."""
        part = replace(
            self,
            inputs=self.inputs[rows],
            rows=TaskRows(self.rows.tasks[rows], self.rows.count),
            observations=self.observations[rows],
            latents=[replace(state, sites=state.sites.at(rows)) for state in self.latents],
        )
        part.run(sweeps)
        self.basis, self.dispersions = part.basis, part.dispersions
        self.turn, self.stride = part.turn, part.stride
        for state, learned in zip(self.latents, part.latents, strict=True):
            state.parameters, state.means, state.residuals = learned.parameters, learned.means, None
            state.sites = state.sites.with_rows(rows, learned.sites)

    def finish(self, features: Features) -> Sweep[list[Joint]]:
        """A last sweep, of every latent function. Any that had no turn first finds its loadings."""
        neglected = np.flatnonzero([state.means is None for state in self.latents])
        for _ in range(CATCH_UP_SWEEPS if len(neglected) else 0):
            sweep = self._sweep(features, neglected)
            for latent, joint in zip(neglected.tolist(), sweep.posterior, strict=True):
                old, found = self.latents[latent].parameters, joint.solution
                self.latents[latent].parameters = old.updated(
                    found.loadings_gradient, found.loadings_curvature
                )
        return self._sweep(features, np.arange(len(self.latents)))

    def restarted(self, inputs: Array) -> "Optimiser[B]":
        """A copy that goes on from here with other inputs, and no memory of earlier gradients."""
        latents = [replace(state, adam=Adam()) for state in self.latents]
        return replace(self, inputs=inputs, latents=latents, adam=Adam())

    def next_latents(self) -> Indices:
        """The latent functions whose turn it is."""
        if not self.takes_turns:
            return np.arange(len(self.latents))
        frequency = self.observations.targets @ self.observations.weights
        ranked = np.argsort(-frequency, kind="stable")[:MOST_LATENTS]
        count = min(len(ranked), LATENTS_AT_ONCE)
        turns, self.turn = self.turn + np.arange(count), self.turn + count
        return ranked[turns % len(ranked)]

    def _sweep(self, features: Features, chosen: Indices) -> Sweep[list[Joint]]:
        states = [self.latents[latent] for latent in chosen]
        priors = [state.parameters.prior() for state in states]
        model = partial(
            joint_posterior, features.for_latents(chosen), self.rows, priors, self.dispersions
        )
        observations = self.observations.for_latents(chosen)
        sweep = next(propagate(self.likelihood, observations, _stacked(states), model))
        self._update_sites(states, sweep)
        for state, joint in zip(states, sweep.posterior, strict=True):
            state.shared = joint.shared
        return sweep

    def _update_sites(self, states: list[LatentState], sweep: Sweep[list[Joint]]) -> None:
        sites = sweep.sites.toward(sweep.next_sites, self.stride)
        for k, state in enumerate(states):
            state.sites = sites.for_latents(k)

    def _step(self, chosen: Indices, rate: float) -> Evidence:
        states = [self.latents[latent] for latent in chosen]
        features, pull_back = self.basis.differentiate(self.inputs)
        result = evidence(
            self.likelihood,
            self.observations.for_latents(chosen),
            features.for_latents(chosen),
            self.rows,
            [state.parameters.prior() for state in states],
            self.dispersions,
            _stacked(states),
        )
        sweep = result.sweep
        self._update_sites(states, sweep)
        for k, state in enumerate(states):
            found = sweep.posterior[k].solution
            new = state.parameters.updated(found.loadings_gradient, found.loadings_curvature)
            gradient = new.gradient(
                found.loadings_gradient, found.private_gradient, result.variance_gradients[k]
            )
            state.parameters = new.moved(rate * state.adam.direction(gradient))
            state.means = found.means
            state.residuals = sweep.match.tilt.gradient[k]
        common = np.mean([state.parameters.logs[:2] for state in states], axis=0)
        for state in self.latents:
            state.parameters = state.parameters.with_amplitudes(common)
        self.dispersions = self.dispersions.improved(sweep, self.rows, self.stride)

        gradient = pull_back(result.phi_gradient) * len(self.latents) / len(states)
        direction = self.adam.direction(gradient + self.basis.log_prior_gradient(self.inputs))
        moved = self.basis.parameters + rate * direction
        self.basis = self.basis.with_parameters(np.clip(moved, -LOG_SCALE_LIMIT, LOG_SCALE_LIMIT))
        return result


def _stacked(states: list[LatentState]) -> Sites:
    return Sites(
        np.array([state.sites.precision for state in states]),
        np.array([state.sites.shift for state in states]),
    )
