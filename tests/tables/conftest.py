import pytest

from tutelage.tables.io.reading import read_table
from tutelage.tables.options import ReadOptions
from tutelage.tables.training import training_set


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
        X, _, _ = training_set([table(text, **options)], "task", "label", categories=categories)
        return X["x"].head(len(cells))

    return read
