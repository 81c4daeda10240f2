"""`tutelage teach` and `lesson`: a teaching problem from a file, or from a table's rows.

The modules beneath do their work, and load only when one of them runs.
"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from tutelage._progress import shown
from tutelage._words import counted
from tutelage.cli import options
from tutelage.cli.output import check_outputs, say, show_json, write_page
from tutelage.io import ReadOptions

SPEC_HELP = "A TOML file that gives the learner, its prior, the target and the effort."
_LEARNER_FLAGS = "max_error scoring held_out time_limit outcome category seed jobs"
Output = Annotated[Path | None, Option("--output", "-o", metavar="OUT", help=options.OUTPUT_HELP)]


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


@options.reads_tables
def teach(
    spec_file: Annotated[Path, Argument(metavar="SPEC.toml", help=SPEC_HELP, show_default=False)],
    *,
    output: Output = None,
    seed: options.Seed = 0,
    escape: options.Escape = True,
    report: options.Report = None,
    as_json: options.AsJson = False,
    read_options: ReadOptions,
) -> None:
    """Find the cheapest examples that bring a learner, or a class, to a target."""
    from tutelage.cli.teach.run import page_of, pool_path, record, show, solve
    from tutelage.cli.teach.spec import read_spec
    from tutelage.io.writing import is_typed

    spec = read_spec(spec_file)
    check_outputs([spec_file, pool_path(spec_file, spec)], table=output, report=report)
    solved = solve(spec_file, spec, read_options, seed)
    rows = solved.rows(is_typed(output)) if output else ()
    page = page_of(solved, spec_file.name) if report else ""
    _deliver(rows, solved.setting.table, output, escape, page, report)
    if as_json:
        show_json({**record(solved), "output": output})
    else:
        show(solved)
        _say_written(len(rows), output, report)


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
    output: Output = None,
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
    read_options: ReadOptions,
) -> None:
    """Choose the labelled rows that best teach each task of DATA, or a common learner."""
    from tutelage.cli.teach import lessons
    from tutelage.io.training_set import Roles
    from tutelage.io.writing import is_typed

    files, typed = [first, *(data or [])], output is not None and is_typed(output)
    _check_flags(context)
    check_outputs(files, table=output, report=report)
    roles = Roles(task, label or "", ignore or (), category or (), outcome)
    result: lessons.OfModel | lessons.OfLearner
    with shown():
        if learner is None:
            result = lessons.OfModel(files, read_options, roles, typed, size, start.value)
        else:
            search = {
                "size": size if max_error is None else None,
                "max_error": max_error,
                "scoring": scoring,
                "held_out": held_out,
                "time_limit": time_limit,
                "n_jobs": jobs,
                "random_state": seed,
            }
            result = lessons.OfLearner(files, read_options, roles, typed, learner.value, search)
        page = result.page() if report else ""
    _deliver(result.rows, result.like, output, escape, page, report)
    if as_json:
        show_json({"rows": len(result.rows), "output": output, **result.record()})
        return
    result.show()
    if not output:
        lessons.show_rows(result.rows)
    _say_written(len(result.rows), output, report)


def _deliver(
    rows: Any, like: Any, output: Path | None, escape: bool, page: str, report: Path | None
) -> None:
    from tutelage.io.writing import write_table

    if output:
        write_table(rows, output, escape=escape, like=like)
    if report:
        write_page(page, report)


def _say_written(rows: int, output: Path | None, report: Path | None) -> None:
    if output:
        say(f"Wrote {counted(rows, 'row')} to {output}")
    if report:
        say(f"Wrote {report}")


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
