"""`tutelage predict`: the input rows, with a prediction and its probabilities or interval."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import tutelage
from tutelage._progress import shown
from tutelage._words import counted
from tutelage.cli import options
from tutelage.cli.commands.added_columns import Wanted, find_class, predictions, reasons
from tutelage.cli.commands.diagnosis import diagnose, show_statuses
from tutelage.cli.models import (
    labels_of,
    read_rows,
    require_ability,
    require_new_cases,
    with_gating,
    with_reading,
)
from tutelage.cli.outputs import check_outputs
from tutelage.cli.terminal import say, show_json
from tutelage.distributed.client import workers
from tutelage.io.options import ReadOptions

if TYPE_CHECKING:
    from tutelage.io.rows import Rows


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
    together: Annotated[
        str | None,
        Option(
            "--reading",
            metavar="HOW",
            help="single: each row stands alone. batch: a new task's rows are read together.",
        ),
    ] = None,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    escape: options.Escape = True,
    as_json: options.AsJson = False,
    reading: ReadOptions,
) -> None:
    """Predict rows of known and new tasks, and say which tasks are novel."""
    from tutelage.io.writing import check_format, is_typed, with_columns, write_table

    check_outputs([model_file, *data, *(labelled or ())], table=output)
    model = with_reading(with_gating(tutelage.load(model_file), gating), together)
    wanted = Wanted(coverage, intervals, explain, threshold, find_class(model, positive), at or ())
    wanted.check(model)
    if labelled:
        require_ability(model, "adapt", "--labelled")
    with workers(jobs, scheduler) as n_jobs, shown():
        rows = read_rows(model, data, reading, task, ignore)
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
    from tutelage.io.adaptation import labels_for
    from tutelage.io.reading import read_tables

    given = {file.resolve(): file for file in files}
    already = {table.path.resolve(): table for table in rows.tables}
    others = [file for path, file in given.items() if path not in already]
    tables = [table for path, table in already.items() if path in given]
    tables += read_tables(others, rows.tables[0].options)
    X, y = labels_for(rows, tables, labels_of(model), label, ignore)
    require_new_cases(model, X, y, "Leave them out of --labelled.")
    return model.adapt(X, y)
