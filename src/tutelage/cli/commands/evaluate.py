"""`tutelage evaluate`: would this help on my data?"""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import tutelage
from tutelage._progress import shown
from tutelage.cli import options
from tutelage.cli.cluster import workers
from tutelage.cli.models import make_model
from tutelage.cli.outputs import check_outputs, title, write_page
from tutelage.cli.terminal import say, show_json, show_table
from tutelage.tables.options import ReadOptions

if TYPE_CHECKING:
    from tutelage.evaluation import Evaluation


@options.reads_tables
def evaluate(
    data: options.Data,
    *,
    task: options.Task = None,
    label: options.Label,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The class that AUC ranks, if not the rarer.")
    ] = None,
    folds: Annotated[
        int | None, Option(min=2, metavar="N", help="Folds of whole tasks, if not four.")
    ] = None,
    ignore: options.Ignore = None,
    category: options.Category = None,
    model: options.Model = options.ModelName.META_GP,
    gating: options.Gating = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    report: options.Report = None,
    as_json: options.AsJson = False,
    reading: ReadOptions,
) -> None:
    """Hold out whole tasks, and score the model on them beside pooled baselines."""
    from tutelage.tables.io.reading import read_tables
    from tutelage.tables.labels import find_class
    from tutelage.tables.training import training_set

    check_outputs(data, report=report)
    with workers(jobs, scheduler) as n_jobs, shown():
        X, y, task, _ = training_set(
            read_tables(data, reading), task, label, ignore or (), category or ()
        )
        pos_label = None if positive is None else find_class(positive, y.unique().tolist())
        estimator = make_model(model, task, gating, seed)
        result = tutelage.evaluate(estimator, X, y, cv=folds, pos_label=pos_label, n_jobs=n_jobs)
    if as_json:
        show_json(evaluation_record(result))
    else:
        _show(result)
    if report:
        from tutelage.report import evaluation_page

        write_page(evaluation_page(result, name=title(data)), report)
        if not as_json:
            say(f"Wrote {report}")


def evaluation_record(result: "Evaluation") -> dict[str, Any]:
    """An evaluation, for `--json`."""
    return {
        "verdict": result.verdict,
        "winner": result.winner,
        "gating": result.gating,
        "positive": result.pos_label,
        "notes": result.notes,
        "summary": result.summary.reset_index(names="method").to_dict("records"),
        "by_task": result.by_task.reset_index().to_dict("records"),
    }


def _show(result: "Evaluation") -> None:
    from tutelage.evaluation.baselines import BASELINES
    from tutelage.evaluation.scores import CONFIDENCE, interval_text

    rows = []
    for method, s in result.summary.iterrows():
        own = method == result.gating
        name = method if method in BASELINES else f"{'model' if own else 'gating'}: {method}"
        gap = None if own else interval_text(s)
        rows.append([name, s.log_loss, gap, s.brier, s.accuracy, s.auc, s.average_precision])
    say(result.verdict)
    show_table(["method", "log loss", "gap", "Brier", "accuracy", "AUC", "AP"], rows)
    say(
        f"The gap is a {CONFIDENCE:.0%} interval for a method's log loss minus the model's; "
        "AP is average precision.",
        *result.notes,
    )
