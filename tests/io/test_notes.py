import numpy as np
import pandas as pd
import pytest

from tutelage.io.training_set import Roles, looks_like_id

pytestmark = pytest.mark.filterwarnings("error")

AGES = [str(age) for age in range(20, 80, 2)]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("x", [f"P{i}" for i in range(50)], True),
        ("x", np.random.default_rng(0).permutation(50) + 100.0, True),
        ("x", np.tile(np.arange(25.0), 2), True),
        ("patient_id", np.arange(50.0) ** 3, True),
        ("paid", np.arange(50.0) ** 3, False),
        ("ref", np.random.default_rng(0).integers(10**7, 10**8, 50).astype(float), True),
        ("ref", np.arange(50.0) * 7 + 300, True),
        ("MRN", np.arange(50.0) ** 3, True),
        ("id_patient", np.arange(50.0) // 2 * 13, True),
        ("price", np.random.default_rng(0).permutation(np.arange(100, 900, 16)) * 1e3, False),
        ("year", np.tile(np.arange(1990.0, 2020), 3), False),
        ("month", np.tile(np.arange(1.0, 13), 5), False),
        ("x", np.arange(50) / 7, False),
        ("ward_id", np.arange(50.0) // 10, False),
    ],
)
def test_what_looks_like_a_row_id(name, values, expected):
    assert (
        looks_like_id(values if isinstance(values, np.ndarray) else pd.Categorical(values), name)
        is expected
    )


def test_numbers_with_their_unit_are_not_silently_categories(column):
    weights = [f"{age} kg" for age in AGES]
    with pytest.warns(UserWarning, match="categories, such as '20 kg'.*move the unit"):
        column(weights)
    assert column(weights, categories=["x"]).tolist() == weights
    rooms = [age + wing for age in AGES for wing in "AB"]
    assert column(rooms).tolist() == rooms


def notes_on(table, header, row, **options):
    rows = "".join(f"a,{i % 2},{row.format(i % 3)}\n" for i in range(6))
    with pytest.warns(UserWarning, match=".") as notes:
        Roles(None, "label", **options).training_set([table(f"task,label,{header}\n{rows}")])
    return [str(note.message) for note in notes]


def test_empty_and_constant_columns_are_listed(table):
    assert notes_on(table, "x,blank,gaps,one,word", "{},,NA,1,w") == [
        "The model learns nothing from 2 empty columns: 'blank', 'gaps'.",
        "The model learns nothing from 2 constant columns: 'one', 'word'.",
    ]


def test_names_that_differ_only_in_case_or_spacing_are_noted_until_one_is_ignored(table):
    (note,) = notes_on(table, "x1,X1 ", "{0},{0}")
    assert "'x1', 'X1', whose names differ only in case" in note
    (note,) = notes_on(table, "x1,X1 ,z", "{0},{0},", ignore=["X1"])
    assert "empty column" in note


def leaks(table, label, **columns):
    text = pd.DataFrame({"task": "a", "label": label, **columns}).to_csv(index=False)
    with pytest.warns(UserWarning, match="can be read off") as notes:
        Roles(None, "label").training_set([table(text)])
    return str(notes[-1].message).split("read off ")[1].split(". If")[0]


@pytest.mark.parametrize("threshold", [0, 2])
def test_columns_that_restate_the_classes_are_named_but_a_strong_predictor_is_not(table, threshold):
    rng = np.random.default_rng(0)
    severity = rng.normal(size=600)
    died = severity + rng.normal(0, 0.3, 600) > threshold
    found = leaks(
        table,
        died,
        severity=severity,
        site_order=np.arange(600) // 100,
        code=died + 1,
        exit=np.where(died, "morgue", rng.choice(["home", "ward"], 600)),
        death=np.where(died, np.datetime64("2024-01-01") + rng.integers(0, 300, 600), None),
    )
    assert found == "'code', 'exit', 'death'"


def test_a_column_that_restates_a_number_in_another_unit_is_named(table):
    rng = np.random.default_rng(0)
    days = rng.lognormal(size=300)
    close = days * rng.lognormal(0, 0.2, 300)
    assert (
        leaks(table, days, hours=(24 * days).round(1), close=close, log=-np.log(days))
        == "'hours', 'log'"
    )


def test_dates_with_no_separators_are_not_silently_numbers(column):
    days = list(pd.date_range("2024-02-20", periods=15).strftime("%Y%m%d")) * 2
    with pytest.warns(UserWarning, match="are dates, such as 20240220.*like 2024-02-20"):
        column(days)
    column([*days[:-1], "20240230"])
    column(days, categories=["x"])
