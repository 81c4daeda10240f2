"""One method's scores and statistics in each task."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tutelage.evaluation.rows import Outcome, Rows
from tutelage.evaluation.statistics import calibration
from tutelage.evaluation.statistics.estimates import Estimates
from tutelage.evaluation.statistics.groups import Groups
from tutelage.evaluation.statistics.ranking import discrimination
from tutelage.gp.arrays import Array, Indices, Mask

# Without a floor, one confident mistake, or a class absent from training, decides the comparison.
PROBABILITY_FLOOR = 1e-4


class Scored(NamedTuple):
    losses: Array  # of each row: its log loss or CRPS
    scores: dict[str, Array]  # of each task, as are the statistics
    statistics: dict[str, Estimates]


def score(predicted: pd.DataFrame, test: Rows, tasks: Groups, outcome: Outcome) -> Scored:
    """`predicted` has a row for each row of `test`, in the columns of `predict_folds`."""
    if outcome.kind == "classes":
        return score_classes(predicted.to_numpy(), test.targets, tasks, outcome.positive)
    return _score_forecasts(predicted, test, tasks, outcome)


def score_classes(
    probabilities: Array, labels: Indices, tasks: Groups, positive: int | None
) -> Scored:
    """With no positive class, AUC and average precision are means over a task's classes."""
    classes = range(probabilities.shape[1])
    losses = row_losses(probabilities, labels)
    ranked = classes if positive is None else [positive]
    auc, average_precision = discrimination(probabilities, labels, tasks, ranked)
    events, risks = events_and_risks(probabilities, labels, positive)
    scores = {
        "log_loss": tasks.mean(losses),
        "brier": tasks.mean(np.mean((probabilities - (labels[:, None] == classes)) ** 2, axis=1)),
        "accuracy": tasks.mean(probabilities.argmax(axis=1) == labels),
        "auc": auc.value,
        "average_precision": average_precision,
        "observed": tasks.sum(events),
        "expected": tasks.sum(risks),
    }
    statistics = {
        "auc": auc,
        "observed_expected": calibration.event_ratio(events, risks, tasks),
        "calibration_slope": calibration.event_slope(events, risks, tasks),
    }
    return Scored(losses, scores, statistics)


def row_losses(probabilities: Array, labels: Indices) -> Array:
    """Minus the log of the probability that each row gives to its own label."""
    given = probabilities[np.arange(len(labels)), labels]
    return np.asarray(-np.log(np.maximum(given, PROBABILITY_FLOOR)))


def events_and_risks(
    probabilities: Array, labels: Indices, positive: int | None
) -> tuple[Mask, Array]:
    """Whether each row has the positive class, or else its likeliest, and with what probability."""
    claimed = probabilities.argmax(axis=1) if positive is None else positive
    # A sum of weighted experts can pass one by a rounding error.
    return labels == claimed, np.clip(probabilities[np.arange(len(labels)), claimed], 0, 1)


def _score_forecasts(
    predicted: pd.DataFrame, test: Rows, tasks: Groups, outcome: Outcome
) -> Scored:
    y = test.targets
    mean, lower, upper, losses = predicted[["prediction", "lower", "upper", "crps"]].to_numpy().T
    coverage = calibration.coverage((lower <= y) & (y <= upper), tasks)
    scores = {
        "crps": tasks.mean(losses),
        "rmse": np.sqrt(tasks.mean((y - mean) ** 2)),
        "mae": tasks.mean(np.abs(y - mean)),
        "coverage": coverage.value,
        "width": tasks.mean(upper - lower),
    }
    if outcome.kind == "count":
        scores |= {"observed": tasks.sum(y), "expected": tasks.sum(mean)}
        statistics = {
            "observed_expected": calibration.count_ratio(y, mean, tasks),
            "calibration_slope": calibration.count_slope(y, mean, test.exposure, tasks),
        }
    else:
        statistics = {
            "mean_error": calibration.mean_error(y, mean, tasks),
            "calibration_slope": calibration.linear_slope(y, mean, tasks),
        }
    return Scored(losses, scores, {**statistics, "coverage": coverage})
