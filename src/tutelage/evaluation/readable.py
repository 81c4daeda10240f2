"""A study's tables as text, for the terminal and the report alike."""

import pandas as pd

from tutelage.evaluation.measures import DIFFERENCE, INTERVAL, span
from tutelage.evaluation.tables import Study


def method_names(study: Study) -> dict[str, str]:
    """What a table calls each method."""
    return {
        name: f"{role}: {name}" if role in ("model", "gating") else name
        for name, role, _ in study.methods
    }


def summary_table(study: Study) -> pd.DataFrame:
    """Each method's difference from the model, and its mean scores."""
    others, spec = study.summary.drop(index=study.model), study.spec(DIFFERENCE)
    columns = {"method": pd.Series(method_names(study))}
    if len(others):
        columns["difference"] = _figures(others["difference"], spec)
        columns[INTERVAL] = _spans(others["difference_low"], others["difference_high"], spec)
    for score in study.outcome.scores:
        columns[score.name] = _figures(study.summary[score.key], study.spec(score))
    return pd.DataFrame(columns, study.summary.index).fillna("")


def pooled_table(study: Study, methods: list[str]) -> pd.DataFrame:
    """The rows of `heterogeneity` for these methods, one statistic after another."""
    parts = []
    for statistic in study.outcome.statistics:
        rows = study.heterogeneity.xs(statistic.key, level="statistic").loc[methods]
        spec = study.spec(statistic)
        columns = {
            "statistic": statistic.name,
            "method": rows.index.map(method_names(study)),
            "pooled": _figures(rows["estimate"], spec),
            INTERVAL: _spans(rows["low"], rows["high"], spec),
            "at a new task": _spans(rows["new_low"], rows["new_high"], spec),
            "τ": _figures(rows["tau"], spec.lstrip("+")),
            "tasks": _figures(rows["tasks"], ","),
            "missing": _figures(rows["missing"], ","),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def task_table(study: Study) -> pd.DataFrame:
    """The model's size, loss and statistics in each task, the largest first."""
    own, loss = study.by_task.xs(study.model, level="method"), study.outcome.scores[0]
    own = own.sort_values("weight", ascending=False, kind="stable")
    columns = {"rows": _figures(own["rows"], ",")}
    if (own["weight"] != own["rows"]).any():
        columns["weight"] = _figures(own["weight"], ",.1f")
    if study.outcome.totals_meaning:
        is_whole = (own["observed"].dropna() % 1 == 0).all()
        columns["observed"] = _figures(own["observed"], ",.0f" if is_whole else ",.1f")
        columns["expected"] = _figures(own["expected"], ",.1f")
    columns[loss.name] = _figures(own[loss.key], study.spec(loss))
    for statistic in study.outcome.statistics:
        key, spec = statistic.key, study.spec(statistic)
        ends = _spans(own[f"{key}_low"], own[f"{key}_high"], spec)
        columns[statistic.name] = _figures(own[key], spec) + ends.where(
            ends == "", " (" + ends + ")"
        )
    return pd.DataFrame(columns).reset_index()


def _figures(values: pd.Series, spec: str) -> pd.Series:
    return values.map(lambda value: "" if pd.isna(value) else format(value, spec))


def _spans(low: pd.Series, high: pd.Series, spec: str) -> pd.Series:
    return pd.Series([span(*ends, spec) for ends in zip(low, high, strict=True)], low.index)
