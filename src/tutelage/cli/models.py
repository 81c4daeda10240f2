"""Making the model that the flags ask for, and describing a fitted one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tutelage
from tutelage._words import counted, listed, notice, quoted
from tutelage.cli.options import ModelName
from tutelage.io import OutcomeKind, ReadOptions

if TYPE_CHECKING:
    from tutelage.io.outcomes import Labels
    from tutelage.io.rows import Rows
    from tutelage.io.training_set import TrainingSet


def make_model(name: ModelName, training: "TrainingSet", gating: str | None, seed: int) -> Any:
    """An unfitted estimator of this outcome, with its defaults wherever the user is silent."""
    model: Any
    if name == ModelName.CMTMC:
        _check_published(training)
        model = tutelage.CMTMCClassifier()
    elif training.outcome == OutcomeKind.CLASSES:
        model = tutelage.MetaGPClassifier()
    elif training.outcome == OutcomeKind.TIME:
        model = tutelage.MetaGPSurvival(censored=training.censored)
    else:
        family = "count" if training.outcome == OutcomeKind.COUNT else "normal"
        model = tutelage.MetaGPRegressor(family=family, exposure=training.exposure)
    return with_gating(model.set_params(task=training.task, random_state=seed), gating)


def _check_published(training: "TrainingSet") -> None:
    advice = "Use the default model: leave out --model cmtmc."
    if training.outcome != OutcomeKind.CLASSES:
        raise ValueError(
            f"The published model takes two classes, but {quoted(training.y.name)} is continuous, "
            f"a count or a time. {advice}"
        )
    if training.weights is not None:
        raise ValueError(f"The published model takes no weights. {advice}")


def outcome_of(model: Any) -> OutcomeKind:
    if hasattr(model, "predict_risk"):
        return OutcomeKind.TIME
    if not hasattr(model, "family"):
        return OutcomeKind.CLASSES
    return OutcomeKind.COUNT if model.family == "count" else OutcomeKind.NUMBER


def shown_classes(model: Any) -> Any:
    """The classes in their declared order, or else sorted. A regressor has None."""
    declared = getattr(model, "class_order_", None)
    return getattr(model, "classes_", None) if declared is None else declared


def labels_of(model: Any) -> "Labels":
    """What a fitted model's labels may be."""
    from tutelage.io.outcomes import Labels

    written = tuple(c for c in model.schema_.measurements if c.name == model.schema_.label)
    if outcome_of(model) == OutcomeKind.TIME:
        times = model._outcome
        labels = Labels(OutcomeKind.TIME, times.causes, written, times.event_column)
        return labels._replace(censored=times.censored or labels.censored)
    return Labels(outcome_of(model), getattr(model, "classes_", None), written)


def with_gating(model: Any, gating: str | None) -> Any:
    """The model with the rule that `--gating` names, if it names one."""
    if gating is not None and gating not in model.gating_rules:
        raise ValueError(f"--gating must be one of {listed(model.gating_rules)} for this model.")
    return model.set_params(gating=gating or model.gating)


def with_reading(model: Any, reading: str | None) -> Any:
    """The model with the reading that `--reading` names, if it names one."""
    if reading is None:
        return model
    require_ability(model, "reading", "--reading")
    if reading not in model.readings:
        raise ValueError(f"--reading must be one of {listed(model.readings)}.")
    return model.set_params(reading=reading)


def require_new_cases(model: Any, X: Any, y: Any, advice: str) -> None:
    """Refuse labelled rows with no ids that the model has taken in before."""
    if repeated := model._repeated_rows(X, y):
        raise ValueError(
            f"The model has already taken in {counted(repeated, 'row')} of these with their "
            f"labels, which would then count twice. {advice}"
        )


def remember_notation(model: Any, training: "TrainingSet", read_options: ReadOptions) -> None:
    """Keep with a fitted model how its columns were written, and what `--missing` named."""
    read = {column.name: column for column in training.columns}
    learned = tuple(
        replace(column, kind=read[column.name].kind, notation=read[column.name].notation)
        if column.kind != "category"
        else column
        for column in model.schema_.columns
    )
    missing, measurements = tuple(read_options.missing or ()), training.measurements
    schema = replace(model.schema_, columns=learned, missing=missing, measurements=measurements)
    model._table = replace(model._table, schema=schema)
    if event := training.labels.event:
        model._table = replace(model._table, outcome=replace(model._outcome, event_column=event))


