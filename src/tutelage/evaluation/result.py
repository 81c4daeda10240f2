"""The record that `evaluate` returns."""

from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation:
    """How a model and its pooled baselines scored on tasks that they had not seen.

    Attributes
    ----------
    summary : DataFrame
        A row for each method: the gating rules, the model's own first, then the baselines. The
        columns ``log_loss``, ``brier``, ``accuracy``, ``auc`` and ``average_precision`` are means
        over tasks. ``difference`` is the method's log loss minus the model's, so it is positive
        where the model is better; ``difference_low`` and ``difference_high`` are its 95% interval.
    by_task : DataFrame
        ``rows`` and the same five scores, indexed by ``task`` and ``method``.
    verdict : str
        The finding, in one sentence.
    winner : str or None
        The method that the verdict names as the winner, if it names one.
    notes : tuple of str
        What to know when reading the scores.
    gating : str
        The model's own gating rule, and so the name of its row in `summary`.
    pos_label : object
        The class that AUC and average precision rank. None if they are averaged over classes.
    labels : Series
        The label of each held-out row, indexed by ``fold``, ``task`` and ``row`` (its position).
    probabilities : dict of str to DataFrame
        Each method's held-out predictions: the rows of `labels`, and a column for each class.
    """

    summary: pd.DataFrame
    by_task: pd.DataFrame
    verdict: str
    winner: str | None
    notes: tuple[str, ...]
    gating: str
    pos_label: Any
    labels: pd.Series
    probabilities: dict[str, pd.DataFrame]

    def __repr__(self) -> str:
        table = self.summary.to_string(float_format="{:.3f}".format)
        return "\n\n".join([self.verdict, table, "\n".join(self.notes)])
