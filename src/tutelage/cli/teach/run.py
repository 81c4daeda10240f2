"""Solving the problem in a spec, and the result as text, as a record or as a page."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tutelage._words import counted, listed, notice, prefixing_errors
from tutelage.cli.output import MOST_ROWS, say, show_table
from tutelage.cli.teach.columns import ExampleColumns, columns_of, not_negative
from tutelage.cli.teach.spec import (
    Pool,
    Spec,
    learner_class,
    make_class,
    make_learner,
    make_target,
    numbering_priors,
    probed,
)
from tutelage.io import ReadOptions
from tutelage.io.reading import read_table
from tutelage.io.table import Table
from tutelage.io.writing import with_columns
from tutelage.teaching import (
    ClassLesson,
    GroupLessons,
    Lesson,
    NaiveBayes,
    Separation,
    random_impedances,
    teach,
    teach_in_groups,
)
from tutelage.teaching.arrays import Array
from tutelage.teaching.domain import NoRandomExamples
from tutelage.teaching.learners import PointBelief
from tutelage.teaching.learners.linear import LinearLearner

FEWEST_DRAWS, MOST_DRAWS = 5, 1_000
# Fewer sets are drawn where they would take more than this many numbers in all,
DRAWN_NUMBERS = 20_000_000
# or more than this many scores of a pupil, where each is slow.
UPDATES = 6_000

MOST_COLUMNS = 10
# Past this many decimal places, a figure that should be zero holds only rounding.
NOISE_DIGITS = 14
_FIGURES = ("size", "loss", "effort", "impedance", "lower_bound", "optimal", "note", "losses")
_OF_GROUPS = ("size", "impedance", "lower_bound", "optimal", "note")
# SciPy stops short of a quantile that overflows, somewhere past this.
UNBOUNDED = 1e100


@dataclass(frozen=True, eq=False)
class Setting:
    """What a spec describes. `options` are for `teach`, and `pupils` names those of a class."""

    spec: Spec
    learner: Any
    target: Any
    columns: ExampleColumns
    options: dict[str, Any]
    pupils: list[str] | None = None
    table: Table | None = None
    numbers: pd.DataFrame | None = None  # the table's columns that were read

    @property
    def by_size(self) -> bool:
        """Whether lessons are ranked by their number of examples, as under `within`."""
        return self.spec.effort.within is not None

    @property
    def one_learner(self) -> Any:
        """The learner or, of a class, the first pupil."""
        return self.learner.learners[0] if self.pupils else self.learner


@dataclass(frozen=True, eq=False)
class Solved:
    setting: Setting
    lesson: Lesson
    random: Array

    def rows(self, typed: bool = False) -> pd.DataFrame:
        """The examples, or the pool's own rows. If `typed`, its numbers are not left as text."""
        columns, table, numbers = self.setting.columns, self.setting.table, self.setting.numbers
        if table is None or numbers is None:
            return columns.frame(self.lesson.examples)
        rows = table.cells.iloc[self.lesson.indices]
        pool_rows, rows = rows.index, rows.reset_index(drop=True)  # a row may repeat
        for column, (name, values) in zip(columns.each, numbers.items(), strict=True):
            if typed and not column.levels and rows[name].dtype.kind not in "iuf":
                rows[name] = values.loc[pool_rows].to_numpy()
        return with_columns(rows, {"pool_row": pool_rows})

    def pupils(self) -> pd.DataFrame | None:
        """A row for each pupil of a class."""
        if not isinstance(lesson := self.lesson, ClassLesson):
            return None
        figures = {"weight": lesson.posterior.weights, "loss": lesson.pupil_losses}
        return pd.DataFrame({"pupil": self.setting.pupils, **figures, "regret": lesson.regrets})


@dataclass(frozen=True, eq=False)
class SolvedInGroups:
    """`whole` is one lesson for all, if there is one."""

    setting: Setting
    result: GroupLessons
    parts: list[Solved]
    whole: Lesson | None

    def rows(self, typed: bool = False) -> pd.DataFrame:
        """Every lesson's examples, with its group's number, from 1."""
        rows = pd.concat([part.rows(typed) for part in self.parts], ignore_index=True)
        sizes = [part.lesson.size for part in self.parts]
        groups = pd.Series(np.repeat(np.arange(len(sizes)) + 1, sizes))
        return with_columns(rows, {"group": groups})

    def pupils(self) -> pd.DataFrame:
        groups = self.result.groups
        frame = pd.concat([part.pupils() for part in self.parts])
        frame = frame.set_axis(np.argsort(groups, kind="stable")).sort_index()
        frame.insert(1, "group", groups + 1)
        return frame.assign(weight=self.setting.learner.weights)


def pool_path(path: Path, spec: Spec) -> Path | None:
    """A pool's file is found from the spec's own folder."""
    if spec.pool is None:
        return None
    return path.parent / Path(spec.pool.file.replace("\\", "/")).expanduser()


