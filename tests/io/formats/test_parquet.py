import io
from datetime import datetime, time

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tutelage.io.training_set import Roles

pytestmark = pytest.mark.filterwarnings("error")

BASE = pd.DataFrame({"task": "a", "y": list("uvuv")})


@pytest.fixture
def feature(table):
    def read(values, **options):
        saved = table(BASE.assign(x=values).to_parquet(), "a.parquet")
        return Roles("task", "y", **options).training_set([saved]).X["x"]

    return read


@pytest.mark.parametrize("step", ["Y", "Q-MAR", "M", "W", "h"])
def test_a_period_is_its_start(feature, step):
    periods = pd.period_range("2024-01-01", periods=4, freq=step)
    assert feature(periods).tolist() == periods.start_time.tolist()


def test_periods_are_known_by_the_files_metadata_alone(table):
    stored = pa.Table.from_pandas(pd.DataFrame({"x": pd.PeriodIndex(["2024-01", None], freq="M")}))
    bare = pa.table({"x": [648, None]}, metadata=stored.schema.metadata)
    stream = io.BytesIO()
    pq.write_table(bare, stream)
    assert table(stream.getvalue(), "a.parquet").text("x").tolist() == ["2024-01", ""]


def test_a_named_range_index_is_a_column(table):
    saved = BASE.set_axis(pd.RangeIndex(10, 18, 2, name="case")).to_parquet()
    assert table(saved, "a.parquet").cells["case"].tolist() == [10, 12, 14, 16]


def test_an_ordered_category_keeps_all_its_levels_in_order(feature):
    grades = pd.Categorical(["low", "high", "low", "high"], ["low", "mid", "high"], ordered=True)
    read = feature(grades)
    assert (read.cat.ordered, read.cat.categories.tolist()) == (True, ["low", "mid", "high"])


@pytest.mark.parametrize("cells", [[None, [1], [2], [1, 2]], [{"a": i} for i in range(4)]], ids=str)
def test_a_nested_feature_is_refused(feature, cells):
    with pytest.raises(ValueError, match=r"column 'x' is nested.*--ignore 'x'"):
        feature(cells)


def test_times_in_nanoseconds(table):
    stream = io.BytesIO()
    pq.write_table(pa.table({"at": pa.array([3_600_000_002_001], pa.time64("ns"))}), stream)
    assert table(stream.getvalue(), "a.parquet").cells["at"].tolist() == [time(1, 0, 0, 2)]


def test_integers_of_128_bits_are_refused_with_the_fix(table):
    stream = io.BytesIO()
    pl.DataFrame({"id": pl.Series([1], dtype=pl.Int128)}).write_parquet(stream)
    with pytest.raises(ValueError, match=r"a\.parquet has a column of 128-bit integers.*Int64"):
        table(stream.getvalue(), "a.parquet")


@pytest.mark.parametrize("index", [range(4), [7, 3, 5, 1]])
def test_the_index_that_dask_writes_is_no_column(table, index):
    saved = BASE.set_axis(pd.Index(index, name="__null_dask_index__")).to_parquet()
    assert table(saved, "a.parquet").names == ["task", "y"]


def test_sparks_last_date_is_read_as_written_or_can_be_marked_missing(table):
    ends = [datetime(2024, 1, 2, 3), datetime(9999, 12, 31), datetime(1500, 1, 1), None]
    stream = io.BytesIO()
    pq.write_table(pa.table({**BASE, "end": ends}), stream, use_deprecated_int96_timestamps=True)
    with pytest.warns(UserWarning, match="--missing 9999-12-31"):
        X = Roles("task", "y").training_set([table(stream.getvalue(), "a.parquet")]).X
    assert X["end"].to_numpy().tolist() == ends
    marked = table(stream.getvalue(), "a.parquet", missing=["9999-12-31"])
    assert Roles("task", "y").training_set([marked]).X["end"].isna().tolist() == [False, True] * 2


@pytest.mark.parametrize(
    ("orders", "expected"),
    [(["lm", "mh"], "lmh"), (["lh", "lmh"], "lmh"), (["lm", "lh"], None), (["lmh", "hml"], "lmh")],
)
def test_files_that_declare_different_levels_share_one_order(table, orders, expected):
    frames = [BASE.assign(x=pd.Categorical([*o, *o][:4], list(o), ordered=True)) for o in orders]
    tables = [table(frame.to_parquet(), f"{k}.parquet") for k, frame in enumerate(frames)]
    read = Roles("task", "y").training_set(tables).X["x"]
    assert ("".join(read.cat.categories) if read.cat.ordered else None) == expected
