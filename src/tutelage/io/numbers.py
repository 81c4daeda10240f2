"""A column of numbers or durations: its values, its decimal mark, and its unit in each file."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tutelage._words import notice, quoted
from tutelage.gp.arrays import Array
from tutelage.io import DecimalMark
from tutelage.io.table import (
    OBJECT,
    Parsed,
    Parts,
    Table,
    cast_cells,
    column_text,
    is_missing_value,
    present_text,
    starts_with_word,
)
from tutelage.parsing.dates import DURATION_UNITS, HOURS_MINUTES, MINUTE, parse_seconds
from tutelage.parsing.text import looks_like_number, parse_numbers, to_floats, units_of
from tutelage.parsing.values import LARGEST, Notation, are_markers, marked_numbers
from tutelage.preprocessing.columns import Column, Range

# The leading zero of a code such as 007.
PADDED = "0[0-9]"
# A spreadsheet keeps this many digits of a number.
EXACT_DIGITS = 15

_MIXED_UNITS = "differs in its unit from the rest of the column. Use one unit throughout."

# A column that leaves its decimal mark open takes it from this many rows of the others.
SAMPLE_ROWS = 2_000

_FLOAT = pa.float64()
_PLAIN, _PERCENT, _DURATION = "plain numbers", "percentages (%)", "durations"
_ADVICE = {
    _PERCENT: "Write 52% as 52% or as 0.52, and never as 52.",
    _DURATION: "Write each with its unit, such as 90 min.",
}

LONGEST_SECONDS = 9e12  # that fit in 64 bits as microseconds


def read_numbers(table: Table, name: str, advice: str = "") -> pd.Series:
    """A column as floats, NaN where missing. `advice` ends the error for a cell that is a word."""
    return pd.Series(parse_number_column(table, name, advice).values, table.cells.index, name=name)


def parse_number_column(
    table: Table, name: str, advice: str = "", learned: Column | None = None
) -> Parsed:
    """As `read_numbers`, with the notation. `learned` may settle a decimal mark that is open."""
    markers = tuple(table.options.missing or ())
    if holds_durations(table, name):
        return Parsed(read_seconds(table, name, HOURS_MINUTES), Notation(HOURS_MINUTES))
    had_commas = learned is not None and learned.notation.decimal == DecimalMark.COMMA
    if name in table.codes:
        cells = table.cells[name]
        marked = cells.isin(cells.cat.categories[are_markers(cells.cat.categories, markers)])
        numbers = table.codes[name].loc[cells.index].mask(marked).to_numpy(float)
        notation = Notation()
    elif not had_commas and (plain := plain_numbers(table, name)) is not None:
        mark = None if table.dtypes[name].kind in "iuf" else decimal_mark(table)
        numbers, notation = plain, Notation(decimal=mark and str(mark))
    else:
        numbers, notation = _parse_cells(table, name, advice, learned)
    if markers:
        numbers = np.where(np.isin(numbers, marked_numbers(markers)), np.nan, numbers)
    if (too_large := np.abs(numbers) > LARGEST).any():
        if np.isinf(numbers).any():
            raise table.fault(name, np.isinf(numbers), "is infinite. Correct the cell or empty it.")
        problem = f"is past {LARGEST:g}. Correct it, or use --missing if it marks a gap."
        raise table.fault(name, too_large, problem)
    return Parsed(numbers, notation)


def note_value_labels(table: Table, name: str) -> None:
    """In a measurement, a labelled value is often a code for missing that was not declared so."""
    if pairs := [
        f"{code:.15g} is {quoted(label)}" for code, label in table.labelled_codes(name).items()
    ]:
        notice(
            f"Column {quoted(name)} is read as numbers, though {' and '.join(pairs[:3])}. If a "
            "code marks a missing value, give it with --missing."
        )


def plain_numbers(table: Table, name: str) -> Array | None:
    """The values of a column of stored or plainly written numbers; None if it needs more care."""
    if table.dtypes[name].kind in "iuf":
        return None if table.options.missing else np.asarray(table.cells[name], dtype=float)
    numbers = table.once(cast_cells, name, _FLOAT)
    return numbers if numbers is None or has_points(table) or not _holds(table, name, ".") else None


def has_codes(cells: pd.Series) -> bool:
    """Whether some whole number would lose a leading zero, or its last digits, as a number."""
    code = f"{PADDED}+|-?[0-9]{{{EXACT_DIGITS + 1},}}(?:[.,]0*)?"
    return bool(column_text(cells).str.fullmatch(code).any())


def exact_numbers(cells: pd.Series, table: Table) -> pd.Series | None:
    """The cells as numbers, if each is written just as its number would be."""
    text = column_text(cells).replace("", None)
    whole = "0|-?[1-9][0-9]*"
    fraction = rf"(?:-0|{whole})\.(?:0|[0-9]*[1-9])"
    filled = text.dropna()
    if filled.empty or filled.str.len().max() > EXACT_DIGITS:
        return None
    if filled.str.fullmatch(f"(?:{whole})").all():
        return text.astype("Int64")
    if has_points(table) and filled.str.fullmatch(f"(?:{whole}|{fraction})").all():
        return pd.Series(to_floats(text), cells.index)
    return None


def _parse_cells(
    table: Table, name: str, advice: str, learned: Column | None
) -> tuple[np.ndarray, Notation]:
    """Parse a column in which a workbook may store some cells as numbers and some as text."""
    text = table.text(name)
    present = ~is_missing_value(text, table.options).to_numpy(bool)
    written = present & _is_text(table.cells[name])
    stored = present & ~written
    numbers, notation = np.full(len(text), np.nan), Notation()
    numbers[stored] = to_floats(text[stored])
    if written.any():
        numbers[written], notation = _parse_text(table, text[written], advice, learned)
    if notation.unit == "%":  # beside the text 52%, a stored 0.48 is right and a stored 48 is not
        too_large = stored & (np.abs(numbers) > 2 * max(np.abs(numbers[written]).max(), 0.5))
        if too_large.any():
            raise table.fault(name, too_large, _MIXED_UNITS)
    return numbers, notation


def _parse_text(
    table: Table, text: pd.Series, advice: str, learned: Column | None
) -> tuple[np.ndarray, Notation]:
    fits = pd.DataFrame({mark: looks_like_number(text, mark) for mark in DecimalMark})
    if (words := ~fits.any(axis=1)).any():
        raise table.fault(
            text.name,
            words,
            f"is not a number. Correct it, or give --missing {quoted(text[words].iloc[0])} if it "
            f"marks a missing value.{advice}",
        )
    unit = _one_unit(table, text)
    mark = _column_mark(table, text, fits, unit, learned)
    if mark and not fits[mark].all():
        problem = f"does not have the decimal mark '{mark}'. Use one mark in the whole column."
        raise table.fault(text.name, ~fits[mark], problem)
    numbers = parse_numbers(text, mark or DecimalMark.POINT, unit)
    return numbers, Notation(unit or None, mark and str(mark))


def _one_unit(table: Table, text: pd.Series) -> str:
    if not text.str.contains("[^0-9.,eE-]").any():
        return ""
    units = units_of(text)
    usual = str(units.mode().iloc[0])
    if (units != usual).any():
        raise table.fault(text.name, units != usual, _MIXED_UNITS)
    return usual


def decimal_mark(table: Table) -> DecimalMark | None:
    """The mark that the user gave, or the one mark that the table's columns show."""
    return table.options.decimal or table.once(_mark_shown)


