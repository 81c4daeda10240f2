"""The record of a validation, and how it is made from every method's predictions."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tutelage.evaluation.findings import Findings
from tutelage.evaluation.folds import Design, Rows
from tutelage.evaluation.measures import DIFFERENCE
from tutelage.evaluation.methods import Plan
from tutelage.evaluation.statistics import Groups
from tutelage.evaluation.statistics.regression import Points
from tutelage.evaluation.summaries import write_summary
from tutelage.evaluation.tables import Study, merge_within_parents, shared_weights, tally
from tutelage.gp.arrays import Indices


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation:
    """How a model and its baselines did on rows that they had not seen.

    Every interval is a 95% one. What a task cannot give, such as the AUC of one class, is NaN.
    So are the weight and figures of a task of under five rows, which count only in the pooled ones.
    A result of `combine` has no rows, so its last four attributes are empty.

    Attributes
    ----------
    findings : tuple of str
        Three sentences: the verdict, whether the model is right on average, and what range to
        expect at another task.
    verdict : str
        Whether the model beats the baselines, judged by ``difference``.
    winner : str or None
        The method that the verdict names as the winner, if it names one.
    notes : tuple of str
        What to know when reading the scores.
    summary : DataFrame
        A row for each method: the model, its other gating rules, ``each row alone``, and the
        baselines. The first columns are means over tasks: ``log_loss``, ``brier``, ``accuracy``,
        ``auc``, ``average_precision`` and, for ordered classes, ``rps``; or for a regressor
        ``crps``, ``rmse``, ``mae``, and the ``coverage`` and ``width`` of 90% intervals; or
        for times ``brier`` and ``auc`` at the horizon.
        ``difference`` is the method's first score minus the model's, so it is positive where
        the model is better. It weighs each task by its precision, and has a ``_low`` and a
        ``_high``.
    by_task : DataFrame
        Indexed by ``task`` and ``method``: ``rows``, their total ``weight``, the scores,
        each statistic of `heterogeneity` with its ``_low`` and ``_high``, and the totals
        ``observed`` and ``expected``. Where parents are held out, each ``task`` is a parent.
    by_level : dict of str to DataFrame
        For each column of nested tasks, the sizes, totals and statistics of its groups, indexed as
        `by_task` is. Empty if the tasks are not nested.
    heterogeneity : DataFrame
        A random-effects meta-analysis over tasks, indexed by ``method`` and ``statistic``. The
        statistics are ``calibration_slope``, ``difference`` and, for classes, ``auc`` and
        ``observed_expected``; for numbers, ``mean_error`` and ``coverage``; for counts and amounts,
        ``observed_expected`` and ``coverage``. The columns are the pooled ``estimate`` with
        ``low`` and ``high``; the prediction interval for a new task, ``new_low`` and ``new_high``;
        ``tau``, the standard deviation between tasks (of the logit of AUC, and the log of
        observed over expected); and the number of ``tasks`` pooled and ``missing``. These are
        parents where parents are held out, or where validated tasks share new ones.
    hold_out : {"tasks", "parents", "rows", "future"} or None
        None from `validate` and `combine`.
    outcome : {"classes", "number", "count", "time"}
    gating : str
        The model's own gating rule, and so its name as a method.
    baselines : tuple of str
        The methods that it is compared with: any pooled ones, then any that were given.
    pos_label : object
        The positive class, or None if there is none.
    labels, weights : Series
        The outcome and weight of each scored row, indexed by ``fold``, ``task`` and ``row`` (its
        position in X).
    predictions : dict of str to DataFrame
        For each method, the ``prediction`` for each row of `labels`: a class, or a mean with the
        ``lower`` and ``upper`` ends of its 90% interval, or a risk by the horizon.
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
    by_level: dict[str, pd.DataFrame]
    heterogeneity: pd.DataFrame
    findings: tuple[str, ...]
    verdict: str
    winner: str | None
    notes: tuple[str, ...]
    hold_out: str | None
    outcome: str
    gating: str
    baselines: tuple[str, ...]
    pos_label: Any
    labels: pd.Series
    weights: pd.Series
    predictions: dict[str, pd.DataFrame]
    probabilities: dict[str, pd.DataFrame]
    study: Study  # what the plots and reports are made from

    def save_summary(self, path: str | os.PathLike[str]) -> None:
        """Write what `combine` needs of a result of `validate`, as JSON that a person can read.

        It holds each task's totals and statistics, and nothing of any row.

        Parameters
        ----------
        path : str or path
        """
        write_summary(self.study, self.findings, path)

    def __repr__(self) -> str:
        scores = {score.key: score for score in self.study.outcome.scores}
        specs = {key: self.study.spec(scores.get(key, DIFFERENCE)) for key in self.summary}
        table = self.summary.to_string(formatters={k: f"{{:{s}}}".format for k, s in specs.items()})
        return "\n\n".join(["\n".join(self.findings), table, "\n".join(self.notes)]).rstrip()


