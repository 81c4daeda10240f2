"""What `tutelage teach` gives: text for a person, a record for a program, or a page."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from tutelage._words import counted, listed
from tutelage.cli.teach.run import Setting, Solved, SolvedInGroups
from tutelage.cli.terminal import MOST_ROWS, say, show_table
from tutelage.teaching import ClassLesson, GroupLessons, Lesson, NaiveBayes
from tutelage.teaching.learners.base import PointBelief
from tutelage.teaching.learners.linear import LinearLearner

MOST_COLUMNS = 10
# Past this many decimal places, a figure that should be zero holds only rounding.
NOISE_DIGITS = 14
_FIGURES = ("size", "loss", "effort", "impedance", "lower_bound", "optimal", "note", "losses")
_OF_GROUPS = ("size", "impedance", "lower_bound", "optimal", "note")
# SciPy stops short of a quantile that overflows, somewhere past this.
UNBOUNDED = 1e100
Drawn = TypeVar("Drawn")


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


def belief_table(setting: Setting, posterior: Any) -> pd.DataFrame:
    """A row for each number of the target, or for each model or concept; and for each pupil."""
    if setting.pupils is None:
        return _of_one(setting, setting.learner, posterior)
    pairs = zip(setting.learner.learners, posterior.learners, strict=True)
    frames = [_of_one(setting, *pair) for pair in pairs]
    return pd.concat(frames, keys=setting.pupils, names=["pupil"]).reset_index("pupil")


@np.errstate(all="ignore")  # a vague prior may have no mean, and no finite interval
def _of_one(setting: Setting, prior: Any, posterior: Any) -> pd.DataFrame:
    states = {"prior": prior, "posterior": posterior}
    frames = []
    for pair in zip(*(each.marginals(setting.target) for each in states.values()), strict=True):
        name, target, _ = pair[0]
        part = {"parameter": _labels(setting, name, np.shape(target)), "target": np.ravel(target)}
        for state, (_, _, belief) in zip(states, pair, strict=True):
            part[state] = np.nan_to_num(np.ravel(belief.mean()), nan=np.nan, posinf=np.nan)
            if isinstance(belief, PointBelief):
                continue
            ends = np.reshape(belief.interval(0.95), (2, -1))
            ends = np.where(np.abs(ends) > UNBOUNDED, ends * np.inf, ends)
            part[f"{state}_low"], part[f"{state}_high"] = ends
        frames.append(pd.DataFrame(part))
    return pd.concat(frames, ignore_index=True)


def _labels(setting: Setting, part: str, shape: tuple[int, ...]) -> list[Any]:
    """Such as 'mean height', or 'word spam free'; numbers stand in for missing names."""
    names, columns = setting.columns.names, [column.name for column in setting.columns.each]
    if part == "hypothesis":
        return list(names or range(shape[0]))
    if isinstance(setting.one_learner, LinearLearner):
        return [*(f"weight {name}" for name in columns[:-1]), "intercept"][: shape[0]]
    if not shape:
        return [f"{part} {names[-1]}" if names else part]
    by_column = len(columns) > 1 and not isinstance(setting.one_learner, NaiveBayes)
    first = names or (columns[: shape[0]] if by_column else range(shape[0]))
    places = product(first, *(columns[:words] for words in shape[1:]))
    return [" ".join(map(str, (part, *place))) for place in places]


def page_of(solved: Solved | SolvedInGroups, name: str) -> str:
    from tutelage.report import groups_page, lesson_part, teaching_page  # Matplotlib loads slowly

    room, by_size = solved.setting.learner, solved.setting.by_size
    if isinstance(solved, Solved):
        return _drawn(partial(teaching_page, name=name, by_size=by_size), solved)
    parts = [_drawn(lesson_part, part) for part in solved.parts]
    return groups_page(
        room, solved.result, solved.whole, parts, solved.pupils(), by_size=by_size, name=name
    )


def _drawn(draw: Callable[..., Drawn], solved: Solved) -> Drawn:
    setting = solved.setting
    return draw(
        setting.learner,
        setting.target,
        solved.lesson,
        solved.random,
        examples=solved.rows(),
        names=setting.columns.names,
        inputs=setting.columns.inputs,
        pupils=solved.pupils(),
    )
