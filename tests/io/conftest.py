import io
import warnings

import openpyxl
import pytest

from tutelage.io import ReadOptions
from tutelage.io.reading import read_table
from tutelage.io.training_set import Roles


@pytest.fixture
def table(tmp_path):
    """Save text or bytes as a file, and read it."""

    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options))

    return read


@pytest.fixture
def column(table):
    """The values that `fit` would get for a feature column with these cells."""

    def read(cells, separator="\t", categories=(), **options):
        rows = [("task", "label", "x")]
        rows += [("a", "uv"[row % 2], f'"{cell}"') for row, cell in enumerate(cells * 4)]
        text = "\n".join(separator.join(row) for row in rows)
        warnings.filterwarnings("ignore", "The model learns nothing")
        X = Roles("task", "label", categories=categories).training_set([table(text, **options)]).X
        return X["x"].head(len(cells))

    return read


@pytest.fixture
def sheet(table):
    """Save rows as a workbook, which `change` may edit first, and read it."""

    def read(rows, merged=(), change=None, **options):
        book, stream = openpyxl.Workbook(), io.BytesIO()
        for row in rows:
            book.active.append(row)
        for cells in merged:
            book.active.merge_cells(cells)
        if change:
            change(book)
        book.save(stream)
        return table(stream.getvalue(), "a.xlsx", **options)

    return read
