"""`tutelage suggest` and `adapt`: the rows most worth labelling, and a model that takes them in."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import tutelage
from tutelage._files import updating
from tutelage._limits import SUGGESTED_ROWS
from tutelage._progress import shown
from tutelage._words import counted, notice, quoted
from tutelage.cli import options
from tutelage.cli.inspect import diagnose, show_statuses
from tutelage.cli.models import (
    labels_of,
    note_rows_held,
    read_rows,
    require_ability,
    require_new_cases,
)
from tutelage.cli.output import check_outputs, same_file, say, show_json
from tutelage.io import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from tutelage.io.rows import Rows


@options.reads_tables
def suggest(
    model_file: options.ModelFile,
    data: options.Data,
    *,
    size: Annotated[
        int, Option(min=1, max=SUGGESTED_ROWS, metavar="N", help="Rows to choose from each task.")
    ] = 20,
    output: options.Output,
    case_id: options.CaseId = None,
    task: options.OtherTask = None,
    label: options.OtherLabel = None,
    ignore: options.NotTask = None,
    escape: options.Escape = True,
    as_json: options.AsJson = False,
    read_options: ReadOptions,
) -> None:
    """Choose the rows of each task whose labels would help most. Adapt reads them back."""
    from tutelage.io.rows import label_column, read_cases, require_tasks
    from tutelage.io.writing import is_typed, write_table

    check_outputs([model_file, *data], table=output)
    model = tutelage.load(model_file)
    require_ability(model, "suggest", "Suggesting rows")
    with shown():
        spare = [*(ignore or ()), *filter(None, [case_id, label])]
        rows = read_rows(model, data, read_options, task, spare)
        require_tasks(rows)
        ids = read_cases(rows, case_id) if case_id else None
        chosen = model.suggest(rows.X, size, ids=ids)
    label = label_column(rows, label)
    sheet = _to_fill_in(rows, label, typed=is_typed(output)).iloc[chosen]
    if event := labels_of(model).event:
        sheet = sheet.assign(**{rows.tables[0].find(event) or event: ""})
    wanted = " and ".join(map(quoted, filter(None, [label, event])))
    write_table(sheet, output, escape=escape, like=rows.tables[0])
    if as_json:
        show_json({"rows": len(sheet), "output": output, "positions": chosen})
    else:
        say(
            f"Wrote {counted(len(sheet), 'row')} to {output}, each task's most useful first.",
            f"Fill in {wanted}, and give the file to tutelage adapt.",
        )


def _to_fill_in(rows: "Rows", label: str, *, typed: bool) -> "pd.DataFrame":
    """The users' rows, with no label. Each names its task, which a file's name can no longer do."""
    from tutelage.io.table import TEXT

    sheet = rows.as_written(typed)
    for level, ids in reversed(rows.ids.items()):
        if len(rows.tables) == 1 and rows.tables[0].find(level) is None:
            sheet.insert(0, level, ids)
    found = [(table, name) for table in rows.tables if (name := table.find(label))]
    if filled := sum(int((table.text(name) != "").sum()) for table, name in found):
        notice(
            f"{quoted(label)} is filled in for {counted(filled, 'row')}, which suggest does not "
            "read. If the model has not had those labels, give them to tutelage adapt first."
        )
    name = found[0][1] if found else label
    return sheet.assign(**{name: None}).astype({name: TEXT})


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
    read_options: ReadOptions,
) -> None:
    """Take in DATA's rows, labelled or not, with no refit, and save the model."""
    from tutelage.io.rows import read_cases, require_tasks, some_labels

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
        rows = read_rows(model, data, read_options, task, spare)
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
