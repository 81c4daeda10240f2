"""`tutelage lesson`: the rows that teach each task of a model, or a common learner."""

import math
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Context, Option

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

    from tutelage.io.table import Table
    from tutelage.io.training_set import Roles
    from tutelage.report import TaskLesson
    from tutelage.teaching import Lesson


class Start(StrEnum):
    BLANK = "blank"
    POPULATION = "population"


class LearnerName(StrEnum):
    LOGISTIC = "logistic"
    RIDGE = "ridge"
    SVM = "svm"
    KNN = "knn"
    TREE = "tree"
    FOREST = "forest"
    LDA = "lda"
    NAIVE_BAYES = "naive-bayes"


def _for_learner(text: str, **more: Any) -> Any:
    return Option(help=text, rich_help_panel="Teaching a common learner", **more)


_LEARNER_FLAGS = "max_error scoring held_out time_limit outcome category seed jobs"


@options.reads_tables
def lesson(
    context: Context,
    first: Annotated[
        Path,
        Argument(metavar="MODEL", help="A file written by fit. Leave it out with --learner."),
    ],
    data: Annotated[list[Path] | None, Argument(metavar="DATA", help=options.DATA_HELP)] = None,
    *,
    size: Annotated[int, Option(min=1, metavar="N", help="Rows to choose, for each task.")] = 20,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="OUT", help=options.OUTPUT_HELP)
    ] = None,
    start: Annotated[
        Start, Option(help="What the student knows first: nothing, or how tasks usually behave.")
    ] = Start.BLANK,
    task: options.OtherTask = None,
    label: Annotated[
        str | None, Option(metavar="COL", help="The label column, if MODEL does not know it.")
    ] = None,
    ignore: options.Ignore = None,
    learner: Annotated[
        LearnerName | None, _for_learner("Teach this, in place of MODEL.", case_sensitive=False)
    ] = None,
    max_error: Annotated[
        float | None, _for_learner("Find the fewest rows that reach this error.", metavar="E")
    ] = None,
    scoring: Annotated[
        str | None, _for_learner("A scikit-learn score, such as balanced_accuracy.", metavar="NAME")
    ] = None,
    held_out: Annotated[float, _for_learner("The share kept from the search.", metavar="P")] = 0.25,
    time_limit: Annotated[float, _for_learner("Seconds to search for.", metavar="S")] = 60,
    outcome: options.Outcome = None,
    category: options.Category = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = 1,
    escape: options.Escape = True,
    report: options.Report = None,
    as_json: options.AsJson = False,
    reading: ReadOptions,
) -> None:
    """Choose the labelled rows that best teach each task of DATA, or a common learner."""
    import pandas as pd

    from tutelage.io.training_set import Roles
    from tutelage.io.writing import is_typed, with_columns, write_table

    files, typed = [first, *(data or [])], output is not None and is_typed(output)
    _check_flags(context)
    check_outputs(files, table=output, report=report)
    with shown():
        if learner is None:
            result = _of_model(files, reading, typed, task, label, ignore, size, start)
        else:
            roles = Roles(task, str(label), ignore or (), category or (), outcome, None, None)
            teach = partial(
                tutelage.teach_estimator,
                size=size if max_error is None else None,
                max_error=max_error,
                scoring=scoring,
                held_out=held_out,
                time_limit=time_limit,
                n_jobs=jobs,
                random_state=seed,
            )
            result = _of_learner(learner.value, files, reading, typed, roles, teach)
        page = result.page() if report else ""
    added = pd.concat(pd.DataFrame(steps(one)) for one in result.lessons).to_dict("list")
    frame = with_columns(result.rows, added)
    if output:
        write_table(frame, output, escape=escape, like=result.like)
    if report:
        write_page(page, report)
    if as_json:
        show_json({"rows": len(frame), "output": output, **result.record})
        return
    result.show()
    if output:
        say(f"Wrote {counted(len(frame), 'row')} to {output}")
    else:
        _show_rows(frame)
    if report:
        say(f"Wrote {report}")