def read_rows(
    model: Any,
    data: Sequence[Path],
    read_options: ReadOptions,
    task: Sequence[str] | None,
    ignore: Sequence[str] | None,
) -> "Rows":
    """The rows of the files, as a fitted model reads them."""
    import numpy as np

    from tutelage.io.reading import read_tables
    from tutelage.io.rows import is_file_level, match_rows
    from tutelage.preprocessing.tasks import split_path

    adapted = {
        kept.task: {*kept.labelled_ids.tolist(), *kept.unlabelled_ids.tolist()}
        for kept in getattr(model._engine, "adapted", ())
        if kept.task
    }
    markers = [*model.schema_.missing, *(read_options.missing or ())]
    tables = read_tables(data, replace(read_options, missing=markers))
    only = model._table.only_task
    known = [*model.tasks_, *adapted, *filter(None, [only])]
    others = [*(ignore or ()), *filter(None, [labels_of(model).event])]
    rows = replace(match_rows(tables, model.schema_, known, task, others), cases=adapted)
    if rows.levels and only is not None:
        # To a fixed model, a file with no task column is of its task, whatever the file's name.
        X, sizes = rows.X.copy(), [len(table.cells) for table in tables]
        path = split_path(only, len(rows.levels))
        for name, column, own in zip_longest(rows.levels, rows.schema.levels, path, fillvalue=""):
            X[column] = X[column].mask(np.repeat([not t.find(name) for t in tables], sizes), own)
        return replace(rows, X=X)
    for name in rows.levels:
        if not any(table.find(name) for table in tables):
            whose = "each file's rows" if tables[1:] else "its rows"
            kind = "task" if name == rows.levels[-1] else "parent"
            stems = listed(table.stem for table in tables)
            notice(
                f"The model takes a file's name as the {kind} of its rows: here {stems}."
                if is_file_level(name, rows.levels)
                else f"{data[0]} has no column {quoted(name)}, so {whose} are one {kind}, {stems}. "
                f"If another column holds the {kind}s, name it with --task."
            )
    return rows


def require_ability(model: Any, method: str, use: str) -> None:
    """Refuse what only the default model can do."""
    if not hasattr(model, method):
        raise ValueError(f"{use} needs the default model. Fit again without --model cmtmc.")


def note_rows_held(model: Any) -> None:
    if held := model._rows_held():
        notice(f"{held} Until then, guard the file as you guard the data.")


def outline(model: Any) -> dict[str, Any]:
    """What a fitted model knows, for `--json`."""
    schema = model.schema_
    return {
        "model": type(model).__name__,
        "gating": model.gating,
        "reading": getattr(model, "reading", "batch"),
        "holds_rows": model._rows_held() is not None,
        "converged": model.converged_,
        "task_column": schema.task,
        "parent_columns": schema.parents,
        "label_column": schema.label,
        "outcome": outcome_of(model).value,
        "exposure_column": schema.exposure,
        "classes": shown_classes(model),
        "ordered": getattr(model, "class_order_", None) is not None,
        **({"events": model.event_counts_.to_dict()} if hasattr(model, "causes_") else {}),
        "tasks": model.tasks_,
        "features": {column.name: column.kind for column in schema.columns},
    }


def describe(model: Any) -> list[str]:
    """What a fitted model knows, a line each for its tasks, outcome and features."""
    columns = model.schema_.columns
    kinds = defaultdict(list)
    for column in columns:
        kinds[column.kind].append(column.name)
    mix = ", ".join(f"{len(own):,} read as {kind} ({listed(own)})" for kind, own in kinds.items())
    return [
        f"{counted(len(model.tasks_), 'task')}: {listed(model.tasks_)}",
        _describe_outcome(model),
        f"{counted(len(columns), 'feature')}: {mix}",
    ]


def _describe_outcome(model: Any) -> str:
    schema, outcome = model.schema_, outcome_of(model)
    if outcome == OutcomeKind.CLASSES:
        order = "" if model.class_order_ is None else ", in order"
        return f"{counted(len(model.classes_), 'class')}{order}: {listed(shown_classes(model))}"
    if outcome == OutcomeKind.TIME:
        counts = model.event_counts_
        each = ", ".join(f"{count:,.0f} of {quoted(cause)}" for cause, count in counts.items())
        return (
            f"{counted(round(counts.sum()), 'event')} ({each}), with follow-up to "
            f"{model.last_time_:g} in {quoted(schema.label)}, and a {model.link_} link"
        )
    name = f" {quoted(schema.label)}" if schema.label else ""
    exposure = f", with the exposure {quoted(schema.exposure)}" if schema.exposure else ""
    return f"The outcome{name} is a {outcome}{exposure}"
