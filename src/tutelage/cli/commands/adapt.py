"""`tutelage adapt`: a model that has taken in more rows, or is fixed for one task."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import tutelage
from tutelage._files import updating
from tutelage._progress import shown
from tutelage._words import counted, notice, quoted
from tutelage.cli import options
from tutelage.cli.commands.diagnosis import diagnose, show_statuses
from tutelage.cli.models import (
    labels_of,
    note_rows_held,
    read_rows,
    require_ability,
    require_new_cases,
)
from tutelage.cli.outputs import check_outputs, same_file
from tutelage.cli.terminal import say, show_json
from tutelage.io.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd


@options.reads_tables
def adapt(
    model_file: options.ModelFile,
    data: options.Data,
    *,
    output: Annotated[
        Path, Option("--output", "-o", metavar="OUT", help="The model to write. It may be MODEL.")
    ],
    case_id: options.CaseId = None,
    fixed: Annotated[
        bool, Option("--fixed", help="Write a model of DATA's one task, to serve row by row.")
    ] = False,
    task: options.OtherTask = None,
    label: options.OtherLabel = None,
    ignore: options.NotTask = None,
    as_json: options.AsJson = False,
    reading: ReadOptions,
) -> None:
    """Take in DATA's rows, labelled or not, with no refit, and save the model."""
    from tutelage.io.adaptation import read_cases, require_tasks, some_labels

    check_outputs(data, model=output)
    if fixed and same_file(model_file, output):
        raise ValueError(
            f"A fixed model serves one task, so the general model in {output} would be lost. "
            "Choose another output."
        )
    with updating(output) as require_unchanged, shown():
        model = tutelage.load(model_file)
        require_ability(model, "adapt", "Adapting")
        spare = [*(ignore or ()), *filter(None, [case_id, label])]
        rows = read_rows(model, data, reading, task, spare)
        require_tasks(rows)
        y = some_labels(rows, labels_of(model), label)
        if len(y) and not case_id:
            advice = "Give only the new rows or, if they are other cases, name their ids with --id."
            require_new_cases(model, rows.X.loc[y.index], y, advice)
        model = _adapted(model, rows.X, y, read_cases(rows, case_id) if case_id else None)
        if fixed:
            model = model.for_task(rows.X)
        tasks = diagnose(model, rows.X)
        require_unchanged()
        model.save(output)
    note_rows_held(model)
    if len(y) == len(rows.X) and any(task["status"] == "novel" for task in tasks):
        notice(
            "Novelty is judged on these rows alone, and rows that `suggest` chose are often "
            "unusual. To judge the task, give all its rows to `inspect`."
        )
    if as_json:
        taken = {"rows": len(rows.X), "labels": len(y), "fixed": fixed}
        show_json({**taken, "output": output, "tasks": tasks})
        return
    show_statuses(tasks)
    purpose = f", fixed for the task {quoted(tasks[0]['task'])}" if fixed else ""
    say(f"Took in {counted(len(rows.X), 'row')}, {len(y):,} with a label. Wrote {output}{purpose}")


def _adapted(model: Any, X: "pd.DataFrame", y: "pd.Series", ids: "pd.Series | None") -> Any:
    for rows, labels in ((y.index, y), (X.index.difference(y.index), None)):
        if len(rows):
            model = model.adapt(X.loc[rows], labels, ids=None if ids is None else ids[rows])
    return model
