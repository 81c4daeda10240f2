"""Columns of numbers that are not features: outcomes, exposures, weights and existing scores."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from tutelage.preprocessing.outcomes.counts import LARGEST_COUNT
from tutelage.preprocessing.weights import HEAVIEST
from tutelage.tables.parsing.numbers import read_numbers
from tutelage.tables.table import Table


class Role(NamedTuple):
    """What a column's numbers are for. `allows` marks the valid ones."""

    name: str
    allows: Callable[[pd.Series], pd.Series]


PROBABILITY = Role("a probability, from 0 to 1", lambda values: values.between(0, 1))
NUMBER = Role("a number", lambda values: values.notna())
COUNT = Role(
    f"a count, which is a whole number from 0 to {LARGEST_COUNT:,.0f}",
    lambda values: values.between(0, LARGEST_COUNT) & (values % 1 == 0),
)
EXPOSURE = Role("an exposure, which is above 0", lambda values: values > 0)
WEIGHT = Role(f"a weight, from 0 to {HEAVIEST:,.0f}", lambda values: values.between(0, HEAVIEST))


def read_measurements(
    tables: Sequence[Table], column: str, role: Role, *, gaps: bool = False
) -> pd.Series:
    """The column through all the files. A cell must suit the role or, with `gaps`, be empty."""
    parts = []
    for table in tables:
        name = table.require(column)
        values = read_numbers(table, name, f" It should be {role.name}.")
        if not gaps and values.isna().any():
            raise table.fault(name, values.isna(), f"is missing, but must be {role.name}.")
        if not (valid := role.allows(values) | values.isna()).all():
            raise table.fault(name, ~valid, f"is not {role.name}.")
        parts.append(values)
    return pd.concat(parts, ignore_index=True).rename(tables[0].find(column))
