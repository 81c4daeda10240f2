"""The scores of one target task."""

import numpy as np
from scipy.special import ndtr, ndtri
from sklearn.metrics import average_precision_score, roc_auc_score

RECALLS = (np.arange(1000) + 0.5) / 1000
LEAST_DEVIATION = 1e-12  # for a class whose rows all get one probability


def task_scores(positive: np.ndarray, chances: np.ndarray) -> dict[str, float]:
    return {
        "auc": roc_auc_score(positive, chances),
        "stepwise": average_precision_score(positive, chances),
        "binormal": binormal_average_precision(positive, chances),
    }


def binormal_average_precision(positive: np.ndarray, chances: np.ndarray) -> float:
    """The area under the precision-recall curve of a normal fitted to each class's chances."""
    hits, others = chances[positive], chances[~positive]
    thresholds = hits.mean() - max(hits.std(), LEAST_DEVIATION) * ndtri(RECALLS)
    false_alarms = ndtr((others.mean() - thresholds) / max(others.std(), LEAST_DEVIATION))
    found = len(hits) * RECALLS
    return float(np.mean(found / (found + len(others) * false_alarms)))
