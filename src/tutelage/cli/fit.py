"""`tutelage fit`: train and save."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tutelage._progress import shown
from tutelage._words import counted, notice
from tutelage.cli import options
from tutelage.cli.models import describe, make_model, note_rows_held, outline, remember_notation
from tutelage.cli.output import check_outputs, say, show_json
from tutelage.distributed import connected
from tutelage.io import ReadOptions


@options.reads_tables
def fit(
    data: options.Data,
    *,
    task: options.Task = None,
    label: options.Label = None,
    time: options.Time = None,
    event: options.Event = None,
    censored: options.Censored = None,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    outcome: options.Outcome = None,
    classes: options.Classes = None,
    exposure: options.Exposure = None,
    weight: options.Weight = None,
    ignore: options.Ignore = None,
    category: options.Category = None,
    model: options.Model = options.ModelName.META_GP,
    gating: options.Gating = None,
    seed: options.Seed = 0,
    scheduler: options.Scheduler = None,
    as_json: options.AsJson = False,
    read_options: ReadOptions,
) -> None:
    """Train on labelled rows from several tasks, and save the model."""
    from tutelage.io.reading import read_tables
    from tutelage.io.training_set import Roles

    check_outputs(data, model=output)
    if scheduler and model == options.ModelName.CMTMC:
        raise ValueError("The published model fits in one process. Leave out --scheduler.")
    roles = Roles(
        task, label or "", ignore or (), category or (), outcome, exposure, weight, classes
    ).with_follow_up(time, event, censored)
    with shown():
        if scheduler:
            with connected(scheduler):
                from tutelage.distributed.files import parted_set

                training, parts, stored = parted_set(data, read_options, roles)
                fitted = make_model(model, training, gating, seed)
                rows = fitted._fit_parts(parts)
            _note_left_out(stored - rows, weight)
        else:
            training = roles.training_set(read_tables(data, read_options))
            rows, weights = len(training.X), {"sample_weight": training.weights} if weight else {}
            fitted = make_model(model, training, gating, seed).fit(
                training.X, training.y, **weights
            )
    remember_notation(fitted, training, read_options)
    fitted.save(output)
    note_rows_held(fitted)
    if as_json:
        show_json({**outline(fitted), "rows": rows, "output": output})
    else:
        say(f"Learned from {counted(rows, 'row')}.", *describe(fitted), f"Wrote {output}")


def _note_left_out(rows: int, weight: str | None) -> None:
    if rows:
        notice(f"Left out {counted(rows, 'row')} with no label{' or no weight' if weight else ''}.")
