"""The page of a teaching problem: one lesson, or one for each group of a class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tutelage import plots
from tutelage._words import counted
from tutelage.gp.arrays import Array
from tutelage.plots.learners import belief_parts
from tutelage.report.page import Table, chart, render
from tutelage.teaching import ClassLesson, Classroom, GroupLessons, Lesson
from tutelage.teaching.problem import beats

FLOATS = ".6g"


@dataclass(frozen=True)
class LessonPart:
    """One lesson's tables and figures."""

    lesson: Lesson
    pupils: Table | None
    regret: float | None
    finding: str
    examples: Table
    tally: Table | None
    beliefs: list[str]
    curve: str | None
    impedances: str | None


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
) -> LessonPart:
    """`examples` is the lesson's examples as the reader should see them, a row for each.

    `names` are those of the categories, classes or coordinates, and `inputs` those of an example's
    numbers. `pupils` has a row for each pupil of a class, with its name under "pupil".
    """
    random = np.asarray(random_impedances, dtype=float)
    regret = lesson.regret if isinstance(lesson, ClassLesson) else np.nan
    called = None if pupils is None else list(pupils["pupil"])
    draw = partial(chart, plots.beliefs, learner, lesson.posterior, target, pupils=called)
    axes = {"class": names, "word": inputs}
    return LessonPart(
        lesson=lesson,
        pupils=None if pupils is None else Table.of(pupils, FLOATS),
        regret=regret if np.isfinite(regret) else None,
        finding=_finding(lesson, random),
        examples=Table.of(examples, FLOATS),
        tally=_tally(examples),
        beliefs=[
            draw(part=part, names=axes.get(part, names or inputs))
            for part in belief_parts(learner, target)
        ],
        curve=chart(plots.lesson_curve, lesson) if lesson.size > 1 else None,
        impedances=chart(plots.impedances, lesson, random) if len(random) else None,
    )


def teaching_page(
    learner: Any, *problem: Any, name: str | None = None, by_size: bool = False, **shown: Any
) -> str:
    """It takes the arguments of `lesson_part`. If `by_size`, regrets count examples."""
    part = lesson_part(learner, *problem, **shown)
    return render("teaching", name=name, learner=_described(learner), part=part, by_size=by_size)


def groups_page(
    room: Classroom,
    result: GroupLessons,
    whole: Lesson | None,
    parts: Sequence[LessonPart],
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


def _finding(lesson: Lesson, random: Array) -> str:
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
