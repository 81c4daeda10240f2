"""Telling the user which tasks are known, new or novel."""

from collections import Counter
from typing import TYPE_CHECKING, Any

from tutelage._words import NO_ID_NAME, counted, listed, notice, quoted
from tutelage.cli.terminal import MOST_ROWS, say, show_table

if TYPE_CHECKING:
    import pandas as pd

Diagnosis = list[dict[str, Any]]

MOST_WARNINGS = 5
_COLUMNS = ("task", "rows", "status", "labels", "closest", "novelty", "differs")


def diagnose(model: Any, X: "pd.DataFrame") -> Diagnosis:
    """A record for each task of X, with a warning for those that are novel."""
    if hasattr(model, "diagnose"):
        tasks: Diagnosis = model.diagnose(X).reset_index(names="task").to_dict("records")
    else:
        tasks = _without_novelty(model, X)
    for task in tasks:
        task["status"] = "novel" if task.get("novel") else "known" if task["known"] else "new"
        if not isinstance(task["task"], str):
            notice(
                f"Column {quoted(model.schema_.task)} is empty in {counted(task['rows'], 'row')}. "
                "Such a row is read alone, which predicts less well: fill it in if you can."
            )
    _warn([task for task in tasks if task["status"] == "novel"])
    return tasks


def show_statuses(tasks: Diagnosis) -> None:
    """Print the count of each status, then the tasks, the novel ones first."""
    counts = Counter(task["status"] for task in tasks)
    say(f"Tasks: {', '.join(f'{counts[s]:,} {s}' for s in ('known', 'new', 'novel'))}.")
    ordered = sorted(tasks, key=lambda task: ("novel", "new", "known").index(task["status"]))
    columns = [name for name in _COLUMNS if name == "task" or any(t.get(name) for t in tasks)]
    rows = [[_readable(task, name) for name in columns] for task in ordered]
    show_table(columns, rows, digits=2, most=MOST_ROWS)
    if not all(task.get("calibrated", True) for task in tasks):
        say("The model has too few tasks to calibrate novelty, so it flags only large differences.")


def _without_novelty(model: Any, X: "pd.DataFrame") -> Diagnosis:
    from tutelage.preprocessing.tasks import read_task_ids

    groups = read_task_ids(X, model.schema_.levels).groups()
    closest = model.responsibilities(X).idxmax(axis=1)
    known = set(model.tasks_)
    return [
        {"task": name, "rows": len(rows), "known": name in known, "closest": source}
        for (name, rows), source in zip(groups, closest, strict=True)
    ]


def _warn(novel: Diagnosis) -> None:
    for task in novel[:MOST_WARNINGS]:
        where = f", above all in {listed(task['differs'])}" if task["differs"] else ""
        advice = "" if task["labels"] else ", and label a few before trusting predictions"
        notice(
            f"Task {quoted(_readable(task, 'task'))} is novel: its rows are unlike those that the "
            f"model learned from{where}. Check them{advice}."
        )
    if rest := novel[MOST_WARNINGS:]:
        notice(f"Also novel: {listed(_readable(task, 'task') for task in rest)}.")


def _readable(task: dict[str, Any], column: str) -> Any:
    value = task[column]
    if column == "task":
        return value if isinstance(value, str) else NO_ID_NAME
    if column == "closest":
        value = (value, *task.get("also_close", ()))
    return ", ".join(value) if isinstance(value, tuple | list) else value
