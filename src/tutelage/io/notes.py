"""Notes on feature columns that are read as they stand, but may not be what the user meant."""

import re
from collections import defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd

from tutelage._words import counted, listed, notice, quoted
from tutelage.gp.arrays import Array
from tutelage.io.columns.kinds import MOST_CODES
from tutelage.io.table import Table
from tutelage.parsing.text import fold

FEWEST_ROWS_FOR_AN_ID = 20
# Distinct whole numbers that all have one length, of at least this many digits, are ids.
FEWEST_ID_DIGITS = 6
# So are those that rise from row to row by less than this on average.
MOST_ID_STEP = 100

_ID_WORDS = "id|uid|pid|mrn|ssn|(?:patient|subject|record|case|user|sample)(?:id|no)"
_ID_NAME = re.compile(rf"(?i:(^|[^a-z])({_ID_WORDS})($|[^a-z]))|[a-z]I[dD]$")
_COUNTER_NAME = re.compile(
    r"(?i)(^|[^a-z])(index|key|no|nr|num|number|row|serial|code|patient|subject|record|case)$"
)
_NUMBER_WITH_UNIT = r"-?[0-9][0-9.,]* ?[^0-9]{1,12}"


def note_features(features: pd.DataFrame, declared_categories: Collection[str]) -> None:
    """Note the columns that are empty, constant, ids, or measurements taken for categories."""
    empty, constant = [], []
    for name, values in features.items():
        codes, distinct = values.array.factorize()
        if not len(distinct):
            empty.append(name)
        elif not codes.any():
            constant.append(name)
        elif len(distinct) <= MOST_CODES:
            continue
        elif name not in declared_categories and looks_like_measurement(values):
            notice(
                f"Column {quoted(name)} is read as categories, such as {quoted(distinct[0])}. "
                "If it is a measurement, move the unit from its cells to its name."
            )
        elif looks_like_id(values):
            notice(
                f"Column {quoted(name)} looks like a row id. If it is, leave it out with "
                f"--ignore {quoted(name)}."
            )
    for names, fault in ((empty, "empty"), (constant, "constant")):
        if names:
            columns = counted(len(names), f"{fault} column")
            notice(f"The model learns nothing from {columns}: {listed(names)}.")


def note_similar_names(table: Table, names: Collection[str]) -> None:
    """Note the columns whose names differ only in case or spacing, which may be copies."""
    spellings = defaultdict(list)
    for name in names:
        spellings[fold(name)].append(name)
    for alike in (alike for alike in spellings.values() if len(alike) > 1):
        notice(
            f"{table.path} has the columns {listed(alike)}, whose names differ only in case or "
            "spacing. If one is a copy, leave it out with --ignore."
        )


def note_value_labels(table: Table, name: str) -> None:
    """In a measurement, a labelled value is often a code for missing that was not declared so."""
    text = table.text(name)
    labelled = text[(text != "") & pd.to_numeric(text, errors="coerce").isna()].drop_duplicates()
    codes = table.codes[name].loc[labelled.index]
    if pairs := [
        f"{code:.15g} is {quoted(label)}" for code, label in zip(codes, labelled, strict=True)
    ]:
        notice(
            f"Column {quoted(name)} is read as numbers, though {' and '.join(pairs[:3])}. If a "
            "code marks a missing value, give it with --missing."
        )


def looks_like_id(values: pd.Series) -> bool:
    """Whether the values name or count the rows, and measure nothing."""
    if values.dtype.kind == "f":
        numbers = values.to_numpy(float)
        return _are_serial_numbers(numbers[~np.isnan(numbers)], str(values.name))
    rows = values.count()
    if rows < FEWEST_ROWS_FOR_AN_ID or values.dtype.kind in "mM":
        return False
    return bool(values.nunique() > 0.9 * rows)


def _are_serial_numbers(filled: Array, name: str) -> bool:
    if len(filled) < FEWEST_ROWS_FOR_AN_ID or (filled % 1 != 0).any():
        return False
    count, steps = len(np.unique(filled)), np.diff(filled)
    low, high = filled.min(), filled.max()
    # A count of rows may start again in each task. So do a panel's years, but not from 0 or 1.
    counts_rows = low in (0, 1) and count >= FEWEST_ROWS_FOR_AN_ID and (steps == 1).mean() > 0.9
    if counts_rows or (count > MOST_CODES and _ID_NAME.search(name)):
        return True
    is_dense = high - low < 1.1 * len(filled)
    has_one_length = low >= 10 ** (FEWEST_ID_DIGITS - 1) and len(f"{low:.0f}") == len(f"{high:.0f}")
    is_rising = steps.min() >= 0 and high - low < MOST_ID_STEP * len(filled)
    is_serial = is_dense or is_rising or (has_one_length and (filled % 10 != 0).mean() > 0.5)
    return bool(count > 0.9 * len(filled) and (is_serial or _COUNTER_NAME.search(name)))


def looks_like_measurement(values: pd.Series) -> bool:
    """Whether a column of categories is really numbers with their unit, such as `72 kg`."""
    if values.dtype.kind in "fmM" or values.nunique() <= MOST_CODES:
        return False
    filled = values.dropna()
    measured = filled[filled.str.fullmatch(_NUMBER_WITH_UNIT)]
    units = measured.str.replace("^[-0-9., ]+", "", regex=True)
    return bool(units[units != ""].value_counts().head(1).sum() > 0.9 * len(filled))
