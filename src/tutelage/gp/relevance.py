"""How much each input moves the fitted function."""

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.learning import Learner

MOST_ROWS = 1_000


def input_relevance(learner: Learner) -> Array:
    """Shares that sum to one, where a step counts toward the input that it cuts."""
    owners = np.append(np.arange(learner.given.shape[1]), learner.steps.inputs)
    return np.bincount(owners, _shares(learner)).astype(float)


def step_relevance(learner: Learner) -> float:
    """The share of all the steps together."""
    return float(_shares(learner)[learner.given.shape[1] :].sum())


def _shares(learner: Learner) -> Array:
    """Of the latent values' mean squared slope, per standard deviation of each input.

    A length scale alone would overrate an input that the evidence has merely not ruled out.
    """
    rows = slice(None, None, 1 + len(learner.inputs) // MOST_ROWS)
    inputs, tasks = learner.inputs[rows].astype(float), learner.layout.tasks[rows]
    kernel = learner.basis.kernel(inputs)
    squares = np.zeros(inputs.shape[1])
    for state in learner.classes:
        if state.last is not None:
            weights = state.last.posterior.means[tasks]
            squares += np.mean(learner.basis.input_slopes(inputs, kernel, weights) ** 2, axis=0)
    squares *= inputs.var(axis=0)
    shares: Array = squares / max(squares.sum(), np.finfo(float).tiny)
    return shares
