"""The page of an evaluation, and that of the demonstration's several."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tutelage import plots
from tutelage.evaluation import Evaluation, tables
from tutelage.evaluation.findings import Findings
from tutelage.evaluation.measures import DIFFERENCE
from tutelage.models.base import TaskEstimator
from tutelage.plots.evaluation import MOST_NAMED
from tutelage.report import Table, chart, csv_url, render
from tutelage.report.inspection import data_parts, model_parts


def evaluation_page(evaluation: Evaluation, *, name: str | None = None) -> str:
    """`name` says what was evaluated, such as the data file's name."""
    if not evaluation.study.is_scored:
        return render(
            "evaluation", name=name, scores={"findings": [evaluation.verdict]}, tasks=None
        )
    scores, tasks = comparison_parts(evaluation), _task_parts(evaluation)
    return render("evaluation", name=name, scores=scores, tasks=tasks)


def comparison_parts(evaluation: Evaluation) -> dict[str, Any]:
    """What the page shows of the methods, over all tasks."""
    study = evaluation.study
    names, tasks, shown = tables.method_names(study), len(study.tasks), (~study.withheld).sum()
    has_scores = evaluation.baselines and 0 < shown <= MOST_NAMED
    return {
        "findings": evaluation.findings,
        "notes": evaluation.notes,
        "outcome": study.outcome,
        "sizes": {"folds": study.folds, "tasks": tasks, "rows": study.tasks["rows"].sum()},
        "design": study.design,
        "pooled_unit": study.pooled_unit,
        "another": study.another(),
        "combined": not evaluation.predictions,
        "loss": study.outcome.scores[0].name,
        "summary": Table.of_figures(tables.summary_table(study)),
        "summary_csv": csv_url(evaluation.summary),
        "methods": {names[method.name]: method.description for method in study.methods},
        "measures": study.outcome.scores,
        "differences": chart(plots.differences, evaluation) if study.methods[1:] else None,
        "calibration": chart(plots.calibration, evaluation),
        "task_scores": chart(plots.task_scores, evaluation) if has_scores else None,
    }


def _task_parts(evaluation: Evaluation) -> dict[str, Any]:
    study, statistics = evaluation.study, evaluation.study.outcome.statistics
    pooled = tables.pooled_table(study, [evaluation.gating, *evaluation.baselines])
    pooled["statistic"] = pooled["statistic"].mask(pooled["statistic"].duplicated(), "")
    has_curves = study.outcome.risks_over_time(study.tallies_of(study.model)) is not None
    has_positive = evaluation.pos_label is not None
    return {
        "pooled": Table.of_figures(pooled, names=2),
        "pooled_csv": csv_url(evaluation.heterogeneity),
        "statistics": statistics,
        "risk_curves": chart(plots.risk_curves, evaluation) if has_curves else None,
        "decision_curve": chart(plots.decision_curve, evaluation) if has_positive else None,
        "levels": [_level_parts(evaluation, level) for level in evaluation.by_level or [None]],
    }


def _level_parts(evaluation: Evaluation, level: str | None) -> dict[str, Any]:
    """The forests and the table of one level of nested tasks, or with None of the only one."""
    study, statistics = evaluation.study, evaluation.study.outcome.statistics
    table, name = (evaluation.by_task, "task") if level is None else (study.by_level[level], level)
    shown = table["expected"].xs(study.model, level="method").count()
    depths = [each.pooled_depth for each in (study, study.inner) if each]
    drawn = (*statistics, DIFFERENCE) if evaluation.baselines else statistics
    return {
        "name": name,
        "from_tasks": study.outcome.scores[0].key not in table,
        "has_range": level is None or study.design.levels.index(level) in depths,
        "forests": [
            (each, chart(plots.forest, evaluation, each.key, level=level))
            for each in (drawn if shown > 1 else ())
        ],
        "all_named": shown <= MOST_NAMED,
        "table": Table.of_figures(tables.task_table(study, table, name)),
        "csv": csv_url(table),
        "file": "by_task.csv" if table is evaluation.by_task else "by_level.csv",
    }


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
        names.setdefault(Findings(case.evaluation.study).margin(), []).append(case.name)
    clauses = "; ".join(f"{margin} on {' and '.join(where)}" for margin, where in names.items())
    return f"Against the best method that ignores the tasks, the model's error is {clauses}."
