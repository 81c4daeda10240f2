"""The gating rules: from the gate's output at each row to a weight for each expert.

The gate gives log ratios, log ℓ_j(x_i) = log p(x_i | source j) up to a constant for each row,
in an array of shape (rows, sources). A rule first reads the batch, then weighs each row.
"""

import numpy as np
from scipy.special import log_softmax, softmax

from tutelage.gp.arrays import Array, Mask
from tutelage.gp.linalg import times
from tutelage.gp.mixture.settings import PredictionSettings

BATCH_RULES = ("mixture", "batch")  # those that read rows together
RULES = (*BATCH_RULES, "pointwise", "map", "average")

DEFAULTS = PredictionSettings()


def read_batch(
    rule: str, log_ratios: Array, prior_rows: float = 1.0, settings: PredictionSettings = DEFAULTS
) -> Array:
    """What rows read together say of each source: log weights, of shape (sources,).

    The mixture's prior counts as `prior_rows` rows, spread evenly over the sources.
    """
    if rule == "batch":
        product: Array = log_softmax(log_ratios.sum(axis=-2, dtype=np.float64), axis=-1)
        return product
    if rule == "mixture" and log_ratios.shape[-2] > 1:
        return np.log(blend_proportions(log_ratios, prior_rows, settings))
    sources = log_ratios.shape[-1]
    return np.full(sources, -np.log(sources))


def weigh_rows(rule: str, log_weights: Array, log_ratios: Array) -> Array:
    """Each expert's weight at each row, given the batch's log weights. Rows sum to one."""
    if rule in ("mixture", "pointwise"):
        weights: Array = softmax(log_weights + log_ratios, axis=-1)
    elif rule == "map":
        best = np.argmax(log_weights + log_ratios, axis=1)
        weights = (best[:, None] == np.arange(len(log_weights))).astype(float)
    else:
        weights = np.broadcast_to(softmax(log_weights), log_ratios.shape)
    return weights


def blend_proportions(
    log_ratios: Array,
    prior_rows: Array | float,
    settings: PredictionSettings = DEFAULTS,
    present: Mask | None = None,
) -> Array:
    """The proportions π in which a blend of the sources best explains the rows, by EM.

    Leading axes hold batches that are read apart, and `present` says which rows each really has.
    """
    sources, dtype = log_ratios.shape[-1], log_ratios.dtype
    ratios = np.exp(log_ratios - log_ratios.max(axis=-1, keepdims=True))
    counted = np.ones(log_ratios.shape[:-1], dtype) if present is None else present.astype(dtype)
    prior = np.asarray(prior_rows, dtype)[..., None]
    total = counted.sum(axis=-1, keepdims=True) + prior
    proportions = np.full((*total.shape[:-1], sources), 1 / sources, dtype)
    moving = np.ones(total.shape, dtype=bool)
    for _ in range(settings.em_steps):
        # Σ_i R_ij, where R_ij ∝ π_j ℓ_j(x_i).
        counts = proportions * times(ratios.mT, counted / times(ratios, proportions))
        change = moving * ((counts + prior / sources) / total - proportions)
        proportions += change
        moving = np.abs(change).sum(axis=-1, keepdims=True) >= settings.em_tolerance
        if not moving.any():
            break
    return proportions
