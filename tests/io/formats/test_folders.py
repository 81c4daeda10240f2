import pandas as pd
import pytest

from tutelage.cli.output import check_outputs
from tutelage.io import ReadOptions
from tutelage.io.formats.parquet import group_sizes, read_parquet
from tutelage.io.reading import read_tables
from tutelage.io.training_set import Roles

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


def test_every_part_is_found_whatever_its_name_and_an_empty_file_is_passed_over(tmp_path):
    for name in ("d/a.parquet.gzip", "d/000000_0", "d/b.parquet.gz", "far/c.snappy.parquet"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        ROWS.to_parquet(tmp_path / name, compression="gzip")
    (tmp_path / "d/linked").symlink_to("../far")
    (tmp_path / "d/empty.parquet").touch()
    assert [len(table.cells) for table in read(tmp_path / "d")] == [4] * 4
    assert read(tmp_path / "d/000000_0")[0].names == ["site", "x"]


def test_a_part_that_cannot_be_read_is_named(tmp_path):
    whole = pd.DataFrame({"x": range(1000)}).to_parquet()
    for content in (whole[:100], whole[:4] + bytes(40) + whole[44:], b"not a table"):
        (tmp_path / "a.parquet").write_bytes(content)
        with pytest.raises(ValueError, match=r"a\.parquet is not a readable Parquet file"):
            read(tmp_path)
    (tmp_path / "site=north").symlink_to("unmounted")
    with pytest.raises(ValueError, match="site=north is a link that leads nowhere"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("kind", "log"),
    [
        ("Delta", "_delta_log/0.json"),
        ("Hudi", ".hoodie/a"),
        ("Iceberg", "metadata/1.metadata.json"),
    ],
)
@pytest.mark.parametrize("given", [".", "t", "t/data"])
def test_a_table_that_keeps_removed_rows_is_refused_by_name(tmp_path, kind, log, given):
    for name in (log, "data/a.parquet"):
        (tmp_path / "t" / name).parent.mkdir(parents=True)
        ROWS.to_parquet(tmp_path / "t" / name)
    with pytest.raises(ValueError, match=f"in the {kind} format"):
        read(tmp_path / given)


def test_parts_are_not_silently_the_tasks(tmp_path):
    for k in range(2):
        ROWS.assign(y=[0, 1, 0, 1]).to_parquet(tmp_path / f"part-{k}.parquet")
    with pytest.raises(ValueError, match=r"No file has the column 'region'.*leave out --task"):
        Roles("region", "y").training_set(read(tmp_path))
    with pytest.warns(UserWarning, match="each file is a task: 'part-0', 'part-1'"):
        Roles(None, "y").training_set(read(tmp_path))
