"""The page of the demonstration: several data sets, each evaluated and then modelled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tutelage.evaluation import Evaluation
from tutelage.models.base import TaskEstimator
from tutelage.report.evaluation import comparison_parts
from tutelage.report.inspection import data_parts, model_parts
from tutelage.report.page import render


@dataclass(frozen=True)
class DemoCase:
    name: str
    description: str  # a sentence or two on the data
    evaluation: Evaluation
    model: TaskEstimator[Any]  # fitted
    X_new: Any = None  # rows of tasks that the model has not seen


def demo_page(cases: Sequence[DemoCase]) -> str:
    parts = [
        (
            case,
            comparison_parts(case.evaluation),
            model_parts(case.model),
            data_parts(case.model, case.X_new),
        )
        for case in cases
    ]
    return render("demo", name=None, finding=_finding(cases), cases=parts)


def _finding(cases: Sequence[DemoCase]) -> str:
    names: dict[str, list[str]] = {}
    for case in cases:
        names.setdefault(_outcome(case.evaluation), []).append(case.name)
    clauses = [f"{outcome} on {' and '.join(where)}" for outcome, where in names.items()]
    return f"With whole tasks held out, {'; '.join(clauses)}."


def _outcome(evaluation: Evaluation) -> str:
    if evaluation.winner is None:
        return "there is no clear winner"
    if evaluation.winner in evaluation.baselines:
        return f"{evaluation.winner} beats the model"
    return "the model beats every pooled baseline"