def has_points(table: Table) -> bool:
    """Whether 1.234 is a fraction: by the user's word, or between commas unless "2,5" is there."""
    if table.options.decimal:
        return table.options.decimal == DecimalMark.POINT
    between_commas = table.dialect is not None and table.dialect.separator == ","
    return between_commas and decimal_mark(table) != DecimalMark.COMMA


def _is_text(cells: pd.Series) -> np.ndarray:
    """False where the file stores a number, which has no decimal mark."""
    if pd.api.types.is_object_dtype(cells):
        stored = cells.map(lambda cell: pd.api.types.is_number(cell) and not isinstance(cell, bool))
        return ~np.asarray(stored, dtype=bool)
    return np.full(len(cells), cells.dtype.kind not in "iuf")


def _column_mark(
    table: Table, text: pd.Series, fits: pd.DataFrame, unit: str, learned: Column | None
) -> DecimalMark | None:
    """The mark of a column of numbers. None if it has no marks and the table shows none."""
    if table.options.decimal:
        return table.options.decimal
    if not fits.all(axis=None):
        return DecimalMark(fits.sum().idxmax())
    commas, points = (text.str.contains(mark, regex=False) for mark in ",.")
    if not commas.any() and not points.any():
        return decimal_mark(table)
    usual = _mark_by_context(table, commas.any())
    remembered = learned and learned.notation.decimal
    if learned and remembered and remembered != usual and decimal_mark(table) is None:
        values = parse_numbers(text, remembered, unit)
        if learned.range is None or learned.range.could_hold(values):
            notice(
                f"{table.place(text.name)}: the decimal mark is taken to be "
                f"'{remembered}', as at fit. If it is not, give --decimal."
            )
            return DecimalMark(remembered)
    if usual is None:
        raise table.fault(
            text.name,
            commas if commas.any() else points,
            "may be a thousand or a decimal. Name the decimal mark with --decimal . or --decimal ,",
        )
    return usual


def _mark_shown(table: Table) -> DecimalMark | None:
    written = [name for name in table.names if table.dtypes[name].kind not in "iufmM"]
    marks = [mark for mark in DecimalMark if any(_shows(table, name, mark) for name in written)]
    return marks[0] if len(marks) == 1 else None


