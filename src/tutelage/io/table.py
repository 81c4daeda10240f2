"""A file's cells under their header: as it holds them, as text, and which of them are missing."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, time
from decimal import Decimal
from functools import cache, cached_property
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tutelage._words import listed, nearest, quoted
from tutelage.gp.arrays import Mask
from tutelage.io import ReadOptions
from tutelage.parsing.text import by_form, fold
from tutelage.parsing.values import Notation, are_markers

T = TypeVar("T")

TEXT, OBJECT = pd.StringDtype("pyarrow"), np.dtype(object)
# An empty cell of the header becomes this and its position, as it does in pandas.
UNNAMED = "Unnamed: "

# Spaces of every width, and invisible characters: NUL, zero-width space, byte-order mark.
_PADDING = pc.TrimOptions(" \t\r\n\v\f\xa0\u2009\u202f\u3000\x00\u200b\ufeff")

_SPREADSHEET_ERRORS = {"#n/a", "#name?"} | {
    f"#{error}!" for error in ("calc", "div/0", "null", "num", "ref", "spill", "value")
}
# No task, class or category is called one of these.
_NEVER_A_NAME = frozenset({"", "?", "n/a", "<na>"}) | _SPREADSHEET_ERRORS
# Among a feature's categories, `None` is an answer ("medication: None").
_NEVER_A_CATEGORY = _NEVER_A_NAME | {"na", "nan", "null"}
# These may be real tasks or classes: North America, no complication, a negative test.
DOUBTFUL = frozenset({"na", "nan", "null", "none", "-", "--", "–", "—", ".", "n.a."})
# What surveys and clinical records (by HL7's null flavours) write where a label is not known.
NO_ANSWER = frozenset(
    {"unk", "nask", "asku", "nav", "navu", "ni", "msk", "dk", "nk", "n/k", "nd", "n/d", "tbd"}
    | {"unknown", "missing", "refused", "declined", "no answer", "don't know", "do not know"}
    | {f"not {word}" for word in ("applicable", "asked", "available", "done", "known", "recorded")}
)
_NEVER_A_NUMBER = _NEVER_A_NAME | DOUBTFUL
_EMPTY = frozenset({""})
_NO_TEXT = pa.scalar(None, pa.large_string())


@dataclass(frozen=True)
class Dialect:
    """How a text file was saved, so that the output can open in the same spreadsheet."""

    separator: str = ","
    encoding: str = "utf-8"


@dataclass(frozen=True, eq=False)
class Table:
    """The cells of one file, indexed by the row numbers that a spreadsheet shows."""

    path: Path
    cells: pd.DataFrame
    options: ReadOptions
    header_row: int | None = None
    dialect: Dialect | None = None
    # In a Stata or SPSS file, the numbers behind each column of value labels.
    codes: Mapping[str, pd.Series] = field(default_factory=dict)
    # What `strings` gives, for the columns whose reader had it at hand.
    trimmed: Mapping[str, pa.Array] = field(default_factory=dict, repr=False)
    _known: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def names(self) -> list[str]:
        return list(self.dtypes)

    @property
    def stem(self) -> str:
        """The file's name without `.csv` or `.csv.gz`."""
        return uncompressed(self.path).stem.strip()

    @cached_property
    def _by_form(self) -> dict[Hashable, str]:
        return by_form(self.names)

    @cached_property
    def dtypes(self) -> dict[str, Any]:
        return dict(zip(self.cells.columns.tolist(), self.cells.dtypes.tolist(), strict=True))

    def once(self, work: Callable[..., T], *arguments: Hashable) -> T:
        """`work(table, *arguments)`, which is done only the first time."""
        if (work, arguments) not in self._known:
            self._known[work, arguments] = work(self, *arguments)
        return cast(T, self._known[work, arguments])

    def strings(self, name: str) -> pa.Array:
        """A column as trimmed text, with "" for an empty cell.

        Steps that every column takes work on this, since a call to pandas costs ten of Arrow's.
        """
        return self.trimmed[name] if name in self.trimmed else self.once(_column_strings, name)

    def text(self, name: str) -> pd.Series:
        """`strings`, with the numbers of the rows."""
        return pd.Series(self.strings(name), self.cells.index, TEXT, name)

    def labelled_codes(self, name: str) -> dict[float, str]:
        """The codes in a column of a Stata or SPSS file that have a value label, with that."""
        text = self.text(name).drop_duplicates()
        labels = text[(text != "") & pd.to_numeric(text, errors="coerce").isna()]
        return dict(zip(self.codes[name].loc[labels.index].tolist(), labels, strict=True))

    def rows(self, kept: NDArray[Any]) -> "Table":
        """The table with only the rows where `kept` is true."""
        return self if kept.all() else replace(self, cells=self.cells[kept], trimmed={})

    def find(self, name: str) -> str | None:
        """The column that `name` spells, whatever its case and spacing."""
        return name if name in self.dtypes else self._by_form.get(fold(name))

    def beside(self, names: Iterable[str]) -> list[str]:
        """The columns that none of the names spells."""
        taken = set(map(self.find, names))
        return [name for name in self.names if name not in taken]

    def require(self, name: str, among: list[str] | None = None) -> str:
        """As `find`, but a missing column is an error that offers the nearest of `among`."""
        if (found := self.find(name)) is not None:
            return found
        problem = f"{self.path} has no column {quoted(name)}."
        if close := nearest(name, self.names if among is None else among):
            raise ValueError(f"{problem} Did you mean {quoted(close)}?")
        advice = f" If row {self.header_row} is not the header, give --header-row."
        raise ValueError(
            f"{problem} Its columns are {listed(self.names)}.{advice if self.header_row else ''}"
        )

    def place(self, name: str) -> str:
        """How a message names a column."""
        return f"{self.path}, column {quoted(name)}"

    def fault(self, name: str, wrong: pd.Series | NDArray[Any], problem: str) -> ValueError:
        """An error that quotes the first cell of a column for which `wrong` is true."""
        index = wrong.index if isinstance(wrong, pd.Series) else self.cells.index
        rows = index[np.asarray(wrong, bool)]
        more = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
        value = quoted(self.text(name).loc[rows[0]])
        return ValueError(
            f"{self.path}, row {rows[0]}, column {quoted(name)}: {value}{more} {problem}"
        )


