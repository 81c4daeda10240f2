"""Solving the problem in a spec."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tutelage._words import notice
from tutelage.cli.teach.example_columns import ExampleColumns, columns_of, not_negative
from tutelage.cli.teach.learners import make_learner, make_target
from tutelage.cli.teach.spec import Pool, Spec, prefixing_errors
from tutelage.tables.io.reading import read_table
from tutelage.tables.io.writing import with_columns
from tutelage.tables.options import ReadOptions
from tutelage.tables.table import Table
from tutelage.teaching import Lesson, Separation, random_impedances, teach
from tutelage.teaching.arrays import Array
from tutelage.teaching.learners.base.truncation import NoRandomExamples

FEWEST_DRAWS, MOST_DRAWS = 5, 1_000
# Fewer sets are drawn where they would take more than this many numbers in all.
DRAWN_NUMBERS = 20_000_000


@dataclass(frozen=True, eq=False)
class SolvedSpec:
    spec: Spec
    learner: Any
    target: Any
    columns: ExampleColumns
    lesson: Lesson
    random: Array
    table: Table | None = None
    numbers: pd.DataFrame | None = None  # the table's columns that were read

    def rows(self, typed: bool = False) -> pd.DataFrame:
        """The examples, or the pool's own rows. If `typed`, its numbers are not left as text."""
        if self.table is None or self.numbers is None:
            return self.columns.frame(self.lesson.examples)
        rows = self.table.cells.iloc[self.lesson.indices].copy()
        for column, (name, values) in zip(self.columns.each, self.numbers.items(), strict=True):
            if typed and not column.levels and rows[name].dtype.kind not in "iuf":
                rows[name] = values.loc[rows.index]
        return with_columns(rows, {"pool_row": rows.index})


def pool_path(path: Path, spec: Spec) -> Path | None:
    """A pool's file is found from the spec's own folder."""
    if spec.pool is None:
        return None
    return path.parent / Path(spec.pool.file.replace("\\", "/")).expanduser()


def solve(path: Path, spec: Spec, reading: ReadOptions, seed: int) -> SolvedSpec:
    with prefixing_errors(path):
        learner = make_learner(spec)
        target, columns = make_target(spec, learner), columns_of(learner, spec)
        given, table, numbers = _efforts(spec), None, None
        if spec.pool and (file := pool_path(path, spec)):
            if not file.is_file():
                raise ValueError(f"'pool' names {file}, which is not a file.")
            table = read_table(file, reading)
            numbers = columns.read(table, spec.pool)
            given |= {"pool": columns.examples(numbers), **_row_costs(spec, spec.pool, table)}
        limit: dict[str, Any] = spec.model_dump(include={"time_limit"}, exclude_none=True)
        lesson = teach(learner, target, **given, **limit, method=spec.method, random_state=seed)
    random = _baseline(learner, target, lesson, len(columns.each), given | {"random_state": seed})
    return SolvedSpec(spec, learner, target, columns, lesson, random, table, numbers)


def _efforts(spec: Spec) -> dict[str, Any]:
    given = spec.effort.model_dump(exclude_none=True)
    if not given and spec.pool is None:
        raise ValueError("'effort' is missing. Add the heading [effort], with a cost or a size.")
    if "separation" in given:
        with prefixing_errors("'effort.separation'"):
            given["effort"] = Separation(given.pop("separation"))
    return given


def _row_costs(spec: Spec, pool: Pool, table: Table) -> dict[str, Array]:
    if pool.cost_column is None:
        return {}
    if spec.effort.cost is not None:
        raise ValueError("'effort.cost' and 'pool.cost_column' both give the cost. Keep one.")
    return {"cost": not_negative("cost").read(table, table.require(pool.cost_column)).to_numpy()}


def _baseline(
    learner: Any, target: Any, lesson: Lesson, width: int, given: dict[str, Any]
) -> Array:
    """Random sets with as many examples as the lesson, and as many words."""
    if not lesson.size:
        return np.empty(0)
    given = given | {"size": lesson.size}
    given.pop("confidence", None)
    if "word_cost" in given and "pool" not in given:
        given["words"] = lesson.examples[0].sum()
    work = lesson.size * width + width**2
    draws = min(max(DRAWN_NUMBERS // work, FEWEST_DRAWS), MOST_DRAWS)
    try:
        return random_impedances(learner, target, draws=draws, **given)
    except NoRandomExamples as error:
        notice(str(error))
        return np.empty(0)
