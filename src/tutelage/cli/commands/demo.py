"""`tutelage demo`: the whole job on built-in data."""

import filecmp
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tutelage._files import replacing
from tutelage._progress import shown, track
from tutelage.cli import options
from tutelage.cli.outputs import check_outputs, write_page
from tutelage.cli.terminal import say, show_json, show_table

if TYPE_CHECKING:
    from tutelage.cli.commands.demo_cases import Outcome

REPORT = "report.html"
# What is said of a new task, by the measure that suits its outcome.
RESULTS = {
    "accuracy": "{:.0%} of its rows right",
    "coverage": "{:.0%} of its rows within their 90% intervals",
    "auc": "an AUC of {:.2f} there",
}


def demo(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to leave the files.")] = Path(
        "tutelage-demo"
    ),
    *,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help=f"The page to write, if not DIR/{REPORT}.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Evaluate, fit, predict and teach on built-in data, and write a report."""
    from tutelage.cli.commands.demo import staged
    from tutelage.cli.commands.demo_cases import CASES, FILES, run_case
    from tutelage.report import demo_page

    names = [case.prefix + ending for case in CASES for ending in FILES]
    names += [] if report else [REPORT]
    with staged(folder, names) as scratch, shown():
        check_outputs([], report=report)
        outcomes = [run_case(case, scratch) for case in track(CASES, "Running the demo")]
        write_page(demo_page([outcome.page for outcome in outcomes]), report or scratch / REPORT)
    report = report or folder / REPORT
    if as_json:
        cases = {outcome.page.name: _record(outcome) for outcome in outcomes}
        show_json({"cases": cases, "files": [folder / name for name in names], "report": report})
        return
    for outcome in outcomes:
        _show(outcome)
    _suggest_commands(folder, report)


def _record(outcome: "Outcome") -> dict[str, object]:
    from tutelage.cli.validation import evaluation_record

    return {
        **evaluation_record(outcome.page.evaluation),
        "new_task": outcome.new_task,
        f"new_task_{outcome.measure}": outcome.score,
    }


def _show(outcome: "Outcome") -> None:
    page = outcome.page
    evaluation = page.evaluation
    say(f"{page.name}. {page.description}")
    methods = [evaluation.gating, *evaluation.baselines]
    loss = evaluation.study.outcome.scores[0]
    scores = evaluation.summary.loc[methods, [loss.key, outcome.measure]]
    scores = scores.rename(index={evaluation.gating: "Tutelage"})
    show_table(["on unseen tasks", loss.name, outcome.measure], scores.itertuples())
    say(
        evaluation.verdict,
        f"With no label from task {outcome.new_task!r}, the saved model gets "
        f"{RESULTS[outcome.measure].format(outcome.score)}.",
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
