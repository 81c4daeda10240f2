"""Scores for each task, and their paired comparison."""

import numpy as np
import pandas as pd
from scipy import stats

from tutelage.gp.arrays import Array, Indices, Mask

SCORES = {
    "log_loss": "log loss",
    "brier": "Brier score",
    "accuracy": "accuracy",
    "auc": "AUC",
    "average_precision": "average precision",
}
# Without a floor, one confident mistake, or a class absent from training, decides the comparison.
PROBABILITY_FLOOR = 1e-4
CONFIDENCE = 0.95


def task_scores(
    probabilities: Array, labels: Indices, tasks: Indices, positive: int | None
) -> pd.DataFrame:
    """Score each task's rows: a row for each task, a column for each score.

    Parameters
    ----------
    probabilities : array of shape (rows, classes)
    labels, tasks : arrays of shape (rows,)
        Class and task numbers.
    positive : int or None
        The class that AUC and average precision rank against the rest. With None, they are
        averaged over a task's classes. They are missing where a task has nothing to rank.
    """
    truth = labels[:, None] == np.arange(probabilities.shape[1])
    by_row = pd.DataFrame(
        {
            "log_loss": row_losses(probabilities, labels),
            "brier": np.mean((probabilities - truth) ** 2, axis=1),
            "accuracy": probabilities.argmax(axis=1) == labels,
        }
    )
    ranked = range(probabilities.shape[1]) if positive is None else [positive]
    ranking = pd.concat(_ranking(probabilities[:, k], truth[:, k], tasks) for k in ranked)
    by_task = by_row.groupby(tasks)
    parts = [by_task.size().rename("rows"), by_task.mean(), ranking.groupby(level=0).mean()]
    return pd.concat(parts, axis=1)


def row_losses(probabilities: Array, labels: Indices) -> Array:
    """Minus the log of the probability that each row gives to its own label."""
    given = probabilities[np.arange(len(labels)), labels]
    return np.asarray(-np.log(np.maximum(given, PROBABILITY_FLOOR)))


def interval_text(method: pd.Series) -> str:
    """The interval in a row of the summary, as tables and sentences give it."""
    return f"{method['difference_low']:+.3f} to {method['difference_high']:+.3f}"


def _ranking(probability: Array, positive: Mask, tasks: Indices) -> pd.DataFrame:
    """AUC and average precision of every task at once, each a mean over its positive rows."""
    everyone = pd.Series(probability).groupby(tasks)
    hits = pd.Series(probability).where(positive).groupby(tasks)
    negatives = everyone.transform("size") - hits.transform("count")
    # The negatives that a positive row outranks, ties counting a half (Mann and Whitney).
    outranked = everyone.rank() - hits.rank()
    precision = hits.rank("max", ascending=False) / everyone.rank("max", ascending=False)
    by_row = pd.DataFrame({"auc": outranked / negatives, "average_precision": precision})
    return by_row.where(negatives > 0).groupby(tasks).mean()


def summarise(by_task: pd.DataFrame, reference: str) -> pd.DataFrame:
    """Average each method over tasks, and set its log loss against the reference method's.

    The interval is Student's, on the differences task by task.
    """
    summary = by_task[list(SCORES)].groupby("method", sort=False).mean()
    losses = by_task["log_loss"].unstack("method")
    differences = losses.sub(losses[reference], axis=0)
    margin = stats.t.ppf((1 + CONFIDENCE) / 2, len(losses) - 1) * differences.sem()
    mean = differences.mean()
    return summary.assign(
        difference=mean, difference_low=mean - margin, difference_high=mean + margin
    )
