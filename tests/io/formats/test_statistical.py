import numpy as np
import pandas as pd
import pyreadstat
import pytest

from tutelage.io import ReadOptions
from tutelage.io.features import learn_column, read_column
from tutelage.io.reading import read_table
from tutelage.io.training_set import Roles
from tutelage.preprocessing.columns import Column

pytestmark = pytest.mark.filterwarnings("error")

PAIN = {1: "none", 2: "mild", 3: "strong", 4: "severe", 9: "not asked"}


@pytest.fixture
def saved(tmp_path):
    def read(columns, suffix=".sav", options=None, **metadata):
        write = pyreadstat.write_sav if suffix == ".sav" else pyreadstat.write_dta
        write(pd.DataFrame(columns), str(tmp_path / f"a{suffix}"), **metadata)
        return read_table(tmp_path / f"a{suffix}", options)

    return read


def test_spss_labels_order_and_missing_values(saved):
    table = saved(
        {"site": [1, 1, 2, 2], "y": [0, 1, 0, 1], "pain": [4, 1, 9, 2], "age": [30, -9, 50, 998]},
        variable_value_labels={
            "site": {1: "Zürich", 2: "Bern"},
            "y": {0: "no", 1: "yes"},
            "pain": PAIN,
        },
        missing_ranges={"pain": [9], "age": [-9, {"lo": 990, "hi": 999}]},
        variable_measure={"pain": "ordinal"},
    )
    X, y, *_ = Roles("site", "y").training_set([table])
    assert X["site"].tolist() == ["Zürich", "Zürich", "Bern", "Bern"]
    assert y.tolist() == ["no", "yes", "no", "yes"]
    assert X["pain"].cat.ordered
    assert X["pain"].cat.codes.tolist() == [3, 0, -1, 1]
    np.testing.assert_array_equal(X["age"], [30, np.nan, 50, np.nan])


def test_stata_labels_and_extended_missing_values(saved):
    table = saved(
        {"pain": pd.array([4, "a", None, 7], dtype=object)},
        ".dta",
        variable_value_labels={"pain": {**PAIN, "a": "refused"}},
        missing_user_values={"pain": ["a"]},
    )
    assert table.text("pain").tolist() == ["severe", "", "", "7"]


def test_a_stata_file_from_pandas(tmp_path):
    days = pd.to_datetime(["1959-12-31", "2024-02-29"])
    frame = pd.DataFrame({"sex": pd.Categorical(["m", "f"]), "dose": np.float32([0.1, 2])})
    formats = {"td": "td", "tc": "tc", "tw": "tw", "tm": "tm", "tq": "tq", "th": "th"}
    frame.assign(**dict.fromkeys(formats, days)).to_stata(tmp_path / "a.dta", convert_dates=formats)
    table = read_table(tmp_path / "a.dta")
    assert (table.text("sex").tolist(), table.text("dose").tolist()) == (["m", "f"], ["0.1", "2"])
    expected = pd.read_stata(tmp_path / "a.dta")
    for name in formats:
        assert learn_column([(table, name)])[0].tolist() == expected[name].tolist()


def test_spss_months_and_durations_past_a_day(saved):
    seconds = (np.datetime64("2024-03-01") - np.datetime64("1582-10-14")) / np.timedelta64(1, "s")
    table = saved(
        {"month": [seconds, np.nan], "stay": [100_000, 5]},
        variable_format={"month": "MOYR8", "stay": "DTIME11"},
    )
    assert table.cells["month"].dropna().tolist() == [pd.Timestamp("2024-03-01")]
    assert table.cells["stay"].dt.total_seconds().tolist() == [100_000, 5]


@pytest.mark.parametrize("marker", ["999", "unknown"])
def test_a_measurement_with_a_labelled_code_stays_numbers(saved, marker):
    columns = {"task": "a", "y": [0, 1, 0, 1], "age": [30, 40, 50, 999]}
    labels = {"variable_value_labels": {"age": {999: "unknown"}}}
    with pytest.warns(UserWarning, match=r"'age' is read as numbers, though 999 is 'unknown'"):
        assert Roles("task", "y").training_set([saved(columns, **labels)]).X["age"].max() == 999
    table = saved(columns, options=ReadOptions(missing=[marker]), **labels)
    assert np.nanmax(learn_column([(table, "age")])[0]) == 50


