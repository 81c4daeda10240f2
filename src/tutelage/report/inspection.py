"""The page of a fitted model, and of what it makes of some data."""

from typing import Any

import numpy as np
import pandas as pd

from tutelage import plots
from tutelage._words import NO_ID_NAME, counted, listed, quoted
from tutelage.inspection.task_effects import for_report, withheld_note
from tutelage.models.base import TaskEstimator
from tutelage.models.meta_gp.composition import Composition
from tutelage.plots.model import (
    MOST_SQUARES,
    cluster_order,
    most_varied_class,
    neighbours,
    small_sources,
)
from tutelage.preprocessing.tasks import read_task_ids
from tutelage.report import Table, chart, render

MOST_CURVES = 3


def inspection_page(model: TaskEstimator[Any], X: Any = None, *, name: str | None = None) -> str:
    """With `X`, the page opens with the diagnosis of its tasks. `name` names the model."""
    parts = {"model": model_parts(model), "data": data_parts(model, X)}
    return render("inspection", name=name, **parts, effects=_effect_parts(model, X))


def model_parts(model: TaskEstimator[Any]) -> dict[str, Any]:
    correlation, relevance = model.task_correlation_, model.feature_relevance_
    parts = {
        "finding": _describe(model),
        "converged": model.converged_,
        "gating": model.gating,
        "context_weight": getattr(model, "context_weight_", 0),
        "relevance": chart(plots.feature_relevance, relevance),
        "hinton": None,
    }
    if len(correlation) > 1:
        parts["hinton"] = chart(plots.hinton, correlation)
        parts["squares"] = len(correlation) <= MOST_SQUARES
        fellows = neighbours(correlation).iloc[cluster_order(correlation)]
        parts["neighbours"] = Table.of(fellows, ".2f")
        parts["extremes"] = fellows["lowest"].min(), fellows["highest"].max()
    return parts


def data_parts(model: TaskEstimator[Any], X: Any) -> dict[str, Any] | None:
    if X is None:
        return None
    weights = model.responsibilities(X).iloc[:, cluster_order(model.task_correlation_)]
    new = weights[~weights.index.isin(model.tasks_)]
    new = new.iloc[np.argsort(new.to_numpy().argmax(axis=1), kind="stable")]
    diagnosis = model.diagnose(X) if hasattr(model, "diagnose") else None
    return {
        "finding": _judge(len(weights), len(new), diagnosis),
        "diagnosis": None if diagnosis is None else Table.of(_readable(diagnosis), ".2f"),
        "calibrated": diagnosis is not None and diagnosis["calibrated"].all(),
        "weights": chart(plots.responsibilities, new) if len(new) else None,
    }


def _effect_parts(model: Any, X: Any) -> dict[str, Any] | None:
    """What the sources and the leading columns do to a prediction, and the members."""
    if (composition := Composition.of(model)) is None:
        return None
    effects, sources = model.task_effects_, len(model.tasks_) > 1
    shown, small = for_report(effects), small_sources(model)
    label = None
    if effects.index.nlevels > 1:
        label = most_varied_class(shown) if len(shown) else effects.index[0][1]
    if X is not None and small and (levels := model.schema_.levels):
        # The rows of a small source are drawn as those of no task.
        X = model._align(X)
        is_small = pd.Index(read_task_ids(X, levels).by_row()).isin(small)
        X = X.assign(**{level: X[level].astype(object).mask(is_small) for level in levels})
    drawn = {column.name for column in model.schema_.columns if column.levels}
    drawn |= {
        model.schema_.columns[i.column].name for i in model._table.encoder.inputs if i.scaling
    }
    relevance, has_risks = model.feature_relevance_, X is not None and hasattr(model, "causes_")
    leading = relevance[relevance.index.isin(drawn)].nlargest(MOST_CURVES).index
    if X is None and len(small) == len(model.tasks_):
        leading = leading[:0]
    forests = shown["level"].unique() if "level" in shown else [None][: len(shown)]
    return {
        "unit": effects.attrs["unit"] + ("" if label is None else f" of {quoted(str(label))}"),
        "sources": {
            level: chart(plots.task_effects, effects, label=label, level=level)
            for level in (forests if sources else ())
        },
        "withheld": withheld_note(effects) if sources else "",
        "deviations": effects.attrs.get("deviations"),
        "table": Table.of(shown.reset_index().dropna(axis=1)),
        "curves": {name: chart(plots.effects, model, X, name, label=label) for name in leading},
        "risks": chart(plots.risk_curves, model, X) if has_risks else None,
        "of_data": X is not None,
        "members": Table.of(composition.readable(), ".2f"),
        "sentences": composition.sentences(),
    }


def _describe(model: TaskEstimator[Any]) -> str:
    leading = model.feature_relevance_.nlargest(3)
    leading = leading[leading >= leading.max() / 4]
    return (
        f"This model {_job(model)}, having learned from "
        f"{counted(len(model.tasks_), 'task')}. It relies most on {listed(leading.index)}. "
        + (model._rows_held() or "It holds no training row.")
    )


def _job(model: TaskEstimator[Any]) -> str:
    if hasattr(model, "classes_"):
        return f"tells {len(model.classes_)} classes apart"
    if hasattr(model, "causes_"):
        causes = f", from {listed(model.causes_)}," if model.causes_[1:].size else ""
        reach = f"by any time up to {model.last_time_:g}, with a {model.link_} link"
        return f"predicts the risk of an event{causes} {reach}"
    schema, kind = model.schema_, "count" if model.family == "count" else "number"
    what = f"the {kind} {quoted(schema.label)}" if schema.label else f"a {kind}"
    return f"predicts {what}" + (
        f" from the exposure {quoted(schema.exposure)}" if schema.exposure else ""
    )


def _judge(tasks: int, new: int, diagnosis: pd.DataFrame | None) -> str:
    holds = f"The data holds {counted(tasks, 'task')}"
    if diagnosis is None:
        return f"{holds}, {new:,} of them new to the model, which has no test of novelty."
    novel = diagnosis.index[diagnosis["novel"]].fillna(NO_ID_NAME)
    if len(novel):
        return (
            f"Do not trust the predictions for {listed(novel, most=5)} yet: the rows are unlike "
            "any that the model learned from. Check with a few labels."
        )
    rough = "" if diagnosis["calibrated"].all() else ", though only large differences show"
    return f"{holds} ({new:,} new), and none looks novel to the model{rough}."


def _readable(diagnosis: pd.DataFrame) -> pd.DataFrame:
    """The most novel tasks first, and words for booleans."""
    table = diagnosis.sort_values("novelty", ascending=False, kind="stable")
    table = table.drop(columns=["calibrated", *([] if table["labels"].any() else ["labels"])])
    words = {flag: np.where(table[flag], "yes", "no") for flag in table.select_dtypes(bool)}
    table = table.assign(**words).rename(columns=lambda name: name.replace("_", " "))
    return table.set_axis(table.index.fillna(NO_ID_NAME)).reset_index()
