"""The page of an evaluation."""

from typing import Any

from tutelage import plots
from tutelage.evaluation import Evaluation
from tutelage.evaluation.findings import readable
from tutelage.evaluation.measures import MEASURES, SCORES, STATISTICS
from tutelage.plots.forests import MOST_NAMED
from tutelage.report.page import Table, chart, csv_url, render

_RULES = {
    "mixture": "takes a new task to be a blend of the source tasks, judged from all its rows",
    "batch": "takes a new task to be one of the source tasks, judged from all its rows",
    "pointwise": "weighs the source tasks' experts anew for each row",
    "map": "gives each row to the expert of its likeliest source task",
    "average": "gives every source task's expert the same weight",
    "joint": "weighs the experts by the gate's joint posterior over a task's rows",
}
_POOLED = {
    "pooled GP": "The same estimator, fitted with no task column.",
    "pooled logistic regression": "A linear model of the log odds, with a tuned penalty.",
    "pooled ridge regression": "A linear model with a tuned penalty.",
    "pooled Poisson regression": "A linear model of the log rate, with a tuned penalty.",
    "pooled boosting": "Gradient-boosted trees, with a tuned number of trees.",
}


def evaluation_page(evaluation: Evaluation, *, name: str | None = None) -> str:
    """`name` says what was evaluated, such as the data file's name."""
    return render(
        "evaluation", name=name, scores=comparison_parts(evaluation), tasks=_task_parts(evaluation)
    )


def comparison_parts(evaluation: Evaluation) -> dict[str, Any]:
    """What the page shows of the methods, over all tasks."""
    scores, index = SCORES[evaluation.outcome], evaluation.labels.index
    folds, tasks, rows = (len(index.unique(level)) for level in index.names)
    return {
        "findings": evaluation.findings or [evaluation.verdict],
        "notes": evaluation.notes,
        "outcome": evaluation.outcome,
        "sizes": {"folds": folds, "tasks": tasks, "rows": rows},
        "loss": MEASURES[scores[0]].name,
        "summary": Table.of_figures(readable.summary_table(evaluation)),
        "summary_csv": csv_url(evaluation.summary),
        "methods": _methods(evaluation),
        "measures": [MEASURES[score] for score in scores],
        "differences": chart(plots.differences, evaluation),
        "calibration": chart(plots.calibration, evaluation),
        "task_scores": chart(plots.task_scores, evaluation) if tasks <= MOST_NAMED else None,
    }


def _task_parts(evaluation: Evaluation) -> dict[str, Any]:
    statistics = STATISTICS[evaluation.outcome]
    pooled = readable.pooled_table(evaluation, [evaluation.gating, *evaluation.baselines])
    pooled["statistic"] = pooled["statistic"].mask(pooled["statistic"].duplicated(), "")
    has_positive = evaluation.pos_label is not None
    return {
        "pooled": Table.of_figures(pooled, names=2),
        "pooled_csv": csv_url(evaluation.heterogeneity),
        "statistics": [MEASURES[name] for name in statistics],
        "forests": [
            (MEASURES[name], chart(plots.forest, evaluation, name))
            for name in (*statistics, "difference")
        ],
        "decision_curve": chart(plots.decision_curve, evaluation) if has_positive else None,
        "by_task": Table.of_figures(readable.task_table(evaluation)),
        "by_task_csv": csv_url(evaluation.by_task),
    }


def _methods(evaluation: Evaluation) -> dict[str, str]:
    """What each row of the summary is."""
    names = readable.method_names(evaluation)
    described = {}
    for method, name in names.items():
        if method in evaluation.baselines:
            described[name] = _POOLED.get(method, "A baseline that you supplied.")
        elif method == evaluation.gating:
            described[name] = f"Tutelage, with its own gating rule, which {_RULES[method]}."
        else:
            described[name] = f"The same fit, with a rule that {_RULES[method]}."
    return described