def _shows(table: Table, name: str, mark: DecimalMark) -> bool:
    """Whether a column's first cells are numbers with this mark, and not with the other."""
    other = "," if mark == "." else "."
    if table.once(starts_with_word, name) or (
        mark == "," and table.once(cast_cells, name, _FLOAT) is not None
    ):
        return False
    # It takes the mark itself, or the other twice, as in 1.234.567.
    if not _holds(table, name, mark) and not _holds(table, name, other, times=2):
        return False
    text = table.text(name).head(SAMPLE_ROWS)[_is_text(table.cells[name].head(SAMPLE_ROWS))]
    text = text[~is_missing_value(text, table.options)]
    return bool(looks_like_number(text, mark).all() and not looks_like_number(text, other).all())


def _holds(table: Table, name: str, sign: str, times: int = 1) -> bool:
    """Whether some cell has this sign at least this often."""
    return bool(np.asarray(pc.count_substring(table.strings(name), sign)).max(initial=0) >= times)


def _mark_by_context(table: Table, has_commas: bool) -> DecimalMark | None:
    """Settle 1,234 or 1.234 by the other columns and the separator, if they can."""
    separator = table.dialect.separator if table.dialect else None
    if has_commas:
        return decimal_mark(table)
    if separator == ",":  # which suggests points, so "2,5" elsewhere only puts 1.234 in doubt
        return DecimalMark.POINT if has_points(table) else None
    return decimal_mark(table) or (None if separator == ";" else DecimalMark.POINT)


def check_unit(table: Table, name: str, parsed: Parsed, earlier: Column, where: str) -> None:
    """Refuse a column whose unit is not that of the same column `where`, such as "at fit".

    A file that stores 52% as 0.52 has no sign, so the size of the values decides such cases.
    """
    now, before = _describe(parsed.notation.unit), _describe(earlier.notation.unit)
    values = parsed.values
    if now == before or earlier.range is None or np.isnan(values).all():
        return
    if _PLAIN in (now, before) and not {now, before} & set(_ADVICE):
        return  # a currency sign alone changes no value
    change = f"holds {now}, but held {before} {where}"
    if not _has_same_scale(values, now, before, earlier.range):
        advice = _ADVICE.get(before, "Write it as it was then.")
        raise table.fault(
            name, ~np.isnan(values), f"is in another unit: the column {change}. {advice}"
        )
    if table.dialect is not None:
        reading = "a duration is its seconds" if _DURATION in (now, before) else "52% is 0.52"
        notice(f"{table.place(name)} {change}. They agree if {reading}, as is assumed.")


def check_units_agree(parts: Parts, parsed: Sequence[Parsed]) -> None:
    """Compare each file's column with the first whose values vary."""
    if not parts[1:]:
        return
    for (source, _), first in zip(parts, parsed, strict=True):
        if (earlier := number_column(parts[0][1], first)).range:
            for (table, name), part in zip(parts, parsed, strict=True):
                check_unit(table, name, part, earlier, f"in {source.path}")
            return


def number_column(name: str, parsed: Parsed) -> Column:
    """What a later file's column is checked against."""
    seen = Range.learn(parsed.values, np.zeros(len(parsed.values), dtype=np.intp))
    return Column(name, "number", range=seen, notation=parsed.notation)


def _describe(unit: str | None) -> str:
    if unit in DURATION_UNITS:
        return _DURATION
    return _PLAIN if not unit else _PERCENT if unit == "%" else f"amounts in {unit}"


def _has_same_scale(values: Array, now: str, before: str, seen: Range) -> bool:
    """Whether the values fit the earlier ones as they stand, and not under the likely mistake."""
    if _PLAIN not in (now, before) or not seen.could_hold(values):
        return False
    if before == _PERCENT:
        return True  # had they been meant as percentages, they would be a hundred times too small
    mistake = 100 if now == _PERCENT else MINUTE if before == _DURATION else 1 / MINUTE
    return not seen.could_hold(mistake * values)


def holds_durations(table: Table, name: str) -> bool:
    """Whether the file stores some of the cells as durations."""
    if table.dtypes[name] == OBJECT:
        return any(isinstance(cell, timedelta) for cell in table.cells[name])
    return bool(table.dtypes[name].kind == "m")


def read_seconds(table: Table, name: str, unit: str | None, advice: str = "") -> Array:
    """Durations in one of `DURATION_UNITS`, or else times of day. NaN is missing."""
    cells = table.cells[name]
    if cells.dtype.kind == "m":
        return np.asarray(cells.dt.total_seconds(), float)
    text = present_text(table, name)
    seconds = pd.Series(parse_seconds(text, unit), text.index, name=name)
    if (wrong := ~(seconds.abs() < LONGEST_SECONDS)).any():
        what = "duration. Write it like 1h 30m" if unit else "time of day. Write it like 14:35"
        raise table.fault(
            name, wrong, f"is not a {what}, or use --missing if it marks a gap.{advice}"
        )
    return np.asarray(seconds.reindex(cells.index))
