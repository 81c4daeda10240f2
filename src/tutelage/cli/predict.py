"""`tutelage predict`: the input rows, with a prediction and its probabilities or interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import tutelage
from tutelage._progress import shown
from tutelage._words import NO_ID_NAME, counted, listed, notice, quoted
from tutelage.cli import options
from tutelage.cli.inspect import diagnose, show_statuses
from tutelage.cli.models import (
    labels_of,
    outcome_of,
    read_rows,
    require_ability,
    require_new_cases,
    shown_classes,
    with_gating,
    with_reading,
)
from tutelage.cli.output import check_outputs, say, show_json
from tutelage.distributed import workers
from tutelage.io import OutcomeKind, ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from tutelage.io.rows import Rows


REASONS = 3


@options.reads_tables
def predict(
    model_file: options.ModelFile,
    data: options.Data,
    *,
    output: options.Output,
    labelled: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Adapt first to this file's labelled rows. It may be DATA."),
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Add the three strongest reasons to each row.")
    ] = False,
    intervals: Annotated[
        bool, Option("--intervals", help="Add an interval for each probability or risk.")
    ] = False,
    threshold: Annotated[
        float | None,
        Option(metavar="P", help="Predict the positive class from this probability."),
    ] = None,
    positive: Annotated[
        str | None,
        Option(metavar="CLASS", help="The class that --threshold and --explain are for."),
    ] = None,
    at: Annotated[
        list[float] | None,
        Option(metavar="T", help="Give the risk of an event by this time. Repeatable."),
    ] = None,
    coverage: options.Coverage = 0.9,
    task: options.OtherTask = None,
    label: options.OtherLabel = None,
    ignore: options.NotTask = None,
    gating: options.Gating = None,
    reading: Annotated[
        str | None,
        Option(
            metavar="HOW",
            help="single: each row stands alone. batch: a new task's rows are read together.",
        ),
    ] = None,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    escape: options.Escape = True,
    as_json: options.AsJson = False,
    read_options: ReadOptions,
) -> None:
    """Predict rows of known and new tasks, and say which tasks are novel."""
    from tutelage.io.writing import check_format, is_typed, with_columns, write_table

    check_outputs([model_file, *data, *(labelled or ())], table=output)
    model = with_reading(with_gating(tutelage.load(model_file), gating), reading)
    wanted = Wanted(coverage, intervals, explain, threshold, _position(model, positive), at or ())
    wanted.check(model)
    if labelled:
        require_ability(model, "adapt", "--labelled")
    with workers(jobs, scheduler) as n_jobs, shown():
        rows = read_rows(model, data, read_options, task, ignore)
        check_format(output, len(rows.X))
        if labelled:
            model = _adapted(model, rows, labelled, label, ignore or ())
        if "n_jobs" in model.get_params():
            model.set_params(n_jobs=n_jobs)
        added = predictions(model, rows.X, wanted)
        if explain:
            added |= reasons(model, rows, added.get("prediction"), wanted.positive)
        tasks = diagnose(model, rows.X)
    frame = with_columns(rows.as_written(is_typed(output)), added)
    write_table(frame, output, escape=escape, like=rows.tables[0])
    if as_json:
        show_json({"rows": len(frame), "output": output, "tasks": tasks})
    else:
        show_statuses(tasks)
        say(f"Wrote {counted(len(frame), 'row')} to {output}")


def _adapted(
    model: Any, rows: "Rows", files: Sequence[Path], label: str | None, ignore: Sequence[str]
) -> Any:
    from tutelage.io.reading import read_tables
    from tutelage.io.rows import labels_for

    given = {file.resolve(): file for file in files}
    already = {table.path.resolve(): table for table in rows.tables}
    others = [file for path, file in given.items() if path not in already]
    tables = [table for path, table in already.items() if path in given]
    tables += read_tables(others, rows.tables[0].options)
    X, y = labels_for(rows, tables, labels_of(model), label, ignore)
    require_new_cases(model, X, y, "Leave them out of --labelled.")
    return model.adapt(X, y)


@dataclass(frozen=True)
class Wanted:
    """What the flags ask for. The positive class is a position among the model's classes."""

    coverage: float = 0.9
    intervals: bool = False
    explain: bool = False
    threshold: float | None = None
    positive: int | None = None
    times: Sequence[float] = ()

    def check(self, model: Any) -> None:
        if self.times and outcome_of(model) != OutcomeKind.TIME:
            raise ValueError("--at is for a model of the time to an event. Leave it out.")
        if self.intervals:
            require_ability(model, "explain", "--intervals")
        if self.explain:
            require_ability(model, "explain", "--explain")
        if self.positive is not None and self.threshold is None and not self.explain:
            raise ValueError("--positive goes with --threshold or --explain. Give one of them.")
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise ValueError(f"--threshold must lie from 0 to 1, not {self.threshold}.")
        if self.threshold is None or self.positive is not None:
            return
        classes = _classes(model, "--threshold")
        if len(classes) > 2:
            raise ValueError(f"Say which class --threshold is for: --positive {listed(classes)}.")
        notice(f"--threshold is for {quoted(classes[1])}. --positive names the other class.")