class _Result(NamedTuple):
    lessons: Sequence["Lesson"]
    rows: "pd.DataFrame"  # of all the lessons, as the files have them
    like: "Table"
    record: dict[str, Any]
    show: Callable[[], None]
    page: Callable[[], str]


def _show_rows(frame: "pd.DataFrame") -> None:
    """The first rows, with their first columns and their last, where a label usually is."""
    width = frame.shape[1]
    part = frame.iloc[:MOST_ROWS, [k for k in range(width) if k < 5 or k >= width - 3]]
    say(
        "The chosen rows:"
        if part.shape == frame.shape
        else "The chosen rows in part; -o writes all:"
    )
    show_table(list(part), part.astype(object).where(part.notna(), None).to_numpy().tolist())


def _check_flags(context: Context) -> None:
    flags = context.params
    given = {
        name
        for name in flags
        if getattr(context.get_parameter_source(name), "name", "") != "DEFAULT"
    }
    if flags["learner"] is None:
        if not flags["data"]:
            raise ValueError("Give MODEL and then DATA, or DATA with --learner and --label.")
        if stray := [name for name in _LEARNER_FLAGS.split() if name in given]:
            raise ValueError(f"--{stray[0].replace('_', '-')} needs --learner, in place of MODEL.")
    elif "start" in given or Path(flags["first"]).suffix.lower() == ".tutelage":
        raise ValueError("--learner takes the place of MODEL and --start. Leave those out.")
    elif flags["label"] is None:
        raise ValueError("--learner needs --label, the column to be learned.")
    elif given >= {"size", "max_error"}:
        raise ValueError("--max-error finds the size by itself. Leave out --size.")


def _of_learner(
    name: str, data: list[Path], reading: ReadOptions, typed: bool, roles: "Roles", teach: Any
) -> _Result:
    from tutelage.cli.teach import estimators
    from tutelage.io.reading import read_tables
    from tutelage.report import estimator_lesson_page

    estimator, rows, y = estimators.read_problem(name, read_tables(data, reading), roles)
    chosen = teach(estimator, estimators.encoded(rows), y)
    written = rows.as_written(typed).iloc[chosen.indices]
    record = {"learner": name, **estimators.record(chosen)}
    page = partial(estimator_lesson_page, chosen, written, learner=name, name=title(data))
    return _Result(
        [chosen], written, rows.tables[0], record, partial(estimators.show, chosen), page
    )


def _of_model(
    files: list[Path],
    reading: ReadOptions,
    typed: bool,
    task: list[str] | None,
    label: str | None,
    ignore: list[str] | None,
    size: int,
    start: Start,
) -> _Result:
    import pandas as pd

    from tutelage.report import lessons_page

    model, data = tutelage.load(files[0]), files[1:]
    require_ability(model, "lesson", "A lesson")
    rows = read_rows(model, data, reading, task, ignore)
    X, y = rows.labelled(labels_of(model), label)
    written = rows.as_written(typed)
    taught = [
        _teach(model, name, X.loc[pool], y.loc[pool], written, size, start.value)
        for name, pool in track(_pools(X, model.schema_.levels, size), "Choosing lessons")
    ]
    return _Result(
        [one.lesson for one in taught],
        pd.concat(one.rows for one in taught),
        rows.tables[0],
        {"tasks": list(map(_record, taught))},
        partial(_show, taught),
        partial(lessons_page, taught, name=title(data)),
    )


def steps(lesson: "Lesson") -> dict[str, Any]:
    """The columns that `lesson` adds."""
    losses = [loss if math.isfinite(loss) else math.nan for loss in lesson.losses]
    return {"step": range(1, lesson.size + 1), "loss": losses}


def _pools(X: "pd.DataFrame", levels: tuple[str, ...], size: int) -> list[tuple[str, "pd.Index"]]:
    """Each task with the index of its rows."""
    from tutelage.preprocessing.tasks import read_task_ids

    pools, column = [], levels[-1] if levels else None
    for task, positions in read_task_ids(X, levels).groups():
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
