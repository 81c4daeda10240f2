"""The page of an evaluation."""

from typing import Any

import pandas as pd

from tutelage import plots
from tutelage.evaluation import Evaluation
from tutelage.evaluation.baselines import BASELINES
from tutelage.evaluation.scores import CONFIDENCE, SCORES, interval_text
from tutelage.report.page import Table, chart, render


def evaluation_page(evaluation: Evaluation, *, name: str | None = None) -> str:
    """`name` says what was evaluated, such as the data file's name."""
    return render("evaluation", name=name, scores=score_parts(evaluation))


def score_parts(evaluation: Evaluation) -> dict[str, Any]:
    return {
        "verdict": evaluation.verdict,
        "notes": evaluation.notes,
        "summary": Table.of(_summary(evaluation)),
        "by_task": Table.of(_losses_by_task(evaluation)),
        "differences": chart(plots.differences, evaluation),
        "task_scores": chart(plots.task_scores, evaluation),
        "calibration": chart(plots.calibration, evaluation),
    }


def _summary(evaluation: Evaluation) -> pd.DataFrame:
    summary = evaluation.summary
    names = {rule: f"gating: {rule}" for rule in summary.index.difference(BASELINES)}
    names[evaluation.gating] = f"the model ({evaluation.gating})"
    others = summary.iloc[1:]
    intervals = others.apply(interval_text, axis=1)
    table = summary[list(SCORES)].rename(columns=SCORES)
    table.insert(1, "minus the model's", others["difference"])
    table.insert(2, f"{CONFIDENCE:.0%} interval", intervals)
    return table.rename(index=names).reset_index()


def _losses_by_task(evaluation: Evaluation) -> pd.DataFrame:
    own = evaluation.by_task.xs(evaluation.gating, level="method")
    baselines = evaluation.by_task["log_loss"].unstack("method")[list(BASELINES)]
    table = own[["rows", "log_loss"]].rename(columns={"log_loss": "the model"})
    return table.join(baselines).reset_index()
