"""What `tutelage teach` prints, for a person or for a program."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from tutelage._words import counted
from tutelage.cli.teach.run import SolvedSpec
from tutelage.cli.terminal import MOST_ROWS, say, show_table
from tutelage.teaching import NaiveBayes
from tutelage.teaching.learners.base.finite import FiniteLearner

MOST_COLUMNS = 10
# Past this many decimal places, a figure that should be zero holds only rounding.
NOISE_DIGITS = 14
# SciPy stops short of a quantile that overflows, somewhere past this.
UNBOUNDED = 1e100
_FIGURES = ("size", "loss", "effort", "impedance", "lower_bound", "optimal", "note", "losses")


def record(solved: SolvedSpec) -> dict[str, Any]:
    lesson = solved.lesson
    return {
        "learner": type(solved.learner).__name__,
        **{name: getattr(lesson, name) for name in _FIGURES},
        "examples": solved.rows(typed=True).to_dict("records"),
        "indices": lesson.indices,
        "beliefs": _beliefs(solved).to_dict("records"),
        "random": _random(solved),
    }


def show(solved: SolvedSpec) -> None:
    lesson = solved.lesson
    which = "The best possible lesson" if lesson.optimal else "The best lesson found"
    if solved.spec.effort.within is not None:
        which = "The shortest sufficient lesson"
    if lesson.size:
        say(f"{which} has {counted(lesson.size, 'example')}:")
        _show_frame(_counted_rows(solved.rows()))
    else:
        say(f"{which} is to show nothing.", "")
    beliefs = _beliefs(solved)
    intervals = " (mean, and central 95% interval)" if "prior_low" in beliefs else ""
    say(f"What the learner believes, before and after{intervals}:")
    _show_frame(beliefs.rename(columns=lambda name: name.split("_")[-1]))
    say(*_scores(solved), *([lesson.note] if lesson.note else []))


def _scores(solved: SolvedSpec) -> Iterator[str]:
    lesson, random = solved.lesson, _random(solved)
    yield f"Impedance {lesson.impedance:.4f}: loss {lesson.loss:.4f}, effort {lesson.effort:.4f}."
    if lesson.lower_bound is None:
        yield "No lower bound is known."
    else:
        verdict = "the lesson is proved best" if lesson.optimal else "a better lesson may exist"
        yield f"Lower bound {lesson.lower_bound:.4f}: {verdict}."
    if random:
        source = "from the target" if solved.table is None else "from the pool"
        yield (
            f"{random['draws']:,} random sets of {lesson.size:,} {source}: median impedance "
            f"{random['median']:.4f}, best {random['best']:.4f}."
        )


def _random(solved: SolvedSpec) -> dict[str, Any] | None:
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


@np.errstate(all="ignore")  # a vague prior may have no mean, and no finite interval
def _beliefs(solved: SolvedSpec) -> pd.DataFrame:
    """A row for each number of the target, or for each model or concept."""
    states = {"prior": solved.learner, "posterior": solved.lesson.posterior}
    if isinstance(solved.learner, FiniteLearner):
        places = np.arange(len(solved.learner.probabilities))
        columns = {state: learner.probabilities for state, learner in states.items()}
        names = solved.columns.names or places
        return pd.DataFrame(
            {"parameter": names, "target": 1.0 * (places == solved.target), **columns}
        )
    frames = []
    for pair in zip(
        *(learner.marginals(solved.target) for learner in states.values()), strict=True
    ):
        name, target, _ = pair[0]
        part = {"parameter": _labels(solved, name, np.shape(target)), "target": np.ravel(target)}
        for state, (_, _, belief) in zip(states, pair, strict=True):
            part[state] = np.nan_to_num(np.ravel(belief.mean()), nan=np.nan, posinf=np.nan)
            ends = np.reshape(belief.interval(0.95), (2, -1))
            ends = np.where(np.abs(ends) > UNBOUNDED, ends * np.inf, ends)
            part[f"{state}_low"], part[f"{state}_high"] = ends
        frames.append(pd.DataFrame(part))
    return pd.concat(frames, ignore_index=True)


def _labels(solved: SolvedSpec, part: str, shape: tuple[int, ...]) -> list[str]:
    """Such as 'mean height', or 'word spam free'; numbers stand in for missing names."""
    names, columns = solved.columns.names, [column.name for column in solved.columns.each]
    if not shape:
        return [f"{part} {names[-1]}" if names else part]
    by_column = len(columns) > 1 and not isinstance(solved.learner, NaiveBayes)
    first = names or (columns[: shape[0]] if by_column else range(shape[0]))
    places = product(first, *(columns[:words] for words in shape[1:]))
    return [" ".join(map(str, (part, *place))) for place in places]
