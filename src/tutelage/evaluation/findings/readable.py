"""An evaluation's tables as text, for the terminal and the report alike."""

import pandas as pd

from tutelage.evaluation.findings.verdict import INTERVAL
from tutelage.evaluation.measures import MEASURES, SCORES, STATISTICS, number_format, span
from tutelage.evaluation.result import Evaluation


def method_names(evaluation: Evaluation) -> dict[str, str]:
    """What a table calls each method."""
    names = {method: f"gating: {method}" for method in evaluation.summary.index}
    names[evaluation.gating] = f"model: {evaluation.gating}"
    return names | {baseline: baseline for baseline in evaluation.baselines}


def summary_table(evaluation: Evaluation) -> pd.DataFrame:
    """Each method's weighted difference from the model, and its mean scores."""
    summary, own = evaluation.summary, evaluation.gating
    others = (
        summary.drop(index=own).filter(like="weighted").set_axis(["value", "low", "high"], axis=1)
    )
    columns = {
        "method": pd.Series(method_names(evaluation)),
        "difference": _figures(evaluation, "difference", others["value"]),
        INTERVAL: _spans(evaluation, "difference", others["low"], others["high"]),
    }
    for score in SCORES[evaluation.outcome]:
        columns[MEASURES[score].name] = _figures(evaluation, score, summary[score])
    return pd.DataFrame(columns, summary.index).fillna("")


def pooled_table(evaluation: Evaluation, methods: list[str]) -> pd.DataFrame:
    """The rows of `heterogeneity` for these methods, one statistic after another."""
    parts = []
    for name in STATISTICS[evaluation.outcome]:
        rows = evaluation.heterogeneity.xs(name, level="statistic").loc[methods]
        columns = {
            "statistic": MEASURES[name].name,
            "method": rows.index.map(method_names(evaluation)),
            "pooled": _figures(evaluation, name, rows["estimate"]),
            INTERVAL: _spans(evaluation, name, rows["low"], rows["high"]),
            "at a new task": _spans(evaluation, name, rows["new_low"], rows["new_high"]),
            "τ": _figures(evaluation, name, rows["tau"]).str.lstrip("+"),
            "tasks": rows["tasks"].map("{:,}".format),
            "missing": rows["missing"].map("{:,}".format),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def task_table(evaluation: Evaluation) -> pd.DataFrame:
    """The model's size, loss and statistics in each task, the largest first."""
    own = evaluation.by_task.xs(evaluation.gating, level="method")
    own = own.sort_values("weight", ascending=False, kind="stable")
    columns = {"rows": own["rows"].map("{:,}".format)}
    if (own["weight"] != own["rows"]).any():
        columns["weight"] = own["weight"].map("{:,.1f}".format)
    if "observed" in own:
        is_whole = (own["observed"] % 1 == 0).all()
        columns["observed"] = own["observed"].map(("{:,.0f}" if is_whole else "{:,.1f}").format)
        columns["expected"] = own["expected"].map("{:,.1f}".format)
    loss = SCORES[evaluation.outcome][0]
    columns[MEASURES[loss].name] = _figures(evaluation, loss, own[loss])
    for name in STATISTICS[evaluation.outcome]:
        ends = _spans(evaluation, name, own[f"{name}_low"], own[f"{name}_high"])
        in_brackets = ends.where(ends == "", " (" + ends + ")")
        columns[MEASURES[name].name] = _figures(evaluation, name, own[name]) + in_brackets
    return pd.DataFrame(columns).reset_index()


def _figures(evaluation: Evaluation, measure: str, values: pd.Series) -> pd.Series:
    spec = number_format(measure, evaluation.summary.iloc[0, 0])
    return values.map(lambda value: "" if pd.isna(value) else format(value, spec))


def _spans(evaluation: Evaluation, measure: str, low: pd.Series, high: pd.Series) -> pd.Series:
    spec = number_format(measure, evaluation.summary.iloc[0, 0])
    return pd.Series([span(*ends, spec) for ends in zip(low, high, strict=True)], low.index)
