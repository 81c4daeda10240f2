"""A learner's examples as the columns of a table, and back."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tutelage import teaching
from tutelage._words import counted, listed, quoted
from tutelage.io.numbers import read_numbers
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

    def read(self, table: Table, given: list[str] | None, cost: str | None) -> pd.DataFrame:
        """A pool's numbers, under its own names: those given, the usual ones, or the only one."""
        usual, others = [column.name for column in self.each], table.beside([cost or ""])
        if given is not None and len(given) != len(usual):
            raise ValueError(f"'pool.columns' must name {len(usual):,}, for {listed(usual)}.")
        names = given or (usual if all(map(table.find, usual)) else others)
        if names is others and not len(others) == len(usual) == 1:
            raise ValueError(
                f"An example takes {counted(len(usual), 'column')} ({listed(usual)}), and "
                f"{table.path} has {listed(table.names)}. Say which to read, in order, in "
                "'pool.columns'."
            )
        pairs = zip(self.each, list(map(table.require, names)), strict=True)
        return pd.concat([column.read(table, name) for column, name in pairs], axis=1)

    def examples(self, numbers: pd.DataFrame) -> Any:
        values = numbers.to_numpy(float)
        first = values[:, :-1] if self.paired else values
        first = first[:, 0] if first.shape[1] == 1 else first
        return (first, values[:, -1]) if self.paired else first


_SIGN = Column("label", "-1 or 1", lambda values: values.abs() == 1)


def not_negative(name: str) -> Column:
    return Column(name, "a number from 0 up", lambda values: values >= 0)


def columns_of(learner: Any, target: Any, given: Mapping[str, list[str] | None]) -> ExampleColumns:
    """How this learner's examples are laid out. `given` holds a spec's names and features."""
    unused = dict(given)

    def named(count: int, what: str, key: str = "names") -> list[str] | None:
        return checked_names(unused.pop(key), key, count, what)

    def coordinates(count: int) -> list[Column]:
        return [*map(Column, named(count, "coordinates") or _numbered("x", count))]

    def level(name: str, count: int, what: str, key: str = "names") -> Column:
        return _whole(name, count, named(count, what, key), key)

    inputs, last = [Column("x")], None
    match learner:
        case teaching.BetaBernoulli():
            inputs = [level("outcome", 2, "outcomes, failure first")]
        case teaching.DirichletCategorical():
            inputs = [level("category", len(learner.alpha), "categories")]
        case teaching.GammaPoisson():
            inputs = [_whole("count")]
        case teaching.GammaExponential():
            inputs = [not_negative("wait")]
        case teaching.NormalMean() | teaching.NormalInverseWishart():
            inputs = coordinates(np.size(learner.mean))
        case teaching.BayesianRegression():
            inputs, last = coordinates(len(learner.mean)), Column("y")
        case teaching.NaiveBayes():
            classes, words = learner.word_alpha.shape
            last = level("class_label", classes, "classes")
            inputs = [*map(_whole, named(words, "words", "features") or _numbered("word", words))]
        case LinearLearner():
            inputs = coordinates(len(target) - learner.fit_intercept)
            last = Column("y") if isinstance(learner, teaching.RidgeLearner) else _SIGN
        case teaching.Threshold():
            last = _SIGN
        case teaching.ModelChoice():
            named(len(learner.models), "models")
        case teaching.ConceptClass():
            named(len(learner.table), "concepts")
            inputs = [level("item", learner.table.shape[1], "items", "features")]
            last = Column("label", "a whole number", lambda v: v % 1 == 0, binary=True)
    for key, names in unused.items():
        checked_names(names, key, 0, "")
    if last and last.name in (column.name for column in inputs):
        raise ValueError(f"'{last.name}' is the last column's name. Rename the other one.")
    return ExampleColumns([*inputs, last] if last else inputs, bool(last), given["names"])


def _whole(
    name: str, below: float = math.inf, levels: list[str] | None = None, key: str = ""
) -> Column:
    requirement = "a whole number from 0 " + ("up" if math.isinf(below) else f"to {below - 1}")
    return Column(
        name, requirement, lambda v: (v % 1 == 0) & (v >= 0) & (v < below), levels, key, below == 2
    )


def _numbered(stem: str, count: int) -> list[str]:
    return [stem] if count == 1 else [f"{stem}{place + 1}" for place in range(count)]


def checked_names(given: list[str] | None, key: str, count: int, what: str) -> list[str] | None:
    """Names, if any are given: one for each of `count` things, and no two alike."""
    if given is None:
        return None
    if len(given) != count:
        problem = f"must hold {count:,} for the {what}" if count else "is not used by this learner"
        raise ValueError(f"'{key}' has {len(given):,} names, but {problem}.")
    name, times = Counter(given).most_common(1)[0] if given else ("", 0)
    if times > 1 or "" in given:
        raise ValueError(f"'{key}' repeats {quoted(name)} or has an empty name. Give each its own.")
    return given
