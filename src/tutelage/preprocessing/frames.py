"""Whatever is given as X, as a pandas frame of NumPy-backed columns."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils import check_array

from tutelage._words import listed
from tutelage.gp.arrays import require


def is_frame(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) or (hasattr(X, "columns") and hasattr(X, "to_pandas"))


def as_frame(X: Any, *, least_rows: int = 1) -> pd.DataFrame:
    """A pandas frame with distinct text names, from a pandas or polars frame or an array."""
    require(not hasattr(type(X), "collect"), "X is a lazy frame. Give X.collect().")
    if not is_frame(X):
        return _frame_from_array(X, least_rows)
    # Whole numbers with a gap would otherwise turn into floats, which merges long ids.
    frame = X if isinstance(X, pd.DataFrame) else X.to_pandas(integer_object_nulls=True)
    frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    twice = frame.columns[frame.columns.duplicated()].unique()
    require(twice.empty, f"X has more than one column called {listed(twice)}. Rename or drop one.")
    require(len(frame) >= least_rows, "X has no rows.")
    if any(isinstance(dtype, pd.ArrowDtype) for dtype in frame.dtypes):
        return pd.DataFrame({name: _from_arrow(cells) for name, cells in frame.items()})
    return frame


def _from_arrow(cells: pd.Series) -> pd.Series:
    """Arrow-backed columns lack much of pandas' arithmetic, and count unused categories as seen."""
    if not isinstance(cells.dtype, pd.ArrowDtype):
        return cells
    return pa.array(cells).to_pandas(integer_object_nulls=True).set_axis(cells.index)


def _frame_from_array(X: Any, least_rows: int) -> pd.DataFrame:
    array = check_array(
        np.array(X, dtype=object) if isinstance(X, list | tuple) else X,
        dtype=None,
        ensure_all_finite=False,
        ensure_min_samples=least_rows,
    )
    frame = pd.DataFrame(array, columns=[f"x{i}" for i in range(array.shape[1])], copy=False)
    return frame.apply(_restore_numbers) if array.dtype.kind == "U" else frame.infer_objects()


def _restore_numbers(cells: pd.Series) -> pd.Series:
    """Stacking text ids beside numbers makes text of the numbers too. Ids such as 007 stay text."""
    numbers = pd.to_numeric(cells, errors="coerce")
    numeric = (numbers.notna() | (cells == "nan")) & ~cells.str.match(r"0\d")
    return numbers if numeric.all() else cells
