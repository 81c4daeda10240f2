"""The pages of lessons from real rows: a model's, one for each task, and an estimator's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tutelage import plots
from tutelage._progress import track
from tutelage._words import counted, quoted
from tutelage.gp.arrays import Array
from tutelage.models.teach_estimator import EstimatorLesson
from tutelage.report.page import Table, chart, render
from tutelage.teaching import Lesson

MOST_TASKS = 200  # each has a figure, which takes a fifth of a second and 25 kB


@dataclass(frozen=True)
class TaskLesson:
    task: str
    lesson: Lesson
    rows: pd.DataFrame  # the lesson's rows as the reader should see them, in teaching order
    random_losses: Array  # (draws, size): the student's loss after each random row

    @property
    def random_loss(self) -> float:
        """The median loss after as many random rows as the lesson has."""
        return float(np.median(self.random_losses[:, self.lesson.size - 1]))

    @property
    def rows_to_match(self) -> int | None:
        """How many of the chosen rows do as well as that."""
        level = np.flatnonzero(self.lesson.losses <= self.random_loss)
        return int(level[0]) + 1 if len(level) else None


def lessons_page(lessons: Sequence[TaskLesson], *, name: str | None = None) -> str:
    """`name` says where the rows come from, such as the data file's name."""
    overview = pd.DataFrame(
        [(t.task, t.lesson.size, t.lesson.loss, t.random_loss, t.rows_to_match) for t in lessons],
        columns=["task", "rows", "loss", "loss of random rows", "chosen rows to match those"],
    ).astype({"chosen rows to match those": "Int64"})
    tasks = [
        (
            taught,
            _rows(taught.rows, taught.lesson),
            chart(plots.lesson_curve, taught.lesson, taught.random_losses),
        )
        for taught in track(lessons[:MOST_TASKS], "Drawing lessons")
    ]
    return render(
        "lessons",
        name=name,
        finding=_finding(lessons),
        overview=Table.of(overview, ".4f"),
        tasks=tasks,
        left_out=len(lessons) - len(tasks),
    )


def estimator_lesson_page(
    lesson: EstimatorLesson, rows: pd.DataFrame, *, learner: str, name: str | None = None
) -> str:
    """`rows` are the lesson's, as the reader should see them."""
    errors, is_tested = lesson.errors, len(lesson.held_out) > 0
    finding = (
        f"After {counted(lesson.size, 'chosen row')}, the {lesson.metric} is {lesson.loss:.3g}."
    )
    if is_tested:
        finding = (
            f"After {counted(lesson.size, 'chosen row')}, the held-out {lesson.metric} is "
            f"{errors['chosen']:.3g}, against {errors['stratified random']:.3g} after stratified "
            f"random rows and {errors['medoids']:.3g} after medoids."
        )
    return render(
        "estimator_lesson",
        name=name,
        learner=learner,
        finding=finding,
        lesson=lesson,
        errors=Table.of(errors.rename_axis("fitted to").reset_index(name=lesson.metric), ".4g"),
        curves=chart(plots.learning_curves, lesson) if is_tested else None,
        pool=chart(plots.chosen_rows, lesson),
        rows=_rows(rows, lesson),
    )


def _rows(rows: pd.DataFrame, lesson: Lesson) -> Table:
    table = rows.copy()
    losses = [f"{loss:.4f}" if np.isfinite(loss) else "" for loss in lesson.losses]
    table.insert(0, "loss after", losses, allow_duplicates=True)
    table.insert(0, "step", np.arange(len(table)) + 1, allow_duplicates=True)
    return Table.of(table, ".15g")


def _finding(lessons: Sequence[TaskLesson]) -> str:
    chosen = np.array([taught.lesson.loss for taught in lessons])
    random = np.array([taught.random_loss for taught in lessons])
    figures = f"{chosen.mean():.3g}, against {random.mean():.3g} after as many random rows"
    if len(lessons) == 1:
        rows = counted(lessons[0].lesson.size, "chosen row")
        return f"After {rows} of task {quoted(lessons[0].task)}, the student's loss is {figures}."
    return (
        f"Chosen rows teach better than random ones in {np.sum(chosen < random):,} of "
        f"{len(lessons):,} tasks: the student's mean loss is {figures}."
    )