def score_rows(
    plan: Plan,
    rows: Rows,
    tests: Sequence[Indices],
    tables: Mapping[str, pd.DataFrame],
    remarks: Sequence[str],
    known_parents: Indices,
    seen: Sequence[str] = (),
    fingerprint: str | None = None,
) -> Evaluation:
    """Each method's table holds the rows of one test after another.

    `known_parents` counts the levels above each row's task that were learned from, and `seen` names
    the tasks that were. A fitted model has a `fingerprint`.
    """
    outcome, test = plan.outcome, rows.take(np.concatenate(tests))
    pairs = {method: outcome.pairs(table, test.targets) for method, table in tables.items()}
    # A row that several folds hold out shares its weight among them.
    shared = replace(test, weights=test.weights / np.bincount(test.positions)[test.positions])
    once = np.unique(test.positions, return_index=True)[1]
    remarks, folds = (*plan.remarks(rows), *remarks), len(tests) if fingerprint is None else 0

    def study_by(design: Design) -> Study:
        levels = [design.groups_at(depth, plan.tasks) for depth in range(design.depth + 1)]
        scored = Groups(levels[-1].codes[test.positions], shared.weights)
        first = test.positions[np.unique(scored.codes, return_index=True)[1]]
        sizes = np.bincount(scored.codes[once])
        outcomes = scored.range(pairs[plan.methods[0].name][0])
        groups = merge_within_parents([each.codes[first] for each in levels], sizes, *outcomes)
        names = pd.Index([levels[-1].names[code] for code in scored.keys])
        weights = np.bincount(scored.codes[once], test.weights[once])
        totals = pd.Series(weights).groupby(groups).transform("sum").to_numpy()
        tasks = pd.DataFrame(
            {"rows": sizes, "weight": shared_weights(groups, sizes, totals)}, names
        )
        tasks = tasks.assign(group=groups, seen=names.isin(seen))
        tasks = tasks.assign(known_parents=known_parents[first])
        merged = replace(shared, tasks=groups[scored.codes])
        tallies = tally(outcome, tables, merged)
        points = {m: Points.of_rows(*p, merged.weights, merged.tasks) for m, p in pairs.items()}
        if groups.max() < 0:
            tallies = {m: {key: v[:0] for key, v in each.items()} for m, each in tallies.items()}
            points = {m: Points._make(field[:0] for field in each) for m, each in points.items()}
        found = tasks, tallies, points, remarks
        return Study(outcome, plan.methods, *found, folds, fingerprint, design)

    study = study_by(design := rows.design)
    if design.hold_out == "parents":
        study = replace(study, inner=study_by(replace(design, hold_out="tasks")))
    index = pd.MultiIndex(
        [range(len(tests)), design.groups_at(design.depth, plan.tasks).names, range(len(rows))],
        [np.arange(len(tests)).repeat([len(t) for t in tests]), test.tasks, test.positions],
        names=["fold", "task", "row"],
    )
    labels = pd.Series(outcome.decode(test.targets), index, name="label")
    tables = {method: table.set_axis(index) for method, table in tables.items()}
    return conclude(study, labels, pd.Series(test.weights, index, name="weight"), tables)


def conclude(
    study: Study, labels: pd.Series, weights: pd.Series, tables: Mapping[str, pd.DataFrame]
) -> Evaluation:
    findings, outcome = Findings(study), study.outcome
    winner, verdict = findings.verdict()
    probabilities = {method: outcome.probabilities(table) for method, table in tables.items()}
    return Evaluation(
        summary=study.summary,
        by_task=study.by_task,
        by_level=study.by_level,
        heterogeneity=study.heterogeneity,
        findings=(verdict, findings.on_average(), findings.at_new_task()),
        verdict=verdict,
        winner=winner,
        notes=tuple(findings.notes()),
        hold_out=study.design.hold_out,
        outcome=outcome.name,
        gating=study.model,
        baselines=tuple(study.named("pooled", "supplied")),
        pos_label=outcome.pos_label,
        labels=labels,
        weights=weights,
        predictions={method: outcome.predictions(table) for method, table in tables.items()},
        probabilities={method: p for method, p in probabilities.items() if p is not None},
        study=study,
    )
