"""What a reader of the scores should know about the data and the method behind them."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from tutelage._words import counted, listed, quoted
from tutelage.evaluation.baselines.base import Baseline
from tutelage.evaluation.baselines.supplied import SuppliedScore
from tutelage.evaluation.findings.verdict import CLOSE, has_few_events
from tutelage.evaluation.folds import Fold
from tutelage.evaluation.measures import MEASURES
from tutelage.evaluation.rows import Outcome, Rows
from tutelage.evaluation.scores import PROBABILITY_FLOOR
from tutelage.preprocessing.tasks import NO_ID

MOST_NAMED = 5
_WHY_MISSING = {
    "classes": "one class only, too few rows of a class, or classes that separate perfectly",
    "number": "one row only, or the same prediction for every row",
    "count": "too few events, or the same predicted rate for every row",
}


def positive_note(outcome: Outcome, rows: Rows, *, named: bool) -> Iterator[str]:
    """Which class is positive, and whether the user `named` it."""
    if outcome.kind != "classes":
        return
    if outcome.positive is None:
        yield (
            "No positive class was named, so AUC and average precision are means over the "
            f"{len(outcome.classes)} classes, and calibration is of each row's likeliest class."
        )
        return
    share = np.average(rows.targets == outcome.positive, weights=rows.weights)
    if named:
        reason = "as specified"
    else:
        reason = (
            "chosen as the later of two equally common"
            if share == 0.5
            else "chosen as the rarer of the two"
        )
        reason += "; name another with pos_label or --positive"
    positive = quoted(outcome.classes[outcome.positive])
    yield f"The positive class is {positive} ({share:.1%} of the rows), {reason}."


def score_notes(outcome: Outcome, supplied: Mapping[str, Baseline]) -> Iterator[str]:
    """How a column of probabilities was read, where that was not as the positive class's."""
    for name, score in supplied.items():
        if isinstance(score, SuppliedScore) and score.of_class not in (None, outcome.positive):
            yield f"{quoted(name)} is read as the probability of class {outcome.classes[1]}."


def data_notes(
    outcome: Outcome, rows: Rows, folds: Sequence[Fold], own: pd.DataFrame
) -> Iterator[str]:
    """What was left out. `own` holds the model's rows of `by_task`."""
    if "auc" in own and (unranked := own["auc"].isna().sum()):
        yield (
            "AUC and average precision leave out tasks that lack positive or negative rows: "
            f"{unranked:,} here. The other scores include them."
        )
    if nameless := np.count_nonzero((rows.tasks == NO_ID) & (rows.weights > 0)):
        yield f"Rows with no task id cannot be held out by task, and are left out: {nameless:,}."
    if outcome.kind == "classes":
        yield from _unseen_classes(outcome, rows, folds)
    if not np.isin(rows.weights, (0, 1)).all():
        yield (
            f"A weight of k counts as k rows, so the intervals are those of "
            f"{counted(round(rows.weights.sum()), 'row')}. Scale sampling weights to a mean of one."
        )


def pooling_notes(outcome: Outcome, own: pd.DataFrame, pooled: pd.DataFrame) -> Iterator[str]:
    """How small tasks bear on the model's rows of `heterogeneity`, which are `pooled`."""
    missing = pooled["missing"][pooled["missing"] > 0]
    if len(missing):
        counts = ", ".join(f"{n:,} for {MEASURES[name].name}" for name, n in missing.items())
        yield (
            f"Of {counted(len(own), 'task')}, the pooled statistics leave out {counts}. Such a "
            f"task has {_WHY_MISSING[outcome.kind]}."
        )
    if has_few_events(own):
        yield (
            f"The average task has {counted(round(own['observed'].mean()), 'event')}. Tasks so "
            "small bias the pooled figures and the range for a new task: observed over expected "
            "upwards, and the slope downwards. The verdict and the totals are not affected."
        )


def miscalibrated_note(own: pd.DataFrame) -> Iterator[str]:
    """Name the tasks whose whole interval for observed over expected is far from one."""
    if "observed_expected" not in own:
        return
    far = (own["observed_expected_low"] > 1 + CLOSE) | (own["observed_expected_high"] < 1 - CLOSE)
    ratios = own[far].sort_values("weight", ascending=False)["observed_expected"]
    if len(ratios):
        shown = ", ".join(f"{quoted(t)} ({r:.2f})" for t, r in ratios.head(MOST_NAMED).items())
        more = f" and {len(ratios) - MOST_NAMED:,} more" if len(ratios) > MOST_NAMED else ""
        yield (
            f"Observed over expected is clearly more than {CLOSE:.0%} from 1 in "
            f"{counted(len(ratios), 'task')}: {shown}{more}."
        )


def design_notes(reading: str, labels: int, dropped: int) -> Iterator[str]:
    """`dropped` counts the held-out tasks that had no row left to score."""
    if reading == "single":
        company = "with only its task's labelled rows" if labels else "as on a task's first day"
        yield f"The model read each held-out row alone, {company}."
    if labels:
        yield (
            f"Each held-out task gave every method {counted(labels, 'labelled row')}, drawn at "
            "random and not scored. The model adapted to them, and each baseline learned an "
            "intercept for the task."
        )
    if dropped:
        yield f"Tasks of {counted(labels, 'row')} or fewer leave none to score: {dropped:,} here."


def _unseen_classes(outcome: Outcome, rows: Rows, folds: Sequence[Fold]) -> Iterator[str]:
    labels = rows.targets
    unseen = {k for fold in folds for k in np.setdiff1d(labels[fold.test], labels[fold.train])}
    if unseen:
        yield (
            "Some folds hold out every task that has a class, so that no method can predict it: "
            f"{listed(outcome.classes[k] for k in sorted(unseen))}. Log loss counts such rows at "
            f"probability {PROBABILITY_FLOOR:g}."
        )