# One column of several files: each table, with its own spelling of the name.
Parts = Sequence[tuple[Table, str]]


def parts_of(tables: Sequence[Table], name: str) -> Parts:
    """The column that every table must have."""
    return [(table, table.require(name)) for table in tables]


def joined_text(parts: Parts) -> pd.Series:
    """The column's text through all the files, named as the first spells it."""
    strings = pa.chunked_array([table.strings(name) for table, name in parts])
    return pd.Series(strings, dtype=TEXT, name=parts[0][1])


def factorized(parts: Parts) -> tuple[NDArray[Any], list[str]]:
    """Each cell's position among the distinct texts of a column, and those."""
    (first, name), *others = parts
    return _factorized(first, name, *others) if others else first.once(_factorized, name)


def _factorized(
    table: Table, name: str, *others: tuple[Table, str]
) -> tuple[NDArray[Any], list[str]]:
    strings = pa.concat_arrays([table.strings(name), *(t.strings(n) for t, n in others)])
    cells = strings.dictionary_encode()
    return cells.indices.to_numpy(), cells.dictionary.to_numpy(zero_copy_only=False).tolist()


def by_table(tables: Sequence[Table], values: pd.Series) -> list[NDArray[Any]]:
    """Cut a column that runs through all the tables into each one's part."""
    return np.split(values.to_numpy(), np.cumsum([len(table.cells) for table in tables])[:-1])


def only_rows(tables: Sequence[Table], kept: pd.Series) -> list[Table]:
    """The tables with only the rows where `kept` is true. One that has none is left out."""
    pairs = zip(tables, by_table(tables, kept), strict=True)
    return [table.rows(rows) for table, rows in pairs if rows.any()]


def uncompressed(path: Path) -> Path:
    """The path without a final `.gz`."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def column_text(cells: pd.Series) -> pd.Series:
    """Cells of any type as the trimmed text that a CSV file would hold for them."""
    return pd.Series(as_strings(cells), cells.index, TEXT, cells.name)


def _column_strings(table: Table, name: str) -> pa.Array:
    return as_strings(table.cells[name])


def as_strings(cells: pd.Series) -> pa.Array:
    if cells.dtype == OBJECT:
        cells = cells.map(cell_text, na_action="ignore")
    elif cells.dtype.kind == "f":
        cells = cells.astype(TEXT).str.removesuffix(".0").replace("nan", "")
    strings = pa.array(cells.array.astype(TEXT, copy=False))
    if isinstance(strings, pa.ChunkedArray):
        strings = strings.combine_chunks()
    return pc.utf8_trim(strings.fill_null("") if strings.null_count else strings, options=_PADDING)


def cell_text(value: object) -> str:
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        return value.date().isoformat()
    return str(value)


class Parsed(NamedTuple):
    """A column's values, and how its cells were written."""

    values: NDArray[Any]
    notation: Notation


