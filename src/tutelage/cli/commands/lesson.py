"""`tutelage lesson`: the rows that teach each task."""

from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import tutelage
from tutelage._progress import shown, track
from tutelage._words import counted, listed, notice, quoted
from tutelage.cli import options
from tutelage.cli.models import labels_of, read_rows, require_ability
from tutelage.cli.outputs import check_outputs, title, write_page
from tutelage.cli.terminal import MOST_ROWS, say, show_json, show_table
from tutelage.io.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from tutelage.report import TaskLesson
    from tutelage.teaching.lesson import Lesson


class Start(StrEnum):
    BLANK = "blank"
    POPULATION = "population"


@options.reads_tables
def lesson(
    model_file: options.ModelFile,
    data: options.Data,
    *,
    size: Annotated[int, Option(min=1, metavar="N", help="Rows to choose from each task.")] = 20,
    output: options.Output,
    start: Annotated[
        Start, Option(help="What the student knows first: nothing, or how tasks usually behave.")
    ] = Start.BLANK,
    task: options.OtherTask = None,
    label: options.OtherLabel = None,
    ignore: options.NotTask = None,
    escape: options.Escape = True,
    report: options.Report = None,
    as_json: options.AsJson = False,
    reading: ReadOptions,
) -> None:
    """Choose the labelled rows that best teach each task of DATA."""
    import pandas as pd

    from tutelage.io.writing import is_typed, with_columns, write_table
    from tutelage.report import lessons_page

    check_outputs([model_file, *data], table=output, report=report)
    model = tutelage.load(model_file)
    require_ability(model, "lesson", "A lesson")
    with shown():
        rows = read_rows(model, data, reading, task, ignore)
        X, y = rows.labelled(labels_of(model), label)
        written = rows.as_written(is_typed(output))
        taught = [
            _teach(model, name, X.loc[pool], y.loc[pool], written, size, start.value)
            for name, pool in track(_pools(X, model.schema_.task, size), "Choosing lessons")
        ]
        page = lessons_page(taught, name=title(data)) if report else ""
    added = pd.concat(pd.DataFrame(steps(one.lesson)) for one in taught).to_dict("list")
    frame = with_columns(pd.concat(one.rows for one in taught), added)
    write_table(frame, output, escape=escape, like=rows.tables[0])
    if report:
        write_page(page, report)
    if as_json:
        show_json({"rows": len(frame), "output": output, "tasks": list(map(_record, taught))})
    else:
        _show(taught)
        say(f"Wrote {counted(len(frame), 'row')} to {output}")
        if report:
            say(f"Wrote {report}")


def steps(lesson: "Lesson") -> dict[str, Any]:
    """The columns that `lesson` adds."""
    return {"step": range(1, lesson.size + 1), "loss": lesson.losses}


def _pools(X: "pd.DataFrame", column: str | None, size: int) -> list[tuple[str, "pd.Index"]]:
    """Each task with the index of its rows."""
    from tutelage.preprocessing.tasks import read_task_ids

    pools = []
    for task, positions in read_task_ids(X, column).groups():
        if task is None:
            notice(f"Left out {counted(len(positions), 'row')} with no id in {quoted(column)}.")
        else:
            pools.append((task, X.index[positions]))
    if not pools:
        raise ValueError(f"No labelled row names its task. Fill in the column {quoted(column)}.")
    if small := [task for task, pool in pools if len(pool) < size]:
        notice(f"Fewer than {size:,} rows have a label in {listed(small)}, so all are taken.")
    return pools


def _teach(
    model: Any,
    task: str,
    X: "pd.DataFrame",
    y: "pd.Series",
    written: "pd.DataFrame",
    size: int,
    start: str,
) -> "TaskLesson":
    from tutelage.models.meta_gp.lessons import random_losses
    from tutelage.report import TaskLesson

    chosen = model.lesson(X, y, size=min(size, len(X)), start=start)
    baseline = random_losses(model._lesson_scorer(X, y, chosen.size, start), chosen.size)
    return TaskLesson(task, chosen, written.loc[X.index[chosen.indices]], baseline)


def _record(taught: "TaskLesson") -> dict[str, Any]:
    return {
        "task": taught.task,
        "size": taught.lesson.size,
        "loss": taught.lesson.loss,
        "random_loss": taught.random_loss,
        "indices": taught.rows.index,
        "losses": taught.lesson.losses,
    }


def _show(taught: Sequence["TaskLesson"]) -> None:
    rows = [(one.task, one.lesson.size, one.lesson.loss, one.random_loss) for one in taught]
    say("How far a student ends from the model (mean KL divergence), by the rows that it saw:")
    show_table(["task", "rows", "chosen", "random"], rows, digits=4, most=MOST_ROWS)
