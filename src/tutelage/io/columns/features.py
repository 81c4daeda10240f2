"""One feature column through all the files: as `fit` finds it, or as a model has learned it."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd

from tutelage._words import quoted
from tutelage.io.columns.kinds import infer_kind
from tutelage.io.columns.missing import is_missing_category, is_missing_value
from tutelage.io.columns.numeric import check_unit, check_units_agree, parse_number_column
from tutelage.io.columns.temporal import as_durations, read_dates, read_seconds
from tutelage.io.table import Parsed, Parts, Table, as_text, joined, joined_text, shared_notation
from tutelage.parsing import times
from tutelage.parsing.numbers import looks_like_number
from tutelage.parsing.text import match, match_levels, unify
from tutelage.preprocessing.columns import Column
from tutelage.preprocessing.values import Notation


def learn_column(parts: Parts, as_category: bool = False) -> tuple[pd.Series, Column]:
    """The column's values, in a type that a model takes, and its kind and notation."""
    name = parts[0][1]
    kind = "category" if as_category else infer_kind(parts)
    if kind == "category":
        return _as_categorical(parts, _read_categories(parts)), Column(name, kind)
    if kind == "duration":
        unit = times.duration_unit(joined_text(parts).unique().tolist()) or times.HOURS_MINUTES
        column = Column(name, "number", notation=Notation(unit))
    else:
        column = Column(name, kind)
    advice = f" If the column holds categories, give --category {quoted(name)}."
    parsed = [_parse(*part, column, advice) for part in parts]
    if column.kind == "number":
        check_units_agree(parts, parsed)
    column = replace(column, notation=shared_notation(parsed))
    return _joined(parsed, column), column


def read_column(parts: Parts, column: Column) -> pd.Series:
    """The values of a column that a model has learned."""
    if column.kind == "category":
        return _read_categories(parts, column.positions)
    what = "duration" if _is_duration(column.notation) else column.kind
    parsed = [
        _parse(*part, column, f" The model learned this column as {what}s.") for part in parts
    ]
    if column.kind == "number":
        for (table, name), part in zip(parts, parsed, strict=True):
            check_unit(table, name, part, column, "at fit")
    return _joined(parsed, column)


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


def _joined(parsed: Sequence[Parsed], column: Column) -> pd.Series:
    values = joined([part.values for part in parsed], column.name)
    return (
        as_durations(values) if column.kind == "time" or _is_duration(column.notation) else values
    )


def _read_categories(parts: Parts, levels: Collection[str] = ()) -> pd.Series:
    options = parts[0][0].options
    text = joined([_category_text(*part, levels) for part in parts], parts[0][1])
    if (missing := is_missing_category(text, options)).any():
        text = text.mask(missing & ~text.isin(list(levels)))
    stored = all(table.column(name).dtype.kind in "iuf" for table, name in parts)
    texts = text.array.factorize()[1].tolist() if levels else []
    known = match_levels(texts, levels, options.match_case, converted=stored)
    return unify(text, options.match_case, known)


def _category_text(table: Table, name: str, levels: Collection[str]) -> pd.Series:
    """A model that learned the codes of a Stata or SPSS column gets those, and not their labels."""
    text = table.text(name)
    if levels and name in table.codes:
        codes = as_text(table.codes[name].loc[text.index])
        if len(match(codes.unique(), levels)) > len(match(text.unique(), levels)):
            return codes
    return text


def _as_categorical(parts: Parts, text: pd.Series) -> pd.Series:
    """The type tells the model that codes are categories, and keeps a declared order."""
    dtypes = [table.column(name).dtype for table, name in parts]
    ordered = (dtype.categories for dtype in dtypes if getattr(dtype, "ordered", False))
    for categories in ordered:
        declared = as_text(categories.to_series()).drop_duplicates().tolist()
        if set(text.dropna().unique()) <= set(declared):
            return text.astype(pd.CategoricalDtype(declared, ordered=True))
    return text.astype("category")
