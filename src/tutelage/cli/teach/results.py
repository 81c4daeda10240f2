"""What `tutelage teach` prints, for a person or for a program."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tutelage._words import counted, listed
from tutelage.cli.teach.beliefs import belief_table
from tutelage.cli.teach.run import Setting, Solved, SolvedInGroups
from tutelage.cli.terminal import MOST_ROWS, say, show_table
from tutelage.teaching import ClassLesson, GroupLessons, Lesson

MOST_COLUMNS = 10
# Past this many decimal places, a figure that should be zero holds only rounding.
NOISE_DIGITS = 14
_FIGURES = ("size", "loss", "effort", "impedance", "lower_bound", "optimal", "note", "losses")
_OF_GROUPS = ("size", "impedance", "lower_bound", "optimal", "note")


def record(solved: Solved | SolvedInGroups) -> dict[str, Any]:
    setting, pupils = solved.setting, solved.pupils()
    common: dict[str, Any] = {"learner": type(setting.one_learner).__name__}
    if pupils is not None:
        common |= {"goal": setting.learner.goal, "pupils": pupils.to_dict("records")}
    if isinstance(solved, SolvedInGroups):
        whole = solved.whole and {"size": solved.whole.size, "impedance": solved.whole.impedance}
        figures = {name: getattr(solved.result, name) for name in _OF_GROUPS}
        return common | figures | {"one_lesson": whole, "groups": list(map(record, solved.parts))}
    lesson = solved.lesson
    return {
        **common,
        **{name: getattr(lesson, name) for name in _FIGURES},
        **({"regret": lesson.regret} if isinstance(lesson, ClassLesson) else {}),
        "examples": solved.rows(typed=True).to_dict("records"),
        "indices": lesson.indices,
        "beliefs": belief_table(setting, lesson.posterior).to_dict("records"),
        "random": _random(solved),
    }


def show(solved: Solved | SolvedInGroups) -> None:
    if isinstance(solved, SolvedInGroups):
        _show_groups(solved)
        return
    _show_lesson(solved)
    if isinstance(lesson := solved.lesson, ClassLesson):
        _show_pupils(solved.setting, solved.pupils())
    say(*_scores(solved))
    if isinstance(lesson, ClassLesson) and math.isfinite(lesson.regret):
        unit = "more examples" if solved.setting.by_size else "in impedance"
        say(f"Against a lesson for each pupil, sharing one costs {lesson.regret:z.5g} {unit}.")
    if lesson.note:
        say(lesson.note)


def _show_groups(solved: SolvedInGroups) -> None:
    for number, part in enumerate(solved.parts, 1):
        say(f"Group {number}: {listed(part.setting.pupils or [])}")
        _show_lesson(part)
        say(*_scores(part), *([part.lesson.note] if part.lesson.note else []), "")
    _show_pupils(solved.setting, solved.pupils())
    result, by_size = solved.result, solved.setting.by_size
    figure, form = ("size", ",.5g") if by_size else ("impedance", ".4f")
    whole = "no one lesson is enough for all"
    if solved.whole:
        whole = f"one lesson for all has {getattr(solved.whole, figure):{form}}"
    groups = counted(len(solved.parts), "group")
    say(f"In {groups}, the {figure} is {getattr(result, figure):{form}}; {whole}.")
    say(_bound(result, "split"), *([result.note] if result.note else []))


def _show_lesson(solved: Solved) -> None:
    lesson, setting = solved.lesson, solved.setting
    which = "The best possible lesson" if lesson.optimal else "The best lesson found"
    if setting.by_size:
        which = "The shortest sufficient lesson" + ("" if lesson.optimal else " found")
    if lesson.size:
        say(f"{which} has {counted(lesson.size, 'example')}:")
        _show_frame(_counted_rows(solved.rows()))
    else:
        say(f"{which} is to show nothing.", "")
    beliefs = belief_table(setting, lesson.posterior)
    who = "each pupil" if setting.pupils else "the learner"
    intervals = " (mean, and central 95% interval)" if "prior_low" in beliefs else ""
    say(f"What {who} believes, before and after{intervals}:")
    _show_frame(beliefs.rename(columns=lambda name: name.split("_")[-1]))


def _show_pupils(setting: Setting, pupils: pd.DataFrame) -> None:
    goal = "the largest" if setting.learner.worst else "the weighted mean"
    regret = "the extra examples" if setting.by_size else "the extra impedance"
    say(f"The goal is {goal} loss. Regret is {regret}, against a pupil's own lesson:")
    _show_frame(pupils)


def _scores(solved: Solved) -> Iterator[str]:
    lesson, random = solved.lesson, _random(solved)
    yield f"Impedance {lesson.impedance:.4f}: loss {lesson.loss:.4f}, effort {lesson.effort:.4f}."
    yield _bound(lesson, "lesson")
    if random:
        source = "from the target" if solved.setting.table is None else "from the pool"
        yield (
            f"{random['draws']:,} random sets of {lesson.size:,} {source}: median impedance "
            f"{random['median']:.4f}, best {random['best']:.4f}."
        )


def _bound(result: Lesson | GroupLessons, what: str) -> str:
    if result.lower_bound is None:
        return "No lower bound is known."
    verdict = f"the {what} is proved best" if result.optimal else f"a better {what} may exist"
    return f"Lower bound {result.lower_bound:.4f}: {verdict}."


def _random(solved: Solved) -> dict[str, Any] | None:
    scores = solved.random
    if not len(scores):
        return None
    finite = np.isfinite(scores).all()
    return {
        "draws": len(scores),
        "median": np.median(scores),
        "best": scores.min(),
        "mean": scores.mean(),
        "std": scores.std() if finite else math.inf,
    }


def _counted_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Each distinct example once, with how often it comes, if any repeats."""
    if not rows.duplicated().any():
        return rows
    return rows.value_counts().reset_index(name="times", allow_duplicates=True)


def _show_frame(frame: pd.DataFrame) -> None:
    """The first rows; and the first columns, with the last."""
    part = frame.head(MOST_ROWS)
    if frame.shape[1] > MOST_COLUMNS:
        part = part.iloc[:, [*range(MOST_COLUMNS - 1), -1]]
    header, *rows = zip(*(_aligned(name, values) for name, values in part.items()), strict=True)
    show_table(header, rows)
    hidden = zip(np.subtract(frame.shape, part.shape), ("more row", "more column"), strict=True)
    if rest := " and ".join(counted(number, noun) for number, noun in hidden if number):
        say(f"Not shown: {rest}. --json lists them all.", "")


def _aligned(name: str, values: pd.Series) -> list[Any]:
    """A column under its name. Beliefs come in every magnitude, so digits are significant ones."""
    if values.dtype.kind != "f":
        return [name, *values]
    texts = [name, *("-" if math.isnan(v) else f"{round(v, NOISE_DIGITS):z.5g}" for v in values)]
    width = max(map(len, texts))
    return [text.rjust(width) for text in texts]
