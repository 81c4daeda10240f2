"""`fit` on a Dask frame, under Dask's scheduler for one process."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

from tutelage import MetaGPClassifier, MetaGPRegressor
from tutelage.distributed import parts as parts_module
from tutelage.distributed.parts import partitions, survey
from tutelage.models.meta_gp import on_cluster

ROWS = 240


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setattr(parts_module, "worker_threads", lambda: 3)
    with dask.config.set({"scheduler": "sync", "dataframe.convert-string": False}):
        yield


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr("tutelage.distributed.parts.LEAST_ROWS", 10)
    monkeypatch.setattr("tutelage.distributed.parts.MOST_ROWS", 20)
    monkeypatch.setattr(on_cluster, "SUBSAMPLE_ROWS", 20)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x, years = rng.normal(size=ROWS).round(1), rng.integers(1, 3, ROWS)
    columns = {
        "site": rng.integers(8, 14, ROWS),
        "x": x,
        "ward": rng.choice(["acute", "day"], ROWS),
        "years": years,
        "y": rng.poisson(years * np.exp(x)),
        "w": rng.integers(3, size=ROWS),
    }
    return pd.DataFrame(columns)


def arguments(table):
    return table.drop(columns=["y", "w"]), table["y"], table["w"]


def lazy(table):
    return arguments(dd.from_pandas(table, npartitions=4))


def counts():
    return MetaGPRegressor("site", family="count", exposure="years", random_state=0)


def test_a_small_table_gives_the_model_of_one_process(table):
    table.loc[:59, "w"] = 0  # all of one partition
    X = arguments(table)[0].assign(site=table["site"] + 2)
    here, spread = counts().fit(*arguments(table)), counts().fit(*lazy(table))
    assert_allclose(spread.predict(X), here.predict(X), rtol=1e-3)
    assert spread.schema_ == here.schema_
    assert_allclose(spread.predict(dd.from_pandas(X, npartitions=2)), spread.predict(X))


def test_what_occurs_once_is_not_lost(table, small_samples):
    table["y"], table["w"] = table["x"].gt(0).astype(float), 1
    table.loc[101, "y"], table.loc[150, "site"] = 0.5, 11_000
    table.loc[77, "ward"], table.loc[203, "x"] = "annex", np.nan
    model = MetaGPClassifier("site", context=False, random_state=0).fit(*lazy(table))
    assert model.classes_.tolist() == [0.0, 0.5, 1.0]
    assert model.tasks_.tolist() == ["8", "9", "10", "11", "12", "13", "11000"]
    x, ward, _ = model.schema_.columns
    alone = MetaGPClassifier("site", context=False, random_state=0).fit(*arguments(table))
    whole = alone.schema_.columns[0].range
    assert (x.range.low, x.range.high) == (whole.low, whole.high)
    assert ward.levels == ("acute", "day")  # a category of one row would name that row
    assert model.score(*arguments(table)) > 0.9


def test_the_subsample_weighs_as_much_as_each_task(table, small_samples):
    table["x"], table["w"] = np.arange(ROWS), table["w"] + 1
    parts, model = partitions(*lazy(table)), counts()
    found = survey(parts, "site", has_classes=False)
    sample = model._read(*found.as_arguments())
    subsample, elsewhere = on_cluster.sharded(parts, found, sample)
    by_site = table.groupby("site")["w"]
    assert len(subsample.tasks) < ROWS
    assert_allclose(np.bincount(subsample.tasks, subsample.weights), by_site.sum())
    assert elsewhere.sizes.tolist() == by_site.size().tolist()


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("x", np.inf, "'x', row 130 of partition 2, holds inf, which is infinite"),
        ("y", 1.5, "partition 2.*but a count must be whole"),
        ("y", np.nan, "'y', row 130 of partition 2, holds nan, but every row needs a count"),
        ("years", 0, "row 130 of partition 2.*an exposure must be positive"),
        ("w", -1, "In partition 2: Column 'w', row 130, .*cannot be negative"),
        ("site", np.nan, "In partition 2: Column 'site' has no task id in rows 130"),
    ],
)
def test_a_bad_cell_anywhere_is_named(table, small_samples, column, cell, message):
    table = table.assign(w=1).astype({column: float})
    table.loc[130, column] = cell
    with pytest.raises(ValueError, match=message):
        counts().fit(*lazy(table))


def test_labels_must_come_with_the_same_partitions(table):
    X, y, _ = lazy(table)
    for labels, message in [
        (table["y"], "y must be a Dask series"),
        (y.repartition(npartitions=2), "X has 4 partitions, but y has 2"),
        (y[y > 0], "X and y hold different rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            counts().fit(X, labels)


def test_a_frame_with_no_rows(table):
    with pytest.raises(ValueError, match="X has no rows"):
        counts().fit(*lazy(table.assign(w=0)))


def test_rows_that_change_between_readings_are_refused(table):
    lengths = iter(range(60, 40, -1))
    frame = dd.from_pandas(table.assign(w=1), npartitions=4)
    shrinking = frame.map_partitions(lambda rows: rows.head(next(lengths)), meta=table)
    with pytest.raises(ValueError, match="The rows changed between two readings"):
        counts().fit(*arguments(shrinking))


def test_labels_come_from_the_partitions_of_their_rows_or_are_refused(table):
    sites = dd.from_pandas(pd.DataFrame({"site": range(8, 14), "beds": 1}), npartitions=4)
    frame = dd.from_pandas(table.assign(x=range(ROWS), y=range(ROWS)), npartitions=4)
    merged = frame.merge(sites, on="site", broadcast=False)
    for whole in (merged, merged.persist()):
        parts = dask.compute(*partitions(whole[["site", "x"]], whole["y"], None))
        assert sum(np.sum(part.X["x"] == part.y) for part in parts) == ROWS
    X, y, w = arguments(merged)
    for given in ((X.persist(), y, None), (X, y.persist(), None), (X, y, w.persist())):
        with pytest.raises(ValueError, match=r"computed apart.*persist that frame"):
            partitions(*given)


def test_frames_made_apart_are_paired_by_an_index_that_names_each_row(table):
    def parts(table):
        X, y = (dd.from_pandas(own, npartitions=2) for own in arguments(table)[:2])
        return dask.compute(*partitions(X, y, None))

    assert pd.concat(part.y for part in parts(table)).equals(table["y"])
    with pytest.raises(ValueError, match="computed apart"):
        parts(table.set_axis(table.index // 2))


def test_only_the_selected_columns_are_read(table, tmp_path, monkeypatch):
    dd.from_pandas(table, npartitions=2).to_parquet(tmp_path, write_index=False)
    frame, wanted, read = dd.read_parquet(tmp_path), set(), pq.ParquetFile.read

    def watched(file, columns=None, **options):
        wanted.update(columns or table.columns)
        return read(file, columns, **options)

    monkeypatch.setattr(pq.ParquetFile, "read", watched)
    dask.compute(*partitions(frame[["site", "x"]], frame["y"], None))
    assert wanted == {"site", "x", "y"}


def test_partitions_that_declare_different_levels_keep_their_order(table):
    def graded(rows):
        levels = ["low", "mid"] if rows.index[0] < ROWS / 2 else ["mid", "high"]
        return rows.assign(ward=pd.Categorical.from_codes(rows.index % 2, levels, ordered=True))

    frame = dd.from_pandas(table, npartitions=4).map_partitions(graded, enforce_metadata=False)
    found = survey(partitions(*arguments(frame)), "site", has_classes=False)
    ward = counts()._read(*found.as_arguments()).table.schema.columns[1]
    assert (ward.ordered, ward.levels) == (True, ("low", "mid", "high"))


def test_nested_tasks_are_found_by_their_whole_paths(table, small_samples):
    X, y = table[["ward", "site", "x"]], table["y"] * np.where(table["ward"] == "day", 5, 1)
    model = MetaGPRegressor(["ward", "site"], family="count", random_state=0)
    model.fit(dd.from_pandas(X, npartitions=4), dd.from_pandas(y, npartitions=4))
    assert len(model.tasks_) == 12
    acute, day = model.predict(pd.DataFrame({"ward": ["acute", "day"], "site": "new", "x": 0.0}))
    assert day / acute == pytest.approx(5, rel=0.3)