def solve(path: Path, spec: Spec, read_options: ReadOptions, seed: int) -> Solved | SolvedInGroups:
    search = spec.model_dump(include={"time_limit", "method"}, exclude_none=True)
    with prefixing_errors(path), numbering_priors():
        setting = _with_pool(_setting(spec, seed), pool_path(path, spec), read_options)
        if spec.groups is not None:
            return _in_groups(setting, spec.groups, setting.options | search)
        lesson = teach(setting.learner, setting.target, **setting.options, **search)
    return Solved(setting, lesson, _baseline(setting, lesson))


def _setting(spec: Spec, seed: int) -> Setting:
    learner: Any
    if isinstance(spec.prior, list):
        learner, pupils = make_class(spec, spec.prior)
        first = learner.learners[0]
    else:
        for key in ("goal", "groups", "guesses"):
            if getattr(spec, key) is not None:
                raise ValueError(f"'{key}' is for a class. Give each pupil a [[prior]] table.")
        learner = first = make_learner(learner_class(spec.learner), spec.prior)
        pupils = None
    target = make_target(spec, first)
    columns = columns_of(first, target, {"names": spec.names, "features": spec.features})
    if spec.guesses is not None:
        learner = probed(learner, spec.guesses, columns)
    options = _efforts(spec, needed=spec.pool is None and not first.reaches_target)
    return Setting(spec, learner, target, columns, options | {"random_state": seed}, pupils)


def _efforts(spec: Spec, *, needed: bool) -> dict[str, Any]:
    given = spec.effort.model_dump(exclude_none=True)
    if needed and not given:
        raise ValueError("'effort' is missing. Add the heading [effort], with a cost or a size.")
    if "separation" in given:
        with prefixing_errors("'effort.separation'"):
            given["effort"] = Separation(given.pop("separation"))
    return given


def _with_pool(setting: Setting, file: Path | None, read_options: ReadOptions) -> Setting:
    if file is None or (pool := setting.spec.pool) is None:
        return setting
    if not file.is_file():
        raise ValueError(f"'pool' names {file}, which is not a file.")
    table = read_table(file, read_options)
    numbers = setting.columns.read(table, pool.columns, pool.cost_column)
    options = {"pool": setting.columns.examples(numbers), "repeats": pool.repeats}
    options |= _row_costs(setting.spec, pool, table)
    return replace(setting, options=setting.options | options, table=table, numbers=numbers)


def _row_costs(spec: Spec, pool: Pool, table: Table) -> dict[str, Array]:
    if pool.cost_column is None:
        return {}
    if spec.effort.cost is not None:
        raise ValueError("'effort.cost' and 'pool.cost_column' both give the cost. Keep one.")
    return {"cost": not_negative("cost").read(table, table.require(pool.cost_column)).to_numpy()}


def _in_groups(setting: Setting, groups: int, options: dict[str, Any]) -> SolvedInGroups:
    result = teach_in_groups(setting.learner, setting.target, groups, **options)
    parts, whole = [], None
    for group, lesson in enumerate(result.lessons):
        members = np.flatnonzero(result.groups == group)
        names = np.array(setting.pupils, dtype=object)[members].tolist()
        part = replace(setting, learner=setting.learner.subset(members), pupils=names)
        parts.append(Solved(part, lesson, _baseline(part, lesson)))
    with suppress(ValueError):  # a pool may be enough for each group and not for the whole
        whole = teach(setting.learner, setting.target, **options)
    return SolvedInGroups(setting, result, parts, whole)


def _baseline(setting: Setting, lesson: Lesson) -> Array:
    """Random sets with as many examples as the lesson, and as many words."""
    if not lesson.size:
        return np.empty(0)
    given: dict[str, Any] = setting.options | {"size": lesson.size}
    given.pop("confidence", None)
    if "word_cost" in given and "pool" not in given:
        given["words"] = lesson.examples[0].sum()
    width, pupils = len(setting.columns.each), len(setting.pupils) if setting.pupils else 1
    draws = DRAWN_NUMBERS // (pupils * (lesson.size * width + width**2))
    if setting.by_size or not setting.one_learner.stackable:
        draws = min(draws, UPDATES // pupils)
    draws = min(max(draws, FEWEST_DRAWS), MOST_DRAWS)
    try:
        return random_impedances(setting.learner, setting.target, draws=draws, **given)
    except NoRandomExamples as error:
        notice(str(error))
        return np.empty(0)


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
    # Matplotlib loads slowly.
    from tutelage.report.teaching import groups_page, lesson_part, teaching_page

    room, by_size = solved.setting.learner, solved.setting.by_size
    parts = [
        lesson_part(
            part.setting.learner,
            part.setting.target,
            part.lesson,
            part.random,
            examples=part.rows(),
            names=part.setting.columns.names,
            inputs=part.setting.columns.inputs,
            pupils=part.pupils(),
        )
        for part in ([solved] if isinstance(solved, Solved) else solved.parts)
    ]
    if isinstance(solved, Solved):
        return teaching_page(room, parts[0], by_size=by_size, name=name)
    return groups_page(
        room, solved.result, solved.whole, parts, solved.pupils(), by_size=by_size, name=name
    )
