"""The page of a teaching problem."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tutelage import plots
from tutelage._words import counted
from tutelage.gp.arrays import Array
from tutelage.plots.learners import belief_parts
from tutelage.report.page import Table, chart, render
from tutelage.teaching.lesson import Lesson
from tutelage.teaching.problem import beats

FLOATS = ".6g"


def teaching_page(
    learner: Any,
    target: Any,
    lesson: Lesson,
    random_impedances: ArrayLike | None = None,
    *,
    examples: pd.DataFrame,
    names: Sequence[str] | None = None,
    inputs: Sequence[str] | None = None,
    name: str | None = None,
) -> str:
    """`examples` is the lesson's examples as the reader should see them, a row for each.

    `names` are those of the categories, classes or coordinates, and `inputs` those of an example's
    numbers. `name` is that of the problem.
    """
    random = np.asarray([] if random_impedances is None else random_impedances, dtype=float)
    axes = {"class": names, "word": inputs}
    ticks_of = {part: axes.get(part, names or inputs) for part in belief_parts(learner, target)}
    return render(
        "teaching",
        name=name,
        finding=_finding(lesson, random),
        lesson=lesson,
        learner=type(learner).__name__,
        examples=Table.of(examples, FLOATS),
        tally=_tally(examples),
        beliefs=[
            chart(plots.beliefs, learner, lesson.posterior, target, part=part, names=ticks)
            for part, ticks in ticks_of.items()
        ],
        curve=chart(plots.lesson_curve, lesson) if lesson.size > 1 else None,
        impedances=chart(plots.impedances, lesson, random) if len(random) else None,
    )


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