def joined(parsed: Sequence[Parsed]) -> Parsed:
    """A column's parts end to end, with what they show of a notation where none disagrees."""
    if len(parsed) == 1:
        return parsed[0]
    fields = zip(*(vars(part.notation).values() for part in parsed), strict=True)
    shown = [set(field) - {None} for field in fields]
    notation = Notation(*(values.pop() if len(values) == 1 else None for values in shown))
    return Parsed(np.concatenate([part.values for part in parsed]), notation)


def is_missing_value(text: pd.Series, options: ReadOptions | None = None) -> pd.Series:
    """Missing among numbers or dates, where no word is a value."""
    missing = _among(pa.array(text.array), _NEVER_A_NUMBER, options or ReadOptions())
    return pd.Series(missing, text.index)


def is_missing_name(text: pd.Series, options: ReadOptions) -> pd.Series:
    """Missing among task ids or labels, where `NA` and `None` are names."""
    usual = _EMPTY if is_literal(options) else _NEVER_A_NAME
    return pd.Series(_among(pa.array(text.array), usual, options), text.index)


def present_text(table: Table, name: str) -> pd.Series:
    """The cells of a column of numbers or dates that are not missing."""
    text = table.text(name)
    return text[~is_missing_value(text, table.options)]


def missing_values(texts: Sequence[str], options: ReadOptions) -> set[str]:
    """Those of some distinct texts for which `is_missing_value` holds."""
    return _those_among(texts, _NEVER_A_NUMBER, options)


def missing_categories(texts: Sequence[str], options: ReadOptions) -> set[str]:
    return _those_among(texts, _EMPTY if is_literal(options) else _NEVER_A_CATEGORY, options)


def is_literal(options: ReadOptions) -> bool:
    """Whether `--missing ''` has said that a word is missing only if it is declared so."""
    return "" in (options.missing or ())


def starts_with_word(table: Table, name: str) -> bool:
    """Whether the first cell shows that a column is not all numbers, nor all dates in digits."""
    first = table.strings(name)[0].as_py().lower()
    is_word = first[:1].isalpha() and first not in ("inf", "infinity")
    return is_word and not missing_values([first], table.options)


def cast_cells(table: Table, name: str, kind: pa.DataType) -> NDArray[Any] | None:
    """A column's text as numbers or dates, if Arrow can read every cell that is not missing."""
    if table.once(starts_with_word, name):
        return None
    strings = table.strings(name)
    if not table.options.missing and (values := _cast(strings, kind)) is not None:
        return values
    missing = _among(strings, _NEVER_A_NUMBER, table.options)
    has_gaps = missing.any() or table.options.missing
    return _cast(pc.if_else(missing, _NO_TEXT, strings), kind) if has_gaps else None


def _cast(strings: pa.Array, kind: pa.DataType) -> NDArray[Any] | None:
    options = pc.CastOptions(kind)
    with suppress(pa.ArrowInvalid):
        pc.cast(strings.slice(0, 1), options=options)  # Arrow words an error for every bad cell
        return np.asarray(pc.cast(strings, options=options).to_numpy(zero_copy_only=False))
    return None


def _those_among(texts: Sequence[str], usual: frozenset[str], options: ReadOptions) -> set[str]:
    marked = compress(texts, are_markers(texts, options.missing)) if options.missing else ()
    return {*marked, *(text for text in texts if text.lower() in usual)}


def _among(strings: pa.Array, usual: frozenset[str], options: ReadOptions) -> Mask:
    """As `_those_among`, for every cell of a column."""
    if options.missing:
        texts = _those_among(strings.drop_null().unique().to_pylist(), usual, options)
        found = pc.is_in(strings, pa.array(list(texts), pa.large_string()))
    else:
        found = pc.is_in(pc.ascii_lower(strings), options=_lookup(usual))
    return np.asarray(found.to_numpy(zero_copy_only=False))


@cache
def _lookup(words: frozenset[str]) -> pc.SetLookupOptions:
    return pc.SetLookupOptions(pa.array(list(words), pa.large_string()))
