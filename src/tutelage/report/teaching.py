"""The page of a teaching problem."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tutelage import plots
from tutelage.report.page import Table, chart, render
from tutelage.tables.messages import counted
from tutelage.teaching.lesson import Lesson


def teaching_page(
    learner: Any,
    target: Any,
    lesson: Lesson,
    random_impedances: ArrayLike | None = None,
    *,
    examples: pd.DataFrame,
    names: Sequence[str] | None = None,
    name: str | None = None,
) -> str:
    """`examples` is the lesson's examples as the reader should see them, a row for each.

    `names` are those of the categories or coordinates, and `name` is that of the problem.
    """
    random = np.asarray([] if random_impedances is None else random_impedances, dtype=float)
    return render(
        "teaching",
        name=name,
        finding=_finding(lesson, random),
        lesson=lesson,
        learner=type(learner).__name__,
        examples=Table.of(examples, ".6g"),
        beliefs=None,
        curve=chart(plots.lesson_curve, lesson) if lesson.size > 1 else None,
        impedances=chart(plots.impedances, lesson, random) if len(random) else None,
    )


def _finding(lesson: Lesson, random: Any) -> str:
    which = "The best possible lesson" if lesson.optimal else "The best lesson found"
    if not lesson.size:
        return f"{which} is to show nothing, at an impedance of {lesson.impedance:.4g}."
    against = (
        f", against a median of {np.median(random):.4g} for random sets" if len(random) else ""
    )
    examples = counted(lesson.size, "example")
    return f"{which} has {examples} and an impedance of {lesson.impedance:.4g}{against}."
