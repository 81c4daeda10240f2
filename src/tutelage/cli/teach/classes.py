"""A spec with several [[prior]] tables: its class, and the guesses that probe it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from tutelage._words import counted, listed, quoted
from tutelage.cli.teach.example_columns import Column, ExampleColumns
from tutelage.cli.teach.learners import checked_names, learner_class, make_learner
from tutelage.cli.teach.spec import Spec, prefixing_errors
from tutelage.parsing.text import match
from tutelage.teaching import Classroom, checks

PUPIL_KEYS = ("name", "weight")


def make_class(spec: Spec, priors: list[dict[str, Any]]) -> tuple[Classroom, list[str]]:
    """The class, and its pupils' names. A pupil with no name has its number, from 1."""
    kind, learners, weights, names = learner_class(spec.learner), [], [], []
    for number, prior in enumerate(priors, 1):
        with prefixing_errors(f"[[prior]] {number}"):
            learners.append(make_learner(kind, prior, PUPIL_KEYS))
            weights.append(checks.numbers(prior.get("weight", 1), "weight", 0))
            checks.require(weights[-1] >= 0, weights[-1], "weight", "not be negative")
        names.append(str(prior.get("name", number)).strip())
    checked_names(names, "prior.name", len(names), "pupils")
    return Classroom(learners, weights, spec.goal or "mean"), names


@contextmanager
def numbering_priors() -> Iterator[None]:
    """Turn `learners[0]` in the message of a `ValueError` into `[[prior]] 1`."""
    try:
        yield
    except ValueError as error:
        message = re.sub(r"learners\[(\d+)\]", lambda at: f"[[prior]] {int(at[1]) + 1}", str(error))
        raise ValueError(message) from error


def probed(room: Classroom, guesses: list[Any], columns: ExampleColumns) -> Classroom:
    """Each guess is an example: one value, or a list with a value for each column."""
    rows = []
    for number, guess in enumerate(guesses, 1):
        values = guess if isinstance(guess, list) else [guess]
        with prefixing_errors(f"Guess {number}"):
            if len(values) != len(columns.each):
                names = listed(column.name for column in columns.each)
                raise ValueError(f"It must have {counted(len(columns.each), 'value')}: {names}.")
            rows.append(list(map(_number, columns.each, values)))
    return room.probed(columns.examples(pd.DataFrame(rows))) if rows else room


def _number(column: Column, value: Any) -> float:
    if column.levels and isinstance(value, str):
        if not (found := match([value], column.levels)):
            raise ValueError(f"{quoted(value)} is not one of {listed(column.levels)}.")
        return column.levels.index(found[value])
    if column.levels and str(value) in column.levels and column.levels.index(str(value)) != value:
        raise ValueError(f'{value} may be a name or a position. Write the name: "{value}".')
    is_number = isinstance(value, int | float) and (column.binary or not isinstance(value, bool))
    if not (is_number and column.allows(pd.Series([float(value)])).all()):
        raise ValueError(f"{quoted(value)} is not {column.requirement}.")
    return float(value)
