"""Finding the header in a grid of cells, and the rows beneath it that are data."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from tutelage._words import counted, listed, notice, quoted
from tutelage.io.columns.missing import is_missing_value
from tutelage.io.formats.sheet_xml import Span
from tutelage.io.table import TEXT, UNNAMED, as_text, stacked
from tutelage.parsing.dates import looks_like_date
from tutelage.parsing.numbers import looks_like_number

TOTALS = ("total", "totals", "grand total", "sum")
# The header is looked for, and judged, among this many rows that are not empty.
TOP_ROWS = 200


def under_header(
    grid: pd.DataFrame, path: Path, given: int | None, merged: Sequence[Span] = ()
) -> tuple[int, pd.DataFrame]:
    """The number of the header's row, and the rows of data under their column names."""
    filled, lengths = _occupancy(grid)
    counts = filled.sum(axis=1)[lambda cells: cells > 0]
    if counts.empty:
        raise ValueError(f"{path} is empty.")
    header_row = given or _first_full_row(counts.head(TOP_ROWS))
    if header_row not in counts.index:
        raise ValueError(f"{path}: --header-row names row {header_row}, which is empty.")
    merged = [span for span in merged if span.top <= len(grid) and span.left < grid.shape[1]]
    header, last_row = _header(grid, header_row, merged)
    body = _data_rows(grid.loc[counts.index[counts.index > last_row]], header, path)
    if given is None:
        _check_is_header(header, body.head(TOP_ROWS), path)
    filled = filled.loc[body.index]
    _check_row_lengths(lengths, header_row, filled, path)
    used = header[header.ne("") | filled.any()]
    # A title or a footnote is often merged across its row, and is no value of those columns.
    spans = [
        s for s in merged if s.top > last_row and (s.left == s.right or counts.get(s.top) != 1)
    ]
    if spans:
        body = _unmerged(grid, spans).loc[body.index]
        notice(f"{path}: each cell of {counted(len(spans), 'merged range')} is given its value.")
    names = distinct_names([name or f"{UNNAMED}{column}" for column, name in used.items()], path)
    return header_row, body[used.index].set_axis(names, axis=1)


def _header(grid: pd.DataFrame, row: int, merged: Sequence[Span]) -> tuple[pd.Series, int]:
    """The names, and the header's last row. Merged cells can spread a header over several rows."""
    tall = [span for span in merged if span.top <= row <= span.bottom and span.top < span.bottom]
    if not tall:
        return as_text(grid.loc[row]), row
    top, bottom = min(span.top for span in tall), max(span.bottom for span in tall)
    within = [span for span in merged if top <= span.top and span.bottom <= bottom]
    parts = _unmerged(grid.loc[:bottom], within).loc[top:].apply(as_text)
    names = [" ".join(dict.fromkeys(filter(None, cells))) for _, cells in parts.items()]
    return pd.Series(names, grid.columns, TEXT, name=row), bottom


def _unmerged(grid: pd.DataFrame, spans: Sequence[Span]) -> pd.DataFrame:
    """A merged range stores its value in its first cell. Copy it to the others."""
    cells = grid.to_numpy(copy=True)
    for top, bottom, left, right in spans:
        cells[top - 1 : bottom, left : right + 1] = cells[top - 1, left]
    return pd.DataFrame(cells, grid.index, grid.columns, dtype=object)


def _occupancy(grid: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """Which cells hold something, and how many cells each row has, empty or not."""
    cells = stacked(grid) if grid.size else pd.Series(dtype=TEXT)
    filled, present = (
        pd.DataFrame(flags.to_numpy(bool).reshape(grid.shape, order="F"), grid.index)
        for flags in (as_text(cells).ne(""), cells.notna())
    )
    return filled, present.sum(axis=1)


def _first_full_row(filled: pd.Series) -> int:
    """Titles and notes above a table fill at most half as many cells as its full rows."""
    full = filled.nlargest(2).min()  # not the very fullest, which may be overlong
    return int((filled > full / 2).idxmax())


def _data_rows(body: pd.DataFrame, header: pd.Series, path: Path) -> pd.DataFrame:
    """Leave out copies of the header, as joined files have, and a closing row of totals."""
    first = header.ne("").idxmax()
    suspects = body.index[as_text(body[first]) == header[first]]
    copies = [row for row in suspects if as_text(body.loc[row]).eq(header).all()]
    if copies and not looks_like_number(header[header != ""]).all():
        notice(f"{path}: left out {counted(len(copies), 'repeated header')}, from row {copies[0]}.")
        body = body.drop(copies)
    if len(body) > 1:
        column = as_text(body[as_text(body.iloc[-1]).ne("").idxmax()])
        word = column.iloc[-1]
        if word.casefold().rstrip(":") in TOTALS and (column == word).sum() == 1:
            notice(f"{path}: left out row {body.index[-1]}, {quoted(word)}, as a row of totals.")
            body = body.iloc[:-1]
    return body


def _check_is_header(header: pd.Series, body: pd.DataFrame, path: Path) -> None:
    """A header has at least one cell that could not be a value of its column."""
    like_data = looks_like_number(header) | looks_like_date(header) | is_missing_value(header)
    if all(as_text(body[column]).eq(cell).any() for column, cell in header[~like_data].items()):
        raise ValueError(
            f"{path} has no header: row {header.name} holds values ({listed(header, 4)}). Add a "
            f"row of column names above it or, if these are names, give --header-row {header.name}."
        )


def _check_row_lengths(
    lengths: pd.Series, header_row: int, filled: pd.DataFrame, path: Path
) -> None:
    """Refuse a row longer than the header, whose values may be in the wrong columns."""
    width = lengths[header_row]
    rows = lengths[filled.index]
    usual = rows.median()
    overlong = filled.iloc[:, width:].any(axis=1) | (rows > max(width, usual + 0.5))
    if overlong.any():
        row = overlong.idxmax()
        raise ValueError(
            f"{path}, row {row} has {rows[row]} cells, but the header (row {header_row}) has "
            f"{width}. Put quotes around values that hold the separator, or give --header-row "
            "if the header is another row."
        )
    short = rows.index[rows < min(width, usual)]
    if len(short):
        notice(
            f"{path}: row {short[0]} has {rows[short[0]]} of {width} cells "
            f"({counted(len(short), 'short row')} in all). The last cells count as missing."
        )


def distinct_names(names: list[str], path: Path) -> list[str]:
    for name, count in Counter(names).items():
        if count > 1:
            places = " and ".join(str(i + 1) for i, other in enumerate(names) if other == name)
            raise ValueError(
                f"{path}: columns {places} share the name {quoted(name)}. Give each its own name."
            )
    return names
