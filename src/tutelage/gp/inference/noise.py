"""Noise that depends on the row: a small additive model of the log dispersion."""

from dataclasses import dataclass, replace

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, require_shapes
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.observations import Observations

REACH = 3.0  # an input farther out than this says no more of the noise
SHAPES = 3
MOST_TERMS = 8
LEAST_SCORE = 8.0  # a term's squared score must pass this, plus twice the log of those tried
STEPS, LONGEST_STEP = 4, 1.5
LARGEST_LOG = 6.0


@dataclass(frozen=True)
class Noise:
    """Multiplies each row's dispersion. With no terms, it is one."""

    terms: Indices  # SHAPES × an input's position, plus which shape of it
    weights: Array  # of the terms and, last, the constant

    def __post_init__(self) -> None:
        require_shapes((self.terms, "terms"), (self.weights[:-1], "terms"))
        require(self.weights.size and self.terms.min(initial=0) >= 0, "no such term")

    @classmethod
    def even(cls) -> "Noise":
        return cls(np.empty(0, dtype=np.intp), np.zeros(1))

    @classmethod
    def learn(
        cls,
        likelihood: Likelihood,
        observations: Observations,
        inputs: Array,
        belief: tuple[Array, Array, Array],
    ) -> "Noise":
        """From what each row's latent mean, variance and dispersion are without its label.

        Terms are added while one passes a score test, and are fitted by Fisher scoring.
        """
        noise = cls.even()
        weights = observations.weights / max(observations.weights.mean(), 1.0)

        def pulls(noise: Noise) -> tuple[Array, Array, Array]:
            tilt = likelihood.tilt(noise.scaled(observations, inputs).targets, *belief)
            design = np.column_stack([_shaped(inputs, noise.terms), np.ones(len(inputs))])
            gradient, information = tilt.dispersion_gradient, tilt.dispersion_information
            return design, weights * np.sum(gradient, axis=0), weights * np.sum(information, axis=0)

        tried = _shaped(inputs, np.arange(SHAPES * inputs.shape[1])).astype(np.float32)
        for _ in range(MOST_TERMS):
            design, gradient, information = pulls(noise)
            gram = (design.T * information) @ design + np.eye(design.shape[1])
            fresh = tried - design @ np.linalg.solve(gram, (design.T * information) @ tried)
            # The score's variance comes from the rows, so that heavy tails cannot pass for a term.
            scores = (gradient @ fresh) ** 2 / (gradient**2 @ fresh**2 + 1.0)
            if scores.max() < LEAST_SCORE + 2 * np.log(len(scores)):
                break
            noise = cls(np.append(noise.terms, scores.argmax()), np.insert(noise.weights, -1, 0.0))
            for _ in range(STEPS):
                design, gradient, information = pulls(noise)
                gram = (design.T * information) @ design + np.eye(design.shape[1])
                step = np.linalg.solve(gram, gradient @ design - noise.weights)
                step /= max(np.abs(design @ step).max() / LONGEST_STEP, 1.0)
                noise = replace(noise, weights=noise.weights + step)
        return noise

    def require_sizes(self, inputs: int) -> None:
        require(self.terms.max(initial=0) < SHAPES * inputs, "no such input")

    def __len__(self) -> int:
        return len(self.terms)

    def __call__(self, inputs: Array) -> Array | float:
        if not len(self):
            return 1.0
        logs = _shaped(inputs, self.terms) @ self.weights[:-1] + self.weights[-1]
        scales: Array = np.exp(np.clip(logs, -LARGEST_LOG, LARGEST_LOG))
        return scales

    def scaled(self, observations: Observations, inputs: Array) -> Observations:
        """The last field of a numeric likelihood's targets multiplies its dispersion."""
        if not len(self):
            return observations
        targets = observations.targets.copy()
        targets[-1] = self(inputs)
        return replace(observations, targets=targets)


def _shaped(inputs: Array, terms: Indices) -> Array:
    """A term is an input itself, its size, or its softened sign."""
    values = np.clip(inputs[:, terms // SHAPES], -REACH, REACH)
    shaped: Array = np.choose(terms % SHAPES, [values, np.abs(values), np.tanh(2 * values)])
    return shaped
