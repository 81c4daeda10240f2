"""How much each input moves the fitted function."""

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.prior.kernel_basis import KernelBasis
from tutelage.gp.training.optimiser import Optimiser

MOST_ROWS = 1_000


def input_relevance(fit: Optimiser[KernelBasis]) -> Array:
    """Shares that sum to one, where a threshold counts toward the input that it cuts."""
    owners = np.append(np.arange(fit.inputs.shape[1]), fit.basis.thresholds.inputs)
    return np.bincount(owners, _shares(fit)).astype(float)


def threshold_relevance(fit: Optimiser[KernelBasis]) -> float:
    """The share of all the thresholds together."""
    return float(_shares(fit)[fit.inputs.shape[1] :].sum())


def _shares(fit: Optimiser[KernelBasis]) -> Array:
    """Of the latent values' mean squared gradient, per standard deviation of each input.

    A length scale alone would overrate an input that the evidence has merely not ruled out.
    """
    rows = slice(None, None, 1 + len(fit.inputs) // MOST_ROWS)
    inputs, tasks = fit.inputs[rows].astype(float), fit.rows.tasks[rows]
    squares = np.zeros(len(fit.basis.log_scales))
    for state in fit.latents:
        if state.means is not None:
            gradients = fit.basis.input_gradients(inputs, state.means[tasks])
            squares += np.mean(gradients**2, axis=0)
    squares *= fit.basis.thresholds.extend(inputs).var(axis=0)
    shares: Array = squares / max(squares.sum(), np.finfo(float).tiny)
    return shares
