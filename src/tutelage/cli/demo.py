"""`tutelage demo`: the whole job on built-in data."""

import filecmp
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Option

import tutelage
from tutelage._files import replacing
from tutelage._progress import shown, track
from tutelage.cli import options
from tutelage.cli.output import check_outputs, say, show_json, show_table, write_page
from tutelage.cli.predict import predictions

if TYPE_CHECKING:
    from tutelage.report.evaluation import DemoCase

FOLDER, REPORT = Path("tutelage-demo"), "report.html"
FILES = ("-sources.csv", "-new.csv", "-few.csv", ".tutelage", "-predictions.csv", "-lesson.csv")
FEW_LABELS, LESSON_SIZE, DECIMALS = 20, 10, 4
# What is said of a new task, by the measure that suits its outcome.
RESULTS = {
    "accuracy": "{:.0%} of its rows right",
    "coverage": "{:.0%} of its rows within their 90% intervals",
    "auc": "an AUC of {:.2f} there",
}


class Case(NamedTuple):
    prefix: str
    name: str
    description: str
    load: Callable[[], tuple[Any, Any]]
    estimator: str = "MetaGPClassifier"


CASES = (
    Case(
        "toy",
        "Toy I",
        "Six generated tasks in two clusters, which label the same region in opposite ways.",
        lambda: tutelage.datasets.make_toy_one(rows_per_task=150, random_state=0),
    ),
    Case(
        "digits",
        "Digit pairs",
        "Fifteen tasks, each to tell one even handwritten digit from one odd.",
        lambda: tutelage.datasets.load_digit_pairs(),
    ),
    Case(
        "stays",
        "Hospital stays",
        "Twelve generated hospitals, where the label is a number: a patient's days in hospital.",
        lambda: tutelage.datasets.demo_stays(),
        "MetaGPRegressor",
    ),
    Case(
        "relapse",
        "Time to relapse",
        "Eight generated clinics, where the label is the time to an event, and may be censored.",
        lambda: tutelage.datasets.demo_relapses(),
        "MetaGPSurvival",
    ),
)


class Result(NamedTuple):
    page: "DemoCase"
    new_task: str
    measure: str  # a key of RESULTS
    score: float


def demo(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to leave the files.")] = FOLDER,
    *,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help=f"The page to write, if not DIR/{REPORT}.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Evaluate, fit, predict and teach on built-in data, and write a report."""
    from tutelage.cli.validation import evaluation_record
    from tutelage.report.evaluation import demo_page

    names = [case.prefix + ending for case in CASES for ending in FILES]
    names += [] if report else [REPORT]
    with staged(folder, names) as scratch, shown():
        check_outputs([], report=report)
        results = [_run(case, scratch) for case in track(CASES, "Running the demo")]
        write_page(demo_page([result.page for result in results]), report or scratch / REPORT)
    report = report or folder / REPORT
    if as_json:
        cases = {
            page.name: evaluation_record(page.evaluation)
            | {"new_task": task, f"new_task_{measure}": score}
            for page, task, measure, score in results
        }
        show_json({"cases": cases, "files": [folder / name for name in names], "report": report})
        return
    for result in results:
        _show(result)
    _suggest_commands(folder, report)


def _run(case: Case, folder: Path) -> Result:
    """Evaluate on all the tasks; then learn from all but the last, and predict and teach that."""
    from tutelage.cli.teach.lessons import with_steps
    from tutelage.io.writing import with_columns, write_table
    from tutelage.report.evaluation import DemoCase

    X, y = case.load()
    X = X.round(DECIMALS)
    model = getattr(tutelage, case.estimator)(task="task", random_state=0)
    evaluation = tutelage.evaluate(model, X, y)

    new_task = X["task"].max()
    new = X["task"] == new_task
    model.fit(X[~new], y[~new])
    added = predictions(model, X[new])
    lesson = model.lesson(X[new], y[new], size=LESSON_SIZE)

    table = X.join(y)
    some_labels = y[new].sample(FEW_LABELS, random_state=0).astype(str)
    sources, unseen, few, saved, predicted, taught = (folder / (case.prefix + e) for e in FILES)
    write_table(table[~new], sources)
    write_table(table[new], unseen)
    write_table(X[new].join(some_labels), few)
    model.save(saved)
    write_table(with_columns(table[new], added), predicted)
    write_table(with_steps(table[new].iloc[lesson.indices], lesson), taught)

    page = DemoCase(case.name, case.description, evaluation, model, X[new])
    if "lower" in added:
        measure, right = "coverage", y[new].between(added["lower"], added["upper"])
    elif "prediction" in added:
        measure, right = "accuracy", y[new] == added["prediction"]
    else:
        measure, right = "auc", tutelage.validate(model, X[new], y[new]).summary["auc"][:1]
    return Result(page, str(new_task), measure, float(right.mean()))


def _show(result: Result) -> None:
    page = result.page
    evaluation = page.evaluation
    say(f"{page.name}. {page.description}")
    methods = [evaluation.gating, *evaluation.baselines]
    loss = evaluation.study.outcome.scores[0]
    scores = evaluation.summary.loc[methods, [loss.key, result.measure]]
    scores = scores.rename(index={evaluation.gating: "Tutelage"})
    show_table(["on unseen tasks", loss.name, result.measure], scores.itertuples())
    say(
        evaluation.verdict,
        f"With no label from task {result.new_task!r}, the saved model gets "
        f"{RESULTS[result.measure].format(result.score)}.",
        "",
    )


def _suggest_commands(folder: Path, report: Path) -> None:
    sources, new, model = (
        shlex.quote(str(folder / name))
        for name in ("toy-sources.csv", "toy-new.csv", "toy.tutelage")
    )
    say(
        f"The tables, models, predictions and lessons are in {folder}. Open {report}, then try:",
        f"  tutelage evaluate {sources} --task task --label label",
        f"  tutelage inspect {model} {new}",
        f"  tutelage predict {model} {new} -o predictions.xlsx",
    )


@contextmanager
def staged(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yield a scratch folder, from which the named files are copied in if the block finishes.

    The demo is seeded, so a file that differs from the new one may be the user's, and is an error.
    """
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file. Name a folder for the demo.")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="tutelage-") as scratch:
        yield Path(scratch)
        present = [name for name in names if (folder / name).exists()]
        _, different, unreadable = filecmp.cmpfiles(folder, scratch, present, shallow=False)
        if others := different + unreadable:
            raise ValueError(
                f"{folder / others[0]} is not what this demo writes, so it will not be replaced. "
                "Move it, or name another folder."
            )
        for name in (name for name in names if name not in present):
            with replacing(folder / name) as stream:
                stream.write(Path(scratch, name).read_bytes())
