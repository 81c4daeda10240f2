"""Finding the header in a grid of cells, and the rows beneath it that are data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from tutelage._words import counted, listed, notice, quoted
from tutelage.gp.arrays import Indices, Mask
from tutelage.io import ReadOptions
from tutelage.io.table import (
    OBJECT,
    TEXT,
    UNNAMED,
    Dialect,
    Table,
    as_strings,
    column_text,
    is_missing_value,
)
from tutelage.parsing.dates import looks_like_date
from tutelage.parsing.text import looks_like_number

TOTALS = ("total", "totals", "grand total", "sum")
# The header is looked for, and judged, among this many rows that are not empty.
TOP_ROWS = 200


class Span(NamedTuple):
    """A merged range with both ends included. Rows count from 1 and columns from 0."""

    top: int
    bottom: int
    left: int
    right: int


@dataclass(frozen=True)
class Grid:
    """A sheet or a text file. Its cells are in one column, so no step costs more for its width."""

    cells: pd.Series  # row after row
    lengths: Indices  # of the rows
    merged: Sequence[Span] = ()

    @cached_property
    def places(self) -> Indices:
        """Each cell's position in `cells` by row and column, or −1. Row 0 is there, and empty."""
        lengths = np.append(0, self.lengths).astype(np.intp)
        present = np.arange(lengths.max()) < lengths[:, None]
        places = np.full(present.shape, -1, np.min_scalar_type(-len(self.cells) - 1))
        places[present] = np.arange(len(self.cells))
        return places

    @cached_property
    def filled(self) -> Mask:
        return np.append(pc.not_equal(as_strings(self.cells), ""), False)[self.places]

    def at(self, places: Indices) -> pd.Series:
        return pd.Series(
            self.cells.array.take(places, allow_fill=True), dtype=self.cells.dtype, copy=False
        )

    def text(self, places: Indices) -> pd.Series:
        return column_text(self.at(places))

    def unmerged(self, spans: Sequence[Span]) -> Indices:
        """`places`, with all the cells of each range at its first, which stores their value."""
        places = self.places.copy() if spans else self.places
        for top, bottom, left, right in spans:
            places[top : bottom + 1, left : right + 1] = places[top, left]
        return places


def under_header(
    grid: Grid, path: Path, options: ReadOptions, dialect: Dialect | None = None
) -> Table:
    """The rows of data, under their column names."""
    given, counts = options.header_row, grid.filled.sum(axis=1)
    rows: Indices = np.flatnonzero(counts)
    if not rows.size:
        raise ValueError(f"{path} is empty.")
    header_row = given or int(rows[_first_full(counts[rows[:TOP_ROWS]])])
    if header_row not in rows:
        raise ValueError(f"{path}: --header-row names row {header_row}, which is empty.")
    merged = [s for s in grid.merged if s.top < len(counts) and s.left < grid.filled.shape[1]]
    header, last_row = _header(grid, header_row, merged)
    rows = _data_rows(grid, rows[rows > last_row], header, path)
    if given is None:
        _check_is_header(grid, header_row, header, rows[:TOP_ROWS], path)
    _check_row_lengths(grid, header_row, rows, path)
    used = header[header.ne("") | grid.filled[rows].any(axis=0)]
    # A title or a footnote is often merged across its row, and is no value of those columns.
    spans = [s for s in merged if s.top > last_row and (s.left == s.right or counts[s.top] != 1)]
    if spans:
        notice(f"{path}: each cell of {counted(len(spans), 'merged range')} is given its value.")
    names = distinct_names([name or f"{UNNAMED}{column}" for column, name in used.items()], path)
    body = grid.at(grid.unmerged(spans).T[np.ix_(used.index, rows)].ravel())
    cells, strings = body.array, as_strings(body)
    own = {name: slice(k * len(rows), (k + 1) * len(rows)) for k, name in enumerate(names)}
    mixed = OBJECT if grid.cells.dtype == OBJECT else None  # or pandas would infer a sheet's types
    frame = pd.DataFrame({name: cells[own[name]] for name in names}, rows, dtype=mixed, copy=False)
    trimmed = {name: strings[own[name]] for name in names}
    return Table(path, frame, options, header_row, dialect, trimmed=trimmed)


