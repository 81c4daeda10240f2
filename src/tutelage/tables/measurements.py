"""Columns of numbers that are not features: outcomes, exposures, weights and existing scores."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from tutelage.preprocessing.features.columns import Column
from tutelage.preprocessing.outcomes.counts import LARGEST_COUNT
from tutelage.preprocessing.weights import HEAVIEST
from tutelage.tables.parsing.numbers import parse_number_column
from tutelage.tables.parsing.parsed import Parsed, shared_notation
from tutelage.tables.parsing.units import check_unit, check_units_agree
from tutelage.tables.table import Table


class Role(NamedTuple):
    """What a column's numbers are for. `allows` marks the valid ones."""

    name: str
    allows: Callable[[pd.Series], pd.Series]
    learned: Column | None = None  # the column at `fit`, whose unit later files must keep

    def as_at_fit(self, name: str | None, measurements: Sequence[Column]) -> "Role":
        """The role, held to the column of this name if that is among the measurements."""
        return self._replace(learned=next((c for c in measurements if c.name == name), None))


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
    return parse_measurements(tables, column, role, gaps=gaps).values


def parse_measurements(
    tables: Sequence[Table], column: str, role: Role, *, gaps: bool = False
) -> Parsed:
    """As `read_measurements`, with the notation."""
    parts = [(table, table.require(column)) for table in tables]
    parsed = [_parse(table, name, role, gaps) for table, name in parts]
    check_units_agree(parts, parsed)
    values = pd.concat([part.values for part in parsed], ignore_index=True)
    return Parsed(values.rename(parts[0][1]), shared_notation(parsed))


def _parse(table: Table, name: str, role: Role, gaps: bool) -> Parsed:
    parsed = parse_number_column(table, name, f" It should be {role.name}.", role.learned)
    if role.learned:
        check_unit(table, name, parsed, role.learned, "at fit")
    values = parsed.values
    if not gaps and values.isna().any():
        raise table.fault(name, values.isna(), f"is missing, but must be {role.name}.")
    if not (valid := role.allows(values) | values.isna()).all():
        raise table.fault(name, ~valid, f"is not {role.name}.")
    return parsed
