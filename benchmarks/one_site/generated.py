"""Generated sites, whose true risks and effects are known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import log_softmax

import tutelage

CAUSES = ("x0", "x1", "x2", "x3")  # the other columns are noise


@dataclass(frozen=True)
class Sites:
    X: pd.DataFrame
    y: np.ndarray
    truth: np.ndarray  # (rows, outputs): log probabilities, means or log rates
    effects: np.ndarray  # (sites, outputs), about their mean


@dataclass(frozen=True)
class World:
    """Sites differ in their intercept, and in their slope on x0, by these standard deviations."""

    outcome: str | int = 2  # the number of classes, "number" or "count"
    intercepts: float = 0.6
    slopes: float = 0.0
    columns: int = 6

    def model(self, seed: int):
        if isinstance(self.outcome, int):
            return tutelage.MetaGPClassifier("task", random_state=seed)
        family = "count" if self.outcome == "count" else "normal"
        return tutelage.MetaGPRegressor("task", family=family, random_state=seed)

    def draw(self, sites: int, rows: int, rng: np.random.Generator, first: int = 0) -> Sites:
        task, x = np.repeat(np.arange(sites), rows), rng.normal(size=(sites * rows, self.columns))
        latents = self.outcome - 1 if isinstance(self.outcome, int) else 1
        a, b = (rng.normal(0, sd, (sites, latents)) for sd in (self.intercepts, self.slopes))
        values = self._values(x, a[task], b[task])
        same = rng.normal(size=(2_000, self.columns))
        levels = [
            self._compared(self._values(same, *own)).mean(0) for own in zip(a, b, strict=True)
        ]
        X = pd.DataFrame(x).add_prefix("x").assign(task=first + task)
        return Sites(X, self._labels(values, rng), values, levels - np.mean(levels, axis=0))

    def _values(self, x: np.ndarray, intercepts: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        causes = [np.roll(x[:, : len(CAUSES)], k, axis=1).T for k in range(intercepts.shape[-1])]
        shared = [a - 0.8 * b + np.sin(1.5 * c) + 0.5 * a * d for a, b, c, d in causes]
        latent = np.transpose(shared) + intercepts + slopes * x[:, :1]
        if isinstance(self.outcome, int):
            return log_softmax(np.column_stack([np.zeros(len(x)), latent]), axis=1)
        return 1 + 0.5 * latent if self.outcome == "count" else latent

    def _compared(self, values: np.ndarray) -> np.ndarray:
        if not isinstance(self.outcome, int):
            return values
        log_odds = values - np.log1p(-np.exp(values))
        return log_odds[:, 1:] if self.outcome == 2 else log_odds

    def _labels(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if isinstance(self.outcome, int):
            return np.argmax(values + rng.gumbel(size=values.shape), axis=1)
        if self.outcome == "count":
            return rng.poisson(np.exp(values[:, 0]))
        return rng.normal(values[:, 0])
