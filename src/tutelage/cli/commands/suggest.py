"""`tutelage suggest`: a sheet of the rows most worth labelling."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import tutelage
from tutelage._limits import SUGGESTED_ROWS
from tutelage._progress import shown
from tutelage._words import counted, notice, quoted
from tutelage.cli import options
from tutelage.cli.models import labels_of, read_rows, require_ability
from tutelage.cli.outputs import check_outputs
from tutelage.cli.terminal import say, show_json
from tutelage.io.options import ReadOptions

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
    reading: ReadOptions,
) -> None:
    """Choose the rows of each task whose labels would help most. Adapt reads them back."""
    from tutelage.io.adaptation import label_column, read_cases, require_tasks
    from tutelage.io.writing import is_typed, write_table

    check_outputs([model_file, *data], table=output)
    model = tutelage.load(model_file)
    require_ability(model, "suggest", "Suggesting rows")
    with shown():
        spare = [*(ignore or ()), *filter(None, [case_id, label])]
        rows = read_rows(model, data, reading, task, spare)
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
