"""`tutelage evaluate`, `validate` and `combine`: how a model does on rows that it has not seen."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import tutelage
from tutelage._progress import shown
from tutelage.cli import options
from tutelage.cli.models import labels_of, make_model, read_rows
from tutelage.cli.output import check_outputs, title
from tutelage.distributed import workers
from tutelage.io import ReadOptions


class Reading(StrEnum):
    BATCH = "batch"
    SINGLE = "single"


class HoldOut(StrEnum):
    TASKS = "tasks"
    PARENTS = "parents"
    ROWS = "rows"
    FUTURE = "future"


HeldOut = Annotated[
    HoldOut,
    Option(help="Whole tasks, their outermost parents, some rows of each task, or the later rows."),
]
OrderBy = Annotated[
    str | None, Option(metavar="COL", help="With --hold-out future: the rows' dates or order.")
]
Gap = Annotated[
    float,
    Option(
        min=0,
        metavar="N",
        help="Learn nothing from this long before the future: days, or the unit of --order-by.",
    ),
]
Positive = Annotated[
    str | None,
    Option(metavar="CLASS", help="The positive class, or a cause; by default the rarer of two."),
]
Folds = Annotated[int | None, Option(min=1, metavar="N", help="Folds, or origins; default 4.")]
TaskReading = Annotated[
    Reading, Option("--reading", help="Read a task's rows together, or each row alone.")
]
Labels = Annotated[
    int, Option(min=0, metavar="N", help="Give every method N labels from each held-out task.")
]
Compare = Annotated[
    list[str] | None,
    Option(
        metavar="COL",
        help="Also score this column of existing probabilities or predictions. Repeatable.",
        show_default=False,
    ),
]
Predictions = Annotated[
    Path | None,
    Option(metavar="FILE", help="Write every held-out prediction: .csv, .tsv, .xlsx or .parquet."),
]


@options.reads_tables
def evaluate(
    data: options.Data,
    *,
    task: options.Task = None,
    label: options.Label = None,
    time: options.Time = None,
    event: options.Event = None,
    censored: options.Censored = None,
    at: options.Horizon = None,
    outcome: options.Outcome = None,
    classes: options.Classes = None,
    exposure: options.Exposure = None,
    weight: options.Weight = None,
    positive: Positive = None,
    hold_out: HeldOut = HoldOut.TASKS,
    order_by: OrderBy = None,
    gap: Gap = 0,
    folds: Folds = None,
    task_reading: TaskReading = Reading.BATCH,
    labels: Labels = 0,
    compare: Compare = None,
    ignore: options.Ignore = None,
    category: options.Category = None,
    model: options.Model = options.ModelName.META_GP,
    gating: options.Gating = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    report: options.Report = None,
    predictions: Predictions = None,
    escape: options.Escape = True,
    as_json: options.AsJson = False,
    read_options: ReadOptions,
) -> None:
    """Hold out tasks or rows, and validate the model on them beside pooled baselines."""
    from tutelage.cli import validation
    from tutelage.io.reading import read_tables
    from tutelage.io.training_set import Roles
    from tutelage.io.writing import write_table

    check_outputs(data, table=predictions, report=report)
    ignore, compare = ignore or [], compare or []
    roles = Roles(
        task, label or "", [*ignore, *compare], category or (), outcome, exposure, weight, classes
    ).with_follow_up(time, event, censored)
    with workers(jobs, scheduler) as n_jobs, shown():
        tables = read_tables(data, read_options)
        training = roles.training_set(tables)
        estimator = make_model(model, training, gating, seed)
        column = validation.Label.of(str(training.y.name), training.labels)
        baselines = column.read_scores(training.tables, compare)
        if predictions:
            validation.check_room(predictions, len(training.X), estimator, len(baselines))
        result = tutelage.evaluate(
            estimator,
            training.X,
            training.y,
            hold_out=hold_out.value,
            order_by=validation.read_order(training, order_by),
            gap=gap,
            cv=folds,
            pos_label=column.read_positive(positive),
            horizon=at,
            n_jobs=n_jobs,
            sample_weight=training.weights,
            reading=task_reading.value,
            labels=labels,
            baselines=baselines,
        )
    if predictions:
        table = validation.prediction_table(result, training, ignore)
        write_table(table, predictions, escape=escape, like=tables[0])
    validation.present(result, title(data), report, predictions, as_json=as_json)


@options.reads_tables
def validate(
    model_file: options.ModelFile,
    data: options.Data,
    *,
    summary: Annotated[
        Path | None,
        Option(metavar="FILE.json", help="Write totals and statistics, and no row, for combine."),
    ] = None,
    report: options.Report = None,
    positive: Positive = None,
    at: options.Horizon = None,
    compare: Compare = None,
    weight: options.Weight = None,
    task: options.OtherTask = None,
    label: options.OtherLabel = None,
    ignore: options.NotTask = None,
    as_json: options.AsJson = False,
    read_options: ReadOptions,
) -> None:
    """Score a fitted model on labelled rows, with no refit."""
    from tutelage.cli import validation
    from tutelage.io.outcomes import WEIGHT, read_measurements
    from tutelage.io.table import only_rows

    if summary and summary.suffix.lower() != ".json":
        raise ValueError(f"{summary} must end in .json: a summary is a JSON file.")
    check_outputs([model_file, *data], model=summary, report=report)
    model, compare = tutelage.load(model_file), compare or []
    with shown():
        others = [*(ignore or ()), *compare, *filter(None, [label, weight])]
        rows = read_rows(model, data, read_options, task, others)
        X, y = rows.labelled(labels_of(model), label)
        tables = only_rows(rows.tables, rows.X.index.to_series().isin(y.index))
        column = validation.Label.of(str(y.name), labels_of(model))
        result = tutelage.validate(
            model,
            X.reset_index(drop=True),
            y.reset_index(drop=True),
            pos_label=column.read_positive(positive),
            horizon=at,
            sample_weight=read_measurements(tables, weight, WEIGHT) if weight else None,
            baselines=column.read_scores(tables, compare),
        )
    if summary:
        result.save_summary(summary)
    validation.present(result, title(data), report, summary, as_json=as_json)


def combine(
    summaries: Annotated[
        list[Path],
        Argument(metavar="FILE", help="Files from validate --summary.", show_default=False),
    ],
    *,
    report: options.Report = None,
    positive: Positive = None,
    at: Annotated[
        float | None, Option(metavar="T", help="Check that the risks are those by this time.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Pool the summaries that sites wrote with validate."""
    from tutelage.cli import validation
    from tutelage.evaluation.summaries import read_summary
    from tutelage.io.outcomes import find_class

    check_outputs(summaries, report=report)
    classes = read_summary(summaries[0]).outcome.record().get("classes") if positive else None
    pos_label = find_class(positive, classes) if positive and classes else positive
    result = tutelage.combine(summaries, pos_label=pos_label, horizon=at)
    validation.present(result, title(summaries), report, None, as_json=as_json)
