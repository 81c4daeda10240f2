"""What every parser returns."""

from typing import NamedTuple

import pandas as pd

from tutelage.preprocessing.values import Notation


class Parsed(NamedTuple):
    """A column's values, and how its cells were written."""

    values: pd.Series
    notation: Notation
