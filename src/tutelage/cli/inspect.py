"""`tutelage inspect`: what a model has learned, and which tasks are known, new or novel."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

import tutelage
from tutelage._progress import shown
from tutelage._words import NO_ID_NAME, counted, listed, notice, quoted
from tutelage.cli import options
from tutelage.cli.models import describe, outline, read_rows
from tutelage.cli.output import MOST_ROWS, check_outputs, say, show_json, show_table, write_page
from tutelage.io import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from tutelage.models.meta_gp.composition import Composition


MOST_FEATURES = 10
# The correlations of more tasks than this do not fit across a terminal.
WIDEST_MATRIX = 8

Diagnosis = list[dict[str, Any]]

MOST_WARNINGS = 5
_COLUMNS = ("task", "rows", "status", "labels", "closest", "novelty", "differs")


@options.reads_tables
def inspect(
    model_file: options.ModelFile,
    data: Annotated[
        list[Path] | None, Argument(metavar="DATA", help="Rows to diagnose.", show_default=False)
    ] = None,
    *,
    task: options.OtherTask = None,
    ignore: options.NotTask = None,
    report: options.Report = None,
    as_json: options.AsJson = False,
    read_options: ReadOptions,
) -> None:
    """Show a model's tasks, their correlations and the features that matter; diagnose DATA."""
    from tutelage.models.meta_gp.composition import Composition

    check_outputs([model_file, *(data or ())], report=report)
    model = tutelage.load(model_file)
    with shown():
        X = read_rows(model, data, read_options, task, ignore).X if data else None
        tasks = None if X is None else diagnose(model, X)
    if report:
        from tutelage.report.inspection import inspection_page

        write_page(inspection_page(model, X, name=model_file.name), report)
    if as_json:
        show_json({**_record(model, Composition.of(model)), "diagnosis": tasks})
        return
    _show(model, Composition.of(model))
    say(model._rows_held() or "This model holds no training row.")
    if tasks:
        show_statuses(tasks)
    if report:
        say(f"Wrote {report}")


def _record(model: Any, parts: "Composition | None") -> dict[str, Any]:
    from tutelage.inspection.task_effects import for_report, withheld

    record = {
        **outline(model),
        "context_weight": getattr(model, "context_weight_", None),
        "feature_relevance": model.feature_relevance_.to_dict(),
        "task_correlation": model.task_correlation_.to_numpy(),
    }
    if parts is None:
        return record
    effects = model.task_effects_
    return record | {
        "members": parts.members.to_dict("records"),
        "gate_temperature": parts.gate_temperature,
        "gated_share": parts.gated_share,
        "unit_columns": parts.unit_columns,
        "unit_correlation": parts.unit_correlation,
        "adapted_labels": parts.labels,
        "fixed_task": parts.fixed_task,
        "task_effects": for_report(effects).reset_index().to_dict("records"),
        "withheld_effects": len(withheld(effects)),
    }


def _show(model: Any, parts: "Composition | None") -> None:
    context = getattr(model, "context_weight_", None)
    blend = "" if context is None else f", context's share of the kernel {context:.2f}"
    convergence = "" if model.converged_ else ", not converged"
    say(f"{type(model).__name__}: gating {model.gating}{blend}{convergence}", *describe(model))
    kinds = {column.name: column.kind for column in model.schema_.columns}
    relevance = model.feature_relevance_.sort_values(ascending=False, kind="stable")
    features = [(name, kinds[name], share) for name, share in relevance.items()]
    show_table(["feature", "kind", "relevance"], features, most=MOST_FEATURES)
    if parts is not None:
        table = parts.readable()
        say("The prediction is a blend of these members, with these weights:")
        show_table(table.columns, table.itertuples(index=False), digits=2)
        say(*parts.sentences(), "")
    if len(model.tasks_) > 1:
        if context is not None:
            _show_effects(model)
        say("Correlation between the tasks' experts:")
        _show_correlation(model.task_correlation_)


