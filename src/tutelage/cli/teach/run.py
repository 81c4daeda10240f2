"""Solving the problem in a spec."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tutelage._words import notice
from tutelage.cli.teach.example_columns import ExampleColumns, columns_of, not_negative
from tutelage.cli.teach.learners import (
    learner_class,
    make_class,
    make_learner,
    make_target,
    numbering_priors,
    probed,
)
from tutelage.cli.teach.spec import Pool, Spec, prefixing_errors
from tutelage.io.options import ReadOptions
from tutelage.io.reading import read_table
from tutelage.io.table import Table
from tutelage.io.writing import with_columns
from tutelage.teaching import (
    ClassLesson,
    GroupLessons,
    Lesson,
    Separation,
    random_impedances,
    teach,
    teach_in_groups,
)
from tutelage.teaching.arrays import Array
from tutelage.teaching.domain import NoRandomExamples

FEWEST_DRAWS, MOST_DRAWS = 5, 1_000
# Fewer sets are drawn where they would take more than this many numbers in all,
DRAWN_NUMBERS = 20_000_000
# or more than this many scores of a pupil, where each is slow.
UPDATES = 6_000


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


def solve(path: Path, spec: Spec, reading: ReadOptions, seed: int) -> Solved | SolvedInGroups:
    search = spec.model_dump(include={"time_limit", "method"}, exclude_none=True)
    with prefixing_errors(path), numbering_priors():
        setting = _with_pool(_setting(spec, seed), pool_path(path, spec), reading)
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
    columns = columns_of(first, target, spec)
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


def _with_pool(setting: Setting, file: Path | None, reading: ReadOptions) -> Setting:
    if file is None or (pool := setting.spec.pool) is None:
        return setting
    if not file.is_file():
        raise ValueError(f"'pool' names {file}, which is not a file.")
    table = read_table(file, reading)
    numbers = setting.columns.read(table, pool)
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
