"""`tutelage inspect`: what a model has learned, and what it makes of some data."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import tutelage
from tutelage._progress import shown
from tutelage.cli import options
from tutelage.cli.commands.diagnosis import diagnose, show_statuses
from tutelage.cli.models import describe, outline, read_rows
from tutelage.cli.outputs import check_outputs, write_page
from tutelage.cli.terminal import MOST_ROWS, say, show_json, show_table
from tutelage.io.options import ReadOptions

MOST_FEATURES = 10
# The correlations of more tasks than this do not fit across a terminal.
WIDEST_MATRIX = 8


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
    reading: ReadOptions,
) -> None:
    """Show a model's tasks, their correlations and the features that matter; diagnose DATA."""
    check_outputs([model_file, *(data or ())], report=report)
    model = tutelage.load(model_file)
    with shown():
        X = read_rows(model, data, reading, task, ignore).X if data else None
        tasks = None if X is None else diagnose(model, X)
    if report:
        from tutelage.report import inspection_page

        write_page(inspection_page(model, X, name=model_file.name), report)
    if as_json:
        show_json({**_record(model), "diagnosis": tasks})
        return
    _show(model)
    say(model._rows_held() or "This model holds no training row.")
    if tasks:
        show_statuses(tasks)
    if report:
        say(f"Wrote {report}")


def _record(model: Any) -> dict[str, Any]:
    return {
        **outline(model),
        "context_weight": getattr(model, "context_weight_", None),
        "feature_relevance": model.feature_relevance_.to_dict(),
        "task_correlation": model.task_correlation_.to_numpy(),
        **_members_record(model),
    }


def _members_record(model: Any) -> dict[str, Any]:
    from tutelage.models.meta_gp.composition import Composition

    if (parts := Composition.of(model)) is None:
        return {}
    return {
        "members": parts.members.to_dict("records"),
        "gate_temperature": parts.gate_temperature,
        "gated_share": parts.gated_share,
        "adapted_labels": parts.labels,
        "fixed_task": parts.fixed_task,
        "task_effects": model.task_effects_.reset_index().to_dict("records"),
    }


def _show(model: Any) -> None:
    context = getattr(model, "context_weight_", None)
    blend = "" if context is None else f", context's share of the kernel {context:.2f}"
    convergence = "" if model.converged_ else ", not converged"
    say(f"{type(model).__name__}: gating {model.gating}{blend}{convergence}", *describe(model))
    kinds = {column.name: column.kind for column in model.schema_.columns}
    relevance = model.feature_relevance_.sort_values(ascending=False, kind="stable")
    features = [(name, kinds[name], share) for name, share in relevance.items()]
    show_table(["feature", "kind", "relevance"], features, most=MOST_FEATURES)
    _show_members(model)
    if len(model.tasks_) > 1:
        if context is not None:
            _show_effects(model)
        say("Correlation between the tasks' experts:")
        _show_correlation(model.task_correlation_)


def _show_members(model: Any) -> None:
    from tutelage.models.meta_gp.composition import Composition

    if (parts := Composition.of(model)) is not None:
        table = parts.readable()
        say("The prediction is a blend of these members, with these weights:")
        show_table(table.columns, table.itertuples(index=False), digits=2)
        say(*parts.sentences(), "")


def _show_effects(model: Any) -> None:
    effects = model.task_effects_
    unit = effects.attrs["unit"]
    table = effects.sort_values("effect", key=abs, ascending=False).reset_index().dropna(axis=1)
    parts = {"How far each source lies from the typical one": table}
    if deviations := effects.attrs.get("deviations"):
        parts = {
            f"What each {level} adds (standard deviation {deviation:.3g})": table[
                table["level"] == level
            ].drop(columns="level")
            for level, deviation in deviations.items()
        }
    for title, own in parts.items():
        say(f"{title}, in {unit}, with 95% intervals:")
        show_table(own.columns, own.itertuples(index=False), most=MOST_FEATURES)


def _show_correlation(correlation: Any) -> None:
    if len(correlation) <= WIDEST_MATRIX:
        show_table(["task", *correlation.columns], correlation.itertuples(), digits=2)
        return
    from tutelage.plots.model import neighbours

    pairs = neighbours(correlation)
    show_table(pairs.columns, pairs.itertuples(index=False), digits=2, most=MOST_ROWS)
