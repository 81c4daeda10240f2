"""The likelihood's own parameter, such as the noise variance, by task and by row."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, require_shapes
from tutelage.gp.inference.ep import Sweep
from tutelage.gp.likelihoods.base import Likelihood, Tilt
from tutelage.gp.rows import Observations, TaskRows

# The prior on the centre, in logs. It matters only where the labels say next to nothing.
CENTRE, CENTRE_SD = float(np.log(0.3)), 3.0
MOST_SPREAD = 1.5
LONGEST_STEP = 1.0
# Gauss-Hermite nodes and weights for a standard normal.
NODES, NODE_WEIGHTS = np.sqrt(3) * np.array([-1.0, 0.0, 1.0]), np.array([1, 4, 1]) / 6
LEAST_SPREAD = 0.1  # below this, one node serves

REACH = 3.0  # an input farther out than this says no more of the noise
SHAPES, BEND, STEP = 3, 1, 2  # the first is a line
CUTS = np.linspace(-2.5, 2.5, 51)  # at which a term may bend or step
GRAIN = 2**-7  # to which a step is then moved by the likelihood
MOST_TERMS = 8
LEAST_SCORE = 8.0  # a term's squared score must pass this, plus twice the log of those tried
STEPS, LONGEST_ROW_STEP = 4, 1.5
LARGEST_LOG = 6.0


@dataclass(frozen=True)
class Dispersions:
    """Each task's log dispersion is drawn from N(centre, spread²)."""

    logs: Array  # (tasks,)
    centre: float = CENTRE
    spread: float = 0.0

    def __post_init__(self) -> None:
        require_shapes((self.logs, "tasks"))
        sizes = np.abs(np.append(self.logs, self.centre))
        require(sizes.max() < 30 and 0 <= self.spread <= MOST_SPREAD, "a noise is out of range")

    @classmethod
    def initial(cls, tasks: int, centre: float = CENTRE) -> "Dispersions":
        return cls(np.full(tasks, centre), centre)

    @property
    def values(self) -> Array:
        return np.exp(self.logs)

    def __getitem__(self, tasks: Indices) -> "Dispersions":
        return Dispersions(self.logs[tasks], self.centre, self.spread)

    def widened(self, positions: Indices, tasks: int) -> "Dispersions":
        """For more tasks, of which ours are at these positions. The others start as typical."""
        logs = np.full(tasks, self.centre)
        logs[positions] = self.logs
        return Dispersions(logs, self.centre, self.spread)

    def of_new_task(self) -> tuple[Array, Array]:
        """A few values that stand for the prior, and their weights."""
        if self.spread < LEAST_SPREAD:
            return np.exp([self.centre]), np.ones(1)
        return np.exp(self.centre + self.spread * NODES), NODE_WEIGHTS

    def improved(
        self, sweep: Sweep[Any], rows: TaskRows, stride: float = 1.0, *, prior_fixed: bool = False
    ) -> "Dispersions":
        """By this share of a step of Fisher scoring on the evidence."""
        if sweep.likelihood.dispersion_range is None:
            return self
        tilt, weights = sweep.match.tilt, sweep.observations.weights
        gradient = rows.totals(weights * np.sum(tilt.dispersion_gradient, axis=0))
        information = rows.totals(weights * np.sum(tilt.dispersion_information, axis=0))
        information = np.maximum(information, 1e-9)
        # Alone, each task would move to `own`, with this information as its precision.
        own = self.logs + gradient / information
        centre, spread = (self.centre, self.spread) if prior_fixed else _prior_of(own, information)
        shrunk = centre + (own - centre) * spread**2 / (1 / information + spread**2)
        old, new = np.append(self.logs, self.centre), np.append(shrunk, centre)
        new = old + stride * np.clip(new - old, -LONGEST_STEP, LONGEST_STEP)
        new = np.clip(new, *np.log(sweep.likelihood.dispersion_range))
        return Dispersions(new[:-1], float(new[-1]), spread)


