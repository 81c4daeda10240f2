"""Notes on feature columns that are read as they stand, but may not be what the user meant."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from tutelage._words import counted, listed, notice, quoted
from tutelage.gp.arrays import Array, Indices
from tutelage.io.features import MOST_CODES, Values
from tutelage.io.table import Table
from tutelage.parsing.text import fold

FEWEST_ROWS_FOR_AN_ID = 20
# Distinct whole numbers that all have one length, of at least this many digits, are ids.
FEWEST_ID_DIGITS = 6
# So are those that rise from row to row by less than this on average.
MOST_ID_STEP = 100
# A column restates the label if it leaves this share of the label's variation, in this many rows.
LEAK_SHARE, LEAK_ROWS = 0.03, 5_000
# That is judged only where rows in random order vary this many times as much as sorted ones.
LEAST_CONTRAST = 10
PACKED_DATES = (1800_01_01, 2199_12_31)

_ID_WORDS = "id|uid|pid|mrn|ssn|(?:patient|subject|record|case|user|sample)(?:id|no)"
_ID_NAME = re.compile(rf"(?i:(^|[^a-z])({_ID_WORDS})($|[^a-z]))|[a-z]I[dD]$")
_COUNTER_NAME = re.compile(
    r"(?i)(^|[^a-z])(index|key|no|nr|num|number|row|serial|code|patient|subject|record|case)$"
)
_NUMBER_WITH_UNIT = re.compile(r"-?[0-9][-0-9., ]*?([^-0-9., ][^0-9]{0,11})")


def note_features(features: Mapping[str, Values], declared_categories: Collection[str]) -> None:
    """Note the columns that are empty, constant, ids, or taken for another kind."""
    empty, constant = [], []
    for name, values in features.items():
        numbers = _as_numbers(values)
        if np.isnan(numbers).all():
            empty.append(name)
        elif numbers.min() == numbers.max():
            constant.append(name)
        elif name not in declared_categories and _looks_like_measurement(values):
            notice(
                f"Column {quoted(name)} is read as categories, such as "
                f"{quoted(values[~np.isnan(numbers)][0])}. If it is a measurement, move the unit "
                "from its cells to its name."
            )
        elif values.dtype.kind == "f" and (day := _packed_date(numbers)):
            notice(
                f"Column {quoted(name)} is read as numbers, but all of them are dates, such as "
                f"{day:%Y%m%d}. As numbers they jump at the end of each month, and have no weekday "
                f"or season. If they are dates, write them like {day:%Y-%m-%d}."
            )
        elif looks_like_id(values, name):
            notice(
                f"Column {quoted(name)} looks like a row id. If it is, leave it out with "
                f"--ignore {quoted(name)}."
            )
    for names, fault in ((empty, "empty"), (constant, "constant")):
        if names:
            columns = counted(len(names), f"{fault} column")
            notice(f"The model learns nothing from {columns}: {listed(names)}.")


def note_leaks(features: Mapping[str, Values], y: pd.Series) -> None:
    """Note the columns that restate the label, as a date of death restates "died".

    Sorted by such a column, with its gaps last, neighbouring rows have nearly the same labels.
    """
    rows = np.random.default_rng(0).permutation(len(y))[:LEAK_ROWS]
    labels = pd.factorize(y.iloc[rows], sort=True)[0]
    by_chance, least = _steps(labels), _steps(np.sort(labels))
    if by_chance < LEAST_CONTRAST * least or not least:
        return
    most = 2 * least + LEAK_SHARE * by_chance
    orders = ((name, np.argsort(_as_numbers(x)[rows])) for name, x in features.items())
    if leaks := [name for name, order in orders if _steps(labels[order]) <= most]:
        notice(
            f"The label {quoted(y.name)} can be read off {listed(leaks)}. If a column is not known "
            "before the outcome, leave it out with --ignore."
        )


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
    if pairs := [
        f"{code:.15g} is {quoted(label)}" for code, label in table.labelled_codes(name).items()
    ]:
        notice(
            f"Column {quoted(name)} is read as numbers, though {' and '.join(pairs[:3])}. If a "
            "code marks a missing value, give it with --missing."
        )


def looks_like_id(values: Values, name: str) -> bool:
    """Whether the values name or count the rows, and measure nothing."""
    if values.dtype.kind in "mM":
        return False
    numbers = _as_numbers(values)
    filled = numbers[~np.isnan(numbers)]
    if len(filled) < FEWEST_ROWS_FOR_AN_ID:
        return False
    if values.dtype.kind == "f":
        return _are_serial_numbers(filled, name)
    return bool(np.count_nonzero(np.bincount(filled.astype(int))) > 0.9 * len(filled))


def _as_numbers(values: Values) -> Array:
    """Numbers that are equal where the values are, and NaN where those are missing."""
    if isinstance(values, np.ndarray):
        return (
            values
            if values.dtype.kind == "f"
            else np.where(np.isnat(values), np.nan, values.view("i8"))
        )
    codes = values.codes if isinstance(values, pd.Categorical) else values.factorize()[0]
    return np.where(codes < 0, np.nan, codes)


def _packed_date(numbers: Array) -> pd.Timestamp | None:
    """The earliest, if every number is a date written as YYYYMMDD."""
    filled, (first, last) = numbers[~np.isnan(numbers)], PACKED_DATES
    if filled.min() < first or filled.max() > last or (filled % 1).any():
        return None
    days = pd.to_datetime(
        np.unique(filled).astype(int).astype(str), format="%Y%m%d", errors="coerce"
    )
    return None if days.hasnans else days[0]


def _steps(labels: Indices) -> float:
    return float(np.abs(labels[1:] - labels[:-1]).sum())


def _are_serial_numbers(filled: Array, name: str) -> bool:
    if (filled != np.floor(filled)).any():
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


def _looks_like_measurement(values: Values) -> bool:
    """Whether a column of categories is really numbers with their unit, such as `72 kg`."""
    if not isinstance(values, pd.Categorical) or len(values.categories) <= MOST_CODES:
        return False
    units: Counter[str] = Counter()
    counts = np.bincount(values.codes + 1, minlength=len(values.categories) + 1)[1:]
    for text, count in zip(values.categories.tolist(), counts.tolist(), strict=True):
        if found := _NUMBER_WITH_UNIT.fullmatch(text):
            units[found[1]] += count
    return bool(max(units.values(), default=0) > 0.9 * counts.sum())
