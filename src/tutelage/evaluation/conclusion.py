"""From every method's held-out predictions to the `Evaluation`."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tutelage.evaluation.arguments import Study
from tutelage.evaluation.findings import notes
from tutelage.evaluation.findings.tables import tabulate
from tutelage.evaluation.findings.verdict import Findings
from tutelage.evaluation.folds import Fold
from tutelage.evaluation.result import Evaluation
from tutelage.evaluation.rows import Outcome
from tutelage.evaluation.scores import score
from tutelage.evaluation.statistics.groups import Groups


def conclude(
    study: Study,
    folds: Sequence[Fold],
    predictions: Mapping[str, pd.DataFrame],
    preface: Sequence[str],
) -> Evaluation:
    """`predictions` is as `predict_folds` gives it, and `preface` opens the notes."""
    rows, names, plan = study
    outcome, gating = plan.outcome, plan.model.gating
    test = rows.take(np.concatenate([fold.test for fold in folds]))
    numbers = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
    trials = Groups(numbers * len(names) + test.tasks, test.weights)
    scored = {method: score(p, test, trials, outcome) for method, p in predictions.items()}
    tables = tabulate(scored, trials, names, outcome.kind)
    findings = Findings(tables, outcome, plan.pooled, list(plan.supplied))
    winner, verdict = findings.verdict()
    own = tables.by_task.xs(gating, level="method")
    deviation = float(np.sqrt(np.cov(test.targets, aweights=test.weights, ddof=0)))

    index = pd.MultiIndex(
        [range(len(folds)), names, range(len(rows))],
        [numbers, test.tasks, test.positions],
        names=["fold", "task", "row"],
    )
    of_classes = predictions if outcome.kind == "classes" else {}
    return Evaluation(
        **tables._asdict(),
        findings=(verdict, findings.on_average(deviation), findings.at_new_task()),
        verdict=verdict,
        winner=winner,
        notes=(
            *preface,
            *notes.data_notes(outcome, rows, folds, own),
            *notes.pooling_notes(outcome, own, tables.heterogeneity.loc[gating]),
            *notes.miscalibrated_note(own),
            *findings.better_rule(),
        ),
        outcome=outcome.kind,
        gating=gating,
        baselines=(*plan.pooled, *plan.supplied),
        pos_label=None if outcome.positive is None else outcome.classes[outcome.positive],
        labels=pd.Series(outcome.decode(test.targets), index, name="label"),
        weights=pd.Series(test.weights, index, name="weight"),
        predictions={m: _points(p, outcome).set_axis(index) for m, p in predictions.items()},
        probabilities={
            method: pd.DataFrame(p.to_numpy(), index, list(outcome.classes))
            for method, p in of_classes.items()
        },
    )


def _points(predicted: pd.DataFrame, outcome: Outcome) -> pd.DataFrame:
    if outcome.kind == "classes":
        return pd.DataFrame({"prediction": outcome.decode(predicted.to_numpy().argmax(axis=1))})
    return predicted[["prediction", "lower", "upper"]]
