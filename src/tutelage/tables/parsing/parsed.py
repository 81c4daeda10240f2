"""What every parser returns."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from tutelage.preprocessing.values import Notation


class Parsed(NamedTuple):
    """A column's values, and how its cells were written."""

    values: pd.Series
    notation: Notation


def shared_notation(parsed: Sequence[Parsed]) -> Notation:
    """What the files show of a notation, wherever they do not disagree."""
    fields = zip(*(vars(part.notation).values() for part in parsed), strict=True)
    shown = [set(field) - {None} for field in fields]
    return Notation(*(values.pop() if len(values) == 1 else None for values in shown))
