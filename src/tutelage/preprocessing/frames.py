"""Whatever is given as X, as a pandas frame of NumPy-backed columns."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils import check_array

from tutelage._words import listed, require

_NOT_IN_ARROW = ("Int128", "UInt128", "Time")


def is_frame(X: Any) -> bool:
    if isinstance(X, pd.DataFrame) or is_dask_frame(X):
        return True
    return hasattr(X, "columns") and hasattr(X, "to_pandas")


def is_dask_frame(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__") and hasattr(type(X), "columns") and X.ndim == 2


def as_frame(X: Any, *, least_rows: int = 1) -> pd.DataFrame:
    """A pandas frame with distinct text names, from a pandas, polars or Dask frame or an array."""
    require(not hasattr(type(X), "collect"), "X is a lazy frame. Give X.collect().")
    if is_dask_frame(X):
        X = X.compute()
    if not is_frame(X):
        return _frame_from_array(X, least_rows)
    frame = X if isinstance(X, pd.DataFrame) else _from_polars(X)
    if not all(type(name) is str for name in frame.columns.tolist()):
        frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    if not frame.columns.is_unique:
        twice = frame.columns[frame.columns.duplicated()].unique()
        raise ValueError(f"X has more than one column called {listed(twice)}. Rename or drop one.")
    require(len(frame) >= least_rows, "X has no rows.")
    if any(isinstance(dtype, pd.ArrowDtype) for dtype in frame.dtypes.tolist()):
        return pd.DataFrame({name: _numpy_backed(cells) for name, cells in frame.items()})
    return frame


def require_aligned(X: Any, **others: Any) -> None:
    """Rows are paired by position, so refuse an index that has X's labels in another order."""
    if not isinstance(X, pd.DataFrame):
        return
    for name, other in others.items():
        require(
            not isinstance(other, pd.Series | pd.DataFrame)
            or not _is_reordered(other.index, X.index),
            f"The indexes of X and {name} hold the same labels in different orders. Give "
            f"{name}.loc[X.index] to pair the rows by label, or {name}.to_numpy() by position.",
        )


def from_arrow(cells: pa.Array | pa.ChunkedArray) -> pd.Series:
    """An Arrow column in pandas. Whole numbers with a gap stay whole, so long ids do not merge."""
    if cells.type == pa.time64("ns"):  # Python's times stop at microseconds
        cells = cells.cast(pa.time64("us"), safe=False)
    return cells.to_pandas(integer_object_nulls=True)


def _is_reordered(one: pd.Index, other: pd.Index) -> bool:
    if len(one) != len(other) or one.nlevels != other.nlevels or one.equals(other):
        return False
    return bool(one.isin(other).all() and other.isin(one).all())


def _from_polars(X: Any) -> pd.DataFrame:
    """Arrow converts neither 128-bit integers nor times in nanoseconds, so those go by lists."""
    types = zip(X.columns, map(str, getattr(X, "dtypes", ())), strict=False)
    lists = {name: X[name].to_list() for name, kind in types if kind in _NOT_IN_ARROW}
    if not lists:
        return X.to_pandas(integer_object_nulls=True)
    rest = X.drop(list(lists)).to_pandas(integer_object_nulls=True)
    columns = {**rest, **{name: pd.Series(cells, dtype=object) for name, cells in lists.items()}}
    return pd.DataFrame({name: columns[name] for name in X.columns})


def _numpy_backed(cells: pd.Series) -> pd.Series:
    """Arrow-backed columns lack much of pandas' arithmetic, and count unused categories as seen."""
    if not isinstance(cells.dtype, pd.ArrowDtype):
        return cells
    return from_arrow(pa.array(cells)).set_axis(cells.index)


def _frame_from_array(X: Any, least_rows: int) -> pd.DataFrame:
    array = check_array(
        np.array(X, dtype=object) if isinstance(X, list | tuple) else X,
        dtype=None,
        ensure_all_finite=False,
        ensure_min_samples=least_rows,
    )
    cells = array
    if np.ma.is_masked(X):
        values = array if array.dtype.kind == "f" else array.astype(object)
        cells = np.where(np.ma.getmaskarray(X), np.nan, values)
    frame = pd.DataFrame(cells, columns=[f"x{i}" for i in range(array.shape[1])], copy=False)
    if array.dtype.kind == "U":
        return frame.apply(_restore_numbers)
    return frame.infer_objects()


def _restore_numbers(cells: pd.Series) -> pd.Series:
    """Stacking text ids beside numbers makes text of the numbers too. Ids such as 007 stay text."""
    numbers = pd.to_numeric(cells, errors="coerce")
    texts = cells.fillna("nan").astype(str)
    numeric = (numbers.notna() | (texts == "nan")) & ~texts.str.match(r"0\d")
    return numbers if numeric.all() else cells
