"""A file's rows under their header, as the file holds them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, time
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tutelage._words import listed, nearest, quoted
from tutelage.io.options import ReadOptions
from tutelage.parsing.text import by_form, fold
from tutelage.preprocessing.values import Notation

TEXT = pd.StringDtype("pyarrow")
# An empty cell of the header becomes this and its position, as it does in pandas.
UNNAMED = "Unnamed: "

# Spaces of every width, and invisible characters: NUL, zero-width space, byte-order mark.
_PADDING = " \t\r\n\v\f\xa0\u2009\u202f\u3000\x00\u200b\ufeff"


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
    _texts: dict[str, pd.Series] = field(default_factory=dict, repr=False)

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    @property
    def stem(self) -> str:
        """The file's name without `.csv` or `.csv.gz`."""
        return uncompressed(self.path).stem.strip()

    @cached_property
    def _by_form(self) -> dict[Hashable, str]:
        return by_form(self.names)

    @cached_property
    def _columns(self) -> dict[str, pd.Series]:
        return dict(self.cells.items())

    def column(self, name: str) -> pd.Series:
        """As `cells[name]`, which is too slow to repeat for each of thousands of columns."""
        return self._columns[name]

    def text(self, name: str) -> pd.Series:
        """A column as trimmed text, with "" for an empty cell."""
        if name not in self._texts:
            self._texts[name] = as_text(self.column(name))
        return self._texts[name]

    def rows(self, kept: NDArray[Any]) -> "Table":
        """The table with only the rows where `kept` is true."""
        return self if kept.all() else replace(self, cells=self.cells[kept], _texts={})

    def find(self, name: str) -> str | None:
        """The column that `name` spells, whatever its case and spacing."""
        return name if name in self.cells else self._by_form.get(fold(name))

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

    def fault(self, name: str, wrong: pd.Series, problem: str) -> ValueError:
        """An error that quotes the first cell of a column for which `wrong` is true."""
        rows = wrong.index[wrong.to_numpy(bool)]
        more = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
        value = quoted(self.text(name).loc[rows[0]])
        return ValueError(
            f"{self.path}, row {rows[0]}, column {quoted(name)}: {value}{more} {problem}"
        )


# One column of several files: each table, with its own spelling of the name.
Parts = Sequence[tuple[Table, str]]


def joined_text(parts: Parts) -> pd.Series:
    """The column's text through all the files, named as the first spells it."""
    texts = [table.text(name) for table, name in parts]
    return joined(texts, parts[0][1])


def joined(columns: Sequence[pd.Series], name: str) -> pd.Series:
    """Columns end to end, with their rows numbered from 0."""
    whole = pd.concat(columns) if columns[1:] else columns[0]
    return pd.Series(whole.array, name=name, dtype=whole.dtype, copy=False)


def by_table(tables: Sequence[Table], values: pd.Series) -> list[NDArray[Any]]:
    """Cut a column that runs through all the tables into each one's part."""
    return np.split(values.to_numpy(), np.cumsum([len(table.cells) for table in tables])[:-1])


def stacked(frame: pd.DataFrame) -> pd.Series:
    """Every cell, column after column, indexed by its column's position.

    One operation on these costs far less than one on each column of a very wide table.
    """
    cells = pd.concat([column for _, column in frame.items()], ignore_index=True)
    return cells.set_axis(np.arange(frame.shape[1]).repeat(len(frame)))


def uncompressed(path: Path) -> Path:
    """The path without a final `.gz`."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def as_text(cells: pd.Series) -> pd.Series:
    """Cells of any type as the trimmed text that a CSV file would hold for them."""
    if pd.api.types.is_object_dtype(cells):
        text = cells.map(cell_text, na_action="ignore").astype(TEXT)
    elif cells.dtype.kind == "f":
        text = cells.astype(TEXT).str.removesuffix(".0").replace("nan", "")
    else:
        text = cells.astype(TEXT)
    trimmed = pc.utf8_trim(pc.fill_null(pa.array(text.array), ""), _PADDING)
    return pd.Series(pd.array(trimmed, TEXT), cells.index, name=cells.name, copy=False)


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

    values: pd.Series
    notation: Notation


def shared_notation(parsed: Sequence[Parsed]) -> Notation:
    """What the files show of a notation, wherever they do not disagree."""
    fields = zip(*(vars(part.notation).values() for part in parsed), strict=True)
    shown = [set(field) - {None} for field in fields]
    return Notation(*(values.pop() if len(values) == 1 else None for values in shown))
