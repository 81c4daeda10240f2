import pandas as pd
import pytest

from tutelage.cli.outputs import check_outputs
from tutelage.io.formats.parquet import group_sizes, read_parquet
from tutelage.io.options import ReadOptions
from tutelage.io.reading import read_tables

ROWS = pd.DataFrame({"site": ["a/b", "007", None, "007"], "x": [1.0, 2.0, 3.0, 4.0]})


def read(*paths):
    return read_tables(paths, ReadOptions())


def test_subfolders_give_their_column_and_other_files_are_passed_over(tmp_path):
    ROWS.to_parquet(tmp_path, partition_cols=["site"], index=False)
    ROWS[:0].to_parquet(tmp_path / "empty.parquet")
    (tmp_path / "_temporary").mkdir()
    for name in ("_SUCCESS", ".part.parquet", "notes.txt", "_temporary/half.parquet"):
        (tmp_path / name).write_text("not a table")
    cells = pd.concat(table.cells for table in read(tmp_path)).sort_values("x")
    assert cells.to_dict("list") == ROWS.fillna("").to_dict("list")


def test_what_is_not_one_table_is_refused(tmp_path):
    with pytest.raises(ValueError, match="holds no Parquet files"):
        read(tmp_path)
    ROWS[:0].to_parquet(tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="have no rows"):
        read(tmp_path)
    ROWS[["x"]].to_parquet(tmp_path / "b.parquet")
    with pytest.raises(ValueError, match=r"b.parquet differ from .*a.parquet: it lacks 'site'\."):
        read(tmp_path)
    with pytest.raises(ValueError, match=r"b\.parquet is given twice"):
        read(tmp_path, tmp_path / "b.parquet")


def test_an_output_may_not_replace_one_of_its_files(tmp_path):
    ROWS.to_parquet(tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="is also an input"):
        check_outputs([tmp_path], table=tmp_path / "a.parquet")


def test_row_groups_keep_their_place_in_the_file(tmp_path):
    path = tmp_path / "a.parquet"
    ROWS.set_axis(pd.RangeIndex(10, 14, name="case")).to_parquet(path, row_group_size=3)
    assert group_sizes(path) == [3, 1]
    last = read_parquet(path, range(1, 2))
    assert last.to_dict("index") == {4: {"case": 13, "site": "007", "x": 4.0}}
