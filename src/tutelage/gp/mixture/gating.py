"""The gating rules: from the gate's output at each row to a weight for each expert.

The gate gives log ratios, log ℓ_j(x_i) = log p(x_i | source j) up to a constant for each row,
in an array of shape (rows, sources). A rule first reads the batch, then weighs each row.
"""

import numpy as np
from scipy.special import log_softmax, softmax

from tutelage.gp.arrays import Array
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
        product: Array = log_softmax(log_ratios.sum(axis=0, dtype=np.float64))
        return product
    if rule == "mixture" and len(log_ratios) > 1:
        return np.log(blend_proportions(log_ratios, prior_rows, settings))
    sources = log_ratios.shape[1]
    return np.full(sources, -np.log(sources))


def weigh_rows(rule: str, log_weights: Array, log_ratios: Array) -> Array:
    """Each expert's weight at each row, given the batch's log weights. Rows sum to one."""
    if rule in ("mixture", "pointwise"):
        weights: Array = softmax(log_weights + log_ratios, axis=1)
    elif rule == "map":
        best = np.argmax(log_weights + log_ratios, axis=1)
        weights = (best[:, None] == np.arange(len(log_weights))).astype(float)
    else:
        weights = np.broadcast_to(softmax(log_weights), log_ratios.shape)
    return weights


def blend_proportions(
    log_ratios: Array, prior_rows: float, settings: PredictionSettings = DEFAULTS
) -> Array:
    """The proportions π in which a blend of the sources best explains the rows, by EM."""
    rows, sources = log_ratios.shape
    ratios = np.exp(log_ratios - log_ratios.max(axis=1, keepdims=True))
    proportions = np.full(sources, 1 / sources, dtype=ratios.dtype)
    for _ in range(settings.em_steps):
        # Σ_i R_ij, where R_ij ∝ π_j ℓ_j(x_i).
        counts = proportions * ((1 / (ratios @ proportions)) @ ratios)
        previous, proportions = proportions, (counts + prior_rows / sources) / (rows + prior_rows)
        if np.abs(proportions - previous).sum() < settings.em_tolerance:
            break
    return proportions
