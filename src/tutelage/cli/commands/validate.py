"""`tutelage validate` and `combine`: prove a fitted model where the rows are."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import tutelage
from tutelage._progress import shown
from tutelage.cli import options
from tutelage.cli.commands.evaluate import Compare, Positive
from tutelage.cli.models import labels_of, read_rows
from tutelage.cli.output import check_outputs, title
from tutelage.io import ReadOptions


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
        column = validation.Label.of_model(model, str(y.name))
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
