"""The pages of lessons: for a learner, for a class's groups, or from a table's real rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tutelage import plots
from tutelage._progress import track
from tutelage._words import counted, quoted
from tutelage.gp.arrays import Array
from tutelage.models.teach_estimator import EstimatorLesson
from tutelage.plots.teaching import belief_parts
from tutelage.report import Table, chart, render
from tutelage.teaching import ClassLesson, Classroom, GroupLessons, Lesson
from tutelage.teaching.problem import beats

FLOATS = ".6g"

MOST_TASKS = 200  # each has a figure, which takes a fifth of a second and 25 kB


def lesson_part(
    learner: Any,
    target: Any,
    lesson: Lesson,
    random_impedances: ArrayLike = (),
    *,
    examples: pd.DataFrame,
    names: Sequence[str] | None = None,
    inputs: Sequence[str] | None = None,
    pupils: pd.DataFrame | None = None,
) -> dict[str, Any]:
    """One lesson's tables and figures. `examples` has a row for each, as the reader should see it.

    `names` are those of the categories, classes or coordinates, and `inputs` those of an example's
    numbers. `pupils` has a row for each pupil of a class, with its name under "pupil".
    """
    random = np.asarray(random_impedances, dtype=float)
    regret = lesson.regret if isinstance(lesson, ClassLesson) else np.nan
    called = None if pupils is None else list(pupils["pupil"])
    draw = partial(chart, plots.beliefs, learner, lesson.posterior, target, pupils=called)
    axes = {"class": names, "word": inputs}
    return {
        "lesson": lesson,
        "pupils": None if pupils is None else Table.of(pupils, FLOATS),
        "regret": regret if np.isfinite(regret) else None,
        "finding": _against_random(lesson, random),
        "examples": Table.of(examples, FLOATS),
        "tally": _tally(examples),
        "beliefs": [
            draw(part=part, names=axes.get(part, names or inputs))
            for part in belief_parts(learner, target)
        ],
        "curve": chart(plots.lesson_curve, lesson) if lesson.size > 1 else None,
        "impedances": chart(plots.impedances, lesson, random) if len(random) else None,
    }


def teaching_page(
    learner: Any, part: dict[str, Any], *, name: str | None = None, by_size: bool = False
) -> str:
    """`part` is what `lesson_part` gives. If `by_size`, regrets count examples."""
    return render("teaching", name=name, learner=_described(learner), part=part, by_size=by_size)


def groups_page(
    room: Classroom,
    result: GroupLessons,
    whole: Lesson | None,
    parts: Sequence[dict[str, Any]],
    pupils: pd.DataFrame,
    *,
    by_size: bool,
    name: str,
) -> str:
    """`whole` is one lesson for all, if there is one."""
    figure = "size" if by_size else "impedance"
    finding = f"In {counted(len(parts), 'group')}, the {figure} is {getattr(result, figure):.4g}"
    against = f", against {getattr(whole, figure):.4g} with one lesson for all" if whole else ""
    return render(
        "groups",
        name=name,
        finding=f"{finding}{against}.",
        learner=_described(room),
        result=result,
        groups=parts,
        pupils=Table.of(pupils, FLOATS),
        by_size=by_size,
    )


def _described(learner: Any) -> str:
    if not isinstance(learner, Classroom):
        return type(learner).__name__
    pupils = counted(len(learner.learners), f"{type(learner.first).__name__} pupil")
    goal = "that of the worst" if learner.worst else "their weighted mean"
    return f"a class of {pupils}, whose loss is {goal}"


def _against_random(lesson: Lesson, random: Array) -> str:
    which = "The best possible lesson" if lesson.optimal else "The best lesson found"
    if not lesson.size:
        return f"{which} is to show nothing."
    finding = f"{which} has {counted(lesson.size, 'example')}"
    if not len(random):
        return f"{finding}."
    beaten = sum(beats(lesson.impedance, other) for other in random)
    return f"{finding}, and beats {beaten:,} of {counted(len(random), 'random set')} of that size."


def _tally(examples: pd.DataFrame) -> Table | None:
    """Each distinct example and how often it comes, if most are repeats."""
    if not examples.duplicated().mean() > 0.5:
        return None
    counts = examples.value_counts(dropna=False)
    return Table.of(counts.reset_index(name="times", allow_duplicates=True), FLOATS)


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