def _prior_of(estimates: Array, information: Array) -> tuple[float, float]:
    """The centre and the spread."""
    variance = min(_variance_between(estimates, information), MOST_SPREAD**2)
    precisions = 1 / (1 / information + variance)
    centre = (precisions @ estimates + CENTRE / CENTRE_SD**2) / (precisions.sum() + CENTRE_SD**-2)
    return float(centre), float(np.sqrt(variance))


def _variance_between(estimates: Array, precisions: Array) -> float:
    """DerSimonian and Laird's estimate of the variance of what the estimates measure."""
    total = precisions.sum()
    scatter = precisions @ (estimates - precisions @ estimates / total) ** 2
    excess, scale = scatter - (len(estimates) - 1), total - precisions @ precisions / total
    return max(float(excess / (scale + 1.0)), 0.0)


@dataclass(frozen=True)
class Noise:
    """Multiplies each row's dispersion. With no terms, it is one."""

    terms: Indices  # SHAPES × an input's position, plus which shape of it
    cuts: Array
    weights: Array  # of the terms and, last, the constant

    def __post_init__(self) -> None:
        require_shapes((self.terms, "terms"), (self.cuts, "terms"), (self.weights[:-1], "terms"))
        require(self.weights.size and self.terms.min(initial=0) >= 0, "no such term")

    @classmethod
    def even(cls) -> "Noise":
        return cls(np.empty(0, dtype=np.intp), np.empty(0), np.zeros(1))

    def learned(self, rows: "NoisyRows") -> "Noise":
        """Its terms fitted again. If it has none, they are added while one passes a score test."""
        if len(self):
            return self._fitted(rows)
        narrow, every = rows.inputs.astype(np.float32), np.arange(SHAPES * rows.inputs.shape[1])
        centred = _shaped(narrow, every, np.zeros(len(every)))
        noise = self
        while len(noise) < MOST_TERMS:
            if (more := noise._grown(narrow, centred, rows.pulls(noise))) is None:
                break
            noise = more._fitted(rows)
        return noise

    def _fitted(self, rows: "NoisyRows") -> "Noise":
        """By Fisher scoring. Half way, each step moves to its best cut."""
        noise = self
        for count in range(STEPS):
            if count == STEPS // 2:
                for term in np.flatnonzero(noise.terms % SHAPES == STEP).tolist():
                    noise = noise._with_best_cut(term, rows)
            design, gradient, information = rows.pulls(noise)
            gram = (design.T * information) @ design + np.eye(design.shape[1])
            step = np.linalg.solve(gram, gradient @ design - noise.weights)
            step /= max(np.abs(design @ step).max() / LONGEST_ROW_STEP, 1.0)
            noise = replace(noise, weights=noise.weights + step)
        return noise

    def _with_best_cut(self, term: int, rows: "NoisyRows") -> "Noise":
        """A few noisy rows on the quiet side of a step would make that side seem noisy."""
        ends = (self._cut_at(term, end) for end in (np.inf, -np.inf))
        below, above = (rows.weights * rows.tilt(own).log_normaliser.sum(axis=0) for own in ends)
        values = np.clip(rows.inputs[:, self.terms[term] // SHAPES], -REACH, REACH)
        cells, of_row = np.unique(np.floor(values / GRAIN), return_inverse=True)
        best = np.cumsum(np.bincount(of_row, below - above)).argmax()
        return self._cut_at(term, (cells[best] + 1 + cells[best : best + 2][-1]) / 2 * GRAIN)

    def _cut_at(self, term: int, cut: float) -> "Noise":
        return replace(self, cuts=np.where(np.arange(len(self)) == term, cut, self.cuts))

    def _grown(self, inputs: Array, centred: Array, pulls: tuple[Array, ...]) -> "Noise | None":
        """With the best new term, if it passes. `centred` holds every term with a cut of zero.

        The best of those, and the latest term, have their inputs tried at every cut.
        """
        best = _scores(centred, *pulls).argmax()
        owners = SHAPES * np.unique(np.append(self.terms[-1:], best) // SHAPES)
        terms = np.append(best, np.add.outer(owners, [BEND, STEP]).repeat(len(CUTS)))
        cuts = np.append(0.0, np.tile(CUTS, 2 * len(owners)))
        tried = centred.shape[1] * np.where(cuts, len(CUTS), 1)
        scores = _scores(_shaped(inputs, terms, cuts), *pulls) - 2 * np.log(tried)
        if scores[best := scores.argmax()] < LEAST_SCORE:
            return None
        added = np.append(self.terms, terms[best]), np.append(self.cuts, cuts[best])
        return Noise(*added, np.insert(self.weights, -1, 0.0))

    def require_sizes(self, inputs: int) -> None:
        require(self.terms.max(initial=0) < SHAPES * inputs, "no such input")

    def __len__(self) -> int:
        return len(self.terms)

    def __call__(self, inputs: Array) -> Array | float:
        if not len(self):
            return 1.0
        logs = _shaped(inputs, self.terms, self.cuts) @ self.weights[:-1] + self.weights[-1]
        scales: Array = np.exp(np.clip(logs, -LARGEST_LOG, LARGEST_LOG))
        return scales

    def scaled(self, observations: Observations, inputs: Array) -> Observations:
        """The last field of a numeric likelihood's targets multiplies its dispersion."""
        if not len(self):
            return observations
        targets = observations.targets.copy()
        targets[-1] = self(inputs)
        return replace(observations, targets=targets)


@dataclass(frozen=True)
class NoisyRows:
    """What a `Noise` is learned from."""

    likelihood: Likelihood
    observations: Observations
    inputs: Array
    belief: tuple[Array, Array, Array]  # the latent mean, variance and dispersion, with no label

    @cached_property
    def weights(self) -> Array:
        weights: Array = self.observations.weights / max(self.observations.weights.mean(), 1.0)
        return weights

    def tilt(self, noise: Noise) -> Tilt:
        return self.likelihood.tilt(
            noise.scaled(self.observations, self.inputs).targets, *self.belief
        )

    def pulls(self, noise: Noise) -> tuple[Array, Array, Array]:
        """Each row's terms, and the gradient and the information in its log dispersion."""
        tilt, shaped = self.tilt(noise), _shaped(self.inputs, noise.terms, noise.cuts)
        design = np.column_stack([shaped, np.ones(len(shaped))])
        gradient = self.weights * np.sum(tilt.dispersion_gradient, axis=0)
        # A row that is at the limit would pull on for ever.
        gradient *= np.sign(gradient) * (design @ noise.weights) < LARGEST_LOG
        return design, gradient, self.weights * np.sum(tilt.dispersion_information, axis=0)


def _scores(tried: Array, design: Array, gradient: Array, information: Array) -> Array:
    """Squared. Their variance comes from the rows, so that heavy tails cannot pass for a term."""
    weighted = design.T * information
    known = np.linalg.solve(weighted @ design + np.eye(len(weighted)), weighted)
    known, design, gradient = (part.astype(tried.dtype) for part in (known, design, gradient))
    fresh = tried - design @ (known @ tried)
    scores: Array = (gradient @ fresh) ** 2 / (gradient**2 @ fresh**2 + 1.0)
    return scores


def _shaped(inputs: Array, terms: Indices, cuts: Array) -> Array:
    """A term is an input less its cut, the size of that, or its sign."""
    values = np.clip(inputs[:, terms // SHAPES], -REACH, REACH) - cuts.astype(inputs.dtype)
    for shape, function in ((BEND, np.abs), (STEP, np.sign)):
        values[:, terms % SHAPES == shape] = function(values[:, terms % SHAPES == shape])
    return values
