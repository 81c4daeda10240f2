"""Later files take the columns, types and spellings that the model learned."""

import numpy as np
import pandas as pd
import pytest

from tutelage.io.outcomes import Labels
from tutelage.io.rows import match_rows
from tutelage.preprocessing.columns import Column
from tutelage.preprocessing.schema import Schema

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

COLUMNS = (Column("age", "number"), Column("ward", "category", ("1", "2b", "NA"), closed=True))
SCHEMA = Schema(("age", "site", "ward"), True, "site", "outcome", COLUMNS)
CLASSES = np.array(["no", "yes"], dtype=object)


def rows(*tables, schema=SCHEMA, **more):
    return match_rows(tables, schema, ["North"], **more)


def test_types_and_spellings_are_those_of_fit(table):
    X = rows(table("WARD,note,Age,site\n1.0,x,007,north \n2B,y,NA,West\nNA,z,3,WEST\n?,w,4,\n")).X
    assert list(X) == ["age", "site", "ward"]
    np.testing.assert_array_equal(X["age"], [7, np.nan, 3, 4])
    assert X["site"].fillna("-").tolist() == ["North", "West", "West", "-"]
    assert X["ward"].fillna("-").tolist() == ["1", "2b", "NA", "-"]


def test_a_category_first_seen_now_is_announced(table):
    with pytest.warns(
        UserWarning, match="'ward' has 1 row in categories .* not learned: '9'.* row 2 of"
    ):
        rows(table("site,age,ward\na,1,9\n"))


def test_a_footnote_or_a_row_of_units_is_announced(table):
    files = table("site,age,ward\na,1,1\n"), table("site,age,ward\na,1,\nSource: us,-,\n", "b.csv")
    with pytest.warns(UserWarning, match=r"b\.csv has 1 row with every feature missing.* row 3"):
        rows(*files)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("site,age,ward\na,old,1\n", "row 2, column 'age': 'old'.*learned this column as numbers"),
        ("site,agee,ward\na,1,1\n", "no column 'age'. Did you mean 'agee'"),
        ("stie,age,ward\na,1,1\n", "no column 'site'.*--task 'stie'.*--ignore 'stie'"),
        ("site_code,age,ward\na,1,1\n", "Did you mean 'site_code'"),
    ],
)
def test_refusals(table, text, message):
    with pytest.raises(ValueError, match=message):
        rows(table(text))


def test_a_column_named_like_the_task_can_be_either(table):
    file = table("size,age,ward\nbig,1,1\n", "west.csv")
    assert rows(file, task="size").X["site"].tolist() == ["big"]
    assert rows(file, ignore=["size"]).X["site"].tolist() == ["west"]


def test_serial_numbers_are_not_taken_for_dates(table):
    schema = Schema(("seen",), True, None, None, (Column("seen", "date"),))
    with pytest.raises(ValueError, match="'45294' is not a date"):
        rows(table("seen,note\n45294,x\n"), schema=schema)


def test_labels_come_back_as_the_models_classes(table):
    file = table("site,age,ward,outcome\na,1,1,YES\na,2,1,\na,3,1,NA\na,4,1,no\n")
    X, y = rows(file).labelled(Labels("classes", CLASSES), None)
    assert (X["age"].tolist(), y.to_dict()) == ([1, 4], {0: "yes", 3: "no"})
    file = table("site,age,ward,flag\na,1,1,TRUE\n")
    assert rows(file).labelled(Labels("classes", np.array([False, True])), "flag")[1].tolist() == [
        True
    ]


@pytest.mark.parametrize(
    ("cell", "message"), [("yess", "row 2.*not one of.*Did you mean 'yes'"), ("", "No row of")]
)
def test_labels_that_the_model_cannot_use(table, cell, message):
    with pytest.raises(ValueError, match=message):
        rows(table(f"site,age,ward,outcome\na,1,1,{cell}\n")).labelled(
            Labels("classes", CLASSES), None
        )


def test_the_rows_as_written_keep_their_text_and_gain_their_task(table):
    both = rows(table("age,ward\n1.50,2B\n", "west.csv"), table("AGE,Ward,id\nNA,1,007\n", "e.csv"))
    expected = {
        "site": ["west", "e"],
        "age": ["1.50", "NA"],
        "ward": ["2B", "1"],
        "id": ["", "007"],
    }
    assert both.as_written().fillna("").to_dict("list") == expected
    pd.testing.assert_series_equal(both.as_written(typed=True)["age"], both.X["age"])


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("extra", ["12", "", "-3"], [12, 0, -3]),
        ("extra", ["0.5", "", "2.0"], [0.5, 0, 2]),
        ("extra", ["007", "8"], ["007", "8"]),
        ("extra", ["1.10", "1.1"], ["1.10", "1.1"]),
        ("extra", ["12345678901234567"], ["12345678901234567"]),
        ("age", ["12345678901234567"], ["12345678901234567"]),
        ("age", ["065", "8"], ["065", "8"]),
    ],
)
def test_typed_output_holds_numbers_only_where_nothing_is_lost(table, column, cells, expected):
    frame = pd.DataFrame({"site": "a", "age": "1", "ward": "1", column: cells})
    written = rows(table(frame.to_csv(index=False))).as_written(typed=True)
    assert [0 if pd.isna(cell) else cell for cell in written[column]] == expected


def test_a_point_between_semicolons_may_group_thousands_and_stays_text(table):
    written = rows(table("site;age;ward;cost\na;1;1;1.234\n")).as_written(typed=True)
    assert written["cost"].tolist() == ["1.234"]


def test_one_and_zero_spell_true_and_false(table):
    schema = Schema(("ok",), True, None, "y", (Column("ok", "category", ("FALSE", "TRUE")),))
    X, y = rows(table("ok,y\n1,0\n0,1\n"), schema=schema).labelled(
        Labels("classes", np.array([False, True])), None
    )
    assert (X["ok"].tolist(), y.tolist()) == (["TRUE", "FALSE"], [False, True])


def test_ignoring_a_column_that_the_model_reads_is_announced(table):
    with pytest.warns(UserWarning, match="reads 'age' despite --ignore"):
        rows(table("site,age,ward\na,1,1\n"), ignore=["Age"])