def _show_effects(model: Any) -> None:
    from tutelage.inspection.task_effects import for_report, withheld_note

    effects = model.task_effects_
    unit, kept = effects.attrs["unit"], for_report(effects)
    table = kept.sort_values("effect", key=abs, ascending=False).reset_index().dropna(axis=1)
    parts = {"How far each source lies from the typical one": table}
    if deviations := effects.attrs.get("deviations"):
        parts = {
            f"What each {level} adds (standard deviation {deviation:.3g})": table[
                table["level"] == level
            ].drop(columns="level")
            for level, deviation in deviations.items()
        }
    for title, own in parts.items():
        if len(own):
            say(f"{title}, in {unit}, with 95% intervals:")
            show_table(own.columns, own.itertuples(index=False), most=MOST_FEATURES)
        elif deviations:
            say(f"{title}, in {unit}.")
    if note := withheld_note(effects):
        say(note, "")


def _show_correlation(correlation: Any) -> None:
    if len(correlation) <= WIDEST_MATRIX:
        show_table(["task", *correlation.columns], correlation.itertuples(), digits=2)
        return
    from tutelage.plots.model import neighbours

    pairs = neighbours(correlation)
    show_table(pairs.columns, pairs.itertuples(index=False), digits=2, most=MOST_ROWS)


def diagnose(model: Any, X: "pd.DataFrame") -> Diagnosis:
    """A record for each task of X, with a warning for those that are novel."""
    if hasattr(model, "diagnose"):
        tasks: Diagnosis = model.diagnose(X).reset_index(names="task").to_dict("records")
    else:
        tasks = _without_novelty(model, X)
    for task in tasks:
        task["status"] = "novel" if task.get("novel") else "known" if task["known"] else "new"
        if not isinstance(task["task"], str):
            notice(
                f"Column {quoted(model.schema_.task)} is empty in {counted(task['rows'], 'row')}. "
                "Such a row is read alone, which predicts less well: fill it in if you can."
            )
    _warn([task for task in tasks if task["status"] == "novel"])
    return tasks


def show_statuses(tasks: Diagnosis) -> None:
    """Print the count of each status, then the tasks, the novel ones first."""
    counts = Counter(task["status"] for task in tasks)
    say(f"Tasks: {', '.join(f'{counts[s]:,} {s}' for s in ('known', 'new', 'novel'))}.")
    ordered = sorted(tasks, key=lambda task: ("novel", "new", "known").index(task["status"]))
    columns = [name for name in _COLUMNS if name == "task" or any(t.get(name) for t in tasks)]
    rows = [[_readable(task, name) for name in columns] for task in ordered]
    show_table(columns, rows, digits=2, most=MOST_ROWS)
    if not all(task.get("calibrated", True) for task in tasks):
        say("The model has too few tasks to calibrate novelty, so it flags only large differences.")


def _without_novelty(model: Any, X: "pd.DataFrame") -> Diagnosis:
    from tutelage.preprocessing.tasks import read_task_ids

    groups = read_task_ids(X, model.schema_.levels).groups()
    closest = model.responsibilities(X).idxmax(axis=1)
    known = set(model.tasks_)
    return [
        {"task": name, "rows": len(rows), "known": name in known, "closest": source}
        for (name, rows), source in zip(groups, closest, strict=True)
    ]


def _warn(novel: Diagnosis) -> None:
    for task in novel[:MOST_WARNINGS]:
        where = f", above all in {listed(task['differs'])}" if task["differs"] else ""
        advice = "" if task["labels"] else ", and label a few before trusting predictions"
        notice(
            f"Task {quoted(_readable(task, 'task'))} is novel: its rows are unlike those that the "
            f"model learned from{where}. Check them{advice}."
        )
    if rest := novel[MOST_WARNINGS:]:
        notice(f"Also novel: {listed(_readable(task, 'task') for task in rest)}.")


def _readable(task: dict[str, Any], column: str) -> Any:
    value = task[column]
    if column == "task":
        return value if isinstance(value, str) else NO_ID_NAME
    if column == "closest":
        value = (value, *task.get("also_close", ()))
    return ", ".join(value) if isinstance(value, tuple | list) else value
