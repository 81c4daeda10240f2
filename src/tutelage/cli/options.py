"""The arguments and flags that several commands share."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from tutelage.io import DateOrder, DecimalMark, OutcomeKind, ReadOptions


class ModelName(StrEnum):
    META_GP = "meta-gp"
    CMTMC = "cmtmc"


def _column(text: str, *names: str) -> Any:
    return Option(*names, metavar="COL", help=text, show_default=False)


def _reading(text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, show_default=False, rich_help_panel="Reading files", **more)


def _inside_0_and_1(value: float) -> float:
    if not 0 < value < 1:
        raise BadParameter(f"it must lie strictly between 0 and 1, as 0.9 does, not {value:g}.")
    return value


DATA_HELP = (
    "CSV, TSV, xlsx, Parquet, Stata, SPSS or SAS files, or a folder of Parquet files. A file with "
    "no task column is one task."
)

Data = Annotated[list[Path], Argument(metavar="DATA", help=DATA_HELP, show_default=False)]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file written by fit.")]
Task = Annotated[
    list[str] | None,
    _column("The column of each row's site or group. Repeat it for nested ones, outermost first."),
]
Label = Annotated[str | None, _column("The column that holds each row's class, number or count.")]
Time = Annotated[str | None, _column("In place of --label: how long each row was followed.")]
Event = Annotated[str | None, _column("With --time: 1 or a cause for an event, and 0 if censored.")]
Censored = Annotated[
    str | None, Option(metavar="VALUE", help="The event that marks a censored row, if not 0.")
]
Horizon = Annotated[
    float | None, Option("--at", metavar="T", help="Score the risks of an event by this time.")
]
Outcome = Annotated[
    OutcomeKind | None,
    Option(
        help="What the label is. By default classes, unless it is plainly a measurement.",
        show_default=False,
    ),
]
Exposure = Annotated[str | None, _column("The column that multiplies each mean, such as years.")]
Classes = Annotated[
    str | None,
    Option(
        metavar="A,B,C", help="The label's classes, from lowest to highest, if they have an order."
    ),
]
Weight = Annotated[str | None, _column("The column of weights: k means k copies of the row.")]
OtherTask = Annotated[
    list[str] | None,
    _column("The task column, if it had another name at fit. Repeatable."),
]
OtherLabel = Annotated[str | None, _column("The label column, if it had another name at fit.")]
Ignore = Annotated[list[str] | None, _column("Leave out a column, such as an id. Repeatable.")]
NotTask = Annotated[list[str] | None, _column("Do not take this column for the task column.")]
CaseId = Annotated[str | None, _column("The column that says which case a row is.", "--id")]
Category = Annotated[list[str] | None, _column("Read a column as categories. Repeatable.")]
Model = Annotated[ModelName, Option(help="The default model, or the published one.")]
Gating = Annotated[
    str | None, Option(metavar="RULE", help="How experts are mixed, if not the model's default.")
]
Coverage = Annotated[
    float, Option(metavar="P", callback=_inside_0_and_1, help="The chance that an interval holds.")
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="The random seed.")]
Jobs = Annotated[int, Option(metavar="N", help="Parallel workers; -1 for all cores.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on the Dask cluster with this scheduler.")
]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Report = Annotated[
    Path | None, Option(metavar="FILE.html", help="Write one self-contained page with plots.")
]
OUTPUT_HELP = "The table to write: .csv, .tsv, .xlsx or .parquet."
Output = Annotated[Path, Option("--output", "-o", metavar="OUT", help=OUTPUT_HELP)]
Escape = Annotated[
    bool, Option(help="In CSV, put an apostrophe before text that would run as a formula.")
]

_READING = {
    "sheet": Annotated[str | None, _reading("The workbook's sheet.", metavar="NAME")],
    "header_row": Annotated[int | None, _reading("The row of column names.", min=1, metavar="N")],
    "encoding": Annotated[str | None, _reading("Such as cp1251 or shift_jis.", metavar="NAME")],
    "decimal": Annotated[DecimalMark | None, _reading("The decimal mark.")],
    "dates": Annotated[DateOrder | None, _reading("How to read 01/02/2024.")],
    "missing": Annotated[
        list[str] | None, _reading("What marks a missing cell. Repeatable.", metavar="TEXT")
    ],
    "match_case": Annotated[
        bool, _reading("Keep apart values that differ only in letter case.", "--match-case")
    ],
}


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags for reading files, gathered into its argument `read_options`."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        read_options = ReadOptions(**{name: arguments.pop(name) for name in _READING})
        command(**arguments, read_options=read_options)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "read_options"]
    flags = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=getattr(ReadOptions, name),
            annotation=flag,
        )
        for name, flag in _READING.items()
    ]
    run.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *flags)}
    return run