def _first_full(counts: Indices) -> int:
    """Titles and notes above a table fill at most half as many cells as its full rows."""
    full = np.sort(counts)[-2:][0]  # not the very fullest, which may be overlong
    return int(np.argmax(counts > full / 2))


def _header(grid: Grid, row: int, merged: Sequence[Span]) -> tuple[pd.Series, int]:
    """The names, and the header's last row. Merged cells can spread a header over several rows."""
    tall = [s for s in merged if s.top <= row <= s.bottom and _is_tall_name(grid, s, row, merged)]
    if not tall:
        return grid.text(grid.places[row]), row
    top, bottom = min(span.top for span in tall), max(span.bottom for span in tall)
    within = [span for span in merged if top <= span.top and span.bottom <= bottom]
    parts = map(grid.text, grid.unmerged(within)[top : bottom + 1].T)
    return pd.Series([" ".join(dict.fromkeys(filter(None, p))) for p in parts], dtype=TEXT), bottom


def _is_tall_name(grid: Grid, span: Span, row: int, merged: Sequence[Span]) -> bool:
    """Unlike a name, a boxed note has no values beneath it, or has rows of data beside it."""
    if span.top == span.bottom or not grid.filled[span.bottom + 1 :, span.left].any():
        return False
    is_lone_name = grid.filled[row].copy()
    is_lone_name[[other.left for other in merged if other.top == row]] = False
    beside = grid.text(grid.places[row + 1 : span.bottom + 1, is_lone_name].ravel())
    return not (looks_like_number(beside) | looks_like_date(beside)).any()


def _data_rows(grid: Grid, rows: Indices, header: pd.Series, path: Path) -> Indices:
    """Leave out copies of the header, as joined files have, and a closing row of totals."""
    first = header.ne("").idxmax()
    suspects = rows[grid.text(grid.places[rows, first]).eq(header[first]).to_numpy(bool)]
    copies = [row for row in suspects if grid.text(grid.places[row]).eq(header).all()]
    if copies and not looks_like_number(header[header != ""]).all():
        notice(f"{path}: left out {counted(len(copies), 'repeated header')}, from row {copies[0]}.")
        rows = np.setdiff1d(rows, copies)
    if len(rows) > 1:
        column = grid.text(grid.places[rows, grid.filled[rows[-1]].argmax()])
        word = column.iloc[-1]
        if word.casefold().rstrip(":") in TOTALS and (column == word).sum() == 1:
            notice(f"{path}: left out row {rows[-1]}, {quoted(word)}, as a row of totals.")
            return rows[:-1]
    return rows


def _check_is_header(grid: Grid, row: int, header: pd.Series, rows: Indices, path: Path) -> None:
    """A header has at least one cell that could not be a value of its column."""
    words = header[
        ~(looks_like_number(header) | looks_like_date(header) | is_missing_value(header))
    ]
    if all(grid.text(grid.places[rows, column]).eq(word).any() for column, word in words.items()):
        raise ValueError(
            f"{path} has no header: row {row} holds values ({listed(header, 4)}). Add a row of "
            f"column names above it or, if these are names, give --header-row {row}."
        )


def _check_row_lengths(grid: Grid, header_row: int, rows: Indices, path: Path) -> None:
    """Refuse a row longer than the header, whose values may be in the wrong columns."""
    width, lengths = grid.lengths[header_row - 1], grid.lengths[rows - 1]
    usual = np.median(lengths) if rows.size else width
    overlong = grid.filled[rows, width:].any(axis=1) | (lengths > max(width, usual + 0.5))
    if overlong.any():
        raise ValueError(
            f"{path}, row {rows[overlong][0]} has {lengths[overlong][0]} cells, but the header "
            f"(row {header_row}) has {width}. Put quotes around values that hold the separator, "
            "or give --header-row if the header is another row."
        )
    if (short := lengths < min(width, usual)).any():
        notice(
            f"{path}: row {rows[short][0]} has {lengths[short][0]} of {width} cells "
            f"({counted(short.sum(), 'short row')} in all). The last cells count as missing."
        )


def distinct_names(names: list[str], path: Path) -> list[str]:
    for name, count in Counter(names).items():
        if count > 1:
            places = " and ".join(str(i + 1) for i, other in enumerate(names) if other == name)
            raise ValueError(
                f"{path}: columns {places} share the name {quoted(name)}. Give each its own name."
            )
    return names
