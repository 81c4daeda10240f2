"""A learner's examples as the columns of a table, and back."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tutelage import teaching
from tutelage._words import counted, listed
from tutelage.cli.teach.spec import Pool, Spec, checked_names
from tutelage.io.columns.numeric import read_numbers
from tutelage.io.table import Table
from tutelage.parsing.text import match
from tutelage.teaching.arrays import Array
from tutelage.teaching.learners.linear import LinearLearner


@dataclass(frozen=True)
class Column:
    """One number of each example, which `levels`, if there are any, turn into a name.

    `key` is where a spec may list the levels. A `binary` column may hold true and false.
    """

    name: str
    requirement: str = "a number"
    allows: Callable[[pd.Series], pd.Series] = pd.Series.notna
    levels: Sequence[str] | None = None
    key: str = ""
    binary: bool = False

    def read(self, table: Table, name: str) -> pd.Series:
        text = table.text(name)
        found = match(text.unique(), self.levels or (), table.options.match_case)
        # A column of the categories' numbers is accepted, if it holds none of their names.
        if self.levels and (found or not text.str.isdigit().all()):
            if (unknown := ~text.isin(list(found))).any():
                raise table.fault(name, unknown, f"is not one of {listed(self.levels)}.")
            return text.map(found).map({level: code for code, level in enumerate(self.levels)})
        if self.binary and text.str.casefold().isin(["false", "true"]).all():
            return text.str.casefold().eq("true").astype(float)
        advice = f" If it names one {self.name}, list them all in {self.key!r}." if self.key else ""
        values = read_numbers(table, name, advice)
        if (wrong := ~self.allows(values)).any():
            raise table.fault(
                name, wrong, f"is not {self.requirement}. Correct it, or remove the row."
            )
        return values

    def shown(self, values: Array) -> Any:
        return np.array(self.levels, dtype=object)[values] if self.levels else values


@dataclass(frozen=True)
class ExampleColumns:
    """The columns of an example. If examples are a pair of arrays, the last is the second."""

    each: Sequence[Column]
    paired: bool = False
    names: Sequence[str] | None = None

    @property
    def inputs(self) -> list[str]:
        """The names of the coordinates or words: every column but a pair's second."""
        return [column.name for column in (self.each[:-1] if self.paired else self.each)]

    def frame(self, examples: Any) -> pd.DataFrame:
        parts = examples if self.paired else [examples]
        values = [column for part in parts for column in np.atleast_2d(part.T)]
        cells = {i: column.shown(values[i]) for i, column in enumerate(self.each)}
        return pd.DataFrame(cells).set_axis([column.name for column in self.each], axis=1)

    def read(self, table: Table, pool: Pool) -> pd.DataFrame:
        """The pool's numbers, under its own names for the columns."""
        pairs = zip(self.each, self._places(table, pool), strict=True)
        return pd.concat([column.read(table, name) for column, name in pairs], axis=1)

    def examples(self, numbers: pd.DataFrame) -> Any:
        values = numbers.to_numpy(float)
        first = values[:, :-1] if self.paired else values
        first = first[:, 0] if first.shape[1] == 1 else first
        return (first, values[:, -1]) if self.paired else first

    def _places(self, table: Table, pool: Pool) -> list[str]:
        """The columns that the spec lists; or those with the usual names; or the only one."""
        usual = [column.name for column in self.each]
        if pool.columns is not None:
            if len(pool.columns) != len(usual):
                raise ValueError(f"'pool.columns' must name {len(usual):,}, for {listed(usual)}.")
            return list(map(table.require, pool.columns))
        if all(map(table.find, usual)):
            return list(map(table.require, usual))
        others = table.beside([pool.cost_column or ""])
        if len(others) == len(usual) == 1:
            return others
        raise ValueError(
            f"An example takes {counted(len(usual), 'column')} ({listed(usual)}), and {table.path} "
            f"has {listed(table.names)}. Say which to read, in order, in 'pool.columns'."
        )


_SIGN = Column("label", "-1 or 1", lambda values: values.abs() == 1)


def not_negative(name: str) -> Column:
    return Column(name, "a number from 0 up", lambda values: values >= 0)


def columns_of(learner: Any, target: Any, spec: Spec) -> ExampleColumns:
    """How this learner's examples are laid out, with the names that the spec gives."""
    counts = _named_things(learner, target)
    names, features = (
        checked_names(getattr(spec, key), key, *counts.get(key, (0, "")))
        for key in ("names", "features")
    )
    columns, paired = _columns(learner, target, names, features)
    if len({column.name for column in columns}) < len(columns):
        raise ValueError(f"'{columns[-1].name}' is the last column's name. Rename the other one.")
    return ExampleColumns(columns, paired, names)


def _named_things(learner: Any, target: Any) -> dict[str, tuple[int, str]]:
    match learner:
        case teaching.BetaBernoulli():
            return {"names": (2, "outcomes, failure first")}
        case teaching.DirichletCategorical():
            return {"names": (len(learner.alpha), "categories")}
        case (
            teaching.NormalMean() | teaching.NormalInverseWishart() | teaching.BayesianRegression()
        ):
            return {"names": (np.size(learner.mean), "coordinates")}
        case LinearLearner():
            return {"names": (len(target) - learner.fit_intercept, "coordinates")}
        case teaching.ModelChoice():
            return {"names": (len(learner.models), "models")}
        case teaching.NaiveBayes():
            classes, words = learner.word_alpha.shape
            return {"names": (classes, "classes"), "features": (words, "words")}
        case teaching.ConceptClass():
            concepts, items = learner.table.shape
            return {"names": (concepts, "concepts"), "features": (items, "items")}
    return {}


def _columns(
    learner: Any, target: Any, names: list[str] | None, features: list[str] | None
) -> tuple[list[Column], bool]:
    match learner:
        case teaching.BetaBernoulli():
            return [_whole("outcome", 2, names, "names")], False
        case teaching.DirichletCategorical():
            return [_whole("category", len(learner.alpha), names, "names")], False
        case teaching.GammaPoisson():
            return [_whole("count")], False
        case teaching.GammaExponential():
            return [not_negative("wait")], False
        case teaching.NormalMean() | teaching.NormalInverseWishart():
            return [*map(Column, names or _numbered("x", np.size(learner.mean)))], False
        case teaching.BayesianRegression():
            return [*map(Column, names or _numbered("x", len(learner.mean))), Column("y")], True
        case teaching.NaiveBayes():
            classes, words = learner.word_alpha.shape
            counts = map(_whole, features or _numbered("word", words))
            return [*counts, _whole("class_label", classes, names, "names")], True
        case LinearLearner():
            inputs = map(Column, names or _numbered("x", len(target) - learner.fit_intercept))
            is_ridge = isinstance(learner, teaching.RidgeLearner)
            return [*inputs, Column("y") if is_ridge else _SIGN], True
        case teaching.Threshold():
            return [Column("x"), _SIGN], True
        case teaching.ConceptClass():
            label = Column("label", "a whole number", lambda v: v % 1 == 0, binary=True)
            return [_whole("item", learner.table.shape[1], features, "features"), label], True
    return [Column("x")], False


def _whole(
    name: str, below: float = math.inf, levels: list[str] | None = None, key: str = ""
) -> Column:
    requirement = "a whole number from 0 " + ("up" if math.isinf(below) else f"to {below - 1}")
    return Column(
        name, requirement, lambda v: (v % 1 == 0) & (v >= 0) & (v < below), levels, key, below == 2
    )


def _numbered(stem: str, count: int) -> list[str]:
    return [stem] if count == 1 else [f"{stem}{place + 1}" for place in range(count)]
