"""A column must keep its unit from one file to the next."""

from collections.abc import Sequence

import numpy as np

from tutelage._words import notice, quoted
from tutelage.gp.arrays import Array
from tutelage.preprocessing.features.columns import Column
from tutelage.preprocessing.features.familiar import Range
from tutelage.preprocessing.notation.times import DURATION_UNITS, MINUTE
from tutelage.tables.parsing.parsed import Parsed
from tutelage.tables.table import Parts, Table

_PLAIN, _PERCENT, _DURATION = "plain numbers", "percentages (%)", "durations"
_ADVICE = {
    _PERCENT: "Write 52% as 52% or as 0.52, and never as 52.",
    _DURATION: "Write each with its unit, such as 90 min.",
}


def check_unit(table: Table, name: str, parsed: Parsed, earlier: Column, where: str) -> None:
    """Refuse a column whose unit is not that of the same column `where`, such as "at fit".

    A file that stores 52% as 0.52 has no sign, so the size of the values decides such cases.
    """
    now, before = _describe(parsed.notation.unit), _describe(earlier.notation.unit)
    values = parsed.values.to_numpy(float)
    if now == before or earlier.range is None or np.isnan(values).all():
        return
    if _PLAIN in (now, before) and not {now, before} & set(_ADVICE):
        return  # a currency sign alone changes no value
    change = f"holds {now}, but held {before} {where}"
    if not _has_same_scale(values, now, before, earlier.range):
        advice = _ADVICE.get(before, "Write it as it was then.")
        raise table.fault(
            name, parsed.values.notna(), f"is in another unit: the column {change}. {advice}"
        )
    if table.dialect is not None:
        reading = "a duration is its seconds" if _DURATION in (now, before) else "52% is 0.52"
        notice(
            f"{table.path}, column {quoted(name)} {change}. They agree if {reading}, as is assumed."
        )


def check_units_agree(parts: Parts, parsed: Sequence[Parsed]) -> None:
    """Compare each file's column with the first whose values vary."""
    if not parts[1:]:
        return
    for (source, _), first in zip(parts, parsed, strict=True):
        if (earlier := number_column(first)).range:
            for (table, name), part in zip(parts, parsed, strict=True):
                check_unit(table, name, part, earlier, f"in {source.path}")
            return


def number_column(parsed: Parsed) -> Column:
    """What a later file's column is checked against."""
    values = parsed.values.to_numpy(float)
    seen = Range.learn(values, np.zeros(len(values), dtype=np.intp))
    return Column(str(parsed.values.name), "number", range=seen, notation=parsed.notation)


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
