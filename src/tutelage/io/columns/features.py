"""One feature column through all the files: as `fit` finds it, or as a model has learned it."""

from collections.abc import Collection
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from tutelage._words import quoted
from tutelage.gp.arrays import Array, Indices
from tutelage.io.columns.kinds import infer_kind
from tutelage.io.columns.missing import is_missing_value, missing_categories
from tutelage.io.columns.numeric import check_unit, check_units_agree, parse_number_column
from tutelage.io.columns.temporal import read_dates, read_seconds
from tutelage.io.table import TEXT, Parsed, Parts, Table, as_text, factorized, joined, joined_text
from tutelage.parsing import times
from tutelage.parsing.numbers import looks_like_number
from tutelage.parsing.text import match, match_levels, one_spelling
from tutelage.parsing.values import Notation, declared_order
from tutelage.preprocessing.columns import Column

Values = Any  # an array of NumPy's or of pandas'


def learn_column(parts: Parts, as_category: bool = False) -> tuple[Values, Column]:
    """The column's values, in a type that a model takes, and its kind and notation."""
    name = parts[0][1]
    kind = "category" if as_category else infer_kind(parts)
    if kind == "category":
        return _as_categorical(parts, *_read_categories(parts)), Column(name, kind)
    if kind == "duration":
        unit = times.duration_unit(joined_text(parts).unique().tolist()) or times.HOURS_MINUTES
        column = Column(name, "number", notation=Notation(unit))
    else:
        column = Column(name, kind)
    advice = f" If the column holds categories, give --category {quoted(name)}."
    parsed = [_parse(*part, column, advice) for part in parts]
    if column.kind == "number":
        check_units_agree(parts, parsed)
    values, notation = joined(parsed)
    column = Column(name, column.kind, notation=notation)
    return _typed(values, column), column


def read_column(parts: Parts, column: Column) -> Values:
    """The values of a column that a model has learned."""
    if column.kind == "category":
        codes, texts = _read_categories(parts, column.positions)
        return pd.array(texts, TEXT).take(codes)
    what = "duration" if _is_duration(column.notation) else column.kind
    parsed = [
        _parse(*part, column, f" The model learned this column as {what}s.") for part in parts
    ]
    if column.kind == "number":
        for (table, name), part in zip(parts, parsed, strict=True):
            check_unit(table, name, part, column, "at fit")
    return _typed(joined(parsed).values, column)


def _parse(table: Table, name: str, column: Column, advice: str) -> Parsed:
    if column.kind == "date":
        return read_dates(table, name, advice, column.notation.date_order)
    if column.kind == "time":
        return Parsed(read_seconds(table, name, None, advice), Notation())
    if _is_duration(column.notation) and not _holds_plain_numbers(table, name):
        return Parsed(read_seconds(table, name, column.notation.unit, advice), column.notation)
    return parse_number_column(table, name, advice, column)


def _is_duration(notation: Notation) -> bool:
    return notation.unit in times.DURATION_UNITS


def _holds_plain_numbers(table: Table, name: str) -> bool:
    text = table.text(name)
    return bool((looks_like_number(text) | is_missing_value(text, table.options)).all())


def _typed(values: Array, column: Column) -> Values:
    """Seconds get the type by which a model knows them from other numbers."""
    if column.kind == "time" or _is_duration(column.notation):
        return np.round(values * 1e6).astype("timedelta64[us]")
    return values


def _read_categories(parts: Parts, levels: Collection[str] = ()) -> tuple[Indices, list[Any]]:
    """Each cell's position in a list of categories, which may repeat one or hold None."""
    (first, name), match_case = parts[0], parts[0][0].options.match_case
    codes, texts = factorized([(_as_learned(table, name, levels), name) for table, name in parts])
    missing = {text for text in missing_categories(texts, first.options) if text not in levels}
    counted = zip(texts, np.bincount(codes).tolist(), strict=True)
    counts = {text: count for text, count in counted if text not in missing}
    stored = all(table.dtypes[name].kind in "iuf" for table, name in parts)
    known = match_levels(counts, levels, match_case, converted=stored) if levels else {}
    return codes, list(map(one_spelling(counts, name, match_case, known).get, texts))


def _as_learned(table: Table, name: str, levels: Collection[str]) -> Table:
    """A model that learned the codes of a Stata or SPSS column gets those, and not their labels."""
    if levels and name in table.codes:
        codes = as_text(table.codes[name].loc[table.cells.index])
        if len(match(codes.unique(), levels)) > len(match(table.text(name).unique(), levels)):
            return Table(table.path, codes.to_frame(name), table.options)
    return table


def _as_categorical(parts: Parts, codes: Indices, texts: list[Any]) -> pd.Categorical:
    """The type tells the model that codes are categories, and keeps a declared order."""
    present = set(texts) - {None}
    if declared := declared_order(table.dtypes[name] for table, name in parts):
        declared = as_text(pd.Series(declared)).drop_duplicates().tolist()
    is_ordered = bool(declared) and present <= set(declared)
    levels = declared if is_ordered else sorted(present)
    ranks = {level: rank for rank, level in enumerate(levels)}
    positions = np.array([ranks.get(text, -1) for text in texts])[codes]
    return pd.Categorical.from_codes(
        positions, dtype=_dtype(tuple(levels), is_ordered), validate=False
    )


@lru_cache(64)
def _dtype(levels: tuple[str, ...], ordered: bool) -> pd.CategoricalDtype:
    """The columns of a questionnaire share a few sets of answers."""
    return pd.CategoricalDtype(pd.Index(levels, dtype=object), ordered)