def test_codes_that_share_a_label_stay_apart(saved):
    table = saved({"site": [1, 2]}, variable_value_labels={"site": {1: "Mercy", 2: "Mercy"}})
    assert table.text("site").tolist() == ["Mercy (1)", "Mercy (2)"]


def test_a_model_that_learned_the_codes_gets_the_codes(saved):
    parts = [(saved({"pain": [4, 1]}, variable_value_labels={"pain": PAIN}), "pain")]
    assert read_column(parts, Column("pain", "number")).tolist() == [4, 1]
    assert read_column(parts, Column("pain", "category", ("1", "4"))).tolist() == ["4", "1"]


@pytest.mark.parametrize("version", [5, 8])
def test_a_sas_transport_file(tmp_path, version):
    frame = pd.DataFrame({"site": ["Zürich", ""], "day": [366, np.nan], "at": 90.0, "seen": 86_460})
    formats = {"day": "DATE9.", "at": "TIME8.", "seen": "DATETIME20."}
    path = tmp_path / "a.xpt"
    pyreadstat.write_xport(frame, str(path), file_format_version=version, variable_format=formats)
    first = ["Zürich", pd.Timestamp("1961-01-01"), pd.Timedelta("90s")]
    assert read_table(path).cells.iloc[0].tolist() == [*first, pd.Timestamp("1960-01-02 00:01")]


@pytest.mark.parametrize("words", [["Zürich", "Bern"], ["café", "Bogotá"]], ids=str)
@pytest.mark.parametrize(
    ("encoding", "given"), [("utf-8", None), ("cp1252", None), ("latin-1", "latin-1")]
)
def test_text_in_an_old_stata_file(tmp_path, words, encoding, given):
    stored = [word.encode(encoding).decode("latin-1") for word in words]  # as pandas will write it
    frame = pd.DataFrame({"text": stored, "labelled": pd.Categorical(stored)})
    frame.to_stata(tmp_path / "a.dta", version=117, write_index=False)
    table = read_table(tmp_path / "a.dta", ReadOptions(encoding=given))
    assert table.text("text").tolist() == table.text("labelled").tolist() == words


def test_codes_that_single_precision_cannot_tell_apart(tmp_path):
    labels = {"income": {99999998: "refused", 99999999: "unknown"}}
    frame = pd.DataFrame({"income": np.float32([5, 99999999])})
    frame.to_stata(tmp_path / "a.dta", value_labels=labels)
    assert read_table(tmp_path / "a.dta").text("income").tolist() == ["5", "refused or unknown"]
    marked = read_table(tmp_path / "a.dta", ReadOptions(missing=["99999998"]))
    assert marked.text("income").tolist() == ["5", ""]


def labelled_numbers(saved, code, text, missing=None):
    columns = {"task": "a", "x": [1, 2] * 15, "y": [*range(20, 49), code]}
    options = ReadOptions(missing=missing)
    table = saved(columns, options=options, variable_value_labels={"y": {code: text}})
    return Roles("task", "y", outcome="number").training_set([table]).y


@pytest.mark.parametrize(("code", "text"), [(999, "verweigert"), (-1, "k.A."), (49, "Refused")])
def test_a_labelled_code_in_a_numeric_label_is_never_learned_unasked(saved, code, text):
    with pytest.raises(ValueError, match=f"row 30.*'{text}' is stored as {code}.*--missing {code}"):
        labelled_numbers(saved, code, text)
    with pytest.warns(UserWarning, match="left out 1 row"):
        assert labelled_numbers(saved, code, text, [str(code)]).tolist() == [*range(20, 49)]
    assert labelled_numbers(saved, code, text, [""]).iloc[-1] == code


def test_the_labelled_end_of_a_scale_is_a_value(saved):
    with pytest.warns(UserWarning, match="49 is '49 or more'"):
        assert labelled_numbers(saved, 49, "49 or more").max() == 49
