"""The record that `evaluate` returns."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from tutelage.evaluation.measures import SCORES, number_format
from tutelage.evaluation.rows import Kind


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation:
    """How a model and its baselines did on tasks that they had not seen.

    Every interval is a 95% one. What a task cannot give, such as the AUC of one class, is NaN.

    Attributes
    ----------
    findings : tuple of str
        Three sentences: the verdict, whether the model is right on average, and what range to
        expect at a new task.
    verdict : str
        Whether the model beats the baselines, judged by ``weighted_difference``.
    winner : str or None
        The method that the verdict names as the winner, if it names one.
    notes : tuple of str
        What to know when reading the scores.
    summary : DataFrame
        A row for each method: the gating rules, the model's own first, then the baselines. The
        first five columns are means over tasks: ``log_loss``, ``brier``, ``accuracy``, ``auc`` and
        ``average_precision``, or for a regressor ``crps``, ``rmse``, ``mae``, and the ``coverage``
        and ``width`` of 90% intervals. ``difference`` is the method's log loss or CRPS minus the
        model's, so it is positive where the model is better. It counts every task once, and
        ``weighted_difference`` weighs each by its precision. Both have ``_low`` and ``_high``.
    by_task : DataFrame
        Indexed by ``task`` and ``method``: ``rows``, their total ``weight``, the five scores, and
        each statistic of `heterogeneity` with its ``_low`` and ``_high``. Classes and counts also
        have the totals ``observed`` and ``expected``.
    heterogeneity : DataFrame
        A random-effects meta-analysis over tasks, indexed by ``method`` and ``statistic``. The
        statistics are ``calibration_slope``, ``difference`` and, for classes, ``auc`` and
        ``observed_expected``; for numbers, ``mean_error`` and ``coverage``; for counts,
        ``observed_expected`` and ``coverage``. The columns are the pooled ``estimate`` with
        ``low`` and ``high``; the prediction interval for a new task, ``new_low`` and ``new_high``;
        ``tau``, the standard deviation between tasks (of the logit of AUC, and the log of
        observed over expected); and the number of ``tasks`` pooled and ``missing``.
    outcome : {"classes", "number", "count"}
    gating : str
        The model's own gating rule, and so its name as a method.
    baselines : tuple of str
        The methods that it is compared with: three pooled ones, then any that were given.
    pos_label : object
        The positive class, or None if there is none.
    labels, weights : Series
        The outcome and weight of each scored row, indexed by ``fold``, ``task`` and ``row`` (its
        position in X).
    predictions : dict of str to DataFrame
        For each method, the ``prediction`` for each row of `labels`: a class, or a mean with the
        ``lower`` and ``upper`` ends of its 90% interval.
    probabilities : dict of str to DataFrame
        For each method, the rows of `labels` and a column for each class. Empty for a regressor.

    Examples
    --------
    >>> from tutelage import MetaGPClassifier, evaluate
    >>> from tutelage.datasets import make_toy_one
    >>> X, y = make_toy_one(rows_per_task=40, random_state=0)
    >>> result = evaluate(MetaGPClassifier(task="task", random_state=0), X, y, cv=2)
    >>> result.heterogeneity.loc[result.gating].index.tolist()
    ['auc', 'observed_expected', 'calibration_slope']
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
    findings: tuple[str, ...] = ()
    heterogeneity: pd.DataFrame = field(default_factory=pd.DataFrame)
    outcome: Kind = "classes"
    baselines: tuple[str, ...] = ("pooled GP", "pooled logistic regression", "pooled boosting")
    weights: pd.Series | None = None
    predictions: dict[str, pd.DataFrame] = field(default_factory=dict)

    def __repr__(self) -> str:
        loss = self.summary.iloc[0, 0]
        measures = {name: name for name in SCORES[self.outcome]}
        measures |= dict.fromkeys(self.summary.filter(like="weighted"), "difference")
        formats = {c: f"{{:{number_format(m, loss)}}}".format for c, m in measures.items()}
        table = self.summary[list(formats)].to_string(formatters=formats)
        findings = "\n".join(self.findings or [self.verdict])
        return "\n\n".join([findings, table, "\n".join(self.notes)]).rstrip()
