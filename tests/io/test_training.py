"""Tasks, labels and features from one file or several."""

import pytest

from tutelage.io.training_set import Roles

UNNAMED_SITE = "label,x\nu,1\nv,2\nu,3\nv,4\n"


@pytest.fixture
def labels(table):
    def read(cells, x="1", **options):
        rows = "".join(f"a,{cell},{x if row == 0 else 2}\n" for row, cell in enumerate(cells * 2))
        return (
            Roles(None, "label")
            .training_set([table("task,label,x\n" + rows, **options)])
            .y.tolist()
        )

    return read


@pytest.mark.filterwarnings("error")
def test_tasks_and_classes_called_na_or_none_survive(table):
    text = "region,label,x\n" + "NA,None,NA\nNone,NA,1\n007,NA,2\n7,None,3\n"
    X, y, *_ = Roles("region", "label").training_set([table(text)])
    assert X["region"].tolist() == ["NA", "None", "007", "7"]
    assert y.tolist() == ["None", "NA", "NA", "None"]
    assert X["x"].isna().tolist() == [True, False, False, False]


def test_na_among_other_classes_is_a_class_aloud(labels):
    with pytest.warns(UserWarning, match="'NA' is read as a class.*--missing 'NA'"):
        assert labels(["EU", "NA", "Asia"]) == ["EU", "NA", "Asia"] * 2


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("cells", "more", "expected"),
    [
        (["yes", "no", "NA", "?", ""], {}, ["yes", "no"]),
        (["0", "1.0", "NA", "-"], {}, [0, 1]),
        (["+", "-"], {}, ["+", "-"]),
        (["ill", "well", "NA"], {"x": "NA"}, ["ill", "well"]),
        (["ill", "well", "NA"], {"missing": ["NA"]}, ["ill", "well"]),
        (["yes", "no", "NA"], {"missing": [""]}, ["yes", "no", "NA"]),
        (["yes", "no", "NA", "?", "-9"], {"missing": ["-9"]}, ["yes", "no"]),
        (["1", '"1,000"'], {}, ["1", "1,000"]),
        (["01", "02"], {}, ["01", "02"]),
        (["0.5", "1.5"], {}, ["0.5", "1.5"]),
    ],
)
def test_which_labels_are_kept(labels, cells, more, expected):
    assert labels(cells, **more) == expected * 2


def test_rows_without_a_label_are_counted(labels):
    with pytest.warns(UserWarning, match="left out 4 rows with no label.*first at row 4"):
        labels(["u", "v", "", "N/A"])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["u", "u"], "one class only, 'u'"),
        (["", ""], "holds no labels"),
        ([f"c{i}" for i in range(101)], "101 classes.*limit is 100"),
    ],
)
def test_labels_that_cannot_be_learned(labels, cells, message):
    with pytest.raises(ValueError, match=message):
        labels(cells)


def test_whole_measurements_are_numbers(table):
    text = "age,x\n" + "".join(f"{20 + i % 40},1\n" for i in range(70))
    with pytest.warns(UserWarning, match="'age' takes 40 values, and is read as a number"):
        assert Roles(None, "age").training_set([table(text)]).outcome == "number"


def test_too_many_tasks_or_columns_are_refused(table, monkeypatch):
    file = table("site,label,x,y\na,u,1,1\nb,v,1,1\nc,u,1,1\nc,v,1,1\n")
    monkeypatch.setattr("tutelage._limits.FEATURES", 1)
    with pytest.raises(ValueError, match="2 columns, and the limit is 1"):
        Roles("site", "label").training_set([file])
    monkeypatch.setattr("tutelage._limits.TASKS", 2)
    with pytest.raises(ValueError, match=r"3 tasks in 'site', and the limit is 2.*--task"):
        Roles("site", "label").training_set([file])


def test_a_class_of_one_row_may_be_a_typo(table):
    with pytest.warns(UserWarning, match="single row: 'yse'"):
        Roles(None, "label").training_set(
            [table("task,label,x\n" + "a,yes,1\na,no,2\n" * 2 + "a,yse,3")]
        )


def test_files_without_a_task_column_are_named_by_their_stems(table):
    other = "Site;X;LABEL\n" + "east;0,5;v\n"
    tables = [table(UNNAMED_SITE, "north.2024.csv"), table(other, "b.csv")]
    X, y, (task,), *_ = Roles("site", "label").training_set(tables)
    assert X[task].tolist() == ["north.2024"] * 4 + ["east"]
    assert X["x"].tolist() == [1, 2, 3, 4, 0.5]
    assert y.tolist() == list("uvuvv")


@pytest.mark.parametrize(
    ("files", "task", "message"),
    [
        ({"a/n.csv": UNNAMED_SITE, "b/N.tsv": UNNAMED_SITE}, None, "both would be the task"),
        ({"a.csv": UNNAMED_SITE, "b.csv": "label,z\nu,1"}, None, "no column 'z'"),
        ({"a.csv": UNNAMED_SITE, "b.csv": "label,x,stie\nu,1,b"}, "site", "Did you mean 'stie'"),
        ({"a.csv": "site,label,x\n" + "a,u,1\na,v,1\n" * 2}, "sight", "Did you mean 'site'"),
        ({"a.csv": "site,lable,x\na,u,1"}, "site", "no column 'label'. Did you mean 'lable'"),
        ({"a.csv": "site,label,x\n" + "a,u,1\n,v,1\n" * 2}, "site", "row 3.*names no task"),
        ({"a.csv": "site,label\n" + "a,u\na,v\n" * 2}, "site", "no feature columns"),
        ({"a.csv": UNNAMED_SITE}, "Label", "both the task and the label"),
    ],
)
def test_refusals(table, files, task, message):
    with pytest.raises(ValueError, match=message):
        Roles(task, "label").training_set([table(text, name) for name, text in files.items()])


@pytest.mark.filterwarnings("error")
def test_a_row_id_draws_a_warning_until_it_is_ignored(table):
    rows = table("task,label,ref,x\n" + "".join(f"a,{i % 2},R{i},{i % 3}\n" for i in range(30)))
    with pytest.warns(UserWarning, match="looks like a row id.*--ignore 'ref'"):
        Roles(None, "label").training_set([rows])
    assert list(Roles(None, "label", ignore=["REF"]).training_set([rows]).X) == ["task", "x"]
    with pytest.raises(ValueError, match="Did you mean 'ref'"):
        Roles(None, "label", ignore=["reff"]).training_set([rows])


def test_a_row_id_given_as_the_task_draws_a_warning(table):
    rows = "".join(f"P{row},{row % 2},{row % 3}\n" for row in range(30))
    with pytest.warns(UserWarning, match="every row has its own task in 'id'.*--task"):
        Roles("id", "label").training_set([table("id,label,x\n" + rows)])
