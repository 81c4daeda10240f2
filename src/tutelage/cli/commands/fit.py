"""`tutelage fit`: train and save."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tutelage._progress import shown
from tutelage._words import counted
from tutelage.cli import options
from tutelage.cli.models import describe, make_model, outline, remember_reading
from tutelage.cli.outputs import check_outputs
from tutelage.cli.terminal import say, show_json
from tutelage.tables.options import ReadOptions


@options.reads_tables
def fit(
    data: options.Data,
    *,
    task: options.Task = None,
    label: options.Label,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    outcome: options.Outcome = None,
    exposure: options.Exposure = None,
    weight: options.Weight = None,
    ignore: options.Ignore = None,
    category: options.Category = None,
    model: options.Model = options.ModelName.META_GP,
    gating: options.Gating = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
    reading: ReadOptions,
) -> None:
    """Train on labelled rows from several tasks, and save the model."""
    from tutelage.tables.io.reading import read_tables
    from tutelage.tables.training import training_set

    check_outputs(data, model=output)
    with shown():
        tables = read_tables(data, reading)
        training = training_set(
            tables,
            task,
            label,
            ignore or (),
            category or (),
            outcome=outcome,
            exposure=exposure,
            weight=weight,
        )
        X, weights = training.X, {"sample_weight": training.weights} if weight else {}
        fitted = make_model(model, training, gating, seed).fit(X, training.y, **weights)
    remember_reading(fitted, training.columns, reading)
    fitted.save(output)
    if as_json:
        show_json({**outline(fitted), "rows": len(X), "output": output})
    else:
        say(f"Learned from {counted(len(X), 'row')}.", *describe(fitted), f"Wrote {output}")