def _position(model: Any, text: str | None) -> int | None:
    """Of the class that `--positive` spells."""
    from tutelage.io.outcomes import find_class

    if text is None:
        return None
    classes = _classes(model, "--positive")
    return classes.index(find_class(text, classes))


def predictions(model: Any, X: "pd.DataFrame", wanted: Wanted | None = None) -> dict[str, Any]:
    wanted = wanted or Wanted()
    if (outcome := outcome_of(model)) == OutcomeKind.TIME:
        return _risks(model, X, wanted)
    if outcome != OutcomeKind.CLASSES:
        ends = model.predict_interval(X, wanted.coverage)
        lower, upper = ends.astype(int if outcome == OutcomeKind.COUNT else float).T
        return {"prediction": model.predict(X), "lower": lower, "upper": upper}
    probabilities = model.predict_proba(X)
    added = {"prediction": model.classes_[_decided(probabilities, wanted)]}
    ends = model.predict_proba_interval(X, wanted.coverage) if wanted.intervals else None
    for name in shown_classes(model):
        k = list(model.classes_).index(name)
        added[f"p_{name}"] = probabilities[:, k]
        if ends is not None:
            added[f"low_{name}"], added[f"high_{name}"] = ends[:, k].T
    return added


def _risks(model: Any, X: "pd.DataFrame", wanted: Wanted) -> dict[str, Any]:
    """Of any event and, where causes compete, of each."""
    times, added = list(wanted.times or [model.horizon_]), {}
    for cause in (None, *(model.causes_ if len(model.causes_) > 1 else ())):
        risks = model.predict_risk(X, times, cause=cause)
        if wanted.intervals:
            ends = model.predict_risk_interval(X, times, wanted.coverage, cause=cause)
        for k, time in enumerate(times):
            name = f"{time:.10g}" if cause is None else f"{cause}_{time:.10g}"
            added[f"risk_{name}"] = risks[:, k]
            if wanted.intervals:
                added[f"low_{name}"], added[f"high_{name}"] = ends[:, k].T
    return added


def reasons(model: Any, rows: "Rows", predicted: Any, positive: int | None) -> dict[str, Any]:
    """Each row's weightiest columns, its task among them, with the cell and what it adds."""
    import numpy as np

    label = None
    if outcome_of(model) == OutcomeKind.CLASSES:
        label = predicted if positive is None else model.classes_[positive]
        of = "each row's predicted class" if positive is None else quoted(str(label))
        notice(f"A reason's effect is on the log odds of {of}.")
    elif outcome_of(model) == OutcomeKind.TIME:
        notice(f"A reason's effect is on the log odds of any event by {model.horizon_:g}.")
    names = [*(column.name for column in rows.schema.columns), *rows.schema.levels]
    effects = model.explain(rows.X, label=label).to_numpy()[:, : len(names)]
    weightiest = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :REASONS]
    texts = np.empty(weightiest.shape, dtype=object)
    for column in np.unique(weightiest):
        at = np.nonzero(weightiest == column)
        texts[at] = _cells(rows, names[column]).to_numpy(object)[at[0]]
    added = {}
    for rank, columns in enumerate(weightiest.T):
        added[f"reason_{rank + 1}"] = texts[:, rank]
        added[f"effect_{rank + 1}"] = effects[np.arange(len(effects)), columns]
    return added


def _cells(rows: "Rows", name: str) -> "pd.Series":
    from tutelage.io.table import joined_text, parts_of

    if name in rows.schema.levels:
        return f"{rows.levels[rows.schema.levels.index(name)]} = " + rows.X[name].fillna(NO_ID_NAME)
    cells = joined_text(parts_of(rows.tables, name))
    return (f"{name} = " + cells).mask(cells == "", f"{name} is empty")


def _decided(probabilities: Any, wanted: Wanted) -> Any:
    """The positive class from the threshold up, and otherwise the most probable of the rest."""
    if wanted.threshold is None:
        return probabilities.argmax(axis=1)
    positive = 1 if wanted.positive is None else wanted.positive
    scores = probabilities.copy()
    scores[:, positive] = 3.0 * (probabilities[:, positive] >= wanted.threshold) - 1
    return scores.argmax(axis=1)


def _classes(model: Any, flag: str) -> list[str]:
    if (outcome := outcome_of(model)) != OutcomeKind.CLASSES:
        raise ValueError(f"{flag} is for classes, but this model predicts a {outcome}.")
    return [str(name) for name in model.classes_]
