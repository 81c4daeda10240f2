"""Columns that must hold a number in every labelled row, such as an existing score."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from tutelage.tables.parsing.numbers import read_numbers
from tutelage.tables.table import Table


class Role(NamedTuple):
    """What a column's numbers are for. `allows` marks the valid ones."""

    name: str
    allows: Callable[[pd.Series], pd.Series]


PROBABILITY = Role("a probability, from 0 to 1", lambda values: values.between(0, 1))


def read_measurements(tables: Sequence[Table], column: str, role: Role) -> pd.Series:
    """The column through all the files. A cell that is empty or does not suit is refused."""
    parts = []
    for table in tables:
        name = table.require(column)
        values = read_numbers(table, name, f" It should be {role.name}.")
        if values.isna().any():
            raise table.fault(name, values.isna(), f"is missing, but must be {role.name}.")
        if not (valid := role.allows(values)).all():
            raise table.fault(name, ~valid, f"is not {role.name}.")
        parts.append(values)
    return pd.concat(parts, ignore_index=True).rename(tables[0].find(column))
